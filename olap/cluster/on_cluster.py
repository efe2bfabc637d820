"""Run a statement with ON CLUSTER on every host: at once, or through the queue in ZooKeeper."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from olap.cluster import replica_hooks
from olap.cluster.cluster import Check, Cluster
from olap.cluster.ddl import Ddl, Outcome, run_ddl
from olap.cluster.hosting import current_node
from olap.cluster.topology import Host
from olap.errors import Error, NotSupportedError, OperationalError, ProgrammingError
from olap.functions.surroundings import dialect, time_zone
from olap.sql import syntax_statements as commands
from olap.sql.syntax_tables import CreateTable, Insert
from olap.statements.cluster_engines import require_cluster_name
from olap.statements.listing import Listing, typed
from olap.statements.rows import StoredRows
from olap.statements.running import Running
from olap.types import BIGINT, VARCHAR

_REPORT = (
    typed(VARCHAR, "host")
    | typed(BIGINT, "port status")
    | typed(VARCHAR, "error")
    | typed(BIGINT, "num_hosts_remaining num_hosts_active")
)


def homes_of(cluster: Cluster) -> tuple[str, ...]:
    shards = cluster.shards()
    return tuple([cluster.replicas(shard, live)[0].id for shard, live in enumerate(shards)])


def run_everywhere(cluster: Cluster, running: Running, statement: commands.OnCluster) -> StoredRows:
    """Gives a row for each host, or raises and says which have run it."""
    namespace, command = running.snapshot.namespace, statement.command
    require_cluster_name(statement.cluster, running.source)
    namespace.database.stored.require_writable()
    if namespace.in_transaction:
        raise NotSupportedError("ON CLUSTER is not supported in a transaction: it cannot be undone")
    is_distributed = isinstance(command, CreateTable) and _engine_of(command) == "distributed"
    insert = _filling(running, command) if isinstance(command, CreateTable) else None
    ddl = Ddl(
        running.source[slice(*statement.span)],
        dialect().value,
        time_zone(),
        namespace.current.schema,
        homes_of(cluster) if is_distributed else (),
    )
    check = partial(namespace.runner.require_no_interrupt, namespace.runner.interrupts)
    shards = cluster.shards()
    if any(host.zookeeper for live in shards for host in live):
        timeout = namespace.preferences["distributed_ddl_task_timeout"]
        outcomes = replica_hooks.run_through_queue(cluster, ddl, timeout, check)
    else:
        outcomes = _at_once(cluster, shards, ddl, check)
    _require_success(outcomes)
    if insert:
        running.snapshot.require_database(namespace.database.stored.name).forget_shared()
        running.run(insert)
    return _report(outcomes)


def _engine_of(command: CreateTable) -> str:
    return command.definition.engine.name.lower() if command.definition.engine else ""


def _filling(running: Running, command: CreateTable) -> Insert | None:
    """The rows of a Distributed table are inserted once, by the coordinator."""
    if command.temporary:
        raise ProgrammingError("a table ON CLUSTER cannot be temporary")
    engine, query = _engine_of(command), command.query
    if query and command.with_data and engine.startswith("replicated"):
        raise NotSupportedError("AS SELECT is not supported for a replicated table. INSERT later")
    if not (query and command.with_data and engine == "distributed"):
        return None
    running.bind(query)
    if command.if_not_exists and running.snapshot.locate(command.name.parts):
        return None
    if command.or_replace or command.column_names:
        raise NotSupportedError("this form of AS SELECT is not supported ON CLUSTER. INSERT later")
    return Insert(command.span, command.name, None, query, by_name=not command.definition.columns)


def _at_once(
    cluster: Cluster, shards: Sequence[Sequence[Host]], ddl: Ddl, check: Check
) -> list[Outcome]:
    hosts = [host for shard, live in enumerate(shards) for host in cluster.replicas(shard, live)]
    outcomes = []
    for host, call in [(host, cluster.submit(host, _run_here, ddl)) for host in hosts]:
        outcome = Outcome(host.address, host.shard, host.replica)
        try:
            call.result(check)
        except Error as error:
            outcome = replace(outcome, error=error)
        outcomes.append(outcome)
    return outcomes


def _run_here(ddl: Ddl) -> None:
    run_ddl(current_node(), ddl)


def _require_success(outcomes: Sequence[Outcome]) -> None:
    errors = [each.error for each in outcomes if each.error]
    if not errors:
        return
    if len(errors) == len(outcomes) and len(set(map(str, errors))) == 1:
        raise errors[0]
    kind = type(errors[0]) if len(set(map(type, errors))) == 1 else OperationalError
    lines = [f"shard {o.shard}, replica {o.replica}: {o.error or 'done'}" for o in outcomes]
    summary = f"the statement has not run on {len(errors)} of {len(outcomes)} hosts"
    raise kind("\n".join([summary, *lines]))


def _report(outcomes: Sequence[Outcome]) -> StoredRows:
    rows = [
        (*host_and_port(each.address), 0, "", len(outcomes) - done, 0)
        for done, each in enumerate(outcomes, 1)
    ]
    listing = Listing.of("hosts", _REPORT, rows)
    table = listing.scan(range(len(_REPORT)), ()).rename_columns(list(_REPORT))
    return StoredRows(listing.fields, table)


def host_and_port(address: str) -> tuple[str, int | None]:
    name, _, port = address.rpartition("://")[2].rpartition(":")
    return (name, int(port)) if name and port.isdecimal() else (address, None)
