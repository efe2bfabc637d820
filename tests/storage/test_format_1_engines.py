"""What version 1 of the format stored for ClickHouse's tables keeps its values and its meaning."""

import shutil
from datetime import date
from pathlib import Path

import pytest
from make_format_1_engines import EVENTS, MEASUREMENTS, STATES, called, calls
from merge_cases import rows

import olap


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(Path(__file__).with_name("format_1_engines"), tmp_path / "db")


@pytest.fixture
def old(folder):
    with olap.connect(folder, dialect="clickhouse") as con:
        yield con


@pytest.mark.parametrize("condition", ["true", "name = 'sensor 3'", "id > 280000", "unit = 'mm'"])
def test_codecs_and_a_widened_part(old, condition):
    expected = f"SELECT *, 'mm' AS unit FROM ({MEASUREMENTS}) WHERE id != 5000 AND {condition}"
    assert rows(old, f"SELECT * FROM codecs WHERE {condition}") == rows(old, expected) != []


def test_definitions_are_shown_as_they_were_written(old):
    written = {
        "codecs": ["Delta", "ZSTD(2)", "Gorilla", "T64", "LowCardinality(String)", "tokenbf_v1"],
        "kinds": ["'the key'", "EPHEMERAL", "ALIAS", "MATERIALIZED", "ASSUME", "Memory"],
    }
    written["codecs"] += ["SAMPLE BY id", "PRIMARY KEY id", "'readings'", "granularity = 128"]
    for table, pieces in written.items():
        ((text,),) = rows(old, f"SHOW CREATE TABLE {table}")
        assert [piece for piece in pieces if piece not in text] == []


def test_kinds_of_columns(old):
    old.execute("INSERT INTO kinds (k, raw) VALUES (3, 'a')")
    assert rows(old, "SELECT k, twice, size, next, maybe, n.a, n.b FROM kinds") == [
        (2, 4, 3, 3, None, [1, 2], ["x", "y"]),
        (3, 6, 1, 4, None, [], []),
    ]
    # This row broke the assumption, which must not hide it.
    typed = "SELECT mood, code, toString(id), toUnixTimestamp64Milli(moment) FROM kinds"
    assert rows(old, f"{typed} WHERE NOT (k % 2 = 1)") == [
        ("glad", "de", "00112233-4455-6677-8899-aabbccddeeff", 1714946889123)
    ]
    with pytest.raises(olap.IntegrityError, match="small"):
        old.execute("INSERT INTO kinds (k) VALUES (101)")


@pytest.mark.parametrize(
    ("table", "stored", "final"),
    [
        ("replacing", [(1, 2, 1), (2, 5, 0)], [(2, 5, 0)]),
        ("collapsing", [(1, 10, 1), (2, 20, 1), (1, 10, -1)], [(2, 20, 1)]),
        ("versioned", [(1, -1, 1), (1, 1, 2), (1, 1, 1)], [(1, 1, 2)]),
        ("totals", [(1, 3, 3, 3), (1, 4, 4, 4)], [(1, 7, 3, 4)]),
    ],
)
def test_engines(old, table, stored, final):
    assert rows(old, f"SELECT * FROM {table}") == stored
    assert rows(old, f"SELECT * FROM {table} FINAL") == final
    old.execute(f"OPTIMIZE TABLE {table} FINAL")
    assert rows(old, f"SELECT * FROM {table} FINAL") == final


def test_a_null_table_still_feeds_its_view(old):
    old.execute("INSERT INTO feed VALUES (1, 9)")
    assert rows(old, "SELECT * FROM feed") == []
    assert rows(old, "SELECT * FROM totals FINAL") == [(1, 16, 3, 9)]


def test_a_detached_part_comes_back_with_its_mask(old):
    assert rows(old, "SELECT * FROM months") == [(date(2024, 1, 5), 1)]
    old.execute("ALTER TABLE months ATTACH PARTITION 202402")
    assert rows(old, "SELECT * FROM months") == [(date(2024, 1, 5), 1), (date(2024, 2, 5), 2)]


def test_each_ttl_rule_applies(old):
    listed = "SELECT k, n, note FROM lifetimes"
    assert rows(old, listed) == [(1, 1, "a"), (2, 2, "b"), (3, 3, "c"), (4, 4, "d"), (4, 5, "e")]
    old.execute("OPTIMIZE TABLE lifetimes FINAL")
    assert rows(old, listed) == [(3, 3, "none"), (4, 9, "d")]


@pytest.mark.parametrize("table", STATES)
def test_states_give_their_values_and_merge_with_new_ones(old, table):
    aggregates, count = STATES[table]
    merges = ", ".join(called(name, "Merge", f"c{at}") for at, name in enumerate(aggregates))

    def check(events):
        (found,) = rows(old, f"SELECT {merges} FROM {table}")
        (expected,) = rows(old, f"SELECT {calls(aggregates, '')} FROM ({events})")
        for name, value, wanted in zip(aggregates, found, expected, strict=True):
            is_inexact = isinstance(wanted, float) or name == "simpleLinearRegression"
            assert value == (pytest.approx(wanted) if is_inexact else wanted), name

    check(EVENTS.format(count))
    more = EVENTS.format(count + 21)
    old.execute(
        f"INSERT INTO {table} SELECT 1, {calls(aggregates, 'State')} FROM ({more})"
        f" WHERE t >= {count}"
    )
    old.execute(f"OPTIMIZE TABLE {table} FINAL")
    check(more)


def test_a_bitmap_has_its_members(old):
    members = [n * 3 // 2 for n in range(STATES["large_states"][1])]
    assert rows(old, "SELECT bitmapToArray(c0) FROM large_states") == [(members,)]


def test_schemas_types_sequences_and_macros(folder):
    with olap.connect(folder) as con:
        con.execute("INSERT INTO shop.items (fit, net) VALUES ('S'::size, gross(3))")
        first, (id_, *second) = rows(con, "FROM shop.items")
        assert (first, second) == ((10, "M", 8, 4), ["S", 6, 3])
        assert id_ > 10 and id_ % 5 == 0
        with pytest.raises(olap.IntegrityError):
            con.execute("INSERT INTO shop.items (net) VALUES (8)")
