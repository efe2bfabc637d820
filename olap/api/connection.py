"""Connections: where SQL text, parameters and frames come in."""

from __future__ import annotations

import os
import sys
from collections import ChainMap
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from functools import cache, partial
from importlib.util import find_spec
from types import FrameType
from typing import Any, Self, TypeAlias

from olap.api.parameters import Parameters, bind_parameters
from olap.api.result import Description, Result, Row
from olap.dialects import Dialect
from olap.errors import NotSupportedError, ProgrammingError
from olap.late import on_first_use
from olap.plan.expressions import Literal
from olap.plan.table import Table
from olap.sql.syntax_statements import Statement
from olap.statements.catalog import Variables
from olap.statements.database import Database, folder_of
from olap.statements.rows import NO_ROWS, Rows, StoredRows
from olap.statements.session import Session

with on_first_use():
    from olap.api.extensions import Registry, extend
    from olap.api.frames import frame_table
    from olap.api.result_tables import ResultTable

_Run: TypeAlias = Callable[[Session, Statement, Mapping[str, Literal], Variables], Rows]


def connect(
    database: str | os.PathLike[str] = ":memory:",
    read_only: bool = False,
    config: Mapping[str, object] | None = None,
    *,
    dialect: str = "duckdb",
    cluster: object = None,
) -> Connection:
    """Open the database in a folder, which is created if it is missing, or a new one in memory.

    `config` takes the settings that `SET` does. `cluster` is a `distributed.Client`, or the address
    of a Dask scheduler.
    """
    if not isinstance(database, str | os.PathLike):
        raise ProgrammingError(f"database must be a path, not {type(database).__name__}")
    folder = folder_of(os.fsdecode(database), bool(read_only))
    if dialect not in tuple(Dialect):
        raise ProgrammingError(f"there is no dialect {dialect!r}. Give {' or '.join(Dialect)}")
    if cluster is not None:
        require_cluster_extra()
    if not isinstance(config, Mapping | None):
        raise ProgrammingError("config must be a dict, such as {'threads': 2}")
    opened = Database(folder, bool(read_only), config or {})
    connection = Connection(Session(opened, ChainMap(), extend, Dialect(dialect)))
    if cluster is not None:
        from olap.cluster.coordinator import Coordinator

        with ExitStack() as on_failure:
            on_failure.enter_context(connection)
            opened.cluster = Coordinator.of(cluster, opened)
            on_failure.pop_all()
    return connection


def require_cluster_extra() -> None:
    if not (find_spec("distributed") and find_spec("kazoo")):
        raise NotSupportedError(
            'a cluster needs the extra cluster. In a clone: pip install ".[cluster]"'
        )


def sql(query: str, parameters: Parameters = None) -> Result:
    """`Connection.sql` on a default connection in memory."""
    return Result(_default_connection()._run(query, parameters, sys._getframe(1), Session.defer))


@cache
def _default_connection() -> Connection:
    return connect()


