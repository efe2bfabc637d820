"""Parquet files: which columns and row groups are read, and what is refused."""

import math
from datetime import date, datetime, time
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from scanning import described, pieces, rows

import olap
from olap.errors import DataError, OperationalError
from olap.formats.file_systems import FileAccess
from olap.formats.files import find_files
from olap.formats.parquet import ParquetFile, ParquetOptions, parquet_file
from olap.plan.table import Bound


@pytest.fixture(autouse=True)
def _in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def opened(path: str, **options) -> ParquetFile:
    (file,) = find_files([path], FileAccess())
    return parquet_file(file, ParquetOptions(**options))


def written(columns: dict, **options) -> ParquetFile:
    pq.write_table(pa.table(columns), "t.parquet", **options)
    return opened("t.parquet")


@pytest.mark.parametrize(
    ("values", "middle"),
    [
        (pa.array([-5, 0, 7], pa.int8()), 0),
        (pa.array([1, 2**63, 2**64 - 1], pa.uint64()), 2**63),
        (pa.array([1, 2**31, 2**32 - 1], pa.uint32()), 2**31),
        (pa.array([Decimal(-3), Decimal("-0.5"), Decimal(2)], pa.decimal128(9, 2)), -50),
        (pa.array([-(10**30), -1, 10**30], pa.decimal128(38)), -1),
        (pa.array([date(1969, 1, 1), date(1970, 1, 3), date(2000, 1, 1)]), 2),
        (pa.array([time(0), time(0, 0, 1), time(5)], pa.time32("ms")), 10**6),
        (pa.array([-1, 1, 2], pa.timestamp("s")), 10**6),
        (pa.array([0, 1000, 2000], pa.timestamp("ns", "UTC")), 1000),
        (pa.array([0, 1, 2], pa.timestamp("ns")), 1),
        (pa.array(["a", "z", "é"]), "z"),
        (pa.array([b"a", b"\x80", b"\xff"]), b"\x80"),
        (pa.array([0, 0.1, 1], pa.float32()), 0.1),
    ],
    ids=lambda value: str(getattr(value, "type", "")),
)
def test_a_bound_keeps_only_the_row_group_that_may_match(values, middle):
    table = written({"n": [0, 1, 2], "v": values}, row_group_size=1)
    (kept,) = pieces(table, [0], [Bound(1, middle, middle)])
    assert kept.column(0).to_pylist() == [1]


def test_nan_may_hide_above_the_statistics():
    table = written({"x": [7.0, math.nan]})
    assert len(pieces(table, [0], [Bound(0, 8.0, None)])) == 1
    assert len(pieces(table, [0], [Bound(0, math.nan, math.nan)])) == 1
    assert len(pieces(table, [0], [Bound(0, None, 6.0)])) == 0


def test_without_statistics_nothing_is_skipped_or_promised():
    table = written({"n": [1, 2]}, write_statistics=False)
    assert len(pieces(table, [0], [Bound(0, 5, 6)])) == 1
    assert table.may_hold_null(0)


def test_null_counts_are_used():
    table = written({"some": [None, None, 1, 2], "none": [1, 2, 3, 4]}, row_group_size=2)
    assert (table.may_hold_null(0), table.may_hold_null(1)) == (True, False)
    assert len(pieces(table, [0], [Bound(0, None, None)])) == 1


def test_columns_after_nested_ones_are_found():
    nested = [{"a": 1, "b": [2]}, {"a": 3, "b": []}]
    table = written({"s": nested, "s.a": ["x", "y"], "n": [10, 20]}, row_group_size=1)
    (piece,) = pieces(table, [2, 0, 1], [Bound(2, 20, None)])
    assert [column.to_pylist() for column in piece.columns] == [[20], [nested[1]], ["y"]]
    assert [piece.shape for piece in pieces(table, [])] == [(1, 0), (1, 0)]


def test_old_timestamps_reach_beyond_nanoseconds():
    table = written({"t": [datetime(9999, 1, 1)]}, use_deprecated_int96_timestamps=True)
    assert (described(table), rows(table)) == ("t TIMESTAMP", [(datetime(9999, 1, 1),)])


def test_a_file_that_changes_is_read_anew_and_fails_an_older_plan():
    old = written({"n": [1]})
    assert opened("t.parquet") is old
    assert rows(written({"n": [2, 3]})) == [(2,), (3,)]
    with pytest.raises(OperationalError, match="has changed"):
        rows(old)


