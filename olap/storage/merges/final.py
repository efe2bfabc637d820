"""The plan of `FROM table FINAL`: what is left once all rows of each key have collapsed."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from olap.dialects import Dialect
from olap.functions.surroundings import speaking
from olap.plan.expressions import Column
from olap.plan.nodes import Plan, Project, Scan, UnionAll
from olap.plan.traversal import passing_through
from olap.storage.merges.engines import SIGNED, collapse, without_tombstones
from olap.storage.merges.rows import Rows
from olap.storage.merges.summing import without_zero_sums
from olap.storage.parts.reader import Part
from olap.storage.schema import Engine
from olap.storage.table import MergeTreeTable, PartRead

# A part with this section was merged from all of its partition, and has nothing left to collapse.
COLLAPSED = "collapsed"


def final_plan(table: MergeTreeTable) -> tuple[Plan, tuple[Column, ...]]:
    """The plan and its visible columns. Unlike a merge, it collapses a key across partitions."""
    if table.entry.schema.engine in (Engine.PLAIN, Engine.NULL):
        columns = tuple(Column(*field) for field in table.fields)
        return Scan(table, columns, {column: at for at, column in enumerate(columns)}), columns
    with speaking(Dialect.DUCKDB):
        branches = [without_tombstones(rows) for rows in _collapsed(table)]
    plans = tuple([Project(rows.plan, passing_through(rows.visible)) for rows in branches])
    if len(plans) == 1:
        return plans[0], plans[0].columns
    pairs = zip(*[plan.columns for plan in plans], strict=True)
    union = UnionAll(plans, {pair[0].fresh(): pair for pair in pairs})
    return union, union.columns


def collapsed_mark(engine: Engine) -> bytes:
    """A part may move to a table of another engine, to which a key that is there twice is work."""
    return engine.encode() if engine in SIGNED else b"\x01"


def is_collapsed(part: Part, table: MergeTreeTable) -> bool:
    return part.section(COLLAPSED, table.files) == collapsed_mark(table.entry.schema.engine)


def rows_of(table: MergeTreeTable, parts: Sequence[PartRead]) -> Rows:
    """Of these parts of the table. They arrive in this order, and `arrival` is their row id."""
    table = replace(table, parts=tuple(parts)).with_hidden()
    columns = tuple(Column(*field) for field in table.fields)
    scan = Scan(table, columns, {column: at for at, column in enumerate(columns)})
    return Rows(scan, columns[:-1], columns[-1], table.entry.schema, table.computed)


def _collapsed(table: MergeTreeTable) -> list[Rows]:
    schema = table.entry.schema
    part_counts = Counter(read.entry.partition for read in table.parts)
    if len(part_counts) > 1 and not _keys_keep_to_partitions(table):
        # As in ClickHouse, the rows of a later partition count as inserted later.
        parts = sorted(table.parts, key=lambda read: read.entry.partition)
        return [without_zero_sums(collapse(rows_of(table, parts), schema.order_by))]
    ready, pending = [], []
    for read in table.parts:
        if part_counts[read.entry.partition] == 1 and is_collapsed(read.part, table):
            ready.append(read)
        else:
            pending.append(read)
    branches = [rows_of(table, ready)] if ready or not pending else []
    if pending:
        collapsed = collapse(rows_of(table, pending), schema.partition_by + schema.order_by)
        branches.append(without_zero_sums(collapsed))
    return branches


def _keys_keep_to_partitions(table: MergeTreeTable) -> bool:
    """Whether the sort key decides the partition."""
    schema, rows = table.entry.schema, rows_of(table, ())
    open_ids = [id_ for id_ in schema.partition_by if id_ not in schema.order_by]
    return set(rows.read_by(open_ids)) <= set(rows.of(schema.order_by))
