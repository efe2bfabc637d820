"""Results in every form, and parameters, against DuckDB where the two are meant to agree."""

from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from zoneinfo import ZoneInfo

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import olap


@pytest.mark.parametrize(
    "value",
    [
        *("true", "(-128)::TINYINT", "18446744073709551615::UBIGINT", "0.1::FLOAT", "-0.050"),
        *("'-170141183460469231731687303715884105727'::HUGEINT", "'é'", r"'\xFF'::BLOB", "NULL"),
        *("DATE '0001-01-01'", "DATE 'infinity'", "DATE '-infinity'", "DATE '12000-01-02'"),
        *("DATE '0044-03-15 (BC)'", "TIME '01:02:03.5'", "TIME '24:00:00'"),
        *("TIMESTAMP '10000-01-01 01:00:00.5'", "TIMESTAMP 'infinity'"),
        *("'2020-01-01'::TIMESTAMP_S", "'2020-01-01 00:00:00.123456789'::TIMESTAMP_NS"),
        *("TIMESTAMPTZ '2020-01-01 00:00:00+02'", "INTERVAL '1 month -2 days 3 seconds'"),
        *("[1::HUGEINT, NULL]", "[[DATE '2020-01-01'], NULL, []]", "{'a': {'b': [1.5]}}"),
        *("MAP {'k': INTERVAL 1 DAY}", "MAP {[1]: 2}", "row(1, 'x')"),
    ],
)
def test_python_values_are_duckdbs(con, value):
    sql = f"SELECT CASE WHEN range <> 1 THEN {value} END FROM range(3)"
    got, expected = con.execute(sql).fetchall(), duckdb.connect().execute(sql).fetchall()
    assert got == expected
    assert type(got[0][0]) is type(expected[0][0])


@pytest.mark.parametrize(
    "value",
    [
        *(None, True, 1, -(2**31) - 1, 2**63, -(2**100), 1.5, "it's", b"\0", Decimal("-0.010")),
        *(Decimal("1e3"), Decimal("9" * 28 + ".0000000001"), date(1, 1, 1), time(1, 2, 3, 4)),
        *(datetime(1969, 1, 1, 2), datetime(2025, 7, 1, tzinfo=ZoneInfo("Europe/Berlin"))),
        *(
            timedelta(-1, 5, 7),
            [1, None, 2**40],
            [1, 2.5],
            [[], ["a"], None],
            {"a": 1, "b": [None]},
        ),
    ],
    ids=repr,
)
def test_a_parameter_comes_back_and_has_duckdbs_type(con, value):
    (type_,) = duckdb.connect().execute("SELECT typeof(?)", [value]).fetchone()
    assert con.execute("SELECT $v, typeof($V)", {"v": value}).fetchone() == (value, type_)


def test_parameters_from_numpy_and_pandas(con):
    values = [np.int8(1), np.array([1.5]), np.datetime64("2020-01-01", "ns"), pd.NA, {1: "a"}]
    expected = (1, [1.5], datetime(2020, 1, 1), None, {1: "a"})
    assert con.execute("SELECT ?, ?, ?, ?, ?", values).fetchone() == expected
    exact = pd.Timestamp("2020-01-01 00:00:00.000000001")
    assert con.execute("SELECT ? AS t", [exact]).df()["t"][0] == exact


@pytest.mark.parametrize(
    ("parameters", "error", "complaint"),
    [
        (None, olap.ProgrammingError, r"no value.*\$1"),
        ([1, 2], olap.ProgrammingError, r"\$2"),
        ("x", olap.ProgrammingError, "must be a list"),
        ([2**127], olap.DataError, "HUGEINT"),
        (["\ud800"], olap.DataError, "Unicode"),
        ([[1, "a"]], olap.NotSupportedError, "int and str"),
        ([object()], olap.NotSupportedError, "object"),
    ],
)
def test_bad_parameters(con, parameters, error, complaint):
    with pytest.raises(error, match=complaint):
        con.execute("SELECT ?", parameters)


@pytest.mark.parametrize("method", ["execute", "sql"])
def test_fetches_go_on_from_each_other(con, method):
    result = getattr(con, method)("FROM range(5000)")
    rows = [result.fetchone(), *result.fetchmany(3000), *result.fetchmany(0)]
    assert result.to_arrow_table().num_rows == 5000
    assert rows + result.fetchall() == [(n,) for n in range(5000)]
    assert len(result.fetchall()) == (5000 if method == "sql" else 0)


def test_a_lazy_result_reads_no_more_than_it_is_asked_for(con):
    endless = con.sql("FROM range(1000000000000)")
    assert endless.fetchmany(2) == [(0,), (1,)]
    assert next(endless.to_arrow_reader(10)).num_rows == 10
    assert "there are more" in repr(endless)


