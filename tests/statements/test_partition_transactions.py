"""Partition operations beside merges and other writers, and as a later connection finds them."""

import random

import pytest

import olap

DEFINITION = "(p INTEGER, n INTEGER) PARTITION BY p ORDER BY n SETTINGS min_bytes_for_wide_part = 0"


def rows(con, table):
    return con.execute(f"FROM {table} ORDER BY ALL").fetchall()


@pytest.fixture
def pair(tmp_path):
    """Two connections, to a table `a` with two parts in partition 1 and an empty twin `b`."""
    with olap.connect(tmp_path) as first, olap.connect(tmp_path) as second:
        for con in (first, second):
            con.execute("SYSTEM STOP MERGES")
        first.execute(f"CREATE TABLE a {DEFINITION}; CREATE TABLE b AS a")
        first.execute("INSERT INTO a VALUES (1, 1), (1, 2), (2, 9); INSERT INTO a VALUES (1, 3)")
        yield first, second


ALL_OF_ONE = [(1, 1), (1, 2), (1, 3)]
OPERATIONS = {
    "DROP PARTITION 1": [],
    "DETACH PARTITION 1": [],
    "MOVE PARTITION 1 TO TABLE b": ALL_OF_ONE,
}


@pytest.mark.parametrize("operation", OPERATIONS)
def test_a_merge_that_commits_first_is_followed(pair, operation):
    first, second = pair
    first.execute(f"BEGIN; ALTER TABLE a {operation}")
    second.execute("OPTIMIZE TABLE a FINAL; INSERT INTO a VALUES (1, 4)")
    first.execute("COMMIT")
    assert (rows(second, "a"), rows(second, "b")) == ([(1, 4), (2, 9)], OPERATIONS[operation])


@pytest.mark.parametrize("operation", OPERATIONS)
@pytest.mark.parametrize("write", ["UPDATE a SET n = 7 WHERE n = 1", "OPTIMIZE TABLE a FINAL"])
def test_a_write_to_rows_that_have_left_conflicts(pair, operation, write):
    first, second = pair
    second.execute(f"BEGIN; {write}")
    first.execute(f"ALTER TABLE a {operation}")
    with pytest.raises(olap.OperationalError, match="conflict"):
        second.execute("COMMIT")
    assert (rows(second, "a"), rows(second, "b")) == ([(2, 9)], OPERATIONS[operation])


@pytest.mark.parametrize("operation", OPERATIONS)
def test_rows_that_were_updated_meanwhile_do_not_leave(pair, operation):
    first, second = pair
    first.execute(f"BEGIN; ALTER TABLE a {operation}")
    second.execute("UPDATE a SET n = 7 WHERE n = 1")
    with pytest.raises(olap.OperationalError, match="conflict"):
        first.execute("COMMIT")
    assert (rows(first, "a"), rows(first, "b")) == ([(1, 2), (1, 3), (1, 7), (2, 9)], [])


def test_a_part_that_was_merged_with_later_rows_does_not_take_them_along(pair):
    first, second = pair
    first.execute("BEGIN; ALTER TABLE a MOVE PARTITION 1 TO TABLE b")
    second.execute("INSERT INTO a VALUES (1, 4); OPTIMIZE TABLE a FINAL")
    with pytest.raises(olap.OperationalError, match="conflict"):
        first.execute("COMMIT")


def test_a_copy_shares_the_files_and_outlives_its_source(pair, tmp_path):
    first, second = pair
    first.execute("INSERT INTO a SELECT 3, hash(i) % 1000000 FROM range(50000) r(i)")
    expected = first.execute("SELECT count(*), sum(n) FROM a WHERE p = 3").fetchall()
    first.execute("ALTER TABLE b REPLACE PARTITION 3 FROM a")
    ((twin,),) = first.execute("SELECT uuid FROM system.parts WHERE \"table\" = 'b'").fetchall()
    assert {file.stat().st_nlink for file in (tmp_path / "parts" / twin).iterdir()} == {2}
    first.execute("DROP TABLE a; CHECKPOINT")
    assert second.execute("SELECT count(*), sum(n) FROM b").fetchall() == expected


def test_what_detached_parts_would_not_fit_is_refused(pair):
    con, _ = pair
    con.execute("ALTER TABLE a DETACH PARTITION 1")
    for change in ("ALTER n SET NOT NULL", "ADD CHECK (n > 5)", "ADD x INTEGER DEFAULT 1"):
        with pytest.raises(olap.NotSupportedError):
            con.execute(f"ALTER TABLE a {change}")
    con.execute("ALTER TABLE a DROP DETACHED PARTITION 1; ALTER TABLE a ATTACH PARTITION 1")
    assert rows(con, "a") == [(2, 9)]


@pytest.mark.parametrize("seed", range(3))
def test_random_operations_agree_with_lists(tmp_path, seed):
    chance = random.Random(seed)
    live, detached = {"a": [], "b": []}, {"a": [], "b": []}

    def take(source, partition):
        taken = [row for row in source if row[0] == partition]
        source[:] = [row for row in source if row[0] != partition]
        return taken

    def step(number):
        (t, u), p = chance.sample("ab", 2), chance.randrange(2)
        match chance.randrange(10):
            case 0:
                take(live[t], p)
                return f"ALTER TABLE {t} DROP PARTITION {p}"
            case 1:
                detached[t] += take(live[t], p)
                return f"ALTER TABLE {t} DETACH PARTITION {p}"
            case 2:
                live[t] += take(detached[t], p)
                return f"ALTER TABLE {t} ATTACH PARTITION {p}"
            case 3 | 4:
                live[u] += take(live[t], p)
                return f"ALTER TABLE {t} MOVE PARTITION {p} TO TABLE {u}"
            case 5:
                take(live[t], p)
                live[t] += take(live[u][:], p)
                return f"ALTER TABLE {t} REPLACE PARTITION {p} FROM {u}"
            case 6:
                live[t] = [row for row in live[t] if row[1] % 3 != number % 3]
                return f"ALTER TABLE {t} DELETE WHERE n % 3 = {number % 3}"
            case 7:
                return f"OPTIMIZE TABLE {t} FINAL"
        live[t] += [(n % 2, n) for n in range(number, number + 6)]
        return f"INSERT INTO {t} SELECT n % 2, n FROM range({number}, {number + 6}) r(n)"

    with olap.connect(tmp_path) as writer, olap.connect(tmp_path, read_only=True) as reader:
        writer.execute(f"SYSTEM STOP MERGES; CREATE TABLE a {DEFINITION}; CREATE TABLE b AS a")
        for number in range(25):
            script = "; ".join(step(number) for _ in range(chance.randint(1, 4)))
            writer.execute(f"BEGIN; {script}; COMMIT")
            assert {t: rows(reader, t) for t in live} == {t: sorted(live[t]) for t in live}, script
    with olap.connect(tmp_path) as con:
        for t in live:
            con.execute(f"ALTER TABLE {t} ATTACH PARTITION ALL")
            assert rows(con, t) == sorted(live[t] + detached[t])
