"""Plan several groupings of one input as a union of ordinary ones, which read the input once.

Where every aggregate can be computed from partial results, each set is aggregated from the
smallest one that contains it, so a ROLLUP costs little more than its finest grouping. Otherwise
the input is kept, and aggregated once for each set.
"""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import NamedTuple, TypeAlias

from olap import functions, types
from olap.plan.expressions import (
    AggregateCall,
    Coalesce,
    Column,
    Expression,
    Literal,
    columns_in,
    substitute,
)
from olap.plan.nodes import Aggregate, Plan, Project, SharedScan, UnionAll, With
from olap.plan.traversal import inputs_of, map_inputs, passing_through

KeySet: TypeAlias = frozenset[Column]

# The aggregate that gives each of these from its results for smaller groups.
_COMBINED_BY = {"sum": "sum", "count": "sum", "min": "min", "max": "max"}


class _Rows(NamedTuple):
    """A plan, and what stands in it for each key and each aggregate."""

    plan: Plan
    values: Mapping[Column, Expression]


class _Shared(NamedTuple):
    key: Column
    rows: _Rows

    def scan(self) -> _Rows:
        copies = {column: column.fresh() for column in self.rows.plan.columns}
        plan = SharedScan(self.key, {copy: column for column, copy in copies.items()})
        return _Rows(plan, {c: substitute(each, copies) for c, each in self.rows.values.items()})


def grouping_number(keys: Sequence[Column], chosen: KeySet) -> Literal:
    """What GROUPING gives: a bit for each key, set if the rows are not grouped by it."""
    bits = [key not in chosen for key in reversed(keys)]
    return Literal(sum(bit << place for place, bit in enumerate(bits)), types.BIGINT)


def plan_sets(
    whole: Aggregate, sets: Sequence[KeySet], groupings: Mapping[Column, Sequence[Column]]
) -> Plan:
    """The columns of `whole` and of `groupings`, for each set of its keys."""
    can_combine = all(map(_can_combine, whole.aggregates.values()))
    shared, results = (_from_partials if can_combine else _from_input)(whole, sets)
    columns = (*whole.columns, *groupings)
    inputs = []
    for chosen, (rows, values) in zip(sets, results, strict=True):
        numbers = {column: grouping_number(keys, chosen) for column, keys in groupings.items()}
        known = {**values, **numbers}
        inputs.append(
            Project(rows, {c.fresh(): known.get(c, Literal(None, c.type)) for c in columns})
        )
    by_column = zip(*[each.columns for each in inputs], strict=True)
    plan: Plan = UnionAll(tuple(inputs), dict(zip(columns, by_column, strict=True)))
    for key, rows_ in reversed(shared):
        plan = With(key, rows_.plan, plan)
    return plan


def _can_combine(call: AggregateCall) -> bool:
    if (
        call.distinct
        or call.order_by
        or not all(
            each.type.is_numeric or call.name in ("count", "min", "max") for each in call.arguments
        )
    ):
        return False
    return call.name in (*_COMBINED_BY, "avg") and len(call.arguments) <= 1


def _grouped(
    plan: Plan, keys: Mapping[Column, Expression], calls: Mapping[Column, AggregateCall]
) -> _Rows:
    own = {column: column.fresh() for column in keys}
    own |= {column: Column(column.name, call.type) for column, call in calls.items()}
    groups = {own[column]: key for column, key in keys.items()}
    return _Rows(Aggregate(plan, groups, {own[c]: call for c, call in calls.items()}), own)


def _from_input(whole: Aggregate, sets: Sequence[KeySet]) -> tuple[list[_Shared], list[_Rows]]:
    read = columns_in(*[each for call in whole.aggregates.values() for each in inputs_of(call)])
    available = set(whole.child.columns)  # a column of an enclosing query is not
    kept = passing_through([column for column in read if column in available])
    keys = {column: column.fresh() for column in whole.groups}
    plan = Project(whole.child, kept | {keys[column]: key for column, key in whole.groups.items()})
    shared = _Shared(Column("input", types.NULL), _Rows(plan, kept | keys))
    results = []
    for chosen in sets:
        scan, values = shared.scan()
        copied = partial(substitute, replacements=values)
        calls = {column: map_inputs(call, copied) for column, call in whole.aggregates.items()}
        results.append(_grouped(scan, {c: values[c] for c in whole.groups if c in chosen}, calls))
    return [shared], results


def _from_partials(whole: Aggregate, sets: Sequence[KeySet]) -> tuple[list[_Shared], list[_Rows]]:
    parts: dict[Column, AggregateCall] = {}
    formulas = {column: _formula(call, parts) for column, call in whole.aggregates.items()}
    finest = _grouped(whole.child, whole.groups, parts)
    shared = {frozenset(whole.groups): _Shared(Column("groups", types.NULL), finest)}
    for chosen in sorted(dict.fromkeys(sets), key=len, reverse=True):
        if chosen not in shared:
            scan, values = shared[min(filter(chosen.issubset, shared), key=len)].scan()
            calls = {
                column: functions.bind_aggregate(_COMBINED_BY[call.name], [values[column]])
                for column, call in parts.items()
            }
            rows = _grouped(scan, {c: values[c] for c in whole.groups if c in chosen}, calls)
            shared[chosen] = _Shared(Column("groups", types.NULL), rows)
    results = []
    for chosen in sets:
        scan, values = shared[chosen].scan()
        partials = {column: functions.cast_to(values[column], column.type) for column in parts}
        finished = {column: substitute(each, partials) for column, each in formulas.items()}
        results.append(_Rows(scan, {**values, **finished}))
    return list(shared.values()), results


def _formula(call: AggregateCall, parts: dict[Column, AggregateCall]) -> Expression:
    """The call's value, from partial results that are added to `parts`."""
    if call.name == "avg":
        total, count = (
            _formula(functions.bind_aggregate(name, call.arguments, False, call.filter), parts)
            for name in ("sum", "count")
        )
        # With a count of 0 the sum is NULL.
        return functions.bind_call(
            "/", [functions.cast_to(each, call.type) for each in (total, count)]
        )
    column = Column(call.name, call.type)
    parts[column] = call
    return Coalesce((column, Literal(0, call.type)), call.type) if call.name == "count" else column