class Connection:
    """A session on a database, for one thread at a time. `olap.connect` makes one."""

    def __init__(self, session: Session) -> None:
        self.arraysize = 1  # the rows of a `fetchmany` that does not say
        self._session = session
        self._last = Result(NO_ROWS)

    def execute(self, query: str, parameters: Parameters = None) -> Result:
        """Run one statement or several, and return the result of the last.

        `parameters` are the last statement's: a sequence for `?` and `$1`, a dict for `$name`.
        """
        self._last = Result(NO_ROWS)  # frees the previous rows before the new ones are made
        self._last = Result(
            StoredRows.of(self._run(query, parameters, sys._getframe(1), Session.run))
        )
        return self._last

    def executemany(self, query: str, rows: Iterable[Parameters]) -> Result:
        """Run one statement with each set of parameters, and return the last result.

        `INSERT ... VALUES` becomes one insert of all the rows, and returns their count.
        """
        statements = self._parse(query)
        if len(statements) != 1 or not isinstance(rows, Iterable):
            raise ProgrammingError("executemany takes one statement and a list of parameter sets")
        self._last = Result(NO_ROWS)
        sets = (bind_parameters(statements[0].parameters, parameters) for parameters in rows)
        variables = partial(_variable, sys._getframe(1), {})
        self._last = Result(self._session.run_many(statements[0], sets, variables))
        return self._last

    def sql(self, query: str, parameters: Parameters = None) -> Result:
        """Like `execute`, but a final query is only checked. It runs whenever it is fetched."""
        return Result(self._run(query, parameters, sys._getframe(1), Session.defer))

    def register(self, name: str, frame: object) -> Self:
        """Make a frame a table of this connection and of its cursors.

        It may be Arrow, pandas or Polars data, a dict of NumPy arrays, an Arrow stream or a result.
        """
        namespace = self._open_session().namespace
        table = _as_table(_checked_name(name), frame)
        if table is None:
            raise ProgrammingError(
                f"cannot register this {type(frame).__name__}. A frame is an Arrow table or stream,"
                " a pandas or Polars DataFrame, a dict of NumPy arrays, or a result"
            )
        namespace.register(table)
        return self

    def unregister(self, name: str) -> Self:
        """Forget a frame, if this connection registered one under `name`."""
        self._open_session().namespace.unregister(_checked_name(name))
        return self

    def create_function(
        self,
        name: str,
        function: Callable[..., object],
        parameters: Iterable[object] | None = None,
        return_type: object = None,
        *,
        type: str = "native",
        side_effects: bool = False,
    ) -> Self:
        """Let SQL call a Python function: for each row, or with `type="arrow"` for each batch.

        A type is its SQL name or a Python class, and by default the function's annotation. Where
        an argument is NULL, the result is NULL without a call.
        """
        Registry(self._open_session()).create_function(
            name, function, parameters, return_type, type=type, side_effects=side_effects
        )
        return self

    def cursor(self) -> Connection:
        """Another connection to the same database, with transactions of its own."""
        return Connection(self._open_session().branch())

    def begin(self) -> Self:
        """Open a transaction. Outside one, each statement commits by itself."""
        self._open_session().namespace.begin()
        return self

    def commit(self) -> Self:
        """Commit the open transaction, if there is one."""
        namespace = self._open_session().namespace
        if namespace.in_transaction:
            namespace.commit()
        return self

    def rollback(self) -> Self:
        """Undo the open transaction, if there is one."""
        namespace = self._open_session().namespace
        if namespace.in_transaction:
            namespace.rollback()
        return self

    def interrupt(self) -> None:
        """From any thread: make the statements that this connection runs raise OperationalError."""
        self._session.runner.interrupt()

    def close(self) -> None:
        """Stop running queries, undo an open transaction and let go of the frames."""
        self._last = Result(NO_ROWS)
        self._session.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    # As a PEP 249 cursor, a connection also gives the rows of its last `execute`.

    @property
    def description(self) -> Description | None:
        """Each column's name and SQL type. None if the statement gave no rows."""
        return self._last.description

    @property
    def rowcount(self) -> int:
        """The rows that a write changed or a query gave, and otherwise -1."""
        return self._last.rowcount

    def fetchone(self) -> Row | None:
        """The next row, or None after the last."""
        return self._last_result().fetchone()

    def fetchmany(self, size: int | None = None) -> list[Row]:
        """The next `size` rows, by default `arraysize`, or as many as are left."""
        return self._last_result().fetchmany(self.arraysize if size is None else size)

    def fetchall(self) -> list[Row]:
        """The rows that are left."""
        return self._last_result().fetchall()

    def __iter__(self) -> Iterator[Row]:
        return iter(self._last_result())

    def setinputsizes(self, sizes: object) -> None:
        """Does nothing, as PEP 249 allows."""

    def setoutputsize(self, size: int, column: int | None = None) -> None:
        """Does nothing, as PEP 249 allows."""

    def _last_result(self) -> Result:
        self._open_session()
        return self._last

    def _open_session(self) -> Session:
        self._session.runner.require_open()
        return self._session

    def _parse(self, query: str) -> Sequence[Statement]:
        if not isinstance(query, str):
            raise ProgrammingError(f"SQL must be a str, not {type(query).__name__}")
        try:
            query.encode()
        except UnicodeEncodeError as error:
            raise ProgrammingError(f"the SQL is not valid Unicode: {error}") from None
        return self._open_session().parse(query)

    def _run(self, query: str, parameters: Parameters, caller: FrameType, run_last: _Run) -> Rows:
        statements = self._parse(query)
        if not statements:
            return NO_ROWS
        *earlier, last = statements
        if any(statement.parameters for statement in earlier):
            raise ProgrammingError("only the last of several statements can have parameters")
        for statement in earlier:
            self._open_session().run(statement, {}, partial(_variable, caller, {})).to_table()
        literals = bind_parameters(last.parameters, parameters)
        return run_last(self._open_session(), last, literals, partial(_variable, caller, {}))


def _variable(caller: FrameType, found: dict[str, Table | None], name: str) -> Table | None:
    """The frame in one of the caller's variables. `found` keeps it for a second mention."""
    if name not in found:
        scope: Mapping[str, Any] = caller.f_locals
        found[name] = _as_table(name, scope[name] if name in scope else caller.f_globals.get(name))
    return found[name]


def _as_table(name: str, value: object) -> Table | None:
    if isinstance(value, Result):
        return ResultTable(name, value._rows)
    return frame_table(name, value)


def _checked_name(name: str) -> str:
    if not isinstance(name, str) or not name:
        raise ProgrammingError("the name of a frame comes first, and is a str that is not empty")
    return name
