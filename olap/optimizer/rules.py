"""The optimizer's rules, in the order in which they run."""

from collections.abc import Callable

from olap.plan.expressions import Expression, Literal
from olap.plan.nodes import Query

RULES: tuple[tuple[str, Callable[[Query], Query]], ...] = ()
RULE_NAMES = tuple(name for name, _ in RULES)


def optimize(
    query: Query, fold: Callable[[Expression], Literal], disabled: frozenset[str]
) -> Query:
    for name, rule in RULES:
        if name not in disabled:
            query = rule(query)
    return query
