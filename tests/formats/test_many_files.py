"""What all formats share: differing columns, `filename`, Hive partitions; and Arrow IPC files."""

import gzip
import json
import random
from contextlib import suppress
from datetime import date, datetime
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest

import olap
from olap.formats.partition_names import partition_folder

READERS = {"parquet": "read_parquet", "arrow": "read_arrow", "json": "read_json", "csv": "read_csv"}


@pytest.fixture
def con(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with olap.connect() as con:
        yield con


def write(name: str, **columns) -> None:
    path, table = Path(name), pa.table(columns)
    path.parent.mkdir(parents=True, exist_ok=True)
    match path.suffix:
        case ".parquet":
            pq.write_table(table, path)
        case ".json":
            path.write_text(json.dumps(table.to_pylist()))
        case ".csv":
            pyarrow.csv.write_csv(table, path)
        case _:
            opened = pa.ipc.new_file if path.suffix == ".arrow" else pa.ipc.new_stream
            with opened(path, table.schema) as writer:
                writer.write_table(table, max_chunksize=100)


def types_of(con, source: str) -> str:
    return ", ".join(
        f"{row[0]} {row[1]}" for row in con.execute(f"DESCRIBE FROM {source}").fetchall()
    )


@pytest.mark.parametrize("ending", READERS)
def test_union_by_name_and_filename(con, ending):
    write(f"a.{ending}", n=[1], old=["x"])
    write(f"b.{ending}", new=[True], n=[2.5])
    source = f"{READERS[ending]}(['b.{ending}', 'a*'], union_by_name = true, filename = true)"
    assert con.execute(f"FROM {source}").fetchall() == [
        (True, 2.5, None, f"b.{ending}"),
        (None, 1, "x", f"a.{ending}"),
    ]
    assert con.execute(f"SELECT count(*), count(old) FROM {source}").fetchone() == (2, 1)
    assert con.execute(f"SELECT n FROM {source} WHERE old >= 'a'").fetchall() == [(1,)]


def test_files_are_matched_by_column_name_and_read_in_order(con):
    write("b.parquet", S=["y"], n=pa.array([2], pa.int8()))
    write("a.parquet", n=[1], s=["x"])
    assert con.execute("FROM '*.parquet'").fetchall() == [(1, "x"), (2, "y")]
    assert con.execute("SELECT s FROM '*.parquet' WHERE n = 2").fetchall() == [("y",)]


@pytest.mark.parametrize("ending", ["parquet", "arrow"])
@pytest.mark.parametrize(
    ("second", "complaint"),
    [({"m": [1]}, 'lacks "n"'), ({"n": [1.5]}, "is DOUBLE"), ({"n": [1], "m": [1]}, 'has "m"')],
)
def test_files_that_differ(con, ending, second, complaint):
    write(f"a.{ending}", n=[1])
    write(f"b.{ending}", **second)
    with pytest.raises(olap.DataError, match=rf"b\.{ending}.*{complaint}.*union_by_name"):
        con.execute(f"FROM '*.{ending}'")


@pytest.mark.parametrize(
    ("first", "second", "type_", "expected"),
    [
        (pa.array([-1], pa.int8()), pa.array([2**64 - 1], pa.uint64()), "HUGEINT", None),
        (pa.array([2**24 + 1], pa.int32()), pa.array([0.5], pa.float32()), "DOUBLE", None),
        ([Decimal("100.5")], [Decimal("0.125")], "DECIMAL(6,3)", None),
        ([None], [[1]], "BIGINT[]", None),
        ([[]], [["x"]], "VARCHAR[]", None),
        ([7], ["07"], "VARCHAR", ["7", "07"]),
        ([date(2024, 1, 2)], [datetime(2024, 1, 2, 3)], "TIMESTAMP",
         [datetime(2024, 1, 2), datetime(2024, 1, 2, 3)]),
        ([{"a": 1, "b": "x"}], [{"c": True, "a": 0.5}], "STRUCT(a DOUBLE, b VARCHAR, c BOOLEAN)",
         [{"a": 1, "b": "x", "c": None}, {"a": 0.5, "b": None, "c": True}]),
    ],
)  # fmt: skip
def test_united_types_keep_the_values(con, first, second, type_, expected):
    write("a.parquet", v=first)
    write("b.parquet", v=second)
    source = "read_parquet('*.parquet', union_by_name = true)"
    expected = expected or pa.array(first).to_pylist() + pa.array(second).to_pylist()
    assert [value for (value,) in con.execute(f"FROM {source}").fetchall()] == expected
    assert types_of(con, source) == f"v {type_}"


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ([0.5], [2**53 + 1]),
        ([[0.5]], [[2**63 - 1]]),
        ([0.5], [Decimal("0.12345678901234567891")]),
        ([1], [[1]]),
        (pa.array([1], pa.timestamp("us")), pa.array([1], pa.timestamp("us", "UTC"))),
        (pa.array([1], pa.timestamp("ns")), [datetime(9999, 1, 1)]),
    ],
)
def test_united_types_never_cut_a_value(con, first, second):
    write("a.parquet", v=first)
    write("b.parquet", v=second)
    with pytest.raises(olap.DataError, match=r"b\.parquet"):
        con.execute("FROM read_parquet('*.parquet', union_by_name = true)")


