"""A statement with ON CLUSTER as it reaches a node, and how the node runs it."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from olap.cluster.node import Node
from olap.dialects import Dialect
from olap.errors import Error
from olap.functions.surroundings import surrounded_by
from olap.records import record
from olap.sql import syntax
from olap.sql.syntax_statements import OnCluster, Statement
from olap.sql.syntax_tables import CreateTable
from olap.statements import options
from olap.statements.catalog import no_variables
from olap.statements.cluster_engines import local_name
from olap.statements.session import Session


@record
class Ddl:
    """Plain values, which JSON can hold."""

    text: str
    dialect: str
    time_zone: str
    schema: str  # the coordinator's current one
    homes: tuple[str, ...] = ()  # if it makes a Distributed table


@record
class Outcome:
    address: str  # empty for a host that is down
    shard: int
    replica: str
    error: Error | None = None


def run_ddl(node: Node, ddl: Ddl) -> None:
    with prepared(node, ddl) as (session, statement):
        session.run(statement, {}, no_variables)


@contextmanager
def prepared(node: Node, ddl: Ddl) -> Iterator[tuple[Session, Statement]]:
    """The statement without its ON CLUSTER, and a session in which it means what it did."""
    with node.session(Dialect(ddl.dialect)) as session:
        namespace = session.namespace
        namespace.preferences["timezone"] = ddl.time_zone
        namespace.homes = tuple(ddl.homes)
        with surrounded_by(namespace.surroundings()):
            options.use(namespace, [(ddl.schema,)])
        (statement,) = session.parse(ddl.text)
        assert isinstance(statement.command, OnCluster)
        command = statement.command.command
        if ddl.homes and isinstance(command, CreateTable) and command.query:
            command = _without_query(command, ddl)
        yield session, replace(statement, command=command)


def _without_query(command: CreateTable, ddl: Ddl) -> CreateTable:
    """A Distributed table that lists no columns gets those of the shards' own."""
    engine = command.definition.engine
    if engine is None or command.definition.columns:
        return replace(command, query=None)
    model = syntax.Name(engine.span, local_name(engine, ddl.text, ddl.schema))
    return replace(command, query=None, model=model)
