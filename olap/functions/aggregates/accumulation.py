"""How a bound call is computed: its accumulator, and what goes into and comes out of that."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from olap._kernels.accumulators import Accumulator
from olap._kernels.aggregates import holding
from olap.errors import NotSupportedError
from olap.functions import packed_values
from olap.functions.aggregate_declarations.declaring import Holding, InLists, Input
from olap.functions.aggregate_declarations.picks import RANKINGS_BY_ORDER
from olap.functions.aggregates.forms import form_named, variant_of
from olap.functions.higher_order import transform
from olap.functions.state_formats import state_format
from olap.functions.values import constant
from olap.plan.expressions import AggregateCall, Expression, Literal, SortKey
from olap.types import Kind, Physical, Type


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
    return Literal(value(call.type) if callable(value) else value, call.type)


def may_give_null(call: AggregateCall, never_empty: bool) -> bool:
    """`never_empty` says that every group will have a row in which no argument is NULL."""
    form = form_named(call.name)
    if form.writes_states or form.function.empty is not None:
        return False
    return form.reads_states or not never_empty or not form.function.one_is_enough


def accumulation_for(call: AggregateCall, never_empty: bool) -> Accumulation:
    if call.distinct and call.name == "count":
        return accumulation_for(replace(call, name="uniqExact", distinct=False), never_empty)
    inputs = [_held(value, how) for value, how in _inputs_of(call)]
    plain = Accumulation(_accumulator_for(call, never_empty), inputs, held_result(call))
    return _arranged(call, plain) if call.distinct or call.order_by else plain


def _inputs_of(call: AggregateCall) -> list[tuple[Expression, Holding | InLists]]:
    if form_named(call.name).reads_states:
        return [(call.arguments[0], Holding.AS_IT_IS)]
    variant = variant_of(call)
    return [(each, variant.holding(i)) for i, each in enumerate(variant.inputs(*row_values(call)))]


def _accumulator_for(call: AggregateCall, never_empty: bool) -> Accumulator:
    """For the call's rows as they come, duplicates and all."""
    form, variant = form_named(call.name), variant_of(call)
    constants = tuple(map(constant, call.arguments[len(row_values(call)) :]))
    if form.reads_states:
        stored = state_format(call.arguments[0].type)
        accumulator = stored.accumulator
        if constants:
            accumulator = variant.accumulator(Input(stored.held, constants, False))
        accumulator = accumulator.reading_states(stored.description)
    else:
        types = [how.held_type(value.type) for value, how in _inputs_of(call)]
        constants = constants or tuple([each.default.value for each in variant.constants])
        accumulator = variant.accumulator(Input(types, constants, never_empty and not form.suffix))
    if form.writes_states:
        return accumulator.writing_states(state_format(call.type).description)
    return accumulator


def held_result(call: AggregateCall) -> Type:
    """The type of the accumulator's result, in which values may be packed."""
    form, types = form_named(call.name), [each.type for each in row_values(call)]
    if form.writes_states:
        return call.type
    values = state_format(types[0]).values if form.reads_states else types
    return variant_of(call).held_result(call.type, values)


def _held(value: Expression, how: Holding | InLists) -> Expression:
    held = how.held_type(value.type)
    if held == value.type:
        return value
    if isinstance(how, InLists):
        return transform(value, lambda element, _: _held(element, how.elements))
    # A key is packed as a value is, and so can be given back, unless it has an interval.
    if how is Holding.KEY or (how is Holding.COUNTED and not value.type.contains(Kind.INTERVAL)):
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
