"""The names and types of result columns are DuckDB's."""

import duckdb
import pytest

import olap

SAMPLE = """
    CREATE VIEW t AS SELECT 1 AS a, 2.5 AS Price, 'x' AS s, true AS f, DATE '2020-01-01' AS d,
        [1, 2] AS l, {'x': 1, 'y': {'z': 2}} AS st, 3 AS n
"""


@pytest.mark.parametrize(
    "items",
    [
        "A, t.PRICE, (a), #3, st.y.z, (st).x, st['x'], l[1], t",
        "* EXCLUDE (l, st) REPLACE (a / 2 AS a) RENAME (s AS text), st.*",
        "1, -1, - -1, 1_000, 2147483648, -2147483648, 9223372036854775808",
        "1.50, .5, 5., 00.10, -0.0, 1e3, 1.00000000000000000000000000000000000000001",
        "true, NULL, 'it''s', $$x$$, x'41'",
        "a + 1, -a, +a, a // 2, a % 2, a ** 2, s || s, a <> 1, a == 1, NOT f, f OR f AND f",
        "a ISNULL, a NOT NULL, f IS TRUE, f IS NOT FALSE, a IS DISTINCT FROM 1",
        "a IN (1, 2), a NOT IN (1), a NOT BETWEEN 1 AND 2",
        "s LIKE 'a', s NOT ILIKE 'a', s LIKE 'a' ESCAPE '!'",
        "CASE a WHEN 1 THEN 2 END, CASE WHEN f THEN 1 ELSE price END, coalesce(a, 1), if(f, 1, 2)",
        "CASE WHEN f THEN a::TINYINT ELSE 1 END, CASE WHEN f THEN '1' ELSE 2 END",
        "a::INT, a::int8, a::text, a::DECIMAL, a::NUMERIC(5), a::DOUBLE PRECISION, a::FLOAT(30)",
        "TRY_CAST(a AS DECIMAL(4, 1)), l::BIGINT[], st::STRUCT(x INT, y STRUCT(z TEXT))",
        "d::TIMESTAMP(3), d::TIMESTAMP WITH TIME ZONE, NULL::MAP(INT, CHARACTER VARYING(3))",
        "DATE '2020-01-01', INTERVAL '1 day', INTERVAL 1 DAY, INTERVAL (a) HOURS",
        "[1, 2.5], ARRAY[1], {'a': 1, b: s}, struct_pack(a, s), MAP {1: 2}",
        "EXTRACT(years FROM d), SUBSTRING(s FOR 2), TRIM(LEADING FROM s), POSITION('a' IN s)",
        "EXTRACT(millisecond FROM d), EXTRACT(microsecond FROM d)",
        "UPPER(s), s.upper(), left(s, 1), nullif(a, 1)",
        "count(*), COUNT(DISTINCT a), sum(t.a), min(s) FILTER (f)",
        "(SELECT max(x.a) AS m FROM t x JOIN t y USING (a) WHERE x.f ORDER BY 1 DESC LIMIT 1)",
        "EXISTS (FROM t), a NOT IN (SELECT 1), a > ALL (SELECT 1 UNION ALL SELECT 2)",
    ],
)
def test_select_items(con: olap.Connection, items: str) -> None:
    assert_same_columns(con, f"SELECT {items} FROM t")


@pytest.mark.parametrize(
    "query",
    [
        'SELECT sum(value), sum("a b") FROM (SELECT 1 AS value, 2 AS "a b")',
        "FROM (SELECT 1 AS a, 2 AS a, 3 AS A, 4)",
        "VALUES (1::TINYINT, 'a', 1), (2, NULL, 2.5)",
        "SELECT 1::TINYINT AS a, 1 AS b, [1] AS c UNION ALL SELECT 2, 'x', ['x']",
        "FROM t JOIN (SELECT 1::BIGINT AS a) USING (a)",
        "FROM t RIGHT JOIN (SELECT 1::BIGINT AS a) USING (a)",
        "FROM t FULL JOIN (SELECT 1::BIGINT AS a) USING (a)",
        "FROM range(1), range(1) AS i, range(1) AS r(j)",
        "WITH c(x) AS (SELECT 1, 2 AS y) FROM c",
    ],
)
def test_queries(con: olap.Connection, query: str) -> None:
    assert_same_columns(con, query)


def assert_same_columns(con: olap.Connection, query: str) -> None:
    script = f"{SAMPLE}; DESCRIBE {query}"
    with duckdb.connect() as reference:
        expected = [row[:2] for row in reference.execute(script).fetchall()]
    assert [row[:2] for row in con.execute(script).fetchall()] == expected