def test_every_partition_value_reads_back(con):
    values = ["NULL", "null", None, "", "a/b=c", "100%", "%41", "é +", "__HIVE_DEFAULT_PARTITION__"]
    for n, value in enumerate(values):
        write(f"t/{partition_folder('a key', value)}/x.parquet", n=[n])
    assert con.execute("FROM 't/*/*.parquet' ORDER BY n").fetchall() == list(enumerate(values))
    assert con.execute("SELECT n FROM 't/*/*.parquet' WHERE \"a key\" IS NULL").fetchall() == [(2,)]


def test_the_types_of_partitions(con):
    write(f"n=-5/m=01/d=2024-02-29/t=2024-01-01 10%3A00%3A00/big={10**20}/w=NULL/x.parquet", v=[1])
    guessed = "v BIGINT, big VARCHAR, d DATE, m VARCHAR, n BIGINT, t TIMESTAMP, w VARCHAR"
    assert types_of(con, "'**/x.parquet'") == guessed
    given = "read_parquet('**/x.parquet', hive_types = {m: 'TINYINT'}, hive_types_autocast = false)"
    assert con.execute(f"SELECT m, n, w FROM {given}").fetchall() == [(1, "-5", "NULL")]
    assert types_of(con, "read_parquet('**/x.parquet', hive_partitioning = false)") == "v BIGINT"
    with pytest.raises(olap.DataError, match="d=2024-02-29 does not fit INTEGER"):
        con.execute("FROM read_parquet('**/x.parquet', hive_types = {d: 'INT'})")


@pytest.mark.parametrize("ending", READERS)
@pytest.mark.parametrize(
    "condition",
    [
        "year = 2022",
        "year % 4 = 2 AND n > 0",
        "(year = 2022 AND n = 22) OR (year = 1999 AND n = 5)",
        "filename LIKE '%=2022/%'",
        "year IN (SELECT 2022 + range FROM range(1))",
    ],
)
def test_other_partitions_are_not_read(con, ending, condition):
    for year in 2021, 2022, 2023:
        write(f"year={year}/x.{ending}", n=[year - 2000])
        if year != 2022:
            Path(f"year={year}/x.{ending}").write_bytes(b'\xff"\0\n\n\n')
    source = f"{READERS[ending]}('*/x.{ending}', filename = true)"
    assert con.execute(f"SELECT n, year FROM {source} WHERE {condition}").fetchall() == [(22, 2022)]
    assert con.execute(f"SELECT count(*) FROM {source} WHERE year = 5").fetchone() == (0,)
    with pytest.raises(olap.DataError, match=r"year=202[13]"):
        con.execute(f"SELECT sum(n) FROM {source}")


