"""Aggregate below joins, so that they and the wide keys above see a row for each group only."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from olap.functions import is_volatile
from olap.optimizer.duplicates import ignores_duplicates
from olap.optimizer.estimates import Estimator
from olap.optimizer.origins import can_fail_on
from olap.optimizer.properties import (
    PADS_LEFT,
    PADS_RIGHT,
    equal_means_identical,
    ignores_order,
    strict_columns,
)
from olap.plan.expressions import (
    AggregateCall,
    Call,
    Case,
    Cast,
    Coalesce,
    Column,
    Expression,
    Literal,
    columns_in,
    substitute,
    walk,
)
from olap.plan.nodes import Aggregate, Join, JoinKind, Plan, Project
from olap.plan.traversal import (
    expressions_of,
    inputs_of,
    map_expressions,
    passing_through,
    rewrite_upwards,
    walk_plan,
    with_children,
)
from olap.types import BIGINT, HUGEINT, Physical

# Each aggregate that can be computed in parts, and the one that combines those.
_COMBINED_BY = {"sum": "sum", "count": "sum", "min": "min", "max": "max"}
_LEAST_ROWS = 10_000
_LEAST_REDUCTION = 3
_LEAST_SAVING = 0.2  # as a share of the cost, which is only a guess

# Rough costs of a row, in nanoseconds.
_PROBE, _BUILD = 3, 12
_NUMBER, _STRING = 1, 4  # to fetch from a join's table, or to compute with
_KEY_FACTOR = 2  # hashing and comparing a key, as against fetching it
_CACHE_MISS = 8
_GROUP = 30  # to make, merge and read one
_CACHED_ROWS = 1 << 16


class _Step(NamedTuple):
    """A join on the way down from the Aggregate, and which of its sides the way takes."""

    join: Join
    side: Plan

    @property
    def other(self) -> Plan:
        return self.join.right if self.side is self.join.left else self.join.left

    @property
    def is_padded(self) -> bool:
        return self.join.kind in (PADS_LEFT if self.side is self.join.left else PADS_RIGHT)


class _Split(NamedTuple):
    """`keys` and `parts` make the lower grouping, below the last of `steps`."""

    steps: Sequence[_Step]
    keys: list[Column]
    parts: dict[AggregateCall, Column]
    totals: dict[Column, AggregateCall]


def group_before_joins(plan: Plan) -> Plan:
    """sum(a.x) by b.name, a JOIN b ON k  ->  sum(s) by b.name, (sum(x) AS s by k, a) JOIN b

    Rows that agree in all that the joins, the keys and the conditions of a CASE read have the same
    partners and groups. Only for exact sums, counts and extremes that cannot fail.
    """
    if not any(map(_is_over_join, walk_plan(plan))):
        return plan
    estimator = Estimator(plan)
    return rewrite_upwards(
        plan, lambda node: _cheapest(node, estimator) if isinstance(node, Aggregate) else node
    )


def _is_over_join(plan: Plan) -> bool:
    return type(plan) is Aggregate and type(plan.child) is Join and bool(plan.aggregates)


def _cheapest(plan: Aggregate, estimator: Estimator) -> Plan:
    if not _is_over_join(plan):
        return plan
    steps: list[_Step] = []
    best, most_saved = None, 0.0
    reaching = estimator.rows(plan.child)
    for step in _way_down(plan, estimator):
        steps.append(step)
        given = estimator.rows(step.side)
        reaching = min(given, reaching) if _filters_scan(step) else given
        if reaching < _LEAST_ROWS or (split := _split(plan, tuple(steps))) is None:
            continue
        groups = estimator.groups(step.side, split.keys)
        if groups * _LEAST_REDUCTION > reaching:
            continue
        cost = _grouping_cost(plan, estimator.rows(plan))
        cost += sum(_join_cost(each, estimator) for each in steps)
        lower = Aggregate(step.side, passing_through(split.keys), _by_column(split.parts))
        saved = reaching * (cost - _grouping_cost(lower, groups)) - groups * (cost + _GROUP)
        if saved > max(most_saved, _LEAST_SAVING * reaching * cost):
            best, most_saved = split, saved
    return _in_two_steps(plan, best) if best and ignores_order(plan) else plan


def _way_down(plan: Aggregate, estimator: Estimator) -> Iterator[_Step]:
    """Towards the side with more rows, for as long as the joins treat each of them on its own."""
    join = plan.child
    while type(join) is Join and not any(map(is_volatile, expressions_of(join))):
        if join.kind in (JoinKind.SEMI, JoinKind.ANTI, JoinKind.MARK):
            side = join.left
        elif join.kind in (JoinKind.INNER, JoinKind.LEFT, JoinKind.RIGHT):
            side = max(join.left, join.right, key=estimator.rows)
        else:
            return
        yield _Step(join, side)
        join = side


def _filters_scan(step: _Step) -> bool:
    """Whether the rows that the join would drop hardly reach it, thanks to a runtime filter."""
    join = step.join
    if step.side is not join.left or join.kind in (JoinKind.LEFT, JoinKind.ANTI, JoinKind.MARK):
        return False
    return all(
        isinstance(each, Call) and each.name == "=" and each.arguments[0].type.is_integer
        for each in join.conditions
    )


def _value_cost(value: Expression) -> int:
    return _STRING if value.type.physical is Physical.STRING else _NUMBER


def _join_cost(step: _Step, estimator: Estimator) -> float:
    keys = columns_in(*step.join.conditions)
    fetched = sum(_value_cost(column) for column in step.other.columns if column not in keys)
    if step.side is step.join.right:
        return _BUILD + fetched
    if not fetched and step.join.kind is not JoinKind.RIGHT:
        return _NUMBER  # no row of the table is looked at
    return _PROBE + fetched + _miss_cost(estimator.rows(step.other))


def _miss_cost(table_rows: float) -> float:
    return _CACHE_MISS * min(1, table_rows / _CACHED_ROWS)


def _grouping_cost(plan: Aggregate, groups: float) -> float:
    computed = {
        part
        for each in expressions_of(plan)
        for part in walk(each)
        if not isinstance(part, Column | Literal)
    }
    cost = _KEY_FACTOR * sum(map(_value_cost, plan.groups)) + _NUMBER * len(plan.aggregates)
    return cost + sum(map(_value_cost, computed)) + _miss_cost(groups)


def _split(plan: Aggregate, steps: Sequence[_Step]) -> _Split | None:
    parts = _Parts(steps[-1].side, any(step.is_padded for step in steps))
    totals = {}
    for column, call in plan.aggregates.items():
        total = parts.total(call) or (call if ignores_duplicates(call) else None)
        if total is None:
            return None
        totals[column] = total
    above = [*plan.groups.values(), *(each for s in steps for each in expressions_of(s.join))]
    above += [each for call in totals.values() for each in inputs_of(call)]
    keys = [column for column in columns_in(*above) if column in parts.below]
    if not keys or not all(equal_means_identical(key.type) for key in keys):
        return None
    return _Split(steps, keys, parts.columns, totals)


class _Parts:
    """The aggregates of a lower grouping over `rows`."""

    def __init__(self, rows: Plan, is_padded: bool) -> None:
        self._rows = rows
        self.below = set(rows.columns)
        self.columns: dict[AggregateCall, Column] = {}
        self._is_padded = is_padded

    def total(self, call: AggregateCall) -> AggregateCall | None:
        """The aggregate that has the call's value, over parts that are added here."""
        if call.name not in _COMBINED_BY or call.distinct or len(call.arguments) > 1:
            return None
        value: Expression
        if self._can_compute(call):
            value, condition = self._column(call), None
        elif self._can_compute(whole := replace(call, filter=None)):
            value, condition = self._column(whole), call.filter
        elif (choice := self._choice(whole)) is not None:
            value, condition = choice, call.filter
        else:
            return None
        type_ = HUGEINT if call.name == "count" else call.type
        return AggregateCall(_COMBINED_BY[call.name], (value,), type_, filter=condition)

    def _choice(self, call: AggregateCall) -> Case | None:
        """sum(if(c, x, y)) of rows that agree in c is if(c, sum(x), sum(y))."""
        if not call.arguments or not isinstance(choice := call.arguments[0], Case):
            return None
        whens, thens = zip(*choice.branches, strict=True)
        calls = [replace(call, arguments=(each,)) for each in (*thens, choice.otherwise)]
        if not all(_constant(each) or self._can_compute(each) for each in calls):
            return None
        *results, otherwise = [_constant(each) or self._column(each) for each in calls]
        return Case(tuple(zip(whens, results, strict=True)), otherwise, call.type)

    def _can_compute(self, call: AggregateCall) -> bool:
        """It then meets rows that the joins drop, and a part of a wide sum could overflow."""
        if call.name == "sum" and call.arguments[0].type.physical is Physical.INT128:
            return False
        if self._is_padded and not (call.arguments and strict_columns(call.arguments[0])):
            return False  # a row of NULLs would count, and has no part
        inputs = inputs_of(call)
        if not self.below.issuperset(columns_in(*inputs)):
            return False
        return not any(can_fail_on(self._rows, each) for each in inputs)

    def _column(self, call: AggregateCall) -> Column:
        return self.columns.setdefault(call, Column(call.name, call.type))


