"""What a stored column keeps of ClickHouse's type: its spelling, and where that says Nullable."""

from dataclasses import replace
from functools import lru_cache

from olap.dialects import Dialect
from olap.functions.nullability import (
    ITSELF,
    NOWHERE,
    Places,
    default_of,
    spelled,
    written_places,
)
from olap.plan.expressions import Column, Literal
from olap.sql.type_text import parse_type_text
from olap.storage.schema import ColumnSchema
from olap.types import Kind, Type

_FIRST_DATE32 = -25567  # 1900-01-01


def plan_column(column: ColumnSchema) -> Column:
    return Column(
        column.name, column.type, nullable_places=places_of(column), spelling=column.declared_type
    )


def places_of(column: ColumnSchema) -> Places:
    if column.declared_type:
        return _declared_places(column.declared_type)
    return all_places(column.type) - ITSELF if column.not_null else all_places(column.type)


def spelling_of(column: ColumnSchema) -> str:
    return column.declared_type or spelled(column.type, places_of(column))


def missing_value(column: ColumnSchema) -> Literal:
    """What a column without a DEFAULT takes where it is given nothing."""
    if column.declared_type == "Date32":
        return Literal(_FIRST_DATE32, column.type)
    if column.declared_type and column.not_null:
        return default_of(column.type, places_of(column))
    return Literal(None, column.type)


def declared_as(column: ColumnSchema, places: Places) -> ColumnSchema:
    """The column as if ClickHouse's dialect had declared it, with Nullable in these places."""
    is_nullable = () in places and not column.type.is_nested
    not_null = not is_nullable and column.type.kind is not Kind.AGGREGATE_STATE
    return replace(column, not_null=not_null, declared_type=spelled(column.type, places))


def quoted_name(name: str) -> str:
    return "`" + name.replace("\\", "\\\\").replace("`", "\\`") + "`"


@lru_cache(maxsize=1024)
def _declared_places(spelling: str) -> Places:
    if "Nullable" not in spelling:
        return NOWHERE
    return written_places(parse_type_text(spelling, Dialect.CLICKHOUSE))


@lru_cache(maxsize=1024)
def all_places(type_: Type) -> Places:
    inner = [
        (at, *path) for at, field in enumerate(type_.fields) for path in all_places(field.type)
    ]
    return ITSELF.union(inner)
