"""The three shapes that a rule can have, and the walks that apply them.

Neighbouring rules of one shape share a walk, since in Python the walk costs more than most rules.
Invariant: a rule that has nothing to do returns the object that it was given. A node rule or an
expression rule is applied again to what it returns, so it must make progress.

No walk in this package is a closure that calls itself: that is a reference cycle, which would keep
the plan's tables in memory after the query.
"""

from collections.abc import Callable, Iterable, Iterator
from itertools import groupby
from typing import Any, TypeAlias

from olap.errors import Error
from olap.functions import is_volatile
from olap.plan.expressions import Column, Expression, Literal, map_operands, operands
from olap.plan.nodes import Plan, Values
from olap.plan.traversal import map_children, map_expressions, rewrite_upwards, walk_plan
from olap.records import record

Fold: TypeAlias = Callable[[Expression], Literal]
# By the id of an expression: the expression, which keeps the id its own, and what it became.
_Simplified: TypeAlias = dict[int, tuple[Expression, Expression]]


@record
class ExpressionRule:
    """Rewrites an expression of one of the classes `on`, after its operands."""

    name: str
    on: tuple[type, ...]
    apply: Callable[[Any], Expression]


@record
class NodeRule:
    """Rewrites a node of one of the classes `on`, after its children."""

    name: str
    on: tuple[type, ...]
    apply: Callable[[Any], Plan]


@record
class PlanRule:
    """Walks the plan itself. It runs only if the plan has a node of one of the classes `on`."""

    name: str
    on: tuple[type, ...]
    apply: Callable[[Plan], Plan]


Rule: TypeAlias = ExpressionRule | NodeRule | PlanRule


@record
class Pass:
    """The rules of one walk."""

    rules: tuple[Rule, ...]
    by_class: dict[type, list[Callable[[Any], Any]]]


def group_into_passes(rules: Iterable[Rule], disabled: frozenset[str]) -> tuple[Pass, ...]:
    passes = []
    for _, group in groupby(rules, lambda rule: rule if isinstance(rule, PlanRule) else type(rule)):
        neighbours = tuple(group)
        by_class: dict[type, list[Callable[[Any], Any]]] = {}
        for rule in neighbours:
            if rule.name not in disabled:
                for class_ in rule.on:
                    by_class.setdefault(class_, []).append(rule.apply)
        passes.append(Pass(neighbours, by_class))
    return tuple(passes)


def run_passes(
    plan: Plan, passes: Iterable[Pass], fold: Fold | None
) -> Iterator[tuple[Pass, Plan]]:
    """Each pass that changed the plan, with the plan after it."""
    simplified: _Simplified = {}
    last_results: dict[Callable[[Any], Any], Plan] = {}
    classes: set[type] = set()  # of the nodes in `surveyed`, and perhaps of earlier plans
    surveyed = None
    for each in passes:
        rule = each.rules[0]
        if isinstance(rule, ExpressionRule):
            result = rewrite_upwards(plan, _ExpressionWalk(each, fold, simplified).rewrite_node)
        else:
            if classes.isdisjoint(each.by_class) and surveyed is not plan:
                classes.update(map(type, walk_plan(plan)))
                surveyed = plan
            if classes.isdisjoint(each.by_class) or last_results.get(rule.apply) is plan:
                continue
            if isinstance(rule, NodeRule):
                result = _NodeWalk(each).rewrite(plan)
            else:
                result = last_results[rule.apply] = rule.apply(plan)
        if result is not plan:
            plan = result
            yield each, plan


class _NodeWalk:
    def __init__(self, rules: Pass) -> None:
        self._rules = rules.by_class
        self._settled: set[Plan] = set()

    def rewrite(self, plan: Plan) -> Plan:
        if plan in self._settled:
            return plan
        plan = map_children(plan, self.rewrite)
        for apply in self._rules.get(type(plan), ()):
            if (result := apply(plan)) is not plan:
                return self.rewrite(result)
        self._settled.add(plan)
        return plan


class _ExpressionWalk:
    def __init__(self, rules: Pass, fold: Fold | None, simplified: _Simplified) -> None:
        self._rules = rules.by_class
        self._fold = fold
        self._simplified = simplified

    def rewrite_node(self, plan: Plan) -> Plan:
        # Each expression of a Values runs once anyway, and there may be very many.
        return plan if type(plan) is Values else map_expressions(plan, self._rewrite)

    def _rewrite(self, expression: Expression) -> Expression:
        if type(expression) is Column or type(expression) is Literal:
            return expression
        if known := self._simplified.get(id(expression)):
            return known[1]
        result = self._apply_rules(map_operands(expression, self._rewrite))
        self._simplified[id(expression)] = (expression, result)
        self._simplified[id(result)] = (result, result)
        return result

    def _apply_rules(self, expression: Expression) -> Expression:
        if self._fold is not None and (constant := folded(expression, self._fold)) is not None:
            return constant
        for apply in self._rules.get(type(expression), ()):
            if (result := apply(expression)) is not expression:
                return self._rewrite(result)
        return expression


def folded(expression: Expression, fold: Fold) -> Literal | None:
    """1 + 2  ->  3

    Not for a volatile function. One that raises an error is left for the rows that reach it.
    """
    for operand in operands(expression):
        if type(operand) is not Literal:
            return None
    if is_volatile(expression):
        return None
    try:
        return fold(expression)
    except Error:
        return None
