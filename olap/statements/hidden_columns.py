"""The expression behind a hidden column, in the form in which a scan's filter would have it.

Pruning finds the column by equality of expressions, after the optimizer has folded the filter's
constants. It asks while planning each query, so the binding is done once and kept.
"""

from collections.abc import Sequence
from functools import lru_cache

from olap.errors import Error
from olap.execution import fold
from olap.plan.expressions import (
    Column,
    Expression,
    Literal,
    map_operands,
    operands,
    substitute,
)
from olap.statements.stored_sql import bind_over
from olap.storage.schema import Sql
from olap.types import Type


def hidden_expression(sql: Sql, columns: Sequence[Column]) -> Expression:
    """`columns` are the table's visible ones, under their own names."""
    stand_ins, expression = _bound(sql, tuple([(column.name, column.type) for column in columns]))
    return substitute(expression, dict(zip(stand_ins, columns, strict=True)))


@lru_cache(maxsize=256)
def _bound(sql: Sql, fields: tuple[tuple[str, Type], ...]) -> tuple[list[Column], Expression]:
    stand_ins = [Column(*field) for field in fields]
    return stand_ins, _folded(bind_over(sql, stand_ins))


def _folded(expression: Expression) -> Expression:
    expression = map_operands(expression, _folded)
    if isinstance(expression, Column) or not all(type(o) is Literal for o in operands(expression)):
        return expression
    try:
        return fold(expression)
    except Error:
        return expression  # as the optimizer leaves it
