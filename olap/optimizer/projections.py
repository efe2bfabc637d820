"""Rules about where an expression is computed: once, and in as few nodes as can be."""

from collections import Counter
from functools import partial

from olap.functions import is_volatile
from olap.plan.expressions import (
    Call,
    Cast,
    Column,
    Expression,
    Literal,
    columns_in,
    map_operands,
    substitute,
    walk,
)
from olap.plan.nodes import Aggregate, Filter, Plan, Project, Scan
from olap.plan.traversal import expressions_of, map_expressions, passing_through, with_children
from olap.types import Physical


def merge_projections(plan: Project | Aggregate) -> Plan:
    """Project(f(a), Project(g(x) AS a))  ->  Project(f(g(x)))

    Not if a computed column is volatile or read twice: a chain of such merges would double at
    every step.
    """
    below = plan.child
    if not isinstance(below, Project):
        return plan
    computed = {c: e for c, e in below.outputs.items() if not isinstance(e, Column | Literal)}
    if computed:
        parts = (part for each in expressions_of(plan) for part in walk(each))
        reads = Counter(part for part in parts if isinstance(part, Column))
        if any(reads[column] > 1 or is_volatile(each) for column, each in computed.items()):
            return plan
    merged = map_expressions(plan, lambda each: substitute(each, below.outputs))
    return with_children(merged, [below.child])


def reuse_filtered_values(plan: Project | Aggregate) -> Plan:
    """Project(f(s), Filter(f(s) <> ''))  ->  Project(v, Filter(v <> '', Project(f(s) AS v)))

    The executor shares subexpressions only within one node. It is worth another node only for
    functions that make strings. The last condition must compute the value for all its rows.
    """
    below = plan.child
    if not isinstance(below, Scan | Filter) or not (conditions := expressions_of(below)):
        return plan
    earlier, last = conditions[:-1], conditions[-1]
    if not isinstance(last, Call) or not last.arguments:
        return plan
    value = last.arguments[0]
    if not _is_string_function(value) or is_volatile(value):
        return plan
    if not any(part == value for each in expressions_of(plan) for part in walk(each)):
        return plan
    column = Column("shared", value.type)
    reuse = partial(_replace, value, column)
    source: Plan
    if isinstance(below, Scan):
        columns = tuple(dict.fromkeys((*below.columns, *columns_in(last))))
        source = Scan(below.table, columns, below.positions, earlier)
    else:
        source = Filter(below.child, earlier) if earlier else below.child
    computed = Project(source, passing_through(source.columns) | {column: value})
    return with_children(map_expressions(plan, reuse), [Filter(computed, (reuse(last),))])


def _replace(old: Expression, new: Expression, within: Expression) -> Expression:
    return new if within == old else map_operands(within, partial(_replace, old, new))


def _is_string_function(expression: Expression) -> bool:
    return isinstance(expression, Call | Cast) and expression.type.physical is Physical.STRING
