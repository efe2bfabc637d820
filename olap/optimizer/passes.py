"""The three shapes that a rule can have, and the walks that apply them.

Neighbouring rules of one shape share a walk, since in Python the walk costs more than most rules.
Invariant: a rule that has nothing to do returns the object that it was given. A node rule or an
expression rule is applied again to what it returns, so it must make progress.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby
from typing import Any, TypeAlias

from olap.errors import Error
from olap.functions import is_volatile
from olap.plan.expressions import Column, Expression, Literal, map_operands, operands
from olap.plan.nodes import Plan, Values
from olap.plan.traversal import map_children, map_expressions, rewrite_upwards, walk_plan

Fold: TypeAlias = Callable[[Expression], Literal]


@dataclass(frozen=True, slots=True)
class ExpressionRule:
    """Rewrites an expression of one of the classes `on`, after its operands."""

    name: str
    on: tuple[type, ...]
    apply: Callable[[Any], Expression]


@dataclass(frozen=True, slots=True)
class NodeRule:
    """Rewrites a node of one of the classes `on`, after its children."""

    name: str
    on: tuple[type, ...]
    apply: Callable[[Any], Plan]


@dataclass(frozen=True, slots=True)
class PlanRule:
    """Walks the plan itself. It runs only if the plan has a node of one of the classes `on`."""

    name: str
    on: tuple[type, ...]
    apply: Callable[[Plan], Plan]


Rule: TypeAlias = ExpressionRule | NodeRule | PlanRule


@dataclass(frozen=True, slots=True)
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
    simplified: dict[int, tuple[Expression, Expression]] = {}
    last_results: dict[Callable[[Any], Any], Plan] = {}
    classes = {type(node) for node in walk_plan(plan)}
    for each in passes:
        rule = each.rules[0]
        if isinstance(rule, ExpressionRule):
            result = _rewrite_expressions(plan, each, fold, simplified)
        elif classes.isdisjoint(each.by_class) or last_results.get(rule.apply) is plan:
            continue
        elif isinstance(rule, NodeRule):
            result = _rewrite_nodes(plan, each)
        else:
            result = last_results[rule.apply] = rule.apply(plan)
        if result is not plan:
            plan = result
            classes = {type(node) for node in walk_plan(plan)}
            yield each, plan


def _rewrite_nodes(plan: Plan, rules: Pass) -> Plan:
    by_class = rules.by_class
    settled: set[Plan] = set()

    def visit(node: Plan) -> Plan:
        if node in settled:
            return node
        node = map_children(node, visit)
        for apply in by_class.get(type(node), ()):
            if (result := apply(node)) is not node:
                return visit(result)
        settled.add(node)
        return node

    return visit(plan)


def _rewrite_expressions(
    plan: Plan, rules: Pass, fold: Fold | None, done: dict[int, tuple[Expression, Expression]]
) -> Plan:
    """`done` maps the id of an expression to it, which keeps the id its own, and to its result."""
    by_class = rules.by_class

    def visit(expression: Expression) -> Expression:
        if type(expression) is Column or type(expression) is Literal:
            return expression
        if known := done.get(id(expression)):
            return known[1]
        result = rewrite(map_operands(expression, visit))
        done[id(expression)] = (expression, result)
        done[id(result)] = (result, result)
        return result

    def rewrite(expression: Expression) -> Expression:
        if fold is not None and (constant := _folded(expression, fold)) is not None:
            return constant
        for apply in by_class.get(type(expression), ()):
            if (result := apply(expression)) is not expression:
                return visit(result)
        return expression

    # Each expression of a Values runs once anyway, and there may be very many.
    return rewrite_upwards(
        plan, lambda node: node if isinstance(node, Values) else map_expressions(node, visit)
    )


def _folded(expression: Expression, fold: Fold) -> Literal | None:
    for operand in operands(expression):
        if type(operand) is not Literal:
            return None
    if is_volatile(expression):
        return None
    try:
        return fold(expression)
    except Error:
        return None  # left for run time, when no row may reach it
