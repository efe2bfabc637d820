"""Random windows give what DuckDB gives, however their rows are cut into batches and morsels."""

import random

import duckdb
import pyarrow as pa
import pytest

import olap

ROWS = 400
# These do not depend on the order of ties.
SYMMETRIC = [
    "count(*)",
    "count(x)",
    "count(*) FILTER (x > 5)",
    "sum(x)",
    "avg(f)",
    "min(s)",
    "max(l)",
    "sum(x) FILTER (id % 3 = 0)",
    "count(DISTINCT s)",
    "count(DISTINCT l)",
    "sum(DISTINCT x)",
    "sum(DISTINCT x) FILTER (id % 2 = 0)",
    "var_pop(f)",
    "median(f)",
    "median(x) FILTER (id % 4 > 0)",
    "quantile_disc(s, 0.3)",
    "quantile_cont(x, [0.25, 0.5])",
    "mad(f)",
    "mad(x)",
    "list(id ORDER BY s, id)",
    "arg_max(s, id)",
]
ORDERED = [
    "list(x)",
    "string_agg(s, '')",
    "first_value(s)",
    "last_value(l)",
    "nth_value(x, 3)",
    "nth_value(s, x IGNORE NULLS)",
    "last_value(x IGNORE NULLS)",
    "first_value(id ORDER BY s DESC, id)",
    "nth_value(x, 2 ORDER BY f, id IGNORE NULLS)",
]
POSITIONS = [
    "row_number()",
    "ntile(7)",
    "lag(s)",
    "lead(l, x - 3)",
    "lag(s, 2, 'none')",
    "lead(x, 2, id IGNORE NULLS)",
    "lag(s IGNORE NULLS)",
]
RANKS = ["rank()", "dense_rank()", "percent_rank()", "cume_dist()"]
OWN_ORDER = [
    "rank(ORDER BY x)",
    "cume_dist(ORDER BY s DESC)",
    "percent_rank(ORDER BY f)",
    "row_number(ORDER BY x, id)",
    "lead(s ORDER BY x, id)",
]
PARTITIONS = ["", "", "PARTITION BY p", "PARTITION BY q, p", "PARTITION BY l", "PARTITION BY f > 0"]
EXCLUSIONS = ["", "", "", "EXCLUDE CURRENT ROW", "EXCLUDE GROUP", "EXCLUDE TIES"]


@pytest.fixture(scope="module")
def engines():
    draw = random.Random(1)

    def column(values):
        return [None if draw.random() < 0.15 else draw.choice(values) for _ in range(ROWS)]

    table = pa.table(
        {
            "id": range(ROWS),
            "p": column([1, 1, 1, 1, 2, 3]),
            "q": column(["", "a", "a string of some length"]),
            "k": column(range(150)),
            "x": column(range(40)),
            "f": column([n / 4 for n in range(-200, 200)]),
            "s": column([c * n for c in "abcde" for n in (1, 2, 14)]),
            "l": column([[], [1], [1, None], [2, 1]]),
        }
    )
    configs = [{"threads": 1}, {"threads": 3, "vector_size": 3}]
    connections = [
        duckdb.connect(config={"threads": 1}),
        *(olap.connect(config=c) for c in configs),
    ]
    for connection in connections:
        connection.register("t", table)
    return connections


def random_frame(draw, unit):
    def offset():
        return draw.choice([0, 1, 2, 5, 40, 90, "id % 60"])

    starts = [
        "UNBOUNDED PRECEDING",
        f"{offset()} PRECEDING",
        "CURRENT ROW",
        f"{offset()} FOLLOWING",
    ]
    ends = [f"{offset()} PRECEDING", "CURRENT ROW", f"{offset()} FOLLOWING", "UNBOUNDED FOLLOWING"]
    start = draw.choice([0, 1, 1, 2, 3])
    return f"{unit} BETWEEN {starts[start]} AND {draw.choice(ends[max(start - 1, 0) :])}"


def check(engines, calls, window, condition="true"):
    oracle, *ours = engines
    for call in calls:
        sql = f"SELECT id, {call} OVER ({window}) AS v FROM t QUALIFY {condition} ORDER BY id"
        expected = [
            (id_, pytest.approx(value, abs=1e-9) if isinstance(value, float) else value)
            for id_, value in oracle.sql(sql).fetchall()
        ]
        for connection in ours:
            assert connection.sql(sql).fetchall() == expected, sql


