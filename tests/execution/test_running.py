"""How queries run: order, early stops, streams, interrupts and memory."""

import gc
import os
import signal
import subprocess
import sys
import threading

import pyarrow as pa
import pytest

import olap

ENDLESS = "range(1000000000000000) t(i)"
NUMBERS = pa.table({"i": range(200_000)})


@pytest.fixture
def busy():
    with olap.connect(config={"threads": 4, "vector_size": 32}) as connection:
        connection.register("t", NUMBERS)
        yield connection


def test_rows_keep_their_order_whichever_worker_had_them(busy):
    query = "SELECT i FROM t WHERE i % 3 = 0 UNION ALL SELECT -i FROM t WHERE i > 150000"
    expected = [*range(0, 200_000, 3), *range(-150_001, -200_000, -1)]
    assert busy.sql(query).to_arrow_table()["i"].to_pylist() == expected
    assert busy.sql(query).to_arrow_reader(1000).read_all()["i"].to_pylist() == expected


@pytest.mark.parametrize("offset", [0, 5, 19_990])
def test_a_parallel_limit_gives_the_first_rows(busy, offset):
    rows = busy.sql(f"SELECT i FROM t WHERE i % 10 = 0 LIMIT 300 OFFSET {offset}").fetchall()
    assert rows == [(i,) for i in range(0, 200_000, 10)][offset : offset + 300]


@pytest.mark.parametrize("count", [0, 3, 2_000_000])
def test_a_satisfied_limit_stops_its_source(con, count):
    query = f"SELECT count(*) FROM (SELECT i FROM {ENDLESS} WHERE i % 2 = 1 LIMIT {count})"
    assert con.sql(query).fetchone() == (count,)


def test_a_stream_waits_for_its_reader_and_holds_up_no_other_query():
    with olap.connect(config={"threads": 2, "memory_limit": "64MB"}) as con:
        reader = con.sql(f"SELECT i FROM {ENDLESS}").to_arrow_reader(10)
        assert reader.read_next_batch()["i"].to_pylist() == list(range(10))
        assert con.cursor().sql("SELECT count(*) FROM range(1000000)").fetchone() == (1_000_000,)
        assert reader.read_next_batch()["i"].to_pylist() == list(range(10, 20))


def test_a_half_read_stream_does_not_keep_the_interpreter_alive():
    script = f"import olap; r = olap.sql('FROM {ENDLESS}').to_arrow_reader(1); r.read_next_batch()"
    assert subprocess.run([sys.executable, "-c", script], timeout=60).returncode == 0


def test_a_branch_runs_only_on_the_rows_that_reach_it(con):
    con.register("t", pa.table({"s": ["1", "x", None, "3"]}))
    query = """
        SELECT CASE WHEN s <> 'x' THEN s::INT END, s = 'x' OR s::INT > 1, s <> 'x' AND s::INT > 1,
               coalesce(CASE WHEN s = 'x' THEN 0 END, s::INT) FROM t"""
    assert con.sql(query).fetchall() == [
        (1, False, False, 1),
        (None, True, False, 0),
        (None, None, None, None),
        (3, True, True, 3),
    ]


def test_deeply_nested_branches_that_can_fail(con):
    opened = "".join(f"CASE WHEN i + {level} > 0 THEN " for level in range(400))
    query = f"SELECT {opened} i {' END' * 400} FROM range(2) t(i)"
    assert con.sql(query).fetchall() == [(None,), (1,)]


LONG_QUERIES = [
    f"SELECT sum(i) FROM {ENDLESS}",
    "SELECT count(*) FROM range(3000000) a(i), range(3000000) b(j) WHERE i + j < 0",
]


@pytest.mark.parametrize("query", LONG_QUERIES)
def test_interrupt_stops_a_query(con, query):
    threading.Timer(0.2, con.interrupt).start()
    with pytest.raises(olap.OperationalError, match="interrupted"):
        con.sql(query).fetchall()
    assert con.sql("SELECT 42").fetchall() == [(42,)]


@pytest.mark.parametrize("query", LONG_QUERIES)
def test_ctrl_c_stops_a_query(con, query):
    threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT)).start()
    with pytest.raises(KeyboardInterrupt):
        con.sql(query).to_arrow_table()
    assert con.sql("SELECT 42").fetchall() == [(42,)]


HUNGRY_QUERIES = [
    "SELECT median(i) FROM range({}) t(i)",
    """SELECT max(x) FROM (
        SELECT lag(repeat('x', 999) || i, i % 2) OVER (ORDER BY -i) x
        FROM range({} // 400) t(i))""",
    "SELECT max(a.i + b.i) FROM range({0}) a(i) ASOF JOIN range({0}) b(i) USING (i)",
]


@pytest.mark.parametrize("query", HUNGRY_QUERIES)
def test_the_memory_limit_is_an_error_after_which_all_memory_is_free_again(query):
    gc.disable()  # memory must come back without the collector's help
    try:
        with olap.connect(config={"memory_limit": "48MB", "threads": 2}) as con:
            errors = []
            for _ in range(10):
                with pytest.raises(olap.OperationalError, match="memory_limit") as error:
                    con.sql(query.format(20_000_000)).fetchall()
                errors.append(error)
                assert len(con.sql(query.format(300_000)).fetchall()) == 1
    finally:
        gc.enable()


def test_a_forked_child_runs_queries(con):
    assert con.sql("SELECT count(*) FROM range(1000000)").fetchone() == (1_000_000,)
    if (child := os.fork()) == 0:
        os._exit(
            olap.connect().sql("SELECT count(DISTINCT i % 7) FROM range(999999) t(i)").fetchone()[0]
        )
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 7
