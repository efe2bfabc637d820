"""Arrays and tuples as vectors: arithmetic on each element, norms and distances."""

import math
from collections.abc import Callable, Sequence
from functools import partial, reduce

from olap.errors import ProgrammingError
from olap.functions.clickhouse.array_elements import either, is_empty
from olap.functions.clickhouse.array_totals import numbers, sum_type, total
from olap.functions.clickhouse.tuples import paired_fields
from olap.functions.coercion import cast_to
from olap.functions.higher_order import fields_of, once, transform
from olap.functions.registry import ANY, Form, Macro, Parameter, Topic
from olap.functions.resolution import call
from olap.functions.spoken import bind_written_call
from olap.plan.expressions import Expression, Literal
from olap.types import BIGINT, DOUBLE, FLOAT, HUGEINT, Kind, Type, list_of

scalar = Topic("Vectors, as in ClickHouse")

_VECTORS = (Kind.LIST, Kind.STRUCT)
_ONE = Literal(1.0, DOUBLE)


def _operate(operator: str, *operands: Expression) -> Expression:
    return bind_written_call(operator, operands)


def _each(vector: Expression, change: Callable[[Expression], Expression]) -> Expression:
    if vector.type.kind is Kind.STRUCT:
        return call("row", *map(change, fields_of(vector)))
    return transform(vector, lambda element, _: change(element))


def _pairwise(operator: str, left: Expression, right: Expression) -> Expression:
    if left.type.kind is Kind.STRUCT:
        return call("row", *[_operate(operator, *pair) for pair in paired_fields(left, right)])
    return _each(call("arrayZip", left, right), lambda pair: _operate(operator, *fields_of(pair)))


def _scale(operator: str, left: Expression, right: Expression) -> Expression:
    """One of the two is a number."""
    if left.type.is_nested and right.type.is_nested:
        raise ProgrammingError(f"there is no {left.type} {operator} {right.type}")
    if left.type.is_nested:
        return _each(left, lambda each: _operate(operator, each, right))
    return _each(right, lambda each: _operate(operator, left, each))


def _negate(vector: Expression) -> Expression:
    return _each(vector, partial(_operate, "-"))


def _as_array(vector: Expression) -> Expression:
    is_tuple = vector.type.kind is Kind.STRUCT
    return numbers(call("list_value", *fields_of(vector)) if is_tuple else vector)


def _real_type(vectors: Sequence[Expression]) -> Type:
    elements = {_as_array(each).type.element for each in vectors}
    is_short = FLOAT in elements and DOUBLE not in elements
    return FLOAT if is_short and vectors[0].type.kind is Kind.LIST else DOUBLE


def _doubles(vector: Expression) -> Expression:
    return cast_to(_as_array(vector), list_of(DOUBLE))


def _dot_product(*vectors: Expression) -> Expression:
    left, right = map(_as_array, vectors)
    elements = {left.type.element, right.type.element}
    if elements == {FLOAT}:
        return call("list_inner_product", left, right)
    if any(each.is_float for each in elements):
        return call("list_inner_product", _doubles(left), _doubles(right))
    if not all(each.is_integer for each in elements):
        return total(_pairwise("*", left, right))
    sums = {sum_type(each) for each in elements}
    result = HUGEINT if HUGEINT in sums else BIGINT if BIGINT in sums else sums.pop()
    return total(_pairwise("*", *[cast_to(each, list_of(result)) for each in (left, right)]))


def _l1(values: Expression) -> Expression:
    return total(_each(values, partial(call, "abs")))


def _l2_squared(values: Expression) -> Expression:
    return call("list_inner_product", values, values)


def _l2(values: Expression) -> Expression:
    return call("sqrt", _l2_squared(values))


def _linf(values: Expression) -> Expression:
    return call("arrayMax", _each(values, partial(call, "abs")))


def _lp(values: Expression, power: Expression) -> Expression:
    powers = _each(values, lambda each: call("pow", call("abs", each), power))
    return call("pow", total(powers), call("/", _ONE, power))


def _norm(measure: Callable[..., Expression], vector: Expression, *power: Expression) -> Expression:
    return cast_to(measure(_doubles(vector), *power), _real_type([vector]))


def _distance(measure: Callable[..., Expression], *arguments: Expression) -> Expression:
    left, right = map(_doubles, arguments[:2])
    if measure is _l2:
        found = call("list_distance", left, right)
    else:
        found = measure(_pairwise("-", left, right), *arguments[2:])
    return cast_to(found, _real_type(arguments[:2]))


def _normalize(
    measure: Callable[..., Expression], vector: Expression, *power: Expression
) -> Expression:
    norm = _norm(measure, vector, *power)
    return _each(vector, lambda each: call("/", cast_to(each, norm.type), norm))


def _cosine_distance(*vectors: Expression) -> Expression:
    left, right = map(_doubles, vectors)
    found = call("-", _ONE, call("list_cosine_similarity", left, right))
    return cast_to(either(is_empty(left), Literal(math.nan, DOUBLE), found), _real_type(vectors))


def _hamming_distance(left: Expression, right: Expression) -> Expression:
    unequal = [cast_to(_operate("<>", *pair), BIGINT) for pair in paired_fields(left, right)]
    return reduce(partial(call, "+"), unequal)


def _form(
    parameters: Sequence[Parameter], build: Callable[..., Expression], *given: object
) -> Form:
    return Macro(tuple(parameters), partial(once, partial(build, *given)))


