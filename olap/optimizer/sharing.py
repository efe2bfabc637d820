"""Rules about plans that several places read: they run once, and give only the rows needed."""

from collections.abc import Collection, Iterator
from dataclasses import fields, is_dataclass
from functools import partial
from typing import Any

from olap.functions import can_fail, is_volatile
from olap.optimizer.booleans import disjunction
from olap.optimizer.properties import has_one_row
from olap.optimizer.pushdown import filtered
from olap.plan.expressions import Column, Expression, Literal, columns_in, conjunction, substitute
from olap.plan.nodes import Filter, Join, JoinKind, Plan, Sample, Scan, SharedScan, With
from olap.plan.traversal import children, expressions_of, map_children, rewrite_upwards, walk_plan
from olap.types import NULL


def share_scalar_subqueries(plan: Plan) -> Plan:
    """(SELECT max(x) FROM t) ... (SELECT max(x) FROM t)  ->  With(one of them, two SharedScans)

    A statement sees one state of each table, so equal plans give equal rows, unless they read the
    outer row, take a sample or call something volatile.
    """
    while groups := _repeated(plan):
        for group in groups:
            # Sharing an earlier group may have removed or rebuilt some of these.
            present = set(walk_plan(plan))
            copies = [each for each in group if each in present]
            if len(copies) > 1:
                plan, _ = _shared(copies, Column("subquery", NULL), plan)
    return plan


def _repeated(plan: Plan) -> list[list[Plan]]:
    subqueries = [
        node.right
        for node in walk_plan(plan)
        if type(node) is Join and not node.conditions and type(node.right) is not SharedScan
        if node.kind is JoinKind.SINGLE or (node.kind is JoinKind.INNER and has_one_row(node.right))
    ]
    if len(subqueries) < 2:
        return []
    groups: dict[object, list[Plan]] = {}
    for subquery in filter(_is_repeatable, subqueries):
        groups.setdefault(_outline({}, subquery), []).append(subquery)
    return [group for group in groups.values() if len(group) > 1]


def _is_repeatable(subquery: Plan) -> bool:
    """False also for one that reads no table, which is cheaper to repeat than to share."""
    nodes = list(walk_plan(subquery))
    if any(type(node) is Sample or any(map(is_volatile, expressions_of(node))) for node in nodes):
        return False
    return any(isinstance(node, Scan | SharedScan) for node in nodes)


def _outline(numbers: dict[Column, int], part: Any) -> object:
    """A value that is equal for plans which differ only in the identity of their own columns."""
    outline = partial(_outline, numbers)
    match part:
        case Column():
            return numbers.setdefault(part, len(numbers)), part.type
        case Literal():
            return part
        case Scan():
            return part.table, outline(part.positions), outline((part.columns, part.filters))
        case SharedScan():
            return part.key, tuple(part.sources.values()), outline(part.columns)
        case dict():
            return tuple(map(outline, part.items()))
    if is_dataclass(part):
        return type(part), *(outline(getattr(part, field.name)) for field in fields(part))
    return tuple(map(outline, part)) if type(part) is tuple else part


def _shared(copies: list[Plan], key: Column, plan: Plan) -> tuple[Plan, int]:
    """The plan with scans for the copies, and the number of those that have no With yet.

    The With goes to the lowest node above them all, where any CTE that they read is known.
    """
    if plan in copies:
        return SharedScan(key, dict(zip(plan.columns, copies[0].columns, strict=True))), 1
    counts = []

    def visit(child: Plan) -> Plan:
        child, count = _shared(copies, key, child)
        counts.append(count)
        return child

    plan = map_children(plan, visit)
    return (With(key, copies[0], plan), 0) if sum(counts) == len(copies) else (plan, sum(counts))


def filter_shared_plans(plan: Plan) -> Plan:
    """A CTE read with year = 1 and with year = 2  ->  the CTE with WHERE year = 1 OR year = 2

    A row that every reader rejects need not be computed. The readers keep their conditions, and
    only those that cannot fail are copied.
    """
    return rewrite_upwards(plan, lambda node: _filter(node) if type(node) is With else node)


def _filter(plan: With) -> Plan:
    readers = list(_readers(plan.key, plan.body))
    conditions = [
        disjunction(list(dict.fromkeys(conjunction(reader[column]) for reader in readers)))
        for column in (readers[0] if readers else ())
        if all(column in reader for reader in readers)
    ]
    return With(plan.key, filtered(plan.definition, conditions), plan.body) if conditions else plan


def _readers(key: Column, plan: Plan) -> Iterator[dict[Column, tuple[Expression, ...]]]:
    """For each scan of the key, its conditions on single columns of the definition."""
    match plan:
        case Filter(SharedScan(read, sources), conditions) if read == key:
            yield _by_column([substitute(each, sources) for each in conditions])
        case SharedScan(read) if read == key:
            yield {}
        case _:
            for child in children(plan):
                yield from _readers(key, child)


def _by_column(conditions: Collection[Expression]) -> dict[Column, tuple[Expression, ...]]:
    found: dict[Column, tuple[Expression, ...]] = {}
    for condition in conditions:
        columns = columns_in(condition)
        if len(columns) == 1 and not can_fail(condition) and not is_volatile(condition):
            found[columns[0]] = (*found.get(columns[0], ()), condition)
    return found
