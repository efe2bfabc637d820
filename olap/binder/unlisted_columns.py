"""The columns of a stored table that `*` leaves out: MATERIALIZED, ALIAS and virtual ones."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache, partial
from typing import NamedTuple

from olap import functions, types
from olap.binder import expressions
from olap.binder.catalog import Environment
from olap.binder.declared_types import missing_value, plan_column
from olap.binder.destination import Destination, conformed
from olap.binder.namespace import Entry, Namespace, of_relation
from olap.binder.scope import Clause, Context, Scope
from olap.dialects import Dialect
from olap.functions.surroundings import speaking
from olap.plan.expressions import Column, Expression, Literal
from olap.plan.nodes import Plan, Project, Query
from olap.plan.traversal import passing_through
from olap.sql import syntax
from olap.sql.cursor import Cursor
from olap.sql.operators import parse_expression
from olap.storage.declared import DeclaredTable
from olap.storage.part_names import part_name, partition_id
from olap.storage.schema import ColumnSchema, Role, Sql
from olap.storage.table import ROW_ID_SHIFT, MergeTreeTable

_VIRTUAL = re.compile(r"\b_part(ition_id)?\b", re.IGNORECASE)


class Offer(NamedTuple):
    """The rows of one table of a FROM clause."""

    query: Query  # of the listed columns
    unlisted: tuple[Column, ...] = ()


def bind_default(
    environment: Environment, column: ColumnSchema, row: Sequence[Column]
) -> Expression:
    """In the dialect that it was written in."""
    if (sql := column.default) is None:
        return missing_value(column)
    with speaking(Dialect(sql.dialect)):
        readable = row if column.reads_row else ()
        context = Context(sql.text, environment, definitions=[], common_tables={})
        namespace = Namespace(tuple([Entry(each.name, each, "") for each in readable]))
        value = expressions.bind(_parsed(sql), Scope(context, namespace, Clause("a default")))
        return conformed(value, column.type)


def may_name_parts(context: Context) -> bool:
    """Only then is a scan made to number its rows."""
    return "_part" in context.source.lower() and _VIRTUAL.search(context.source) is not None


def offer_of(table: DeclaredTable, rows: Query, context: Context) -> Offer:
    """`rows` has the table's `fields`."""
    schema = table.entry.schema
    stored = zip(table.stored_columns, rows.outputs, strict=False)
    visible = [(column, value) for column, value in stored if not column.computed]
    added: dict[Column, Expression] = {}
    if aliases := [each for each in schema.unstored if each.role is Role.ALIAS]:
        into = Destination(table.entry, context.source, partial(bind_default, context.environment))
        known = {column.id: value for column, value in visible}
        added = {plan_column(each): into.resolved(into.default(each), known) for each in aliases}
    if isinstance(table, MergeTreeTable) and table.shows_hidden:
        taken = {column.name.lower() for column in schema.declared_columns}
        added |= {
            c: v for c, v in _of_parts(table, rows.outputs[-1]).items() if c.name not in taken
        }
    plan: Plan = rows.plan
    if added:
        plan = Project(plan, {**passing_through([value for _, value in visible]), **added})
    ordinary = Role.ORDINARY
    listed = {column.name: value for column, value in visible if column.role is ordinary}
    others = [value for column, value in visible if column.role is not ordinary]
    return Offer(Query(plan, tuple(listed.values()), tuple(listed)), (*others, *added))


def with_unlisted(namespace: Namespace, entries: Sequence[Entry]) -> Namespace:
    """That of one table, with more of its columns."""
    if not entries:
        return namespace
    (relation,) = namespace.relations
    return of_relation(replace(relation, entries=(*relation.entries, *entries)))


def _of_parts(table: MergeTreeTable, row_id: Column) -> dict[Column, Expression]:
    place = functions.bind_call(">>", [row_id, Literal(ROW_ID_SHIFT, types.BIGINT)])
    number = functions.bind_call("+", [place, Literal(1, types.BIGINT)])
    texts = {
        "_part": [part_name(read.entry) for read in table.parts],
        "_partition_id": [partition_id(read.entry.partition) for read in table.parts],
    }
    return {
        Column(name, types.VARCHAR): functions.bind_call(
            "list_extract", [Literal(tuple(values), types.list_of(types.VARCHAR)), number]
        )
        for name, values in texts.items()
    }


@lru_cache(maxsize=1024)
def _parsed(sql: Sql) -> syntax.Expression:
    return parse_expression(Cursor(sql.text, Dialect(sql.dialect)))
