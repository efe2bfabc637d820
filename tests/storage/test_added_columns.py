"""A new column with one value for all rows leaves the files of the others as they are."""

import pytest
from merge_cases import rows

import olap

FILL = """
    CREATE TABLE t (k BIGINT, s VARCHAR, INDEX by_s s TYPE bloom_filter) ORDER BY k
    SETTINGS index_granularity = 1000, min_bytes_for_wide_part = {};
    INSERT INTO t SELECT i, md5(i::VARCHAR) FROM range(4321) r(i);
    INSERT INTO t VALUES (5000, 'inline');
    DELETE FROM t WHERE k % 10 = 1
"""
CONSTANTS = {
    "a INTEGER NOT NULL DEFAULT 6 * 7": "42",
    "b VARCHAR DEFAULT repeat('long ', 9)": "repeat('long ', 9)",
    "c STRUCT(x INTEGER[]) DEFAULT {'x': [1, NULL]}": "{'x': [1, NULL]}",
    "d DECIMAL(20, 2) DEFAULT 1.5": "1.5",
    "e DATE DEFAULT NULL": "NULL",
}


@pytest.mark.parametrize("wide_from", [0, 1 << 20])
@pytest.mark.parametrize("place", ["folder", "memory"])
def test_every_row_has_the_value_before_and_after_a_merge(tmp_path, place, wide_from):
    with olap.connect(tmp_path / "db" if place == "folder" else ":memory:") as con:
        con.execute(FILL.format(wide_from))
        expected = rows(con, f"SELECT *, {', '.join(CONSTANTS.values())} FROM t")
        for definition in CONSTANTS:
            con.execute(f"ALTER TABLE t ADD COLUMN {definition}")
        con.execute("ALTER TABLE t ALTER a SET DEFAULT 1; CHECKPOINT")
        for _ in range(2):
            assert rows(con, "FROM t") == expected
            summary = rows(con, "SELECT count(a), min(a), count(e) FROM t WHERE a = 42")
            assert summary == [(len(expected), 42, 0)]
            assert rows(con, "SELECT len(c.x), k FROM t WHERE s = md5('4320')") == [(2, 4320)]
            con.execute("OPTIMIZE TABLE t FINAL")


def test_the_old_files_are_kept_and_a_rollback_leaves_them(tmp_path):
    def files():
        return {path.stat().st_ino for path in (tmp_path / "db" / "parts").glob("*/*")}

    with olap.connect(tmp_path / "db") as con:
        con.execute(FILL.format(0))
        before = files()
        con.execute("BEGIN; ALTER TABLE t ADD a INTEGER NOT NULL DEFAULT 1; ROLLBACK")
        assert files() == before
        con.execute("ALTER TABLE t ADD a INTEGER NOT NULL DEFAULT 2; CHECKPOINT")
        assert files() > before
    with olap.connect(tmp_path / "db") as con:
        assert rows(con, "SELECT DISTINCT a FROM t") == [(2,)]


def test_other_defaults_are_computed_and_checked_for_each_row():
    with olap.connect() as con:
        con.execute(FILL.format(0))
        con.execute("ALTER TABLE t ADD r DOUBLE DEFAULT random()")
        assert rows(con, "SELECT count(DISTINCT r) = count(*) FROM t") == [(True,)]
        for refused in ("INTEGER NOT NULL", "INTEGER DEFAULT 0 CHECK (n > 0)"):
            with pytest.raises(olap.IntegrityError):
                con.execute(f"ALTER TABLE t ADD n {refused}")
