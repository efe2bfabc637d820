"""Bind the call of one aggregate: type its values, fold its constants, drop what cannot matter."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from olap.errors import NotSupportedError, ProgrammingError
from olap.functions.aggregate_declarations.declaring import AggregateFunction, Layer, Order, Variant
from olap.functions.aggregate_declarations.quantiles import HALF, interpolated_type
from olap.functions.aggregates.forms import Form, form_named
from olap.functions.coercion import cast_to, common_type, operand
from olap.functions.registry import Signature, spell
from olap.functions.state_formats import is_storable, state_format
from olap.functions.surroundings import require_constant
from olap.plan.expressions import (
    AggregateCall,
    Column,
    Expression,
    Literal,
    SortKey,
    operands,
)
from olap.types import NULL, Kind, Type, state_of

_QUANTILES = ("quantile_cont", "quantile_disc")


class Modifiers(NamedTuple):
    """What a call of an aggregate says besides its arguments."""

    distinct: bool = False
    filter: Expression | None = None
    order_by: tuple[SortKey, ...] = ()
    parameters: tuple[Expression, ...] | None = None  # the 0.5 of `quantile(0.5)(x)`


def bind_aggregate(
    name: str,
    arguments: Sequence[Expression],
    distinct: bool = False,
    filter: Expression | None = None,
) -> AggregateCall:
    return bind_modified(name, arguments, Modifiers(distinct, filter))


def bind_modified(
    name: str, arguments: Sequence[Expression], modifiers: Modifiers
) -> AggregateCall:
    form = form_named(name)
    if modifiers.distinct and not arguments and form.function.name == "count":
        raise ProgrammingError(f"{form.name}(DISTINCT ...) needs an argument")
    if form.suffix:
        call = _bind_merge(form, arguments) if form.reads_states else _bind_state(form, arguments)
    else:
        call = bind_plain(form.function, name, _with_sorted_value(form, arguments, modifiers))
    return _modified(form, call, arguments, modifiers)


def bind_stored_as(
    state: Type, name: str, arguments: Sequence[Expression], modifiers: Modifiers
) -> AggregateCall:
    """The call that gives the states of `name(arguments)`, which the type must describe."""
    form = form_named(f"{name}State")
    if form.function.expand or not is_storable(state):
        raise NotSupportedError(f"the type {state} is not supported")
    call = replace(bind_plain(form.function, name, arguments), name=form.name, type=state)
    return _modified(form, call, arguments, modifiers)


def _modified(
    form: Form, call: AggregateCall, arguments: Sequence[Expression], modifiers: Modifiers
) -> AggregateCall:
    distinct = modifiers.distinct and not _ignores_duplicates(form.function, call)
    order_by = modifiers.order_by if _order_matters(form.function, call) else ()
    if distinct and form.suffix:
        raise NotSupportedError(
            f"{form.name}(DISTINCT ...) is not supported: its states could not be merged. "
            f"{form.function.name}DistinctState keeps the distinct values"
        )
    if distinct and not all(_follows_from(key.expression, arguments) for key in order_by):
        raise ProgrammingError(f"with DISTINCT, {form.name} can only be ordered by its arguments")
    call = replace(call, distinct=distinct, filter=modifiers.filter, order_by=order_by)
    if call.name in _QUANTILES and [key.descending for key in modifiers.order_by] == [True]:
        return _from_the_greatest(call)
    return _simplest(call)


def merge_states(states: Expression) -> AggregateCall:
    """The aggregate that merges a column of states into one state."""
    return bind_aggregate(f"{state_format(states.type).function}MergeState", [states])


def _with_sorted_value(
    form: Form, arguments: Sequence[Expression], modifiers: Modifiers
) -> Sequence[Expression]:
    """`mode(ORDER BY x)` and `quantile_cont(q ORDER BY x)` leave x out of their arguments."""
    others = 0 if form.name == "mode" else 1 if form.name in _QUANTILES else None
    if len(arguments) == others and len(modifiers.order_by) == 1:
        return [modifiers.order_by[0].expression, *arguments]
    return arguments


def bind_plain(
    function: AggregateFunction, name: str, arguments: Sequence[Expression]
) -> AggregateCall:
    variant = function.variant(len(arguments))
    if variant is None:
        raise _no_such_call(function, name, arguments)
    values = arguments[: len(variant.values)]
    constants = _constants(variant, name, arguments[len(values) :])
    signature = None if constants is None else _signature(variant, values, constants)
    if constants is None or signature is None:
        raise _no_such_call(function, name, arguments)
    values = list(map(cast_to, values, signature.parameters))
    if any(constant.value is None for constant in constants):  # as a NULL in every row would
        values[0], constants = Literal(None, values[0].type), _defaults(variant)
    return AggregateCall(function.name, (*values, *constants), signature.result)


def _bind_state(form: Form, values: Sequence[Expression]) -> AggregateCall:
    function = form.function
    variant = function.variant_of_state(len(values))
    if variant is None and (called := function.variant(len(values))):
        if any(constant.shapes_states for constant in called.constants):
            raise _not_storable(form, values)
        names = " and ".join(constant.name for constant in called.constants)
        raise ProgrammingError(f"{form.name} takes no {names}. Give that to {function.name}Merge")
    if function.expand or (variant and any(each.shapes_states for each in variant.constants)):
        raise _not_storable(form, values)
    signature = variant and _signature(variant, values, _defaults(variant))
    if not signature:
        raise _no_such_call(function, form.name, values)
    name, types = function.name, signature.parameters
    while name.endswith(Layer.ELEMENTS.value):
        name, types = name.removesuffix(Layer.ELEMENTS.value), [each.element for each in types]
    state = state_of(name, types)
    if not is_storable(state):
        raise _not_storable(form, values)
    return AggregateCall(form.name, tuple(map(cast_to, values, signature.parameters)), state)


def _bind_merge(form: Form, arguments: Sequence[Expression]) -> AggregateCall:
    name = form.function.name
    state = arguments[0].type if arguments else None
    if state and (state.kind is not Kind.AGGREGATE_STATE or state_format(state).function != name):
        state = None
    types = state_format(state).values if state else ()
    variant = state and form.function.variant_of_state(len(types))
    if state and form.writes_states and len(arguments) == 1:
        return AggregateCall(form.name, tuple(arguments), state)
    if state and variant and not form.writes_states:
        values = [Column(name, each) for each in types]
        if variant.takes(len(values) + len(arguments) - 1):
            plain = bind_plain(form.function, form.name, [*values, *arguments[1:]])
            states = (
                arguments[0] if list(plain.arguments[:1]) == values[:1] else Literal(None, state)
            )
            return AggregateCall(form.name, (states, *plain.arguments[len(values) :]), plain.type)
    constants = variant.constants if variant and not form.writes_states else ()
    raise ProgrammingError(
        f"there is no aggregate {spell(form.name, [each.type for each in arguments])}. It takes "
        + ", then ".join([f"what {name}State gives", *(each.name for each in constants)])
    )


def _defaults(variant: Variant) -> list[Literal]:
    return [constant.default for constant in variant.constants]


def _constants(variant: Variant, name: str, given: Sequence[Expression]) -> list[Literal] | None:
    values = _defaults(variant)
    for position, (constant, argument) in enumerate(zip(variant.constants, given, strict=False)):
        type_ = constant.type(argument.type)
        if type_ is None:
            return None
        values[position] = require_constant(cast_to(argument, type_), f"{name}'s {constant.name}")
        constant.check(values[position])
    return values


def _signature(
    variant: Variant, values: Sequence[Expression], constants: Sequence[Literal]
) -> Signature | None:
    types = [each.type for each in (*values, *constants)]
    if variant.is_binned and types[1].kind in (Kind.LIST, Kind.ARRAY):
        types[0] = common_type([values[0], Column("bin", types[1].element)])
    return variant.signature(*types) or _signature_for_text(variant, values, types)


def _signature_for_text(
    variant: Variant, values: Sequence[Expression], types: Sequence[Type]
) -> Signature | None:
    """A text literal is read as the type that a NULL in its place would be given, if any."""
    untyped = [NULL if operand(value).is_text_literal else value.type for value in values]
    signature = variant.signature(*untyped, *types[len(values) :])
    return None if signature is None or NULL in signature.parameters else signature


def _no_such_call(
    function: AggregateFunction, name: str, arguments: Sequence[Expression]
) -> Exception:
    types = [argument.type for argument in arguments]
    if function.name == "uniqExact" and len(types) > 1:
        return NotSupportedError(f"{name} of several values is not supported. Pass it row(x, y)")
    advice = "You may need a cast."
    if function.variant(len(types)) is None:
        advice = f"It is called as {' or '.join(function.usages)}."
    elif [each.function for each in types] == [function.name]:
        advice = f"{function.name}Merge takes such states."
    return ProgrammingError(f"there is no aggregate {spell(name, types)}. {advice}")


def _not_storable(form: Form, values: Sequence[Expression]) -> Exception:
    return NotSupportedError(f"{spell(form.name, [each.type for each in values])} is not supported")


def _ignores_duplicates(function: AggregateFunction, call: AggregateCall) -> bool:
    is_extreme = function.name in ("min", "max") and len(call.arguments) == 1
    return function.ignores_duplicates or is_extreme


def _order_matters(function: AggregateFunction, call: AggregateCall) -> bool:
    if function.order is Order.OF_FLOATS:
        return any(argument.type.is_float for argument in call.arguments)
    return function.order is Order.ALWAYS


def _follows_from(key: Expression, arguments: Sequence[Expression]) -> bool:
    if key in arguments:
        return True
    return not isinstance(key, Column) and all(_follows_from(e, arguments) for e in operands(key))


def _from_the_greatest(call: AggregateCall) -> AggregateCall:
    value, shares = call.arguments
    assert isinstance(shares, Literal)
    turned = tuple([-each for each in shares.value]) if shares.type.is_nested else -shares.value
    return replace(call, arguments=(value, Literal(turned, shares.type)))


def _simplest(call: AggregateCall) -> AggregateCall:
    if call.name == "uniqExact":  # a grouping finds distinct values on all threads
        return replace(call, name="count", distinct=True)
    if call.name == "median":
        name = "quantile_cont" if interpolated_type(call.type) else "quantile_disc"
        return replace(call, name=name, arguments=(*call.arguments, HALF))
    return call