def test_missing_and_damaged_files(tmp_path):
    with pytest.raises(OperationalError, match=r"no file matches.*none\.parquet"):
        opened("none.parquet")
    with pytest.raises(OperationalError, match="is a folder"):
        opened(".")
    written({"n": range(1000)})
    whole = (tmp_path / "t.parquet").read_bytes()
    for damaged in b"", whole[:-9], whole[:4] + bytes(40) + whole[44:]:
        (tmp_path / "bad.parquet").write_bytes(damaged)
        with pytest.raises(DataError, match=r"bad\.parquet"):
            rows(opened("bad.parquet"))


def test_a_file_without_rows():
    table = written({"n": pa.array([], pa.int8())})
    assert (rows(table), table.estimate_rows(), table.estimate_column(0).distinct) == ([], 0, 1)


def test_a_large_row_group_comes_in_parts():
    written({"l": [[n] for n in range(10_000)], "s": ["a", "b"] * 5000})
    table = opened("t.parquet", piece_size=20_000, file_row_number=True)
    assert len(pieces(table, [0])) > 3
    assert rows(table) == [([n], "ab"[n % 2], n) for n in range(10_000)]


def test_bytes_as_text():
    written({"b": [[b"ok"]], "bad": [b"\xff"]})
    table = opened("t.parquet", binary_as_string=True)
    assert described(table) == "b VARCHAR[], bad VARCHAR"
    assert pieces(table, [0])[0].column(0).to_pylist() == [["ok"]]
    with pytest.raises(DataError, match=r"t\.parquet.*UTF-8"):
        rows(table)


@pytest.mark.parametrize(
    "value",
    [
        "'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11'::UUID",
        "'b'::ENUM('a', 'b')",
        "INTERVAL '14 months 3 days 4.005 seconds'",
        "-1.5::DECIMAL(4, 1)",
        "-1.5::DECIMAL(18, 3)",
        "-1.5::DECIMAL(38, 10)",
        "TIMESTAMP_MS '2024-01-02 03:04:05.678'",
        "TIMESTAMP_S '2024-01-02 03:04:05'",
        "TIMESTAMP_NS '2024-01-02 03:04:05.123456789'",
        "TIME '03:04:05.678'",
        "'infinity'::DATE",
        "'-infinity'::TIMESTAMP",
        "'\\xFF'::BLOB",
        "200::UTINYINT",
        "'{\"a\": 1}'::JSON",
    ],
)
def test_a_type_reads_as_in_duckdb_at_any_depth(value):
    duckdb = pytest.importorskip("duckdb")
    nested = "v, [v, NULL] AS l, {'a': 1, 'v': [v]} AS s, MAP {'k': v} AS m"
    values = f"FROM (VALUES ({value}), (NULL)) AS t(v)"
    duckdb.sql(f"COPY (SELECT {nested} {values}) TO 't.parquet'")
    text = "v" if "JSON" in value else "COLUMNS(*)"
    query = (
        f"SELECT replace(typeof(COLUMNS(*)), 'JSON', 'VARCHAR'), {text}::VARCHAR FROM 't.parquet'"
    )
    assert olap.connect().execute(query).fetchall() == duckdb.sql(query).fetchall()


def test_a_time_in_utc():
    pytest.importorskip("duckdb").sql("COPY (SELECT TIMETZ '10:00:00+02' AS t) TO 't.parquet'")
    assert olap.connect().execute("SELECT t::TEXT FROM 't.parquet'").fetchone() == ("08:00:00+00",)


def test_a_decimal_too_wide_is_text():
    wide = f"{10**45 + 1}.50"
    written({"d": pa.array([Decimal(wide)], pa.decimal256(50, 2))})
    query = f"FROM 't.parquet' WHERE d = '{wide}'"
    assert olap.connect().execute(query).fetchall() == [(wide,)]


@pytest.mark.parametrize("layout", [pa.list_, pa.large_list, pa.list_view, pa.large_list_view])
def test_milliseconds_in_each_layout_of_a_list(layout):
    lists = [[datetime(2024, 1, 2)], None, []]
    table = written({"l": pa.array(lists, layout(pa.timestamp("ms")))})
    assert (described(table), rows(table)) == ("l TIMESTAMP[]", [(each,) for each in lists])
