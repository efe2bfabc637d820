"""Optimize one scan again, whose filters have changed since its plan was optimized."""

from functools import lru_cache

from olap.optimizer.passes import ExpressionRule, Fold, Pass, group_into_passes, run_passes
from olap.optimizer.rules import CONSTANT_FOLDING, RULES
from olap.plan.nodes import Plan, Scan

_OF_FILTERS = (
    "constant_conditions",
    "partition_pruning",
    "primary_key",
    "column_ranges",
    "skip_indexes",
)


def refine_scan(scan: Scan, fold: Fold, disabled: frozenset[str]) -> Plan:
    """The same rows and columns."""
    plan: Plan = scan
    for _, result in run_passes(
        scan, _passes(disabled), None if CONSTANT_FOLDING in disabled else fold
    ):
        plan = result
    return plan


@lru_cache(maxsize=8)
def _passes(disabled: frozenset[str]) -> tuple[Pass, ...]:
    rules = [r for r in RULES if isinstance(r, ExpressionRule) or r.name in _OF_FILTERS]
    return group_into_passes(dict.fromkeys(rules), disabled)
