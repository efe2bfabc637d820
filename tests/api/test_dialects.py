"""What one dialect stored means the same to the other, and what they share works in both."""

from collections.abc import Iterator

import pytest

import olap


@pytest.fixture
def both(tmp_path) -> Iterator[tuple[olap.Connection, olap.Connection]]:
    with olap.connect(tmp_path) as duck, olap.connect(tmp_path, dialect="clickhouse") as click:
        yield duck, click


def test_a_view_keeps_its_dialect(both):
    duck, click = both
    duck.execute(r"CREATE VIEW characters AS SELECT length('é\t') AS n")
    click.execute(r"CREATE VIEW bytes AS SELECT length('éé\t') AS n")
    for con in both:
        assert con.execute("SELECT * FROM characters, bytes").fetchall() == [(3, 5)]


def test_a_function_keeps_its_dialect_and_its_argument_that_of_the_caller(both):
    duck, click = both
    click.execute("CREATE FUNCTION bytes_and AS (s, n) -> length(s) * 10 + n")
    duck.execute("CREATE MACRO characters_and(s, n) AS length(s) * 10 + n")
    assert duck.execute("SELECT bytes_and('é', length('é'))").fetchall() == [(21,)]
    assert click.execute("SELECT characters_and('é', length('é'))").fetchall() == [(12,)]


def test_a_cursor_speaks_the_dialect_of_its_connection(both):
    assert [con.cursor().execute("SELECT length('é')").fetchone() for con in both] == [(1,), (2,)]


def test_a_parameter_may_name_its_type(both):
    result = both[1].execute("SELECT {day:Date} + {n:UInt8}", {"day": "2024-01-31", "n": 1})
    assert str(result.fetchall()[0][0]) == "2024-02-01"


@pytest.mark.parametrize(
    ("query", "rows"),
    [
        ("SELECT n FROM t ORDER BY n LIMIT 1 BY g", [(1,), (4,)]),
        ("SELECT n FROM t ORDER BY n LIMIT 1, 1", [(2,)]),
        ("SELECT g FROM t ORDER BY g LIMIT 1 WITH TIES", [("a",), ("a",)]),
        ("SELECT n, g FROM t WHERE n > 1 ORDER BY n WITH FILL", [(2, "a"), (3, None), (4, "b")]),
        ("SELECT g, sum(n) FROM t GROUP BY g WITH TOTALS HAVING g = 'a'", [("a", 3), (None, 3)]),
        ("SELECT x FROM t LEFT ARRAY JOIN xs AS x WHERE n < 4 ORDER BY x", [(7,), (8,), (None,)]),
        ("SELECT count(*) FROM t LEFT ANY JOIN t AS u USING (g)", [(3,)]),
        ("WITH 2 AS k SELECT max(n * k) FROM t SETTINGS max_threads = 1", [(8,)]),
        ("SELECT COLUMNS('^n') APPLY max FROM t", [(4,)]),
        ("SELECT n settings FROM t ORDER BY settings LIMIT 1", [(1,)]),
    ],
)
def test_the_default_dialect_has_what_does_not_clash(con, query, rows):
    con.execute("""CREATE TABLE t AS
        FROM (VALUES ('a', 1, [7, 8]), ('a', 2, []), ('b', 4, [9])) AS v(g, n, xs)""")
    assert con.execute(query).fetchall() == rows


@pytest.mark.parametrize(
    "statement",
    [
        "SELECT * FROM (SELECT count() FROM numbers(2) WITH TOTALS)",
        "CREATE TABLE t ENGINE = Memory AS SELECT count() FROM numbers(2) WITH TOTALS",
        "SELECT 1 SETTINGS join_use_nulls = 0",
        "SELECT 1 SETTINGS optimize_on_insert = 0",
        "CREATE TABLE r (k Int8, v Int8) ENGINE = ReplacingMergeTree ORDER BY k;"
        " SELECT * FROM r FINAL PREWHERE v = 1",
        "SELECT number FROM numbers(2) ORDER BY number WITH FILL STALENESS 1",
        "SELECT * FROM numbers(2) AS n SAMPLE 0.5",
    ],
)
def test_what_would_change_the_answer_is_refused(both, statement):
    with pytest.raises(olap.NotSupportedError):
        both[1].execute(statement)
