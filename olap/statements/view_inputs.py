"""Keep what a materialized view reads from being dropped or changed under it.

A view knows its source and its target by id, and all that it joins only by name. So a change is
judged by its effect: each view that could be bound before must give the same columns afterwards.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

from olap.errors import ProgrammingError
from olap.sql import syntax
from olap.sql.walking import nodes_in
from olap.statements.context import Context
from olap.statements.paths import split_path
from olap.statements.stored_sql import parse_stored_query
from olap.storage.parts.files import PartFiles
from olap.storage.schema import Entry, MaterializedViewEntry, Sql, TableEntry, ViewEntry
from olap.storage.transactions.transaction import Conflict
from olap.types import Field


@contextmanager
def keeping_views(context: Context, changed: Entry) -> Iterator[None]:
    """Refuse what is done to the entry inside, if a materialized view that stays would notice."""
    readers = _readers(context.transaction.entries, changed)
    before = [result_of(context, view) for view in readers]
    yield
    for view, fields in zip(readers, before, strict=True):
        stays = view.name.lower() in context.transaction.entries
        if stays and fields is not None and result_of(context, view) != fields:
            raise would_break(view)
    known = _readers(context.changes.snapshot, changed)
    context.transaction.on_commit(partial(_require_no_new_reader, changed, known))


def guard_inputs(context: Context, view: MaterializedViewEntry) -> None:
    """Have the commit of a new view fail if another has since changed what it reads."""
    seen = context.changes.snapshot
    names = _names_read(seen, view.query)
    inputs = [entry for entry in seen.values() if _last_word(entry) in names]
    context.transaction.on_commit(partial(_require_same, inputs))


def result_of(context: Context, view: MaterializedViewEntry) -> list[Field] | None:
    """The columns of the view's query, if it can be bound."""
    try:
        query = context.bind_stored(view.query)
    except ProgrammingError:
        return None
    return [Field(name, each.type) for name, each in zip(query.names, query.outputs, strict=True)]


def would_break(view: MaterializedViewEntry) -> ProgrammingError:
    return ProgrammingError(
        f'this would change what the materialized view "{view.name}" reads or writes.'
        " Drop the view first"
    )


def _readers(entries: Mapping[str, Entry], read: Entry) -> list[MaterializedViewEntry]:
    """The views that may read the entry: a namesake in another schema counts too."""
    views = [entry for entry in entries.values() if isinstance(entry, MaterializedViewEntry)]
    return [view for view in views if _last_word(read) in _names_read(entries, view.query)]


def _names_read(entries: Mapping[str, Entry], query: Sql) -> set[str]:
    """Of the tables in a query, and in the views that it names."""
    names: set[str] = set()
    pending = [query]
    for sql in pending:
        tables = [n for n in nodes_in(parse_stored_query(sql)) if isinstance(n, syntax.NamedTable)]
        new = {table.parts[-1].lower() for table in tables} - names
        names |= new
        views = [entry for entry in entries.values() if isinstance(entry, ViewEntry)]
        pending += [view.query for view in views if _last_word(view) in new]
    return names


def _last_word(entry: Entry) -> str:
    return split_path(entry.name).name.lower()


def _require_no_new_reader(
    changed: Entry, known: list[MaterializedViewEntry], committed: Mapping[str, Entry], _: PartFiles
) -> None:
    if any(view not in known for view in _readers(committed, changed)):
        raise _conflict(changed, "made a materialized view that reads it")


def _require_same(inputs: list[Entry], committed: Mapping[str, Entry], _: PartFiles) -> None:
    for entry in inputs:
        if _definition(committed.get(entry.name.lower())) != _definition(entry):
            raise _conflict(entry, "dropped or altered it")


def _definition(entry: Entry | None) -> Entry | None:
    return replace(entry, parts=()) if isinstance(entry, TableEntry) else entry


def _conflict(entry: Entry, what: str) -> Conflict:
    return Conflict(
        f'transaction conflict on "{entry.name}": another transaction {what}.'
        " Nothing was committed; run the transaction again."
    )
