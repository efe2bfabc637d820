"""Merges that nobody asked for keep parts few, and never get in a statement's way."""

import logging
import os
import subprocess
import sys
import threading
from contextlib import suppress

import pytest
from merge_cases import part_ids, part_rows, rows, settle

import olap
from olap.statements import maintenance
from olap.statements.merge_rounds import Rounds
from olap.storage.merges.selector import CROWDED
from olap.storage.merges.writing import PartMerge

MEDIUM = "INSERT INTO t SELECT i FROM range(10000) r(i)"  # too large to merge after a commit


@pytest.fixture(params=["memory", "folder"])
def con(request, tmp_path):
    with olap.connect(tmp_path if request.param == "folder" else ":memory:") as connection:
        yield connection


@pytest.fixture
def stalled(monkeypatch):
    """Set once the background is in a merge, which then lasts until it is stopped."""
    started, run = threading.Event(), Rounds._run

    def endless(rounds, query):
        while threading.current_thread().name == "olap merges":
            started.set()
            run(rounds, query)
        return run(rounds, query)

    monkeypatch.setattr(Rounds, "_run", endless)
    return started


def fill(con, insert, times=8):
    for n in range(times):
        con.execute(insert.format(n=n))


def test_tiny_inserts_are_merged_without_a_thread(con, monkeypatch):
    monkeypatch.setattr(maintenance.Maintenance, "_enqueue", lambda *_: pytest.fail("a thread"))
    con.execute("CREATE TABLE t (n INT)")
    fill(con, "INSERT INTO t VALUES ({n})", 40)
    assert len(part_rows(con)) < 8
    assert rows(con, "FROM t") == [(n,) for n in range(40)]


def test_tiny_parts_wait_until_the_table_has_enough_for_a_round(con, monkeypatch):
    monkeypatch.undo()  # of `eager_merges`
    con.execute("CREATE TABLE t (n INT)")
    fill(con, "INSERT INTO t VALUES ({n})", 23)
    assert part_rows(con) == [1] * 23
    fill(con, "INSERT INTO t VALUES ({n})", 1)
    assert part_rows(con) == [24]
    con.execute("CREATE OR REPLACE TABLE t (n INT) ENGINE = MergeTree PARTITION BY n ORDER BY n")
    fill(con, "INSERT INTO t FROM range(4)")
    assert part_rows(con) == [8] * 4


def test_larger_parts_are_merged_in_the_background(con):
    con.execute("CREATE TABLE t (n INT)")
    fill(con, MEDIUM)
    settle()
    assert part_rows(con) == [80_000]


def test_the_background_drops_a_part_that_has_expired(con):
    con.execute("CREATE TABLE t (day DATE) ENGINE = MergeTree PARTITION BY day ORDER BY day")
    con.execute("INSERT INTO t VALUES ('2001-01-01'), ('2999-01-01')")
    con.execute("ALTER TABLE t MODIFY TTL day")
    settle()
    assert rows(con, "SELECT year(day) FROM t") == [(2999,)]


def test_tiny_inserts_do_not_wait_for_a_long_merge(con, stalled):
    con.execute("CREATE TABLE t (n INT)")
    fill(con, MEDIUM)
    assert stalled.wait(30)
    fill(con, "INSERT INTO t VALUES ({n})", 20)
    assert len(part_rows(con)) < 8 + 8


def test_close_finishes_a_short_merge(tmp_path, stalled):
    with olap.connect(tmp_path) as con:
        con.execute("CREATE TABLE t (n INT)")
        fill(con, MEDIUM)
        assert stalled.wait(30)
    with olap.connect(tmp_path) as con:
        assert part_rows(con) == [80_000]


def test_close_gives_up_a_long_merge(tmp_path, stalled):
    with olap.connect(tmp_path) as con:
        con.execute("CREATE TABLE t (n INT)")
        fill(con, "INSERT INTO t SELECT i FROM range(400000) r(i)")
        assert stalled.wait(30)
    with olap.connect(tmp_path) as con:
        assert part_rows(con) == [400_000] * 8


