"""What COPY TO writes in each format, and that it reads back the same here and elsewhere."""

import csv
import gzip
import io
import json
import re
import threading
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import olap
from olap.formats.parquet_encoding import ParquetEncoding
from olap.statements.printing import STYLES, print_rows

TEXTS = ["", " ", "a,b", 'say "no"', "two\nlines", "cr\r", "NULL", "\\N", "#1", "é;|\t", None]
VALUES = {
    "BOOLEAN": ["true", "false"],
    "BIGINT": [str(-(2**63)), "7"],
    "UBIGINT": [str(2**64 - 1), "0"],
    "HUGEINT": [str(10**38 - 1), str(-(2**70))],
    "FLOAT": ["0.1", "-inf"],
    "DOUBLE": ["nan", "0.30000000000000004", "5e-324", "-0.0", "1.7976931348623157e308"],
    "DECIMAL(3,3)": ["-0.125", "0"],
    "DECIMAL(38,10)": ["1234567890123456789012345678.0123456789"],
    "VARCHAR": TEXTS,
    "BLOB": ["\\x00\\xFF,\\x22", ""],
    "DATE": ["2024-02-29", "0001-01-01"],
    "TIME": ["23:59:59.999999"],
    "TIMETZ": ["01:02:03+05:30"],
    "TIMESTAMP_S": ["2024-01-01 10:00:01"],
    "TIMESTAMP": ["1969-12-31 23:59:59.999999"],
    "TIMESTAMP_MS[]": ["[infinity, '2024-01-01 10:00:01.123']"],
    "TIMESTAMP_NS": ["2024-01-01 00:00:00.123456789"],
    "TIMESTAMPTZ": ["2024-10-27 00:30:00+00", "2024-10-27 01:30:00+00"],
    "INTERVAL": ["-1 month 2 days 0.000001 seconds"],
    "UUID": ["00000000-0000-4000-8000-0000000000ff", "ffffffff-0000-4000-8000-000000000000"],
    "ENUM('z', 'a,b', '')": ["a,b", "z", ""],
    "VARCHAR[]": ["[]", "['a, b', NULL, '', 'NULL', '\\'']"],
    "INTEGER[2]": ["[1, NULL]"],
    "UUID[]": ["[00000000-0000-4000-8000-0000000000ff, NULL]"],
    "STRUCT(u UUID, e ENUM('x'), i INTERVAL[])": ["{u: NULL, e: x, i: [3 days]}"],
    "MAP(VARCHAR, DECIMAL(5,2))": ["{a=1.50, b=NULL}", "{}"],
}
ENDINGS = ["csv", "tsv.gz", "json", "jsonl.zst", "parquet", "arrow", "arrows"]
COLUMNS = ", ".join(f"c{place} {type_}" for place, type_ in enumerate(VALUES))
AS_TEXT = "SELECT COLUMNS(*)::VARCHAR FROM {}"


@pytest.fixture(autouse=True)
def _in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def fill(con):
    con.execute(f"SET TimeZone = 'Europe/Berlin'; CREATE TABLE t ({COLUMNS})")
    rows = [[each[n] if n < len(each) else None for each in VALUES.values()] for n in range(11)]
    con.executemany(f"INSERT INTO t VALUES ({', '.join('?' * len(VALUES))})", rows)
    return con.execute(AS_TEXT.format("t")).fetchall()


def written(con, query, options="", name="out.csv"):
    con.execute(f"COPY ({query}) TO '{name}' {options}")
    return Path(name).read_bytes().decode()


@pytest.mark.parametrize("ending", ENDINGS)
def test_every_type_comes_back(con, ending):
    expected = fill(con)
    assert con.execute(f"COPY t TO 'f.{ending}'").fetchall() == [(11,)]
    con.execute(f"CREATE TABLE back ({COLUMNS})")
    assert con.execute(f"COPY back FROM 'f.{ending}'").fetchall() == [(11,)]
    assert con.execute(AS_TEXT.format("back")).fetchall() == expected


@pytest.mark.parametrize("ending", ["parquet", "arrow"])
def test_a_typed_file_needs_no_table(con, ending):
    expected = fill(con)
    con.execute(f"COPY t TO 'f.{ending}'")
    types = dict(zip(VALUES, con.sql(f"FROM 'f.{ending}'").description, strict=True))
    for name in ("HUGEINT", "INTERVAL", "UUID", "UUID[]", "TIMESTAMP_NS", "DECIMAL(38,10)"):
        assert types[name][1] == name
    assert con.execute(AS_TEXT.format(f"'f.{ending}'")).fetchall() == expected


