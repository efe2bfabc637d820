"""Run the statements with ON CLUSTER on this node, in order and once each.

Invariant: a statement commits together with its number. That is the node's mark or, for one that
changes a replicated table, the table's log, by which the shard's other replicas know to skip it.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from contextlib import suppress
from urllib.parse import quote

from olap import errors
from olap.cluster.ddl import prepared
from olap.cluster.node import Node
from olap.cluster.replication import joining, writing
from olap.cluster.replication.deadline import Deadline
from olap.cluster.replication.joining import PROGRESS_MARK, Progress
from olap.cluster.replication.keeper import ROOT
from olap.cluster.replication.log import Log
from olap.cluster.replication.replica import Means, Replica, Standing
from olap.cluster.replication.routine import Routine
from olap.cluster.replication.statement_queue import Queued, StatementQueue
from olap.errors import Error, OperationalError, ProgrammingError, Unavailable
from olap.functions.surroundings import surrounded_by
from olap.sql import syntax, syntax_tables
from olap.sql.syntax_alterations import AlterTable, ChangePartitions, ModifyQuery, RenameTable
from olap.sql.syntax_statements import Command, Statement
from olap.sql.walking import nodes_in
from olap.statements.catalog import no_variables
from olap.statements.entries import table_behind
from olap.statements.session import Session
from olap.storage.schema import TableEntry, ViewEntry
from olap.storage.transactions.replicating import REPLICA_MARK, Effect
from olap.storage.transactions.transaction import Conflict, Transaction
from olap.storage.transactions.type_json import Json

_IDLE_SECONDS = 5.0
_ATTEMPTS = 5  # against the inserts into a table that is not replicated
_LONGEST_ERROR = 4000  # characters
_OF_A_TABLE = (
    AlterTable
    | syntax_tables.RowChange
    | syntax_tables.Optimize
    | syntax_tables.CreateIndex
    | syntax_tables.DropIndex
)


class Follower:
    def __init__(
        self, node: Node, means: Means, replicas: Callable[[], Mapping[str, Replica]]
    ) -> None:
        self.queue = StatementQueue(means.keeper, means.limits.log_entries)
        self.routine = Routine("ON CLUSTER", self._advance, _IDLE_SECONDS)
        self.progress = Progress.of(means.store.begin())
        self._node, self._means, self._replicas = node, means, replicas
        self._keeper, self._store = means.keeper, means.store
        self._reported: Progress | None = None
        self._running: Session | None = None

    def catch_up(self, deadline: Deadline) -> None:
        """Wait for all statements but one that is running, which may take long."""
        extent = self.queue.extent()

        def is_there() -> bool:
            progress = self.progress
            if progress is None or progress.queue != extent.id:
                return False
            return progress.number + (self._running is not None) >= extent.last

        if not self.routine.achieves(is_there, deadline):
            why = self.routine.trouble or "it is running an earlier one"
            raise Unavailable(f"{self._keeper.host} is behind the statements ON CLUSTER: {why}")

    def require_none_further(self) -> None:
        """Before it tells which tables there are. Without ZooKeeper, it does so anyway."""
        progress, furthest = self.progress, 0
        with suppress(Unavailable):
            if progress and self._keeper.is_active:
                with self._keeper.reaching():
                    if self.queue.extent().last > progress.number:
                        live, hosts = self._keeper.active_keys(), self.queue.hosts()
                        furthest = max([0, *(n for host, n in hosts.items() if host.key in live)])
        if self.progress is None or self.progress.number < furthest:
            raise Unavailable(f"{self._keeper.host} is behind the statements ON CLUSTER")

    def interrupt(self) -> None:
        if session := self._running:
            session.runner.interrupt()

    def _advance(self) -> None:
        with self._keeper.reaching():
            extent = self.queue.extent(self.routine.wake)
            if (progress := self._settled()) is None or progress.queue != extent.id:
                joining.join(self._means, self.queue)
                self.routine.wake()
                return
            self._report(progress)
            if progress.number + 1 < extent.first:
                raise OperationalError(
                    "it has missed more statements than are kept. Start it on an empty folder"
                )
            if (number := progress.number + 1) <= extent.last:
                with self.queue.marked_active(number):
                    self._carry_out(self.queue.statement(number), Progress(extent.id, number))
                self.routine.wake()

    def _settled(self) -> Progress | None:
        """What the last commit left."""
        self.progress = Progress.of(self._store.begin())
        self._replicas()
        return self.progress

    def _report(self, progress: Progress) -> None:
        if progress != self._reported:
            self.queue.report(progress.number, progress.error)
            self._reported = progress
            self.queue.trim()

    def _carry_out(self, queued: Queued, done: Progress) -> None:
        """Raises if it is to be tried again."""
        for attempts_left in reversed(range(_ATTEMPTS)):
            try:
                with self._keeper.reaching(), prepared(self._node, queued.ddl) as (session, each):
                    self._running = session
                    return self._run(session, each, queued.id, done)
            except Exception as error:
                if isinstance(error, Unavailable) or self.routine.is_ended:
                    raise
                if self._settled() == done:  # the commit took effect
                    return None
                if not (isinstance(error, Conflict) and attempts_left):
                    return self._note(done._replace(error=_described(error)))
            finally:
                self._running = None
                self._settled()

    def _note(self, done: Progress) -> None:
        transaction = self._store.begin()
        transaction.set_mark(PROGRESS_MARK, done.to_text())
        transaction.commit()

    def _run(self, session: Session, statement: Statement, id_: str, done: Progress) -> None:
        if _reads_tables(statement.command):
            for each in self._replicas().values():
                self._await(each)
        if replica := self._target(session, statement.command):
            error = self._run_once(session, statement, replica, done.number)
            return self._note(done._replace(error=error))
        namespace = session.namespace
        transaction = namespace.begin().require_database(namespace.database.stored.name).transaction
        transaction.is_on_cluster = True
        session.run(statement, {}, no_variables)
        for entry in transaction.entries.values():
            if isinstance(entry, TableEntry) and REPLICA_MARK + entry.id not in transaction.marks:
                self._open_log(transaction, entry, id_)
        transaction.set_mark(PROGRESS_MARK, done.to_text())
        namespace.commit()

    def _target(self, session: Session, command: Command) -> Replica | None:
        """The replicated table that the statement changes, other than in name."""
        match command:
            case AlterTable(alterations=(RenameTable() | ModifyQuery(),)):
                return None
        if not isinstance(command, _OF_A_TABLE) or (name := command.table) is None:
            return None
        namespace = session.namespace
        with surrounded_by(namespace.surroundings()), namespace.snapshot() as snapshot:
            located = snapshot.locate(name.parts)
            if located is None or isinstance(located[1], ViewEntry):
                return None
            return self._replicas().get(table_behind(located[1], located[0].transaction).id)

    def _await(self, replica: Replica) -> None:
        """A table that cannot catch up fails the statement, which else would block the queue."""
        try:
            replica.catch_up(Deadline(writing.TURN_SECONDS))
        except Unavailable as error:
            if replica.routine.trouble and self._keeper.is_active:
                raise OperationalError(str(error)) from None
            raise

    def _run_once(
        self, session: Session, statement: Statement, replica: Replica, number: int
    ) -> Json | None:
        """Gives its error, on whichever replica it has run."""
        self._await(replica)
        request = writing.Request(f"statement{number}", number)
        with replica.turn(Deadline(writing.TURN_SECONDS)), writing.requesting(request):
            if replica.log.head().last_statement >= number:
                return _error_elsewhere(replica, request.token)
            try:
                session.run(statement, {}, no_variables)
            except Error as error:
                if isinstance(error, Unavailable) or self.routine.is_ended:
                    raise
                request.error = _described(error)
            # Also one that has changed nothing must not run later, on other rows.
            keeps_rows = request.error or isinstance(statement.command, syntax_tables.Optimize)
            effect = Effect.DEFINITION if keeps_rows else Effect.MUTATION
            writing.commit(self._keeper, self._store.begin(), {replica: effect})
            return request.error

    def _open_log(self, transaction: Transaction, table: TableEntry, id_: str) -> None:
        """The statement's id keeps it apart from that of an earlier table with the same path."""
        if (replication := table.schema.replication) is None:
            return
        if "{replica}" in replication.path:
            raise ProgrammingError("all replicas share the path, so it cannot hold {replica}")
        path = f"{ROOT}/tables/{quote(self._node.expanded(replication.path), safe='')}@{id_}"
        first = writing.first_entry(self._keeper, table, transaction)
        Log(self._keeper, path, self._means.limits.log_entries).create(first)
        transaction.set_mark(REPLICA_MARK + table.id, Standing(path).to_text())


def _error_elsewhere(replica: Replica, token: str) -> Json | None:
    if token in replica.log.losses():
        raise OperationalError(
            f"the statement was given up on {replica.name} with the replica that ran it, and a"
            " later one has run since. Run it again"
        )
    place = replica.log.place_of(token)
    entries = replica.log.entries([place.number]) if place else []
    return entries[0].error if entries else None


def _reads_tables(command: Command) -> bool:
    if isinstance(command, AlterTable | syntax_tables.RowChange):
        return any(
            isinstance(node, syntax.NamedTable)
            or (isinstance(node, ChangePartitions) and node.other)
            for node in nodes_in(command)
        )
    return isinstance(command, syntax_tables.CreateTable) and command.query is not None


def _described(error: Exception) -> Json:
    if not isinstance(error, Error):
        return {"kind": errors.InternalError.__name__, "message": repr(error)[:_LONGEST_ERROR]}
    kind = next(
        each for each in type(error).__mro__ if getattr(errors, each.__name__, None) is each
    )
    return {"kind": kind.__name__, "message": str(error)[:_LONGEST_ERROR]}
