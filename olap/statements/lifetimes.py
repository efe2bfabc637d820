"""Turn the TTL that a table's schema spells out into what its merges apply."""

from collections.abc import Iterator
from functools import partial

from olap.statements.defaults import reset_value
from olap.statements.generated import in_computing_order
from olap.statements.stored_sql import bind_condition, bind_over, bind_over_group, reads_column
from olap.storage.merges.expiry import Due, Lifetimes, Reset, Rollup
from olap.storage.schema import ColumnSchema, Role, TableSchema, TtlRule


def lifetimes_of(schema: TableSchema) -> Lifetimes:
    deletions = [_due(rule) for rule in schema.ttl_rules if not rule.group_by]
    rollups = [
        Rollup(
            _due(rule),
            rule.group_by,
            {id_: partial(bind_over_group, sql) for id_, sql in rule.assignments},
        )
        for rule in schema.ttl_rules
        if rule.group_by
    ]
    resets = [
        Reset(Due(partial(bind_over, column.ttl)), each.id, partial(reset_value, each))
        for column in schema.columns
        if column.ttl
        for each in _with_dependents(column, schema)
    ]
    computed = in_computing_order(schema.columns) if rollups or resets else ()
    generated = {c.id: partial(bind_over, c.generated) for c in computed if c.generated}
    return Lifetimes(deletions, rollups, resets, generated)


def _due(rule: TtlRule) -> Due:
    return Due(
        partial(bind_over, rule.expiry),
        rule.where and partial(bind_condition, rule.where),
    )


def _with_dependents(column: ColumnSchema, schema: TableSchema) -> Iterator[ColumnSchema]:
    """The column, and the MATERIALIZED ones outside the keys that follow from it."""
    yield column
    for other in schema.columns:
        is_free = other.role is Role.MATERIALIZED and other.id != column.id
        is_free &= other.id not in schema.partition_by + schema.order_by
        if is_free and other.default and reads_column(other.default, column.name):
            yield from _with_dependents(other, schema)
