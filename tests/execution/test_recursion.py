"""Recursive CTEs against DuckDB, and how the endless ones end."""

import gc
import threading
from collections import Counter

import duckdb
import pytest

import olap
from olap._kernels.join_table import JoinTable
from olap._kernels.recursion import Rounds

EDGES = """CREATE TABLE edges AS
    SELECT i % 50 AS src, (i * i * 7 + i // 50) % 53 AS dst, i % 9 + 1 AS cost,
        'a name too long to lie inline ' || i AS name
    FROM range(120) t(i)"""

# What follows WITH RECURSIVE; each defines `t`.
DEFINITIONS = {
    "counting": "t(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM t WHERE n < 3000)",
    "reachable": "t(n) AS (SELECT 1::BIGINT UNION SELECT dst FROM edges JOIN t ON src = n)",
    "closure": """t(a, b) AS (SELECT src, dst FROM edges
        UNION SELECT a, dst FROM t, edges WHERE b = src)""",
    "paths": """t(n, path, names) AS (SELECT 1::BIGINT, [1::BIGINT], '' UNION ALL
        SELECT dst, list_append(path, dst), names || name FROM t JOIN edges ON src = n
        WHERE len(path) < 5 AND NOT list_contains(path, dst))""",
    "nulls": """t(n, m) AS (SELECT 50::BIGINT, NULL::TEXT UNION ALL SELECT 1, NULL
        UNION SELECT dst, name FROM t LEFT JOIN edges ON src = n)""",
    "right join": """t(n, d) AS (SELECT 1::BIGINT, 0 UNION
        SELECT dst, coalesce(d, 2) + 1 FROM (FROM t WHERE d < 2) FULL JOIN edges ON src = n
        WHERE (SELECT min(d) FROM t) < 2)""",
    "range join": """t(n) AS (SELECT 1::BIGINT UNION
        SELECT dst FROM t JOIN edges ON src > n AND src < n + 2)""",
    "two branches": """t(n) AS (SELECT 1 UNION
        (SELECT n * 2 FROM t WHERE n < 99 UNION ALL SELECT n * 3 FROM t WHERE n < 99
        UNION ALL SELECT 7))""",
    "aggregate": """t(d, n) AS (SELECT 0, 1::BIGINT UNION ALL
        SELECT d + 1, max(dst) FROM t JOIN edges ON src = n WHERE d < 9 GROUP BY d, cost % 2)""",
    "top": """t(d, n) AS (SELECT 0, 1::BIGINT UNION ALL (SELECT d + 1, dst
        FROM t JOIN edges ON src = n WHERE d < 9 ORDER BY dst DESC LIMIT 2))""",
    "twice": """t(n) AS (VALUES (1), (2) UNION
        SELECT (a.n + b.n * 3) % 41 FROM t a, t b WHERE a.n <> b.n)""",
    "correlated": """t(d, n) AS (SELECT 0, 1::BIGINT UNION ALL
        SELECT d + 1, (SELECT min(dst) FROM edges WHERE src > n AND cost > d)
        FROM t WHERE d < 9)""",
    "in": """t(n, seen) AS (SELECT 40, false UNION ALL
        SELECT n + 1, n IN (SELECT nullif(dst, 3) FROM edges) FROM t WHERE n < 60)""",
    "inner with": """t(n) AS (SELECT 1::BIGINT UNION (
        WITH e AS MATERIALIZED (FROM edges WHERE cost > 2), w AS MATERIALIZED (FROM t)
        SELECT dst FROM w, e WHERE n = src UNION ALL SELECT src FROM w, e WHERE n = dst))""",
    "nested": """t(n) AS (SELECT 1::BIGINT UNION (WITH RECURSIVE u(m, d) AS (SELECT n, 0 FROM t
        UNION ALL SELECT dst, d + 1 FROM u JOIN edges ON src = m WHERE d < 2 AND cost > 4)
        SELECT m FROM u WHERE d = 2))""",
    "empty start": "t(n) AS (SELECT 1::BIGINT WHERE false UNION SELECT count(*) FROM t)",
    "recurring": """t(k, v) AS (SELECT 1, 1::BIGINT UNION ALL
        SELECT k + 1, (SELECT count(*) FROM recurring.t) FROM t WHERE k < 6)""",
    "shortest": """t(n, total) USING KEY (n) AS (SELECT 1::BIGINT, 0::BIGINT UNION ALL
        SELECT dst, min(t.total + cost) FROM t JOIN edges ON src = t.n
        LEFT JOIN recurring.t r ON r.n = dst
        WHERE t.total + cost < coalesce(r.total, 999) GROUP BY dst)""",
    "settling": """t(k, v) USING KEY (k) AS (VALUES ('x', 1), ('y', 5), ('y', 2)
        UNION SELECT k, least(v + 1, 9) FROM t)""",
    "wide rounds": """t(n) AS (SELECT * FROM range(500) UNION ALL
        SELECT n + 500 FROM t WHERE n < 1700)""",
}


