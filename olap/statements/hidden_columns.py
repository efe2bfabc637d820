"""The expression of a hidden column or a constraint, as a scan's filter would have it.

Pruning finds the column by equality of expressions, after the optimizer has folded the filter's
constants. It asks while planning each query, so the binding is done once and kept.
"""

from collections.abc import Callable, Sequence
from functools import lru_cache

from olap.errors import Error
from olap.execution import fold
from olap.functions import is_volatile
from olap.functions.nullability import Places, column_with, nullable_places
from olap.plan.expressions import (
    TRUE,
    Column,
    Expression,
    Literal,
    map_operands,
    operands,
    substitute,
)
from olap.statements.stored_sql import (
    bind_condition,
    bind_over,
    parse_stored_expression,
    reads_clock,
    zone_of,
)
from olap.storage.schema import Sql
from olap.types import Type

_Bind = Callable[[Sql, Sequence[Column]], Expression]


def hidden_expression(sql: Sql, columns: Sequence[Column]) -> Expression:
    """`columns` are the table's visible ones, under their own names."""
    return _over(bind_over, sql, columns)


def lasting_condition(sql: Sql, columns: Sequence[Column]) -> Expression:
    """TRUE for one that a row may have met only at the time of its insert."""
    return _over(_bind_lasting, sql, columns)


def _bind_lasting(sql: Sql, columns: Sequence[Column]) -> Expression:
    condition = bind_condition(sql, columns)
    with zone_of(sql):
        varies = reads_clock(parse_stored_expression(sql), sql.text, columns)
    return TRUE if varies or is_volatile(condition) else condition


def _over(bind: _Bind, sql: Sql, columns: Sequence[Column]) -> Expression:
    fields = tuple([(each.name, each.type, nullable_places(each)) for each in columns])
    stand_ins, expression = _bound(bind, sql, fields)
    return substitute(expression, dict(zip(stand_ins, columns, strict=True)))


@lru_cache(maxsize=256)
def _bound(
    bind: _Bind, sql: Sql, fields: tuple[tuple[str, Type, Places], ...]
) -> tuple[list[Column], Expression]:
    stand_ins = [column_with(*field) for field in fields]
    return stand_ins, _folded(bind(sql, stand_ins))


def _folded(expression: Expression) -> Expression:
    expression = map_operands(expression, _folded)
    if isinstance(expression, Column) or not all(type(o) is Literal for o in operands(expression)):
        return expression
    try:
        return fold(expression)
    except Error:
        return expression  # as the optimizer leaves it
