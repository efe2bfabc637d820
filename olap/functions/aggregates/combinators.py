"""Bind a call as the user writes it: with parameters, and with suffixes that fit every aggregate.

`-If` and `-Distinct` become a call's FILTER and DISTINCT, and `-State` and `-Merge` its form.
`shaping.py` has the others. A state's type leaves out the suffixes that do not change its bytes.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple, TypeAlias

from olap.errors import NotSupportedError, ProgrammingError
from olap.functions.aggregate_declarations.declaring import AGGREGATES, AggregateFunction
from olap.functions.aggregates.accumulation import row_values
from olap.functions.aggregates.binding import Modifiers, bind_modified, bind_stored_as
from olap.functions.aggregates.forms import form_named
from olap.functions.aggregates.names import (
    Combinator,
    Name,
    clickhouse_first,
    duckdb_first,
    name_in,
    parameter_values,
)
from olap.functions.aggregates.reductions import (
    RECIPES,
    Parameter,
    Recipe,
    Reduction,
    as_condition,
    as_number,
    only_if,
)
from olap.functions.aggregates.shaping import LAYERS, reduction_of, stored_reduction_of
from olap.functions.coercion import cast_to
from olap.functions.nullability import ITSELF, default_element, marked
from olap.functions.registry import spell
from olap.functions.resolution import call
from olap.functions.surroundings import speaks_clickhouse
from olap.plan.expressions import AggregateCall, Case, Column, Expression, Literal, conjunction
from olap.types import BIGINT, UBIGINT, Kind, Type, state_of

# Gives what stands for an aggregate's value, such as the column in which a grouping will have it.
Place: TypeAlias = Callable[[AggregateCall], Expression]

_IF, _ARRAY, _DISTINCT = Combinator.IF, Combinator.ARRAY, Combinator.DISTINCT
_STATE, _MERGE = Combinator.STATE, Combinator.MERGE
_OR_NULL, _OR_DEFAULT = Combinator.OR_NULL, Combinator.OR_DEFAULT
# DuckDB has these only over a window.
_ONLY_IN_CLICKHOUSE = ("first_value", "last_value")


class Bound(NamedTuple):
    value: Expression
    of_nothing: Literal | None = None  # see Reduction.of_nothing


class _Call(NamedTuple):
    name: Name
    arguments: Sequence[Expression]
    modifiers: Modifiers
    place: Place


def is_aggregate(name: str) -> bool:
    is_foreign = name.lower() in _ONLY_IN_CLICKHOUSE and not speaks_clickhouse()
    return not is_foreign and duckdb_first(name) is not None


def aggregate_expression(
    name: str, arguments: Sequence[Expression], modifiers: Modifiers, place: Place
) -> Expression:
    given = None if modifiers.parameters is None else parameter_values(modifiers.parameters)
    written = read_name(name, given, arguments)
    if not speaks_clickhouse():
        return bind_name(written, arguments, modifiers, place).value
    # ClickHouse's NULL for no rows goes outside all suffixes but a last -If.
    if written.combinators in ((_OR_DEFAULT,), (_OR_DEFAULT, _IF)):
        written = _without(written, 0)
    value, of_nothing = bind_name(written, arguments, modifiers, place)
    if isinstance(written.base, AggregateFunction) and (written.base.empty, value.type) == (
        0,
        BIGINT,
    ):
        value = cast_to(value, UBIGINT)  # a count
    if written.combinators == (_IF, _OR_DEFAULT):
        rows = place(bind_modified("count", [], Modifiers(filter=modifiers.filter)))
        value = only_if(call(">", rows, Literal(0, BIGINT)), value)
    return value if of_nothing is None or value.type.is_nested else marked(value, ITSELF)


def state_type(name: str, arguments: Sequence[Type], parameters: Sequence[Literal] = ()) -> Type:
    """The type that `AggregateFunction(name(parameters), arguments)` means."""
    columns = [Column(name, each) for each in arguments]
    plain = duckdb_first(name)
    if plain is None or {_STATE, _MERGE}.intersection(plain.combinators):
        raise ProgrammingError(f'there is no aggregate function "{name}"')
    state = read_name(name + _STATE, parameter_values(parameters) or None, ())
    return bind_name(state, columns, Modifiers(), lambda c: Column(name, c.type)).value.type


def read_name(
    text: str, parameters: Sequence[Parameter] | None, arguments: Sequence[Expression]
) -> Name:
    """Where the dialects clash, parameters and states tell that ClickHouse's aggregate is meant."""
    states = [each.type for each in arguments[:1] if each.type.kind is Kind.AGGREGATE_STATE]
    is_clickhouses = parameters is not None or speaks_clickhouse()
    is_clickhouses |= any(isinstance(name_in(each).base, Recipe) for each in states)
    name = clickhouse_first(text)
    # DuckDB's `quantile` has its states under its own name, `quantile_disc`.
    if name and name.base is RECIPES["quantile"] and text.lower().startswith("quantile"):
        is_clickhouses |= _STATE in name.combinators and _MERGE not in name.combinators
    name = name if is_clickhouses else duckdb_first(text)
    if name is None:
        raise ProgrammingError(f'there is no aggregate function "{text}"')
    if text.lower() == "count_star" and arguments:
        raise ProgrammingError("count_star takes no argument")
    is_count_if = name.base.name == "count_if" and text.lower().startswith("countif")
    if is_count_if and (speaks_clickhouse() or len(arguments) == 2):
        count = RECIPES["count"] if speaks_clickhouse() else AGGREGATES["count"]
        name = Name(count, (_IF, *name.combinators))
    return name._replace(parameters=tuple(parameters or ()))


