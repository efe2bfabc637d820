"""At every step of a series of statements, a fault loses no commit and leaves none half done."""

import itertools
import shutil

import pytest
from faulty_disks import CrashingDisk, FailingDisk, HastyDisk, restore

import olap
from olap.storage.transactions import store
from olap.storage.transactions.disk import Disk

NOISE = "i, i * i * 2654435761 % 4294967291"  # does not compress, so 5,000 rows are not inline


def noise(rows):
    return [(i, i * i * 2654435761 % 4294967291) for i in rows]


FIRST = noise(range(5000))
THINNED = [row for row in FIRST if row[0] % 100]
UPDATED = [(i, 0 if i < 3 else x) for i, x in THINNED]

# Each statement, with the tables that it leaves.
STEPS = [
    (f"CREATE TABLE t AS SELECT {NOISE} AS x FROM range(5000) r(i)", {"t": FIRST}),
    ("DELETE FROM t WHERE i % 100 = 0", {"t": THINNED}),
    (
        f"""BEGIN;
        CREATE TABLE wide (i BIGINT, x BIGINT) ENGINE = MergeTree ORDER BY i
            SETTINGS min_bytes_for_wide_part = 0;
        INSERT INTO wide SELECT {NOISE} FROM range(9) r(i);
        UPDATE t SET x = 0 WHERE i < 3;
        COMMIT""",
        {"t": UPDATED, "wide": noise(range(9))},
    ),
    ("OPTIMIZE TABLE t FINAL", {"t": UPDATED, "wide": noise(range(9))}),
    (
        """BEGIN;
        CREATE TABLE twin AS t;
        ALTER TABLE twin REPLACE PARTITION tuple() FROM t;
        DROP TABLE wide;
        COMMIT""",
        {"t": UPDATED, "twin": UPDATED},
    ),
    (
        """BEGIN;
        ALTER TABLE t DROP PARTITION ALL;
        ALTER TABLE twin MOVE PARTITION ALL TO TABLE t;
        DROP TABLE twin;
        COMMIT""",
        {"t": UPDATED},
    ),
    ("CHECKPOINT", {"t": UPDATED}),
]
STATES = [{}, *(state for _, state in STEPS)]


@pytest.fixture(autouse=True)
def without_waiting_for_the_drive(monkeypatch):
    monkeypatch.setattr(store, "Disk", HastyDisk)


def tables(con):
    names = [name for (name,) in con.execute("SELECT name FROM system.tables").fetchall()]
    return {name: con.execute(f"FROM {name} ORDER BY i").fetchall() for name in names}


def recovered(folder):
    """The tables, once it is shown that opening the folder left no stray file in it."""
    with olap.connect(folder) as con:
        found = tables(con)
        ((parts,),) = con.execute(
            "SELECT count(*) FROM system.parts WHERE part_type <> 'Inline'"
        ).fetchall()
    assert (len([*folder.glob("parts/*")]), [*folder.glob("staging/*")]) == (parts, [])
    return found


def test_sqlite_syncs_its_commit_as_the_tests_below_assume(tmp_path, monkeypatch):
    settings = set()

    class Watching(Disk):
        def commit(self, catalog):
            query = "SELECT * FROM pragma_synchronous, pragma_journal_mode"
            settings.update(catalog.execute(query))
            super().commit(catalog)

    monkeypatch.setattr(store, "Disk", Watching)
    with olap.connect(tmp_path) as con:
        con.execute("CREATE TABLE t (i INTEGER)")
    assert settings == {(3, "delete")}  # 3 is EXTRA, which syncs the folder too


def test_a_crash_after_any_step(tmp_path, monkeypatch):
    (tmp_path / "live").mkdir()
    disk = CrashingDisk(tmp_path / "live")
    allowed = {}  # for each image, the states that it may hold
    with monkeypatch.context() as patch:
        patch.setattr(store, "Disk", lambda: disk)
        with olap.connect(tmp_path / "live" / "db") as con:
            for (sql, after), before in zip(STEPS, STATES, strict=False):
                con.execute(sql)
                allowed = dict.fromkeys(disk.images, (before, after)) | allowed
                allowed |= dict.fromkeys(disk.images_now(), (after,))
                disk.images.clear()
    disk.close()
    assert len(allowed) > 50
    for image, states in allowed.items():
        restore(image, tmp_path / "image")
        assert recovered(tmp_path / "image" / "db") in states
        shutil.rmtree(tmp_path / "image")


@pytest.mark.parametrize("number", range(len(STEPS)))
def test_a_failure_of_any_step(tmp_path, monkeypatch, number):
    (sql, after), before = STEPS[number], STATES[number]
    start, folder = tmp_path / "start", tmp_path / "db"
    start.mkdir()
    for earlier, _ in STEPS[:number]:
        with olap.connect(start) as con:
            con.execute(earlier)
    for step in itertools.count():
        shutil.copytree(start, folder)
        disk = FailingDisk(step)
        with monkeypatch.context() as patch:
            patch.setattr(store, "Disk", lambda disk=disk: disk)
            run_despite_one_failure(folder, sql, before, after)
        assert recovered(folder) == after
        shutil.rmtree(folder)
        if disk.countdown >= 0:
            break
    assert step > 10


def run_despite_one_failure(folder, sql, before, after):
    try:
        con = olap.connect(folder)
    except olap.OperationalError:
        con = olap.connect(folder)
    with con:
        try:
            con.execute(sql)
        except olap.OperationalError as error:
            assert str(folder) in str(error)
            if "BEGIN" in sql:
                leave_transaction(con)
            if "The commit took effect" in str(error):
                assert tables(con) == after
            else:
                assert tables(con) == before
                con.execute(sql)


def leave_transaction(con):
    try:
        con.execute("ROLLBACK")
    except olap.Error as error:  # a failed COMMIT has ended it already
        assert "transaction" in str(error)
