"""Arrow types get DuckDB's SQL types, and rare layouts are converted without loss."""

from datetime import UTC, date, datetime, time
from decimal import Decimal

import duckdb
import numpy as np
import pyarrow as pa
import pytest
from scanning import described, pieces

from olap.errors import DataError, NotSupportedError
from olap.formats.arrow_types import arrow_type, sql_type
from olap.formats.frame import Frame

DAY = date(2024, 2, 29)
DAYS = pa.array([DAY, None, DAY, date(1969, 1, 1)], pa.date64())
SPAN = pa.MonthDayNano


def frame(values: pa.Array) -> Frame:
    return Frame.from_arrow("t", pa.table({"v": values}))


@pytest.mark.parametrize(
    "arrow",
    [
        *(pa.bool_(), pa.int8(), pa.uint64(), pa.float32(), pa.decimal64(12, 3)),
        *(pa.string_view(), pa.large_binary(), pa.binary(3), pa.date64(), pa.time32("s")),
        *(pa.timestamp("s"), pa.timestamp("ns"), pa.timestamp("ms", "Asia/Tokyo")),
        *(pa.time64("ns"), pa.timestamp("ns", "UTC")),
        *(pa.duration("ms"), pa.dictionary(pa.int8(), pa.string()), pa.large_list(pa.int16())),
        *(pa.struct([("a b", pa.date32())]), pa.map_(pa.string(), pa.list_(pa.float64()))),
    ],
    ids=str,
)
def test_sql_types_are_duckdbs(arrow):
    expected = str(duckdb.connect().from_arrow(pa.table({"v": pa.nulls(0, arrow)})).types[0])
    assert str(sql_type(arrow)) == expected
    assert sql_type(arrow_type(sql_type(arrow))) == sql_type(arrow)


@pytest.mark.parametrize(
    "values",
    [
        DAYS,
        pa.array([time(1), None, time(23, 59, 59)], pa.time32("s")),
        pa.array([None, datetime(2024, 1, 1, tzinfo=UTC)], pa.timestamp("ms", "Asia/Tokyo")),
        pa.array(np.array([1, 0.5, -2], np.float16)),
        pa.array([b"ab", None, b"cd"], pa.binary(2)),
        pa.array([Decimal(1), None, Decimal("-1.5")], pa.decimal256(20, 1)),
        pa.array([[1, 2], None, [3, None]], pa.list_(pa.int8(), 2)),
        pa.ListViewArray.from_arrays([2, 0, 1], [2, 4, 0], DAYS),
        pa.array([[DAY], None, [], [None, DAY]], pa.list_(pa.date64())),
        pa.array([{"d": DAY}, None, {"d": None}, {"d": DAY}], pa.struct([("d", pa.date64())])),
        pa.array([[(1, DAY)], None, [(2, None), (3, DAY)]], pa.map_(pa.int8(), pa.date64())),
        DAYS.dictionary_encode(),
        pa.RunEndEncodedArray.from_arrays([2, 3, 6], ["a", None, "b"]),
        pa.array([1, None, 0, 5], pa.int8()).cast(pa.bool8()),
    ],
    ids=lambda values: str(values.type),
)
@pytest.mark.parametrize("start", [0, 1])
def test_a_rare_layout_keeps_its_values(values, start):
    (piece,) = pieces(frame(values[start:]), [0])
    piece.validate(full=True)
    assert piece.column(0).type != values.type
    assert piece.column(0).to_pylist() == values[start:].to_pylist()


def test_durations_become_intervals_even_beyond_the_range_of_nanoseconds():
    (piece,) = pieces(frame(pa.array([-90_000, None, 86_400 * 10**6], pa.duration("s"))), [0])
    expected = [SPAN([0, -1, -3600 * 10**9]), None, SPAN([0, 10**6, 0])]
    assert piece.column(0).to_pylist() == expected


@pytest.mark.parametrize("arrow", [pa.duration("ns"), pa.date64()], ids=str)
def test_a_value_that_would_be_cut_is_an_error(arrow):
    with pytest.raises(DataError, match='column "v"'):
        pieces(frame(pa.array([1], pa.int64()).view(arrow)), [0])


def test_a_column_without_a_sql_type_fails_only_its_own_scan():
    table = Frame.from_arrow("t", pa.table({"n": [1], "big": pa.array([1], pa.decimal256(60))}))
    assert pieces(table, [0])[0].column(0).to_pylist() == [1]
    assert table.may_hold_null(1)
    with pytest.raises(NotSupportedError, match=r'"big".*decimal256'):
        pieces(table, [1])


def test_a_null_inside_a_dictionary_counts():
    assert frame(pa.DictionaryArray.from_arrays([0, 1], ["a", None])).may_hold_null(0)
    assert not frame(pa.DictionaryArray.from_arrays([0, 1], ["a", "b"])).may_hold_null(0)


def test_names_are_made_distinct_and_no_columns_keep_their_rows():
    table = Frame.from_arrow("t", pa.table([[1, 2]] * 3, ["a", "A", ""]))
    assert described(table) == "a BIGINT, A_1 BIGINT, column2 BIGINT"
    assert pieces(table, [])[0].shape == (2, 0)
