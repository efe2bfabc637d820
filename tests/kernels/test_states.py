"""Stored states of aggregates: their answers against plain Python, their bytes, and bad bytes."""

import datetime as dt
import math
import random
import statistics
import struct
import zlib
from collections import defaultdict
from collections.abc import Callable
from decimal import Decimal
from typing import Any

import numpy as np
import pyarrow as pa
import pytest

import olap
from olap.execution import Budget, Execution
from olap.functions import state_type
from olap.functions.aggregates import merge_states
from olap.plan.expressions import Column, Literal
from olap.plan.nodes import Aggregate, Query, Values
from olap.settings import Settings
from olap.types import BIGINT

Reference = Callable[[list[Any]], Any]


def at_least(count: int, reference: Reference) -> Reference:
    return lambda values: reference(values) if len(values) >= count else None


# Each aggregate's argument, and its answer from the values that are not NULL.
REFERENCES: dict[str, tuple[str, Reference]] = {
    "count": ("x", len),
    "uniqExact": ("x", lambda values: len(set(values))),
    "sum": ("x", at_least(1, sum)),
    "avg": ("x", at_least(1, statistics.fmean)),
    "min": ("x", at_least(1, min)),
    "max": ("x", at_least(1, max)),
    "any_value": ("x * 0 + 7", at_least(1, lambda _: 7)),
    "count_if": ("x > 0", at_least(1, lambda values: sum(x > 0 for x in values))),
    "bool_and": ("x > -45", at_least(1, lambda values: min(values) > -45)),
    "bool_or": ("x > 45", at_least(1, lambda values: max(values) > 45)),
    "var_samp": ("x", at_least(2, lambda values: np.var(values, ddof=1))),
    "var_pop": ("x", at_least(1, np.var)),
    "stddev_samp": ("x", at_least(2, lambda values: np.std(values, ddof=1))),
    "stddev_pop": ("x", at_least(1, np.std)),
}

