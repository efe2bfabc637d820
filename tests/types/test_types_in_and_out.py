"""Each type keeps its values through parameters, stored tables, and every form of a result."""

import datetime as dt
from uuid import UUID
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import olap

SIZE = "ENUM('S', 'M', 'a label that is long')"
LOW, HIGH = UUID(int=1), UUID("f47ac10b-58cc-4372-a567-0e02b2c3d479")
EAST = dt.timezone(dt.timedelta(hours=5, minutes=30))

# Two values of each type, the lesser first.
VALUES = {
    SIZE: ["S", "M"],
    "UUID": [LOW, HIGH],
    "INTEGER[2]": [(1, None), (2, 0)],
    "VARCHAR[1][2]": [(("a",), None), (("b",), ("more than twelve bytes",))],
    f"{SIZE}[]": [["S", None], ["a label that is long"]],
    "STRUCT(id UUID, pair DOUBLE[2])": [{"id": LOW, "pair": None}, {"id": HIGH, "pair": (1, 2)}],
    f"MAP({SIZE}, UUID)": [{"S": HIGH, "M": None}, {"M": LOW}],
    "TIME_NS": [dt.time(1, 2, 3, 4), dt.time(23)],
    "TIME WITH TIME ZONE": [dt.time(12, tzinfo=EAST), dt.time(11, tzinfo=dt.UTC)],
    "TIMESTAMPTZ_NS": [dt.datetime(y, 1, 1, tzinfo=dt.UTC) for y in (1969, 2025)],
}


def as_arrow_gives(value):
    match value:
        case UUID():
            return str(value)
        case list() | tuple():
            return list(map(as_arrow_gives, value))
        case dict():
            return {key: as_arrow_gives(item) for key, item in value.items()}
    return value


@pytest.mark.parametrize("type_", VALUES)
def test_a_stored_type_is_sorted_grouped_joined_and_found(tmp_path, type_):
    low, high = VALUES[type_]
    with olap.connect(tmp_path) as con:
        con.execute(f"CREATE TABLE t (v {type_})")
        for value in (high, None, low, high):
            con.execute("INSERT INTO t VALUES (?)", [value])
        con.execute("OPTIMIZE TABLE t")
    with olap.connect(tmp_path) as con:
        assert con.sql("DESCRIBE t").fetchone()[:2] == ("v", type_)
        groups = con.sql("SELECT v, count(*) FROM t GROUP BY v ORDER BY v")
        assert groups.fetchall() == [(low, 1), (high, 2), (None, 1)]
        assert con.sql("SELECT count(*) FROM t JOIN t AS u USING (v)").fetchall() == [(5,)]
        assert con.sql("SELECT min(v), max(v) FROM t").fetchall() == [(low, high)]
        assert con.sql(f"FROM t WHERE v < ?::{type_}", [high]).fetchall() == [(low,)]
        through_text = con.sql(f"SELECT count(*) FROM t WHERE v::VARCHAR::{type_} = v")
        assert through_text.fetchall() == [(3,)]
        assert con.sql("SELECT v FROM groups").fetchall() == [(low,), (high,), (None,)]
        assert "NULL" in repr(groups)
        assert len(groups.df()) == len(groups.fetchnumpy()["v"]) == 3


@pytest.mark.parametrize("type_", [each for each in VALUES if "ZONE" not in each])
@pytest.mark.parametrize("count", [0, 1, 5])
def test_arrow_and_polars_get_the_values(con, type_, count):
    low, high = VALUES[type_]
    values = [None, high, None, low, high]
    con.execute(f"CREATE TABLE t (n INTEGER, v {type_})")
    con.executemany("INSERT INTO t VALUES (?, ?)", list(enumerate(values)))
    result = con.sql(f"SELECT v FROM t WHERE n < {count} ORDER BY n")
    expected = as_arrow_gives(values[:count])
    for table in (result.to_arrow_table(), result.to_arrow_reader(2).read_all()):
        table.validate(full=True)
        assert [row["v"] for row in table.to_pylist(maps_as_pydicts="strict")] == expected
    assert len(result.pl()) == count


