"""Expressions that turn values of any type into bytes, and back. Only the executor makes them."""

from collections.abc import Sequence

from olap._kernels import ordering
from olap._kernels.aggregates import conversions
from olap.functions.registry import Nulls
from olap.functions.unspelled import declare_unspelled
from olap.plan.expressions import Call, Expression, Literal, SortKey
from olap.types import BLOB, Kind, Type

_ORDER_KEY = declare_unspelled("(order key)", ordering.order_key(), Nulls.PROPAGATED)
_SORT_KEY = declare_unspelled("(sort key)", conversions.sort_key, Nulls.NEVER)
_REPACK = declare_unspelled("(repack)", conversions.repack, Nulls.PROPAGATED)
_PACK = declare_unspelled("(pack)", ordering.pack(), Nulls.PROPAGATED)


def is_own_key(type_: Type) -> bool:
    """Whether values are equal exactly when their bytes are. 0.0 and -0.0 are not."""
    return not (type_.is_float or type_.is_nested or type_.kind is Kind.INTERVAL)


def as_key(expression: Expression) -> Expression:
    """A value whose bytes are equal when the expression's values are. It cannot be restored."""
    return expression if is_own_key(expression.type) else Call(_ORDER_KEY, (expression,), BLOB)


def sort_key(keys: Sequence[SortKey]) -> Expression:
    """Bytes that order as the keys do, and are never NULL."""
    directions = bytes([flag for key in keys for flag in (key.descending, key.nulls_first)])
    return Call(_SORT_KEY, (Literal(directions, BLOB), *[key.expression for key in keys]), BLOB)


def pack(expression: Expression) -> Expression:
    return Call(_PACK, (expression,), BLOB)


def repack(values: Expression, type_: Type) -> Expression:
    """Where just one of the two types has a BLOB, however deep, that is the packed form."""
    return values if values.type == type_ else Call(_REPACK, (values,), type_)
