"""Compute a bound aggregate over the elements of each row's lists, as a scalar expression."""

from olap._kernels.aggregates import each_row, layers
from olap.errors import DataError
from olap.functions import packed_values
from olap.functions.aggregates.accumulation import accumulation_for, held_result, row_values
from olap.functions.aggregates.elements import Elements
from olap.functions.implementation import Implementation, Native
from olap.functions.registry import Nulls
from olap.functions.surroundings import require_constant
from olap.functions.unspelled import declare_unspelled
from olap.functions.values import constant
from olap.plan.expressions import AggregateCall, Call, Expression, Literal
from olap.types import BOOLEAN, INTEGER, VARCHAR


def over_each_row(elements: Elements, aggregate: AggregateCall) -> Expression:
    """The aggregate reads the columns of `elements`. It is NULL where a list is."""
    if aggregate.filter is not None:
        elements = elements.where(aggregate.filter)
    values = row_values(aggregate)
    constants = aggregate.arguments[len(values) :]
    arguments = (
        Literal(aggregate.name, VARCHAR),
        Literal(aggregate.distinct, BOOLEAN),
        Literal(len(values), INTEGER),
        *(list(map(elements.listed, values)) or elements.lists[:1]),
        *[require_constant(each, "each further argument of the aggregate") for each in constants],
    )
    held = held_result(aggregate)
    return packed_values.repack(Call(_BOUND, arguments, held), aggregate.type)


def _implement(bound: Call) -> Implementation:
    name, distinct, count = map(constant, bound.arguments[:3])
    elements = Elements(bound.arguments[3 : 3 + max(count, 1)])
    arguments = (*elements.columns[:count], *bound.arguments[3 + max(count, 1) :])
    accumulator, inputs, _ = accumulation_for(
        AggregateCall(name, arguments, bound.type, distinct), never_empty=False
    )
    lists = list(map(elements.listed, inputs)) or elements.lists
    return Native(
        each_row.aggregate_rows,
        tuple(lists),
        each_row.parameters(layers.over_elements(accumulator, len(lists))),
        failure=lambda *_: DataError(f"{name} failed on a list"),
        sees_nulls=True,
        makes_nulls=True,
        costly=True,
    )


# Its result is the accumulator's, in which values may be packed.
_BOUND = declare_unspelled("(list aggregate)", _implement, Nulls.ADDED)
