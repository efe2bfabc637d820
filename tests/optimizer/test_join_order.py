"""Estimates of rows, and the join orders that follow from them."""

import numpy as np
import pyarrow as pa
import pytest
from optimizing import optimized

from olap.optimizer.estimates import Estimator
from olap.plan.nodes import Join, Plan, Scan
from olap.plan.traversal import walk_plan

_OFFERS = np.arange(2000)
_SOLD = np.random.default_rng(0).integers(0, 2000, 8000)
TABLES = {
    "items": pa.table({"item": np.arange(500), "colour": np.arange(500) % 20}),
    "shops": pa.table({"shop": np.arange(100)}),
    "offers": pa.table({"item": _OFFERS // 4, "shop": _OFFERS % 100}),
    "sales": pa.table({"item": _SOLD // 4, "shop": _SOLD % 100, "day": np.arange(8000) % 400}),
}


def joins(plan: Plan) -> list[Join]:
    return [node for node in walk_plan(plan) if isinstance(node, Join)]


def tables(plan: Plan) -> set[str]:
    return {node.table.name for node in walk_plan(plan) if isinstance(node, Scan)}


@pytest.mark.parametrize(
    ("source", "rows"),
    [
        ("items WHERE colour = 3", 25),
        ("items WHERE colour IN (3, 4, 5)", 75),
        ("sales WHERE day >= 100 AND day < 140", 800),
        ("sales JOIN items USING (item) WHERE colour = 3", 400),
        # As two independent keys, these would give 320 rows.
        ("sales JOIN offers USING (item, shop)", 8000),
        ("sales SEMI JOIN (FROM shops WHERE shop < 10) USING (shop)", 800),
        ("(SELECT DISTINCT shop FROM sales)", 100),
    ],
)
def test_estimates_are_close(source: str, rows: int) -> None:
    plan = optimized(f"SELECT * FROM {source}", TABLES)
    assert Estimator().rows(plan) == pytest.approx(rows, rel=0.3)


def test_the_selective_join_comes_first_and_the_large_table_probes() -> None:
    sql = "FROM sales JOIN offers USING (item, shop) JOIN items USING (item) WHERE colour = 3"
    top, first = joins(optimized(sql, TABLES))
    assert tables(first) == {"offers", "items"}
    assert tables(top.left) == {"sales"}


@pytest.mark.parametrize("count", [5, 10, 30])
def test_a_shuffled_chain_has_no_cross_product(count: int) -> None:
    sources = ", ".join(f"offers t{7 * n % count}" for n in range(count))
    chain = " AND ".join(f"t{n}.item = t{n + 1}.shop" for n in range(count - 1))
    found = joins(optimized(f"SELECT count(*) FROM {sources} WHERE {chain}", TABLES))
    assert [len(join.conditions) for join in found] == [1] * (count - 1)


def test_tables_that_are_equal_through_a_third_are_joined_directly() -> None:
    sql = """FROM sales, items a, items b
        WHERE a.item = sales.item AND b.item = sales.item AND a.colour = 1 AND b.colour = 1"""
    first = joins(optimized(sql, TABLES))[-1]
    assert tables(first) == {"items"}
    assert first.conditions
