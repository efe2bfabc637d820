"""Find the states of a grouped aggregation that one compiled function can add to."""

from collections.abc import Callable, Sequence
from functools import partial

from olap._kernels.compiled.updates import MOST_FEEDS, Updates
from olap._kernels.group_table import GroupTable
from olap.jit.shapes import Inputs, State, UpdateShape
from olap.jit.sites import AGGREGATES, Jit
from olap.plan.expressions import Column, Expression

# Nanoseconds a row, for each pass over the groups' rows that is spared.
_SAVING = 0.5


def updates_for(
    jit: Jit,
    table: GroupTable,
    feeds: Sequence[tuple[int, range, int]],
    columns: Sequence[Expression],
    name_aggregates: Callable[[Sequence[int]], str],
) -> Updates | None:
    """A feed is (aggregate, the range of its inputs in `columns`, its filter there or -1)."""
    if not jit.wants(AGGREGATES, _SAVING * (len(feeds) - 1)):
        return None
    places: dict[Expression | int, int] = {}
    read: list[int] = []
    states: dict[int, State] = {}

    def input_of(column: int) -> int:
        """A plain column that several aggregates take is read once."""
        read.append(column)
        source = columns[column]
        return places.setdefault(source if isinstance(source, Column) else column, len(read) - 1)

    for number, (aggregate, inputs, condition) in enumerate(feeds[:MOST_FEEDS]):
        accumulator, start = table.state_of(aggregate)
        if (layout := accumulator.layout) is not None:
            states[number] = State(
                layout[0],
                tuple([(name, start + offset, size) for name, offset, size in layout[1]]),
                input_of(inputs[0]) if inputs else None,
                input_of(condition) if condition >= 0 else None,
            )
    saving = _SAVING * (len(states) - 1)
    if not states or not jit.wants(AGGREGATES, saving):
        return None
    shaper = partial(_shape, tuple(states.values()))
    label = partial(name_aggregates, [feeds[number][0] for number in states])
    site = jit.site(len(read), saving, shaper, label)
    return Updates(site, states, read)


def _shape(states: tuple[State, ...], inputs: Inputs) -> tuple[UpdateShape, bytes]:
    return UpdateShape(inputs, states), b""
