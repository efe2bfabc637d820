"""Guess how many rows a plan gives, and how many distinct values its columns have.

Invariant: no answer depends on a guess. A table is asked about a column only when a guess needs
it, since that may cost a sample. Conditions are taken to be independent, and values uniform.
"""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple, TypeAlias

from olap.optimizer.comparisons import restricted_column
from olap.optimizer.properties import FLIPPED
from olap.plan.expressions import And, Call, Case, Cast, Column, Expression, Literal, Or, columns_in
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
from olap.plan.traversal import walk_plan

KEY_OPERATORS = ("=", "is_not_distinct_from")

# The share of rows that pass a condition of which no more is known.
_UNKNOWN = 1 / 3
_SHARES = {"is_null": 0.05, "is_not_null": 0.95, "like": 0.05, "like_any": 0.1}
_UNKNOWN_SHARED_ROWS = 1000.0
_FUNCTION_VALUES = 32
_RANKS = ("row_number", "rank", "dense_rank")
_ELEMENTS = 5  # in a list
_ROUNDS = 20  # of a recursion
_MAX_ROWS = 1e100  # so that a product of two guesses stays finite

_KeyPairs: TypeAlias = dict[Expression, tuple[Expression, Expression]]


class Spread(NamedTuple):
    """The values of a column."""

    distinct: float
    origin_rows: float  # of the table that they come from, before any filter
    low: float | None = None
    high: float | None = None


def key_pairs(join: Join | DependentJoin) -> _KeyPairs:
    """By each condition that equates the two sides: its left operand, and its right one."""
    right = set(join.right.columns)
    pairs: _KeyPairs = {}
    for condition in join.conditions:
        if isinstance(condition, Call) and condition.name in KEY_OPERATORS:
            first, second = condition.arguments
            if right.issuperset(columns_in(first)):
                first, second = second, first
            if right.isdisjoint(columns_in(first)) and right.issuperset(columns_in(second)):
                pairs[condition] = first, second
    return pairs


def key_divisor(keys: Sequence[tuple[Spread, Spread]]) -> float:
    """One in how many pairs of rows agree in all these keys, given as (left, right).

    The parts of a composite key are far from independent. It is taken to refer to the smaller
    table, and so to have no more values than that has rows.
    """
    factors = [max(left.distinct, right.distinct) for left, right in keys]
    if len(factors) <= 1:
        return math.prod(factors)
    left_rows = max(left.origin_rows for left, _ in keys)
    right_rows = max(right.origin_rows for _, right in keys)
    return max(*factors, min(math.prod(factors), left_rows, right_rows))


def joined_rows(kind: JoinKind, left: float, right: float, pairs: float) -> float:
    """The rows of a join in which `pairs` pairs of rows pass the conditions."""
    match kind:
        case JoinKind.INNER:
            rows = pairs
        case JoinKind.LEFT:
            rows = max(left, pairs)
        case JoinKind.SEMI:
            rows = min(left, pairs)
        case JoinKind.ANTI:
            rows = max(left - pairs, left * _UNKNOWN)
        case JoinKind.SINGLE | JoinKind.MARK:
            rows = left
        case JoinKind.FULL:
            rows = max(left, right, pairs)
        case JoinKind.RIGHT | JoinKind.RIGHT_SEMI | JoinKind.RIGHT_ANTI:
            return joined_rows(FLIPPED[kind], right, left, pairs)
    return min(max(1.0, rows), _MAX_ROWS)


