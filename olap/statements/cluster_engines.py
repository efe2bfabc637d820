"""The engines of a cluster in a table's definition: Distributed, and the Replicated ones."""

from dataclasses import replace

from olap.errors import NotSupportedError, ProgrammingError
from olap.functions import is_volatile
from olap.plan.expressions import Column
from olap.sql import syntax
from olap.sql import syntax_alterations as actions
from olap.sql.syntax_tables import Choice, ColumnDefinition, TableDefinition
from olap.statements.clusters import CLUSTER, require_own_rows
from olap.statements.column_definitions import error_at
from olap.statements.context import Context
from olap.statements.engines import with_engine
from olap.statements.entries import visible_columns
from olap.statements.paths import MAIN, split_path
from olap.statements.stored_sql import bind_written, in_this_zone, reads_clock, reads_column
from olap.statements.stores import Changes
from olap.storage.schema import (
    RANDOM_KEY,
    Engine,
    Replication,
    Sharding,
    Sql,
    TableEntry,
    TableSchema,
)

_REPLICATED = "replicated"
_USUAL_REPLICATION = Replication("/olap/tables/{shard}/{database}/{table}", "{replica}")
_RANDOM = ("rand", "rand32", "rand64", "random")
_OF_THE_DEFINITION = (
    *(actions.DropColumn, actions.RenameColumn, actions.RetypeColumn, actions.ModifyColumn),
    *(actions.SetDefault, actions.SetNotNull, actions.AddColumn),
    *(actions.RenameTable, actions.ModifyComment),
)


def with_any_engine(
    context: Context, schema: TableSchema, definition: TableDefinition
) -> TableSchema:
    choice, source = definition.engine, context.source
    if choice is None:
        return with_engine(schema, definition, source)
    name, schema = choice.name.lower(), replace(schema, sharding=None, replication=None)
    if name == Engine.DISTRIBUTED.lower():
        if schema.order_by or schema.partition_by or definition.ttl or definition.indexes:
            message = (
                "a Distributed table has no keys, indexes or TTL. Give them to the shards' own"
            )
            raise error_at(message, choice, source)
        sharding = _sharding(context, schema, choice)
        return replace(schema, engine=Engine.DISTRIBUTED, sharding=sharding)
    if name.startswith(_REPLICATED) and name.endswith("mergetree"):
        replication, rest = _replication(context, choice)
        definition = replace(definition, engine=rest)
        schema = replace(schema, replication=replication)
    return with_engine(schema, definition, source)


def named(schema: TableSchema, name: str) -> TableSchema:
    """With the table's name in its path in ZooKeeper, where a later RENAME does not change it."""
    if not (replication := schema.replication):
        return schema
    database, table, _ = split_path(name)
    path = replication.path.replace("{uuid}", "{database}.{table}")
    path = path.replace("{database}", database).replace("{table}", table)
    return replace(schema, replication=replication._replace(path=path))


def local_name(choice: Choice, source: str, current: str) -> tuple[str, str]:
    """The schema and the table that a choice of Distributed names."""
    arguments = choice.arguments
    if len(arguments) not in (3, 4):
        message = "Distributed takes a cluster, a database, a table and maybe a sharding key"
        raise error_at(message, choice, source)
    require_cluster_name(arguments[0], source)
    match arguments[1]:
        case syntax.Call(name="currentdatabase" | "current_database", arguments=()):
            schema = current
        case other:
            schema = _word(other, source) or current
    return MAIN if schema.lower() == "default" else schema, _word(arguments[2], source)


def require_cluster_name(node: syntax.Node, source: str) -> None:
    if (name := _word(node, source)) not in (CLUSTER, "{cluster}"):
        raise error_at(f'there is no cluster "{name}". The only one is {CLUSTER}', node, source)


def require_alterable(changes: Changes, table: TableEntry, change: actions.Alteration) -> None:
    """Of a Distributed table only the columns can change, and the shards' own do not follow."""
    if not (sharding := table.schema.sharding):
        return
    if not isinstance(change, _OF_THE_DEFINITION):
        require_own_rows(changes, table, "this form of ALTER TABLE")
    match change:
        case actions.ModifyColumn(definition=ColumnDefinition(type=None)):
            pass
        case (
            actions.DropColumn(column=column)
            | actions.RenameColumn(column=column)
            | actions.RetypeColumn(column=column)
            | actions.ModifyColumn(column=column)
        ) if sharding.key and reads_column(sharding.key, column.parts[0]):
            raise ProgrammingError(
                f'column "{column.parts[0]}" is part of the sharding key. Make the Distributed'
                " table anew, which keeps its rows"
            )


def _sharding(context: Context, schema: TableSchema, choice: Choice) -> Sharding:
    source, arguments = context.source, choice.arguments
    database, table = local_name(choice, source, context.current_schema())
    key = _key(schema, arguments[3], source) if arguments[3:] else None
    homes = context.snapshot.namespace.homes
    homes = homes or context.database.require_cluster("the engine Distributed").homes()
    return Sharding(database, table, key, homes)


def _key(schema: TableSchema, node: syntax.Expression, source: str) -> Sql:
    if isinstance(node, syntax.Call) and node.name in _RANDOM and not node.arguments:
        return RANDOM_KEY
    columns = [Column(each.name, each.type) for each in visible_columns(schema)]
    bound = bind_written(node, source, columns)
    if is_volatile(bound) or reads_clock(node, source, columns):
        raise error_at("a sharding key is rand(), or follows from the row alone", node, source)
    if not bound.type.is_integer:
        message = f"a sharding key is an integer, and this is {bound.type}. Try cityHash64(...)"
        raise error_at(message, node, source)
    return in_this_zone(source[slice(*node.span)])


def _replication(context: Context, choice: Choice) -> tuple[Replication, Choice]:
    """And the choice of the engine that is replicated."""
    source, arguments = context.source, choice.arguments
    if not context.database.is_node:
        error = NotSupportedError(f"a {choice.name} is made ON CLUSTER {CLUSTER}, on a cluster")
        raise error.at(source, *choice.span)
    replication = _USUAL_REPLICATION
    if arguments and isinstance(arguments[0], syntax.Constant):
        if len(arguments) < 2 or not isinstance(arguments[1], syntax.Constant):
            raise error_at("the path in ZooKeeper is followed by a replica's name", choice, source)
        replication = Replication(*[_word(each, source) for each in arguments[:2]])
        arguments = arguments[2:]
    return replication, Choice(choice.span, choice.name[len(_REPLICATED) :], arguments)


def _word(node: syntax.Node, source: str) -> str:
    match node:
        case syntax.Name(parts=(word,)) | syntax.Constant(value=str(word)):
            return word
    raise error_at("this must be a name or a string", node, source)
