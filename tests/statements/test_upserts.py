"""Upserts against a model, across processes, and what they read."""

import random
import sqlite3
import subprocess
import sys

import pytest

import olap
from olap.storage.parts.reader import Part

ACTIONS = [
    "ON CONFLICT DO NOTHING",
    "ON CONFLICT (k) DO NOTHING",
    "ON CONFLICT (k) DO UPDATE SET n = n + excluded.n",
    "ON CONFLICT (k) DO UPDATE SET n = excluded.n WHERE excluded.n > t.n",
    "ON CONFLICT (k) DO UPDATE SET k = k + 100",
]


@pytest.mark.parametrize("action", ACTIONS)
@pytest.mark.parametrize("clauses", ["", "ORDER BY k SETTINGS index_granularity = 2"])
def test_executemany_is_one_upsert_after_another(con, action, clauses):
    draw, model = random.Random(action), sqlite3.connect(":memory:")
    second_key = "UNIQUE" if "(k)" not in action else ""
    create = f"CREATE TABLE t (k INT UNIQUE, n INT {second_key})"
    model.execute(create)
    con.execute(f"{create} {clauses}")
    for _ in range(4):
        keys = [None, *range(30)]
        rows = [(draw.choice(keys), draw.choice(keys)) for _ in range(12)]
        if "100" in action:
            rows = rows[:3] + rows[:1]
        for each in (model, con):
            each.execute("DELETE FROM t WHERE k >= 100")
            each.executemany(f"INSERT INTO t VALUES (?, ?) {action}", rows)
        read = "SELECT * FROM t ORDER BY k NULLS LAST, n NULLS LAST"
        assert con.execute(read).fetchall() == model.execute(read).fetchall()


KEYS = {
    "INT": "{} - 50000",
    "DECIMAL(12, 1)": "{} - 50000",
    "VARCHAR": "'customer number ' || (1000000 + {})",
    "DATE": "DATE '1900-01-01' + {}::INT",
}
UPSERT = "INSERT OR REPLACE INTO t {}"
MERGE = "MERGE INTO t USING ({}) USING (k) WHEN MATCHED THEN UPDATE WHEN NOT MATCHED THEN INSERT"


@pytest.mark.parametrize("type_", KEYS)
@pytest.mark.parametrize(
    ("statement", "clauses", "each_end"),
    [(UPSERT, "", 2), (UPSERT, "", 800), (UPSERT, "ORDER BY k", 2), (MERGE, "", 2)],
)
def test_only_granules_that_can_hold_a_key_are_read(
    con, monkeypatch, type_, statement, clauses, each_end
):
    key = f"({KEYS[type_].format('i')})::{type_} AS k"
    con.execute(
        f"CREATE TABLE t (k {type_} PRIMARY KEY, n INT) {clauses} SETTINGS index_granularity = 1000"
    )
    con.execute(f"INSERT INTO t SELECT {key}, 0 FROM range(100000) r(i)")
    rows = f"SELECT {key}, 1 FROM (FROM range({each_end}) UNION ALL {{}}) r(i)"
    rows = rows.format(f"FROM range({100_001 - each_end}, 100001)")
    table_parts = {id_ for (id_,) in con.execute("SELECT uuid FROM system.parts").fetchall()}
    visited, load = set(), Part.load_blocks

    def noting(part, files, column_id, first, *extent):
        blocks = load(part, files, column_id, first, *extent)
        if part.data.id in table_parts:
            visited.update(range(first, first + len(blocks)))
        return blocks

    monkeypatch.setattr(Part, "load_blocks", noting)
    monkeypatch.setattr(Part, "blocks", lambda part, *key, b=Part.blocks: b(uncached(part), *key))
    con.execute(statement.format(rows))
    assert visited == {0, 99}
    assert con.execute("SELECT count(*), sum(n) FROM t").fetchall() == [(100_001, 2 * each_end)]


