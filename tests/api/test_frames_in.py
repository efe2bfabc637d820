"""Frames of each library as tables."""

from datetime import date, datetime, time, timedelta
from decimal import Decimal
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import olap

SUMMER = datetime(2025, 7, 1, 12, 30, 0, 250000, ZoneInfo("Europe/Berlin"))
SHADOWED = pa.table({"n": ["global"]})
COLUMNS = {
    "uint64": pa.array([0, 2**64 - 1, None], pa.uint64()),
    "bool": pa.array([True, False, None]),
    "text": pa.array(["", "nul\0 and a long tail 🦆", None]),
    "bytes": pa.array([b"", b"\xff", None]),
    "decimal": pa.array([1, Decimal("9" * 28 + ".0000000001"), None], pa.decimal128(38, 10)),
    "date": pa.array([date(1, 1, 1), date(9999, 12, 31), None]),
    "time": pa.array([time(), time(23, 59, 59, 999999), None]),
    "zoned": pa.array([SUMMER, SUMMER + timedelta(180), None], pa.timestamp("ns", "Asia/Tokyo")),
    "duration": pa.array([timedelta(1), timedelta(-3, 5), None]),
    "list": pa.array([[], [1, None], None]),
    "struct": pa.array([{"a": None, "b": None}, {"a": 1, "b": ["x"]}, None]),
    "dictionary": pa.array(["b", "a", None]).dictionary_encode(),
}
LIBRARIES = {
    "arrow": lambda table: table,
    "batch": lambda table: table.to_batches()[0],
    "reader": lambda table: table.to_reader(1),
    "polars": pl.from_arrow,
    "pandas": lambda table: table.to_pandas(types_mapper=pd.ArrowDtype),
}


@pytest.mark.parametrize("library", LIBRARIES)
@pytest.mark.parametrize("kind", COLUMNS)
def test_a_sliced_column_comes_back(con, kind, library):
    values = COLUMNS[kind][1:]
    con.register("t", LIBRARIES[library](pa.table({"v": values})))
    assert [value for (value,) in con.execute("FROM t").fetchall()] == values.to_pylist()


def test_pandas_round_trip(con):
    frame = pd.DataFrame(
        {
            "count": pd.array([2**62 + 1, None], "Int64"),
            "flag": pd.array([True, None], "boolean"),
            "plain flag": [True, False],
            "ratio": [0.1, np.nan],
            "small": np.array([1, 2], "uint8"),
            "seen": pd.Series(["2025-01-01 00:00:00.000000001", None], dtype="M8[ns]"),
            "span": pd.Series([timedelta(1, 2), None], dtype="m8[us]"),
            "text": ["a", None],
            "money": [Decimal("12345678901234567.89"), None],
        }
    )
    pd.testing.assert_frame_equal(con.sql("FROM frame").df(), frame, check_exact=True)
    assert con.sql("SELECT count(ratio), count(seen) FROM frame").fetchone() == (1, 1)


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (["a", np.nan, pd.NA], ["a", None, None]),
        ([None, None], [None, None]),
        ([10**30, None], [10**30, None]),
        ([[1], None], [[1], None]),
        ([date(2020, 1, 1), pd.NaT], [date(2020, 1, 1), None]),
    ],
)
def test_object_columns(con, values, expected):
    con.register("t", pd.DataFrame({7: pd.Series(values, dtype=object)}))
    assert [value for (value,) in con.execute('SELECT "7" FROM t').fetchall()] == expected


@pytest.mark.parametrize(
    "odd",
    [
        [1, "a"],
        [2**60 + 1, 0.5],
        [date(2020, 1, 1), datetime(2020, 1, 1, 12)],
        [datetime(2020, 1, 1), SUMMER],
        np.array([1j, 2j]),
        pd.period_range("2020", periods=2, freq="M"),
    ],
    ids=str,
)
def test_a_column_that_would_change_fails_only_when_read(con, odd):
    column = pd.Series(odd, dtype=object if isinstance(odd, list) else None)
    con.register("t", pd.DataFrame({"n": [1, 2], "odd": column}))
    assert con.execute("SELECT sum(n) FROM (FROM t)").fetchone() == (3,)
    with pytest.raises((olap.DataError, olap.NotSupportedError), match='column "odd"'):
        con.execute("FROM t")


