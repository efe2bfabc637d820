"""What connections see of each other's tables, and what a write that stops leaves behind."""

from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
import pytest

import olap


@pytest.fixture
def folder(tmp_path: Path) -> Path:
    return tmp_path / "db"


@pytest.fixture
def pair(folder: Path) -> Iterator[tuple[olap.Connection, olap.Connection]]:
    with olap.connect(folder) as first, olap.connect(folder) as second:
        first.execute("CREATE TABLE t (k INT PRIMARY KEY, v INT); INSERT INTO t VALUES (1, 0)")
        yield first, second


def rows(con: olap.Connection, sql: str) -> list[tuple[object, ...]]:
    return con.execute(sql).fetchall()


def disk_bytes(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def test_tables_and_views_last_and_temporary_ones_do_not(folder: Path) -> None:
    with olap.connect(folder) as con:
        con.execute("""
            CREATE TABLE t (a INT DEFAULT 4 CHECK (a > 0)); INSERT INTO t DEFAULT VALUES;
            CREATE VIEW v (twice) AS (SELECT 2 * a FROM t) UNION ALL (SELECT 0) -- the end
            ; CREATE TEMP TABLE scratch AS SELECT 1""")
        assert rows(con.cursor(), "SHOW TABLES") == [("t",), ("v",)]
    with olap.connect(folder) as con:
        assert rows(con, "SHOW TABLES") == [("t",), ("v",)]
        assert rows(con, "SELECT twice FROM v") == [(8,), (0,)]
        with pytest.raises(olap.IntegrityError):
            con.execute("INSERT INTO t VALUES (0)")


@pytest.mark.parametrize(
    "sql",
    ["INSERT INTO t VALUES (2)", "DELETE FROM t WHERE false", "DROP TABLE t", "OPTIMIZE TABLE t"],
)
def test_read_only_refuses_all_but_temporary_tables(folder: Path, sql: str) -> None:
    with olap.connect(folder) as con:
        con.execute("CREATE TABLE t AS SELECT 1 AS a")
    with olap.connect(folder, read_only=True) as con:
        with pytest.raises(olap.ProgrammingError, match="read_only"):
            con.execute(sql)
        assert rows(con, "CREATE TEMP TABLE copy AS FROM t; FROM copy") == [(1,)]


def test_a_rollback_covers_temporary_tables(con: olap.Connection) -> None:
    con.execute("CREATE TEMP TABLE a (x INT); BEGIN; INSERT INTO a VALUES (1)")
    con.execute("CREATE TABLE b AS FROM a; ROLLBACK")
    assert rows(con, "SHOW TABLES") == [("a",)]
    assert rows(con, "FROM a") == []


def test_the_second_to_commit_a_key_fails(pair: tuple[olap.Connection, olap.Connection]) -> None:
    first, second = pair
    first.execute("BEGIN; INSERT INTO t VALUES (2, 1), (3, 1)")
    second.execute("INSERT INTO t VALUES (3, 2); OPTIMIZE TABLE t FINAL")
    with pytest.raises(olap.IntegrityError, match=r"\(k = 3\)"):
        first.commit()
    assert rows(first, "FROM t ORDER BY k") == [(1, 0), (3, 2)]


def test_an_updated_row_is_not_its_own_duplicate_after_a_merge(
    pair: tuple[olap.Connection, olap.Connection],
) -> None:
    first, second = pair
    first.execute("BEGIN; UPDATE t SET v = 1")
    second.execute("INSERT INTO t VALUES (2, 2); OPTIMIZE TABLE t FINAL")
    first.commit()
    assert rows(second, "FROM t ORDER BY k") == [(1, 1), (2, 2)]


def test_a_key_that_was_deleted_again_is_no_conflict(
    pair: tuple[olap.Connection, olap.Connection],
) -> None:
    first, second = pair
    first.execute("BEGIN; INSERT INTO t VALUES (2, 1), (3, 1); DELETE FROM t WHERE k = 3")
    second.execute("INSERT INTO t VALUES (3, 2)")
    first.commit()
    assert rows(second, "FROM t ORDER BY k") == [(1, 0), (2, 1), (3, 2)]


def test_a_lazy_result_reads_the_rows_of_when_it_is_fetched(con: olap.Connection) -> None:
    con.execute("CREATE TABLE t AS SELECT 1 AS a")
    factors = pa.table({"factor": [10]})
    result = con.sql("SELECT t.*, a * factor FROM t, factors ORDER BY a")
    del factors
    con.execute("INSERT INTO t VALUES (2)")
    assert result.fetchall() == [(1, 10), (2, 20)]
    con.execute("ALTER TABLE t ADD b INT")
    with pytest.raises(olap.ProgrammingError, match="columns have changed"):
        result.fetchall()


def test_a_waiting_result_keeps_no_files_and_a_running_one_does(folder: Path) -> None:
    with olap.connect(folder) as con:
        con.execute("CREATE TABLE t AS SELECT range * range % 1000003 AS a FROM range(500000)")
        full = disk_bytes(folder)
        waiting = con.sql("SELECT count(*) FROM t")
        running = con.sql("FROM t").to_arrow_reader(1000)
        first = running.read_next_batch()
        con.execute("TRUNCATE t; CHECKPOINT")
        assert first.num_rows + running.read_all().num_rows == 500_000
        del running
        con.execute("CHECKPOINT")
        assert disk_bytes(folder) < full / 4
        assert waiting.fetchall() == [(0,)]


def test_executemany_is_one_insert(con: olap.Connection) -> None:
    con.execute("CREATE TABLE t (a INT NOT NULL, b DATE, c TEXT DEFAULT 'c')")
    insert = "INSERT INTO t VALUES (?, ?, DEFAULT)"
    with pytest.raises(olap.IntegrityError):
        con.executemany(insert, [(1, None), (None, None)])
    result = con.executemany(insert, ((n, "2020-01-01") for n in range(30_000)))
    assert result.fetchall() == [(30_000,)]
    assert rows(con, "SELECT min(a), count(DISTINCT a), count(b), max(c) FROM t") == [
        (0, 30_000, 30_000, "c")
    ]
    assert rows(con, "SELECT count(*) FROM system.parts") == [(1,)]


def test_executemany_with_a_subquery_sees_its_earlier_rows(con: olap.Connection) -> None:
    con.execute("CREATE TABLE t (a INT)")
    con.executemany("INSERT INTO t VALUES (? + (SELECT count(*) FROM t))", [[10], [10]])
    assert rows(con, "FROM t") == [(10,), (11,)]


@pytest.mark.parametrize("keys", ["", "ORDER BY a"])
def test_an_interrupted_load_leaves_nothing(folder: Path, keys: str) -> None:
    with olap.connect(folder, config={"memory_limit": "64MB"}) as con:
        con.execute(f"CREATE TABLE t (a BIGINT) {keys} SETTINGS min_bytes_for_wide_part = 0")
        empty = disk_bytes(folder)
        batch = con.execute("SELECT range * range AS a FROM range(100000)").to_arrow_table()

        def endless() -> Iterator[pa.RecordBatch]:
            for _ in range(20):
                yield from batch.to_batches()
            con.interrupt()
            while True:
                yield from batch.to_batches()

        con.register("source", pa.RecordBatchReader.from_batches(batch.schema, endless()))
        with pytest.raises(olap.OperationalError, match="interrupted"):
            con.execute("INSERT INTO t FROM source")
        assert rows(con, "SELECT count(*) FROM t") == [(0,)]
        assert disk_bytes(folder) == empty


def test_ctrl_c_undoes_only_its_statement(con: olap.Connection) -> None:
    def cut_short() -> Iterator[list[int]]:
        yield [2]
        raise KeyboardInterrupt

    con.execute("BEGIN; CREATE TABLE t AS SELECT 1 AS a")
    with pytest.raises(KeyboardInterrupt):
        con.executemany("INSERT INTO t VALUES (?)", cut_short())
    assert rows(con, "COMMIT; FROM t") == [(1,)]
