"""Aggregation against a Python dict, for each method of finding groups and each shape of key."""

import math
import statistics
from collections import Counter, defaultdict
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest

import olap

ROWS = 300_000  # enough to go two-level, to fill the index and to start appending
RANDOM = np.random.default_rng(7)


def integers(distinct, step=1, start=0):
    return RANDOM.integers(0, distinct, ROWS) * step + start


def texts(distinct, width):
    return [f"{number:0{width}}" for number in integers(distinct)]


def with_nulls(values, type_=None):
    return pa.array(values, type_, mask=RANDOM.random(len(values)) < 0.1)


KEYS = {
    "direct": lambda: [integers(100, start=-50).astype("int32")],
    "direct and two-level": lambda: [integers(100_000)],
    "direct at the ends of int64": lambda: [integers(9, start=2**63 - 9)],
    "range that outgrows the array": lambda: [np.arange(ROWS) // 3 * 11],
    "ascending": lambda: [np.arange(ROWS) // 3 * 2**30 - 2**45],
    "ascending, then from the start again": lambda: [np.arange(ROWS) % 290_000 * 2**20],
    "ascending in a small range, then not": lambda: [np.arange(ROWS) % 50_000],
    "one word": lambda: [integers(5_000, step=2**40, start=-(2**50))],
    "one word, mostly unique": lambda: [integers(2**62)],
    "one word, index emptied often": lambda: [integers(120_000, step=2**20)],
    "packed word": lambda: [integers(9).astype("int8"), with_nulls(integers(99).astype("int16"))],
    "two words": lambda: [with_nulls(integers(50_000))],
    "wide decimal": lambda: [with_nulls([Decimal(int(n) << 70) for n in integers(999)])],
    "short text": lambda: [with_nulls([text.lstrip("0") for text in texts(1_000, 3)])],
    "long text": lambda: [texts(150_000, 40)],
    "two texts": lambda: [texts(30, 12), texts(30, 13)],
    "words and text": lambda: [integers(70), with_nulls(texts(70, 17)), integers(70) > 30],
}


@pytest.mark.parametrize("threads", [1, 4])
@pytest.mark.parametrize("shape", KEYS)
def test_groups_are_those_of_a_dict(shape, threads):
    keys = {f"k{i}": column for i, column in enumerate(KEYS[shape]())}
    table = pa.table({**keys, "v": integers(1000)})
    counts, sums = Counter(), Counter()
    for *key, value in zip(*(column.to_pylist() for column in table.columns), strict=True):
        counts[tuple(key)] += 1
        sums[tuple(key)] += value
    with olap.connect(config={"threads": threads}) as con:
        con.register("t", table)
        names = ", ".join(keys)
        rows = con.sql(f"SELECT count(*), sum(v), {names} FROM t GROUP BY {names}").fetchall()
    assert len(rows) == len(counts)
    assert {row[2:]: row[:2] for row in rows} == {key: (counts[key], sums[key]) for key in counts}


REFERENCES = {
    "count(v)": len,
    "count(DISTINCT v)": lambda values: len(set(values)),
    "sum(v)": sum,
    "sum(DISTINCT v)": lambda values: sum(set(values)),
    "min(v)": min,
    "max(v)": max,
    "avg(v)": lambda values: pytest.approx(sum(values) / len(values)),
    "stddev(v)": lambda values: pytest.approx(statistics.stdev(values)),
    "sum(v) FILTER (WHERE v > 3)": lambda values: sum(each for each in values if each > 3),
}


@pytest.mark.parametrize("nulls", [False, True])
@pytest.mark.parametrize("dtype", [*(f"{u}int{n}" for u in ("", "u") for n in (8, 16, 32, 64))])
def test_accumulators_over_the_whole_range_of_each_integer(con, dtype, nulls):
    limits = np.iinfo(dtype)
    values = RANDOM.integers(limits.min, limits.max, 5_000, dtype, endpoint=True)
    table = pa.table({"k": np.arange(5_000) % 3, "v": with_nulls(values) if nulls else values})
    groups = defaultdict(list)
    for row in table.to_pylist():
        groups[row["k"]] += [] if row["v"] is None else [row["v"]]
    con.register("t", table)
    calls = ", ".join(REFERENCES)
    assert con.sql(f"SELECT {calls} FROM t GROUP BY k ORDER BY k").fetchall() == [
        tuple(reference(groups[key]) for reference in REFERENCES.values()) for key in range(3)
    ]
    everything = [value for group in groups.values() for value in group]
    assert con.sql(f"SELECT {calls} FROM t").fetchone() == tuple(
        reference(everything) for reference in REFERENCES.values()
    )


def test_text_extremes_outlive_the_batches_that_held_them(con):
    con.register("t", pa.table({"k": np.arange(9_000) % 2, "v": np.arange(9_000) + 10**6}))
    text = "'a rather long prefix ' || v"
    assert con.sql(f"SELECT min({text}), max({text}) FROM t GROUP BY k ORDER BY k").fetchall() == [
        ("a rather long prefix 1000000", "a rather long prefix 1008998"),
        ("a rather long prefix 1000001", "a rather long prefix 1008999"),
    ]


def test_zeros_are_one_group_and_nans_another_and_greatest(con):
    con.register("t", pa.table({"x": [0.0, -0.0, math.nan, -math.nan, 1.0]}))
    assert con.sql("SELECT count(*) FROM t GROUP BY x ORDER BY x").fetchall() == [(2,), (1,), (2,)]
    low, high = con.sql("SELECT min(x), max(x) FROM t").fetchone()
    assert low == 0
    assert math.isnan(high)


@pytest.mark.parametrize("grouping", ["", "GROUP BY k"])
def test_a_sum_past_38_digits_is_an_error(con, grouping):
    values = pa.array([Decimal(10**38 - 1), Decimal(1)], pa.decimal128(38, 0))
    con.register("t", pa.table({"k": [1, 1], "v": values}))
    with pytest.raises(olap.DataError, match="overflow"):
        con.sql(f"SELECT sum(v) FROM t {grouping}").fetchall()


def test_memory_follows_the_groups_and_not_the_input():
    # Unfolded, these 40M rows would take 960 MB.
    with olap.connect(config={"threads": 1, "memory_limit": "450MB"}) as con:
        groups = "SELECT count(*) AS n FROM range(40000000) t(i) GROUP BY i % 500000 * 1000003"
        assert con.sql(f"SELECT count(*), min(n), max(n) FROM ({groups})").fetchall() == [
            (500_000, 80, 80)
        ]


@pytest.mark.parametrize("groups", [1, 2, 6, 7])
def test_a_few_groups_get_their_rows_in_order(con, groups):
    keys, values = integers(groups)[:9000], with_nulls(integers(1000)[:9000])
    con.register("t", pa.table({"k": keys, "v": values}))
    calls = "count(*), sum(v), min(v::TEXT), list([v]), arg_max(v, -v), count(*) FILTER (v < 9)"
    for key, *found in con.sql(f"SELECT k, {calls} FROM t GROUP BY k").fetchall():
        own = values.filter(pa.array(keys == key)).to_pylist()
        known = [value for value in own if value is not None]
        listed, small = [[value] for value in own], sum(value < 9 for value in known)
        assert found == [len(own), sum(known), min(map(str, known)), listed, min(known), small]


def test_repeated_keys_are_folded_before_they_fill_memory():
    keys = RANDOM.integers(0, 100_000, 3_000_000) << 20
    with olap.connect(config={"threads": 1}) as con:
        con.register("t", pa.table({"k": keys}))
        found = con.sql("SELECT k, count(*) AS n FROM t GROUP BY k ORDER BY k").fetchnumpy()
        assert con._session.database.budget.peak < 40 << 20
    assert all(map(np.array_equal, found.values(), np.unique(keys, return_counts=True)))
