"""Hold the rows that are written to their table's constraints.

Invariant: a condition that `holds` is true of every row. So an ASSUME is evaluated too: a row that
breaks it is taken, and from then on the optimizer may no longer rely on it.
"""

from collections.abc import Sequence
from dataclasses import replace

import pyarrow as pa

from olap.dialects import Dialect
from olap.errors import IntegrityError
from olap.functions import bind_call
from olap.keywords import quoted
from olap.plan.expressions import TRUE, Case, Column, Expression, Literal
from olap.statements.defaults import nested_groups
from olap.statements.stored_sql import bind_condition
from olap.storage.schema import Condition, Engine, Sql, TableEntry, TableSchema
from olap.types import BOOLEAN


def verdicts(schema: TableSchema, visible: Sequence[Column]) -> list[Expression]:
    """One for each condition, which is NULL for a row that breaks it."""
    return [_verdict(condition.sql, visible) for condition in _conditions(schema)]


class RowChecker:
    """Takes batches of a table's stored columns and then its `verdicts`, and gives the former."""

    def __init__(self, table: TableEntry) -> None:
        self._table = table
        self._conditions = _conditions(table.schema)
        self._broken: set[Condition] = set()

    def inserted(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        stored = self.rewritten(batch)
        for condition in self._broken_by(batch):
            if condition.is_checked:
                raise self._refusal(condition)
        return stored

    def rewritten(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        """Such rows may be older than a CHECK that does not hold."""
        table = self._table
        for place, column in enumerate(table.schema.columns):
            if column.not_null and batch.column(place).null_count:
                raise IntegrityError(
                    f'column "{column.name}" of table "{table.name}" is NOT NULL,'
                    " and would get a NULL"
                )
        for condition in self._broken_by(batch):
            if condition.is_checked and condition.holds:
                raise self._refusal(condition)
            self._broken.add(condition)
        return batch.select(range(len(table.schema.columns)))

    def mended(self, schema: TableSchema) -> TableSchema:
        """The schema that is true of the rows so far."""
        checks = [c._replace(holds=False) if c in self._broken else c for c in schema.checks]
        return replace(schema, checks=tuple(checks)) if self._broken else schema

    def _broken_by(self, batch: pa.RecordBatch) -> list[Condition]:
        placed = enumerate(self._conditions, len(self._table.schema.columns))
        return [condition for place, condition in placed if batch.column(place).null_count]

    def _refusal(self, condition: Condition) -> IntegrityError:
        name = f"CONSTRAINT {condition.name} " * bool(condition.name)
        return IntegrityError(
            f'a row would break {name}CHECK ({condition.sql.text}) of table "{self._table.name}"'
        )


def _conditions(schema: TableSchema) -> list[Condition]:
    """The table's own, and those that its engine and a Nested rely on."""
    names = [quoted(schema.column(id_).name) for id_ in schema.engine_columns]
    implied = [
        f"len({quoted(first.name)}) = len({quoted(other.name)})"
        for first, *others in nested_groups(schema)
        for other in others
    ]
    if schema.engine in (Engine.COLLAPSING, Engine.VERSIONED_COLLAPSING):
        implied.append(f"coalesce({names[0]}, 0) IN (1, -1)")
    elif schema.engine is Engine.REPLACING and names[1:]:
        implied.append(f"{names[1]}::INTEGER IN (0, 1)")
    own = [check for check in schema.checks if check.is_checked or check.holds]
    return own + [Condition(Sql(text)) for text in implied]


def _verdict(sql: Sql, columns: Sequence[Column]) -> Expression:
    """In the standard a NULL passes a CHECK, and in ClickHouse it does not."""
    condition, fails = bind_condition(sql, columns), Literal(None, BOOLEAN)
    if sql.dialect == Dialect.CLICKHOUSE:
        return Case(((condition, TRUE),), fails, BOOLEAN)
    return Case(((bind_call("not", [condition]), fails),), TRUE, BOOLEAN)
