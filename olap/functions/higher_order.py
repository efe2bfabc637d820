"""The functions that take a lambda, and TRY, whose argument is a lambda without parameters."""

from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import TypeAlias

from olap.errors import Error, ProgrammingError
from olap.functions import surroundings
from olap.functions.behaviour import can_fail, is_volatile
from olap.functions.coercion import cast_to, wider_type
from olap.functions.nullability import column_for_element
from olap.functions.registry import (
    ANY,
    FUNCTIONS,
    LAMBDA,
    MORE,
    BindBody,
    Body,
    HigherOrder,
    Macro,
    Nulls,
    Topic,
)
from olap.functions.resolution import bind_with_lambda, call
from olap.plan.expressions import (
    Call,
    Column,
    Expression,
    Lambda,
    Literal,
    columns_in,
    map_operands,
    operands,
    substitute,
)
from olap.types import (
    BIGINT,
    BOOLEAN,
    DOUBLE,
    MAX_DECIMAL_DIGITS,
    NULL,
    Kind,
    Type,
    decimal,
    list_of,
)

scalar = Topic("Lambdas")

# `transform` or `keep`.
Loop: TypeAlias = Callable[[Expression, Callable[[Column, Column], Expression]], Expression]

_WIDENINGS = 3  # how often the type of a reduction's value may grow before the body is cast to it


def is_higher_order(name: str) -> bool:
    overloads = [
        each for function in FUNCTIONS.get(name.lower()) or () for each in function.overloads
    ]
    return any(isinstance(each, HigherOrder) for each in overloads)


def bind_higher_order(
    name: str, arguments: Sequence[Expression], arity: int, bind_body: BindBody
) -> Expression:
    """`arguments` are those other than the lambda, which has `arity` parameters.

    Any column that the body reads, other than the parameters, is captured.
    """
    return bind_with_lambda(name, Body(arity, bind_body), arguments)


def once(build: Callable[..., Expression], *values: Expression) -> Expression:
    """`build(*values)`, with each value computed once however often it is mentioned."""
    if not any(map(is_volatile, values)):
        return build(*values)
    rows = call("list_value", call("row", *values))
    built = transform(rows, lambda row, _: build(*fields_of(row)))
    return call("list_extract", built, Literal(1, BIGINT))


def fields_of(struct: Expression) -> list[Expression]:
    if isinstance(struct, Call) and struct.name == "struct_pack":
        return list(struct.arguments)
    positions = range(1, len(struct.type.fields) + 1)
    return [call("struct_extract_at", struct, Literal(each, BIGINT)) for each in positions]


def _element_and_position(items: Expression) -> tuple[Column, Column]:
    return column_for_element("element", items), Column("position", BIGINT)


def transform(items: Expression, build: Callable[[Column, Column], Expression]) -> Expression:
    """A list of what `build` makes of each element and its position."""
    parameters = _element_and_position(items)
    body = build(*parameters)
    return _close("list_transform", [items], parameters, body, list_of(body.type))


def keep(items: Expression, build: Callable[[Column, Column], Expression]) -> Expression:
    """The elements for which what `build` makes of them and their positions is true."""
    parameters = _element_and_position(items)
    body = cast_to(build(*parameters), BOOLEAN)
    return _close("list_filter", [items], parameters, body, items.type)


@cache
def _parameter(position: int, type_: Type) -> Column:
    """All lambdas share these columns, so that equal lambdas compare equal."""
    return Column(f"${position + 1}", type_)


def _close(
    name: str,
    arguments: Sequence[Expression],
    parameters: Sequence[Column],
    body: Expression,
    type_: Type,
) -> Expression:
    """The call of a closed lambda.

    A part of the body that reads no parameter is captured whole, and so computed once for a row
    and not for each element, unless it could fail on a row that has none.
    """
    own = {each: _parameter(position, each.type) for position, each in enumerate(parameters)}
    captured: dict[Expression, Column] = {}

    def closed(part: Expression) -> Expression:
        if isinstance(part, Column) and part in own:
            return own[part]
        columns = columns_in(part)
        if columns and own.keys().isdisjoint(columns) and not (is_volatile(part) or can_fail(part)):
            return captured.setdefault(part, _parameter(len(own) + len(captured), part.type))
        return _folded(map_operands(part, closed))

    body = closed(body)
    function = Lambda(tuple(own.values()), tuple(captured.values()), body)
    return Call(name, (*arguments, *captured), type_, function)


def _folded(part: Expression) -> Expression:
    """The optimizer does not look into a lambda, but kernels are specialised for literals."""
    if not all(isinstance(each, Literal) for each in operands(part)) or is_volatile(part):
        return part
    if part.type.is_nested and not (isinstance(part, Call) and part.name == "list_value"):
        return part  # it could be long
    try:
        return surroundings.constant(part) or part
    except Error:
        return part  # left for run time, when no element may reach it


