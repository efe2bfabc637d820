"""Python functions that SQL can call, and the packages that bring them by `LOAD name`."""

from __future__ import annotations

import datetime as dt
import inspect
import typing
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from types import UnionType
from typing import TypeAlias

import numpy as np
import pyarrow as pa

from olap import functions
from olap.api.frames import frame_table
from olap.api.python_values import python_values
from olap.api.returned_values import from_batch, from_objects
from olap.errors import DataError, Error, NotSupportedError, ProgrammingError
from olap.execution import fold
from olap.formats.arrow_exchange import exported
from olap.formats.arrow_types import arrow_type
from olap.formats.buffers import array_of, bitmap_of, validity_of
from olap.formats.table_call import TableCall
from olap.functions.hosted import Hosted
from olap.functions.registry import FUNCTIONS
from olap.functions.rounding import can_round
from olap.functions.surroundings import Surroundings, surrounded_by, time_zone
from olap.plan.expressions import Expression, Literal
from olap.plan.table import Table
from olap.sql.syntax_statements import Install, Load
from olap.statements.catalog import StatementCatalog, no_variables
from olap.statements.own_calls import OWN_CALLS
from olap.statements.session import Session
from olap.types import Type

ENTRY_POINTS = "olap.extensions"

_Typed: TypeAlias = Sequence[tuple[pa.Array, Type]]
_Compute: TypeAlias = Callable[[int, _Typed, Type], pa.Array]

# Extensions of DuckDB whose work the engine does itself.
_BUILT_IN = frozenset(["core_functions", "httpfs", "icu", "json", "parquet"])
_PYTHON_TYPES: dict[object, str] = {
    bool: "BOOLEAN",
    int: "BIGINT",
    float: "DOUBLE",
    str: "VARCHAR",
    bytes: "BLOB",
    dt.date: "DATE",
    dt.time: "TIME",
    dt.datetime: "TIMESTAMP",
    dt.timedelta: "INTERVAL",
    uuid.UUID: "UUID",
}


class Registry:
    """What an extension is handed. Its functions serve every connection to the database."""

    def __init__(self, session: Session) -> None:
        self._session = session

    def create_function(
        self,
        name: str,
        function: Callable[..., object],
        parameters: Iterable[object] | None = None,
        return_type: object = None,
        *,
        type: str = "native",
        side_effects: bool = False,
    ) -> None:
        """Let SQL call a Python function: for each row, or with `type="arrow"` for each batch.

        A type is its SQL name or a Python class, and by default the function's annotation. Where
        an argument is NULL, the result is NULL without a call.
        """
        known = self._session.database.functions
        key = _new_name(name, function, [*known, *OWN_CALLS])
        if key in FUNCTIONS or functions.is_aggregate(key):
            raise ProgrammingError(f'the function "{name}" already exists')
        if type not in ("native", "arrow"):
            raise ProgrammingError(f"type must be 'native' or 'arrow', not {type!r}")
        if parameters is None or return_type is None:
            *annotated, returned = _annotations(name, function)
            parameters = annotated if parameters is None else parameters
            return_type = returned if return_type is None else return_type
        if isinstance(parameters, str) or not isinstance(parameters, Iterable):
            raise ProgrammingError("parameters must be a list of types")
        *types, result = [self._type(name, each) for each in (*parameters, return_type)]
        compute = partial(_by_batch if type == "arrow" else _by_row, function)
        call = Hosted.volatile_call if side_effects else Hosted.call
        known[key] = partial(_Function(name, compute, types, result).bind, call)

    def create_table_function(self, name: str, function: Callable[..., object]) -> None:
        """Let FROM call a Python function, which returns anything that `register` takes.

        It gets the call's constants as Python values, those with names as keyword arguments.
        """
        from olap.formats.table_functions import is_table_function

        known = self._session.database.table_functions
        key = _new_name(name, function, known)
        if is_table_function(key):
            raise ProgrammingError(f'the function "{name}" already exists')
        known[key] = partial(_open_table, function)

    def _type(self, function: str, given: object) -> Type:
        if given is inspect.Parameter.empty:
            raise ProgrammingError(f"give the types of {function}, or annotate it")
        with self._session.namespace.snapshot() as snapshot:
            return StatementCatalog(snapshot, no_variables).parse_type(_type_name(given))


def extend(session: Session, command: Install | Load) -> None:
    """INSTALL only checks that the package is there. A LOAD that fails registers nothing."""
    from importlib.metadata import entry_points

    database, key = session.database, command.name.lower()
    if key in _BUILT_IN or key in database.extensions:
        return
    points = [each for each in entry_points(group=ENTRY_POINTS) if each.name.lower() == key]
    if not points:
        raise NotSupportedError(
            f'the extension "{command.name}" is not installed. An extension is a Python package'
            f' with an entry point in the group "{ENTRY_POINTS}", and is installed by pip'
        )
    if isinstance(command, Install):
        return
    before = dict(database.functions), dict(database.table_functions)
    try:
        points[0].load()(Registry(session))
    except Exception as error:
        database.functions, database.table_functions = before
        raise ProgrammingError(f'the extension "{command.name}" failed to load: {error}') from error
    database.extensions.add(key)


