"""How a bound call is computed: its accumulator, and what goes into and comes out of that."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from olap._kernels.accumulators import Accumulator
from olap._kernels.aggregates import holding
from olap.errors import NotSupportedError
from olap.functions import packed_values
from olap.functions.aggregate_declarations.declaring import Holding, Input
from olap.functions.aggregate_declarations.picks import RANKINGS_BY_ORDER
from olap.functions.aggregates.forms import form_named, variant_of
from olap.functions.state_formats import state_format
from olap.functions.values import constant
from olap.plan.expressions import AggregateCall, Expression, Literal, SortKey
from olap.types import UBIGINT, Physical, Type, list_of, map_of


class Accumulation(NamedTuple):
    """All of a call but its FILTER, which is left to whoever feeds the accumulator."""

    accumulator: Accumulator
    inputs: Sequence[Expression]
    held: Type  # of the accumulator's result, in which values may be packed


def row_values(call: AggregateCall) -> tuple[Expression, ...]:
    """The arguments that are not constants."""
    count = 1 if form_named(call.name).reads_states else len(variant_of(call).values)
    return call.arguments[:count]


def empty_value(call: AggregateCall) -> Literal:
    """The aggregate's result over no rows."""
    form = form_named(call.name)
    value = state_format(call.type).empty() if form.writes_states else form.function.empty
    return Literal(value, call.type)


def may_give_null(call: AggregateCall, never_empty: bool) -> bool:
    """`never_empty` says that every group will have a row in which no argument is NULL."""
    form = form_named(call.name)
    if form.writes_states or form.function.empty is not None:
        return False
    return form.reads_states or not never_empty or not form.function.one_is_enough


def accumulation_for(call: AggregateCall, never_empty: bool) -> Accumulation:
    if call.distinct and call.name == "count":
        return accumulation_for(replace(call, name="uniqExact", distinct=False), never_empty)
    inputs = [_held(value, how) for value, how in inputs_of(call)]
    plain = Accumulation(accumulator_for(call, never_empty), inputs, held_result(call))
    return _arranged(call, plain) if call.distinct or call.order_by else plain


def inputs_of(call: AggregateCall) -> list[tuple[Expression, Holding]]:
    if form_named(call.name).reads_states:
        return [(call.arguments[0], Holding.AS_IT_IS)]
    variant = variant_of(call)
    return [(each, variant.holding(i)) for i, each in enumerate(variant.inputs(*row_values(call)))]


def accumulator_for(call: AggregateCall, never_empty: bool) -> Accumulator:
    """For the call's rows as they come, duplicates and all."""
    form = form_named(call.name)
    constants = tuple(map(constant, call.arguments[len(row_values(call)) :]))
    if not form.suffix:
        types = [how.held_type(value.type) for value, how in inputs_of(call)]
        return variant_of(call).accumulator(Input(types, constants, never_empty))
    stored = state_format(call.arguments[0].type if form.reads_states else call.type)
    accumulator = stored.accumulator
    if constants:
        accumulator = variant_of(call).accumulator(Input(stored.held, constants, False))
    if form.reads_states:
        accumulator = accumulator.reading_states(stored.description)
    return accumulator.writing_states(stored.description) if form.writes_states else accumulator


def held_result(call: AggregateCall) -> Type:
    """A result has its first values in the form in which they came."""
    form, how = form_named(call.name), variant_of(call).holding(0)
    if form.writes_states or how in (Holding.AS_IT_IS, Holding.KEY):
        return call.type
    first = call.arguments[0].type
    value = first.arguments[0] if form.reads_states else first
    held = how.held_type(value)
    shapes = {
        value: held,
        list_of(value): list_of(held),
        map_of(value, UBIGINT): map_of(held, UBIGINT),
    }
    return shapes.get(call.type, call.type)


def _held(value: Expression, how: Holding) -> Expression:
    held = how.held_type(value.type)
    if how is Holding.KEY and held != value.type:
        return packed_values.as_key(value)
    return packed_values.repack(value, held)


def _arranged(call: AggregateCall, plain: Accumulation) -> Accumulation:
    accumulator, inputs, held = plain
    order = [packed_values.sort_key(call.order_by)] if call.order_by else []
    if call.name in RANKINGS_BY_ORDER and not call.distinct:
        picking = holding.best_row(Physical.STRING, RANKINGS_BY_ORDER[call.name])
        return Accumulation(picking, [*inputs, *order], held)
    if any(each.type.is_nested for each in inputs):
        raise NotSupportedError(f"{call.name} with DISTINCT is not supported here")
    identity = [
        packed_values.sort_key([SortKey(each) for each in row_values(call)])
    ] * call.distinct
    arranged = holding.arranged(
        accumulator,
        [each.type for each in inputs],
        drops_duplicates=call.distinct,
        sorts=bool(order),
    )
    return Accumulation(arranged, [*inputs, *identity, *order], held)
