"""Every rule has a golden plan where it fires, a look-alike that it spares, and random data."""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import pytest
from rule_data import connect_to_random_tables
from rule_queries import QUERIES

import olap
from olap.optimizer import RULE_NAMES

PLAN_FILES = sorted((Path(__file__).parents[1] / "queries").glob("plans_*.slt"))
SEEDS = range(3)

# By claim and rule: the queries of the golden plans that make it, each with its database.
Claims = dict[tuple[str, str], list[tuple[olap.Connection, str]]]


def switch_off(con: olap.Connection, rule: str) -> None:
    """A top-N that reads its best granules first may keep any of the rows that tie."""
    con.execute(f"SET disabled_optimizers = 'read_in_order, {rule}'")


def plan_of(con: olap.Connection, sql: str, disabled: str) -> str:
    switch_off(con, disabled)
    return con.execute(f"EXPLAIN {sql}").fetchall()[0][1]


def fires(con: olap.Connection, sql: str, rule: str) -> bool:
    return plan_of(con, sql, "") != plan_of(con, sql, rule)


def answer_of(con: olap.Connection, sql: str, disabled: str) -> list[str]:
    """As text, in which NaN is itself and -0.0 is not 0.0; sorted, unless the query is."""
    switch_off(con, disabled)
    rows = [repr(row) for row in con.execute(sql).fetchall()]
    outermost, changes = sql, 1
    while changes:
        outermost, changes = re.subn(r"\([^()]*\)", "", outermost)
    return rows if "ORDER BY" in outermost else sorted(rows)


@pytest.fixture(scope="module")
def claims() -> Iterator[Claims]:
    """A golden plan makes them in the comments `# fires: rule, ...` and `# spares: rule, ...`."""
    found: Claims = defaultdict(list)
    connections = [olap.connect() for _ in PLAN_FILES]
    for path, con in zip(PLAN_FILES, connections, strict=True):
        for record in path.read_text("utf-8").split("\n\n"):
            if setup := re.search(r"^statement ok\n(.*)", record, re.M | re.S):
                con.execute(setup[1])
            for claim, rules in re.findall(r"^# (fires|spares): (.*)", record, re.M):
                (sql,) = re.findall(r"^plan\n(.*?)\n----", record, re.M | re.S)
                for rule in rules.split(", "):
                    found[claim, rule].append((con, sql))
    yield found
    for con in connections:
        con.close()


@pytest.fixture(scope="module")
def databases() -> Iterator[list[olap.Connection]]:
    connections = [connect_to_random_tables(seed) for seed in SEEDS]
    yield connections
    for con in connections:
        con.close()


def test_the_cases_name_only_rules_that_exist(claims: Claims) -> None:
    assert {rule for _, rule in claims} | set(QUERIES) <= set(RULE_NAMES)


@pytest.mark.parametrize("rule", RULE_NAMES)
def test_it_fires_in_a_golden_plan(claims: Claims, rule: str) -> None:
    assert claims["fires", rule]
    assert [sql for con, sql in claims["fires", rule] if not fires(con, sql, rule)] == []


@pytest.mark.parametrize("rule", RULE_NAMES)
def test_it_spares_a_look_alike(claims: Claims, rule: str) -> None:
    assert claims["spares", rule]
    assert [sql for con, sql in claims["spares", rule] if fires(con, sql, rule)] == []


@pytest.mark.parametrize("rule", RULE_NAMES)
def test_on_and_off_agree_on_random_data(databases: list[olap.Connection], rule: str) -> None:
    has_mattered = False
    for sql in QUERIES[rule]:
        for seed, con in enumerate(databases):
            try:
                expected = answer_of(con, sql, rule)
            except olap.DataError as error:  # which a rule may remove
                assert "out of range" in str(error), (seed, sql)
                continue
            assert answer_of(con, sql, "") == expected, (seed, sql)
            has_mattered = has_mattered or bool(seed and expected and fires(con, sql, rule))
    assert has_mattered
