"""Turn an OPTIMIZE TABLE into what it asks of the merges."""

from olap.binder.destination import find_column
from olap.errors import ProgrammingError
from olap.sql import syntax
from olap.sql.syntax_tables import Optimize
from olap.statements import partitions
from olap.statements.context import Context
from olap.statements.entries import columns_behind, visible_columns
from olap.statements.optimization import Optimization
from olap.storage.schema import Engine, TableEntry


def request_of(context: Context, table: TableEntry, command: Optimize) -> Optimization | None:
    """None if the partition has no rows."""
    schema = table.schema
    if command.cleanup and (schema.engine is not Engine.REPLACING or not schema.engine_columns[1:]):
        raise ProgrammingError("CLEANUP is for a ReplacingMergeTree that marks deleted rows")
    request = Optimization(command.final, None, _compared(context, table, command), command.cleanup)
    if command.partition is None or not command.partition.is_one_partition:
        return request
    parts = partitions.chosen(context, table, command.partition).parts
    return request._replace(partition=parts[0].partition) if parts else None


def _compared(context: Context, table: TableEntry, command: Optimize) -> tuple[int, ...] | None:
    """The columns in which two rows must agree to be duplicates."""
    schema, span = table.schema, command.span
    if command.deduplicate_by is None:
        return None
    columns = list(visible_columns(schema))
    if command.deduplicate_by:
        source = syntax.NamedTable(command.table.span, command.table.parts)
        query = context.bind(
            syntax.Query(span, syntax.Select(span, command.deduplicate_by, source))
        )
        columns = [find_column(table, name) for name in query.names]
    for column in columns:
        if not column.is_stored:
            raise ProgrammingError(f'column "{column.name}" is not stored')
    keys = schema.partition_by + schema.order_by
    for column in map(schema.column, columns_behind(schema, keys)):
        if not column.computed and column not in columns:
            raise ProgrammingError(f'DEDUPLICATE BY must include the key column "{column.name}"')
    return tuple(dict.fromkeys([*keys, *(column.id for column in columns)]))
