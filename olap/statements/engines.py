"""The ENGINE and SETTINGS of a table's definition."""

from collections.abc import Sequence
from dataclasses import replace

from olap.errors import Error, NotSupportedError, ProgrammingError
from olap.formats.arguments import unknown
from olap.sql import syntax
from olap.sql.syntax_tables import Choice, TableDefinition, TableSetting
from olap.statements.column_definitions import error_at
from olap.statements.entries import visible_columns
from olap.storage.schema import LARGEST_GRANULE, TABLE_SETTINGS, ColumnSchema, Engine, TableSchema
from olap.types import Kind, Type

MOMENTS = frozenset(
    [
        *(Kind.DATE, Kind.TIMESTAMP, Kind.TIMESTAMPTZ),
        *(Kind.TIMESTAMP_S, Kind.TIMESTAMP_MS, Kind.TIMESTAMP_NS),
    ]
)
_ENGINES = {engine.lower(): engine for engine in Engine if engine is not Engine.DISTRIBUTED}
_PLAIN_ENGINES = {name.lower(): name for name in ("Memory", "Log", "TinyLog", "StripeLog")}
_OTHER_ENGINES = ("buffer", "dictionary", "file", "join", "kafka", "merge", "set")
# ClickHouse's settings for things that no answer depends on, or that are always allowed here.
_HINTS = frozenset(
    [
        "allow_experimental_replacing_merge_with_cleanup",
        "allow_nullable_key",
        "allow_suspicious_indices",
        "compress_marks",
        "compress_primary_key",
        "enable_mixed_granularity_parts",
        "max_compress_block_size",
        "max_bytes_to_merge_at_max_space_in_pool",
        "max_parts_in_total",
        "merge_max_block_size",
        "merge_with_ttl_timeout",
        "min_age_to_force_merge_seconds",
        "min_compress_block_size",
        "min_rows_for_wide_part",
        "old_parts_lifetime",
        "parts_to_delay_insert",
        "parts_to_throw_insert",
        "ratio_of_defaults_for_sparse_serialization",
    ]
)
_ONLY_VALUES = {
    "storage_policy": "default",
    "ttl_only_drop_parts": 0,
    "non_replicated_deduplication_window": 0,
}


def with_engine(schema: TableSchema, definition: TableDefinition, source: str) -> TableSchema:
    choice = definition.engine
    if choice is None:
        return with_version_in_order(schema)
    alias = _PLAIN_ENGINES.get(choice.name.lower(), "")
    engine = Engine.PLAIN if alias else _engine(choice, source)
    has_order = bool(schema.order_by) or not (definition.order_by is definition.primary_key is None)
    if alias or engine is Engine.NULL:
        if has_order or definition.partition_by or definition.ttl or definition.indexes:
            message = f"a {alias or engine} table has no keys, indexes or TTL. Use a MergeTree"
            raise error_at(message, choice, source)
    elif engine is not Engine.PLAIN and not has_order:
        raise error_at(f"a {engine} needs ORDER BY, to tell which rows are one", choice, source)
    columns = _arguments(schema, choice, source)
    if problem := _problem(engine, columns, {*schema.partition_by, *schema.order_by}):
        raise error_at(problem, choice, source)
    ids = tuple([column.id for column in columns])
    schema = replace(schema, engine=engine, engine_alias=alias, engine_columns=ids)
    return with_version_in_order(schema)


def with_version_in_order(schema: TableSchema) -> TableSchema:
    """Only rows of one version cancel each other, so they must lie together."""
    if schema.engine is not Engine.VERSIONED_COLLAPSING:
        return schema
    return replace(
        schema, order_by=tuple(dict.fromkeys([*schema.order_by, schema.engine_columns[1]]))
    )


