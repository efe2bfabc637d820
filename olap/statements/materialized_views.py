"""Create, drop and feed materialized views.

A view adds the result of its query, over just the rows that an insert brings to its source, to its
target. That happens inside the inserting statement, so the two change together or not at all.

Invariant: following views from source to target never leads back, so feeding ends.
"""

from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import partial

from olap.errors import Error, NotSupportedError, ProgrammingError
from olap.formats.arguments import unknown
from olap.functions.surroundings import speaking
from olap.plan.nodes import Limit, Query
from olap.sql import syntax
from olap.sql.syntax_alterations import ModifyQuery
from olap.sql.syntax_tables import CreateMaterializedView
from olap.statements.clusters import require_own_rows
from olap.statements.column_definitions import columns_for
from olap.statements.context import Context
from olap.statements.creating import new_table, require_free_name, views_on
from olap.statements.entries import INNER_PREFIX, listed_names, table_behind
from olap.statements.paths import split_path
from olap.statements.stored_sql import dialect_of, parse_stored_query
from olap.statements.view_inputs import guard_inputs, keeping_views
from olap.statements.writing import insert_by_name
from olap.storage.parts.files import PartFiles
from olap.storage.schema import Entry, MaterializedViewEntry, TableEntry, ViewEntry
from olap.storage.table import MergeTreeTable
from olap.storage.transactions.transaction import Conflict

_LONGEST_CHAIN = 64  # each view's insert runs inside that of the one before


def create_materialized_view(context: Context, command: CreateMaterializedView) -> None:
    transaction, name = context.transaction, command.name.parts[-1]
    if command.if_not_exists and name.lower() in transaction.entries:
        return
    require_free_name(context, name)
    sql = context.stored_query(command.text)
    source = _stored_table(context, _first_table(command.query, context.source))
    query = context.bind_stored(sql)
    if command.target:
        target = _stored_table(context, command.target)
    else:
        target = new_table(context, name, command.definition, columns_for(query))
        transaction.create(replace(target, name=INNER_PREFIX + target.id))
    view = MaterializedViewEntry(name, sql, source.id, target.id, command.target is None)
    _add(context, view)
    if command.populate:
        transaction.on_commit(partial(_require_no_inserts, source, context.changes.snapshot))
        insert_by_name(context, _target_of(context, view), query)
    else:
        _require_fit(context, view, query)


def modify_query(context: Context, old: MaterializedViewEntry, change: ModifyQuery) -> None:
    """The rows that the view has made stay as they are."""
    source = _stored_table(context, _first_table(change.query, context.source))
    view = replace(old, query=context.stored_query(change.text), source=source.id)
    context.transaction.drop(old.name)
    _add(context, view)
    _require_fit(context, view, context.bind_stored(view.query))


def _add(context: Context, view: MaterializedViewEntry) -> None:
    transaction = context.transaction
    views = [*_views_in(transaction.entries), view]
    _require_an_end(view, views)
    transaction.create(view)
    guard_inputs(context, view)
    known = _views_in(context.changes.snapshot)
    transaction.on_commit(partial(_require_an_end_at_commit, view, views, known))


def _require_fit(context: Context, view: MaterializedViewEntry, query: Query) -> None:
    """An insert of no rows still shows whether the columns fit."""
    insert_by_name(context, _target_of(context, view), replace(query, plan=Limit(query.plan, 0, 0)))


def drop_materialized_view(context: Context, entry: MaterializedViewEntry) -> None:
    """Its own table goes with it. One that it was given with TO stays."""
    target = table_behind(entry, context.transaction)
    for other in views_on(context, target):
        read = _first_table(parse_stored_query(other.query), other.query.text).parts[-1]
        if other != entry and (
            entry.owns_target or read.lower() == split_path(entry.name).name.lower()
        ):
            raise ProgrammingError(
                f'cannot drop "{entry.name}", which the materialized view "{other.name}" uses.'
                " Drop that first"
            )
    with keeping_views(context, entry):
        context.transaction.drop(entry.name)
        if entry.owns_target:
            context.transaction.drop(target.name)


def feed_views(context: Context, table: TableEntry, inserted: MergeTreeTable) -> None:
    """`inserted` is the table with only its new rows."""
    for view in _views_in(context.transaction.entries):
        if view.source != table.id:
            continue
        try:
            query = context.bind_stored(view.query, [inserted])
            with speaking(dialect_of(view.query)):
                insert_by_name(context, _target_of(context, view), query)
        except Error as error:
            raise type(error)(f'in the materialized view "{view.name}": {error}') from None


