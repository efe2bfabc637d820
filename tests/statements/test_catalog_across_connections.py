"""Schemas, types, macros, sequences and settings, as other connections and processes see them."""

import multiprocessing
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

import olap


def value(con, sql):
    return con.execute(sql).fetchone()[0]


def test_objects_are_transactional_and_durable(tmp_path):
    with olap.connect(tmp_path) as con, olap.connect(tmp_path) as other:
        con.execute(
            "BEGIN; CREATE SCHEMA s; CREATE TYPE s.mood AS ENUM ('sad', 'ok');"
            "CREATE MACRO s.next(m) AS enum_code(m::s.mood) + nextval('s.n');"
            "CREATE SEQUENCE s.n START 10; SELECT nextval('s.n')"
        )
        with pytest.raises(olap.ProgrammingError, match="no sequence"):
            other.execute("SELECT nextval('s.n')")
        con.commit()
        assert value(other, "SELECT s.next('ok')") == 12
    with olap.connect(tmp_path) as con:
        assert value(con, "SELECT s.next('sad')") == 12
    with pytest.raises(olap.ProgrammingError, match="read_only"):
        olap.connect(tmp_path, read_only=True).execute("SELECT nextval('s.n')")


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("DROP SCHEMA s", "CREATE TABLE s.t (a INTEGER)"),
        ("CREATE TABLE s.t (a INTEGER)", "DROP SCHEMA s CASCADE"),
        ("CREATE MACRO f() AS 1", "CREATE MACRO F() AS 2"),
    ],
)
def test_the_second_of_two_that_clash_fails(con, first, second):
    other = con.execute("CREATE SCHEMA s") and con.cursor()
    other.execute(f"BEGIN; {second}")
    con.execute(first)
    with pytest.raises(olap.OperationalError, match="conflict"):
        other.commit()


def test_drawing_conflicts_with_nothing(con):
    con.execute("CREATE SEQUENCE n; BEGIN; SELECT nextval('n')")
    assert value(con.cursor(), "SELECT nextval('n')") == 2
    con.execute("DROP SEQUENCE n; COMMIT; CREATE SEQUENCE n")
    assert value(con, "SELECT nextval('n')") == 1


DRAWER = """
import os, sys, olap
con = olap.connect(sys.argv[1])
for rows in [1, 3, 40_000] * 4:
    con.execute("INSERT INTO drawn SELECT nextval('n') FROM range(?)", [rows])
os._exit(0)  # as in a crash, nothing is given back
"""


def test_no_value_comes_twice_from_threads_processes_or_a_crash(tmp_path):
    with olap.connect(tmp_path) as con:
        con.execute("CREATE SEQUENCE n; CREATE TABLE drawn (n BIGINT)")
        children = [subprocess.Popen([sys.executable, "-c", DRAWER, tmp_path]) for _ in range(2)]
        insert = "INSERT INTO drawn SELECT nextval('n') FROM range(5000)"
        with ThreadPoolExecutor(2) as pool:
            list(pool.map(lambda _: con.cursor().execute(insert), range(20)))
        assert [child.wait() for child in children] == [0, 0]
        con.execute(insert)
        total = 2 * 4 * 40_004 + 21 * 5000
        assert con.execute("SELECT count(*), count(DISTINCT n) FROM drawn").fetchone() == (
            total,
            total,
        )


def test_a_forked_child_does_not_use_its_parents_reserve(tmp_path):
    with olap.connect(tmp_path) as con:
        con.execute("CREATE SEQUENCE n; CREATE TABLE drawn AS SELECT 0 AS n")
        insert = "INSERT INTO drawn SELECT nextval('n') FROM range(?)"
        con.execute(insert, [50_000])
        child = multiprocessing.get_context("fork").Process(target=con.execute, args=(insert, [9]))
        child.start()
        child.join()
        con.execute(insert, [9])
        assert value(con, "SELECT count(DISTINCT n) FROM drawn") == 1 + 50_000 + 2 * 9


