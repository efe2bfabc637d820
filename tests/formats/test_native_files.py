"""Native files as tables, and in COPY."""

from pathlib import Path

import pytest

import olap

SAMPLES = Path(__file__).parent / "native_samples"


@pytest.fixture(autouse=True)
def _in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def rows(con, sql):
    return con.execute(sql).fetchall()


def test_a_file_of_clickhouse_is_read_and_written_again():
    with olap.connect(dialect="clickhouse") as con:
        con.execute((SAMPLES / "every_type.sql").read_text("utf-8"))
        wanted = rows(con, "SELECT * FROM every_type")
        zoned = "toTimeZone(zoned, 'Asia/Tokyo') AS zoned"  # which ClickHouse wrote without it
        path = SAMPLES / "every_type.native"
        assert rows(con, f"SELECT * REPLACE ({zoned}) FROM '{path}'") == wanted
        con.execute("COPY every_type TO 'again.native'")
        con.execute("COPY every_type FROM 'again.native'")
        assert rows(con, "SELECT * FROM every_type") == wanted * 2


@pytest.mark.parametrize("path", ["t.native", "t.native.zst", "t.native.gz"])
def test_many_blocks_keep_their_order(con, path):
    query = "SELECT range AS n, nullif('row ' || range, 'row 7') AS s FROM range(150000)"
    con.execute(f"COPY ({query}) TO '{path}'")
    assert con.execute(f"FROM '{path}'").to_arrow_table() == con.execute(query).to_arrow_table()
    assert rows(con, f"SELECT count(*), count(s) FROM '{path}'") == [(150_000, 149_999)]


def test_the_types_that_clickhouse_lacks_load_back(con):
    con.execute(r"""
        SET TimeZone = 'Asia/Tokyo';
        CREATE TABLE t AS SELECT
            TIME '24:00:00' AS a, TIMETZ '01:02:03.4+05:30' AS b,
            INTERVAL '-1 month 2 days 3 us' AS c, '\xFF\x00'::BLOB AS d,
            ['\x5Cx41'::BLOB] AS e, 'y'::ENUM('x', 'y') AS f, [1, 2]::INT[2] AS g,
            TIMESTAMPTZ '1900-01-01 00:00:00.5+00' AS h, DATE '0001-01-01' AS i,
            TIMESTAMP_S '1500-01-01' AS j, {'k': [TIME '01:00:00', NULL]} AS k, sumState(3) AS l;
        COPY t TO 't.data' (FORMAT native);
        COPY t FROM 't.data' (FORMAT native);
    """)
    first, second = rows(con, "SELECT COLUMNS(* EXCLUDE l)::VARCHAR, finalizeAggregation(l) FROM t")
    assert first == second


def test_bytes_are_read_only_as_blobs(con):
    con.execute(r"COPY (SELECT 1 AS n, '\xFF'::BLOB AS b) TO 't.native'")
    assert rows(con, "SELECT n FROM 't.native'") == [(1,)]
    with pytest.raises(olap.DataError, match=r"not UTF-8. Give blobs = \['b'\]"):
        rows(con, "FROM 't.native'")
    assert rows(con, "FROM read_native('t.native', blobs = ['B'])") == [(1, b"\xff")]
    with pytest.raises(olap.ProgrammingError, match="not a column"):
        rows(con, "FROM read_native('t.native', blobs = ['c'])")
    con.execute("CREATE TABLE mixed (n INT, b STRUCT(x BLOB, y VARCHAR))")
    with pytest.raises(olap.NotSupportedError, match="both text and bytes"):
        con.execute("COPY mixed FROM 't.native'")


def test_a_file_without_rows_has_its_columns(con):
    con.execute("COPY (SELECT 1 AS n WHERE false) TO 't.native'")
    assert [row[:2] for row in rows(con, "DESCRIBE FROM 't.native'")] == [("n", "INTEGER")]
    assert rows(con, "FROM 't.native'") == []


def test_the_empty_files_of_clickhouse_are_passed_over(con):
    Path("a.native").touch()
    with pytest.raises(olap.DataError, match="has no columns"):
        rows(con, "FROM 'a.native'")
    con.execute("COPY (SELECT 1 AS n) TO 'b.native'")
    assert rows(con, "FROM '*.native'") == [(1,)]


def test_partitions(con):
    query = "SELECT range AS n, range % 2 AS odd FROM range(4)"
    con.execute(f"COPY ({query}) TO 'out' (FORMAT native, COMPRESSION zstd, PARTITION_BY (odd))")
    assert rows(con, "SELECT n FROM 'out/*/*.native.zst' WHERE odd = 1") == [(1,), (3,)]


def test_a_null_list_leaves_no_file(con):
    with pytest.raises(olap.DataError, match=r'column "v": there is a NULL, which Array'):
        con.execute("COPY (SELECT NULL::INT[] AS v) TO 't.native'")
    assert not list(Path().iterdir())


def test_a_damaged_file_is_named(con):
    con.execute("COPY (SELECT 1 AS n) TO 'a.native'; COPY (SELECT 'x' AS n) TO 'b.native'")
    a, b = Path("a.native").read_bytes(), Path("b.native").read_bytes()
    for data, complaint in [(a + a[:-1], "cut short"), (a + b, "other columns")]:
        Path("bad.native").write_bytes(data)
        with pytest.raises(olap.DataError, match=f"bad.native.*{complaint}"):
            rows(con, "FROM 'bad.native'")