def test_parts_stay_few_if_the_thread_never_gets_to_work(con, monkeypatch):
    monkeypatch.setattr(maintenance.Maintenance, "_enqueue", lambda *_: None)
    con.execute("CREATE TABLE t (n INT)")
    fill(con, MEDIUM, CROWDED + 5)
    assert len(part_rows(con)) <= CROWDED


def test_a_script_may_exit_during_a_merge(tmp_path):
    script = f"""
import olap
con = olap.connect({str(tmp_path)!r})
con.execute("CREATE TABLE t (n INT) ENGINE = MergeTree ORDER BY n")
for _ in range(8):
    con.execute("INSERT INTO t SELECT i FROM range(300000) r(i)")
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, timeout=60)
    assert (done.returncode, done.stderr) == (0, b"")
    with olap.connect(tmp_path) as con:
        assert rows(con, "SELECT count(*) FROM t") == [(2_400_000,)]


def test_a_forked_child_does_not_wait_for_its_parents_merge(tmp_path, stalled):
    with olap.connect(tmp_path) as con:
        con.execute("CREATE TABLE t (n INT)")
        fill(con, MEDIUM)
        assert stalled.wait(30)
        if not (child := os.fork()):
            with suppress(BaseException):
                con.execute("INSERT INTO t VALUES (1)")
                con.close()
                os._exit(0)
            os._exit(1)
        assert os.waitpid(child, 0)[1] == 0
        assert rows(con, "SELECT count(*) FROM t") == [(80_001,)]


def test_a_failing_merge_is_logged_and_loses_nothing(con, monkeypatch, caplog):
    def fail(*_):
        raise olap.OperationalError("the disk is full")

    monkeypatch.setattr(PartMerge, "keeping_rows", fail)
    caplog.set_level(logging.INFO, "olap.merges")
    con.execute("CREATE TABLE t (n INT)")
    fill(con, "INSERT INTO t VALUES ({n})", 10)
    assert rows(con, "FROM t") == [(n,) for n in range(10)]
    assert caplog.text.count("the disk is full") == 1


def test_sums_that_overflow_stay_apart_in_one_part(con):
    con.execute("CREATE TABLE t (k INT, n TINYINT) ENGINE = SummingMergeTree ORDER BY k")
    fill(con, "INSERT INTO t VALUES (1, 100)")
    assert part_rows(con) == [8]


@pytest.mark.parametrize(
    "definition",
    [
        "",
        "ENGINE = MergeTree ORDER BY k",
        "ENGINE = ReplacingMergeTree ORDER BY k",
        "ENGINE = SummingMergeTree ORDER BY k",
        "ENGINE = MergeTree ORDER BY k TTL DATE '2001-01-01' + 900000 * (n % 2)",
    ],
)
def test_a_writer_follows_its_rows_through_merges(con, definition):
    con.execute(f"CREATE TABLE t (k INT, n INT) {definition}")
    writer, bystander = con.cursor(), con.cursor()
    con.execute("INSERT INTO t VALUES (2, 1), (1, 2), (0, 4)")
    con.execute("INSERT INTO t VALUES (1, 3), (2, 6), (0, 7)")
    settle()
    first = part_ids(con)
    writer.execute("BEGIN; DELETE FROM t WHERE n IN (2, 7); UPDATE t SET n = 11 WHERE n = 6")
    fill(con, "INSERT INTO t VALUES (1, 101), (0, 100)", 16)
    assert not first & part_ids(con)
    bystander.execute("BEGIN; FROM t")  # keeps the merges after the commit from removing rows
    writer.execute("COMMIT")
    found = [n for (n,) in rows(con, "SELECT n FROM t ORDER BY n")]
    assert found == [1, 3, 4, 11, *[100] * 16, *[101] * 16]


def test_rows_collapse_once_no_transaction_is_open(con):
    con.execute("CREATE TABLE t (k INT, n INT) ENGINE = SummingMergeTree ORDER BY k")
    other = con.cursor()
    other.execute("BEGIN; FROM t")
    fill(con, "INSERT INTO t VALUES (1, 1)", 8)
    assert part_rows(con) == [8]
    other.execute("COMMIT")
    fill(con, "INSERT INTO t VALUES (1, 1)", 7)
    assert rows(con, "FROM t") == [(1, 15)]


@pytest.mark.parametrize("before", [2, 7])
@pytest.mark.parametrize("engine", ["MergeTree", "ReplacingMergeTree"])
def test_an_optimize_in_a_transaction_outlasts_a_background_merge(con, engine, before):
    con.execute(f"CREATE TABLE t (k INT, n INT) ENGINE = {engine} ORDER BY k")
    insert = "INSERT INTO t VALUES (0, {n}), (1, {n}), (10 + {n}, {n})"
    fill(con, insert, before)
    user = con.cursor()
    user.execute("BEGIN; DELETE FROM t WHERE k = 10; OPTIMIZE TABLE t FINAL")
    user.execute("DELETE FROM t WHERE k = 11")
    sources = part_ids(con)
    fill(con, "INSERT INTO t VALUES (1, 100 + {n}), (100 + {n}, 0), (200 + {n}, 0)", 12)
    assert not sources & part_ids(con)
    user.execute("COMMIT")
    collapses = engine != "MergeTree"
    assert rows(con, "SELECT count(*) FROM t WHERE k = 0") == [(1 if collapses else before,)]
    assert rows(con, "SELECT count(*) FROM t WHERE k >= 10") == [(before - 2 + 24,)]
    con.execute("OPTIMIZE TABLE t FINAL")
    in_order = [(n,) for n in (*range(before), *range(100, 112))]
    assert rows(con, "SELECT n FROM t WHERE k = 1") == (in_order[-1:] if collapses else in_order)


def test_a_merged_part_brings_no_new_unique_keys(con):
    con.execute("CREATE TABLE t (k INT PRIMARY KEY, n INT); INSERT INTO t VALUES (-1, 0), (-2, 0)")
    writer = con.cursor()
    writer.execute("BEGIN; DELETE FROM t WHERE k = -1; INSERT INTO t VALUES (-1, 1)")
    fill(con, "INSERT INTO t VALUES ({n}, 0)")
    writer.execute("COMMIT")
    assert rows(con, "FROM t WHERE k < 0 ORDER BY k") == [(-2, 0), (-1, 1)]


def test_two_updates_of_one_row_conflict_across_a_merge(con):
    con.execute(
        "CREATE TABLE t (n INT) ENGINE = MergeTree ORDER BY n; INSERT INTO t VALUES (1), (2)"
    )
    writer = con.cursor()
    writer.execute("BEGIN; UPDATE t SET n = 10 WHERE n = 1")
    con.execute("UPDATE t SET n = 20 WHERE n = 1; OPTIMIZE TABLE t")
    with pytest.raises(olap.OperationalError, match="conflict"):
        writer.execute("COMMIT")
    assert rows(con, "FROM t") == [(2,), (20,)]


def test_optimize_starts_again_if_rows_are_deleted_under_it(con, monkeypatch):
    con.execute("CREATE TABLE t AS FROM range(3) r(n); INSERT INTO t VALUES (3)")
    keeping_rows = PartMerge.keeping_rows

    def disturbed(merge, sections):
        con.cursor().execute("DELETE FROM t WHERE n = 1")
        return keeping_rows(merge, sections)

    monkeypatch.setattr(PartMerge, "keeping_rows", disturbed)
    con.execute("OPTIMIZE TABLE t")
    assert (rows(con, "FROM t"), part_rows(con)) == ([(0,), (2,), (3,)], [3])


def test_a_reader_cannot_optimize(tmp_path):
    with olap.connect(tmp_path) as con:
        con.execute("CREATE TABLE t (n INT)")
    with olap.connect(tmp_path, read_only=True) as con, pytest.raises(olap.ProgrammingError):
        con.execute("OPTIMIZE TABLE t")
