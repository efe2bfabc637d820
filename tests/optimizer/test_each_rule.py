"""Every rule has a golden plan where it fires, a look-alike that it spares, and random data."""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import pytest
from rule_data import connect_to_random_tables
from rule_queries import QUERIES
from switching import answer_of, fires

import olap
from olap.optimizer import RULE_NAMES

PLAN_FILES = sorted((Path(__file__).parents[1] / "queries").glob("plans_*.slt"))
SEEDS = range(3)

# By claim and rule: the queries of the golden plans that make it, each with its database.
Claims = dict[tuple[str, str], list[tuple[olap.Connection, str]]]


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
    for seed, con in enumerate(databases):
        for sql in QUERIES[rule] if seed else QUERIES[rule][:4]:  # seed 0 has no rows
            try:
                expected = answer_of(con, sql, rule)
            except olap.DataError as error:  # which a rule may remove
                assert "out of range" in str(error), (seed, sql)
                continue
            assert answer_of(con, sql, "") == expected, (seed, sql)
            has_mattered = has_mattered or bool(seed and expected and fires(con, sql, rule))
    assert has_mattered