@pytest.mark.parametrize("name", DEFINITIONS)
def test_the_rows_are_duckdbs(name):
    query = f"WITH RECURSIVE {DEFINITIONS[name]} FROM t"
    configs = ({}, {"threads": 4, "vector_size": 3})
    found = []
    for engine in (duckdb.connect(), *(olap.connect(config=each) for each in configs)):
        engine.execute(EDGES)
        found.append(Counter(map(repr, engine.sql(query).fetchall())))
    assert found[0] == found[1] == found[2]


ENDLESS = {
    "streaming": "WITH RECURSIVE t(n) AS (SELECT 1::BIGINT UNION ALL SELECT n + 1 FROM t)",
    "replanned": "WITH RECURSIVE t(n) AS (SELECT 1::BIGINT UNION ALL SELECT max(n) + 1 FROM t)",
}


@pytest.mark.parametrize("endless", ENDLESS.values(), ids=ENDLESS)
def test_a_limit_ends_an_endless_recursion(con, endless):
    assert con.sql(f"{endless} FROM t WHERE n % 5 = 0 LIMIT 2").fetchall() == [(5,), (10,)]


@pytest.mark.parametrize("endless", ENDLESS.values(), ids=ENDLESS)
def test_an_interrupt_ends_an_endless_recursion(con, endless):
    threading.Timer(0.3, con.interrupt).start()
    with pytest.raises(olap.OperationalError, match="interrupted"):
        con.sql(f"{endless} SELECT count(*) FROM t").fetchall()


@pytest.mark.parametrize("union", ["UNION", "UNION ALL"])
def test_the_memory_limit_ends_a_growing_recursion(union):
    query = f"""WITH RECURSIVE t(n) AS (SELECT 1::BIGINT {union}
        SELECT 2 * n + i FROM t, range(2) r(i)) SELECT count(*) FROM t"""
    with olap.connect(config={"memory_limit": "32MB"}) as con:
        with pytest.raises(olap.OperationalError, match="out of memory"):
            con.sql(query).fetchall()
        assert con.sql("SELECT count(*) FROM range(5)").fetchall() == [(5,)]


def test_a_table_that_the_step_joins_is_built_before_the_rounds(con):
    con.execute(EDGES)
    query = f"EXPLAIN PIPELINE WITH RECURSIVE {DEFINITIONS['reachable']} FROM t"
    before, rounds = str(con.sql(query).fetchall()).split("each round")
    assert "Build join table on src" in before
    assert "Build" not in rounds


@pytest.mark.parametrize("name", ["closure", "nested", "shortest"])
def test_its_memory_is_freed_without_the_garbage_collector(con, name):
    def count_tables():
        return sum(isinstance(each, Rounds | JoinTable) for each in gc.get_objects())

    con.execute(EDGES)
    gc.collect()
    before = count_tables()
    gc.disable()
    try:
        con.sql(f"WITH RECURSIVE {DEFINITIONS[name]} FROM t").fetchall()
        assert count_tables() == before
    finally:
        gc.enable()
