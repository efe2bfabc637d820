"""The kernels of lists, structs and maps against Python's lists and dicts."""

from itertools import product

import pyarrow as pa
import pytest
from scalar_cases import compute

import olap

LISTS = [[], None, [1], [None, 2, 3], [4, 5]]
RECORDS = [None, {"n": 1, "tags": ["a tag too long for a view", None]}, {"n": None, "tags": None}]


@pytest.mark.parametrize("values", [[1, None], ["a", "b" * 20, None], LISTS, RECORDS])
def test_values_go_into_lists_and_structs_and_come_out(values: list[object]) -> None:
    pairs = list(product(values, repeat=2))
    a, b = (pa.array(column) for column in zip(*pairs, strict=True))
    assert compute("[a, NULL, b]", a=a, b=b) == [[x, None, y] for x, y in pairs]
    assert compute("[a, b][-1]", a=a, b=b) == [y for _, y in pairs]
    assert compute("{'x': a, 'y': b}", a=a, b=b) == [{"x": x, "y": y} for x, y in pairs]
    assert compute("struct_extract({'x': a, 'y': b}, 'Y')", a=a, b=b) == [y for _, y in pairs]
    assert compute("map(['x', 'y'], [a, b])['x']", a=a, b=b) == [x for x, _ in pairs]
    assert compute("a IS NOT DISTINCT FROM b", a=a, b=b) == [x == y for x, y in pairs]


def test_a_position_outside_a_list_gives_null() -> None:
    rows = list(product(LISTS, [-(2**63), -3, -1, 0, 1, 3, 4, None]))
    a, at = zip(*rows, strict=True)
    assert compute("a[n]", a=pa.array(a), n=("BIGINT", at)) == [
        items[n - (n > 0)] if items and n and abs(n) <= len(items) else None for items, n in rows
    ]


def test_joining_lists() -> None:
    pairs = list(product(LISTS, repeat=2))
    a, b = (pa.array(column) for column in zip(*pairs, strict=True))
    assert compute("list_concat(a, b)", a=a, b=b) == [(x or []) + (y or []) for x, y in pairs]
    lengths = [None if None in (x, y) else len(x + y) for x, y in pairs]
    assert compute("len(a || b)", a=a, b=b) == lengths


def test_lists_compare_by_element() -> None:
    ascending = [[], [1], [1, 2], [1, None], [2], [None]]
    ranks = list(product(range(len(ascending)), repeat=2))
    a, b = (pa.array([ascending[pair[side]] for pair in ranks]) for side in (0, 1))
    assert compute("a < b", a=a, b=b) == [x < y for x, y in ranks]
    assert compute("greatest(a, NULL, b)", a=a, b=b) == [ascending[max(pair)] for pair in ranks]


@pytest.mark.parametrize("keys", [[1, 1], [1, None], [1]])
def test_a_map_refuses_unfit_keys(keys: list[int | None]) -> None:
    with pytest.raises(olap.DataError, match="map"):
        compute("map(a, [1, 2])", a=pa.array([[2, 1], None, keys]))


def test_a_cast_goes_to_each_element() -> None:
    texts = pa.array([["1", None], None, [], ["2", "x"]])
    assert compute("TRY_CAST(a AS INTEGER[])", a=texts) == [[1, None], None, [], [2, None]]
    assert compute("a::INTEGER[]", a=texts.slice(0, 3)) == [[1, None], None, []]
    with pytest.raises(olap.DataError, match=r"\['2', 'x'\]"):
        compute("a::INTEGER[]", a=texts)


def test_a_cast_matches_fields_by_name() -> None:
    computed = compute("a::STRUCT(other DATE, N VARCHAR)", a=pa.array(RECORDS))
    assert computed == [None, {"other": None, "N": "1"}, {"other": None, "N": None}]


def test_a_cast_cannot_spoil_the_keys_of_a_map() -> None:
    keys = pa.array([["1", "x"], ["1", "2"], ["1", "01"]])
    computed = compute("TRY_CAST(map(a, [5, 6]) AS MAP(INTEGER, BIGINT))", a=keys)
    assert computed == [None, {1: 5, 2: 6}, None]


READINGS: dict[str, dict[str, object]] = {
    "INTEGER[][]": {" [ [1, null], [], NULL] ": [[1, None], [], None], "[[1]": None, "[]]": None},
    "VARCHAR[]": {
        r"""[a b, 'it\'s', "x,y", [1,'2'], 'NULL',]""": [
            "a b",
            "it's",
            "x,y",
            "[1,'2']",
            "NULL",
            "",
        ]
    },
    "STRUCT(n INTEGER, s VARCHAR)": {
        "{S: 'a:b', 'n': 1}": {"n": 1, "s": "a:b"},
        "(2)": {"n": 2, "s": None},
        **dict.fromkeys(["{other: 1}", "{n}", "(1, a, b)", ""]),
    },
    "MAP(VARCHAR, INTEGER[])": {
        "{a=[1, 2], 'b='=NULL}": {"a": [1, 2], "b=": None},
        **dict.fromkeys(["{a=[], a=[]}", "{NULL=[]}", "{a}", "{a='[]}"]),
    },
}


@pytest.mark.parametrize("target", READINGS)
def test_text_is_read_or_refused(target: str) -> None:
    computed = compute(f"TRY_CAST(a AS {target})", a=("VARCHAR", [*READINGS[target], None]))
    assert computed == [*READINGS[target].values(), None]


def test_text_form_quotes_what_could_be_misread() -> None:
    texts = pa.array([["a b", "a,b", "", "null", None, "it's"]])
    written = r"[a b, 'a,b', '', 'null', NULL, 'it\'s']"
    computed = compute("{'k': map([1], [a]), 'r': row(1, 2)}::VARCHAR", a=texts)
    assert computed == ["{'k': {1=" + written + "}, 'r': (1, 2)}"]
