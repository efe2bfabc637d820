"""Which of ClickHouse's settings can be taken, because no answer here would differ with them."""

from typing import TypeAlias

from olap.errors import Error, NotSupportedError
from olap.sql.cursor import Cursor
from olap.sql.lexer import TokenKind

Value: TypeAlias = int | float | str | bool


def _words(text: str) -> tuple[str, ...]:
    return tuple(text.split())


# About speed, logging and features that are always on.
_HINT_PREFIXES = _words("""
    allow_experimental_ allow_suspicious_ async_insert compile_ distributed_ enable_optimize_
    group_by_two_level_ log_ merge_tree_ min_count_to_compile_ min_insert_block_ optimize_
    output_format_pretty_ parallel_ preferred_ query_cache_ query_plan_ use_index_ use_skip_indexes
    max_bytes_before_ max_bytes_ratio_before_ read_in_order_
""")
_HINTS = _words("""
    allow_deprecated_error_prone_window_functions allow_nondeterministic_mutations alter_sync
    aggregation_in_order_max_block_bytes convert_query_to_cnf count_distinct_optimization
    database_atomic_wait_for_drop_and_detach_synchronously enable_filesystem_cache
    enable_lightweight_delete enable_lightweight_update enable_materialized_cte
    enable_software_prefetch_in_aggregation insert_deduplicate insert_quorum
    lightweight_deletes_sync materialize_skip_indexes_on_insert materialize_ttl_after_modify
    max_block_size max_compress_block_size max_execution_time max_final_threads
    max_insert_block_size
    max_insert_threads max_memory_usage max_partitions_per_insert_block max_query_size max_threads
    min_compress_block_size move_all_conditions_to_prewhere mutations_sync priority
    replication_alter_partitions_sync rewrite_count_distinct_if_with_count_distinct_implementation
    select_sequential_consistency send_logs_level use_query_cache use_query_condition_cache
    use_uncompressed_cache wait_for_async_insert
""")
# A connection keeps these for its cluster.
OF_CLUSTERS = _words("""
    distributed_ddl_task_timeout distributed_files distributed_foreground_insert
    distributed_join_strategy distributed_product_mode insert_distributed_sync
    insert_distributed_timeout insert_quorum insert_quorum_timeout optimize_skip_unused_shards
    select_sequential_consistency
""")
# The engine has one behaviour, which is that of this value.
_FIXED: dict[str, Value] = {
    **dict.fromkeys(
        _words("""
            aggregate_functions_null_for_empty allow_experimental_analyzer enable_analyzer
            enable_global_with_statement enable_positional_arguments flatten_nested
            group_by_use_nulls input_format_null_as_default insert_null_as_default join_use_nulls
            decimal_check_overflow optimize_on_insert
        """),
        1,
    ),
    **dict.fromkeys(
        _words("""
            any_join_distinct_right_table_keys asterisk_include_alias_columns cast_keep_nullable
            asterisk_include_materialized_columns data_type_default_nullable extremes final limit
            do_not_merge_across_partitions_select_final empty_result_for_aggregation_by_empty_set
            enable_extended_results_for_datetime_functions force_index_by_date force_primary_key
            insert_allow_materialized_columns join_any_take_last_row offset
            materialized_views_ignore_errors max_result_rows max_rows_to_group_by max_rows_to_read
            prefer_column_name_to_alias readonly transform_null_in
        """),
        0,
    ),
    "count_distinct_implementation": "uniqexact",
    "join_default_strictness": "all",
    "short_circuit_function_evaluation": "enable",
    "totals_mode": "after_having_exclusive",
    "union_default_mode": "",
}


def is_known(name: str) -> bool:
    name = name.lower()
    return name in _FIXED or name in _HINTS or name.startswith(_HINT_PREFIXES)


def listed() -> dict[str, str]:
    """Those that are known by their whole names, with their values. A hint has no effect, so 0."""
    return dict.fromkeys(_HINTS, "0") | {name: str(value) for name, value in _FIXED.items()}


def require_harmless(name: str, value: Value) -> None:
    if name.lower() == "join_algorithm":
        raise NotSupportedError("join_algorithm is not supported in SETTINGS. Give it by SET")
    if not is_known(name):
        raise NotSupportedError(f"the setting {name} is not supported")
    only = _FIXED.get(name.lower())
    given = str(value).lower()
    if only is not None and {"true": "1", "false": "0"}.get(given, given) != str(only):
        raise NotSupportedError(f"{name} other than {only!r} is not supported")


def parse_harmless_settings(cursor: Cursor) -> None:
    """What follows SETTINGS."""
    cursor.separated(parse_harmless_setting)


def parse_setting_value(cursor: Cursor) -> Value:
    sign = -1 if cursor.accept("-") else 1
    token = cursor.token
    if token.kind is TokenKind.NUMBER:
        try:
            number = int(token.text) if token.text.isdigit() else float(token.text)
        except ValueError:
            raise cursor.unexpected("a decimal number") from None
        cursor.advance()
        return sign * number
    if sign < 0 or (token.kind is not TokenKind.STRING and token.key not in ("TRUE", "FALSE")):
        raise cursor.unexpected("a number, a string, true or false")
    cursor.advance()
    return token.text if token.kind is TokenKind.STRING else token.key == "TRUE"


def parse_harmless_setting(cursor: Cursor) -> None:
    token = cursor.token
    name = cursor.label()
    cursor.expect("=")
    value = parse_setting_value(cursor)
    if cursor.settings is not None and not cursor.is_enclosed():
        cursor.settings[name] = str(int(value) if isinstance(value, bool) else value)
        return
    if name.lower() in OF_CLUSTERS:
        cursor.cluster_settings[name.lower()] = value
        return
    try:
        require_harmless(name, value)
    except Error as error:
        raise error.at(cursor.source, token.start, token.end) from None