def _views_in(entries: Mapping[str, Entry]) -> list[MaterializedViewEntry]:
    """By name, so that every connection feeds them in the same order."""
    views = [entry for entry in entries.values() if isinstance(entry, MaterializedViewEntry)]
    return sorted(views, key=lambda view: view.name.lower())


def _target_of(context: Context, view: MaterializedViewEntry) -> TableEntry:
    """Errors call a view's own table by the view's name."""
    target = table_behind(view, context.transaction)
    return replace(target, name=view.name) if view.owns_target else target


def _first_table(query: syntax.Query, text: str) -> syntax.NamedTable:
    """The leftmost table of FROM, through subqueries and CTEs. Spans point into `text`."""
    node: syntax.Node = query
    visible: list[syntax.CommonTable] = []  # the innermost last
    while True:
        match node:
            case syntax.Query():
                visible += node.common_tables
                node = node.body
            case syntax.Select(source=source) | syntax.Aliased(source=source) if source:
                node = source
            case syntax.ArrayJoin():
                node = node.source
            case syntax.Join(left=inner) | syntax.DerivedTable(query=inner):
                node = inner
            case syntax.NamedTable(parts=parts, final=False):
                names = [(table.name.lower(),) for table in visible]
                places = [
                    at for at, name in enumerate(names) if name == tuple(map(str.lower, parts))
                ]
                if not places:
                    return node
                node, visible = visible[places[-1]].query, visible[: places[-1]]
            case _:
                raise _no_source(node).at(text, *node.span)


def _no_source(node: syntax.Node) -> Error:
    match node:
        case syntax.SetOperation():
            return NotSupportedError(
                f"a materialized view over {node.word} is not supported."
                " Several views can fill one table, with TO"
            )
        case syntax.NamedTable():
            return ProgrammingError("a materialized view reads only new rows, so it takes no FINAL")
    return ProgrammingError("a materialized view needs a stored table first in its FROM")


def _stored_table(context: Context, name: syntax.Name | syntax.NamedTable) -> TableEntry:
    entry = context.find_stored(name.parts)
    if entry is not None and not isinstance(entry, ViewEntry):
        table = table_behind(entry, context.transaction)
        require_own_rows(context.changes, table, "a materialized view")
        return table
    written = ".".join(name.parts)
    error: Error = unknown("there is no table", written, listed_names(context.transaction.entries))
    if entry or context.environment.catalog.find(name.parts) is not None:
        error = ProgrammingError(
            f'a materialized view needs a stored table that is not temporary, and "{written}" is'
            " not one"
        )
    raise error.at(context.source, *name.span)


def _require_an_end(new: MaterializedViewEntry, views: Collection[MaterializedViewEntry]) -> None:
    def fed_by(tables: set[str]) -> set[str]:
        return {view.target for view in views if view.source in tables}

    after, deepest = {new.target}, {view.source for view in views}
    for _ in range(_LONGEST_CHAIN + 1):
        if new.source in after:
            raise ProgrammingError(
                f'the materialized view "{new.name}" would feed its own source, in a cycle'
            )
        after, deepest = fed_by(after), fed_by(deepest)
    if deepest:
        raise NotSupportedError(
            f"a chain of more than {_LONGEST_CHAIN} materialized views is not supported"
        )


def _require_an_end_at_commit(
    new: MaterializedViewEntry,
    views: Collection[MaterializedViewEntry],
    known: Collection[MaterializedViewEntry],
    committed: Mapping[str, Entry],
    _: PartFiles,
) -> None:
    """Two transactions may each have made half of a cycle."""
    _require_an_end(new, [*views, *(view for view in _views_in(committed) if view not in known)])


def _require_no_inserts(
    source: TableEntry, seen: Mapping[str, Entry], committed: Mapping[str, Entry], _: PartFiles
) -> None:
    """Rows committed since the snapshot would be neither populated nor fed."""
    if _last_block(committed, source.id) > _last_block(seen, source.id):
        raise Conflict(
            f'transaction conflict on "{source.name}": another transaction added rows that POPULATE'
            " did not see. Nothing was committed; run the transaction again."
        )


def _last_block(entries: Mapping[str, Entry], table_id: str) -> int:
    tables = [e for e in entries.values() if isinstance(e, TableEntry) and e.id == table_id]
    return max((part.last_block for table in tables for part in table.parts), default=-1)
