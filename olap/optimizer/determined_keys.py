"""Group by a table's key in place of its strings, and fetch those once for each group.

Invariant: that a column is a key is proved by the table. Estimates only say whether to ask.
"""

from collections.abc import Collection, Mapping
from functools import cached_property
from typing import NamedTuple

from olap.functions import can_fail, is_volatile
from olap.optimizer.estimates import Estimator
from olap.optimizer.origins import Origin, computed_from, origins
from olap.optimizer.pruning import prune_columns
from olap.plan.expressions import Call, Column, Expression, columns_in, substitute
from olap.plan.nodes import Aggregate, Filter, Join, JoinKind, Plan, Project, Scan, TopN
from olap.plan.traversal import (
    columns_read,
    expressions_of,
    passing_through,
    rewrite_upwards,
    walk_plan,
    with_children,
)
from olap.types import BOOLEAN, Physical

_FEW_VALUES = 1000
_LEAST_ROWS = 10_000  # fewer are grouped sooner than another join is set up
_MOST_TABLE_ROWS = 16  # for each grouped row, or reading the table again costs more than it saves


class _Fetch(NamedTuple):
    """The keys that are left out of a grouping, and where to find them afterwards."""

    scan: Scan
    condition: Expression
    values: dict[Column, Expression]


def fetch_determined_keys(plan: Plan) -> Plan:
    """sum(a.x) by b.id, b.name, a JOIN b  ->  (sum(a.x) by b.id, a JOIN b) JOIN b ON id

    If one of the keys is proved to differ in all rows of a stored table, each group has one row of
    it, which an integer key names as well. HAVING and a top-N come before the fetch if they can.
    """
    if not any(map(_groups_joined_strings, walk_plan(plan))):
        return plan
    result = rewrite_upwards(plan, _Walk(plan).rewrite)
    return plan if result is plan else prune_columns(result)


def _groups_joined_strings(plan: Plan) -> bool:
    if type(plan) is not Aggregate or not any(map(_is_string, plan.groups)):
        return False
    below = plan.child
    while isinstance(below, Filter | Project):
        below = below.child
    return type(below) is Join


def _is_string(column: Column) -> bool:
    return column.type.physical is Physical.STRING


class _Walk:
    def __init__(self, root: Plan) -> None:
        self._estimator = Estimator(root)
        self._root = root
        self._fetching: dict[Plan, tuple[Plan, list[_Fetch]]] = {}  # what each such plan is made of

    @cached_property
    def _read(self) -> set[Column]:
        return columns_read(self._root)

    def rewrite(self, plan: Plan) -> Plan:
        if isinstance(plan, Aggregate) and _groups_joined_strings(plan):
            return self._regroup(plan)
        if isinstance(plan, Filter | TopN) and plan.child in self._fetching:
            grouped, fetches = self._fetching[plan.child]
            expressions = expressions_of(plan)
            is_early = set(grouped.columns).issuperset(columns_in(*expressions))
            if is_early and not any(map(is_volatile, expressions)):
                fetched = self._fetched(with_children(plan, [grouped]), fetches)
                # A join keeps no order.
                return with_children(plan, [fetched]) if isinstance(plan, TopN) else fetched
        return plan

    def _regroup(self, plan: Aggregate) -> Plan:
        rows = self._estimator.rows(plan.child)
        if rows < _LEAST_ROWS:
            return plan
        groups, fetches = plan.groups, []
        for origin in origins(plan.child):
            scan, _, values = origin
            own = computed_from(values, groups)
            if not _pays(scan, own, rows) or (key := _row_key(origin, own)) is None:
                continue
            carrier = key.fresh()
            groups = {c: each for c, each in groups.items() if c not in own} | {carrier: key}
            wanted = {c: each for c, each in own.items() if c in self._read}
            fetches.append(_fetch(scan, values[key], carrier, wanted))
        if not fetches:
            return plan
        return self._fetched(Aggregate(plan.child, groups, plan.aggregates), fetches)

    def _fetched(self, grouped: Plan, fetches: list[_Fetch]) -> Plan:
        joined, outputs = grouped, passing_through(grouped.columns)
        for scan, condition, values in fetches:
            if not set(grouped.columns).issuperset(columns_in(*values.values())):
                joined = Join(JoinKind.INNER, joined, scan, (condition,))
            outputs |= values
        result = Project(joined, outputs)
        if joined is not grouped:
            self._fetching[result] = grouped, fetches
        return result


def _pays(scan: Scan, keys: Collection[Column], rows: float) -> bool:
    """One string of a few values is grouped by as fast as a number is."""
    size = scan.table.estimate_rows()
    if not any(map(_is_string, keys)) or size > _MOST_TABLE_ROWS * rows:
        return False
    return len(keys) > 1 or size > _FEW_VALUES


def _row_key(origin: Origin, keys: Mapping[Column, Expression]) -> Column | None:
    """An integer column that makes the same groups as these keys do: one for each row."""
    scan, indexes, values = origin

    def is_key(value: Expression) -> bool:
        return isinstance(value, Column) and indexes.is_key(scan.positions[value])

    grouped_by = sorted(keys.values(), key=lambda value: not value.type.is_integer)
    integers = [column for column in values if column.type.is_integer]
    integers.sort(key=lambda column: values[column] not in grouped_by)
    if not integers or not any(map(is_key, grouped_by)):
        return None
    return next((column for column in integers if is_key(values[column])), None)


def _fetch(
    scan: Scan, key: Expression, carrier: Column, wanted: Mapping[Column, Expression]
) -> _Fetch:
    """`carrier` has the values of the scan's column `key`."""
    fresh = {column: column.fresh() for column in scan.positions}
    filters = [each for each in scan.filters if not can_fail(each) and not is_volatile(each)]
    again = Scan(
        scan.table,
        tuple([fresh[column] for column in scan.columns]),
        {fresh[column]: position for column, position in scan.positions.items()},
        tuple([substitute(each, fresh) for each in filters]),
    )
    assert isinstance(key, Column)
    values = {c: substitute(each, fresh | {key: carrier}) for c, each in wanted.items()}
    return _Fetch(again, Call("=", (carrier, fresh[key]), BOOLEAN), values)
