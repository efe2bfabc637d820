"""Random queries give DuckDB's answers, under every setting and with any rule switched off.

For a longer search: OLAP_RANDOM_SEEDS=100:200 pytest tests/test_random_queries.py
"""

import os
from collections import Counter
from collections.abc import Iterator
from typing import Any

import duckdb
import pytest
from random_queries import RandomQuery, random_query, random_tables

import olap
from olap.optimizer import RULE_NAMES

SEEDS = range(*map(int, os.environ.get("OLAP_RANDOM_SEEDS", "0:8").split(":")))
QUERIES_PER_SEED = 90

Rows = list[tuple[Any, ...]]


def answered_by_duckdb(seed: int) -> Iterator[tuple[int, RandomQuery, Rows]]:
    """The seed's queries, without the few shapes of subquery that DuckDB does not run."""
    with duckdb.connect(config={"threads": 1}) as oracle:
        for name, table in random_tables(seed).items():
            oracle.from_arrow(table).create(name)
        for number in range(seed * QUERIES_PER_SEED, (seed + 1) * QUERIES_PER_SEED):
            query = random_query(number)
            try:
                yield number, query, oracle.sql(query.sql).fetchall()
            except (duckdb.NotImplementedException, duckdb.BinderException):
                continue


def settings_for(number: int) -> list[tuple[int, int, str]]:
    """Threads, vector size and disabled rules. The queries take turns at which rule is off."""
    return [
        (1, 2048, ""),
        (4, 3, ""),
        (1, 3, RULE_NAMES[number % len(RULE_NAMES)]),
        (4, 2048, ",".join(RULE_NAMES)),
    ]


@pytest.mark.parametrize("seed", SEEDS)
def test_answers_match_duckdb(con: olap.Connection, seed: int) -> None:
    for name, table in random_tables(seed).items():
        con.register(name, table)
    # About half the queries give no rows, which shows little: one in four of those is enough.
    cases = [case for case in answered_by_duckdb(seed) if case[2] or case[0] % 4 == 0]
    assert sum(bool(rows) for _, _, rows in cases) > len(cases) / 2
    for number, query, expected in cases:
        for threads, vector_size, disabled in settings_for(number):
            setup = (
                f"SET threads = {threads}; SET vector_size = {vector_size};"
                f" SET disabled_optimizers = '{disabled}'"
            )
            con.execute(setup)
            rows = con.sql(query.sql).fetchall()
            if query.is_ordered:
                assert rows == expected, f"{setup}; {query.sql}"
            else:
                assert Counter(rows) == Counter(expected), f"{setup}; {query.sql}"