class Estimator:
    """Remembers its guesses about each node."""

    def __init__(self, root: Plan | None = None) -> None:
        """Given the whole plan, it knows what each shared scan in it reads."""
        self._rows: dict[Plan, float] = {}
        self._spreads: dict[tuple[Plan, int], Spread] = {}
        self._definitions: dict[Column, Plan] = {}
        if root is not None:
            self._definitions = {n.key: n.definition for n in walk_plan(root) if type(n) is With}

    def define(self, key: Column, definition: Plan) -> None:
        """Say what the shared scans with this key read."""
        self._definitions[key] = definition

    def assume(self, plan: Plan, rows: float) -> None:
        self._rows[plan] = rows

    def rows(self, plan: Plan) -> float:
        rows = self._rows.get(plan)
        if rows is None:
            rows = self._rows[plan] = max(1.0, self._count(plan))
        return rows

    def groups(self, plan: Plan, keys: Iterable[Expression]) -> float:
        """The number of distinct combinations of the keys."""
        groups, rows = 1.0, self.rows(plan)
        for key in keys:
            groups *= self.spread(plan, key).distinct
            if groups >= rows:
                return rows
        return groups

    def spread(self, plan: Plan, expression: Expression) -> Spread:
        if isinstance(expression, Column):
            spread = self._spreads.get((plan, expression.id))
            if spread is None:
                spread, rows = self._column(plan, expression), self.rows(plan)
                if spread.distinct > rows:
                    spread = Spread(rows, *spread[1:])
                self._spreads[plan, expression.id] = spread
            return spread
        if isinstance(expression, Cast):
            return Spread(*self.spread(plan, expression.argument)[:2])
        return Spread(self.groups(plan, columns_in(expression)), self.rows(plan))

    def selectivity(self, plan: Plan, conditions: Iterable[Expression]) -> float:
        """The share of the plan's rows that pass all the conditions."""
        share = 1.0
        ranges: dict[Column, list[Call]] = {}
        for condition in dict.fromkeys(conditions):
            column = restricted_column(condition)
            if column and isinstance(condition, Call) and condition.name in ("<", "<=", ">", ">="):
                ranges.setdefault(column, []).append(condition)
            else:
                share *= self._share(plan, condition)
        for column, bounds in ranges.items():
            share *= _range_share(self.spread(plan, column), bounds)
        return share

    def matches(self, join: Join | DependentJoin) -> float:
        """The share of all pairs of rows that pass the join's conditions."""
        pairs = key_pairs(join)
        keys = [(self.spread(join.left, a), self.spread(join.right, b)) for a, b in pairs.values()]
        others = [condition for condition in join.conditions if condition not in pairs]
        share = 1 / key_divisor(keys)
        if others:
            share *= self.selectivity(Join(JoinKind.INNER, join.left, join.right), others)
        return share

    def _count(self, plan: Plan) -> float:
        match plan:
            case Scan() if plan.filters:
                whole = _unfiltered(plan)
                return self.rows(whole) * self.selectivity(whole, plan.filters)
            case Scan():
                return plan.table.estimate_rows()
            case Project() | Sort() | Window():
                return self.rows(plan.child)
            case Unnest():
                return self.rows(plan.child) * _ELEMENTS
            case Sample(rows=int(rows)):
                return min(rows, self.rows(plan.child))
            case Sample() | PercentLimit():
                return self.rows(plan.child) * (plan.percent or 0) / 100
            case AsofJoin():
                return self.rows(plan.left)
            case PositionalJoin():
                return max(self.rows(plan.left), self.rows(plan.right))
            case Recursion():
                return self.rows(plan.start) * _ROUNDS
            case Filter():
                return self.rows(plan.child) * self.selectivity(plan.child, plan.conditions)
            case Aggregate():
                return self.groups(plan.child, plan.groups.values()) if plan.groups else 1
            case Join() | DependentJoin():
                left, right = self.rows(plan.left), self.rows(plan.right)
                return joined_rows(plan.kind, left, right, left * right * self.matches(plan))
            case Limit() | TopN() | LimitBy():
                given = self.rows(plan.child)
                groups = self.groups(plan.child, plan.keys) if isinstance(plan, LimitBy) else 1
                return given if plan.count is None else min(given, plan.count * groups)
            case UnionAll():
                return sum(map(self.rows, plan.inputs))
            case Values():
                return len(plan.rows)
            case With():
                self.define(plan.key, plan.definition)
                return self.rows(plan.body)
            case SharedScan():
                definition = self._definitions.get(plan.key)
                return _UNKNOWN_SHARED_ROWS if definition is None else self.rows(definition)

    def _column(self, plan: Plan, column: Column) -> Spread:
        rows = self.rows(plan)
        match plan:
            case Scan() if column in plan.positions:
                guess = plan.table.estimate_column(plan.positions[column])
                whole = plan.table.estimate_rows()
                spread = Spread(max(1.0, guess.distinct), whole, guess.low, guess.high)
                own = [each for each in plan.filters if restricted_column(each) == column]
                if own:
                    distinct = spread.distinct * self.selectivity(_unfiltered(plan), own)
                    return Spread(max(1.0, distinct), *spread[1:])
                return spread
            case Window() | Unnest() | Sample() if column in plan.child.columns:
                return self.spread(plan.child, column)
            case Window() if column in plan.calls and plan.calls[column].function.name in _RANKS:
                size = rows / self.groups(plan.child, plan.partition_by)
                return Spread(size, rows, 1, size)
            case Join() | DependentJoin() | AsofJoin() | PositionalJoin():
                for side in (plan.right, plan.left):
                    if column.id in [each.id for each in side.columns]:
                        return self.spread(side, column)
            case Project() if column in plan.outputs:
                return self.spread(plan.child, plan.outputs[column])
            case Aggregate() if column in plan.groups:
                return self.spread(plan.child, plan.groups[column])
            case Filter() | Sort() | TopN() | Limit() | LimitBy():
                return self.spread(plan.child, column)
            case UnionAll() if column in plan.sources:
                spreads = map(self.spread, plan.inputs, plan.sources[column])
                return Spread(max(each.distinct for each in spreads), rows)
            case With():
                return self.spread(plan.body, column)
            case SharedScan() if plan.key in self._definitions and column in plan.sources:
                return self.spread(self._definitions[plan.key], plan.sources[column])
        return Spread(rows, rows)

    def _share(self, plan: Plan, condition: Expression) -> float:
        match condition:
            case Call("=" | "in", (Call() | Case() as value, *items)) if type(items[0]) is Literal:
                # People test the functions that have few values, such as a year or a prefix.
                distinct = self.spread(plan, value).distinct
                return min(1.0, len(items) / min(distinct, _FUNCTION_VALUES))
            case Call("=" | "is_not_distinct_from", (left, right)):
                return 1 / max(self.spread(plan, left).distinct, self.spread(plan, right).distinct)
            case Call("<>" | "is_distinct_from", arguments):
                return max(0.5, 1 - self._share(plan, Call("=", arguments, condition.type)))
            case Call("in", (value, *items)):
                return min(1.0, len(items) / self.spread(plan, value).distinct)
            case Call("not", (inner,)):
                return max(0.05, 1 - self.selectivity(plan, [inner]))
            case Call(name):
                return _SHARES.get(name, _UNKNOWN)
            case And(parts):
                return self.selectivity(plan, parts)
            case Or(parts):
                return min(1.0, sum(self.selectivity(plan, [part]) for part in parts))
            case Literal(value):
                return 1.0 if value else 0.0
        return 0.5


def _unfiltered(scan: Scan) -> Scan:
    return Scan(scan.table, scan.columns, scan.positions)


def _range_share(spread: Spread, bounds: list[Call]) -> float:
    if spread.low is None or spread.high is None:
        return _UNKNOWN ** len(bounds)
    low, high = spread.low, spread.high
    for bound in bounds:
        constant = bound.arguments[1]
        if not isinstance(constant, Literal) or not isinstance(constant.value, int | float):
            return _UNKNOWN ** len(bounds)
        if bound.name in ("<", "<="):
            high = min(high, constant.value)
        else:
            low = max(low, constant.value)
    width = spread.high - spread.low
    share = (high - low) / width if 0 < width < math.inf else 1.0
    return min(1.0, max(share, 0.0) + 1 / spread.distinct)
