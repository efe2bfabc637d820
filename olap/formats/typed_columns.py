"""The columns of a Parquet or Arrow file that is to be written.

Invariant: every value can be had back by a cast to its type, or else the export fails. The
metadata of a field tells our readers of the types that the formats lack.
"""

from collections.abc import Callable, Sequence

import pyarrow as pa

from olap import types
from olap.formats.arrow_exchange import exported, exported_type
from olap.functions import explicit_cast
from olap.plan.expressions import Expression
from olap.types import Field, Kind, Type

_TYPE_KEY = "olap.type"
_NOTED = (Kind.HUGEINT, Kind.INTERVAL, Kind.TIMETZ)


def held_in_arrow(type_: Type) -> Type:
    return mapped(type_, _for_arrow)


def held_in_parquet(type_: Type) -> Type:
    return type_ if type_.kind is Kind.ENUM else mapped(type_, _for_parquet)


def held_as_text(type_: Type, kinds: Sequence[Kind]) -> Type:
    return mapped(type_, lambda part: types.VARCHAR if part.kind in kinds else part)


class TypedColumns:
    def __init__(
        self, names: Sequence[str], values: Sequence[Expression], held: Callable[[Type], Type]
    ) -> None:
        stored = [held(value.type) for value in values]
        self._types = [mapped(each, _uuid_as_bytes) for each in stored]
        self.expressions = list(map(explicit_cast, values, self._types))
        self.schema = pa.schema(
            pa.field(name, _file_type(each), metadata=_metadata(value.type))
            for name, value, each in zip(names, values, stored, strict=True)
        )

    def convert(self, rows: pa.Table) -> pa.Table:
        """From what `expressions` gave."""
        columns = [
            pa.chunked_array([_converted(chunk, type_, arrow) for chunk in column.chunks], arrow)
            for column, type_, arrow in zip(
                rows.columns, self._types, self.schema.types, strict=True
            )
        ]
        return pa.Table.from_arrays(columns, schema=self.schema)


def _converted(array: pa.Array, type_: Type, wanted: pa.DataType) -> pa.Array:
    array = exported(array, type_)
    return array if array.type == wanted else array.cast(wanted)


def mapped(type_: Type, change: Callable[[Type], Type]) -> Type:
    fields = tuple([Field(name, mapped(each, change)) for name, each in type_.fields])
    return change(type_._replace(fields=fields))


def _for_arrow(type_: Type) -> Type:
    match type_.kind:
        case Kind.HUGEINT:
            return types.decimal(types.MAX_DECIMAL_DIGITS, 0)
        case Kind.AGGREGATE_STATE:
            return types.BLOB
        case Kind.TIMETZ:
            return types.VARCHAR
    return type_


def _for_parquet(type_: Type) -> Type:
    """Parquet's own intervals have neither a sign nor microseconds.

    Readers turn its milliseconds into microseconds, which `infinity` would not survive. pyarrow
    cannot read back a dictionary inside a nested value, nor a NULL of fixed size.
    """
    match type_.kind:
        case Kind.INTERVAL | Kind.ENUM:
            return types.VARCHAR
        case Kind.TIMESTAMP_S | Kind.TIMESTAMP_MS:
            return types.date_time(6, type_.zone)
        case Kind.ARRAY:
            return types.list_of(type_.element)
    return _for_arrow(type_)


def _uuid_as_bytes(type_: Type) -> Type:
    return types.BLOB if type_.kind is Kind.UUID else type_


def _file_type(type_: Type) -> pa.DataType:
    if type_.kind is Kind.UUID:
        return pa.uuid()
    plain = exported_type(type_)
    if not type_.contains(Kind.UUID):
        return plain
    if type_.kind is Kind.MAP:
        return pa.map_(*(_file_type(part) for _, part in type_.element.fields))
    if type_.kind is Kind.STRUCT:
        return pa.struct(zip(plain.names, [_file_type(t) for _, t in type_.fields], strict=True))
    return pa.list_(_file_type(type_.element), type_.size or -1)


def _metadata(type_: Type) -> dict[str, str] | None:
    return {_TYPE_KEY: str(type_)} if type_.kind in _NOTED else None
