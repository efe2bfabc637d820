"""Remove the columns that nothing reads, and the nodes that existed only to compute them.

Invariant: a pruned node has the needed columns, and may have more. So a Project that only picks
columns is dropped, which also lets the joins above and below it be ordered together.
"""

from collections.abc import Iterable
from dataclasses import replace

from olap.optimizer.properties import has_one_row, matches_at_most_once
from olap.plan.expressions import Column, Expression, columns_in
from olap.plan.nodes import (
    Aggregate,
    Join,
    JoinKind,
    Plan,
    Project,
    Recursion,
    Scan,
    SharedScan,
    UnionAll,
    Values,
    Window,
    With,
)
from olap.plan.traversal import expressions_of, map_children


def prune_columns(plan: Plan) -> Plan:
    """SELECT a FROM (SELECT a, f(b) FROM t)  ->  SELECT a FROM t

    The root keeps its columns. A join goes too if it gives no column that is read, and can neither
    drop nor repeat a row.
    """
    return _Pruner().prune(plan, set(plan.columns))


def _read_by(expressions: Iterable[Expression]) -> set[Column]:
    read = set()
    for expression in expressions:
        if isinstance(expression, Column):
            read.add(expression)
        else:
            read.update(columns_in(expression))
    return read


class _Pruner:
    def __init__(self) -> None:
        self._shared_scans: dict[Column, list[SharedScan]] = {}

    def prune(self, plan: Plan, needed: set[Column]) -> Plan:
        match plan:
            case Scan():
                return _prune_scan(plan, needed)
            case Project():
                outputs = {c: each for c, each in plan.outputs.items() if c in needed}
                child = self.prune(plan.child, _read_by(outputs.values()))
                if all(column is each for column, each in outputs.items()):
                    return child
                return Project(child, outputs)
            case Aggregate():
                calls = {c: call for c, call in plan.aggregates.items() if c in needed}
                if not calls and not plan.groups:
                    return Values((), ((),))
                read = _read_by(expressions_of(Aggregate(plan.child, plan.groups, calls)))
                return Aggregate(self.prune(plan.child, read), plan.groups, calls)
            case Join() if _adds_nothing(plan, needed):
                return self.prune(plan.left, needed)
            case Join(JoinKind.INNER, conditions=()) if _is_unread_row(plan.left, needed):
                return self.prune(plan.right, needed)
            case UnionAll():
                sources = {c: each for c, each in plan.sources.items() if c in needed}
                inputs = [
                    self.prune(child, {each[index] for each in sources.values()})
                    for index, child in enumerate(plan.inputs)
                ]
                return UnionAll(tuple(inputs), sources)
            case Window():
                windows = {c: call for c, call in plan.calls.items() if c in needed}
                if not windows:
                    return self.prune(plan.child, needed)
                plan = replace(plan, calls=windows)
            case Recursion():
                self._shared_scans |= {plan.key: [], plan.recurring: []}
                needed = {source for each in plan.sources.values() for source in each}
            case Values():
                return _prune_values(plan, needed)
            case With():
                return self._prune_with(plan, needed)
            case SharedScan():
                plan = SharedScan(plan.key, {c: s for c, s in plan.sources.items() if c in needed})
                self._shared_scans[plan.key].append(plan)
                return plan
        needed = needed | _read_by(expressions_of(plan))
        return map_children(plan, lambda child: self.prune(child, needed))

    def _prune_with(self, plan: With, needed: set[Column]) -> Plan:
        scans = self._shared_scans[plan.key] = []
        body = self.prune(plan.body, needed)
        if not scans:
            return body
        read = {source for scan in scans for source in scan.sources.values()}
        definition = self.prune(plan.definition, read)
        if len(definition.columns) > len(read):
            # All its columns are stored, so here a Project that picks some does save work.
            definition = Project(definition, {c: c for c in definition.columns if c in read})
        return With(plan.key, definition, body)


def _adds_nothing(join: Join, needed: set[Column]) -> bool:
    if join.mark is not None:
        return join.mark.column not in needed
    if join.kind is JoinKind.INNER and not join.conditions:
        return _is_unread_row(join.right, needed)
    if join.kind is not JoinKind.LEFT or not needed.isdisjoint(join.right.columns):
        return False
    return matches_at_most_once(join)


def _is_unread_row(plan: Plan, needed: set[Column]) -> bool:
    return needed.isdisjoint(plan.columns) and has_one_row(plan)


def _prune_scan(scan: Scan, needed: set[Column]) -> Scan:
    ids = {column.id for column in needed}  # hashing a Column is slow, and tables can be wide
    columns = tuple([column for column in scan.columns if column.id in ids])
    read = (*columns, *columns_in(*scan.filters))
    return Scan(scan.table, columns, {each: scan.positions[each] for each in read}, scan.filters)


def _prune_values(values: Values, needed: set[Column]) -> Values:
    places = [place for place, column in enumerate(values.columns) if column in needed]
    if len(places) == len(values.columns):
        return values
    rows = tuple(tuple(row[place] for place in places) for row in values.rows)
    return Values(tuple(values.columns[place] for place in places), rows)
