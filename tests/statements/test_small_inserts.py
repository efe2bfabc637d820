"""A few rows are stored without running a query, and just as a query would have stored them."""

import numpy as np
import pyarrow as pa
import pytest

import olap
from olap.statements import writing
from olap.statements.rows import Runner

TABLES = [
    "t (a BIGINT, b VARCHAR, c DECIMAL(9, 2), d DOUBLE)",
    "t (a BIGINT, b VARCHAR, c DECIMAL(9, 2), d DOUBLE DEFAULT 7, e INT AS (a + 1), CHECK (a > 0))",
    "t (a BIGINT, b VARCHAR, c DECIMAL(9, 2), d DOUBLE) ENGINE = MergeTree ORDER BY (b, a)",
    "t (a BIGINT CODEC(Delta), b VARCHAR, c DECIMAL(9, 2), d DOUBLE, INDEX i b TYPE bloom_filter)",
]
INSERTS = [
    "INSERT INTO t (a, b, c, d) VALUES (1, 'one', 1.005, '2.5')",
    "INSERT INTO t (b, a) VALUES (NULL, 2 * 3)",
    "INSERT INTO t (a, b) FROM plain",
    "INSERT INTO t (b, a) SELECT b, a FROM pieces",
    "INSERT INTO t (a, b) FROM coded",
    "INSERT INTO t (a, d) SELECT a, a FROM plain",
    "INSERT INTO t (a, b) FROM plain WHERE a > 2",
]


def register_frames(con):
    plain = pa.table({"a": [9, 3, 1, 2], "b": ["skipped", "a rather long string", None, ""]})[1:]
    con.register("plain", plain)
    con.register("pieces", pa.concat_tables([plain, plain[:0], plain[1:]]))
    con.register("coded", plain.set_column(1, "b", plain["b"].dictionary_encode()))


@pytest.mark.parametrize("table", TABLES)
def test_the_parts_are_those_that_a_query_leaves(table, monkeypatch):
    def stored():
        with olap.connect() as con:
            register_frames(con)
            con.execute(f"CREATE TABLE {table}; SYSTEM STOP MERGES")
            counts = [con.execute(insert).fetchall() for insert in INSERTS]
            sizes = con.execute("SELECT rows, bytes_on_disk FROM system.parts").fetchall()
            return counts, sizes, con.execute("FROM t").fetchall()

    found = stored()
    monkeypatch.setattr(writing, "rows_at_hand", lambda *_: None)
    assert found == stored()


def test_no_query_runs(con, monkeypatch):
    register_frames(con)
    con.execute(f"CREATE TABLE {TABLES[0]}")
    monkeypatch.setattr(Runner, "stream", lambda *_: pytest.fail("a query"))
    assert [con.execute(insert).fetchall() for insert in INSERTS[:4]] == [
        [(count,)] for count in (1, 1, 3, 5)
    ]


def test_a_value_that_fails_draws_from_a_sequence_once(con):
    con.execute("CREATE SEQUENCE s; CREATE TABLE t (id BIGINT DEFAULT nextval('s'), n TINYINT)")
    with pytest.raises(olap.DataError, match="1000"):
        con.execute("INSERT INTO t VALUES (0, 1000)")
    with pytest.raises(olap.DataError, match="1000"):
        con.execute("INSERT INTO t VALUES (nextval('s'), 1000)")
    assert con.execute("INSERT INTO t (n) VALUES (1) RETURNING id").fetchall() == [(2,)]


def test_nothing_shares_the_memory_of_a_frame(con):
    values = np.arange(3)
    con.register("frame", pa.table({"n": values}))
    con.execute("CREATE TABLE t (n BIGINT); INSERT INTO t FROM frame")
    returned = con.execute("INSERT INTO t FROM frame RETURNING n")
    values[:] = 9
    assert returned.fetchall() == [(0,), (1,), (2,)]
    assert con.execute("FROM t").fetchall() == [(0,), (1,), (2,)] * 2
