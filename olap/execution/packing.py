"""Expressions that bring any value into a form that a row can hold, and back.

A row holds fixed-width values and strings, and compares keys by their bytes.
"""

from olap._kernels import ordering
from olap.plan.expressions import Call, Column, Expression
from olap.types import BLOB, Kind, Type

# No SQL can spell these names.
_ORDER_KEY, _PACK, _UNPACK = "(order key)", "(pack)", "(unpack)"
KERNELS = {_ORDER_KEY: ordering.order_key(), _PACK: ordering.pack(), _UNPACK: ordering.unpack()}


def is_own_key(type_: Type) -> bool:
    """Whether values are equal exactly when their bytes are. 0.0 and -0.0 are not."""
    return not (type_.is_float or type_.is_nested or type_.kind is Kind.INTERVAL)


def as_key(expression: Expression) -> Expression:
    """A value whose bytes are equal when the expression's values are. It cannot be restored."""
    return expression if is_own_key(expression.type) else Call(_ORDER_KEY, (expression,), BLOB)


def pack(expression: Expression) -> Expression:
    return Call(_PACK, (expression,), BLOB)


def unpack(packed: Expression, type_: Type) -> Expression:
    return packed if packed.type == type_ else Call(_UNPACK, (packed,), type_)


def as_payload(expression: Expression) -> Expression:
    return pack(expression) if expression.type.is_nested else expression


def stand_in(column: Column) -> Column:
    """The column that a row gives back in place of `column`."""
    return Column(column.name, BLOB) if column.type.is_nested else column
