"""The plans that the binder hands to the optimizer, and where its errors point."""

from collections.abc import Iterable, Mapping, Sequence

import pytest

from olap.binder import bind_query
from olap.binder.catalog import Environment, View
from olap.dialects import Dialect
from olap.errors import ProgrammingError
from olap.execution import fold
from olap.plan import nodes
from olap.plan.expressions import Literal
from olap.plan.table import Table
from olap.plan.traversal import walk_plan
from olap.sql import syntax
from olap.sql.parser import parse

VIEWS = {
    "sales": "SELECT 1 AS shop, 2 AS amount",
    "shops": "SELECT 1 AS id",
    "ping": "FROM pong",
    "pong": "FROM ping",
}


def parse_query(text: str) -> syntax.Query:
    query = parse(text)[0].command
    assert isinstance(query, syntax.Query)
    return query


class Views:
    """A catalog of views alone."""

    def __init__(self) -> None:
        self._views = {
            name: View(name, parse_query(text), text, Dialect.DUCKDB)
            for name, text in VIEWS.items()
        }

    def find(self, name: tuple[str, ...]) -> View | None:
        return self._views.get(name[-1].lower())

    def names(self) -> Iterable[str]:
        return self._views

    def macros(self, name: tuple[str, ...]) -> tuple[()]:
        return ()

    def open_file(self, path: str) -> None:
        return None

    def open_function(
        self, name: str, arguments: Sequence[Literal], options: Mapping[str, Literal]
    ) -> Table:
        raise ProgrammingError(f"there is no table function {name}")


def bound(text: str) -> list[nodes.Plan]:
    return list(walk_plan(bind_query(parse_query(text), text, Environment(Views(), fold)).plan))


@pytest.mark.parametrize(
    ("text", "joins"),
    [
        ("SELECT (SELECT id FROM shops) FROM sales", ["Join single"]),
        ("SELECT (SELECT id + shop FROM shops) FROM sales", ["DependentJoin single"]),
        ("FROM sales WHERE shop IN (FROM shops)", ["Join mark"]),
        ("FROM sales WHERE EXISTS (FROM shops WHERE id = shop)", ["DependentJoin mark"]),
        ("FROM sales, LATERAL (FROM shops)", ["Join inner"]),
        ("FROM sales LEFT JOIN (SELECT shop + 1) ON true", ["DependentJoin left"]),
        # The inner join's right side reads the outermost row, and nothing of its own left side.
        (
            "SELECT (SELECT (SELECT shop) FROM shops) FROM sales",
            ["DependentJoin single", "Join single"],
        ),
        # A subquery is joined once, however many clauses use it.
        ("SELECT (FROM shops) AS s FROM sales WHERE s > 0 GROUP BY s ORDER BY s", ["Join single"]),
    ],
)
def test_a_join_is_dependent_only_if_it_reads_its_left_side(text: str, joins: list[str]) -> None:
    found = [node for node in bound(text) if isinstance(node, nodes.Join | nodes.DependentJoin)]
    assert [f"{type(join).__name__} {join.kind}" for join in found] == joins


@pytest.mark.parametrize(
    ("text", "definitions", "scans"),
    [
        ("WITH c AS (FROM shops) FROM c", 0, 0),
        ("WITH c AS (FROM shops) FROM c, c AS d", 1, 2),
        ("WITH c AS (FROM shops), d AS (FROM c) FROM d, d AS e", 1, 2),
        ("WITH c AS (FROM shops), unused AS (FROM c) FROM c", 0, 0),
        ("SELECT (WITH c AS (SELECT shop) SELECT 1 FROM c, c AS d) FROM sales", 0, 0),
    ],
)
def test_a_cte_is_shared_if_used_twice_and_not_correlated(
    text: str, definitions: int, scans: int
) -> None:
    kinds = [type(node) for node in bound(text)]
    assert (kinds.count(nodes.With), kinds.count(nodes.SharedScan)) == (definitions, scans)


def test_an_aggregate_is_computed_once() -> None:
    plan = bound("SELECT sum(amount) FROM sales HAVING SUM(sales.amount) > 1 ORDER BY sum(amount)")
    assert [len(node.aggregates) for node in plan if isinstance(node, nodes.Aggregate)] == [1]


def test_an_error_says_what_where_and_what_to_try() -> None:
    with pytest.raises(ProgrammingError) as raised:
        bound("SELECT sum(amuont) FROM sales")
    assert str(raised.value).splitlines() == [
        'table "sales" has no column "amuont". Did you mean "amount"?',
        "  line 1: SELECT sum(amuont) FROM sales",
        "                     ^^^^^^",
    ]


@pytest.mark.parametrize(
    ("text", "place"),
    [
        ("SELECT sum(amount), 1 + amount FROM sales", "amount FROM"),
        ("SELECT 1, 2 * (amount + [1]) FROM sales", "amount + [1]"),
        ("FROM sales JOIN shops USING (shop)", "shop)"),
        ("FROM sales, nothing(1)", "nothing(1)"),
        ("SELECT 1 + $missing", "$missing"),
    ],
)
def test_an_error_points_at_its_cause(text: str, place: str) -> None:
    with pytest.raises(ProgrammingError) as raised:
        bound(text)
    *_, shown, carets = str(raised.value).splitlines()
    assert shown[carets.index("^") :].startswith(place)


def test_views_that_use_each_other() -> None:
    with pytest.raises(ProgrammingError, match='"ping" is defined in terms of itself'):
        bound("FROM ping")
