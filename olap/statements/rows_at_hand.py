"""The rows of a write that need no query: one of VALUES, or of a small frame as it is.

Optimizing, planning and running a query would take several times as long as storing so few rows.
Invariant: they are the rows that the query would give, in the same Arrow types.
"""

from collections.abc import Mapping, Sequence

import pyarrow as pa

from olap._kernels.collect import array_of_value
from olap._kernels.memory import Budget
from olap.errors import Error
from olap.execution.programs import fold_small
from olap.formats.arrow_types import arrow_type
from olap.formats.frame import Frame
from olap.functions import is_volatile
from olap.plan.expressions import Column, Expression, Literal, columns_in, substitute
from olap.plan.nodes import Project, Query, Scan, Values

_MOST_ROWS = 1 << 14  # of a frame; more are worth the threads, and may want interrupting


def rows_at_hand(query: Query, budget: Budget) -> pa.Table | None:
    """None unless the query computes one row from constants, or only picks columns."""
    plan = query.plan
    defined: dict[Column, Expression] = {}
    while isinstance(plan, Project):
        defined |= {column: value for column, value in plan.outputs.items() if value != column}
        plan = plan.child
    match plan:
        case Values(columns, (row,)):
            values = _folded(query.outputs, defined | dict(zip(columns, row, strict=True)))
            arrays = [array_of_value(v.value, v.type, arrow_type(v.type), budget) for v in values]
        case Scan(Frame() as frame, filters=()) if 0 < frame.estimate_rows() <= _MOST_ROWS:
            arrays = _picked(query.outputs, defined, frame, plan.positions)
        case _:
            return None
    return pa.Table.from_arrays(arrays, query.names) if arrays else None


def _folded(outputs: Sequence[Column], defined: Mapping[Column, Expression]) -> list[Literal]:
    """Empty if one fails: the query then says why, so nothing here may have an effect."""

    def value_of(column: Column) -> Literal:
        value = defined[column]
        if isinstance(value, Literal):
            return value
        if column not in known:
            inputs: dict[Column, Expression] = {each: value_of(each) for each in columns_in(value)}
            known[column] = fold_small(substitute(value, inputs))
        return known[column]

    known: dict[Column, Literal] = {}
    if any(is_volatile(e) for e in defined.values() if not isinstance(e, Column | Literal)):
        return []
    try:
        return list(map(value_of, outputs))
    except Error:
        return []


def _picked(
    outputs: Sequence[Column],
    defined: Mapping[Column, Expression],
    frame: Frame,
    positions: Mapping[Column, int],
) -> list[pa.Array | pa.ChunkedArray]:
    """Empty if one must be computed, or has another layout than a query gives it."""
    sources: list[Expression] = list(outputs)
    for place, source in enumerate(sources):
        while isinstance(source, Column) and source in defined:
            sources[place] = source = defined[source]
        if source.type.is_nested or not (isinstance(source, Column) or _is_null(source)):
            return []
    read = [positions[source] for source in sources if isinstance(source, Column)]
    given, types = iter(frame.scan(read, ()).columns), [arrow_type(c.type) for c in outputs]
    arrays = [
        next(given) if isinstance(source, Column) else pa.nulls(frame.estimate_rows(), type_)
        for source, type_ in zip(sources, types, strict=True)
    ]
    return arrays if [array.type for array in arrays] == types else []


def _is_null(value: Expression) -> bool:
    return isinstance(value, Literal) and value.value is None
