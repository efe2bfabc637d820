"""What binding a call may depend on, besides its arguments.

Casts and overloads are chosen far below the statement, so this comes by a context variable. It is
read only while binding, and what it gave is written into the plan as literals: no plan needs it.
"""

import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from typing import NamedTuple

from olap.dialects import Dialect
from olap.errors import InternalError, ProgrammingError
from olap.plan.expressions import Expression, Literal, columns_in
from olap.sql.syntax import TypeName
from olap.types import Type


class Surroundings(NamedTuple):
    fold: Callable[[Expression], Literal] | None = None  # for an expression that reads no column
    time_zone: str = "UTC"
    started: int | None = None  # when the transaction did, in microseconds since the epoch
    dialect: Dialect = Dialect.DUCKDB  # of the text that is being bound
    read_type: Callable[[str], tuple[TypeName, Type]] | None = None  # for `written_type`


_CURRENT = ContextVar("surroundings", default=Surroundings())  # noqa: B039 - immutable
_last_unrepeatable = object()


@contextmanager
def surrounded_by(surroundings: Surroundings) -> Iterator[None]:
    token = _CURRENT.set(surroundings)
    try:
        yield
    finally:
        _CURRENT.reset(token)


def speaking(dialect: Dialect) -> AbstractContextManager[None]:
    """For text that was written in another dialect than the statement, such as a view's."""
    return surrounded_by(_CURRENT.get()._replace(dialect=dialect))


def current() -> Surroundings:
    return _CURRENT.get()


def note_unrepeatable() -> None:
    """Say that a plan which is being made may come out otherwise next time, so is not to be kept.

    All threads hear it. For the others that is a false alarm, which costs them one more planning.
    """
    global _last_unrepeatable
    _last_unrepeatable = object()


def last_unrepeatable() -> object:
    """The same object for as long as nothing has been noted."""
    return _last_unrepeatable


def dialect() -> Dialect:
    return _CURRENT.get().dialect


def speaks_clickhouse() -> bool:
    return _CURRENT.get().dialect is Dialect.CLICKHOUSE


def time_zone() -> str:
    return _CURRENT.get().time_zone


def transaction_start() -> int:
    note_unrepeatable()
    started = _CURRENT.get().started
    return time.time_ns() // 1000 if started is None else started


def written_type(text: str) -> tuple[TypeName, Type]:
    """The type that an argument names, as in `JSONExtract(j, 'Array(Int32)')`."""
    read_type = _CURRENT.get().read_type
    if read_type is None:
        raise InternalError("a type was named where no text is being bound")
    return read_type(text)


def constant(expression: Expression) -> Literal | None:
    """The expression's value, if it reads no column."""
    if isinstance(expression, Literal):
        return expression
    fold = _CURRENT.get().fold
    return None if fold is None or columns_in(expression) else fold(expression)


def require_constant(expression: Expression, what: str) -> Literal:
    value = constant(expression)
    if value is None:
        raise ProgrammingError(f"{what} must be a constant")
    return value