@pytest.mark.parametrize("ending", ["parquet", "arrow"])
def test_pandas_and_polars_read_what_to_arrow_gives(con, ending):
    pd, pl = pytest.importorskip("pandas"), pytest.importorskip("polars")
    fill(con)
    shown = [
        f"c{n}" for n, type_ in enumerate(VALUES) if not re.search("UUID|INTERV|TZ|_MS", type_)
    ]
    con.execute(f"COPY t ({', '.join(shown)}) TO 'f.{ending}'")
    expected = con.sql(f"SELECT {', '.join(shown)} FROM t").to_arrow_table()
    by_pandas = pd.read_parquet if ending == "parquet" else pd.read_feather
    found = pa.table(by_pandas(f"f.{ending}", dtype_backend="pyarrow"))
    assert repr(found.to_pylist()) == repr(expected.to_pylist())
    by_polars = pl.read_parquet if ending == "parquet" else pl.read_ipc
    assert repr(by_polars(f"f.{ending}").rows()) == repr(pl.from_arrow(expected).rows())


@pytest.mark.parametrize(
    ("ending", "options"),
    [("csv.gz", "(ALLOW_QUOTED_NULLS false)"), ("jsonl.zst", "(FORMAT json)"), ("parquet", "")],
)
def test_every_type_comes_back_in_duckdb(con, ending, options):
    theirs = pytest.importorskip("duckdb").connect()
    fill(con)
    expected = fill(theirs)
    con.execute(f"COPY t TO 'f.{ending}'")
    theirs.execute(f"TRUNCATE t; COPY t FROM 'f.{ending}' {options}")
    assert theirs.execute(AS_TEXT.format("t")).fetchall() == expected


@pytest.mark.parametrize("ending", ["csv.gz", "csv.zst", "jsonl", "parquet", "arrow"])
def test_polars_reads_many_pieces_in_order(con, ending):
    pl = pytest.importorskip("polars")
    con.execute("SET memory_limit = '32MB'; SET threads = 3")
    query = "SELECT range AS n, ['', NULL, 'a\"b'][n % 3 + 1] AS s, n / 7 AS f FROM range(70000)"
    con.execute(f"COPY ({query} ORDER BY n DESC) TO 'f.{ending}'")
    readers = {"jsonl": pl.read_ndjson, "parquet": pl.read_parquet, "arrow": pl.read_ipc}
    found = readers.get(ending, pl.read_csv)(f"f.{ending}")
    assert found.equals(con.execute(query).pl().reverse())


@pytest.mark.parametrize("ending", ENDINGS)
def test_no_rows(con, ending):
    con.execute(f"CREATE TABLE t (a INTEGER, e ENUM('x')); COPY t TO 'f.{ending}'")
    assert con.execute(f"COPY t FROM 'f.{ending}'").fetchall() == [(0,)]


def test_csv_options(con):
    query = "SELECT 1.5 AS \"a.b\", 'it''s' AS s, NULL AS n, '-' AS m, DATE '2024-03-01' AS d"
    assert written(con, query) == "a.b,s,n,m,d\n1.5,it's,,-,2024-03-01\n"
    options = "(DELIMITER '.', QUOTE '''', ESCAPE '\\', NULL '-', DATEFORMAT '%d.%m')"
    assert written(con, query, options) == "'a.b'.s.n.m.d\n'1.5'.'it\\'s'.-.'-'.'01.03'\n"
    options = "(HEADER false, FORCE_QUOTE (S, n), NEW_LINE '\\r\\n', SEP '||')"
    assert written(con, query, options) == '1.5||"it\'s"||||-||2024-03-01\r\n'
    assert written(con, "SELECT 1 a, 2 A", "(FORCE_QUOTE *)") == 'a,A_1\n"1","2"\n'
    assert written(con, "SELECT 1 a, 2 b", "WITH CSV HEADER DELIMITER AS ';'") == "a;b\n1;2\n"


