"""The arithmetic kernels against Python's exact numbers."""

import math
import operator
from collections.abc import Callable
from decimal import ROUND_CEILING, ROUND_DOWN, ROUND_FLOOR, ROUND_HALF_UP, Decimal, localcontext
from fractions import Fraction
from itertools import product

import pyarrow as pa
import pytest
from scalar_cases import RANGES, compute, integers

import olap


def quotient(a: int, b: int) -> int:
    return math.trunc(Fraction(a, b))


# Infinity stands for no result.
OPERATIONS: dict[str, Callable[[int, int], float]] = {
    "{} + {}": operator.add,
    "{} - {}": operator.sub,
    "{} * {}": operator.mul,
    "{} // {}": lambda a, b: quotient(a, b) if b else math.inf,
    "{} % {}": lambda a, b: a - b * quotient(a, b) if b else math.inf,
    "{} & {}": operator.and_,
    "{} | {}": operator.or_,
    "xor({}, {})": operator.xor,
    "-{}": lambda a, _: -a,
    "abs({})": lambda a, _: abs(a),
    "{} << {}": lambda a, b: a << min(b, 200) if a >= 0 and b >= 0 else math.inf,
}


@pytest.mark.parametrize("form", OPERATIONS)
@pytest.mark.parametrize("type_", RANGES)
def test_integers_are_exact_or_fail(type_: str, form: str) -> None:
    low, high = RANGES[type_]
    results = {pair: OPERATIONS[form](*pair) for pair in product(integers(type_), repeat=2)}
    fitting = {pair: result for pair, result in results.items() if low <= result <= high}
    a, b = zip(*fitting, (None, 0), strict=True)
    assert compute(form.format("a", "b"), a=(type_, a), b=(type_, b)) == [*fitting.values(), None]

    failing = sorted(results.keys() - fitting.keys(), key=lambda pair: abs(results[pair]))
    for left, right in failing[:2] + failing[-1:]:
        with pytest.raises(olap.DataError, match=str(left)):
            compute(form.format("a", "b"), a=(type_, [*a, left]), b=(type_, [*b, right]))


@pytest.mark.parametrize("form", list(OPERATIONS)[:5])
@pytest.mark.parametrize("type_", ["TINYINT", "INTEGER", "BIGINT", "UBIGINT"])
def test_a_constant_on_either_side(type_: str, form: str) -> None:
    low, high = RANGES[type_]
    operation = OPERATIONS[form]
    for fixed in (2, 3, 10, 64, high // 2 + 2, high):
        literal = f"{fixed}::{type_}"
        a = [value for value in integers(type_) if low <= operation(value, fixed) <= high]
        assert compute(form.format("a", literal), a=(type_, a)) == [operation(v, fixed) for v in a]
        b = [value for value in integers(type_) if low <= operation(fixed, value) <= high]
        assert compute(form.format(literal, "b"), b=(type_, b)) == [operation(fixed, v) for v in b]


def test_a_value_under_a_null_does_not_fail() -> None:
    values = pa.array([2**63 - 1, 4, 0], pa.int64())
    hidden = pa.Array.from_buffers(pa.int64(), 3, [pa.py_buffer(b"\x02"), values.buffers()[1]])
    assert compute("(a + 1) * a // a", a=hidden) == [None, 5, None]


@pytest.mark.parametrize("symbol", "+-*%")
@pytest.mark.parametrize("types", [("9,2", "7,4"), ("18,2", "18,0"), ("30,10", "5,1")])
def test_decimals(symbol: str, types: tuple[str, str]) -> None:
    values = [Decimal(text) for text in ("-999", "-1", "7", "12", "500")]
    pairs = list(product([value / 100 for value in values], values))
    a, b = zip(*pairs, strict=True)
    operation = {"+": operator.add, "-": operator.sub, "*": operator.mul, "%": operator.mod}[symbol]
    computed = compute(
        f"a {symbol} b", a=(f"DECIMAL({types[0]})", a), b=(f"DECIMAL({types[1]})", b)
    )
    assert computed == [operation(*pair) for pair in pairs]


@pytest.mark.parametrize(
    ("type_", "sql", "largest"),
    [("DECIMAL(18,0)", "a * a", 10**9 - 1), ("DECIMAL(38,0)", "a + a", 5 * 10**37 - 1)],
)
def test_a_decimal_fails_at_its_precision(type_: str, sql: str, largest: int) -> None:
    exact = largest * largest if "*" in sql else 2 * largest
    assert compute(sql, a=(type_, [largest])) == [exact]
    with pytest.raises(olap.DataError, match="out of range for DECIMAL"):
        compute(sql, a=(type_, [1, -largest - 1]))


def test_a_double_is_rounded_by_its_exact_value() -> None:
    values = [thousandths / 1000 for thousandths in range(-2995, 3000, 10)] + [1e300]
    with localcontext(prec=400, rounding=ROUND_HALF_UP):
        expected = [float(Decimal(value).quantize(Decimal("0.01"))) for value in values]
    assert compute("round(a, 2)", a=("DOUBLE", values)) == expected


def test_floats_follow_ieee() -> None:
    a, b = zip(*product([-2.5, 0.0, 0.1, 1e308], [-3.0, 0.7, 1e308]), strict=True)
    computed = compute("[a + b, a - b, a * b, a / b, a % b]", a=("DOUBLE", a), b=("DOUBLE", b))
    assert computed == [
        [x + y, x - y, x * y, x / y, math.fmod(x, y)] for x, y in zip(a, b, strict=True)
    ]


@pytest.mark.parametrize(
    ("sql", "unit", "rounding"),
    [
        ("round(a)", "1", ROUND_HALF_UP),
        ("round(a, 2)", "0.01", ROUND_HALF_UP),
        ("round(a, -1)", "1e1", ROUND_HALF_UP),
        ("trunc(a, 1)", "0.1", ROUND_DOWN),
        ("floor(a)", "1", ROUND_FLOOR),
        ("ceil(a)", "1", ROUND_CEILING),
    ],
)
@pytest.mark.parametrize("type_", ["DECIMAL(6,3)", "DECIMAL(30,3)", "DOUBLE"])
def test_rounding(type_: str, sql: str, unit: str, rounding: str) -> None:
    exact = [Decimal(eighths) / 8 for eighths in range(-130, 130)]
    with localcontext(rounding=rounding):
        rounded = [value.quantize(Decimal(unit)) for value in exact]
    convert = float if type_ == "DOUBLE" else Decimal
    assert compute(sql, a=(type_, list(map(convert, exact)))) == list(map(convert, rounded))
