"""Bind calls of aggregates, and choose the accumulator for a call.

Every aggregate `f` has three more forms, written here once for all: `fState(x)` gives its
unfinished state, `fMerge(state)` merges states and finishes them, and `fMergeState(state)` merges
them into another.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from olap._kernels.accumulators import Accumulator
from olap.errors import NotSupportedError, ProgrammingError
from olap.functions.aggregate_declarations import AGGREGATES, AggregateFunction, Input, Keeps
from olap.functions.coercion import cast_to
from olap.functions.registry import Signature, spell
from olap.functions.state_formats import state_format
from olap.plan.expressions import AggregateCall, Column, Expression, Literal, SortKey
from olap.types import BIGINT, Type, state_of


class _Form(NamedTuple):
    """An aggregate with one of its suffixes."""

    function: AggregateFunction
    suffix: str

    @property
    def name(self) -> str:
        return self.function.name + self.suffix

    @property
    def reads_states(self) -> bool:
        return self.suffix.startswith("Merge")

    @property
    def writes_states(self) -> bool:
        return self.suffix.endswith("State")


# By name, in lower case.
_FORMS = {
    name + suffix.lower(): _Form(function, suffix)
    for name, function in AGGREGATES.items()
    for suffix in ("", "State", "Merge", "MergeState")
}


def is_aggregate(name: str) -> bool:
    return name.lower() in _FORMS


class Modifiers(NamedTuple):
    """What a call of an aggregate says besides its arguments."""

    distinct: bool = False
    filter: Expression | None = None
    order_by: tuple[SortKey, ...] = ()


def aggregate_expression(
    name: str,
    arguments: Sequence[Expression],
    modifiers: Modifiers,
    place: Callable[[AggregateCall], Column],
) -> Expression:
    """The value of a call, which may be computed from those of several simpler aggregates.

    `place` gives the column in which a grouping or a window will have an aggregate's value.
    """
    if modifiers.order_by:
        raise NotSupportedError("ORDER BY in an aggregate is not supported")
    return place(bind_aggregate(name, arguments, modifiers.distinct, modifiers.filter))


def bind_aggregate(
    name: str,
    arguments: Sequence[Expression],
    distinct: bool = False,
    filter: Expression | None = None,
) -> AggregateCall:
    form = _FORMS[name.lower()]
    function, types = form.function, [argument.type for argument in arguments]
    if distinct and not arguments and function.name == "count":
        raise ProgrammingError(f"{form.name}(DISTINCT ...) needs an argument")
    distinct = distinct and function.keeps is Keeps.NONE
    if distinct and form.suffix:
        raise NotSupportedError(
            f"{form.name}(DISTINCT ...) is not supported: its states could not be merged. "
            "uniqExactState counts distinct values"
        )
    if form.reads_states:
        state = _merged_type(form, types)
        result = _signature(function, name, state.arguments).result
    else:
        signature = _signature(function, name, types)
        arguments = list(map(cast_to, arguments, signature.parameters))
        state, result = state_of(function.name, signature.parameters), signature.result
    if form.name == "uniqExact":  # a grouping finds distinct values on all threads
        return AggregateCall("count", tuple(arguments), result, True, filter)
    type_ = state if form.writes_states else result
    return AggregateCall(form.name, tuple(arguments), type_, distinct, filter)


def state_type(name: str, arguments: Sequence[Type]) -> Type:
    """The type that `AggregateFunction(name, arguments)` means: that of `nameState(arguments)`."""
    function = AGGREGATES.get(name.lower())
    if function is None:
        raise ProgrammingError(f'there is no aggregate function "{name}"')
    return state_of(function.name, _signature(function, name, arguments).parameters)


def merge_states(states: Expression) -> AggregateCall:
    """The aggregate that merges a column of states into one state."""
    return bind_aggregate(f"{states.type.function}MergeState", [states])


def _signature(function: AggregateFunction, name: str, arguments: Sequence[Type]) -> Signature:
    if function.name == "count" and not arguments:
        return Signature((), BIGINT)
    if function.name in ("min", "max") and len(arguments) == 2:
        raise NotSupportedError(f"{name}(value, n) is not supported")
    if function.name == "uniqExact" and len(arguments) > 1:
        raise NotSupportedError(f"{name} of several values is not supported. Pass it row(x, y)")
    signature = function.signature(arguments[0]) if len(arguments) == 1 else None
    if signature is not None:
        return signature
    advice = "You may need a cast."
    if [argument.function for argument in arguments] == [function.name]:
        advice = f"{function.name}Merge takes such states."
    raise ProgrammingError(f"there is no aggregate {spell(name, arguments)}. {advice}")


def _merged_type(form: _Form, arguments: Sequence[Type]) -> Type:
    name = form.function.name
    if len(arguments) != 1 or arguments[0].function != name:
        raise ProgrammingError(
            f"there is no aggregate {spell(form.name, arguments)}. It takes what {name}State gives"
        )
    return arguments[0]


def empty_value(call: AggregateCall) -> Literal:
    """The aggregate's result over no rows."""
    form = _FORMS[call.name.lower()]
    value = state_format(call.type).empty() if form.writes_states else form.function.empty
    return Literal(value, call.type)


def may_give_null(call: AggregateCall, never_empty: bool) -> bool:
    """`never_empty` says that every group will have an argument that is not NULL."""
    form = _FORMS[call.name.lower()]
    if form.writes_states or form.function.empty is not None:
        return False
    return form.reads_states or not never_empty or form.function.least_values > 1


def held_as_bytes(call: AggregateCall) -> Keeps:
    """What the accumulator does with its argument, if that must first be made a BLOB."""
    function = _FORMS[call.name.lower()].function
    as_it_is = all(function.held_type(each.type) == each.type for each in call.arguments)
    return Keeps.NONE if as_it_is else function.keeps


def accumulator_for(call: AggregateCall, never_empty: bool) -> Accumulator:
    form = _FORMS[call.name.lower()]
    argument = call.arguments[0].type if call.arguments else BIGINT
    if not form.suffix:
        return form.function.accumulator(Input(form.function.held_type(argument), never_empty))
    accumulator, description = state_format(argument if form.reads_states else call.type)
    if form.reads_states:
        accumulator = accumulator.reading_states(description)
    return accumulator.writing_states(description) if form.writes_states else accumulator
