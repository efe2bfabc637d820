"""Columns on which a conversion could change a value without a word."""

from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from uuid import UUID

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import olap

DAY, NOON = date(2020, 1, 1), datetime(2020, 1, 1, 12)
REFUSED = (olap.DataError, olap.NotSupportedError)


def objects(values):
    return pd.DataFrame({"v": np.fromiter(values, object)}, dtype=object)


def column(con, frame):
    result = con.register("t", frame).execute("SELECT v FROM t")
    return result.description[0][1], [value for (value,) in result]


@pytest.mark.parametrize(
    ("values", "type_"),
    [
        ([1, 2.5], "DOUBLE"),
        ([1, 2**63], "UBIGINT"),
        ([-1, 2**127 - 1], "HUGEINT"),
        ([1, Decimal("0.001")], "DECIMAL(4,3)"),
        ([Decimal("0.001"), Decimal("1e5")], "DECIMAL(9,3)"),
        ([np.int8(1), 1000], "BIGINT"),
        ([True, False], "BOOLEAN"),
        ([b"a", bytearray(b"b")], "BLOB"),
        ([UUID(int=5), UUID(int=2**128 - 1)], "UUID"),
        ([time(1, tzinfo=UTC)], "TIME WITH TIME ZONE"),
        ([timedelta(-1, 5, 7)], "INTERVAL"),
        ([NOON, pd.Timestamp(NOON)], "TIMESTAMP"),
        ([NOON.replace(tzinfo=UTC)], "TIMESTAMP WITH TIME ZONE"),
        ([[], [1], [None, 2.5]], "DOUBLE[]"),
        ([[[10**30]], [None]], "HUGEINT[][]"),
        ([{"a": 1}, {"a": 1.5}], "STRUCT(a DOUBLE)"),
        ([{1: "a"}, {}, {2: None}], "MAP(BIGINT, VARCHAR)"),
        ([{"a": 1, "A": 2}], "MAP(VARCHAR, BIGINT)"),
        ([{f"id{n}": n} for n in range(300)], "MAP(VARCHAR, BIGINT)"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_every_object_has_a_say_in_the_type(con, values, type_):
    late = [None, *values[:1] * 3000, *values]
    assert column(con, objects(late)) == (type_, late)


@pytest.mark.parametrize("nest", [lambda v: v, lambda v: [v], lambda v: {"a": [v]}])
@pytest.mark.parametrize(
    "pair",
    [
        (DAY, NOON),
        (NOON, NOON.replace(tzinfo=UTC)),
        (NOON, 5),
        (DAY, 5),
        (timedelta(1), 5),
        (1.5, True),
        (1.5, "a"),
        (1.5, b"a"),
        (1.5, DAY),
        (0.5, 2**60 + 1),
        (0.5, Decimal("0.12345678901234567890123")),
        ("a", b"a"),
        (1, 2**127),
        (pd.DateOffset(days=1), pd.DateOffset(day=1)),
    ],
    ids=str,
)
def test_objects_that_no_type_holds_are_refused_at_any_depth(con, pair, nest):
    for values in (pair, pair[::-1]):
        with pytest.raises(REFUSED, match='column "v"'):
            column(con, objects(map(nest, values)))


def test_nan_is_null_except_inside_a_list_of_numbers(con):
    con.register("t", pd.DataFrame({"a": [[np.nan, None], np.nan], "b": [["x", np.nan], None]}))
    rows = con.execute("SELECT a::VARCHAR, b FROM t").fetchall()
    assert rows == [("[nan, NULL]", ["x", None]), (None, None)]


def test_arrays_in_cells_keep_their_type_if_they_agree(con):
    small, large = np.array([1, 2], "f4")[::-1], np.array([2**40])
    assert column(con, objects([small, None])) == ("FLOAT[]", [[2, 1], None])
    assert column(con, objects([small, large])) == ("DOUBLE[]", [[2, 1], [2**40]])


def test_nanoseconds_go_through_objects_and_nested_columns(con):
    moments = [[pd.Timestamp(1)], None]
    assert con.register("t", objects(moments)).sql("FROM t").df().v[0] == moments[0]
    clock = con.sql("SELECT '01:00:00.000000001'::TIME_NS AS v").df()
    assert pa.array(clock.v).cast(pa.int64()).to_pylist() == [3600 * 10**9 + 1]


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("unit", ["Y", "M", "W", "D", "h", "m", "s", "10s", "ms", "us", "5000ns"])
def test_numpy_times_of_every_unit(con, unit, order):
    moments = np.array([-7, "NaT", 11], f"{order}M8[{unit}]")[::-1]
    got = con.register("t", {"v": moments}).sql("FROM t").fetchnumpy()["v"]
    assert got.tolist()[1] is None and (got.compressed() == moments[::2]).all()
    if unit not in "YM":
        spans = np.array([-7, "NaT"], f"{order}m8[{unit}]")
        assert column(con, {"v": spans}) == ("INTERVAL", spans.astype("m8[us]").tolist())


@pytest.mark.parametrize(
    ("array", "type_", "values"),
    [
        (np.ma.masked_array(np.array([1, 2], ">i2"), [1, 0]), "SMALLINT", [None, 2]),
        (np.ma.masked_array([1.0, np.nan, 2.0], [1, 0, 0]), "DOUBLE", [None, None, 2]),
        (np.ma.masked_array(["a", "b"], [1, 0])[::-1], "VARCHAR", ["b", None]),
        (np.ma.masked_array([True, False], [0, 1]), "BOOLEAN", [True, None]),
        (np.ma.masked_array(np.array([1, "x"], object), [0, 1]), "BIGINT", [1, None]),
        (np.broadcast_to(np.float16(1.5), 2), "FLOAT", [1.5, 1.5]),
        (np.array([], "U3"), "VARCHAR", []),
        (np.arange(4, dtype="i1").reshape(2, 2).T, "TINYINT[2]", [(0, 2), (1, 3)]),
        (np.array([(1, "a")], "i4,U1"), "STRUCT(f0 INTEGER, f1 VARCHAR)", [{"f0": 1, "f1": "a"}]),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_numpy_layouts(con, array, type_, values):
    assert column(con, {"v": array}) == (type_, values)


@pytest.mark.parametrize(
    "array",
    [np.array([2**40], "M8[D]"), np.array([2**62], "M8[h]"), np.array([1], "M8[ps]")],
    ids=lambda array: str(array.dtype),
)
def test_numpy_times_that_do_not_fit(con, array):
    with pytest.raises(olap.DataError, match="does not fit"):
        column(con, {"v": array})


def test_numpy_times_as_parameters(con):
    given = [np.timedelta64(2, "h"), np.datetime64(1000, "ns")]
    expected = (timedelta(hours=2), datetime(1970, 1, 1, microsecond=1))
    assert con.execute("SELECT ?, ?", given).fetchone() == expected
    for lost in (np.timedelta64(1, "M"), np.datetime64("20000-01-01")):
        with pytest.raises(olap.DataError, match="no counterpart"):
            con.execute("SELECT ?", [lost])


def test_the_earliest_nanosecond_keeps_its_sign(con):
    frame = pa.table({"v": pa.array([-(2**63)], pa.timestamp("ns"))})
    assert column(con, frame)[1][0].year == 1677


def test_a_record_array_is_a_frame(con):
    records = np.array([(1, 2.5), (3, 4.5)], [("n", "i1"), ("v", ">f8")])
    assert column(con, records) == ("DOUBLE", [2.5, 4.5])


@pytest.mark.parametrize(
    ("array", "values"),
    [
        (pd.Categorical([7, None, 3])[::-1], [3, None, 7]),
        (pd.Categorical([10**30, None]), [10**30, None]),
        (pd.Categorical([f"c{n}" for n in range(200)])[-1:], ["c199"]),
        (pd.Categorical([None], pd.Index([], dtype=str)), [None]),
        (pd.arrays.SparseArray([1.5, np.nan]), [1.5, None]),
        (pd.array([1, None, 3], "UInt8")[::-2], [3, 1]),
        (pd.interval_range(0, 1), [{"left": 0, "right": 1}]),
    ],
    ids=lambda each: str(getattr(each, "dtype", "")),
)
def test_pandas_types(con, array, values):
    assert column(con, pd.DataFrame({"v": array}))[1] == values


def test_categories_that_no_type_holds(con):
    with pytest.raises(olap.DataError, match="dates"):
        column(con, pd.DataFrame({"v": pd.Categorical([DAY, NOON])}))


def test_a_named_index_is_read_by_its_name_and_not_by_a_star(con):
    frame = pd.DataFrame({"k": ["a", "b"], "day": [DAY, DAY], "v": [1, 2]})
    con.register("t", frame.set_index(["k", "day"])[::-1])
    assert con.execute("SELECT t.k, day, * FROM t").fetchall() == [("b", DAY, 2), ("a", DAY, 1)]
    con.register("t", frame.set_index("k", drop=False))
    assert con.execute("SELECT * FROM t WHERE k = 'a'").fetchall() == [("a", DAY, 1)]


@pytest.mark.parametrize("wrap", [pl.DataFrame, pl.LazyFrame])
@pytest.mark.parametrize(
    ("values", "dtype", "type_"),
    [
        ([2**127 - 1, None, -(2**127), -1], pl.Int128, "HUGEINT"),
        ([[2**100], None], pl.List(pl.Int128), "DECIMAL(38,0)[]"),
        (["a", None], pl.Enum(["b", "a"]), "ENUM('b', 'a')"),
        ([(1, None), None], pl.Array(pl.Int8, 2), "TINYINT[2]"),
        ([None], pl.Null, '"NULL"'),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_polars_types(con, values, dtype, type_, wrap):
    frame = pl.DataFrame({"n": 0, "v": pl.Series(values * 2, dtype=dtype)})[len(values) :]
    assert column(con, wrap(frame)) == (type_, values)


@pytest.mark.parametrize("value", ["TIME '24:00:00'", "[{'a': 'infinity'::TIMESTAMP_S}]"])
def test_a_value_that_polars_would_change(con, value):
    with pytest.raises(olap.DataError, match="Polars cannot hold"):
        con.sql(f"SELECT {value}").pl()