def _over_elements(loop: Loop, body: Body, items: Expression) -> Expression:
    body.check_arity(1, 2)
    return loop(items, lambda *parameters: body.bind(parameters[: body.arity]))


def reduce(body: Body, items: Expression, *initial: Expression) -> Expression:
    """The value so far has a type that holds the initial value and all that the body gives."""
    body.check_arity(2, 3)
    element = items.type.element
    type_ = initial[0].type if initial and initial[0].type != NULL else element
    for remaining in reversed(range(_WIDENINGS + 1)):
        element = element if initial else type_
        parameters = Column("value", type_), Column("element", element), Column("position", BIGINT)
        result = body.bind(parameters[: body.arity])
        wider = _holder(type_, result.type)
        if wider == type_ or not remaining:
            break
        type_ = wider
    arguments = [cast_to(items, list_of(element)), *[cast_to(each, type_) for each in initial]]
    return _close("list_reduce", arguments, parameters, cast_to(result, type_), type_)


def _accumulate(body: Body, items: Expression, initial: Expression) -> Expression:
    body.check_arity(2, 3)
    type_ = initial.type
    parameters = Column("value", type_), *_element_and_position(items)
    result = cast_to(body.bind(parameters[: body.arity]), type_)
    return _close("list_accumulate", [items, initial], parameters, result, list_of(type_))


def _holder(so_far: Type, result: Type) -> Type:
    met = wider_type(so_far, result)
    if met is None:
        raise ProgrammingError(
            f"the lambda gives {result}, which does not suit the {so_far} that it is given"
        )
    if met.kind is not Kind.DECIMAL or result == so_far:
        return met
    if so_far.precision == MAX_DECIMAL_DIGITS and result.scale > so_far.scale:
        return DOUBLE  # each element adds digits, which no DECIMAL would have room for
    return decimal(MAX_DECIMAL_DIGITS, max(so_far.scale, result.scale))


def _invoke(body: Body, *values: Expression) -> Expression:
    body.check_arity(len(values), len(values))
    parameters = [Column("argument", each.type) for each in values]
    result = body.bind(parameters)
    return once(
        lambda *given: substitute(result, dict(zip(parameters, given, strict=True))), *values
    )


def _attempt(value: Expression) -> Expression:
    if is_volatile(value):
        raise ProgrammingError("TRY cannot be used with a volatile function, such as random()")
    return _close("try", [], [], value, value.type) if can_fail(value) else value


scalar(
    "list_transform",
    aliases=["array_transform", "list_apply", "array_apply", "apply"],
    overloads=[HigherOrder((Kind.LIST, LAMBDA), partial(_over_elements, transform))],
    nulls=Nulls.SKIPPED,
    doc="What the lambda gives for each element, and its position if it takes a second parameter.",
    examples={"list_transform([10, 20], lambda x, i: x + i)": [11, 22]},
)
scalar(
    "list_filter",
    aliases=["array_filter", "filter"],
    overloads=[HigherOrder((Kind.LIST, LAMBDA), partial(_over_elements, keep))],
    nulls=Nulls.SKIPPED,
    doc="The elements for which the lambda is true. It may take their positions too.",
    examples={"list_filter([1, NULL, 3], lambda x: x > 1)": [3]},
)
scalar(
    "list_reduce",
    aliases=["array_reduce", "reduce"],
    overloads=[
        HigherOrder((Kind.LIST, LAMBDA), reduce),
        HigherOrder((Kind.LIST, LAMBDA, ANY), reduce),
    ],
    nulls=Nulls.ANYWHERE,
    doc="One value, from a lambda of the value so far, the next element and perhaps its position."
    " It starts from the last argument, or else from the first element, which there must be.",
    examples={
        "list_reduce([1, 2, 3], lambda total, x: 10 * total + x)": 123,
        "list_reduce([1, 2], lambda text, x: text || x, 'no. ')": "no. 12",
    },
)
scalar(
    "list_accumulate",
    overloads=[HigherOrder((Kind.LIST, LAMBDA, ANY), _accumulate)],
    nulls=Nulls.SKIPPED,
    doc="`list_reduce`, but a list of the values after each element. They have the type of the"
    " initial one.",
    examples={"list_accumulate([1, 2, 3], lambda total, x: total + x, 10)": [11, 13, 16]},
)
scalar(
    "invoke",
    overloads=[HigherOrder((LAMBDA, ANY, MORE), _invoke)],
    doc="What the lambda gives for the other arguments.",
    examples={"invoke(lambda x, y: x * y, 6, 7)": 42},
)
scalar(
    "try",
    overloads=[Macro((ANY,), _attempt)],
    nulls=Nulls.ANYWHERE,
    doc="The value, or NULL for a row on which computing it is a `DataError`.",
    examples={"try('x'::INTEGER + 1)": None},
)
