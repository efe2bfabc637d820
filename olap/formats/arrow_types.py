"""The mapping between Arrow types and SQL types.

Inside the engine, an array holds a type's physical values. For most types that is also what a user
gets; `arrow_exchange.py` converts the others where data comes in and goes out.
"""

import pyarrow as pa

from olap import types
from olap.errors import NotSupportedError
from olap.types import Kind, Type

_ARROW_TYPES: dict[Kind, pa.DataType] = {
    Kind.NULL: pa.int32(),
    Kind.BOOLEAN: pa.bool_(),
    Kind.TINYINT: pa.int8(),
    Kind.SMALLINT: pa.int16(),
    Kind.INTEGER: pa.int32(),
    Kind.BIGINT: pa.int64(),
    Kind.HUGEINT: pa.decimal128(38, 0),
    Kind.UTINYINT: pa.uint8(),
    Kind.USMALLINT: pa.uint16(),
    Kind.UINTEGER: pa.uint32(),
    Kind.UBIGINT: pa.uint64(),
    Kind.FLOAT: pa.float32(),
    Kind.DOUBLE: pa.float64(),
    Kind.VARCHAR: pa.string(),
    Kind.BLOB: pa.binary(),
    Kind.AGGREGATE_STATE: pa.binary(),
    Kind.DATE: pa.date32(),
    Kind.TIME: pa.time64("us"),
    Kind.TIMESTAMP_S: pa.timestamp("s"),
    Kind.TIMESTAMP_MS: pa.timestamp("ms"),
    Kind.TIMESTAMP: pa.timestamp("us"),
    Kind.TIMESTAMP_NS: pa.timestamp("ns"),
    Kind.TIMESTAMPTZ: pa.timestamp("us", "UTC"),
    Kind.INTERVAL: pa.month_day_nano_interval(),
    Kind.TIME_NS: pa.time64("ns"),
    Kind.TIMESTAMPTZ_NS: pa.timestamp("ns", "UTC"),
    Kind.TIMETZ: pa.int64(),
    Kind.UUID: pa.decimal128(38, 0),
}
# These borrow the Arrow type of another kind.
_BORROWERS = (Kind.NULL, Kind.HUGEINT, Kind.AGGREGATE_STATE, Kind.TIMETZ, Kind.UUID)

_SQL_TYPES: dict[pa.DataType, Type] = {
    **{arrow: Type(kind) for kind, arrow in _ARROW_TYPES.items() if kind not in _BORROWERS},
    pa.null(): types.NULL,
    pa.float16(): types.FLOAT,
    pa.large_string(): types.VARCHAR,
    pa.string_view(): types.VARCHAR,
    pa.large_binary(): types.BLOB,
    pa.binary_view(): types.BLOB,
    pa.date64(): types.DATE,
}
# Those without parameters, by their id: Arrow hashes a type by writing it out.
_PLAIN_TYPES = {
    arrow.id: type_ for arrow, type_ in _SQL_TYPES.items() if type(arrow) is pa.DataType
}


def arrow_type(type_: Type) -> pa.DataType:
    """The Arrow type in which the engine holds values of `type_`."""
    match type_.kind:
        case Kind.DECIMAL:
            return pa.decimal128(type_.precision, type_.scale)
        case Kind.ENUM:
            return pa.type_for_alias(type_.physical.value)
        case Kind.LIST | Kind.ARRAY:
            return pa.list_(arrow_type(type_.element))
        case Kind.STRUCT:
            return pa.struct([(name, arrow_type(member)) for name, member in type_.fields])
        case Kind.MAP:
            key, value = type_.element.fields
            return pa.map_(arrow_type(key.type), arrow_type(value.type))
    return _ARROW_TYPES[type_.kind]


def sql_type(arrow: pa.DataType) -> Type:
    """The SQL type of a column of `arrow`, or NotSupportedError if there is none."""
    if type(arrow) is pa.DataType and arrow.id in _PLAIN_TYPES:
        return _PLAIN_TYPES[arrow.id]
    if isinstance(arrow, pa.BaseExtensionType):
        return _extension_type(arrow)
    if pa.types.is_dictionary(arrow) or pa.types.is_run_end_encoded(arrow):
        return sql_type(arrow.value_type)
    if pa.types.is_map(arrow):
        return types.map_of(sql_type(arrow.key_type), sql_type(arrow.item_type))
    if pa.types.is_fixed_size_list(arrow) and 1 <= arrow.list_size <= types.MAX_ARRAY_SIZE:
        return types.array_of(sql_type(arrow.value_type), arrow.list_size)
    if is_any_list(arrow):
        return types.list_of(sql_type(arrow.value_type))
    if pa.types.is_struct(arrow) and arrow.num_fields:
        return types.struct_of((field.name, sql_type(field.type)) for field in arrow)
    if pa.types.is_decimal(arrow):
        return _decimal_type(arrow)
    if pa.types.is_timestamp(arrow) and arrow.tz:
        return types.TIMESTAMPTZ_NS if arrow.unit == "ns" else types.TIMESTAMPTZ
    if pa.types.is_time(arrow):
        return types.TIME_NS if arrow.unit == "ns" else types.TIME
    if pa.types.is_duration(arrow):
        return types.INTERVAL
    if pa.types.is_fixed_size_binary(arrow):
        return types.BLOB
    if not pa.types.is_nested(arrow) and arrow in _SQL_TYPES:
        return _SQL_TYPES[arrow]
    raise _unsupported(arrow)


def is_any_list(arrow: pa.DataType) -> bool:
    """Whether `arrow` is one of Arrow's five layouts of a list."""
    return isinstance(
        arrow,
        pa.ListType
        | pa.LargeListType
        | pa.FixedSizeListType
        | pa.ListViewType
        | pa.LargeListViewType,
    )


def _decimal_type(arrow: pa.DataType) -> Type:
    if not 0 <= arrow.scale <= arrow.precision <= types.MAX_DECIMAL_DIGITS:
        raise _unsupported(arrow)
    return types.decimal(arrow.precision, arrow.scale)


def _extension_type(arrow: pa.DataType) -> Type:
    if arrow.extension_name == "arrow.bool8":
        return types.BOOLEAN
    if arrow.extension_name == "arrow.uuid":
        return types.UUID
    return sql_type(arrow.storage_type)


def _unsupported(arrow: pa.DataType) -> NotSupportedError:
    return NotSupportedError(f"the Arrow type {arrow} has no SQL type")
