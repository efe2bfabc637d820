"""Collapse the rows that share a key, as a plan: for FINAL, and for the rows that a merge writes.

Invariant: both use the same plan, and collapsing some neighbouring rows first leaves its result as
it is. So a query with FINAL sees what a full OPTIMIZE would leave, however far merges have come.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from olap.functions import bind_aggregate, bind_call, bind_field, bind_struct, cast_to
from olap.functions.aggregates import merge_states
from olap.plan.expressions import AggregateCall, Column, Expression, Literal, Or, columns_in
from olap.plan.nodes import Aggregate, Filter, LimitBy, Plan, Project, Scan, Sort, SortKey, UnionAll
from olap.storage.parts.files import PartFiles
from olap.storage.parts.reader import Part
from olap.storage.schema import Engine, TableSchema
from olap.storage.table import Computed, MergeTreeTable
from olap.types import INTEGER, Kind

# A part with this section was merged from all of its partition, and has no key twice.
COLLAPSED = "collapsed"


class Rows(NamedTuple):
    """A plan, and which of its columns stands for each of a schema's."""

    plan: Plan
    columns: tuple[Column, ...]

    def by_id(self, schema: TableSchema) -> dict[int, Column]:
        return {stored.id: self.columns[at] for at, stored in enumerate(schema.columns)}

    def visible(self, schema: TableSchema) -> tuple[Column, ...]:
        return self.columns[: sum(column.computed is None for column in schema.columns)]


def final_plan(table: MergeTreeTable) -> tuple[Plan, tuple[Column, ...]]:
    """The plan of `FROM table FINAL`, and its visible columns."""
    schema = table.entry.schema
    part_counts = Counter(read.entry.partition for read in table.parts)
    ready, pending = [], []
    for read in table.parts:
        is_alone = part_counts[read.entry.partition] == 1
        if schema.engine is Engine.PLAIN or (is_alone and is_collapsed(read.part, table.files)):
            ready.append(read)
        else:
            pending.append(read)
    plain = scan_all(replace(table, parts=tuple(ready)))
    if not pending:
        return plain, plain.columns

    scan = scan_all(replace(table, parts=tuple(pending)).with_hidden())
    rows = collapse(Rows(scan, scan.columns[:-1]), scan.columns[-1], schema, table.computed)
    rows = without_zero_sums(rows, schema, table.computed)
    visible = rows.visible(schema)
    plan = Project(rows.plan, {column: column for column in visible})
    if not ready:
        return plan, visible
    pairs = zip(plain.columns, visible, strict=True)
    union = UnionAll((plain, plan), {pair[0].fresh(): pair for pair in pairs})
    return union, union.columns


def is_collapsed(part: Part, files: PartFiles) -> bool:
    return part.section(COLLAPSED, files) is not None


def scan_all(table: MergeTreeTable) -> Scan:
    columns = tuple(Column(*field) for field in table.fields)
    return Scan(table, columns, {column: at for at, column in enumerate(columns)})


def collapse(rows: Rows, arrival: Column, schema: TableSchema, computed: Computed) -> Rows:
    """One row for each key of each partition. Of equal keys, `arrival` rises as they were inserted.

    The keys pass through as plain columns, which lets the optimizer move filters on them below.
    """
    if schema.engine is Engine.REPLACING:
        return _replaced(rows, arrival, schema)
    return _aggregated(rows, arrival, schema, computed)


def without_zero_sums(rows: Rows, schema: TableSchema, computed: Computed) -> Rows:
    """As in ClickHouse, a row of a SummingMergeTree goes once all its sums have come to zero."""
    summed = _summed(rows, schema, computed)
    if not summed or any(column.type.kind is Kind.AGGREGATE_STATE for column in rows.columns):
        return rows
    tests = tuple(
        bind_call("is_distinct_from", [column, cast_to(Literal(0, INTEGER), column.type)])
        for column in summed
    )
    return Rows(Filter(rows.plan, (Or(tests) if len(tests) > 1 else tests[0],)), rows.columns)


def _keys(rows: Rows, schema: TableSchema) -> list[Column]:
    columns = rows.by_id(schema)
    return [columns[id_] for id_ in dict.fromkeys(schema.partition_by + schema.order_by)]


def _replaced(rows: Rows, arrival: Column, schema: TableSchema) -> Rows:
    versions = [rows.by_id(schema)[id_] for id_ in schema.engine_columns]
    best_first = Sort(rows.plan, tuple(SortKey(c, descending=True) for c in [*versions, arrival]))
    keys: Sequence[Expression] = _keys(rows, schema) or [Literal(0, INTEGER)]
    return Rows(LimitBy(best_first, tuple(keys), 1), rows.columns)


def _summed(rows: Rows, schema: TableSchema, computed: Computed) -> list[Column]:
    """Never a column that a key is computed from: its sum would belong to another key."""
    if schema.engine is not Engine.SUMMING:
        return []
    columns, visible = rows.by_id(schema), rows.visible(schema)
    key_ids = schema.partition_by + schema.order_by
    fixed = columns_in(*[computed[k](visible) if k in computed else columns[k] for k in key_ids])
    chosen = [columns[id_] for id_ in schema.engine_columns] or visible
    return [column for column in chosen if column.type.is_numeric and column not in fixed]


def _aggregated(rows: Rows, arrival: Column, schema: TableSchema, computed: Computed) -> Rows:
    groups: dict[Column, Expression] = {key.fresh(): key for key in _keys(rows, schema)}
    values: dict[Expression, Expression] = {key: group for group, key in groups.items()}
    calls: dict[Column, AggregateCall] = {}

    def result(name: str, call: AggregateCall) -> Column:
        column = Column(name, call.type)
        calls[column] = call
        return column

    summed = _summed(rows, schema, computed)
    visible = rows.visible(schema)
    for column in visible:
        if column in values:
            continue
        if column in summed:
            total = result(column.name, bind_aggregate("sum", [column]))
            values[column] = cast_to(total, column.type)
        elif column.type.kind is Kind.AGGREGATE_STATE:
            values[column] = result(column.name, merge_states(column))
        else:
            pair = bind_struct(["arrival", "value"], [arrival, column])
            values[column] = bind_field(result(column.name, bind_aggregate("min", [pair])), "value")

    # With no group at all, an Aggregate would make a row out of none.
    grouped = Aggregate(rows.plan, groups or {Column("all", INTEGER): Literal(0, INTEGER)}, calls)
    outputs = {column: column.fresh() for column in rows.columns}
    known = Project(grouped, {new: values[old] for old, new in outputs.items() if old in values})
    # The hidden column of a skip index may be computed from a sum.
    inputs = [outputs[column] for column in visible]
    complete = {
        outputs[column]: outputs[column] if column in values else computed[id_](inputs)
        for id_, column in rows.by_id(schema).items()
    }
    return Rows(Project(known, complete), tuple(complete))