def test_explain_counts_the_files(con):
    for n in range(3):
        write(f"p={n}/x.parquet", v=[n])
    assert "1 of 3 files" in str(con.execute("EXPLAIN FROM '*/x.parquet' WHERE p = 1").fetchall())


def test_a_partition_that_is_also_in_the_file(con):
    write("p=1/x.parquet", p=pa.array([1], pa.int8()), v=["x"])
    assert (types_of(con, "'*/x.parquet'")) == "p TINYINT, v VARCHAR"
    assert con.execute("FROM '*/x.parquet'").fetchall() == [(1, "x")]
    write("p=2/x.parquet", p=pa.array([3], pa.int8()), v=["y"])
    with pytest.raises(olap.DataError, match=r"p=2.*hive_partitioning = false"):
        con.execute("FROM '*/x.parquet'")


def test_files_outside_the_partitions(con):
    write("p=1/x.parquet", v=[1])
    write("x.parquet", v=[2])
    assert con.execute("FROM '**/x.parquet'").fetchall() == [(1,), (2,)]
    with pytest.raises(olap.DataError, match='not in a folder "p='):
        con.execute("FROM read_parquet('**/x.parquet', hive_partitioning = true)")


def test_filename_can_be_named_unasked(con):
    write("p=1/x.parquet", v=[1])
    write("p=2/x.parquet", v=[2])
    query = "SELECT *, t.filename FROM '*/x.parquet' t WHERE filename > 'p=2'"
    assert con.execute(query).fetchall() == [(2, 2, "p=2/x.parquet")]


def test_a_column_named_filename(con):
    write("x.parquet", filename=["own"])
    assert con.execute("FROM read_parquet('x*', filename = 'f')").fetchall() == [
        ("own", "x.parquet")
    ]
    with pytest.raises(olap.ProgrammingError, match='have a column "filename"'):
        con.execute("FROM read_parquet('x*', filename = true)")


def test_whole_files(con):
    Path("a.txt").write_text("é")
    Path("b.txt").write_bytes(b"\xff")
    assert con.execute("FROM glob('*.txt')").fetchall() == [("a.txt",), ("b.txt",)]
    assert con.execute("FROM glob('*.none')").fetchall() == []
    assert con.execute("SELECT content, size FROM read_text('a.txt')").fetchall() == [("é", 2)]
    assert con.execute("SELECT content FROM read_blob('b.txt')").fetchall() == [(b"\xff",)]
    with pytest.raises(olap.DataError, match=r"b\.txt.*read_blob"):
        con.execute("FROM read_text('*.txt')")


@pytest.mark.parametrize("name", ["t.arrow", "t.arrows", "t.arrow.gz", "t.arrows.gz"])
def test_arrow_files_and_streams(con, name):
    columns = {
        "n": pa.array(range(250)),
        "s": pa.array(["x", None] * 125).dictionary_encode(),
        "l": pa.array([[n] for n in range(250)], pa.list_(pa.int16(), 1)),
    }
    write(name.removesuffix(".gz"), **columns)
    if name.endswith(".gz"):
        Path(name).write_bytes(gzip.compress(Path(name[:-3]).read_bytes()))
    expected = [((n,), None if n % 2 else "x", n) for n in range(250)]
    assert con.execute(f"SELECT l, s, n FROM '{name}'").fetchall() == expected
    assert con.execute(f"SELECT count(*) FROM '{name}'").fetchone() == (250,)


@pytest.mark.parametrize("name", ["t.arrow", "t.arrows"])
def test_a_damaged_arrow_file_gives_rows_or_an_error(con, name):
    write(name, s=["some text", None, "more"], l=[[1], [], [2, 3]])
    rng, whole, refused = random.Random(3), Path(name).read_bytes(), 0
    for trial in range(100):
        damaged = bytearray(whole)
        damaged[rng.randrange(len(whole))] ^= 0x7F
        Path(f"{trial}{name}").write_bytes(damaged)
        refused += 1
        with suppress(olap.DataError, olap.NotSupportedError):
            con.execute(f"FROM '{trial}{name}'").fetchall()
            refused -= 1
    assert refused > 10