def test_categories_are_text(con):
    con.register("t", pd.DataFrame({"size": pd.Categorical(["L", None, "L"], ["S", "L"])}))
    sql = "SELECT size, count(*) FROM t GROUP BY size ORDER BY size"
    assert con.execute(sql).fetchall() == [("L", 2), (None, 1)]


def test_a_registered_pandas_frame_does_not_follow_later_changes(con):
    frame = pd.DataFrame({"n": [1.0, 2.0]})
    con.register("t", frame)
    frame.loc[0, "n"] = np.nan
    assert con.execute("SELECT sum(n) FROM t").fetchone() == (3,)


def test_numpy_arrays_of_any_stride_and_byte_order(con):
    arrays = {
        "strided": np.arange(6.0).reshape(2, 3)[:, 1],
        "backwards": np.arange(2)[::-1],
        "swapped": np.array([1, 2], ">i4"),
        "masked": np.ma.masked_array([1, 2], [True, False]),
        "text": np.array(["a\0b", ""]),
        "day": np.array(["2020-01-01", "NaT"], "M8[D]"),
    }
    assert con.register("t", arrays).execute("FROM t").fetchall() == [
        (1.0, 1, 1, None, "a\0b", date(2020, 1, 1)),
        (4.0, 0, 2, 2, "", None),
    ]


@pytest.mark.parametrize(
    "frame", [[1], {}, pd.DataFrame(), {"a": np.zeros(1), "b": np.zeros(2)}, {"a": np.array(1)}]
)
def test_what_is_no_frame(con, frame):
    with pytest.raises((olap.ProgrammingError, olap.DataError)):
        con.register("t", frame)


def test_names_are_found_among_frames_then_locals_then_globals(con):
    assert olap.sql("FROM SHADOWED").fetchall() == [("global",)]

    def query(SHADOWED):
        return con.execute("FROM SHADOWED").fetchone()[0]

    con.register("shadowed", pa.table({"n": ["registered"]}))
    assert query(pa.table({"n": ["local"]})) == "registered"
    con.unregister("Shadowed")
    assert query(pa.table({"n": ["local"]})) == "local"


def test_a_result_is_the_next_querys_table(con):
    totals = con.sql("SELECT range % 2 AS k, sum(range) AS s FROM range(10) GROUP BY k")
    sql = "SELECT a.s + b.s, typeof(a.s) FROM totals a JOIN totals b ON a.k < b.k"
    assert con.execute(sql).fetchall() == [(45, "HUGEINT")]
    assert len(totals.fetchall()) == 2


def test_a_second_scan_of_a_reader_is_an_error(con):
    reader = pa.table({"n": [1, 2]}).to_reader()
    con.execute("DESCRIBE reader; EXPLAIN PIPELINE FROM reader")
    assert con.execute("SELECT sum(n) FROM reader").fetchone() == (3,)
    with pytest.raises(olap.ProgrammingError, match="only once"):
        con.register("again", reader).execute("FROM again")


def test_any_arrow_stream_is_opened_for_each_scan(con):
    class Producer:
        def __arrow_c_stream__(self, requested_schema=None):
            return pa.table({"n": [1, 2]}).__arrow_c_stream__()

    con.register("t", Producer())
    assert con.execute("SELECT count(*) FROM t a, t b").fetchone() == (4,)


def test_a_failing_stream_fails_the_query(con):
    def batches():
        yield pa.record_batch({"n": [1]})
        raise KeyError("gone")

    con.register("t", pa.RecordBatchReader.from_batches(pa.schema({"n": pa.int64()}), batches()))
    with pytest.raises(olap.DataError, match="gone"):
        con.execute("SELECT sum(n) FROM t")