def _constant(call: AggregateCall) -> Literal | None:
    """A value that adds to the total what any number of the call's rows do."""
    match call:
        case AggregateCall(_, (Literal(None),)):
            return Literal(None, call.type)
        case AggregateCall("sum", (Literal(0),)):
            return Literal(0, call.type)
    return None


def _by_column(parts: dict[AggregateCall, Column]) -> dict[Column, AggregateCall]:
    return {column: call for call, column in parts.items()}


def _in_two_steps(plan: Aggregate, split: _Split) -> Plan:
    totals: dict[Column, AggregateCall] = {}
    counts: dict[Column, Expression] = {}
    for column, total in split.totals.items():
        if total.type == column.type:
            totals[column] = total
        else:
            wide = Column(column.name, HUGEINT)
            totals[wide] = total
            counts[column] = Coalesce((Cast(wide, BIGINT), Literal(0, BIGINT)), BIGINT)
    fresh = {key: key.fresh() for key in split.keys}

    def renamed(node: Plan) -> Plan:
        return map_expressions(node, lambda each: substitute(each, fresh))

    keys: dict[Column, Expression] = {new: old for old, new in fresh.items()}
    below: Plan = Aggregate(split.steps[-1].side, keys, _by_column(split.parts))
    for join, side in reversed(split.steps):
        sides = (below, join.right) if side is join.left else (join.left, below)
        below = renamed(with_children(join, sides))
    result = renamed(Aggregate(below, plan.groups, totals))
    return Project(result, passing_through(plan.columns) | counts) if counts else result
