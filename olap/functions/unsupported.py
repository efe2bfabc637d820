"""Well-known functions of DuckDB that are not declared: valid SQL, and not a typing mistake."""

_NAMES = """
acosh age aggregate apply approx_count_distinct approx_quantile arbitrary arg_max arg_min argmax
argmin array_agg array_aggregate array_append array_distinct array_filter array_length
array_position array_prepend array_reverse array_slice array_sort array_to_string array_transform
array_value ascii asinh atanh bar base64 bin bit_and bit_count bit_length bit_or bit_xor cardinality
chr concat_ws corr cosh cot covar_pop covar_samp current_database current_date current_schema
current_setting current_timestamp currval damerau_levenshtein date date_add date_diff date_sub
datediff datesub dayname decode degrees editdist3 element_at encode entropy enum_range epoch_ms
epoch_ns epoch_us even factorial filter first flatten format format_bytes from_base64 from_binary
from_hex from_json gamma gcd gen_random_uuid generate_series generate_subscripts group_concat
hamming hash hex histogram jaccard jaro_similarity jaro_winkler_similarity json json_array
json_extract json_extract_string json_object json_valid julian kurtosis last last_day lcm
left_grapheme length_grapheme levenshtein lgamma list list_aggr list_aggregate list_any_value
list_append list_apply list_avg list_cosine_similarity list_count list_distance list_distinct
list_filter list_first list_grade_up list_has_all list_has_any list_histogram list_indexof
list_inner_product list_intersect list_last list_max list_min list_position list_prepend list_reduce
list_resize list_reverse list_reverse_sort list_select list_slice list_sort list_sum list_transform
list_unique list_where list_zip listagg lpad mad make_time make_timestamp make_timestamp_ms
make_timestamp_ns make_timestamptz map_concat map_contains map_entries map_extract map_from_entries
map_keys map_values max_by md5 median min_by mismatches mode monthname nanosecond nextafter nextval
nfc_normalize now ord parse_dirname parse_filename parse_path printf product quantile quantile_cont
quantile_disc radians range regexp_escape regexp_extract_all regexp_split_to_array
regexp_split_to_table repeat reverse right_grapheme round_even rpad setseed sha1 sha256 signbit sinh
skewness split split_part stats str_split str_split_regex strftime string_agg string_split
string_split_regex string_to_array strip_accents strptime struct_concat struct_contains
struct_insert struct_keys struct_update substring_grapheme tanh time_bucket timezone timezone_hour
timezone_minute to_base to_base64 to_binary to_hex to_json to_timestamp today translate try
try_strptime unhex unicode union_extract union_tag union_value unnest url_decode url_encode uuid
version
"""

UNSUPPORTED = frozenset(_NAMES.split())