def bind_name(
    name: Name, arguments: Sequence[Expression], modifiers: Modifiers, place: Place
) -> Bound:
    suffixes = [each for each in name.combinators if each != Combinator.SIMPLE_STATE]
    if modifiers.distinct and name.base is RECIPES["count"] and set(suffixes) <= {_IF}:
        name = name._replace(base=RECIPES["uniqexact"])
    if _MERGE in suffixes:
        at = suffixes.index(_MERGE)
        outer = _with_conditions(
            _Call(name.having(suffixes[at + 1 :]), arguments, modifiers, place)
        )
        return _merged(outer, name.having(_kept_in_states(suffixes[:at])))
    filtered = _with_conditions(_Call(name.having(suffixes), arguments, modifiers, place))
    return _state(filtered) if _STATE in suffixes else _finished(filtered)


def _outside_layers(name: Name, combinator: Combinator) -> int | None:
    """The last place of the combinator, if it sees whole rows there."""
    for at, each in reversed(list(enumerate(name.combinators))):
        if each == combinator or each in LAYERS:
            return at if each == combinator else None
    return None


def _without(name: Name, at: int) -> Name:
    return name.having([*name.combinators[:at], *name.combinators[at + 1 :]])


def _with_conditions(written: _Call) -> _Call:
    name, arguments, modifiers, _ = written
    at = _outside_layers(name, _IF)
    if at is None:
        return written
    condition = as_condition(arguments[-1]) if arguments else None
    if condition is None:
        raise ProgrammingError(f"the last argument of {name} must be a condition")
    filtered = _filtered(modifiers, condition)
    return _with_conditions(_Call(_without(name, at), arguments[:-1], filtered, written.place))


def _filtered(modifiers: Modifiers, *conditions: Expression) -> Modifiers:
    earlier = () if modifiers.filter is None else (modifiers.filter,)
    return modifiers._replace(filter=conjunction((*earlier, *conditions)))


def _finished(written: _Call) -> Bound:
    name, arguments, modifiers, place = written
    if (at := _outside_layers(name, _DISTINCT)) is not None:
        name, modifiers = _without(name, at), modifiers._replace(distinct=True)
    if isinstance(name.base, AggregateFunction) and name.base.expand is not None:
        if name.parameters or set(name.combinators) - {_OR_NULL}:
            raise NotSupportedError(f"{name} is not supported")
        return Bound(_expand(name.base, _Call(name, arguments, modifiers, place)))
    reduction = reduction_of(name, arguments)
    bound = bind_modified(reduction.function, [*reduction.values, *reduction.constants], modifiers)
    declared = place(bound)
    if reduction.needs_rows:
        declared = only_if(_has_rows(bound, place), declared)
    value = reduction.result(declared)
    if not _may_be_null(reduction, name):
        return Bound(value)
    of_nothing = reduction.of_nothing(value.type)
    if speaks_clickhouse() and name.combinators in ((_ARRAY,), (_ARRAY, _OR_NULL)):
        value = _for_empty_arrays(value, of_nothing, _Call(name, arguments, modifiers, place))
    return Bound(value, of_nothing)


def _may_be_null(reduction: Reduction, name: Name) -> bool:
    has_empty = form_named(reduction.function).function.empty is not None
    is_asked = _OR_NULL in name.combinators or reduction.needs_rows
    return reduction.empty is None and (is_asked or not has_empty)


def _for_empty_arrays(value: Expression, of_nothing: Literal, written: _Call) -> Expression:
    """An empty array is a row, and so ClickHouse does not give NULL for it."""
    arrays = written.arguments[0]
    if default_element(arrays).value is None:
        return value
    rows = Modifiers(filter=written.modifiers.filter)
    longest = written.place(bind_modified("max", [call("len", arrays)], rows))
    return Case(((call("=", longest, Literal(0, BIGINT)), of_nothing),), value, value.type)