@pytest.mark.parametrize("seed", range(16))
def test_frames_of_rows(engines, seed):
    draw = random.Random(seed)
    window = f"{draw.choice(PARTITIONS)} ORDER BY k DESC, id {random_frame(draw, 'ROWS')}"
    check(engines, draw.sample(SYMMETRIC + ORDERED, 6), f"{window} {draw.choice(EXCLUSIONS)}")


@pytest.mark.parametrize("seed", range(20))
def test_frames_of_peers(engines, seed):
    draw = random.Random(seed)
    key = draw.choice(["k", "k DESC", "k NULLS FIRST", "f DESC NULLS FIRST", "f"])
    frame = random_frame(draw, draw.choice(["RANGE", "GROUPS"]))
    window = f"{draw.choice(PARTITIONS)} ORDER BY {key} {frame} {draw.choice(EXCLUSIONS)}"
    check(engines, draw.sample(SYMMETRIC, 5), window)


@pytest.mark.parametrize("partition", PARTITIONS[1:])
def test_positions(engines, partition):
    check(engines, RANKS, f"{partition} ORDER BY s DESC, l")
    check(engines, POSITIONS, f"{partition} ORDER BY s, id")
    check(engines, OWN_ORDER, f"{partition} ORDER BY id ROWS BETWEEN 9 PRECEDING AND 4 FOLLOWING")


@pytest.mark.parametrize("window", ["", "ROWS UNBOUNDED PRECEDING"])
def test_windows_without_keys(engines, window):
    check(engines, SYMMETRIC + ORDERED + POSITIONS + RANKS, window)


@pytest.mark.parametrize("partition", PARTITIONS[2:])
def test_totals_of_partitions(engines, partition):
    check(engines, SYMMETRIC, partition)


@pytest.mark.parametrize("partition", PARTITIONS[1:])
@pytest.mark.parametrize("condition", ["v <= 3", "v = 1", "5 > v", "v < 1"])
def test_first_rows_of_each_partition(engines, partition, condition):
    check(engines, ["rank()"], f"{partition} ORDER BY s DESC", condition)
    check(engines, ["row_number()"], f"{partition} ORDER BY x NULLS FIRST, id", condition)


@pytest.mark.parametrize(
    "frame", ["ROWS 9 PRECEDING", "RANGE BETWEEN 2 FOLLOWING AND 30 FOLLOWING"]
)
@pytest.mark.parametrize("value", ["x", "s", "l"])
def test_mode_is_the_first_of_the_most_frequent(engines, frame, value):
    sql = f"""
        SELECT mode({value}) OVER w, list({value}) FILTER ({value} IS NOT NULL) OVER w
        FROM t WINDOW w AS (PARTITION BY p ORDER BY k {frame})"""
    for connection in engines[1:]:
        for mode, values in connection.sql(sql).fetchall():
            assert mode == (max(values, key=values.count) if values else None)


def test_ties_keep_the_order_of_the_input(engines):
    for connection in engines[1:]:
        rows = connection.sql("SELECT p, id, row_number() OVER (ORDER BY p) FROM t").fetchall()
        assert [number for *_, number in rows] == list(range(1, ROWS + 1))
        assert rows == sorted(rows, key=lambda row: (row[0] or 9, row[1]))


@pytest.mark.parametrize(
    ("window", "words"),
    [
        ("row_number() OVER ()", "Streaming Window"),
        ("lag(x, 3) OVER ()", "Streaming Window"),
        ("sum(x) OVER (ROWS UNBOUNDED PRECEDING)", "Streaming Window"),
        ("sum(x) OVER (PARTITION BY p)", "join inner"),
        ("sum(x) OVER (ORDER BY k)", "using a running state"),
        ("count(DISTINCT x) OVER (ORDER BY k ROWS 99 PRECEDING)", "using a segment tree"),
        ("median(x) OVER (ORDER BY k ROWS 99 PRECEDING)", "using order statistics"),
        ("rank() OVER (PARTITION BY p ORDER BY k)", "among the first 2 of their partition"),
    ],
)
def test_explain_names_the_method(engines, window, words):
    plan = engines[1].sql(f"EXPLAIN PIPELINE SELECT {window} AS v FROM t QUALIFY v <= 2")
    assert words in "\n".join(line for *_, line in plan.fetchall())
