"""A call as the user writes it, which may be computed from several simpler aggregates.

Three suffixes fit every aggregate, in any order and before or after `State`: `fIf(..., condition)`
is `f` with a FILTER, `fDistinct` is `f` with DISTINCT, and `fOrNull` gives NULL over no values.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from olap.errors import NotSupportedError, ProgrammingError
from olap.functions.aggregates.accumulation import row_values
from olap.functions.aggregates.binding import Modifiers, bind_modified
from olap.functions.aggregates.forms import Form, find_form
from olap.functions.coercion import cast_to
from olap.functions.registry import spell
from olap.functions.resolution import call
from olap.functions.spoken import own_spelling
from olap.plan.expressions import (
    AggregateCall,
    Case,
    Column,
    Expression,
    Literal,
    conjunction,
)
from olap.types import BIGINT, BOOLEAN, NULL

_IF, _DISTINCT, _OR_NULL = _COMBINATORS = "if", "distinct", "ornull"

Place = Callable[[AggregateCall], Column]


class _Name(NamedTuple):
    base: str
    form: Form
    combinators: frozenset[str]


def is_aggregate(name: str) -> bool:
    return _split_written(name) is not None


def aggregate_expression(
    name: str, arguments: Sequence[Expression], modifiers: Modifiers, place: Place
) -> Expression:
    """`place` gives the column in which a grouping or a window will have an aggregate's value."""
    split = _split_written(name)
    if split is None:
        raise ProgrammingError(f'there is no aggregate function "{name}"')
    base, form, combinators = split
    if modifiers.parameters is not None:
        raise NotSupportedError("an aggregate with parameters is not supported")
    if form.name == "count_if" and len(arguments) == 2 and base.lower() == "countif":
        base, combinators = "count", combinators | {_IF}
    if _IF in combinators:
        arguments, modifiers = arguments[:-1], _with_condition(name, arguments, modifiers)
    if _DISTINCT in combinators:
        modifiers = modifiers._replace(distinct=True)
    if form.function.expand is not None and not form.suffix:
        return _expand(form, arguments, modifiers, place)
    bound = bind_modified(base, arguments, modifiers)
    if _OR_NULL in combinators and form.suffix:
        raise NotSupportedError(f"{name} is not supported")
    if _OR_NULL in combinators and form.function.empty is not None:
        return _null_if_empty(bound, place)
    return place(bound)


def _split_written(name: str) -> _Name | None:
    own = own_spelling(name)
    return (own and _split(own)) or _split(name)


def _split(name: str) -> _Name | None:
    if form := find_form(name):
        return _Name(name, form, frozenset())
    lower = name.lower()
    state = "state" if lower.endswith("state") else ""
    stem = lower.removesuffix(state)
    for suffix in _COMBINATORS:
        inner = _split(stem.removesuffix(suffix) + state) if stem.endswith(suffix) else None
        if inner is not None and suffix not in inner.combinators:
            return inner._replace(combinators=inner.combinators | {suffix})
    return None


def _with_condition(name: str, arguments: Sequence[Expression], modifiers: Modifiers) -> Modifiers:
    if not arguments or arguments[-1].type not in (BOOLEAN, NULL):
        raise ProgrammingError(f"the last argument of {name} must be a condition")
    earlier = () if modifiers.filter is None else (modifiers.filter,)
    return modifiers._replace(filter=conjunction((*earlier, cast_to(arguments[-1], BOOLEAN))))


def _expand(
    form: Form, arguments: Sequence[Expression], modifiers: Modifiers, place: Place
) -> Expression:
    function = form.function
    if function.expand is None or len(arguments) != len(function.values):
        written = spell(form.name, [argument.type for argument in arguments])
        raise ProgrammingError(
            f"there is no aggregate {written}. It is called as {function.usages[0]}."
        )
    if modifiers.distinct and len(arguments) > 1:
        raise ProgrammingError(f"{form.name} does not take DISTINCT")
    return function.expand(
        lambda name, *values: place(bind_modified(name, values, modifiers)), *arguments
    )


def _null_if_empty(bound: AggregateCall, place: Place) -> Expression:
    present = [call("is_not_null", value) for value in row_values(bound)]
    conditions = (*([] if bound.filter is None else [bound.filter]), *present)
    rows = place(AggregateCall("count", (), BIGINT, filter=conjunction(conditions)))
    has_rows = call(">", rows, Literal(0, BIGINT))
    return Case(((has_rows, place(bound)),), Literal(None, bound.type), bound.type)
