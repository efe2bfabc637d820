"""What holds for all rules: valid plans, and a line in the docs."""

import gc
import re
import weakref
from pathlib import Path

import pyarrow as pa
import pytest
from optimizing import bound
from random_queries import random_query, random_tables

from olap.errors import InternalError
from olap.execution import fold
from olap.execution.flows import PHYSICAL_RULES
from olap.optimizer import RULE_NAMES, optimize
from olap.optimizer.reference import with_current_table
from olap.optimizer.rules import optimize_stepwise
from olap.optimizer.verifier import verify
from olap.plan.expressions import Column
from olap.plan.nodes import DependentJoin, Filter, Project, Query, SharedScan, Values
from olap.plan.printing import format_plan
from olap.plan.traversal import walk_plan
from olap.types import BIGINT, BOOLEAN

ROOT = Path(__file__).parents[2]
NUMBERS = {"t": pa.table({"i": range(10)})}


def test_every_pass_leaves_a_valid_plan() -> None:
    tables = random_tables(0)
    for seed in range(150):
        query = bound(random_query(seed).sql, tables)
        verify(query)
        for disabled in (frozenset(), frozenset({RULE_NAMES[seed % len(RULE_NAMES)]})):
            result = query
            for _, result in optimize_stepwise(query, fold, disabled):
                verify(result)
            assert not any(isinstance(node, DependentJoin) for node in walk_plan(result.plan))


def test_the_docs_list_the_rules_from_their_docstrings() -> None:
    page = (ROOT / "docs/optimizer.md").read_text("utf-8")
    assert page == with_current_table(page), "run python -m olap.optimizer.reference on the page"
    listed = re.findall(r"^\| `(\w+)` \|", page, re.M)
    assert tuple(listed) == RULE_NAMES + PHYSICAL_RULES


def test_the_verifier_finds_broken_plans() -> None:
    number, stray = Column("number", BIGINT), Column("stray", BOOLEAN)
    source = Values((number,), ())
    broken = {
        "not defined below": Filter(source, (stray,)),
        "non-boolean": Filter(source, (number,)),
        "a BIGINT": Project(source, {stray: number}),
        "outside its With": SharedScan(stray, {number.fresh(): number}),
    }
    for complaint, plan in broken.items():
        with pytest.raises(InternalError, match=complaint):
            verify(Query(plan, plan.columns, ("a",)))


def test_definitions_that_repeat_a_column_do_not_multiply() -> None:
    sql = "SELECT * FROM " + "(SELECT i + i - i AS i FROM " * 25 + "t" + ")" * 25 + " WHERE i = 3"
    assert len(format_plan(optimize(bound(sql, NUMBERS), fold, frozenset()).plan)) < 5000


@pytest.mark.parametrize("template", ["sum({}) FROM t", "max({}) FROM t", "i FROM t ORDER BY {}"])
def test_a_long_chain_is_not_taken_apart_step_by_step(template: str) -> None:
    query = bound("SELECT " + template.format("i" + " + 1" * 100), NUMBERS)
    assert "+ 1) " * 99 in format_plan(optimize(query, fold, frozenset()).plan)


def test_no_reference_cycle_keeps_a_plan_alive() -> None:
    sql = "SELECT * FROM t, t u WHERE t.i = u.i AND t.i < (SELECT sum(i) FROM t v WHERE v.i > u.i)"
    query = bound(sql, NUMBERS)
    gc.disable()
    try:
        plan = optimize(query, fold, frozenset()).plan
        original = set(walk_plan(query.plan))
        nodes = [weakref.ref(node) for node in walk_plan(plan) if node not in original]
        del plan
        assert not any(node() for node in nodes)
    finally:
        gc.enable()