def _new_name(name: object, function: object, taken: Iterable[str]) -> str:
    if not isinstance(name, str) or not name or not callable(function):
        raise ProgrammingError("give the function's name in SQL, and then the function")
    if name.lower() in taken:
        raise ProgrammingError(f'the function "{name}" already exists')
    return name.lower()


def _annotations(name: str, function: Callable[..., object]) -> list[object]:
    """Of the parameters, and then of the result."""
    try:
        signature = inspect.signature(function, eval_str=True)
    except (TypeError, ValueError, NameError):
        raise ProgrammingError(f"give the types of {name}: they cannot be read from it") from None
    positional = (inspect.Parameter.POSITIONAL_ONLY, inspect.Parameter.POSITIONAL_OR_KEYWORD)
    annotations = [
        each.annotation if each.kind in positional else each.empty
        for each in signature.parameters.values()
        if each.kind in (*positional, each.VAR_POSITIONAL)
    ]
    return [*annotations, signature.return_annotation]


def _type_name(given: object) -> str:
    origin = typing.get_origin(given)
    members = [_type_name(each) for each in typing.get_args(given) if each is not type(None)]
    if origin is dict and len(members) == 2:
        return f"MAP({', '.join(members)})"
    if origin in (list, typing.Union, UnionType) and len(members) == 1:
        return members[0] + "[]" * (origin is list)
    if not origin and not isinstance(given, type):
        return str(given)
    if given not in _PYTHON_TYPES:
        raise ProgrammingError(f"{given} says no SQL type. Give its name, such as 'DECIMAL(9, 2)'")
    return _PYTHON_TYPES[given]


class _Function:
    def __init__(
        self, name: str, compute: _Compute, parameters: Sequence[Type], result: Type
    ) -> None:
        self._name = name
        self._compute = compute
        self._parameters = parameters
        self._result = result
        self._by_zone: dict[str, Hosted] = {}  # so that equal calls are equal expressions

    def bind(self, call: Callable[..., Expression], arguments: Sequence[Expression]) -> Expression:
        if len(arguments) != len(self._parameters):
            listed = ", ".join(map(str, self._parameters))
            raise ProgrammingError(f"give it arguments for {self._name}({listed})")
        for argument, wanted in zip(arguments, self._parameters, strict=True):
            if can_round(argument.type, wanted):
                raise ProgrammingError(
                    f"{self._name} takes {wanted}, which would round a {argument.type}. Cast it"
                )
        zone = time_zone()
        hosted = self._by_zone.setdefault(zone, Hosted(self._name, partial(self._evaluate, zone)))
        return call(hosted, list(map(functions.cast_to, arguments, self._parameters)), self._result)

    def _evaluate(self, zone: str, count: int, *arrays: pa.Array) -> pa.Array:
        wanted = np.ones(count, bool)
        for array in arrays:
            wanted &= validity_of(array)
        rows = int(wanted.sum())
        if not rows:
            return pa.nulls(count, arrow_type(self._result))
        if rows < count:
            mask = pa.Array.from_buffers(pa.bool_(), count, [None, bitmap_of(wanted)])
            arrays = tuple([array.filter(mask) for array in arrays])
        typed = [(a.cast(arrow_type(t)), t) for a, t in zip(arrays, self._parameters, strict=True)]
        try:
            with surrounded_by(Surroundings(fold, zone)):
                values = self._compute(rows, typed, self._result)
        except Error as error:
            raise DataError(f"in the function {self._name}: {error}") from error.__cause__
        if len(values) != rows:
            raise DataError(f"{self._name} returned {len(values)} values for {rows} rows")
        if rows == count:
            return values
        return values.take(array_of(np.cumsum(wanted) - wanted, pa.int64(), wanted))


def _by_row(function: Callable[..., object], rows: int, given: _Typed, result: Type) -> pa.Array:
    columns = [python_values(array, type_, time_zone()) for array, type_ in given]
    with _calling():
        # Not `map`, which would take the function's StopIteration for its own end.
        values = [function(*row) for row in (zip(*columns, strict=True) if given else [()] * rows)]
    return from_objects(values, result)


def _by_batch(function: Callable[..., object], rows: int, given: _Typed, result: Type) -> pa.Array:
    arrays = [exported(array, type_, time_zone()) for array, type_ in given]
    with _calling():
        values = function(*arrays)
    return from_batch(values, result)


def _open_table(function: Callable[..., object], call: TableCall) -> Table:
    def plain(constant: Literal) -> object:
        return python_values(call.as_array(constant), constant.type, time_zone())[0]

    arguments = list(map(plain, call.arguments))
    options = {name: plain(value) for name, value in call.options.items()}
    try:
        inspect.signature(function).bind(*arguments, **options)
    except TypeError as error:
        raise ProgrammingError(f"wrong arguments for {call.name}: {error}") from None
    with _calling():
        frame = function(*arguments, **options)
    table = frame_table(call.name, frame)
    if table is None:
        raise DataError(f"{call.name} returned a {type(frame).__name__}, which is not a frame")
    return table


@contextmanager
def _calling() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise DataError(f"Python raised {type(error).__name__}: {error}") from error
