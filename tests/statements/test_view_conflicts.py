"""Materialized views that are made while other transactions write, and very long chains."""

import pytest

import olap


@pytest.fixture
def other(con: olap.Connection) -> olap.Connection:
    con.execute("CREATE TABLE a (x INTEGER); CREATE TABLE b (x INTEGER); INSERT INTO a VALUES (1)")
    return con.cursor()


def test_populate_misses_no_row(con: olap.Connection, other: olap.Connection) -> None:
    create = "CREATE MATERIALIZED VIEW v POPULATE AS FROM a"
    con.execute(f"BEGIN; {create}")
    other.execute("INSERT INTO a VALUES (2)")
    with pytest.raises(olap.OperationalError, match="conflict"):
        con.commit()
    con.execute(f"BEGIN; INSERT INTO a VALUES (3); {create}")
    other.execute("INSERT INTO b VALUES (9)")
    con.commit()
    assert con.execute("FROM v ORDER BY x").fetchall() == [(1,), (2,), (3,)]


def test_an_insert_cannot_pass_a_new_view_by(con: olap.Connection, other: olap.Connection) -> None:
    con.execute("BEGIN; INSERT INTO a VALUES (2)")
    other.execute("CREATE MATERIALIZED VIEW v POPULATE AS FROM a")
    with pytest.raises(olap.OperationalError, match="conflict"):
        con.commit()
    assert con.execute("FROM v").fetchall() == con.execute("FROM a").fetchall() == [(1,)]


def test_two_transactions_cannot_make_a_cycle(con: olap.Connection, other: olap.Connection) -> None:
    con.execute("BEGIN; CREATE MATERIALIZED VIEW there TO b AS FROM a")
    other.execute("CREATE MATERIALIZED VIEW back TO a AS FROM b")
    with pytest.raises(olap.ProgrammingError, match="cycle"):
        con.commit()
    con.execute("INSERT INTO b VALUES (2)")
    assert con.execute("FROM a").fetchall() == [(1,), (2,)]


def test_a_view_can_be_turned_round_in_one_transaction(other: olap.Connection) -> None:
    other.execute("CREATE MATERIALIZED VIEW v TO b AS FROM a")
    other.execute("BEGIN; DROP VIEW v; CREATE MATERIALIZED VIEW v TO a AS FROM b; COMMIT")
    other.execute("INSERT INTO b VALUES (2)")
    assert other.execute("FROM a").fetchall() == [(1,), (2,)]


def test_the_longest_chain_is_fed(con: olap.Connection) -> None:
    con.execute("CREATE TABLE v0 (x INTEGER)")
    link = "CREATE MATERIALIZED VIEW v{} AS SELECT x + 1 AS x FROM v{}"
    for number in range(64):
        con.execute(link.format(number + 1, number))
    with pytest.raises(olap.NotSupportedError, match="more than 64"):
        con.execute(link.format(65, 64))
    con.execute("INSERT INTO v0 VALUES (0)")
    assert con.execute("FROM v64").fetchall() == [(64,)]


JOINING = "CREATE MATERIALIZED VIEW v AS SELECT x, b.x + 1 AS y FROM a JOIN {} b USING (x)"


@pytest.mark.parametrize("joined", ["b", "over_b"])
@pytest.mark.parametrize(
    "change",
    [
        "DROP TABLE b",
        "DROP {kind} {joined}",
        "ALTER TABLE b RENAME TO c",
        "ALTER TABLE b RENAME x TO z",
        "ALTER TABLE b ALTER x TYPE DOUBLE",
        "CREATE OR REPLACE TABLE b (z INTEGER)",
    ],
)
def test_what_a_view_joins_stays(other, joined, change):
    other.execute(f"CREATE VIEW over_b AS FROM b; {JOINING.format(joined)}")
    with pytest.raises(olap.ProgrammingError, match='materialized view "v"'):
        other.execute(change.format(kind="TABLE" if joined == "b" else "VIEW", joined=joined))
    other.execute("CREATE OR REPLACE TABLE b AS SELECT 7 AS x; INSERT INTO a VALUES (7)")
    assert other.execute("FROM v").fetchall() == [(7, 8)]


@pytest.mark.parametrize("order", [1, -1])
def test_a_joined_table_is_not_dropped_while_its_view_is_made(con, other, order):
    first, second = [JOINING.format("b"), "DROP TABLE b"][::order]
    con.execute(f"BEGIN; {first}")
    other.execute(second)
    with pytest.raises(olap.OperationalError, match="conflict"):
        con.commit()
