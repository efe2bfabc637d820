"""The rules see through the casts that ClickHouse's dialect adds to arithmetic and aggregates."""

from collections.abc import Iterator

import pytest
from switching import answer_of, fires

import olap

TABLE = """
CREATE TABLE t (
    a Int32, n Nullable(Int16), big Int64, s String, size UInt64, ts DateTime, xs Array(Int32),
    CONSTRAINT above CHECK a > -20, CONSTRAINT sized ASSUME size = length(s)
) ENGINE = MergeTree ORDER BY a;
INSERT INTO t
SELECT number - 10, nullIf(number % 4, 0), number * 1000000007, toString(number * 7) AS text,
    length(text), toDateTime(1700000000 + number * 20000), [number % 3, 5]
FROM numbers(30)
"""
CASES = [
    ("count_rows", "SELECT count(1) FROM t GROUP BY n"),
    ("sum_to_count", "SELECT sum(1) FROM t GROUP BY n"),
    ("sum_to_count", "SELECT sumIf(123, n > 2) FROM t GROUP BY a % 4"),
    ("sum_to_count", "SELECT sum(if(n > 1, 1, 0)) FROM t"),
    ("sum_arithmetic", "SELECT sum(a * 2) FROM t GROUP BY n"),
    ("sum_arithmetic", "SELECT sum(10 - n) FROM t"),
    ("sum_arithmetic", "SELECT sum(big * -2) FROM t"),
    ("monotonic_extremes", "SELECT max(100 - n) FROM t GROUP BY a % 4"),
    ("monotonic_extremes", "SELECT min(a / -2) FROM t GROUP BY n"),
    ("monotonic_extremes", "SELECT max(toStartOfMonth(ts)) FROM t GROUP BY n"),
    ("picked_functions", "SELECT any(n + 1) FROM t"),
    ("picked_functions", "SELECT anyLast(concat(s, '!')) FROM t"),
    ("injective_counts", "SELECT uniqExact(toString(n)) FROM t"),
    ("injective_counts", "SELECT uniqExact(-a) FROM t"),
    ("aggregates_of_keys", "SELECT min(n), any(n) FROM t GROUP BY n"),
    ("dependent_keys", "SELECT count() FROM t GROUP BY n, n % 2, 'k'"),
    ("injective_keys", "SELECT toString(n) AS k, count() FROM t GROUP BY k"),
    ("injective_keys", "SELECT toString(ts) AS k, count() FROM t GROUP BY k"),
    ("string_group_codes", "SELECT multiIf(n > 2, 'b', n > 1, 'a', 'c') AS k FROM t GROUP BY k"),
    ("string_sort_codes", "SELECT a FROM t ORDER BY n > 1 ? 'b' : 'a'"),
    ("redundant_sort_keys", "SELECT a FROM t ORDER BY n, n + 1, a, n"),
    ("monotonic_sort_keys", "SELECT a FROM t ORDER BY -n, a"),
    ("monotonic_sort_keys", "SELECT a FROM t ORDER BY toStartOfHour(ts), ts"),
    ("limit_by_keys", "SELECT a FROM t ORDER BY a LIMIT 1 BY n, n"),
    ("unseen_sorts", "SELECT sum(a), uniqExact(n) FROM (SELECT * FROM t ORDER BY s)"),
    ("or_to_in", "SELECT n = 1 OR n = 3 OR n = 300 FROM t"),
    ("like_chains", "SELECT s LIKE '%1%' OR s LIKE '%7%' FROM t"),
    ("dead_branches", "SELECT if(1, a, n) FROM t"),
    ("if_chains", "SELECT if(n > 2, 1, if(n > 1, 2, 3)) FROM t"),
    ("exists_to_has", "SELECT arrayExists(x -> x = 1, xs) FROM t"),
    ("constraint_conditions", "SELECT s FROM t WHERE a > -100"),
    ("constraint_columns", "SELECT sum(length(s)) FROM t"),
    ("repeated_subqueries", "SELECT (SELECT max(n) FROM t), (SELECT max(n) FROM t) - a FROM t"),
    ("subcolumns", "SELECT length(xs), isNull(n) FROM t"),
]


@pytest.fixture(scope="module")
def clickhouse() -> Iterator[olap.Connection]:
    with olap.connect(dialect="clickhouse", config={"threads": 1}) as con:
        con.execute(TABLE)
        yield con


@pytest.mark.parametrize(("rule", "sql"), CASES)
def test_it_fires_and_keeps_the_answer(clickhouse: olap.Connection, rule: str, sql: str) -> None:
    assert fires(clickhouse, sql, rule)
    assert answer_of(clickhouse, sql, "") == answer_of(clickhouse, sql, rule)
