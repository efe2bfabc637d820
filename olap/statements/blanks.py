"""Fill the blanks of a plan with the conditions of one run, and let the indexes act on them."""

from collections.abc import Sequence
from functools import partial

from olap.functions.blanks import as_blank
from olap.optimizer.refining import refine_scan
from olap.plan.expressions import Column, Expression, map_operands, substitute
from olap.plan.nodes import Filter, Plan, Project, Query, Scan
from olap.plan.traversal import map_expressions, rewrite_upwards, walk_plan
from olap.statements.templates import fold_noting

Filling = tuple[Column, Expression]  # a condition, and the one column that it reads


def subjects_of(bound: Query, count: int) -> list[Column] | None:
    """The column of each blank. None unless they filter a scan: joins are ordered by values."""
    for node in walk_plan(bound.plan):
        if isinstance(node, Filter) and _is_scan(node.child):
            blanks = dict(filter(None, map(as_blank, node.conditions)))
            columns = [each for _, each in sorted(blanks.items()) if isinstance(each, Column)]
            if len(columns) == count:
                return columns
    return None


def _is_scan(plan: Plan) -> bool:
    return _is_scan(plan.child) if isinstance(plan, Project | Filter) else isinstance(plan, Scan)


def filled(query: Query, fillings: Sequence[Filling], disabled: frozenset[str]) -> Query:
    plan = rewrite_upwards(query.plan, partial(_filled_node, fillings, disabled))
    return Query(plan, query.outputs, query.names)


def _filled_node(fillings: Sequence[Filling], disabled: frozenset[str], node: Plan) -> Plan:
    new = map_expressions(node, partial(_filled_expression, fillings))
    return refine_scan(new, fold_noting, disabled) if new is not node and type(new) is Scan else new


def _filled_expression(fillings: Sequence[Filling], expression: Expression) -> Expression:
    if type(expression) is Column:
        return expression
    if found := as_blank(expression):
        column, condition = fillings[found[0]]
        return condition if found[1] is column else substitute(condition, {column: found[1]})
    return map_operands(expression, partial(_filled_expression, fillings))
