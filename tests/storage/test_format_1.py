"""A database that version 1 of the format wrote opens whole, and can still be written to."""

import shutil
from pathlib import Path

import pytest
from make_format_1 import EVENTS, every_type

import olap


@pytest.fixture
def old(tmp_path):
    shutil.copytree(Path(__file__).with_name("format_1"), tmp_path / "db")
    with olap.connect(tmp_path / "db") as con:
        yield con


def rows(con, sql):
    return con.execute(sql).fetchall()


@pytest.mark.parametrize(
    ("table", "expected"),
    [
        ("inline", every_type(12)),
        ("compact", every_type(600) + " WHERE i % 10 <> 3"),
        ("wide", every_type(80)),
    ],
    ids=["inline", "compact", "wide"],
)
def test_every_type_in_each_layout(old, table, expected):
    layouts = rows(old, f"SELECT lower(part_type) FROM system.parts WHERE \"table\" = '{table}'")
    assert layouts == [(table,)]
    assert rows(old, f"DESCRIBE FROM {table}") == rows(old, f"DESCRIBE {expected}")
    assert old.sql(f"FROM {table}").to_arrow_table() == old.sql(expected).to_arrow_table()


@pytest.mark.parametrize(
    "condition",
    [
        "true",
        "day = DATE '2024-02-01'",
        "id BETWEEN 100 AND 110",
        "amount = 4700",
        "kind = 'kind 2'",
        "who = 'user 856'",
    ],
)
def test_each_index_keeps_the_rows_that_match(old, condition):
    expected = rows(old, f"FROM ({EVENTS}) WHERE {condition} ORDER BY id")
    assert expected and rows(old, f"FROM events WHERE {condition} ORDER BY id") == expected


def test_views_and_engines(old):
    assert rows(old, 'SELECT count(*), max(number) FROM "früh/events"') == [(200, 398)]
    assert rows(old, "FROM latest FINAL ORDER BY k") == [(1, 2), (2, 3)]
    assert rows(old, "FROM sums FINAL") == [(1, 5)]
    assert rows(old, "SELECT k, name, later FROM keyed") == [(1, "one", None)]


def test_old_states_merge_with_new_ones(old):
    old.execute("INSERT INTO events (day, id, kind, who) VALUES ('2024-02-01', 400, 'new', 'a')")
    everything = f"{EVENTS} UNION ALL SELECT DATE '2024-02-01', 400, 42, 'new', 'a'"
    expected = rows(
        old,
        "SELECT day, count(*), sum(amount), avg(amount), min(who), count(DISTINCT kind)"
        f" FROM ({everything}) GROUP BY day ORDER BY day",
    )
    merged = """SELECT day, countMerge(n), sumMerge(total), avgMerge(mean), minMerge(least),
        uniqExactMerge(kinds) FROM daily GROUP BY day ORDER BY day"""
    assert rows(old, merged) == expected
    old.execute("OPTIMIZE TABLE daily FINAL; OPTIMIZE TABLE events FINAL; CHECKPOINT")
    assert rows(old, merged) == expected
    assert rows(old, "FROM events ORDER BY id") == rows(old, f"FROM ({everything}) ORDER BY id")


@pytest.mark.parametrize(
    "sql",
    [
        "INSERT INTO keyed (k) VALUES (1)",
        "INSERT INTO events (day, id) VALUES (NULL, 1)",
        "INSERT INTO events (day, id) VALUES ('2024-02-01', -1)",
    ],
)
def test_constraints_still_hold(old, sql):
    with pytest.raises(olap.IntegrityError):
        old.execute(sql)