def test_a_bulk_load_leaves_no_gap_for_the_next_script(tmp_path):
    with olap.connect(tmp_path) as con:
        con.execute("CREATE SEQUENCE n")
        assert value(con, "SELECT max(nextval('n')) FROM range(200000)") == 200_000
    with olap.connect(tmp_path) as con:
        assert value(con, "SELECT nextval('n')") == 200_001


def test_attached_databases(tmp_path):
    with olap.connect(tmp_path / "archive.db") as archive:
        archive.execute("CREATE TABLE t AS SELECT 1 AS a; CREATE VIEW v AS FROM t")
    with olap.connect() as con:
        con.execute(f"ATTACH '{tmp_path}/archive.db' (READ_ONLY); ATTACH ':memory:' AS scratch")
        con.execute("CREATE TABLE t AS SELECT 2 AS a; CREATE TABLE scratch.t AS FROM archive.t")
        assert value(con.cursor(), "FROM archive.v") == 1
        assert con.execute("SHOW DATABASES").fetchall() == [("archive",), ("memory",), ("scratch",)]
        for wrong, complaint in {
            "INSERT INTO archive.t VALUES (3)": "read_only",
            f"ATTACH '{tmp_path}/archive.db' AS again": "already attached",
            "USE scratch; DETACH scratch": "current database",
            "BEGIN; DELETE FROM t; DELETE FROM memory.t": "writes to one database",
        }.items():
            with pytest.raises(olap.ProgrammingError, match=complaint):
                con.execute(wrong)
        con.execute("CREATE TEMP TABLE kept AS SELECT 1; COMMIT; USE memory")
        assert value(con, "SELECT (SELECT count(*) FROM scratch.t) + a FROM t") == 2
        con.execute("DETACH archive; DETACH DATABASE IF EXISTS archive")
        with pytest.raises(olap.ProgrammingError, match="no table"):
            con.execute("FROM archive.t")


def test_a_read_only_connection_attaches_read_only(tmp_path):
    for name in "ab":
        olap.connect(tmp_path / name).close()
    with olap.connect(tmp_path / "a", read_only=True) as con:
        with pytest.raises(olap.ProgrammingError, match="read_only"):
            con.execute(f"ATTACH '{tmp_path}/b'; CREATE SCHEMA b.s")
        con.execute(f"DETACH b; ATTACH '{tmp_path}/b' (READ_WRITE); CREATE SCHEMA b.s")
        assert value(con, "SELECT count(*) FROM duckdb_schemas()") == 3


def test_the_time_zone_is_the_connections_own(monkeypatch):
    monkeypatch.setenv("TZ", "America/Lima")
    zone = "SELECT current_setting('TimeZone')"
    assert value(olap.connect(), zone) == "America/Lima"
    con = olap.connect(config={"TimeZone": "Asia/Tokyo"})
    con.execute("SET TimeZone = 'Europe/Paris'; CREATE TABLE t AS SELECT now() AS at")
    assert value(con.cursor(), zone) == "Asia/Tokyo"
    waiting = con.sql("SELECT t.at, timezone_hour(TIMESTAMPTZ '2024-01-01') FROM t")
    con.execute("RESET TimeZone")
    moment, hours = waiting.fetchone()
    assert (str(moment.tzinfo), hours, value(con, zone)) == ("Europe/Paris", 1, "Asia/Tokyo")


def test_stored_rows_follow_the_zone_of_their_definition(con):
    con.execute(
        "SET TimeZone = 'Asia/Tokyo'; CREATE TABLE t (ts TIMESTAMPTZ) PARTITION BY ts::DATE;"
        "CREATE MATERIALIZED VIEW days AS SELECT ts::DATE::VARCHAR AS day FROM t;"
        "SET TimeZone = 'UTC'; INSERT INTO t VALUES ('2024-01-01 20:00:00+00')"
    )
    assert value(con, "FROM days") == "2024-01-02"
    assert value(con, "SELECT partition FROM system.parts WHERE \"table\" = 't'") == "2024-01-02"
    assert value(con, "SELECT count(*) FROM t WHERE ts::DATE = '2024-01-01'") == 1


def test_now_is_when_the_transaction_began(con):
    con.begin()
    assert value(con, "SELECT now()") == value(con, "SELECT now()")