# Of each type, a function from a small integer to a value, which keeps the order.
VALUES: dict[str, tuple[pa.DataType, Callable[[int], Any]]] = {
    "BOOLEAN": (pa.bool_(), lambda n: n > 0),
    "TINYINT": (pa.int8(), lambda n: n // 8),
    "USMALLINT": (pa.uint16(), lambda n: (n + 1000) * 32),
    "INTEGER": (pa.int32(), lambda n: n << 21),
    "BIGINT": (pa.int64(), lambda n: n * 9_000_000_000_000_001),
    "UBIGINT": (pa.uint64(), lambda n: (n + 1000) << 53),
    "FLOAT": (pa.float32(), lambda n: n / 4),
    "DOUBLE": (pa.float64(), lambda n: n / 8),
    "DECIMAL(9,2)": (pa.decimal128(9, 2), lambda n: Decimal(n) / 100),
    "DECIMAL(38,0)": (pa.decimal128(38, 0), lambda n: Decimal(n * 10**24)),
    "DATE": (pa.date32(), lambda n: dt.date(1970, 1, 1) + dt.timedelta(n)),
    "INTERVAL": (pa.duration("us"), lambda n: dt.timedelta(seconds=n)),
    "VARCHAR": (pa.string(), lambda n: f"{n + 1000:04}" + "é" * (n % 9) if n > -900 else ""),
    "BLOB": (pa.binary(), lambda n: (n + 1000).to_bytes(2) * (n % 11 + 1)),
    "VARCHAR[]": (pa.list_(pa.string()), lambda n: [f"{n + 1000:04}", "\0\1"][: n % 2 + 1]),
    "STRUCT(a BIGINT, b DOUBLE[])": (
        pa.struct([("a", pa.int64()), ("b", pa.list_(pa.float64()))]),
        lambda n: {"a": n, "b": [None, 0.5] if n % 2 else None},
    ),
}


def state(signature: str, payload: bytes, version: int = 1) -> bytes:
    checksum = zlib.crc32(f"AggregateFunction({signature})".encode())
    return struct.pack("<BI", version, checksum) + payload


def int128(value: int) -> bytes:
    return value.to_bytes(16, "little", signed=True)


def sized(data: bytes) -> bytes:
    return struct.pack("<I", len(data)) + data


def merged(con: olap.Connection, signature: str, *states: bytes) -> Any:
    con.register("states", pa.table({"s": pa.array(states, pa.binary())}))
    function = signature.split(",")[0]
    sql = f"SELECT {function}Merge(s::AggregateFunction({signature})) FROM states"
    return con.execute(sql).fetchall()[0][0]


@pytest.mark.parametrize(("threads", "groups"), [(1, 1), (4, 7), (4, 1500)])
def test_merged_states_agree_with_python(threads: int, groups: int) -> None:
    rng = random.Random(groups)
    rows = [
        {"g": rng.randrange(groups), "p": rng.randrange(6), "x": rng.choice([None, x, x])}
        for x in rng.choices(range(-50, 50), k=5000)
    ]
    values = defaultdict(list)
    for row in rows:
        values[row["g"]] += [] if row["x"] is None else [row["x"]]

    def calls(template: str) -> str:
        return ", ".join(template.format(f=f, x=x) for f, (x, _) in REFERENCES.items())

    with olap.connect(config={"threads": threads}) as con:
        con.register("t", pa.Table.from_batches(pa.Table.from_pylist(rows).to_batches(500)))
        answers = con.execute(f"""
            WITH parts AS (SELECT g, p, {calls("{f}State({x}) AS {f}_")} FROM t GROUP BY g, p),
                 halves AS (SELECT g, {calls("{f}MergeState({f}_) AS {f}_")}
                            FROM parts GROUP BY g, p % 2)
            SELECT g, {calls("{f}Merge({f}_)")} FROM halves GROUP BY g""").fetchall()
    assert len(answers) == len(values)
    for group, *got in answers:
        assert got == pytest.approx([answer(values[group]) for _, answer in REFERENCES.values()])


@pytest.mark.parametrize("function", REFERENCES)
def test_no_values_give_what_the_plain_aggregate_does(con: olap.Connection, function: str) -> None:
    argument, answer = REFERENCES[function]
    rows = "range(3) AS t(x)"
    for states in (
        f"SELECT {function}State({argument}) AS s FROM {rows} WHERE x > 5",
        f"SELECT {function}State({argument}) FILTER (WHERE x > 5) AS s FROM {rows} GROUP BY x",
        f"SELECT {function}State({argument}) AS s FROM {rows} LIMIT 0",
        f"SELECT (SELECT {function}State({argument}) FROM {rows} WHERE x = y + 5) AS s"
        " FROM range(2) AS u(y)",
    ):
        sql = f"SELECT {function}Merge(s), count(*) - count(s) FROM ({states})"
        assert con.execute(sql).fetchall() == [(answer([]), 0)]


@pytest.mark.parametrize("type_", VALUES)
def test_states_keep_values_of_any_type(con: olap.Connection, type_: str) -> None:
    arrow, value = VALUES[type_]
    numbers = random.Random(1).choices(range(-1000, 1000), k=3000)
    numbers += [0]
    groups = [min(index % 40, 20) for index in range(len(numbers))]
    con.register("t", pa.table({"g": groups, "x": pa.array(map(value, numbers), arrow)}))
    states = con.execute(
        "SELECT minState(x) AS a, maxState(x) AS b, uniqExactState(x) AS c FROM t GROUP BY g"
    ).to_arrow_table()
    assert merged(con, f"min, {type_}", *states["a"].to_pylist()) == value(min(numbers))
    assert merged(con, f"max, {type_}", *states["b"].to_pylist()) == value(max(numbers))
    distinct = len({repr(value(number)) for number in numbers})
    assert merged(con, f"uniqExact, {type_}", *states["c"].to_pylist()) == distinct


@pytest.mark.parametrize("value", ["x", "'a long string, number ' || x", "x::HUGEINT * 7"])
@pytest.mark.parametrize("groups", [1, 3, 50_000])
def test_sets_are_merged_across_threads(value: str, groups: int) -> None:
    rows = f"SELECT range % {groups} AS g, range % 150000 AS x FROM range(300000)"
    with olap.connect(config={"threads": 3}) as con:
        answer = con.execute(f"""
            SELECT min(n), max(n), count(*), uniqExactMerge(s) FROM (
                SELECT uniqExactMerge(s) AS n, uniqExactMergeState(s) AS s
                FROM (SELECT g, uniqExactState({value}) AS s FROM ({rows}) GROUP BY g) GROUP BY g)
            """).fetchall()
    assert answer == [(150_000 // groups, 150_000 // groups, groups, 150_000)]


def test_sets_survive_an_early_fold() -> None:
    """A worker folds its groups after some millions of rows that repeat their keys."""
    states = """
        SELECT uniqExactState((range // 300000)::TINYINT) AS s
        FROM range(9000000) GROUP BY range % 300000 * 1000"""
    with olap.connect(config={"threads": 1}) as con:
        sql = f"SELECT count(*), count(DISTINCT s), uniqExactMerge(s) FROM ({states})"
        assert con.execute(sql).fetchall() == [(300_000, 1, 30)]


def test_equal_values_are_one_in_a_set(con: olap.Connection) -> None:
    nans = struct.unpack("<2d", struct.pack("<2Q", 0x7FF8 << 48, 0xFFF8 << 48 | 1))
    con.register("t", pa.table({"x": [0.0, -0.0, *nans, math.inf]}))
    assert con.execute("""
        SELECT uniqExactMerge(a), uniqExactMerge(b), uniqExactMerge(c) FROM (
            SELECT uniqExactState(x) AS a, uniqExactState([x]) AS b,
                   uniqExactState(if(x = 0, INTERVAL 1 MONTH, INTERVAL 30 DAY)) AS c FROM t)
        """).fetchall() == [(3, 3, 1)]


def test_a_set_counts_against_the_memory_limit() -> None:
    with olap.connect(config={"memory_limit": "16MB"}) as con:
        with pytest.raises(olap.OperationalError, match="out of memory"):
            con.execute("SELECT uniqExactState(range) FROM range(5000000)").fetchall()
        assert con.execute("SELECT uniqExact(range) FROM range(5)").fetchall() == [(5,)]


# Over the rows x = 3, -1, 3, NULL. Databases hold these bytes: a case may be added, never changed.
PINNED = [
    ("countState()", "count", struct.pack("<q", 4), 4),
    ("countState(x)", "count, INTEGER", struct.pack("<q", 3), 3),
    ("sumState(x)", "sum, INTEGER", struct.pack("<q", 3) + int128(5), 5),
    ("sumState(x::TINYINT)", "sum, TINYINT", struct.pack("<q", 3) + int128(5), 5),
    ("sumState(x::DECIMAL(4,1))", "sum, DECIMAL(4,1)", struct.pack("<q", 3) + int128(50), 5),
    ("sumState(x::FLOAT)", "sum, FLOAT", struct.pack("<qd", 3, 5), 5),
    ("meanState(x)", "avg, INTEGER", struct.pack("<q", 3) + int128(5), 5 / 3),
    ("count_ifState(x > 0)", "count_if, BOOLEAN", struct.pack("<q", 3) + int128(2), 2),
    ("minState(x)", "min, INTEGER", struct.pack("<Bi", 1, -1), -1),
    ("minState(x) FILTER (WHERE x > 3)", "min, INTEGER", b"\0", None),
    ("maxState(x::DOUBLE)", "max, DOUBLE", struct.pack("<Bd", 1, 3), 3),
    ("maxState(x::VARCHAR)", "max, VARCHAR", b"\1" + sized(b"3"), "3"),
    ("any_valueState(7::HUGEINT)", "any_value, HUGEINT", b"\1" + int128(7), 7),
    ("bool_andState(x > 0)", "bool_and, BOOLEAN", b"\1\0", False),
    ("bool_orState(x > 0)", "bool_or, BOOLEAN", b"\1\1", True),
    ("minState([i, NULL])", "min, INTEGER[]", b"\1" + sized(b"\1\x80\0\0\0\2\0"), [0, None]),
    (
        "minState({'s': 'a\1', 'f': 1.0::FLOAT})",
        "min, STRUCT(s VARCHAR, f FLOAT)",
        b"\1" + sized(b"\1a\1\2\0" + b"\1\xbf\xf0" + bytes(6)),
        {"s": "a\1", "f": 1.0},
    ),
    (
        "minState(INTERVAL 2 DAY)",
        "min, INTERVAL",
        b"\1" + sized((2**127 + 2 * 86_400 * 10**6).to_bytes(16) + struct.pack("<ii", 0, 2)),
        dt.timedelta(2),
    ),
    ("var_popState(x) FILTER (WHERE i < 2)", "var_pop, DOUBLE", struct.pack("<qdd", 2, 1, 8), 4),
    ("uniqExactState(x)", "uniqExact, INTEGER", struct.pack("<Iii", 2, 3, -1), 2),
    ("uniqExactState(x - 3.0::DOUBLE)", "uniqExact, DOUBLE", struct.pack("<Idd", 2, 0, -4), 2),
    (
        "uniqExactState(x::VARCHAR)",
        "uniqExact, VARCHAR",
        struct.pack("<I", 2) + sized(b"-1") + sized(b"3"),
        2,
    ),
    (
        "uniqExactState([x > 0]) FILTER (WHERE i = 0)",
        "uniqExact, BOOLEAN[]",
        struct.pack("<I", 1) + sized(b"\1\1\0"),
        1,
    ),
    ("firstState(x)", "first, INTEGER", struct.pack("<Bi", 1, 3), 3),
    ("lastState(x)", "last, INTEGER", b"\2", None),
    ("arg_minState(i, x)", "arg_min, INTEGER, INTEGER", struct.pack("<BiBi", 1, 1, 1, -1), 1),
    (
        "listState(x) FILTER (WHERE i > 1)",
        "list, INTEGER",
        struct.pack("<IBiB", 2, 1, 3, 0),
        [3, None],
    ),
    (
        "string_aggState(x) FILTER (WHERE i < 2)",
        "string_agg, VARCHAR",
        struct.pack("<I", 2) + sized(b"3") + sized(b"-1"),
        "3,-1",
    ),
    ("medianState(x) FILTER (WHERE i < 2)", "median, DOUBLE", struct.pack("<Idd", 2, 3, -1), 1),
    ("modeState(x)", "mode, INTEGER", struct.pack("<Iiqiq", 2, 3, 2, -1, 1), 3),
    (
        "modeState(INTERVAL 2 DAY)",
        "mode, INTERVAL",
        struct.pack("<Iiiqq", 1, 0, 2, 0, 4),
        dt.timedelta(2),
    ),
    (
        "skewnessState(x) FILTER (WHERE i < 2)",
        "skewness, DOUBLE",
        struct.pack("<q4d", 2, 1, 8, 0, 32),
        None,
    ),
    (
        "regr_slopeState(x, i) FILTER (WHERE i < 2)",
        "regr_slope, DOUBLE, DOUBLE",
        struct.pack("<q5d", 2, 1, 0.5, 8, 0.5, -2),
        -4,
    ),
    ("fsumState(x)", "fsum, DOUBLE", struct.pack("<qdd", 3, 5, 0), 5),
    ("productState(x)", "product, DOUBLE", struct.pack("<qd", 3, -9), -9),
    ("bit_orState(x)", "bit_or, INTEGER", struct.pack("<q", 3) + int128(2**32 - 1), -1),
    (
        "decimal_averageState(x::DECIMAL(2,0))",
        "decimal_average, DECIMAL(2,0)",
        struct.pack("<q", 3) + int128(0) + struct.pack("<QQ", 5, 0),
        2,
    ),
    (
        "avgState(INTERVAL 2 DAY)",
        "avg, INTERVAL",
        struct.pack("<q", 4) + int128(0) + int128(8) + int128(0),
        dt.timedelta(2),
    ),
    (
        "approx_count_distinctState(0::UBIGINT)",
        "approx_count_distinct, UBIGINT",
        struct.pack("<IQ", 1, 0xE220A8397B1DCDAF),  # SplitMix64's first number from the seed 0
        1,
    ),
]


@pytest.mark.parametrize(("call", "signature", "payload", "answer"), PINNED)
def test_pinned_bytes(
    con: olap.Connection, call: str, signature: str, payload: bytes, answer: object
) -> None:
    rows = "(VALUES (0, 3), (1, -1), (2, 3), (3, NULL)) AS t(i, x)"
    written = con.execute(f"SELECT {call}, typeof({call}) FROM {rows}").fetchall()
    assert written == [(state(signature, payload), f"AggregateFunction({signature})")]
    assert merged(con, signature, state(signature, payload)) == answer


def test_bytes_do_not_depend_on_what_the_planner_knows(con: olap.Connection) -> None:
    sql = "SELECT sumState(range) FROM range(1, 3) GROUP BY range > 0"
    expected = bytes.fromhex("01 59659b8a 0200000000000000") + int128(3)
    assert con.execute(sql).fetchall() == [(expected,)]


@pytest.mark.parametrize(
    ("signature", "payload"),
    [
        ("count", struct.pack("<q", -1)),
        ("count", struct.pack("<qx", 1)),
        ("sum, BIGINT", struct.pack("<q", 0) + int128(1)),
        ("sum, TINYINT", struct.pack("<q", 1) + int128(128)),
        ("min, INTEGER", struct.pack("<Bi", 2, 0)),
        ("min, BOOLEAN", b"\1\2"),
        ("min, DECIMAL(2,0)", struct.pack("<Bq", 1, 100)),
        ("min, VARCHAR", b"\1" + sized(b"\xed\xa0\x80")),
        ("min, VARCHAR", struct.pack("<BI", 1, 2**32 - 1)),
        ("min, VARCHAR[]", b"\1" + sized(b"\1a\1\0\0")),
        ("min, INTEGER[]", b"\1" + sized(b"\1\x80\0\0\3")),
        ("min, MAP(BOOLEAN, BOOLEAN)", b"\1" + sized(b"\1\2\1\1\0")),
        ("var_pop, DOUBLE", struct.pack("<qdd", 2, 0, -1)),
        ("uniqExact, INTEGER", struct.pack("<Iii", 2, 3, 3)),
        ("uniqExact, INTEGER", struct.pack("<Ii", 2**32 - 1, 3)),
        ("uniqExact, DOUBLE", struct.pack("<Id", 1, -0.0)),
    ],
)
def test_impossible_states_are_refused(
    con: olap.Connection, signature: str, payload: bytes
) -> None:
    with pytest.raises(olap.DataError, match="state is damaged"):
        merged(con, signature, state(signature, payload))


@pytest.mark.parametrize(("signature", "payload"), [case[1:3] for case in PINNED])
def test_changed_bytes_are_refused_or_can_be_merged(
    con: olap.Connection, signature: str, payload: bytes
) -> None:
    good = state(signature, payload)
    cut = [good[:size] for size in range(len(good))]
    changed = [
        good[:at] + bytes([byte]) + good[at + 1 :]
        for at in range(len(good))
        for byte in (0, 1, 2, 0x80, 0xFF)
    ]
    con.register("t", pa.table({"i": range(len(cut + changed)), "s": cut + changed}))
    accepted = con.execute(f"""
        SELECT i, answer::VARCHAR FROM (
            SELECT i, {signature.split(",")[0]}Merge(s) AS answer
            FROM (SELECT i, TRY_CAST(s AS AggregateFunction({signature})) AS s FROM t)
            WHERE s IS NOT NULL GROUP BY i)""").fetchall()
    assert min(i for i, _ in accepted) == len(cut) + 1  # the version, changed to itself


@pytest.mark.parametrize(
    ("stored", "complaint"),
    [
        (state("sum, BIGINT", bytes(24), version=2), "newer version"),
        (state("avg, BIGINT", bytes(24)), "not a state of this aggregate"),
        (state("sum, INTEGER", bytes(24)), "not a state of this aggregate"),
        (state("sum, BIGINT", bytes(23)), "damaged"),
    ],
)
def test_a_cast_and_a_merge_both_say_what_is_wrong(
    con: olap.Connection, stored: bytes, complaint: str
) -> None:
    with pytest.raises(olap.DataError, match=complaint):
        merged(con, "sum, BIGINT", stored)
    # What a table holds goes through no cast.
    column = Column("s", state_type("sum", [BIGINT]))
    rows = Values((column,), ((Literal(stored, column.type),),))
    for groups in ({}, {column.fresh(): column}):
        result = column.fresh()
        query = Query(Aggregate(rows, groups, {result: merge_states(column)}), (result,), ("s",))
        with pytest.raises(olap.DataError, match=complaint):
            Execution(query, Settings(1, 1 << 30), Budget(1 << 30)).to_table()


@pytest.mark.parametrize(
    ("signature", "payload"),
    [
        ("count", struct.pack("<q", 2**62)),
        ("sum, TINYINT", struct.pack("<q", 2**60) + int128(2**62)),
        ("sum, HUGEINT", struct.pack("<q", 1) + int128(2**126)),
        ("var_pop, DOUBLE", struct.pack("<qdd", 2**62, 0, 0)),
    ],
)
def test_merging_reports_an_overflow(con: olap.Connection, signature: str, payload: bytes) -> None:
    with pytest.raises(olap.DataError, match="overflows"):
        merged(con, signature, *[state(signature, payload)] * 2)
