"""Choose the overload that a call means, and cast its arguments to suit."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import lru_cache
from types import UnionType
from typing import NamedTuple

from olap import types
from olap.errors import Error, InternalError, NotSupportedError, ProgrammingError
from olap.functions.aggregate_declarations.declaring import AGGREGATES
from olap.functions.coercion import Operand, cast_to, implicit_cost, operand
from olap.functions.registry import (
    FUNCTIONS,
    LAMBDA,
    Body,
    Form,
    Function,
    HigherOrder,
    Macro,
    Overload,
    Parameter,
    Wildcard,
    parameters_for,
    spell,
)
from olap.functions.unsupported import UNSUPPORTED
from olap.late import on_first_use
from olap.plan.expressions import Call, Expression, Literal
from olap.types import Kind, Type

with on_first_use():
    from difflib import get_close_matches

_ANY_COST = 1000  # above any casts, so that ANY is the last resort
_CANDIDATES_SHOWN = 12


class _Choice(NamedTuple):
    function: Function
    overload: Form
    parameters: tuple[Parameter, ...]  # one for each argument


def bind_named_call(
    name: str, arguments: Sequence[Expression], named: Sequence[tuple[str, Expression]]
) -> Expression:
    """A call whose last arguments have names, such as `struct_insert(s, b := 2)`."""
    for function in _declarations(name):
        if function.bind_named is not None:
            return function.bind_named(arguments, named)
    raise ProgrammingError(f'{name} has no parameter "{named[0][0]}"')


def bind_call(name: str, arguments: Sequence[Expression]) -> Expression:
    """The expression for a call of a scalar function or operator."""
    operands = tuple([operand(each) for each in arguments])
    function, overload, parameters = _resolve(name, operands)
    typed = _typed(arguments, parameters)
    if not isinstance(overload, Overload):
        return Literal(None, types.NULL) if typed is None else overload.expand(*typed)
    if typed is None:
        return Literal(None, overload.result if isinstance(overload.result, Type) else types.NULL)
    if isinstance(overload.result, Type):
        return Call(function.name, tuple(typed), overload.result)
    signature = overload.result(*typed)
    return Call(function.name, tuple(map(cast_to, typed, signature.parameters)), signature.result)


def has_overload(name: str, arguments: Sequence[Expression]) -> bool:
    functions = FUNCTIONS.get(name.lower()) or ()
    operands = [operand(each) for each in arguments] if functions else []
    return bool(_priced(functions, Overload | Macro, operands))


def bind_with_lambda(name: str, body: Body, arguments: Sequence[Expression]) -> Expression:
    """The expression for a call that has a lambda besides the `arguments`."""
    operands = [operand(each) for each in arguments]
    _, overload, parameters = _choose(name, _declarations(name), HigherOrder, operands)
    typed = _typed(arguments, parameters)
    if typed is None or not isinstance(overload, HigherOrder):
        return Literal(None, types.NULL)
    return overload.expand(body, *typed)


def _typed(
    arguments: Sequence[Expression], parameters: Sequence[Parameter]
) -> list[Expression] | None:
    """None if a bare NULL is given for a Kind: nothing says which DECIMAL or LIST it would be."""
    typed = []
    for argument, parameter in zip(arguments, parameters, strict=True):
        if parameter is Kind.MAP and argument.type.kind is Kind.NULL:
            parameter = types.map_of(types.NULL, types.NULL)
        elif isinstance(parameter, Kind) and argument.type.kind is Kind.NULL:
            return None
        elif parameter is Kind.LIST:
            parameter = types.list_of(argument.type.element)  # the argument may be an ARRAY
        typed.append(cast_to(argument, parameter) if isinstance(parameter, Type) else argument)
    return typed


def call(name: str, *arguments: Expression) -> Expression:
    """`bind_call`, for the declarations that are written in terms of other functions."""
    return bind_call(name, arguments)


def overload_of(bound: Call) -> Overload:
    """The overload that a call was bound to: the one that its arguments now fit exactly."""
    overload = _choice_of(bound).overload
    if not isinstance(overload, Overload):
        raise InternalError(f"a call of {bound.name} was made without binding it")
    return overload


def function_of(bound: Call) -> Function:
    """The declaration that a call was bound to."""
    declarations = FUNCTIONS[bound.name.lower()]
    return declarations[0] if len(declarations) == 1 else _choice_of(bound).function


def suggestion(word: str, known: Iterable[str]) -> str:
    """A sentence to append to an error, with the known word that is most like `word`, if any."""
    close = get_close_matches(word.lower(), list(known), n=1)
    return f'. Did you mean "{close[0]}"?' if close else ""


def _declarations(name: str) -> Sequence[Function]:
    found = FUNCTIONS.get(name.lower())
    if found is None:
        raise _unknown_function(name)
    return found


@lru_cache(maxsize=4096)
def _resolve(name: str, operands: tuple[Operand, ...]) -> _Choice:
    return _choose(name, _declarations(name), Overload | Macro, operands)


def _choice_of(bound: Call) -> _Choice:
    return _resolve_bound(bound.name, tuple([each.type for each in bound.arguments]))


@lru_cache(maxsize=4096)
def _resolve_bound(name: str, argument_types: tuple[Type, ...]) -> _Choice:
    functions = [each for each in _declarations(name) if each.name.lower() == name.lower()]
    operands = [Operand(each) for each in argument_types]
    return _choose(name, functions or _declarations(name), Overload | Macro, operands)


def _priced(
    functions: Sequence[Function], forms: type | UnionType, operands: Sequence[Operand]
) -> list[tuple[int, _Choice]]:
    priced = []
    for function in functions:
        for overload in function.overloads:
            parameters = parameters_for(overload, len(operands))
            if parameters is None or not isinstance(overload, forms):
                continue
            if (cost := _cost(operands, parameters)) is not None:
                priced.append((cost, _Choice(function, overload, parameters)))
    return priced


def _choose(
    name: str, functions: Sequence[Function], forms: type | UnionType, operands: Sequence[Operand]
) -> _Choice:
    priced = _priced(functions, forms, operands)
    given: list[Parameter] = [each.type for each in operands]
    written = spell(name, [*given, LAMBDA] if forms is HigherOrder else given)
    if not priced:
        overloads = [overload for function in functions for overload in function.overloads]
        raise ProgrammingError(f"there is no {written}. {_candidates(name, overloads, operands)}")
    least = min(cost for cost, _ in priced)
    best = [choice for cost, choice in priced if cost == least]
    texts = [position for position, each in enumerate(operands) if each.is_text_literal]
    if any(choice.parameters[at] != best[0].parameters[at] for choice in best for at in texts):
        tied = _candidates(name, [choice.overload for choice in best], operands)
        raise ProgrammingError(f"{written} is ambiguous. {tied}")
    return best[0]


def _cost(operands: Sequence[Operand], parameters: Sequence[Parameter]) -> int | None:
    total = 0
    for source, parameter in zip(operands, parameters, strict=True):
        if isinstance(parameter, Wildcard):
            total += _ANY_COST
            continue
        cost = implicit_cost(source, parameter.kind if isinstance(parameter, Type) else parameter)
        if cost is None:
            return None
        total += cost
    return total


def _candidates(name: str, overloads: Sequence[Form], operands: Sequence[Operand]) -> str:
    """A list of overloads, led by those that are most like the call."""

    def distance(overload: Form) -> int:
        parameters = parameters_for(overload, len(operands))
        if parameters is None:
            return len(operands) + 1
        return sum(_cost([o], [p]) is None for o, p in zip(operands, parameters, strict=True))

    lines = [spell(name, each.parameters) for each in sorted(overloads, key=distance)]
    if len(lines) > _CANDIDATES_SHOWN:
        lines[_CANDIDATES_SHOWN:] = ["..."]
    return "\n    ".join(["Give it arguments for one of:", *lines])


def _unknown_function(name: str) -> Error:
    if name.lower() in UNSUPPORTED:
        return NotSupportedError(f'the function "{name}" is not supported')
    hint = suggestion(name, [each for each in (*FUNCTIONS, *AGGREGATES) if "." not in each])
    return ProgrammingError(f'there is no function "{name}"{hint}')
