"""ClickHouse's functions on arrays agree with a few lines of Python each, on seeded random rows."""

import random
from collections.abc import Callable, Iterator
from itertools import accumulate, groupby, pairwise
from typing import Any

import pyarrow as pa
import pytest

import olap

Row = dict[str, Any]
WORDS = ["", "a", "b", "a word too long to lie inline", None]


def random_row(chance: random.Random) -> Row:
    size = chance.choice([0, 1, 2, 3, 5, 40])
    return {
        "a": [chance.randint(-4, 4) for _ in range(size)],
        "s": chance.choices(WORDS, k=size),
        "flags": chance.choices([True, False, None], k=size),
        "t": chance.choices(WORDS, k=chance.randint(0, 3)),
        "i": chance.randint(-7, 7),
        "j": chance.randint(-7, 7),
    }


_CHANCE = random.Random(11)
ROWS = [random_row(_CHANCE) for _ in range(300)]


def sliced(a: list[int], i: int, j: int, **_: Any) -> list[int]:
    start = i - 1 if i > 0 else len(a) + i
    stop = start + j if j >= 0 else len(a) + j
    return [each for at, each in enumerate(a) if start <= at < stop]


def split(items: list[Any], cuts: list[bool | None]) -> list[list[Any]]:
    runs: list[list[Any]] = []
    for each, cut in zip(items, cuts, strict=False):
        if cut or not runs:
            runs.append([])
        runs[-1].append(each)
    return runs


def filled(s: list[Any], flags: list[bool | None], **_: Any) -> list[Any]:
    return [run[0] for run in split(s, flags) for _ in run]


def shifted(a: list[int], i: int, **_: Any) -> list[int]:
    return [a[at + i] if 0 <= at + i < len(a) else 0 for at in range(len(a))]


def resized(a: list[int], i: int, **_: Any) -> list[int]:
    return (a + [0] * i)[:i] if i >= 0 else ([0] * -i + a)[i:]


TWINS: dict[str, Callable[..., Any]] = {
    "a[i]": lambda a, i, **_: a[i - (i > 0)] if 0 < abs(i) <= len(a) else 0,
    "arraySlice(a, i, j)": sliced,
    "arrayShiftLeft(a, i)": shifted,
    "arrayResize(a, i)": resized,
    "arrayRotateLeft(s, i)": lambda s, i, **_: [s[(at + i) % len(s)] for at in range(len(s))],
    "arrayZip(a, s)": lambda a, s, **_: list(zip(a, s, strict=True)),
    "arrayZip(arrayReverse(a), s)": lambda a, s, **_: list(zip(a[::-1], s, strict=True)),
    "arrayFill((x, y) -> y, s, flags)": filled,
    "arraySplit((x, y) -> y, s, flags)": lambda s, flags, **_: split(s, flags),
    "arrayReverseSplit((x, y) -> y, s, flags)": lambda s, flags, **_: split(s, [True, *flags]),
    "arrayCompact(s)": lambda s, **_: [each for each, _ in groupby(s)],
    "arrayDifference(a)": lambda a, **_: [y - x for x, y in pairwise(a[:1] + a)],
    "arrayCumSum(a)": lambda a, **_: list(accumulate(a)),
    "arrayCumSumNonNegative(a)": lambda a, **_: list(
        accumulate(a, lambda total, x: max(total + x, 0), initial=0)
    )[1:],
    "list_accumulate(s, (text, x) -> concat(text, coalesce(x, '-')), '')": lambda s, **_: list(
        accumulate("-" if each is None else each for each in s)
    ),
    "hasAll(s, t)": lambda s, t, **_: set(t) <= set(s),
    "hasAny(s, t)": lambda s, t, **_: bool(set(t) & set(s)),
    "hasSubstr(s, t)": lambda s, t, **_: any(s[at : at + len(t)] == t for at in range(len(s) + 1)),
    "endsWith(s, t)": lambda s, t, **_: s[::-1][: len(t)] == t[::-1],
    "indexOf(a, i)": lambda a, i, **_: a.index(i) + 1 if i in a else 0,
    "arrayUniq(s)": lambda s, **_: len(set(s)),
    "arrayIntersect(s, t)": lambda s, t, **_: [each for each in dict.fromkeys(s) if each in t],
    "arrayUnion(t, s)": lambda s, t, **_: list(dict.fromkeys(t + s)),
    "arrayExcept(s, t)": lambda s, t, **_: [each for each in s if each not in t],
    "arrayEnumerateUniq(s)": lambda s, **_: [s[: at + 1].count(x) for at, x in enumerate(s)],
    "arrayEnumerateDense(s)": lambda s, **_: [list(dict.fromkeys(s)).index(x) + 1 for x in s],
    "arrayReverseSort((x, y) -> y, s, a)": lambda a, s, **_: [
        s[at] for at in sorted(range(len(a)), key=lambda at: -a[at])
    ],
}


@pytest.fixture(scope="module", params=[7, 2048])
def con(request: pytest.FixtureRequest) -> Iterator[olap.Connection]:
    with olap.connect(dialect="clickhouse", config={"vector_size": request.param}) as connection:
        connection.register("given", pa.Table.from_pylist(ROWS))
        yield connection


@pytest.mark.parametrize("sql", TWINS)
def test_function_agrees_with_its_twin(con: olap.Connection, sql: str) -> None:
    got = con.execute(f"SELECT {sql} FROM given").fetchall()
    assert got == [(TWINS[sql](**row),) for row in ROWS]


@pytest.mark.parametrize("sql", TWINS)
def test_function_skips_the_elements_of_other_rows(con: olap.Connection, sql: str) -> None:
    got = con.execute(f"SELECT {sql} FROM given WHERE j > 2").fetchall()
    assert got == [(TWINS[sql](**row),) for row in ROWS if row["j"] > 2]


@pytest.mark.parametrize("sql", TWINS)
def test_null_arrays_do_not_disturb_the_others(con: olap.Connection, sql: str) -> None:
    columns = ", ".join(
        f"CASE WHEN j > 0 THEN {name} END AS {name}" for name in ("a", "s", "flags")
    )
    query = f"SELECT {sql} FROM (SELECT {columns}, t, i, j FROM given)"
    for row, (got,) in zip(ROWS, con.execute(query).fetchall(), strict=True):
        assert row["j"] <= 0 or got == TWINS[sql](**row)