def uncached(part):
    return part.with_blocks_in(part._cache)


COUNTING = """
import sys, olap
upsert = "INSERT INTO t VALUES (?, 1) ON CONFLICT DO UPDATE SET n = n + 1"
with olap.connect(sys.argv[1]) as con:
    for key in range(15):
        while True:
            try:
                con.execute(upsert, [key])
                break
            except olap.OperationalError:
                pass
"""


def test_processes_that_upsert_the_same_keys_lose_nothing(tmp_path):
    with olap.connect(tmp_path) as con:
        con.execute("CREATE TABLE t (k INT PRIMARY KEY, n INT)")
        writers = [subprocess.Popen([sys.executable, "-c", COUNTING, tmp_path]) for _ in range(2)]
        assert [writer.wait() for writer in writers] == [0, 0]
        assert con.execute("FROM t ORDER BY k").fetchall() == [(key, 2) for key in range(15)]


@pytest.mark.parametrize(
    ("first", "second", "error"),
    [
        ("UPDATE t SET k = 3 WHERE k = 1", "UPDATE t SET k = 3 WHERE k = 2", olap.IntegrityError),
        (
            "UPDATE t SET u = 'c' WHERE k = 1",
            "INSERT INTO t VALUES (3, 'c', 0)",
            olap.IntegrityError,
        ),
        (
            "CREATE UNIQUE INDEX i ON t (n)",
            "INSERT INTO t VALUES (3, 'c', 1)",
            olap.OperationalError,
        ),
        ("INSERT INTO t VALUES (3, 'c', 1)", "ALTER TABLE t ADD UNIQUE (n)", olap.OperationalError),
    ],
)
def test_two_transactions_cannot_repeat_a_key(con, first, second, error):
    con.execute("CREATE TABLE t (k INT PRIMARY KEY, u VARCHAR UNIQUE, n INT)")
    con.execute("INSERT INTO t VALUES (1, 'a', 1), (2, 'b', 2)")
    con.execute(f"BEGIN; {first}")
    con.cursor().execute(second)
    with pytest.raises(error):
        con.commit()


def test_an_upsert_past_the_memory_limit_is_refused():
    with olap.connect(config={"memory_limit": "32MB"}) as con:
        con.execute("CREATE TABLE t (k BIGINT PRIMARY KEY)")
        with pytest.raises(olap.OperationalError, match="memory_limit"):
            con.execute("INSERT OR IGNORE INTO t SELECT hash(i) >> 1 FROM range(1000000000) r(i)")


@pytest.mark.parametrize(
    "key",
    [
        "md5(i::VARCHAR)::UUID",
        "(TIME '00:00' + to_seconds(i))::TIMETZ",
        "make_timestamp(i)::TIMESTAMP_NS",
        "i::HUGEINT * 10000000000000000000",
        "i / 7",
        "[i, 1]::INT[2]",
        "to_seconds(i)",
    ],
)
def test_keys_of_any_type_are_stored_looked_up_and_merged(con, key):
    rows = f"SELECT {key} AS k, (['b', 'a'][i % 2 + 1])::ENUM('b', 'a') AS e, {{}} AS n FROM range"
    con.execute(
        f"CREATE TABLE t ORDER BY k SETTINGS index_granularity = 100 AS {rows.format(0)}(2000) r(i)"
    )
    con.execute("ALTER TABLE t ADD UNIQUE (k, e)")
    con.execute("CREATE INDEX by_label ON t (e)")
    con.execute(f"INSERT OR REPLACE INTO t {rows.format(1)}(1995, 2005) r(i)")
    con.execute(f"INSERT OR IGNORE INTO t {rows.format(0)}(900, 2100) r(i)")
    con.execute("OPTIMIZE TABLE t FINAL")
    found = "SELECT count(*), count(DISTINCT k), sum(n) FROM t WHERE e = 'a'"
    assert con.execute(found).fetchall() == [(1050, 1050, 5)]
