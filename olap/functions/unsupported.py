"""Well-known functions of DuckDB that are not declared: valid SQL, and not a typing mistake."""

_NAMES = """
acosh age aggregate apply array_aggregate array_append array_contains array_distinct array_filter
array_has array_length array_position array_prepend array_reverse array_slice array_sort
array_to_string array_transform array_value ascii asinh atanh bar base64 bin bit_count bit_length
cardinality chr concat_ws cosh cot current_database current_date current_schema current_setting
current_timestamp currval damerau_levenshtein date_add date_diff date_sub datediff datesub dayname
decode degrees editdist3 element_at encode enum_range epoch_ms epoch_ns epoch_us even factorial
filter flatten format format_bytes from_base64 from_hex from_json gamma gcd gen_random_uuid
generate_series generate_subscripts hamming hash hex jaccard jaro_similarity
jaro_winkler_similarity json json_array json_extract json_extract_string json_object json_valid
julian last_day lcm left_grapheme length_grapheme levenshtein lgamma list_aggr list_aggregate
list_any_value list_append list_apply list_avg list_contains list_count list_distinct list_filter
list_first list_grade_up list_has list_has_all list_has_any list_indexof list_intersect list_last
list_max list_min list_position list_prepend list_reduce list_resize list_reverse list_reverse_sort
list_select list_slice list_sort list_sum list_transform list_unique list_where list_zip lpad
make_time make_timestamp make_timestamptz map_concat map_contains map_entries map_extract
map_from_entries map_keys map_values md5 mismatches monthname nanosecond nextafter nextval
nfc_normalize now ord printf radians random range regexp_escape regexp_extract_all
regexp_split_to_array repeat reverse right_grapheme round_even rpad setseed sha1 sha256 signbit
sinh split split_part stats str_split str_split_regex strftime string_split string_split_regex
string_to_array strip_accents strptime struct_concat struct_insert struct_update substring_grapheme
tanh time_bucket timezone timezone_hour timezone_minute to_base to_base64 to_hex to_json
to_timestamp today translate try try_strptime unhex unicode union_extract union_tag union_value
unnest url_decode url_encode uuid version
"""

UNSUPPORTED = frozenset(_NAMES.split())
