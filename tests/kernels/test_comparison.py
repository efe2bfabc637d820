"""The comparison kernels against the positions of values in lists that are in order."""

import math
import operator
from itertools import product
from typing import Any

import pytest
from scalar_cases import RANGES, compute, integers

HOUR = 3600 * 10**9
LONG = "a string too long for its view"
STRINGS = ["", "a", "a\x00", "ab", "abcdefghijkl", "abcdefghijklm", "abcdefghijkm", "z", "é"]

# Each inner list holds values that are equal.
ASCENDING: dict[str, list[list[Any]]] = {
    **{type_: [[value] for value in integers(type_)] for type_ in RANGES},
    **{
        type_: [[-math.inf], [-1.5], [-0.0, 0.0], [0.25], [math.inf], [math.nan, -math.nan]]
        for type_ in ("FLOAT", "DOUBLE")
    },
    "BOOLEAN": [[False], [True]],
    "VARCHAR": [[text] for text in sorted([*STRINGS, LONG, LONG + "!"])],
    "INTERVAL": [[(0, 1, -HOUR), (0, 0, 23 * HOUR)], [(1, 0, 0), (0, 30, 0)], [(0, 31, 0)]],
}
OPERATORS = {
    "=": operator.eq,
    "<>": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}


def ranked(type_: str) -> list[tuple[int, Any]]:
    return [(rank, value) for rank, equal in enumerate(ASCENDING[type_]) for value in equal]


def literal(value: Any, type_: str) -> str:
    if type_ == "INTERVAL":
        value = f"{value[0]} months {value[1]} days {value[2] // 1000} us"
    return f"'{value}'::{type_}"


@pytest.mark.parametrize("type_", ASCENDING)
def test_two_columns(type_: str) -> None:
    pairs = list(product([*ranked(type_), (None, None)], repeat=2))
    tests = [f"a {symbol} b" for symbol in OPERATORS] + ["a IS DISTINCT FROM b"]
    a, b = ([pair[side][1] for pair in pairs] for side in (0, 1))
    assert compute(f"[{', '.join(tests)}]", a=(type_, a), b=(type_, b)) == [
        [None if None in (x, y) else test(x, y) for test in OPERATORS.values()] + [x != y]
        for (x, _), (y, _) in pairs
    ]


@pytest.mark.parametrize("type_", ASCENDING)
def test_a_constant_on_either_side(type_: str) -> None:
    ranks, values = zip(*ranked(type_) * 9, strict=True)
    for rank, value in ranked(type_)[1::2]:
        fixed = literal(value, type_)
        tests = [f"a {symbol} {fixed}, {fixed} {symbol} a" for symbol in OPERATORS]
        assert compute(f"[{', '.join(tests)}]", a=(type_, values)) == [
            [each for test in OPERATORS.values() for each in (test(x, rank), test(rank, x))]
            for x in ranks
        ]


@pytest.mark.parametrize("type_", ASCENDING)
def test_short_in_list(type_: str) -> None:
    ranks, values = zip(*ranked(type_), strict=True)
    items = ", ".join(literal(equal[0], type_) for equal in ASCENDING[type_][1::2] * 2)
    assert compute(f"[a IN ({items}), a IN ({items}, NULL)]", a=(type_, [*values, None])) == [
        *([True, True] if rank % 2 else [False, None] for rank in ranks),
        [None, None],
    ]


@pytest.mark.parametrize("type_", ["SMALLINT", "HUGEINT", "DOUBLE", "VARCHAR"])
def test_long_in_list(type_: str) -> None:
    values: list[Any] = list(range(-200, 200))
    if type_ == "VARCHAR":
        values = [f"{LONG[: value % 20]}{value}" for value in values]
    items = ", ".join(literal(value, type_) for value in values[1:-1:3])
    expected = [value in values[1:-1:3] for value in values]
    assert compute(f"a IN ({items})", a=(type_, values)) == expected


@pytest.mark.parametrize("type_", ["INTEGER", "HUGEINT", "VARCHAR"])
def test_greatest_and_least_skip_nulls(type_: str) -> None:
    rows = list(product([None, *(value for _, value in ranked(type_)[::4])], repeat=3))
    a, b, c = ((type_, column) for column in zip(*rows, strict=True))
    present = [[value for value in row if value is not None] or [None] for row in rows]
    computed = compute("[least(a, b, c), greatest(a, b, c)]", a=a, b=b, c=c)
    assert computed == [[min(values), max(values)] for values in present]