def require_fitting_engine(schema: TableSchema) -> None:
    if schema.engine is not Engine.PLAIN and schema.unique_keys:
        raise ProgrammingError(
            f"a {schema.engine} takes rows of equal keys, so it cannot have a unique key."
            " Give its key in ORDER BY"
        )
    combines = schema.engine in (Engine.SUMMING, Engine.AGGREGATING)
    if combines and any(column.generated for column in schema.columns):
        raise ProgrammingError(
            f"a {schema.engine} combines rows, so it cannot have a generated column"
        )


def with_settings(schema: TableSchema, given: Sequence[TableSetting], source: str) -> TableSchema:
    settings = dict(schema.settings)
    for setting in given:
        name, value = setting.name, setting.value
        try:
            require_table_setting(name)
        except Error as error:
            raise error.at(source, *setting.span) from None
        if value != _ONLY_VALUES.get(name, value):
            message = f"{name} other than {_ONLY_VALUES[name]!r} is not supported"
            raise NotSupportedError(message).at(source, *setting.span)
        if name not in TABLE_SETTINGS:
            continue
        if not isinstance(value, int) or not 0 <= value < 2**63:
            raise error_at(f"{name} must be a whole number", setting, source)
        if name == "index_granularity" and not 1 <= value <= LARGEST_GRANULE:
            raise error_at(f"index_granularity is from 1 to {LARGEST_GRANULE}", setting, source)
        settings[name] = value
    return replace(schema, settings=tuple(settings.items()))


def require_table_setting(name: str) -> None:
    if name not in (known := [*TABLE_SETTINGS, *_HINTS, *_ONLY_VALUES]):
        raise unknown("there is no table setting", name, known)


def _engine(choice: Choice, source: str) -> Engine:
    name = choice.name.lower()
    if name in _ENGINES:
        return _ENGINES[name]
    known = [*Engine, *_PLAIN_ENGINES.values()]
    error: Error = unknown("there is no engine", choice.name, known)
    if name.endswith("mergetree") or name in _OTHER_ENGINES:
        message = f"the engine {choice.name} is not supported. Use {', '.join(known)}"
        error = NotSupportedError(message)
    raise error.at(source, *choice.span)


def _arguments(schema: TableSchema, choice: Choice, source: str) -> list[ColumnSchema]:
    names = choice.arguments
    match names:
        case (syntax.Call(name="row" | "tuple", arguments=listed),):
            names = listed
    by_name = {column.name.lower(): column for column in visible_columns(schema)}
    columns = []
    for node in names:
        if not isinstance(node, syntax.Name):
            raise error_at("this must be the name of a column", node, source)
        name = ".".join(node.parts)
        if name.lower() not in by_name:
            raise unknown("there is no column", name, by_name).at(source, *node.span)
        columns.append(by_name[name.lower()])
    return list(dict.fromkeys(columns))


def _problem(engine: Engine, columns: Sequence[ColumnSchema], keys: set[int]) -> str | None:
    """What is wrong with the engine's arguments."""
    given = [column.type for column in columns]
    has_sign = bool(given) and given[0].kind is Kind.TINYINT
    match engine:
        case Engine.REPLACING:
            if len(given) > 2 or not all(map(_is_version, given[:1])):
                return "the version is one column: an integer, date or time"
            if any(each.kind not in (Kind.UTINYINT, Kind.BOOLEAN) for each in given[1:]):
                return "the column that marks deleted rows must be UInt8 or Bool"
        case Engine.SUMMING:
            if any(column.id in keys or not column.type.is_numeric for column in columns):
                return "the columns to sum must be numbers outside the keys"
        case Engine.COLLAPSING if len(given) != 1 or not has_sign:
            return f"{engine} takes its sign: a column of one signed byte"
        case Engine.VERSIONED_COLLAPSING:
            if len(given) != 2 or not has_sign or not _is_version(given[1]):
                return f"{engine} takes a sign of one signed byte, and an integer, date or time"
        case Engine.PLAIN | Engine.AGGREGATING | Engine.NULL if given:
            return f"{engine} takes no arguments"
    return None


def _is_version(type_: Type) -> bool:
    return type_.is_integer or type_.kind in MOMENTS