def test_formulas_stay_text(con):
    texts = ["=1+1", "+1", "-1", "@A1", "\t=1", "  =1", "\uff1d1", '=A("b")']
    con.register("t", pa.table({"=name": [*texts, "a=1"], "n": [-1] * 9}))
    rows = csv.reader(io.StringIO(written(con, "FROM t", "(ESCAPE_FORMULAS)")))
    assert list(rows) == [["'=name", "n"], *([f"'{text}", "-1"] for text in texts), ["a=1", "-1"]]


def test_a_json_array_of_several_pieces(con):
    con.execute("SET memory_limit = '32MB'")
    con.execute("""COPY (SELECT range AS "a""\\" FROM range(70000)) TO 'f.json.gz' (ARRAY)""")
    rows = json.loads(gzip.decompress(Path("f.json.gz").read_bytes()))
    assert rows == [{'a"\\': n} for n in range(70000)]
    con.execute("""CREATE TABLE t ("a""\\" INTEGER); COPY t FROM 'f.json.gz' (ARRAY true)""")
    assert con.execute("SELECT count(COLUMNS(*)) FROM t").fetchall() == [(70000,)]
    assert json.loads(written(con, "SELECT 1 WHERE false", "(ARRAY)", "none.json")) == []


def test_what_a_json_function_made_is_not_quoted(con):
    query = "SELECT json_object('a', 1) AS j, '{}' AS s ORDER BY s"
    assert written(con, query, name="f.json") == '{"j":{"a":1},"s":"{}"}\n'


def test_a_decimal_without_whole_digits_is_valid_json(con):
    query = "SELECT [-0.5::DECIMAL(20, 20)] AS d"
    assert json.loads(written(con, query, name="f.json")) == {"d": [-0.5]}


def test_row_groups_have_their_statistics(con):
    con.execute(
        "COPY (SELECT range AS n, (n % 3)::VARCHAR AS s FROM range(2050)) TO 'f.parquet'"
        " (ROW_GROUP_SIZE 100, CODEC zstd, COMPRESSION_LEVEL 5, KV_METADATA {job: 'nightly'})"
    )
    file = pq.ParquetFile("f.parquet", page_checksum_verification=True)
    groups = [file.metadata.row_group(n) for n in range(file.num_row_groups)]
    assert [group.column(0).statistics.min for group in groups] == list(range(0, 2050, 100))
    assert [group.column(n).has_dictionary_page for group in groups[:1] for n in (0, 1)] == [0, 1]
    assert file.read_row_group(20).to_pylist()[-1] == {"n": 2049, "s": "0"}
    assert (file.metadata.num_rows, file.metadata.metadata[b"job"]) == (2050, b"nightly")


def test_values_that_a_format_cannot_hold_are_refused(con):
    with pytest.raises(olap.DataError, match="24:00:00"):
        con.execute("COPY (SELECT [TIME '24:00:00']) TO 'f.arrow'")
    with pytest.raises(olap.DataError, match="DECIMAL"):
        con.execute(f"COPY (SELECT {2**127 - 1}::HUGEINT) TO 'f.parquet'")


@pytest.mark.parametrize(
    ("rest", "error", "message"),
    [
        ("'f.csv' (DELIMTER ';')", olap.ProgrammingError, 'Did you mean "delimiter"'),
        ("'f.parquet' (HEADER)", olap.ProgrammingError, "parquet has no option"),
        ("'f.csv' (SEP ';', DELIM ',')", olap.ProgrammingError, "twice"),
        ("'f.csv' (NULL ',')", olap.ProgrammingError, "NULL cannot hold"),
        ("'f.csv' (COMPRESSION snappy)", olap.ProgrammingError, "gzip, zstd or none"),
        ("'f.csv.gz' (COMPRESSION_LEVEL 99)", olap.ProgrammingError, "from 1 to 9"),
        ("'f.csv' (APPEND)", olap.ProgrammingError, "for a folder"),
        ("'f' (FORMAT parket)", olap.ProgrammingError, 'Did you mean "parquet"'),
        ("'f' (PARTITION_BY b)", olap.ProgrammingError, "not a column"),
        ("'f' (PARTITION_BY a)", olap.ProgrammingError, "leaves no column"),
        ("'f' (FILE_SIZE_BYTES 9, FILENAME_PATTERN '../x')", olap.ProgrammingError, "not of a"),
        ("'f.xlsx'", olap.NotSupportedError, "xlsx"),
        ("'f.csv.bz2'", olap.NotSupportedError, "bz2"),
        ("'f.parquet' (FIELD_IDS 'auto')", olap.NotSupportedError, "FIELD_IDS"),
        ("'missing/f.csv'", olap.OperationalError, "No such file"),
        ("'.'", olap.OperationalError, "directory"),
        ("''", olap.ProgrammingError, "empty"),
    ],
)
def test_refusals(con, rest, error, message):
    with pytest.raises(error, match=message):
        con.execute(f"COPY (SELECT 1 AS a) TO {rest}")
    assert not list(Path().iterdir())


