"""Compiled updates of an aggregation's states against the interpreter's."""

import random

import pytest
from extremes import NUMBERS, assert_same, compiled_sites, create, sample

import olap

CALLS = ["count(*)", "count(x)", "sum(x)", "avg(x)", "min(x)", "max(x)", "stddev(x)"]


@pytest.mark.parametrize("type_", NUMBERS)
def test_each_state_of_each_type(type_):
    """It also shows that no layout has drifted: the interpreter merges and finishes the states."""
    chance = random.Random(type_)
    values = sample(chance, type_, 300, wild=0.3)
    values = [each for each in values if each is None or len(each) < 30]  # so that no sum overflows
    flags = sample(chance, "BOOLEAN", len(values), wild=1)
    filtered = [f"{call} FILTER (WHERE keep)" for call in CALLS]
    with olap.connect(config={"threads": 1, "vector_size": 64}) as con:
        create(con, "t", {"x": (type_, values), "keep": ("BOOLEAN", flags)})
        con.execute("CREATE TABLE no_nulls AS FROM t WHERE x IS NOT NULL")
        for table, calls in (("t", CALLS + filtered), ("no_nulls", CALLS)):
            sql = f"SELECT id % 40, {', '.join(calls)}, list(id) FROM {table} GROUP BY 1 ORDER BY 1"
            assert len(assert_same(con, sql)) == 40
            (label,) = [each for each in compiled_sites(con, sql) if each.startswith("States")]
            assert all(f" {name}(" in label for name in ("count", "sum", "min", "max"))
            assert "stddev" in label and "list" not in label


def test_booleans_and_counted_strings(con):
    create(con, "t", {"b": ("BOOLEAN", sample(random.Random(0), "BOOLEAN", 50, wild=1))})
    calls = "min(b), max(b), count_if(b), count(b::VARCHAR), min(b::VARCHAR), sumState(id)"
    assert len(assert_same(con, f"SELECT id % 20, {calls} FROM t GROUP BY 1 ORDER BY 1")) == 20


@pytest.mark.parametrize("sign", [1, -1])
def test_a_sum_overflows_at_the_same_row(con, sign):
    values = [1, 2**126, 5, 2**126, -(2**126), -(2**126)]
    create(con, "t", {"x": ("HUGEINT", [str(sign * each) for each in values])})
    sql = "SELECT count(*), sum(x), max(x) FROM t WHERE id <> {} GROUP BY id // 10"
    assert "overflows" in assert_same(con, sql.format(99))[0]
    assert assert_same(con, sql.format(3))[0].startswith("(5, ")


def test_states_that_spill(tmp_path):
    config = {"memory_limit": "24MB", "threads": 2, "temp_directory": str(tmp_path)}
    groups = "SELECT sum(range) AS s, count(*) AS n, max(range) AS m FROM range(600000)"
    sql = f"SELECT sum(s * n + m), count(*) FROM ({groups} GROUP BY hash(range // 2))"
    with olap.connect(config=config) as con:
        assert assert_same(con, sql)[0].endswith(", 300000)")
