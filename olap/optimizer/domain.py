"""Run a correlated subquery for all outer values at once.

This is the unnesting of Neumann and Kemper. The domain is the set of distinct values of the outer
columns that the subquery reads. A join with it is pushed down until nothing below depends on them.

Invariant: for each value of the domain, the rows of an `Unnested` plan that carry that value are
the rows that the original gives for it. Rows that carry other values may exist, and mean nothing.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

from olap.errors import InternalError, NotSupportedError
from olap.functions import can_fail, empty_value
from olap.optimizer.correlation import Correlation
from olap.optimizer.estimates import Estimator
from olap.optimizer.properties import PADS_LEFT, equal_means_identical
from olap.plan.expressions import Call, Coalesce, Column, Expression, conjuncts, substitute
from olap.plan.nodes import (
    Aggregate,
    AsofJoin,
    DependentJoin,
    Filter,
    Join,
    JoinKind,
    Limit,
    LimitBy,
    PercentLimit,
    Plan,
    PositionalJoin,
    Project,
    Recursion,
    Sample,
    Scan,
    SharedScan,
    Sort,
    TopN,
    UnionAll,
    Unnest,
    Values,
    Window,
    With,
)
from olap.plan.printing import format_node
from olap.plan.traversal import (
    expressions_of,
    map_expressions,
    passing_through,
    walk_plan,
    with_children,
)
from olap.types import BOOLEAN

# A domain that keeps more than this share of the subquery's keys saves less than it costs.
_USEFUL_SHARE = 0.5
_DRIVEN_BY_RIGHT = (JoinKind.RIGHT, JoinKind.RIGHT_SEMI, JoinKind.RIGHT_ANTI)


class Unnested(NamedTuple):
    plan: Plan
    carriers: dict[Column, Column]  # for each outer column, the plan's column that has its value


def same_values(
    first: Mapping[Column, Column], second: Mapping[Column, Column]
) -> tuple[Expression, ...]:
    """Join conditions that pair the rows of one outer value. NULL is a value like any other."""
    return tuple(Call("is_not_distinct_from", (first[c], second[c]), BOOLEAN) for c in first)


def with_empty_values(joined: Join, aggregate: Aggregate, grouped: Aggregate) -> Plan:
    """After an outer join with `grouped`, what `aggregate` gives for no rows: a count is 0."""
    outputs = passing_through(joined.left.columns)
    for (column, call), result in zip(
        aggregate.aggregates.items(), grouped.aggregates, strict=True
    ):
        empty = empty_value(call)
        outputs[column] = result if empty.value is None else Coalesce((result, empty), call.type)
    return Project(joined, outputs)


class Domain:
    """Unnests one subquery. If `is_read` afterwards, the outer side must be shared under `key`."""

    def __init__(self, outer: Plan, subquery: Plan, correlation: Correlation) -> None:
        self.key = Column("outer", BOOLEAN)
        self.is_read = False
        self._outer = outer
        self._subquery = subquery
        self._correlation = correlation
        self._dependent = set(correlation.nodes)
        self._shared_carriers: dict[Column, dict[Column, Column]] = {}  # by the key of a With

    def unnest(self, plan: Plan) -> Unnested:
        if plan not in self._dependent:
            values, carriers = self._values()
            return Unnested(Join(JoinKind.INNER, plan, values), carriers)
        match plan:
            case Filter():
                return self._without_domain(plan) or self._over_child(plan)
            case Sort() | Unnest():
                return self._over_child(plan)
            case Window():
                child, carriers = self.unnest(plan.child)
                partition_by = (*carriers.values(), *plan.partition_by)
                window = Window(child, partition_by, plan.order_by, plan.calls)
                return Unnested(_bound(window, carriers), carriers)
            case AsofJoin() if plan.kind not in PADS_LEFT:
                left, right = self.unnest(plan.left), self.unnest(plan.right)
                conditions = (*same_values(left.carriers, right.carriers), *plan.conditions)
                joined = AsofJoin(plan.kind, left.plan, right.plan, plan.nearest, conditions)
                return Unnested(
                    _bound_by_side(joined, left.carriers, right.carriers), left.carriers
                )
            case Recursion():
                return self._recursion(plan)
            case Sample() | PercentLimit() | PositionalJoin() | AsofJoin():
                what = format_node(plan).partition(" on ")[0]
                raise NotSupportedError(f"{what} is not supported in a correlated subquery")
            case Project():
                child, carriers = self.unnest(plan.child)
                outputs = {c: substitute(each, carriers) for c, each in plan.outputs.items()}
                outputs |= passing_through(list(carriers.values()))
                return Unnested(Project(child, outputs), carriers)
            case Aggregate():
                return self._aggregate(plan)
            case Join():
                return self._join(plan)
            case Limit() | LimitBy():
                return self._limit(plan)
            case UnionAll():
                return self._union(plan)
            case Values():
                return self._rows(plan)
            case With():
                return self._with(plan)
            case SharedScan():
                carriers = self._fresh_carriers()
                shared = self._shared_carriers[plan.key]
                sources = plan.sources | {carriers[column]: shared[column] for column in carriers}
                return Unnested(SharedScan(plan.key, sources), carriers)
            case Scan() | TopN() | DependentJoin():
                raise InternalError(f"a correlated {type(plan).__name__} reached decorrelation")

    def group(self, aggregate: Aggregate) -> tuple[Aggregate, dict[Column, Column]]:
        """The aggregate for each outer value that has rows, under new columns if it had no keys."""
        child, inner = self.unnest(aggregate.child)
        carriers = self._fresh_carriers()
        groups = aggregate.groups | {carriers[column]: inner[column] for column in carriers}
        calls = aggregate.aggregates
        if not aggregate.groups:
            calls = {column.fresh(): call for column, call in calls.items()}
        grouped = _bound(Aggregate(child, groups, calls), inner)
        assert isinstance(grouped, Aggregate)
        return grouped, carriers

    def _fresh_carriers(self) -> dict[Column, Column]:
        return {column: column.fresh() for column in self._correlation.columns}

    def _values(self) -> Unnested:
        self.is_read = True
        read, carriers = self._fresh_carriers(), self._fresh_carriers()
        scan = SharedScan(self.key, {copy: column for column, copy in read.items()})
        return Unnested(Aggregate(scan, {carriers[c]: read[c] for c in carriers}, {}), carriers)

    def _over_child(self, plan: Filter | Sort | Unnest) -> Unnested:
        child, carriers = self.unnest(plan.child)
        return Unnested(_bound(with_children(plan, [child]), carriers), carriers)

    def _without_domain(self, plan: Filter) -> Unnested | None:
        """Where each outer column equals an inner one, the inner one can carry its value."""
        if plan.child in self._dependent:
            return None
        inner = set(plan.child.columns)
        carriers: dict[Column, Column] = {}
        conditions: list[Expression] = []
        for condition in (part for each in plan.conditions for part in conjuncts(each)):
            match condition:
                case Call("=", (Column() as own, Column() as outer)):
                    if outer in inner:
                        own, outer = outer, own
                    if (
                        own in inner
                        and outer in self._correlation.columns
                        and outer not in carriers
                    ):
                        carriers[outer] = own
                        condition = Call("is_not_null", (own,), BOOLEAN)
            conditions.append(condition)
        if len(carriers) < len(self._correlation.columns) or self._pays(plan.child, carriers):
            return None
        return Unnested(_bound(Filter(plan.child, tuple(conditions)), carriers), carriers)

    def _pays(self, inner: Plan, carriers: dict[Column, Column]) -> bool:
        """Whether the domain removes many inner rows, or keeps some from causing an error."""
        if not all(equal_means_identical(column.type) for column in carriers):
            return True
        estimator = Estimator()
        wanted = estimator.groups(self._outer, carriers)
        if wanted < _USEFUL_SHARE * estimator.groups(inner, carriers.values()):
            return True
        return any(
            (isinstance(node, Join) and node.kind is JoinKind.SINGLE)
            or any(map(can_fail, expressions_of(node)))
            for node in walk_plan(self._subquery)
            if node in self._dependent
        )

    def _aggregate(self, plan: Aggregate) -> Unnested:
        grouped, inner = self.group(plan)
        if plan.groups:
            return Unnested(grouped, inner)
        values, carriers = self._values()
        joined = Join(JoinKind.LEFT, values, grouped, same_values(carriers, inner))
        return Unnested(with_empty_values(joined, plan, grouped), carriers)

    def _join(self, join: Join) -> Unnested:
        kind = join.kind
        on_left, on_right = join.left in self._dependent, join.right in self._dependent
        # A side that can give rows on its own needs the domain even if it does not read it.
        if kind is JoinKind.FULL:
            on_left = on_right = True
        elif kind in _DRIVEN_BY_RIGHT:
            on_right = True
        elif kind is not JoinKind.INNER or not on_right:
            on_left = True
        left = self.unnest(join.left) if on_left else Unnested(join.left, {})
        right = self.unnest(join.right) if on_right else Unnested(join.right, {})
        carriers = right.carriers if kind in _DRIVEN_BY_RIGHT or not on_left else left.carriers
        pairing = same_values(left.carriers, right.carriers) if on_left and on_right else ()
        joined = Join(kind, left.plan, right.plan, (*pairing, *join.conditions), join.mark)
        result = _bound(joined, carriers)
        if kind is not JoinKind.FULL:
            return Unnested(result, carriers)
        carriers = self._fresh_carriers()
        outputs = passing_through(join.columns)
        for column, carrier in carriers.items():
            outputs[carrier] = Coalesce(
                (left.carriers[column], right.carriers[column]), column.type
            )
        return Unnested(Project(result, outputs), carriers)

    def _limit(self, plan: Limit | LimitBy) -> Unnested:
        # A join above the sort would lose its order, so the domain has to go below it.
        chain = [plan.child]
        while isinstance(chain[-1], Project | Filter | Limit | LimitBy):
            chain.append(chain[-1].child)
        if isinstance(chain[-1], Sort):
            self._dependent.update(chain)
        child, carriers = self.unnest(plan.child)
        keys = (*carriers.values(), *expressions_of(plan))
        return Unnested(_bound(LimitBy(child, keys, plan.count, plan.offset), carriers), carriers)

    def _union(self, union: UnionAll) -> Unnested:
        inputs = [self.unnest(each) for each in union.inputs]
        return self._united(inputs, union.sources)

    def _rows(self, values: Values) -> Unnested:
        inputs = []
        sources = {c: tuple(c.fresh() for _ in values.rows) for c in values.columns}
        for index, row in enumerate(values.rows):
            domain, carriers = self._values()
            outputs = passing_through(domain.columns)
            for column, value in zip(values.columns, row, strict=True):
                outputs[sources[column][index]] = substitute(value, carriers)
            inputs.append(Unnested(Project(domain, outputs), carriers))
        return self._united(inputs, sources)

    def _united(
        self, inputs: list[Unnested], sources: dict[Column, tuple[Column, ...]]
    ) -> Unnested:
        carriers = self._fresh_carriers()
        carried = {carriers[c]: tuple(each.carriers[c] for each in inputs) for c in carriers}
        return Unnested(UnionAll(tuple(each.plan for each in inputs), sources | carried), carriers)

    def _recursion(self, plan: Recursion) -> Unnested:
        carriers = self._fresh_carriers()
        self._shared_carriers |= {plan.key: carriers, plan.recurring: carriers}
        start, step = self.unnest(plan.start), self.unnest(plan.step)
        carried = {carriers[c]: (start.carriers[c], step.carriers[c]) for c in carriers}
        key = plan.using_key and (*plan.using_key, *carriers.values())
        changed = replace(plan, start=start.plan, step=step.plan, using_key=key)
        return Unnested(replace(changed, sources=plan.sources | carried), carriers)

    def _with(self, plan: With) -> Unnested:
        definition = plan.definition
        if definition in self._dependent:
            definition, self._shared_carriers[plan.key] = self.unnest(definition)
        body, carriers = self.unnest(plan.body)
        return Unnested(With(plan.key, definition, body), carriers)


def _bound_by_side(join: AsofJoin, left: dict[Column, Column], right: dict[Column, Column]) -> Plan:
    probe, build = join.nearest.arguments
    nearest = replace(join.nearest, arguments=(probe, substitute(build, right)))
    return _bound(replace(join, nearest=nearest), left)


def _bound(plan: Plan, carriers: dict[Column, Column]) -> Plan:
    """The node, reading the carriers where it read outer columns."""
    return map_expressions(plan, lambda expression: substitute(expression, carriers))
