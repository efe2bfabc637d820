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
    while copies := _first_repeated(plan):
        plan = _shared(copies, Column("subquery", NULL), plan)
    return plan


def _first_repeated(plan: Plan) -> list[Plan]:
    subqueries = [
        node.right
        for node in walk_plan(plan)
        if type(node) is Join and not node.conditions and type(node.right) is not SharedScan
        if node.kind is JoinKind.SINGLE or (node.kind is JoinKind.INNER and has_one_row(node.right))
    ]
    if len(subqueries) < 2:
        return []
    outlined = [(each, _outline({}, each)) for each in subqueries if _is_repeatable(each)]
    for _, outline in outlined:
        copies = [each for each, other in outlined if other == outline]
        if len(copies) > 1:
            return copies
    return []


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
            return part.key, [*part.sources.values()], outline(part.columns)
        case dict():
            return [outline(item) for item in part.items()]
    if is_dataclass(part):
        return type(part), [outline(getattr(part, field.name)) for field in fields(part)]
    return [*map(outline, part)] if type(part) is tuple else part


def _shared(copies: list[Plan], key: Column, plan: Plan) -> Plan:
    """The With goes to the lowest node above all copies, where any CTE that they read is known."""
    holders = [child for child in children(plan) if any(n in copies for n in walk_plan(child))]
    if len(holders) == 1:
        return map_children(plan, lambda c: _shared(copies, key, c) if c in holders else c)
    return With(key, copies[0], _reading(copies, key, plan))


def _reading(copies: list[Plan], key: Column, plan: Plan) -> Plan:
    if plan in copies:
        return SharedScan(key, dict(zip(plan.columns, copies[0].columns, strict=True)))
    return map_children(plan, partial(_reading, copies, key))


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
