"""Inserts that wait in the coordinator's folder."""

import signal
import subprocess
import sys
import time

import pytest

import olap
from olap.cluster import inserting
from olap.cluster.queueing.dispatcher import Dispatcher

QUEUED = {"distributed_foreground_insert": False}
QUEUE = """SELECT "table", shard_num, data_files, broken_data_files
           FROM system.distribution_queue ORDER BY shard_num"""
# It is killed when a shard has stored the fourth block, whose file is still there.
DYING = """
import os, sys, threading, olap
from olap.cluster.queueing import dispatcher, folder
from olap.cluster import inserting
inserting.BLOCK_BYTES = 1
is_full, remove, sent = threading.Event(), folder.Queued.remove, []
def dying(queued):
    is_full.wait()
    sent.append(queued)
    os.kill(os.getpid(), 9) if len(sent) == 4 else remove(queued)
folder.Queued.remove = dying
con = olap.connect(sys.argv[1], cluster=sys.argv[2], config={"insert_distributed_sync": 0})
for _ in range(10):
    con.execute("INSERT INTO d FROM range(1, 31)")
def finish(self, staged, lane):
    is_full.set()
    threading.Event().wait()
folder.QueueFolder._publish = finish
con.execute("INSERT INTO d VALUES (1000)")
"""


@pytest.fixture(autouse=True)
def _tables(coordinator):
    coordinator.execute("""
        CREATE TABLE own ON CLUSTER default (k BIGINT, CONSTRAINT positive CHECK (k > 0));
        CREATE TABLE d ON CLUSTER default (k BIGINT) ENGINE = Distributed(default, '', own, k)""")


@pytest.fixture
def unhurried(client, tmp_path, monkeypatch):
    """A connection that sends nothing unasked."""
    monkeypatch.setattr(Dispatcher, "_work", lambda self: None)
    with olap.connect(tmp_path, cluster=client, config=QUEUED) as con:
        yield con


def keys(con):
    return [key for (key,) in con.execute("FROM d ORDER BY k").fetchall()]


def test_rows_wait_until_a_flush_or_a_statement_on_the_cluster(unhurried):
    unhurried.execute("INSERT INTO d VALUES (1), (2); INSERT INTO d VALUES (1)")
    unhurried.execute("INSERT INTO d SETTINGS distributed_foreground_insert = 1 VALUES (9)")
    assert unhurried.execute(QUEUE).fetchall() == [("d", 2, 2, 0), ("d", 3, 1, 0)]
    assert keys(unhurried) == [9]
    unhurried.execute("SYSTEM FLUSH DISTRIBUTED d")
    assert (keys(unhurried), unhurried.execute(QUEUE).fetchall()) == ([1, 1, 2, 9], [])
    unhurried.execute("INSERT INTO d VALUES (3); TRUNCATE own ON CLUSTER default")
    unhurried.execute("SYSTEM FLUSH DISTRIBUTED d")
    assert keys(unhurried) == []


def test_an_insert_that_fails_late_queues_nothing(unhurried, tmp_path, monkeypatch):
    monkeypatch.setattr(inserting, "BLOCK_BYTES", 1)
    values = "CASE WHEN range < 400000 THEN '1' ELSE 'x' END::BIGINT"
    with pytest.raises(olap.DataError):
        unhurried.execute(f"INSERT INTO d SELECT {values} FROM range(400001)")
    assert not list(tmp_path.rglob("*.block"))


def test_a_refused_or_damaged_block_is_kept_and_holds_up_no_other(unhurried, tmp_path):
    unhurried.execute(
        "INSERT INTO d VALUES (-3); INSERT INTO d VALUES (6); INSERT INTO d VALUES (3)"
    )
    damaged = sorted(tmp_path.rglob("*.block"))[1]
    damaged.write_bytes(damaged.read_bytes().replace(b"\6\0\0\0\0\0\0\0", b"\11" + bytes(7)))
    with pytest.raises(olap.IntegrityError, match=r"are kept.*positive.*\.broken"):
        unhurried.execute("SYSTEM FLUSH DISTRIBUTED d")
    assert (keys(unhurried), unhurried.execute(QUEUE).fetchall()) == ([3], [("d", 1, 0, 2)])
    unhurried.execute("ALTER TABLE own ON CLUSTER default DROP CONSTRAINT positive")
    with pytest.raises(olap.DataError, match="damaged"):
        unhurried.execute("SYSTEM FLUSH DISTRIBUTED d")
    assert keys(unhurried) == [-3, 3]


def test_a_killed_coordinators_queue_is_sent_once_by_the_next(client, tmp_path):
    command = [sys.executable, "-c", DYING, tmp_path, client.scheduler.address]
    assert subprocess.run(command, timeout=100).returncode == -signal.SIGKILL
    assert len(list(tmp_path.rglob("*.block"))) == 30 - 3 + 1
    with olap.connect(tmp_path, cluster=client) as con, olap.connect(tmp_path, cluster=client):
        deadline = time.monotonic() + 60
        while con.execute(QUEUE).fetchall():
            assert time.monotonic() < deadline
            time.sleep(0.1)
        assert keys(con) == sorted([*range(1, 31)] * 10)
    assert not list(tmp_path.rglob("*.block"))