@pytest.mark.parametrize(
    "frame",
    [
        pd.DataFrame({"v": pd.Categorical(["L", None, "S"], ["S", "M", "L"], ordered=True)}),
        pl.DataFrame({"v": pl.Series(["L", None, "S"], dtype=pl.Enum(["S", "M", "L"]))}),
        pa.table({"v": pa.DictionaryArray.from_arrays([2, None, 0], list("SML"), ordered=True)}),
    ],
)
def test_categories_are_an_enum_and_come_back_as_categories(con, frame):
    result = con.sql("SELECT v FROM frame ORDER BY v")
    assert result.description[0][1] == "ENUM('S', 'M', 'L')"
    assert result.fetchall() == [("S",), ("L",), (None,)]
    assert result.df()["v"].dtype == pd.CategoricalDtype(list("SML"), ordered=True)
    assert result.df()["v"].cat.codes.tolist() == [0, 2, -1]
    assert result.pl()["v"].dtype == pl.Enum(list("SML"))
    assert result.to_arrow_table()["v"].chunk(0).dictionary.to_pylist() == list("SML")


@pytest.mark.parametrize("count", [255, 256, 70_000])
def test_codes_widen_with_the_labels(con, count):
    labels = [f"label {n}" for n in reversed(range(count))]
    frame = pd.DataFrame({"v": pd.Categorical.from_codes([count - 1, -1, 0], labels)})
    con.register("frame", frame)
    result = con.sql("SELECT v, enum_code(v), cast_to_type(v || '', v) FROM frame ORDER BY v")
    first, last = labels[0], labels[-1]
    assert result.fetchall() == [(first, 0, first), (last, count - 1, last), (None, None, None)]
    assert result.df()["v"].cat.codes.tolist() == [0, count - 1, -1]


def test_dictionaries_that_disagree_on_the_order_are_text(con):
    chunks = [
        pa.DictionaryArray.from_arrays([0], list(each), ordered=True) for each in ("ba", "ab")
    ]
    con.register("frame", pa.table({"v": pa.chunked_array(chunks)}))
    assert con.sql("SELECT v, typeof(v) FROM frame").fetchall() == [
        ("b", "VARCHAR"),
        ("a", "VARCHAR"),
    ]


def test_uuids_and_arrays_are_read_from_frames_and_parquet(con, tmp_path):
    table = pa.table(
        {
            "id": pa.array([HIGH.bytes, HIGH.bytes, None, LOW.bytes], pa.uuid()),
            "pair": pa.array([[0, 0], [1, 2], [3, None], [4, 5]], pa.list_(pa.int8(), 2)),
        }
    ).slice(1)
    pq.write_table(table, tmp_path / "t.parquet")
    con.register("t", table)
    for source in ("t", f"'{tmp_path / 't.parquet'}'"):
        assert con.sql(f"FROM {source}").fetchall() == [
            (HIGH, (1, 2)),
            (None, (3, None)),
            (LOW, (4, 5)),
        ]
        assert con.sql(f"SELECT pair FROM {source} WHERE id = ?", [LOW]).fetchall() == [((4, 5),)]
    con.register("objects", {"id": np.array([HIGH, None], object)})
    assert con.sql("FROM objects").fetchall() == [(HIGH,), (None,)]


def test_arrow_refuses_to_drop_the_offset_of_a_time(con):
    result = con.sql("SELECT ?", [dt.time(12, tzinfo=EAST)])
    with pytest.raises(olap.DataError, match="no time with an offset"):
        result.to_arrow_table()


def test_results_are_in_the_time_zone_of_the_connection(con):
    con.execute("SET TimeZone = 'Asia/Tokyo'")
    result = con.sql("SELECT TIMESTAMPTZ '2025-01-01 00:00:00+00' AS t, [t] AS ts")
    moment, (inner,) = result.fetchone()
    assert (moment.hour, moment.tzinfo, inner.hour) == (9, ZoneInfo("Asia/Tokyo"), 9)
    assert result.to_arrow_table()["ts"].type == pa.list_(pa.timestamp("us", "Asia/Tokyo"))
    assert result.df()["t"][0].hour == result.pl()["t"][0].hour == 9
