"""Indexes as parts have them: missing, damaged, merged, reopened, and dropped from memory."""

import re

import pytest

import olap
from olap._kernels.block_cache import cache_of
from olap.storage.parts import decoded
from olap.storage.parts import writer as part_writer

TABLE = """
CREATE TABLE t (k VARCHAR, s VARCHAR, p VARCHAR, INDEX i s TYPE bloom_filter(0.001))
ENGINE = MergeTree PARTITION BY p ORDER BY k SETTINGS index_granularity = 100
"""
ROWS = """
INSERT INTO t SELECT 'a long key ' || (10000 + range), 'a long text ' || range, 'a long name'
FROM range({}, {})
"""
BY_KEY = "k = 'a long key 10250'"
BY_FILTER = "s = 'a long text 250'"


def granules(con, where):
    """Those that are left to read, which must have the one row that is looked for."""
    query = f"SELECT k FROM t WHERE {where} AND p = 'a long name'"
    assert con.execute(query).fetchall() == [("a long key 10250",)]
    plan = con.execute(f"EXPLAIN {query}").fetchone()[1]
    return int(re.findall(r"(\d+)/\d+ granules", plan)[-1])


@pytest.fixture
def folder(tmp_path):
    with olap.connect(tmp_path / "db") as con:
        con.execute(TABLE)
        con.execute(ROWS.format(0, 10_000))
    return tmp_path / "db"


def test_a_part_without_sections_is_read_whole_until_it_is_merged(con, monkeypatch):
    con.execute(TABLE)
    with monkeypatch.context() as patch:
        patch.setattr(part_writer, "index_builders", lambda schema: [])
        con.execute(ROWS.format(0, 1000))
    assert granules(con, BY_KEY) == granules(con, BY_FILTER) == 10
    assert con.execute("SELECT max(k) FROM t").fetchall() == [("a long key 10999",)]
    con.execute(ROWS.format(1000, 2000))
    con.execute("OPTIMIZE TABLE t FINAL")
    assert granules(con, BY_KEY) == granules(con, BY_FILTER) == 1


def test_indexes_work_after_reopening_and_renaming(folder):
    with olap.connect(folder) as con:
        con.execute("ALTER TABLE t RENAME COLUMN s TO text")
        assert granules(con, BY_KEY) == granules(con, "text = 'a long text 250'") == 1


@pytest.mark.parametrize("room", [1, 20_000])
def test_indexes_that_were_dropped_from_memory_are_read_again(folder, monkeypatch, room):
    with olap.connect(folder) as con:
        budget = con._session.namespace.database.budget
        monkeypatch.setattr(decoded, "_SHARE", budget.limit // room)
        assert [granules(con, where) for where in (BY_KEY, BY_FILTER) * 2] == [1] * 4
        assert budget.used - cache_of(budget).size <= room


def test_decoded_indexes_count_against_the_memory_limit_while_their_part_lives(folder):
    with olap.connect(folder) as con:
        budget = con._session.namespace.database.budget
        granules(con, BY_FILTER)
        assert budget.used - cache_of(budget).size > 10_000  # a byte for each row
        con.execute("TRUNCATE t; CHECKPOINT")
        assert budget.used == 0


def test_a_damaged_index_is_an_error(folder):
    (file,) = (path for path in folder.rglob("*part") if path.is_file())
    stored = file.read_bytes()
    file.write_bytes(stored.replace(b"key 10200a long key", b"key 10299a long key"))
    with olap.connect(folder) as con, pytest.raises(olap.DataError, match=file.name):
        granules(con, BY_KEY)


@pytest.mark.parametrize(
    ("rule", "query"),
    [
        ("partition_pruning", "FROM t WHERE p = 'a long nap'"),
        ("primary_key", f"FROM t WHERE {BY_KEY}"),
        ("column_ranges", "FROM t WHERE s IS NULL"),
        ("skip_indexes", f"FROM t WHERE {BY_FILTER}"),
        ("metadata_aggregates", "SELECT count(*), max(k) FROM t"),
    ],
)
def test_switching_a_rule_off_changes_the_plan_and_not_the_answer(con, rule, query):
    con.execute(TABLE)
    con.execute(ROWS.format(0, 1000))
    plan, rows = (con.execute(each).fetchall() for each in (f"EXPLAIN {query}", query))
    con.execute(f"SET disabled_optimizers = '{rule}'")
    assert con.execute(f"EXPLAIN {query}").fetchall() != plan
    assert con.execute(query).fetchall() == rows
