"""Rows that go in and out batch by batch."""

import polars as pl
import pyarrow as pa
import pyarrow.dataset as ds
import pytest

import olap
from olap.api import result_tables

NUMBERS = pa.table({"n": range(6)})
ENDLESS = "SELECT range AS n FROM range(1000000000000000)"


@pytest.fixture(autouse=True)
def _few_rows_are_many(monkeypatch):
    monkeypatch.setattr(result_tables, "_HELD_BYTES", 1000)


class Wrapper:
    """Each of its streams goes on from the last."""

    def __init__(self):
        self._reader = NUMBERS.to_reader(1)

    def __arrow_c_stream__(self, requested_schema=None):
        return self._reader.__arrow_c_stream__()


@pytest.mark.parametrize("first", ["FROM once", "FROM once LIMIT 1"])
def test_a_producer_that_is_used_up_does_not_give_the_rest(con, first):
    once = Wrapper()
    assert con.execute(f"SET threads = 1; {first}").fetchone() == (0,)
    with pytest.raises(olap.ProgrammingError, match="only once"):
        con.execute("SELECT count(*) FROM once")
    del once


def test_two_scans_do_not_share_one_stream(con):
    con.register("t", Wrapper())
    with pytest.raises(olap.ProgrammingError, match="only once"):
        con.execute("FROM t UNION ALL FROM t")


def test_a_producer_that_starts_again_may_be_left_half_read(con):
    class Fresh:
        def __arrow_c_stream__(self, requested_schema=None):
            return NUMBERS.to_reader(1).__arrow_c_stream__()

    assert con.register("t", Fresh()).execute("FROM t LIMIT 1").fetchall() == [(0,)]
    assert con.execute("SELECT sum(n) FROM t").fetchone() == (15,)


@pytest.mark.parametrize("wrap", [ds.dataset, lambda t: ds.dataset(t).scanner(), pl.LazyFrame])
def test_what_is_lazy_is_run_for_each_scan(con, wrap):
    con.register("t", wrap(NUMBERS))
    assert con.execute("SELECT count(*), sum(a.n) FROM t a, t b").fetchone() == (36, 90)


def test_a_lazy_frame_computes_only_the_columns_that_are_read(con):
    con.register("t", pl.LazyFrame({"n": [1], "s": ["x"]}).with_columns(pl.col("s").cast(int)))
    assert con.execute("SELECT n FROM t").fetchall() == [(1,)]
    with pytest.raises(olap.DataError, match='"t" failed'):
        con.execute("FROM t")


def test_an_endless_result_is_an_input_and_an_arrow_stream(con):
    endless = con.sql(ENDLESS)
    assert con.execute("SELECT n + 1 FROM endless LIMIT 2").fetchall() == [(1,), (2,)]
    assert pa.RecordBatchReader.from_stream(endless).read_next_batch()["n"][1].as_py() == 1


def test_every_scan_of_a_large_result_sees_the_same_rows(con):
    con.execute("CREATE TABLE t AS SELECT range AS n FROM range(5000)")
    con.register("r", con.sql("FROM t"))
    con.execute("INSERT INTO t FROM r UNION ALL FROM r")
    counts = "SELECT (SELECT count(*) FROM r), (SELECT count(*) FROM t)"
    assert con.execute(counts).fetchone() == (5000, 15000)


def test_a_result_that_fails_late_fails_its_reader(con):
    con.register("r", con.sql("SELECT (range // 4000)::TINYINT AS n FROM range(600000)"))
    with pytest.raises(olap.DataError, match="TINYINT"):
        con.execute("SELECT sum(n) FROM r")