def _scalings(operator: str) -> list[Form]:
    shapes: list[list[Parameter]] = [[Kind.LIST, ANY], [Kind.STRUCT, ANY], [ANY, Kind.LIST]]
    return [_form(each, _scale, operator) for each in shapes]


scalar(
    "clickhouse.+",
    overloads=[_form([each, each], _pairwise, "+") for each in _VECTORS],
    doc="The sums of the elements at each position of two arrays or tuples.",
    examples={"[1, 2] + [3, 4]": [4, 6]},
)
scalar(
    "clickhouse.-",
    overloads=[
        *[_form([each, each], _pairwise, "-") for each in _VECTORS],
        _form([Kind.STRUCT], _negate),
    ],
    doc="The differences of the elements at each position of two arrays or tuples.",
    examples={"(5, 5) - (1, 2)": (4, 3)},
)
scalar(
    "clickhouse.*",
    overloads=[
        *_scalings("*"),
        _form([ANY, Kind.STRUCT], _scale, "*"),
        _form([Kind.STRUCT] * 2, _dot_product),
    ],
    doc="Each element of an array or a tuple times a number, or the dot product of two tuples.",
    examples={"[1, 2] * 3": [3, 6]},
)
scalar(
    "clickhouse./",
    overloads=_scalings("/"),
    doc="Each element of an array or a tuple divided by a number.",
    examples={"[1, 2] / 2": [0.5, 1.0]},
)
scalar(
    "clickhouse.%",
    overloads=_scalings("%"),
    doc="The remainder of each element of an array or a tuple.",
    examples={"[4, 5] % 2": [0, 1]},
)

_OPERATORS = {
    "Plus": ("+", (9, 10), ["vectorSum"]),
    "Minus": ("-", (3, 6), ["vectorDifference"]),
    "Multiply": ("*", (18, 16), []),
    "Divide": ("/", (2.0, 4.0), []),
    "Modulo": ("%", (0, 0), []),
    "IntDiv": ("intDiv", (2, 4), []),
    "IntDivOrZero": ("intDivOrZero", (2, 4), []),
}
for _name, (_operator, _result, _aliases) in _OPERATORS.items():
    scalar(
        f"tuple{_name}",
        aliases=_aliases,
        overloads=[_form([Kind.STRUCT] * 2, _pairwise, _operator)],
        doc=f"`{_operator}` of the fields at each position of two tuples.",
        examples={f"tuple{_name}((6, 8), (3, 2))": _result},
    )
    if not _aliases:
        scalar(
            f"tuple{_name}ByNumber",
            overloads=[_form([Kind.STRUCT, ANY], _scale, _operator)],
            doc=f"`{_operator}` of each field of a tuple and a number.",
            examples={f"tuple{_name}ByNumber((6, 6), 3)": _result[:1] * 2},
        )
scalar(
    "tupleNegate",
    overloads=[_form([Kind.STRUCT], _negate)],
    doc="Each field with its sign changed.",
    examples={"tupleNegate((1, -2))": (-1, 2)},
)
scalar(
    "tupleHammingDistance",
    overloads=[_form([Kind.STRUCT] * 2, _hamming_distance)],
    doc="At how many positions two tuples differ.",
    examples={"tupleHammingDistance((1, 2), (1, 3))": 1},
)
scalar(
    "dotProduct",
    aliases=["arrayDotProduct", "scalarProduct"],
    overloads=[_form([each, each], _dot_product) for each in _VECTORS],
    doc="The sum of the products of the elements at each position.",
    examples={"dotProduct([1, 2], [3, 4])": 11},
)
scalar(
    "cosineDistance",
    aliases=["distanceCosine"],
    overloads=[_form([each, each], _cosine_distance) for each in _VECTORS],
    doc="1 less the cosine of the angle between two vectors.",
    examples={"cosineDistance([1, 0], [0, 2])": 1.0},
)

# Each measure, what it is, and what it gives for (3, 4).
_NORMS: dict[str, tuple[Callable[..., Expression], str, float]] = {
    "L1": (_l1, "The sum of the magnitudes", 7.0),
    "L2": (_l2, "The Euclidean length", 5.0),
    "L2Squared": (_l2_squared, "The sum of the squares", 25.0),
    "Linf": (_linf, "The greatest magnitude", 4.0),
    "Lp": (_lp, "The p-th root of the sum of the p-th powers of the magnitudes", 5.0),
}
for _name, (_measure, _meaning, _size) in _NORMS.items():
    _power, _two = ([DOUBLE], ", 2") if _measure is _lp else ([], "")
    scalar(
        f"{_name}Norm",
        aliases=[f"norm{_name}"],
        overloads=[_form([each, *_power], _norm, _measure) for each in _VECTORS],
        doc=f"{_meaning} of an array or a tuple.",
        examples={f"{_name}Norm([3, 4]{_two})": _size},
    )
    scalar(
        f"{_name}Distance",
        aliases=[f"distance{_name}"],
        overloads=[_form([each, each, *_power], _distance, _measure) for each in _VECTORS],
        doc=f"The `{_name}Norm` of the difference of two vectors.",
        examples={f"{_name}Distance([4, 5], [1, 1]{_two})": _size},
    )
    if _measure is not _l2_squared:
        scalar(
            f"{_name}Normalize",
            aliases=[f"normalize{_name}"],
            overloads=[_form([each, *_power], _normalize, _measure) for each in _VECTORS],
            doc=f"A vector divided by its `{_name}Norm`.",
            examples={f"{_name}Normalize([3, 4]{_two})": [3 / _size, 4 / _size]},
        )