def _has_rows(bound: AggregateCall, place: Place) -> Expression:
    present = [call("is_not_null", value) for value in row_values(bound)]
    conditions = (*([] if bound.filter is None else [bound.filter]), *present)
    rows = place(AggregateCall("count", (), BIGINT, filter=conjunction(conditions)))
    return call(">", rows, Literal(0, BIGINT))


def _expand(function: AggregateFunction, written: _Call) -> Expression:
    _, arguments, modifiers, place = written
    if function.expand is None or len(arguments) != len(function.values):
        given = spell(function.name, [argument.type for argument in arguments])
        raise ProgrammingError(
            f"there is no aggregate {given}. It is called as {function.usages[0]}."
        )
    if modifiers.distinct and len(arguments) > 1:
        raise ProgrammingError(f"{function.name} does not take DISTINCT")
    return function.expand(
        lambda name, *values: place(bind_modified(name, values, modifiers)), *arguments
    )


def _kept_in_states(suffixes: Sequence[Combinator]) -> list[Combinator]:
    """Without those at the end that only choose the values."""
    kept = list(suffixes)
    while kept and kept[-1] in (_IF, _ARRAY):
        kept.pop()
    return kept


def _state(written: _Call) -> Bound:
    name, arguments, modifiers, place = written
    at = name.combinators.index(_STATE)
    if set(name.combinators[at + 1 :]) - {_ARRAY}:
        raise NotSupportedError(f"{name} is not supported")
    name = _without(name, at)
    if speaks_clickhouse():  # where a condition is a UInt8
        arguments = list(map(as_number, arguments))
    if name.base is RECIPES["count"] and not name.combinators and len(arguments) == 1:
        modifiers, arguments = _filtered(modifiers, call("is_not_null", *arguments)), []
    reduction = stored_reduction_of(name, arguments)
    stored = name.having(_kept_in_states(name.combinators))
    namesake = AGGREGATES.get(name.base.name.lower())
    if namesake and namesake.name == name.base.name and not stored.combinators:
        state = bind_modified(f"{reduction.function}State", reduction.values, modifiers)
        return Bound(place(state))
    types = [each.type for each in arguments]
    for _ in name.combinators[len(stored.combinators) :]:
        types = [each.element for each in types]
    values = [*reduction.values, *reduction.constants]
    label = state_of(str(stored), types)
    return Bound(place(bind_stored_as(label, reduction.function, values, modifiers)))


def _merged(written: _Call, merged: Name) -> Bound:
    """`written` has the suffixes after -Merge, and `merged` those before it."""
    outer, arguments, modifiers, place = written
    finishing = [each for each in outer.combinators if each in (_OR_NULL, _OR_DEFAULT)]
    if outer.combinators not in ((_STATE,), tuple(finishing)):
        raise NotSupportedError(f"{merged}Merge{''.join(outer.combinators)} is not supported")
    state = arguments[0].type if arguments else BIGINT
    if state.kind is not Kind.AGGREGATE_STATE or not _reads(merged, state, len(arguments)):
        given = spell(f"{merged.base.name}Merge", [each.type for each in arguments])
        raise ProgrammingError(
            f"there is no aggregate {given}. It takes what {merged.base.name}State gives, "
            "with the same parameters"
        )
    columns = [Column("value", each) for each in state.arguments]
    reduction = stored_reduction_of(merged.having([*merged.combinators, *finishing]), columns)
    if _STATE not in outer.combinators:
        given_too = [*arguments, *reduction.constants]
        bound = bind_modified(f"{reduction.function}Merge", given_too, modifiers)
        return Bound(reduction.result(place(bound)))
    bound = bind_modified(f"{reduction.function}MergeState", arguments, modifiers)
    label = state_of(str(merged), state.arguments) if merged.parameters else state
    return Bound(place(replace(bound, type=label)))


def _reads(merged: Name, state: Type, argument_count: int) -> bool:
    """Whether a -Merge may be given the states. Binding checks that their bytes fit it."""
    stored = name_in(state)
    base, of_state = merged.base, stored.base
    if _layers_of(merged) != _layers_of(stored) or (
        isinstance(base, Recipe) and argument_count > 1
    ):
        return False
    if not isinstance(base, Recipe) or not isinstance(of_state, Recipe):
        return not stored.parameters
    if base.family is not None:
        return base.family == of_state.family
    return (base, merged.parameters) == (of_state, stored.parameters)


def _layers_of(name: Name) -> list[Combinator]:
    return [each for each in name.combinators if each not in (_OR_NULL, _OR_DEFAULT)]
