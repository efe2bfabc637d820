"""SET, RESET and USE: find out whose setting a name is, and change or read it there."""

from collections.abc import Sequence

from olap.errors import ProgrammingError
from olap.keywords import quoted
from olap.plan.expressions import Literal
from olap.sql.administration import parse_name, parse_names
from olap.statements.configuration import ENGINE_SETTINGS, shown_value
from olap.statements.namespace import Namespace, Place
from olap.statements.preferences import PREFERENCES, SECRETS, checked, preference_key
from olap.statements.stores import TEMPORARY
from olap.types import BOOLEAN, VARCHAR

_SCHEMA, _SEARCH_PATH = "schema", "search_path"
SETTING_NAMES = sorted([*ENGINE_SETTINGS, *PREFERENCES, _SCHEMA, _SEARCH_PATH])


def plain_value(name: str, value: Literal) -> object:
    # The physical form of any other type would pass for a number: 1.5 is held as 15.
    if value.value is None or not (value.type.is_integer or value.type in (VARCHAR, BOOLEAN)):
        raise ProgrammingError(f"{name} must be set to a whole number, a string, true or false")
    return value.value


def set_own(namespace: Namespace, name: str, value: object) -> None:
    """The engine's settings belong to the database, whichever connection sets them."""
    if key := preference_key(name):
        namespace.preferences[key] = checked(key, value)
    elif name.lower() == _SCHEMA:
        use(namespace, [parse_name(str(value))])
    elif name.lower() == _SEARCH_PATH:
        use(namespace, parse_names(str(value)) if value != "" else ())
    else:
        namespace.database.set(name, value)


def reset_own(namespace: Namespace, name: str) -> None:
    if key := preference_key(name):
        namespace.preferences.maps[0].pop(key, None)
    elif name.lower() in (_SCHEMA, _SEARCH_PATH):
        namespace.search_path = ()
    else:
        namespace.database.reset(name)


def use(namespace: Namespace, names: Sequence[Sequence[str]]) -> None:
    with namespace.snapshot() as snapshot:
        path = tuple([snapshot.schema(name) for name in names])
    if path and path[0].database == TEMPORARY:
        raise ProgrammingError("temp cannot be the current database. Use CREATE TEMP")
    namespace.search_path = path


def current_value(namespace: Namespace, name: str) -> str | int | bool:
    if key := preference_key(name):
        value: str | int | bool = namespace.preferences[key]
        return "redacted" if key in SECRETS and value else value
    if name.lower() == _SCHEMA:
        return namespace.current.schema
    if name.lower() == _SEARCH_PATH:
        return ",".join([_written(namespace, place) for place in namespace.search_path])
    return shown_value(namespace.database.settings, name)


def _written(namespace: Namespace, place: Place) -> str:
    is_default = place.database == namespace.database.stored.name
    return ".".join(map(quoted, place[is_default:]))
