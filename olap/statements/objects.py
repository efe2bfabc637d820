"""Create and drop schemas, types, macros and sequences; rename views; keep comments."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial

from olap.binder.destination import find_column
from olap.binder.literals import bind_enum, bind_type, is_built_in_type
from olap.binder.macros import check_macro
from olap.errors import Error, NotSupportedError, ProgrammingError
from olap.formats.arguments import unknown
from olap.functions import explicit_cast, is_aggregate, is_scalar
from olap.functions.surroundings import speaks_clickhouse
from olap.plan.expressions import Column
from olap.plan.nodes import Project
from olap.sql import syntax
from olap.sql import syntax_statements as commands
from olap.sql.administration import parse_name
from olap.sql.walking import nodes_in
from olap.statements import creating
from olap.statements.catalog import as_macro, home_of
from olap.statements.clusters import require_own_entry
from olap.statements.context import Context
from olap.statements.definitions import with_column
from olap.statements.depth import with_room
from olap.statements.entries import kind_of
from olap.statements.inventory import items_in
from olap.statements.materialized_views import drop_materialized_view
from olap.statements.namespace import Snapshot
from olap.statements.paths import MAIN, Category, beside, schema_name, split_path
from olap.statements.sequences import define_sequence
from olap.statements.stored_sql import as_written, parse_stored_expression
from olap.statements.stores import TEMPORARY, Changes
from olap.statements.view_inputs import keeping_views, result_of, would_break
from olap.statements.writing import query_of
from olap.storage.parts.files import PartFiles
from olap.storage.schema import (
    Entry,
    MacroEntry,
    MaterializedViewEntry,
    Relation,
    SchemaEntry,
    SequenceEntry,
    Sql,
    TableEntry,
    TypeEntry,
    ViewEntry,
)
from olap.storage.transactions.transaction import Conflict
from olap.types import VARCHAR, Type

_RESERVED_SCHEMAS = (TEMPORARY, "system", "information_schema", "pg_catalog")
_CATEGORIES = {
    commands.CreateType: Category.TYPE,
    commands.CreateMacro: Category.MACRO,
    commands.CreateSequence: Category.SEQUENCE,
}


@dataclass(frozen=True, slots=True)
class ObjectChanger:
    """Runs one statement. If that fails, the transaction is as it was before."""

    snapshot: Snapshot
    source: str
    context_for: Callable[[Changes], Context]

    def run(self, command: commands.ObjectCommand) -> None:
        with self.snapshot.statement(), self._pointing_at(command.name):
            match command:
                case commands.CreateSchema():
                    self._create_schema(command)
                case commands.DropObject(kind="schema"):
                    self._drop_schema(command)
                case commands.DropObject():
                    self._drop(command)
                case commands.RenameView():
                    self._rename_view(command)
                case commands.Comment():
                    self._comment(command)
                case _:
                    self._create(command)

    @contextmanager
    def _pointing_at(self, node: syntax.Node) -> Iterator[None]:
        try:
            yield
        except Error as error:
            raise error.at(self.source, *node.span) from None

    def _create(
        self, command: commands.CreateType | commands.CreateMacro | commands.CreateSequence
    ) -> None:
        category = _CATEGORIES[type(command)]
        home = self.snapshot.temporary_home if command.temporary else self.snapshot.home
        changes, name = home(command.name.parts, category)
        context = self.context_for(changes)
        existing = context.transaction.entries.get(name.lower())
        if existing and command.if_not_exists:
            return
        if existing and not command.or_replace:
            raise ProgrammingError(f'{category} "{command.name.parts[-1]}" already exists')
        entry: Entry
        match command:
            case commands.CreateType():
                entry = TypeEntry(name, _defined_type(context, command))
            case commands.CreateMacro():
                _check_macro(context, name, command)
                entry = MacroEntry(name, as_written(command.text))
            case commands.CreateSequence():
                entry = define_sequence(name, command)
                changes.owner.counters.of(entry).is_committed = False
                if isinstance(existing, SequenceEntry):
                    _require_no_drawers(context, existing)
        if existing is None:
            context.transaction.create(entry)
            return
        with _keeping_all_views(context):
            context.transaction.drop(name)
            context.transaction.create(entry)

    def _drop(self, command: commands.DropObject) -> None:
        category = Category(command.kind)
        found = self.snapshot.find_entry(command.name.parts, category)
        if found is None:
            if command.if_exists:
                return
            entries = [
                e for c in self.snapshot.all_changes() for e in c.transaction.entries.values()
            ]
            paths = [split_path(entry.name) for entry in entries]
            known = [path.name for path in paths if path.category is category]
            raise unknown(f"there is no {category}", ".".join(command.name.parts), known)
        context, entry = self.context_for(found[0]), found[1]
        if isinstance(entry, SequenceEntry):
            for table in _drawers(context, entry) if command.cascade else ():
                creating.drop(context, table)
            _require_no_drawers(context, entry)
        with _keeping_all_views(context):
            context.transaction.drop(entry.name)

    def _store_of_schema(self, name: Sequence[str]) -> Changes:
        if len(name) > 2:
            raise NotSupportedError("a schema inside a schema is not supported")
        if name[0].lower() == TEMPORARY and name[1:]:
            raise ProgrammingError("what is temporary has only the schema main")
        database = name[0] if name[1:] else self.snapshot.namespace.current.database
        return self.snapshot.require_database(database)

    def _create_schema(self, command: commands.CreateSchema) -> None:
        changes, name = self._store_of_schema(command.name.parts), command.name.parts[-1]
        context = self.context_for(changes)
        if name.lower() in _RESERVED_SCHEMAS:
            raise ProgrammingError(f'the name "{name}" is kept for the engine')
        if changes.schema(name) is None:
            context.transaction.create(SchemaEntry(schema_name(name)))
        elif command.or_replace:
            _require_empty(name, _contents(changes, name))
        elif not command.if_not_exists:
            raise ProgrammingError(f'schema "{name}" already exists')

    def _drop_schema(self, command: commands.DropObject) -> None:
        changes, name = self._store_of_schema(command.name.parts), command.name.parts[-1]
        if changes.schema(name) is None:
            if command.if_exists:
                return
            raise unknown("there is no schema", name, changes.schemas())
        if name.lower() == MAIN:
            raise ProgrammingError("the schema main cannot be dropped")
        require_own_entry(changes, SchemaEntry(schema_name(name)))
        context, contents = self.context_for(changes), _contents(changes, name)
        if not command.cascade:
            _require_empty(name, contents)
        _drop_all(context, contents)
        context.transaction.drop(schema_name(name))
        context.transaction.on_commit(partial(_require_nothing_new, name, changes.snapshot))

    def _relation(self, name: Sequence[str], wanted: str) -> tuple[Context, Relation]:
        if located := self.snapshot.locate(name):
            require_own_entry(*located)
            return self.context_for(located[0]), located[1]
        if self.snapshot.frame(name) is not None:
            raise ProgrammingError(f'"{name[-1]}" is a frame, which SQL cannot change')
        raise unknown(f"there is no {wanted}", ".".join(name), self.snapshot.names())

    def _rename_view(self, command: commands.RenameView) -> None:
        name = command.name.parts
        if command.if_exists and not self.snapshot.locate(name) and not self.snapshot.frame(name):
            return
        context, view = self._relation(name, "view")
        if not isinstance(view, ViewEntry):
            raise ProgrammingError(f'"{view.name}" is a {kind_of(view)}, and not a view')
        new_name = beside(view.name, command.new_name)
        if context.changes.owner.name == TEMPORARY:
            self.snapshot.temporary_home([command.new_name])  # no frame may have the name
        with keeping_views(context, view):
            context.transaction.rename(view.name, new_name)

    def _comment(self, command: commands.Comment) -> None:
        parts, is_column = command.name.parts, command.kind == "column"
        context, entry = self._relation(parts[:-1] if is_column else parts, "table or view")
        match entry, command.kind:
            case ViewEntry(), "view":
                context.transaction.drop(entry.name)
                context.transaction.create(replace(entry, comment=command.text))
            case TableEntry(), "table":
                context.transaction.alter(entry.id, replace(entry.schema, comment=command.text))
            case TableEntry(), "column":
                column = replace(find_column(entry, parts[-1]), comment=command.text)
                context.transaction.alter(entry.id, with_column(entry.schema, column))
            case (MaterializedViewEntry(), _) | (_, "column"):
                what = f"a column of a {kind_of(entry)}" if is_column else f"a {kind_of(entry)}"
                raise NotSupportedError(f"a comment on {what} is not supported")
            case _:
                raise ProgrammingError(f'"{entry.name}" is a {kind_of(entry)}')


def _defined_type(context: Context, command: commands.CreateType) -> Type:
    if is_built_in_type(command.name.parts[-1]):
        raise ProgrammingError(f'type "{command.name.parts[-1]}" already exists')
    catalog = context.environment.catalog
    match command.definition:
        case syntax.TypeName() as node:
            return with_room(lambda: bind_type(node, catalog))
        case syntax.Query() as rows:
            query = context.bind(rows)
            if len(query.outputs) != 1:
                raise ProgrammingError("the query that gives the labels must have one column")
            texts = {Column("label", VARCHAR): explicit_cast(query.outputs[0], VARCHAR)}
            table = context.to_table(query_of(Project(query.plan, texts)))
            return bind_enum(table.column(0).drop_null().unique().to_pylist())
        case labels:
            return bind_enum(labels)


def _check_macro(context: Context, name: str, command: commands.CreateMacro) -> None:
    if len({isinstance(each.body, syntax.Query) for each in command.overloads}) > 1:
        raise ProgrammingError("the overloads of a macro must all give tables, or all values")
    word = command.name.parts[-1].lower()
    if speaks_clickhouse() and (is_scalar(word) or is_aggregate(word)):
        raise ProgrammingError(f'the function "{command.name.parts[-1]}" already exists')
    home, environment = home_of(context.changes, name), context.environment_of(name)
    signatures = set()
    for overload in command.overloads:
        macro = as_macro(command.name.parts[-1], overload, as_written(context.source), home)
        parameters = macro.parameters
        if len({each.name.lower() for each in parameters}) < len(parameters):
            raise ProgrammingError("two parameters of the macro have one name")
        has_default = [each.default is not None for each in parameters]
        if has_default != sorted(has_default):
            raise ProgrammingError("a parameter without a default cannot follow one that has one")
        signature = tuple([e.type and bind_type(e.type, environment.catalog) for e in parameters])
        if signature in signatures:
            raise ProgrammingError("two overloads of the macro take the same arguments")
        signatures.add(signature)
        with_room(partial(check_macro, macro, environment))


@contextmanager
def _keeping_all_views(context: Context) -> Iterator[None]:
    """Any materialized view may call a macro or name a type, if only through others."""
    entries = context.transaction.entries.values()
    views = [entry for entry in entries if isinstance(entry, MaterializedViewEntry)]
    before = [result_of(context, view) for view in views]
    yield
    for view, fields in zip(views, before, strict=True):
        if fields is not None and result_of(context, view) != fields:
            raise would_break(view)


def _drawers(context: Context, sequence: SequenceEntry) -> list[TableEntry]:
    """The tables whose defaults draw from the sequence."""

    def draws(table: TableEntry, default: Sql) -> bool:
        for node in nodes_in(parse_stored_expression(default)):
            match node:
                case syntax.Call(name="nextval", arguments=(syntax.Constant(value=str(name)),)):
                    home = home_of(context.changes, table.name)
                    parts = parse_name(name)
                    found = context.snapshot.find_entry(parts, Category.SEQUENCE, home)
                    if found and found[1] == sequence:
                        return True
        return False

    return [
        table
        for table in context.transaction.entries.values()
        if isinstance(table, TableEntry)
        and any(each.default and draws(table, each.default) for each in table.schema.columns)
    ]


def _require_no_drawers(context: Context, sequence: SequenceEntry) -> None:
    for table in _drawers(context, sequence):
        raise ProgrammingError(
            f'a default of table "{table.name}" draws from the sequence.'
            " Drop the default first, or the table too with DROP SEQUENCE ... CASCADE"
        )


def _contents(changes: Changes, schema: str) -> list[Entry]:
    items = items_in(changes)
    return [item.entry for item in items if item.entry and item.schema.lower() == schema.lower()]


def _require_empty(schema: str, contents: Sequence[Entry]) -> None:
    for entry in contents:
        raise ProgrammingError(
            f'schema "{schema}" still holds "{split_path(entry.name).name}".'
            " DROP SCHEMA ... CASCADE drops it with all that it holds"
        )


def _drop_all(context: Context, entries: Sequence[Entry]) -> None:
    """Each round drops those that no materialized view needs any more."""
    while entries:
        refused: list[tuple[Entry, ProgrammingError]] = []
        for entry in entries:
            try:
                with context.transaction.statement():
                    _drop_one(context, entry)
            except ProgrammingError as error:
                refused.append((entry, error))
        if len(refused) == len(entries):
            raise refused[0][1]
        entries = [entry for entry, _ in refused]


def _drop_one(context: Context, entry: Entry) -> None:
    if isinstance(entry, MaterializedViewEntry):
        drop_materialized_view(context, entry)
    elif isinstance(entry, TableEntry | ViewEntry):
        creating.drop(context, entry)
    else:
        if isinstance(entry, SequenceEntry):
            _require_no_drawers(context, entry)
        with _keeping_all_views(context):
            context.transaction.drop(entry.name)


def _require_nothing_new(
    schema: str, seen: Mapping[str, Entry], committed: Mapping[str, Entry], _: PartFiles
) -> None:
    if any(split_path(key).schema == schema.lower() for key in committed.keys() - seen.keys()):
        raise Conflict(
            f'transaction conflict on "{schema}": another transaction created something in the'
            " schema. Nothing was committed; run the transaction again."
        )