def test_paths_and_options_can_be_parameters(con):
    con.execute("CREATE TABLE t (a INTEGER, b VARCHAR DEFAULT 'none', c INTEGER)")
    con.execute("COPY (SELECT ? AS c, 2 AS a) TO ? (DELIMITER ?)", [1, "f.txt", ";"])
    con.execute("COPY t (c, a) FROM $path (DELIMITER ';', HEADER)", {"path": "f.txt"})
    con.execute("COPY t (b, a) TO ('g' || '.csv')")
    assert Path("g.csv").read_text() == "b,a\nnone,2\n"


def test_a_bad_row_is_named_and_nothing_is_loaded(con):
    Path("in.csv").write_text("id,amount\n1,2.50\n2,much\n")
    con.execute("CREATE TABLE t (id INTEGER, amount DECIMAL(9, 2))")
    with pytest.raises(olap.DataError, match=r"(?s)(?=.*in\.csv)(?=.*line 3)(?=.*amount)"):
        con.execute("COPY t FROM 'in.csv'")
    assert con.execute("FROM t").fetchall() == []


@pytest.mark.parametrize("ending", ["csv", "json", "parquet"])
def test_states_and_types_of_clickhouse(ending):
    columns = "(d DateTime('Asia/Tokyo'), e Enum8('a' = 3), n Int8, s AggregateFunction(sum, Int8))"
    with olap.connect(dialect="clickhouse") as con:
        con.execute(f"CREATE TABLE t {columns} ENGINE = MergeTree ORDER BY n")
        con.execute("INSERT INTO t SELECT '2024-01-01 09:00:00', 'a', 1, sumState(toInt8(4))")
        con.execute(f"COPY t TO 'f.{ending}'; COPY t FROM 'f.{ending}'")
        found = con.execute("SELECT toString(d), e, sumMerge(s) FROM t GROUP BY d, e").fetchall()
    assert found == [("2024-01-01 09:00:00", "a", 8)]


@pytest.mark.parametrize(
    ("style", "expected"),
    [
        ("csv", b'n,s\n0,""\n1,\n'),
        ("tsv", b'n\ts\n0\t""\n1\t\n'),
        ("json", b'[\n\t{"n":0,"s":""},\n\t{"n":1,"s":null}\n]\n'),
        ("jsonl", b'{"n":0,"s":""}\n{"n":1,"s":null}\n'),
    ],
)
def test_printing(con, style, expected):
    rows = con.sql("SELECT 0 AS n, '' AS s UNION ALL SELECT 1, NULL")._rows
    print_rows(rows, con._session.runner, STYLES[style], out := io.BytesIO())
    assert out.getvalue() == expected


def test_a_row_group_may_be_larger_than_its_rows_were(con, tmp_path):
    rows = "SELECT (hash(i) % 30000)::SMALLINT AS n FROM range(100000) r(i)"
    con.execute(f"COPY ({rows}) TO '{tmp_path}/n.parquet' (COMPRESSION uncompressed)")
    assert (tmp_path / "n.parquet").stat().st_size > 400_000
    assert pq.read_table(tmp_path / "n.parquet") == con.sql(rows).to_arrow_table()


def test_little_memory_affords_parquet_one_thread(tmp_path, monkeypatch):
    threads, encode = set(), ParquetEncoding.encode

    def noting(encoding, rows):
        threads.add(threading.get_ident())
        return encode(encoding, rows)

    monkeypatch.setattr(ParquetEncoding, "encode", noting)
    with olap.connect(config={"memory_limit": "100MB", "threads": 4}) as con:
        con.execute(f"COPY (FROM range(50000)) TO '{tmp_path}/n.parquet' (ROW_GROUP_SIZE 2048)")
    assert len(threads) == 1
    assert pq.read_table(tmp_path / "n.parquet").column(0).to_pylist() == list(range(50000))