def test_a_lazy_result_fails_when_fetched_and_does_not_then_seem_to_end(con):
    result = con.sql("SELECT ('x' || range)::INTEGER FROM range(3)")
    for fetch in result.fetchone, result.df, lambda: result.to_arrow_reader().read_all():
        with pytest.raises(olap.DataError):
            fetch()
    with pytest.raises(olap.ProgrammingError, match="earlier fetch"):
        result.fetchone()


def test_a_reader_fills_its_batches(con):
    batches = list(con.sql("FROM range(25000) WHERE range % 2 = 0").to_arrow_reader(5000))
    assert [len(batch) for batch in batches] == [5000, 5000, 2500]
    assert pa.Table.from_batches(batches)["range"].to_pylist() == list(range(0, 25000, 2))


def test_pandas_frames_are_exact_and_writable(con):
    frame = con.execute("""
        FROM (VALUES (9007199254740993, 0.10, 1::HUGEINT, true, DATE '2020-01-02', 'a', 1, 1),
                     (NULL, NULL, 18446744073709551616, NULL, NULL, NULL, 2, 2))
             t(n, d, h, b, day, s, plain, small)
        SELECT * EXCLUDE (small), small::HUGEINT AS plain""").df()
    expected = {
        "n": pd.array([2**53 + 1, None], "Int64"),
        "d": [Decimal("0.10"), None],
        "h": np.array([1, 2**64], object),
        "b": pd.array([True, None], "boolean"),
        "day": np.array(["2020-01-02", "NaT"], "M8[us]"),
        "s": ["a", None],
        "plain": np.array([1, 2], np.int32),
        "plain_1": [1, 2],
    }
    pd.testing.assert_frame_equal(frame, pd.DataFrame(expected), check_exact=True)
    frame.loc[0, "plain"] = 5


def test_polars_and_numpy(con):
    result = con.sql("""SELECT nullif(range, 1) AS n, [range] AS l, INTERVAL 1 MONTH AS span,
                               TIMESTAMPTZ '2020-01-01 00:00:00+00' AS moment FROM range(2)""")
    rest = (timedelta(30), datetime(2020, 1, 1, tzinfo=UTC))
    assert result.pl().rows() == [(0, [0], *rest), (None, [1], *rest)]
    assert tuple(result.df().iloc[0]) == (0, [0], *rest)
    arrays = result.fetchnumpy()
    assert (arrays["n"].tolist(), arrays["l"].tolist()) == ([0, None], [[0], [1]])
    assert pl.DataFrame(con.sql("SELECT 1 AS n")).rows() == [(1,)]


def test_nested_intervals_are_durations_in_polars(con):
    found = con.sql("SELECT {a: [INTERVAL 1 DAY, NULL]} UNION ALL SELECT NULL").pl()
    assert found.rows() == [({"a": [timedelta(1), None]},), (None,)]


def test_no_rows_keep_their_columns(con):
    result = con.sql("SELECT 1 AS n, 'a' AS s, [1.5] AS l, DATE '2020-01-01' AS d WHERE false")
    assert result.fetchall() == []
    assert result.df().shape == result.pl().shape == result.to_arrow_table().shape == (0, 4)
    assert result.fetchnumpy()["n"].dtype == np.int32
    assert result.to_arrow_reader().read_all().schema == result.to_arrow_table().schema


def test_show_aligns_and_escapes(con, capsys):
    con.sql("FROM (VALUES (1.50, ?), (NULL, '鴨')) t(price, note)", ["a\x1b\n"]).show()
    assert capsys.readouterr().out.splitlines() == [
        "┌──────────────┬─────────┐",
        "│        price │ note    │",
        "│ decimal(3,2) │ varchar │",
        "├──────────────┼─────────┤",
        r"│         1.50 │ a\x1b\n │",
        "│         NULL │ 鴨      │",
        "└──────────────┴─────────┘",
        "2 rows",
    ]


def test_a_map_with_one_key_twice_loses_no_entry(con):
    entries = [("a", 1), ("a", 2)]
    con.register("t", pa.table({"m": pa.array([entries, None], pa.map_(pa.string(), pa.int8()))}))
    assert con.sql("FROM t").to_arrow_table()["m"].to_pylist() == [entries, None]
    for fetch in (olap.Result.fetchall, olap.Result.df):
        with pytest.raises(olap.DataError, match="one key twice"):
            fetch(con.sql("FROM t"))
    listed = con.sql("SELECT map_entries(m) FROM t").fetchone()
    assert listed == ([{"key": key, "value": value} for key, value in entries],)
