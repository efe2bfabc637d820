"""Expressions that bring any value into a form that a row can hold, and back.

A row holds fixed-width values and strings, and compares keys by their bytes.
"""

from olap.late import on_first_use
from olap.plan.expressions import Column, Expression
from olap.types import BLOB, Type

with on_first_use():
    from olap.functions.packed_values import as_key, is_own_key, pack, repack

__all__ = ["as_key", "as_payload", "is_own_key", "pack", "stand_in", "unpack"]


def unpack(packed: Expression, type_: Type) -> Expression:
    return repack(packed, type_)


def as_payload(expression: Expression) -> Expression:
    return pack(expression) if expression.type.is_nested else expression


def stand_in(column: Column) -> Column:
    """The column that a row gives back in place of `column`."""
    return Column(column.name, BLOB) if column.type.is_nested else column
