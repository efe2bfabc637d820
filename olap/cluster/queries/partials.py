"""Compute an aggregate in two steps: over each slot's rows, and then over what those gave."""

from dataclasses import replace
from typing import NamedTuple

from olap.errors import Error
from olap.functions.aggregate_declarations.declaring import Order
from olap.functions.aggregates import bind_aggregate, row_values
from olap.functions.aggregates.forms import form_named, variant_of
from olap.functions.state_formats import is_storable, state_format
from olap.optimizer.properties import ignores_order
from olap.plan.expressions import AggregateCall, Call, Column, Literal
from olap.plan.nodes import Aggregate
from olap.types import BIGINT, BOOLEAN, HUGEINT, Type, state_of

# The aggregate of these over their own results is the whole's, and no state need be written.
_OWN_MERGE = {
    "sum",
    "min",
    "max",
    "any_value",
    "bool_and",
    "bool_or",
    "bit_and",
    "bit_or",
    "bit_xor",
}
_BITMAP_FOLDS = {"groupBitmapAnd", "groupBitmapOr", "groupBitmapXor"}
# Their states are no smaller than their rows, and must fit 2 GiB.
_COLLECTING = {"list", "string_agg", "quantile_cont", "quantile_disc", "mad"}
# Of those that depend on the order of rows, the ones whose states, merged in order, do so alike.
_PICKS = ("first", "last", "arg_m")
# The aggregates that only plans name, and a name under which each one's states have a type.
_STORED_AS = {
    "distinct_estimate": "uniq",
    "sampled_quantiles": "quantile",
    "digest_quantiles": "quantileTDigestWeighted",
    "timing_quantiles": "quantileTimingWeighted",
    "last_present": "anyLast",
    "variance_or_nan": "varSamp",
    "covariance_or_nan": "covarSamp",
    "weighted_mean": "avgWeighted",
}


class Steps(NamedTuple):
    """`final` reads the columns of `partials`. That of a count is a sum, and so a HUGEINT."""

    partials: dict[Column, AggregateCall]
    final: AggregateCall


def heeds_order(call: AggregateCall) -> bool:
    return form_named(call.name).function.order is Order.ALWAYS


def is_exact(node: Aggregate) -> bool:
    """Whether it gives the same rows however threads share its input, be that values or states."""

    def over_values(call: AggregateCall) -> AggregateCall:
        form = form_named(call.name)
        if form.suffix != "Merge":
            return call
        values = [Column("value", each) for each in state_format(call.arguments[0].type).values]
        return AggregateCall(form.function.name, tuple(values), call.type)

    calls = {column: over_values(call) for column, call in node.aggregates.items()}
    return ignores_order(Aggregate(node.child, node.groups, calls))


def adds_up(call: AggregateCall) -> bool:
    """For a DISTINCT call: whether its results over sets that share no value can be summed."""
    return call.name in ("count", "sum") and len(call.arguments) == 1 and not call.order_by


def in_steps(call: AggregateCall) -> Steps | None:
    """None if it takes the rows themselves. With DISTINCT, no two slots may share a value."""
    if call.order_by or (call.distinct and not adds_up(call)):
        return None
    if call.name == "count":
        return _then(call, "sum", HUGEINT)
    if call.name in _OWN_MERGE:
        return _then(call, call.name, call.type) if len(call.arguments) == 1 else None
    if call.name.removesuffix("State") in _BITMAP_FOLDS:
        return _folded(call)
    form, values = form_named(call.name), row_values(call)
    name, constants = form.function.name, call.arguments[len(values) :]
    if form.writes_states:
        return _then(call, f"{name}MergeState", call.type)
    if form.reads_states:
        partial = AggregateCall(f"{name}MergeState", values, values[0].type, filter=call.filter)
    elif (state := _state_of(call)) is not None:
        arguments = call.arguments if name in _STORED_AS else values
        partial = AggregateCall(f"{name}State", arguments, state, filter=call.filter)
    else:
        return None
    column = Column(name, partial.type)
    return Steps({column: partial}, AggregateCall(f"{name}Merge", (column, *constants), call.type))


def _then(partial: AggregateCall, name: str, result: Type) -> Steps:
    column = Column(partial.name, partial.type)
    return Steps({column: partial}, AggregateCall(name, (column,), result))


def _folded(call: AggregateCall) -> Steps:
    """A slot without rows gives an empty bitmap, which must not take part in an intersection."""
    name, bitmaps = call.name.removesuffix("State"), call.arguments[0]
    folded, count = Column(name, bitmaps.type), Column("count", BIGINT)
    partials = {
        folded: replace(call, name=f"{name}State", type=bitmaps.type),
        count: AggregateCall("count", (bitmaps,), BIGINT, filter=call.filter),
    }
    has_rows = Call(">", (count, Literal(0, BIGINT)), BOOLEAN)
    return Steps(partials, replace(call, arguments=(folded,), filter=has_rows))


def _state_of(call: AggregateCall) -> Type | None:
    function, variant, values = form_named(call.name).function, variant_of(call), row_values(call)
    if call.name in _COLLECTING or (heeds_order(call) and not call.name.startswith(_PICKS)):
        return None
    if variant is not function.variant_of_state(len(values)):
        return None
    types = tuple([value.type for value in values])
    try:
        if call.name in _STORED_AS:
            state = state_of(_STORED_AS[call.name], types)
        else:
            state = bind_aggregate(f"{call.name}State", values).type
        stored = state_format(state)
    except Error:
        return None
    fits = (stored.function, tuple(stored.values)) == (function.name, types)
    return state if fits and is_storable(state) else None
