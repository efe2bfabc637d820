"""Windows over more rows than memory give what they give with enough of it."""

import logging

import pytest

import olap

ROWS = """
    SELECT i, (hash(i) % 7000)::INTEGER AS n, (hash(i + 1) % 3)::INTEGER AS few,
           CASE WHEN i % 11 > 3 THEN (hash(i + 2) % 5000)::INTEGER END AS x,
           CASE WHEN i % 13 > 4 THEN repeat('ab', i % 20) || hash(i + 3) % 999 END AS s,
           CASE WHEN i % 5 > 0 THEN 'most'
                WHEN i % 3 > 0 THEN repeat('k', 60) || i % 700 END AS skewed,
           CASE WHEN i % 500 > 0 THEN make_timestamp((hash(i) % 4e14::BIGINT)::BIGINT) END AS ts
    FROM range(20000) r(i)
"""
RANKS = ["row_number()", "rank()", "dense_rank()", "percent_rank()", "cume_dist()", "ntile(7)"]
SHIFTS = ["lag(s)", "lead(x, 3, -1)", "lag([i], 900)", "lag(x, -2)", "lead(s, 2 IGNORE NULLS)"]
CARRIED = [
    "sum(x)",
    "count(s)",
    "max(s)",
    "avg(x) FILTER (few = 1)",
    "count(*) FILTER (i = 70)",
    "arg_min(s, x)",
    "first_value(s)",
    "last_value(s IGNORE NULLS)",
    "last_value(x)",
    "nth_value([s], 5000)",
]
FRAMED = [
    *CARRIED,
    "median(x)",
    "count(DISTINCT few)",
    "mode(few)",
    "last_value(s ORDER BY x)",
    "string_agg(s)",
]


def select(calls: list[str], window: str) -> str:
    columns = ", ".join(f"{call} OVER w" for call in calls)
    return f"SELECT i, s, {columns} FROM ({ROWS}) WINDOW w AS ({window})"


def run(sql: str, **config):
    with olap.connect(config={"threads": 2, **config}) as con:
        return con.sql(sql).to_arrow_reader().read_all()


@pytest.fixture
def compare(caplog):
    def check(sql: str) -> None:
        with caplog.at_level(logging.INFO, "olap.spills"):
            got = run(sql, memory_limit="2MB", vector_size=64)
        assert "a window does not fit" in caplog.text
        assert got.equals(run(sql))

    return check


@pytest.mark.parametrize(
    "window",
    [
        "ORDER BY n",
        "ORDER BY few DESC",
        "PARTITION BY skewed ORDER BY x",
        "PARTITION BY few, x IS NULL ORDER BY s DESC",
        "PARTITION BY n ORDER BY few",
    ],
)
def test_ranks_and_shifts(compare, window):
    compare(select(RANKS + SHIFTS, window))


@pytest.mark.parametrize(
    "window",
    [
        "ORDER BY n",
        "ORDER BY CASE WHEN few = 1 THEN n ELSE few * 3000 END",
        "PARTITION BY skewed ORDER BY few ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING",
        "PARTITION BY skewed ORDER BY few ROWS UNBOUNDED PRECEDING",
        "PARTITION BY few ORDER BY n GROUPS BETWEEN UNBOUNDED PRECEDING AND 2 PRECEDING",
        "ORDER BY n DESC RANGE BETWEEN UNBOUNDED PRECEDING AND 30 FOLLOWING",
    ],
)
def test_frames_that_grow(compare, window):
    compare(select(CARRIED, window))


@pytest.mark.parametrize(
    "window",
    [
        "ORDER BY few ROWS BETWEEN 9 PRECEDING AND 4 FOLLOWING",
        "PARTITION BY skewed ORDER BY n ROWS BETWEEN 2 FOLLOWING AND 5 FOLLOWING",
        "ORDER BY n GROUPS BETWEEN 3 PRECEDING AND 1 FOLLOWING EXCLUDE TIES",
        "PARTITION BY few ORDER BY n RANGE BETWEEN 7 PRECEDING AND 2 PRECEDING",
    ],
)
def test_frames_that_move(compare, window):
    compare(select(FRAMED, window))


def test_a_frame_of_months(compare):
    compare(select(["sum(x)"], "ORDER BY ts NULLS FIRST RANGE INTERVAL 1 MONTH PRECEDING"))


def test_calls_that_need_whole_partitions_hold_one_at_a_time(compare):
    frame = "ROWS BETWEEN few PRECEDING AND UNBOUNDED FOLLOWING"
    compare(
        select(["sum(x)", "median(x)", "lag(s, few)"], f"PARTITION BY n % 30 ORDER BY i {frame}")
    )


def test_peers_and_partitions_that_do_not_fit_are_read_twice():
    rows = "SELECT i, i % 2 AS k, repeat('x', 200) || i AS s FROM range(100000) r(i)"
    whole = "ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING"
    calls = f"sum(i) OVER w AS a, count(*) OVER (w {whole}) AS b, lag(s) OVER w AS c"
    sql = f"SELECT k, s, {calls} FROM ({rows}) WINDOW w AS (ORDER BY k)"
    got = run(
        f"SELECT a, b, count(c), count(s) FROM ({sql}) GROUP BY ALL ORDER BY a", memory_limit="8MB"
    )
    evens, all_ = sum(range(0, 100000, 2)), sum(range(100000))
    assert [tuple(row.values()) for row in got.to_pylist()] == [
        (evens, 100000, 49999, 50000),
        (all_, 100000, 50000, 50000),
    ]


def test_two_windows_share_the_memory(compare):
    inner = f"SELECT i, s, rank() OVER (ORDER BY n) AS r FROM ({ROWS})"
    compare(f"SELECT *, sum(r) OVER (PARTITION BY i % 9 ORDER BY s, i) FROM ({inner})")


def test_the_first_rows_of_very_many_partitions(compare):
    rank = "row_number() OVER (PARTITION BY repeat('p', 50) || i // 2 ORDER BY n, i)"
    compare(f"SELECT i, s FROM ({ROWS}) QUALIFY {rank} = 1")


def test_a_partition_that_is_needed_whole_and_does_not_fit_is_an_error():
    call = "median(i) OVER (ORDER BY -i ROWS BETWEEN CURRENT ROW AND UNBOUNDED FOLLOWING)"
    with pytest.raises(olap.OperationalError, match=r"out of memory.*SET memory_limit"):
        run(f"SELECT max(m) FROM (SELECT {call} AS m FROM range(1000000) r(i))", memory_limit="6MB")
