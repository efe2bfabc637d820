"""Rules about plans that several places read: they run once, and give only the rows needed."""

from collections.abc import Callable, Collection, Iterator

from olap.functions import can_fail, is_volatile
from olap.optimizer.booleans import disjunction
from olap.optimizer.estimates import Estimator, key_pairs
from olap.optimizer.outlines import equal_plans
from olap.optimizer.properties import has_one_row
from olap.optimizer.pushdown import NEEDS_LEFT_MATCH, filtered
from olap.plan.expressions import Column, Expression, columns_in, conjunction, substitute
from olap.plan.nodes import (
    Aggregate,
    Filter,
    Join,
    JoinKind,
    Plan,
    Project,
    Scan,
    SharedScan,
    UnionAll,
    With,
)
from olap.plan.traversal import children, map_children, rewrite_upwards, walk_plan
from olap.types import NULL

_LEAST_ROWS = 10_000  # fewer are grouped again sooner than the groups are stored
_FEW_KEYS = 0.3  # as a share of those that the other side has


def share_scalar_subqueries(plan: Plan) -> Plan:
    """(SELECT max(x) FROM t) ... (SELECT max(x) FROM t)  ->  With(one of them, two SharedScans)

    A statement sees one state of each table, so equal plans give equal rows, unless they read the
    outer row, take a sample or call something volatile.
    """
    return _share_equal(plan, lambda current: equal_plans(_scalar_subqueries(current)), "subquery")


def _scalar_subqueries(plan: Plan) -> list[Plan]:
    return [
        node.right
        for node in walk_plan(plan)
        if type(node) is Join and not node.conditions and type(node.right) is not SharedScan
        if node.kind is JoinKind.SINGLE or (node.kind is JoinKind.INNER and has_one_row(node.right))
    ]


def share_groupings(plan: Plan) -> Plan:
    """(... GROUP BY k) JOIN (the same)  ->  With(one of them, two SharedScans)

    As for `repeated_subqueries`. Not if the joins above would let each compute few of its groups.
    """
    return _share_equal(plan, _repeated_groupings, "grouping")


def _repeated_groupings(plan: Plan) -> list[list[Plan]]:
    groupings = [node for node in walk_plan(plan) if type(node) is Aggregate]
    if len(groupings) < 2 or not (groups := equal_plans(filter(_reads_much, groupings))):
        return []
    narrowed = set(_narrowed(Estimator(plan), plan, set()))
    return [group for group in groups if not narrowed.issuperset(group)]


def _reads_much(plan: Plan) -> bool:
    scans = [node for node in walk_plan(plan) if type(node) is Scan]
    return any(scan.table.estimate_rows() >= _LEAST_ROWS for scan in scans)


def _narrowed(estimator: Estimator, plan: Plan, tested: set[Column]) -> Iterator[Plan]:
    """The groupings that a runtime filter will leave few keys. `tested` have such a filter."""
    match plan:
        case Aggregate() | Project():
            values = plan.groups if isinstance(plan, Aggregate) else plan.outputs
            tested = set(columns_in(*[values[column] for column in tested if column in values]))
            if tested and isinstance(plan, Aggregate):
                yield plan
        case UnionAll():
            tested = {each for column in tested for each in plan.sources.get(column, ())}
        case Join():
            tested = set(tested)
            for probe, build in key_pairs(plan).values():
                columns = columns_in(probe, build)
                if not tested.isdisjoint(columns):
                    tested.update(columns)
                elif plan.kind in NEEDS_LEFT_MATCH and probe.type.is_integer:
                    wanted = estimator.spread(plan.right, build).distinct
                    if wanted < _FEW_KEYS * estimator.spread(plan.left, probe).distinct:
                        tested.update(columns_in(probe))
    for child in children(plan):
        yield from _narrowed(estimator, child, tested)


def _share_equal(plan: Plan, find: Callable[[Plan], list[list[Plan]]], name: str) -> Plan:
    while groups := find(plan):
        for group in groups:
            # Sharing an earlier group may have removed or rebuilt some of these.
            present = set(walk_plan(plan))
            copies = [each for each in group if each in present]
            if len(copies) > 1:
                plan, _ = _shared(copies, Column(name, NULL), plan)
    return plan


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
