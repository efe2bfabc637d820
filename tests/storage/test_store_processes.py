"""One folder and several processes: forked, killed, or without the right to write."""

import multiprocessing
import os
import signal
import sqlite3
import tempfile
import threading
from pathlib import Path

import pytest
from store_cases import (
    committing,
    contents,
    create,
    fill,
    inline_part,
    insert,
    open_reader,
    open_writer,
    part_files,
    table,
)

import olap
from olap.storage.transactions.disk import Disk

FORK = multiprocessing.get_context("fork")
pytestmark = pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")


def start(work, *arguments):
    child = FORK.Process(target=work, args=arguments, daemon=True)
    child.start()
    return child


def exit_code(child):
    child.join(60)
    child.kill()
    return child.exitcode


def test_several_processes_create_one_folder_at_once(tmp_path):
    together = FORK.Barrier(4)

    def work(name):
        for attempt in range(5):
            together.wait(30)
            with committing(open_writer(tmp_path / str(attempt) / "db")) as transaction:
                create(transaction, name)
                insert(transaction, name.encode(), name)

    assert [exit_code(child) for child in [start(work, name) for name in "abcd"]] == [0] * 4
    for attempt in range(5):
        found = open_reader(tmp_path / str(attempt) / "db").begin()
        assert [contents(found, name) for name in "abcd"] == [b"a", b"b", b"c", b"d"]


def test_a_child_leaves_its_parents_pins_and_staged_parts_alone(tmp_path):
    store = open_writer(tmp_path)
    fill(store, b"old")
    parents = store.begin()
    create(parents, "u")
    insert(parents, b"staged", "u")

    def work():
        with pytest.raises(olap.OperationalError, match="forked"):
            parents.commit()
        with committing(store) as transaction:
            transaction.drop("t")
        store.checkpoint()
        store.close()

    assert exit_code(start(work)) == 0
    assert contents(parents) == b"old"
    parents.commit()
    assert list(store.begin().entries) == ["u"]
    assert part_files(tmp_path) == [b"staged"]


def test_a_living_child_holds_none_of_its_parents_locks(tmp_path):
    store, done = open_writer(tmp_path), FORK.Event()
    fill(store, b"old")
    reading = store.begin()
    with store.try_merge_lock("a"):
        child = start(done.wait, 60)
    reading.rollback()
    with store.try_merge_lock("a") as taken, committing(store) as transaction:
        transaction.drop("t")
    assert taken and part_files(tmp_path) == []
    done.set()
    assert exit_code(child) == 0


def test_forks_while_another_thread_commits(tmp_path):
    store, stop = open_writer(tmp_path), threading.Event()
    fill(store)

    def append(rows):
        with committing(store) as transaction:
            transaction.add_part(table(transaction).id, inline_part(rows), "")

    def keep_appending():
        while not stop.is_set():
            append(b"p")

    thread = threading.Thread(target=keep_appending)
    thread.start()
    try:
        assert [exit_code(start(append, b"c")) for _ in range(10)] == [0] * 10
    finally:
        stop.set()
        thread.join()
    assert contents(store.begin()).count(b"c") == 10


def test_a_reader_rolls_back_the_journal_of_a_killed_writer(tmp_path):
    fill(open_writer(tmp_path), b"kept")

    def die_with_the_file_half_written(disk: Disk, catalog: sqlite3.Connection) -> None:
        catalog.execute("PRAGMA cache_size = 1")
        catalog.execute("UPDATE records SET data = zeroblob(100000)")
        os.kill(os.getpid(), signal.SIGKILL)

    def work():
        Disk.commit = die_with_the_file_half_written
        with committing(open_writer(tmp_path)) as transaction:
            insert(transaction, b"lost")

    assert exit_code(start(work)) == -signal.SIGKILL
    assert (tmp_path / "catalog.sqlite-journal").exists()
    assert contents(open_reader(tmp_path).begin()) == b"kept"
    assert part_files(tmp_path) == [b"kept", b"lost"]
    open_writer(tmp_path)
    assert part_files(tmp_path) == [b"kept"]


def test_a_read_only_folder_can_be_read():
    def work(folder):
        if os.getuid() == 0:  # permissions do not hold for root
            os.setuid(65534)
        assert contents(open_reader(folder).begin()) == b"kept"
        transaction = open_writer(folder).begin()
        assert contents(transaction) == b"kept"
        transaction.drop("t")
        with pytest.raises(olap.OperationalError, match="cannot write"):
            transaction.commit()

    with tempfile.TemporaryDirectory() as name:  # unlike tmp_path, any user can get at it
        folder = Path(name)
        fill(open_writer(folder), b"kept")
        for path in [*folder.rglob("*"), folder]:
            path.chmod(0o555 if path.is_dir() else 0o444)
        assert exit_code(start(work, folder)) == 0
