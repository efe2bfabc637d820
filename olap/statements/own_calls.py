"""Bind the functions whose value depends on the connection, such as `nextval`."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from olap import types
from olap.errors import ProgrammingError
from olap.formats.arguments import boolean, text, unknown
from olap.formats.buffers import array_of
from olap.functions.hosted import Hosted
from olap.functions.surroundings import require_constant, speaks_clickhouse
from olap.plan.expressions import Expression, Literal
from olap.sql.administration import parse_name
from olap.statements.namespace import Snapshot
from olap.statements.options import current_value
from olap.statements.paths import MAIN, Category, shown_schema, split_path
from olap.statements.sequences import Counter
from olap.statements.stores import TEMPORARY
from olap.storage.schema import SequenceEntry
from olap.types import BIGINT, BOOLEAN, VARCHAR

_SETTING_TYPES = {bool: BOOLEAN, int: BIGINT, str: VARCHAR}


class _Caller(NamedTuple):
    snapshot: Snapshot
    home: tuple[str, ...]


def bind_own_call(
    name: str, arguments: Sequence[Expression], snapshot: Snapshot, home: tuple[str, ...]
) -> Expression | None:
    if function := snapshot.namespace.database.functions.get(name):
        return function(arguments)
    if name not in OWN_CALLS:
        return None
    count, bind = OWN_CALLS[name]
    if len(arguments) != count:
        raise ProgrammingError(f"{name} takes {'one argument' if count else 'no arguments'}")
    constants = [require_constant(each, f"the argument of {name}") for each in arguments]
    return bind(_Caller(snapshot, home), *constants)


def version() -> str:
    from olap import __version__  # here, since the package sets it after importing this

    return f"v{__version__}"


def _counter(caller: _Caller, name: Literal) -> Counter:
    snapshot, written = caller.snapshot, text("the name of a sequence", name)
    parts = parse_name(written)
    match snapshot.find_entry(parts, Category.SEQUENCE, caller.home):
        case changes, SequenceEntry() as sequence:
            changes.owner.require_writable()
            return changes.owner.counters.of(sequence)
    entries = [e for each in snapshot.all_changes() for e in each.transaction.entries.values()]
    known = [split_path(each.name).name for each in entries if isinstance(each, SequenceEntry)]
    raise unknown("there is no sequence", written, known)


def _nextval(caller: _Caller, name: Literal) -> Expression:
    if name.value is None:
        return Literal(None, BIGINT)
    caller.snapshot.namespace.require_writer()
    if caller.snapshot.read_only:
        raise ProgrammingError("cannot draw from a sequence: the transaction is READ ONLY")
    return Hosted(f"nextval({name.value})", _counter(caller, name).draw).volatile_call([], BIGINT)


def _currval(caller: _Caller, name: Literal) -> Expression:
    if name.value is None:
        return Literal(None, BIGINT)
    counter = _counter(caller, name)

    def last(count: int) -> pa.Array:
        if counter.last is None:
            raise ProgrammingError(f"currval needs an earlier nextval('{name.value}')")
        return array_of(np.full(count, counter.last, np.int64), pa.int64())

    return Hosted(f"currval({name.value})", last).volatile_call([], BIGINT)


def _current_setting(caller: _Caller, name: Literal) -> Literal:
    value = current_value(caller.snapshot.namespace, text("the name of a setting", name))
    return Literal(value, _SETTING_TYPES[type(value)])


def _getvariable(caller: _Caller, name: Literal) -> Literal:
    key = None if name.value is None else text("the name of a variable", name).lower()
    return caller.snapshot.namespace.variables.get(key or "", Literal(None, types.NULL))


def _current_schemas(caller: _Caller, implicit: Literal) -> Literal:
    path = [place.schema for place in caller.snapshot.namespace.search_path]
    if boolean("the argument of current_schemas", implicit):
        path = [TEMPORARY, *path, MAIN]
    return Literal(tuple(path), types.list_of(VARCHAR))


def _current_schema(caller: _Caller) -> Literal:
    return Literal(caller.snapshot.namespace.current.schema, VARCHAR)


def _clickhouse_database(caller: _Caller) -> Literal:
    return Literal(shown_schema(caller.snapshot.namespace.current.schema), VARCHAR)


def _current_database(caller: _Caller) -> Literal:
    if speaks_clickhouse():
        return _clickhouse_database(caller)
    return Literal(caller.snapshot.namespace.current.database, VARCHAR)


# How many arguments each takes. All must be constants.
OWN_CALLS: dict[str, tuple[int, Callable[..., Expression]]] = {
    "nextval": (1, _nextval),
    "currval": (1, _currval),
    "current_setting": (1, _current_setting),
    "getvariable": (1, _getvariable),
    "current_schemas": (1, _current_schemas),
    "current_schema": (0, _current_schema),
    "current_database": (0, _current_database),
    "currentdatabase": (0, _clickhouse_database),
    "current_catalog": (0, _current_database),
    "version": (0, lambda _: Literal(version(), VARCHAR)),
    **dict.fromkeys(
        ["current_user", "current_role", "currentuser", "session_user", "user"],
        (0, lambda caller: Literal(caller.snapshot.namespace.user, VARCHAR)),
    ),
}
