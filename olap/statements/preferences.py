"""The settings that each connection has for itself, and the checks on their values."""

import os
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

from olap.errors import DataError, NotSupportedError, ProgrammingError
from olap.late import on_first_use

with on_first_use():
    from olap.functions.time_zones import zone_name

TIME_ZONE = "timezone"
SECRETS = ("s3_secret_access_key", "s3_session_token")  # never shown

_ALIASES = {
    "session_timezone": TIME_ZONE,
    "null_order": "default_null_order",
    "wal_autocheckpoint": "checkpoint_threshold",
    "enable_print_progress_bar": "enable_progress_bar_print",
    "insert_distributed_sync": "distributed_foreground_insert",
}
_TRUTHS = dict.fromkeys(["true", "t", "on", "yes", "1"], True) | dict.fromkeys(
    ["false", "f", "off", "no", "0"], False
)
_URL_STYLES = {"path": "path", "vhost": "vhost"}
_ORDERS = {"asc": "ASCENDING", "desc": "DESCENDING"}
_NULL_ORDERS = {
    "first": "NULLS_FIRST",
    "last": "NULLS_LAST",
    "sqlite": "NULLS_FIRST_ON_ASC_LAST_ON_DESC",
    "mysql": "NULLS_FIRST_ON_ASC_LAST_ON_DESC",
    "postgres": "NULLS_LAST_ON_ASC_FIRST_ON_DESC",
}


class Preference(NamedTuple):
    default: Any
    check: Callable[[str, object], Any]  # takes the name, for its error


def preference_key(name: str) -> str | None:
    key = _ALIASES.get(name.lower(), name.lower())
    return key if key in PREFERENCES else None


def checked(key: str, value: object) -> Any:
    return PREFERENCES[key].check(key, value)


def default_preferences() -> dict[str, Any]:
    return {key: each.default for key, each in PREFERENCES.items()} | {TIME_ZONE: _system_zone()}


def _system_zone() -> str:
    """UTC if the system names no zone that is known."""
    with suppress(OSError, ValueError, ProgrammingError):
        if "TZ" in os.environ:
            name = os.environ["TZ"].removeprefix(":")
        elif os.path.islink("/etc/localtime"):
            name = os.readlink("/etc/localtime")
        else:
            with open("/etc/timezone", "rb") as file:
                name = file.read().decode("ascii").strip()
        return _time_zone(TIME_ZONE, name.rpartition("zoneinfo/")[2] or "UTC")
    return "UTC"


def _time_zone(name: str, value: object) -> str:
    if not isinstance(value, str):
        raise ProgrammingError(f"TimeZone must be a name such as 'Europe/Paris', not {value!r}")
    if value in ("UTC", "Etc/UTC"):  # as most servers have it, and no list of zones need be read
        return value
    try:
        return zone_name(value)
    except DataError as error:
        raise ProgrammingError(str(error)) from None


def _choice(choices: Mapping[str, str], name: str, value: object) -> str:
    word = str(value).lower().replace(" ", "_")
    spellings = {**choices, **{each.lower(): each for each in choices.values()}}
    if word not in spellings:
        listed = ", ".join(dict.fromkeys(choices.values()))
        raise ProgrammingError(f"{name} must be one of {listed}, not {value!r}")
    return spellings[word]


def _truth(name: str, value: object) -> bool:
    if str(value).lower() not in _TRUTHS:
        raise ProgrammingError(f"{name} must be true or false, not {value!r}")
    return _TRUTHS[str(value).lower()]


def _number(name: str, value: object) -> int:
    if not re.fullmatch("-?[0-9]{1,18}", str(value)):
        raise ProgrammingError(f"{name} must be a whole number, not {value!r}")
    return int(str(value))


def _amount(name: str, value: object) -> int:
    if (number := _number(name, value)) < 0:
        raise ProgrammingError(f"{name} cannot be negative")
    return number


def _quorum(name: str, value: object) -> int | str:
    return "auto" if value == "auto" else _amount(name, value)


def _word(default: str, *others: str) -> Preference:
    return Preference(default, partial(_choice, {each: each for each in (default, *others)}))


def _text(name: str, value: object) -> str:
    return str(value)


def _flag(default: bool) -> Preference:
    return Preference(default, _truth)


def _fixed(only: str | bool) -> Preference:
    """A setting of DuckDB of which the engine has just one behaviour."""

    def check(name: str, value: object) -> str | bool:
        given = _truth(name, value) if isinstance(only, bool) else str(value).lower()
        if given != only:
            raise NotSupportedError(f"{name} other than {only!r} is not supported")
        return only

    return Preference(only, check)


PREFERENCES = {
    TIME_ZONE: Preference("UTC", _time_zone),
    "default_order": Preference("ASCENDING", partial(_choice, _ORDERS)),
    "default_null_order": Preference("NULLS_LAST", partial(_choice, _NULL_ORDERS)),
    "enable_progress_bar": _flag(True),
    "enable_progress_bar_print": _flag(True),
    "progress_bar_time": Preference(2000, _number),  # milliseconds
    "integer_division": _flag(False),
    "python_enable_replacements": _flag(True),
    "s3_endpoint": Preference("", _text),
    "s3_region": Preference("", _text),
    "s3_url_style": Preference("", partial(_choice, _URL_STYLES)),
    "s3_use_ssl": _flag(True),
    "s3_access_key_id": Preference("", _text),
    **dict.fromkeys(SECRETS, Preference("", _text)),
    # For a cluster.
    "distributed_ddl_task_timeout": Preference(180, _amount),  # seconds
    "distributed_files": _flag(True),
    "distributed_foreground_insert": _flag(True),
    "distributed_join_strategy": _word("auto", "broadcast", "shuffle", "gather"),
    "distributed_product_mode": _word("allow", "deny", "global", "local"),
    "insert_distributed_timeout": Preference(30, _amount),  # seconds
    "insert_quorum": Preference(0, _quorum),
    "insert_quorum_timeout": Preference(600_000, _amount),  # milliseconds
    "optimize_skip_unused_shards": _flag(True),
    "select_sequential_consistency": _flag(False),
    "calendar": _fixed("gregorian"),
    "default_collation": _fixed(""),
    "enable_external_access": _fixed(True),
    "ieee_floating_point_ops": _fixed(True),
    "old_implicit_casting": _fixed(False),
    "preserve_identifier_case": _fixed(True),
    "scalar_subquery_error_on_multiple_rows": _fixed(True),
    # Hints. No answer may depend on them in DuckDB, and here nothing does.
    "allocator_background_threads": _flag(False),
    "autoinstall_known_extensions": _flag(False),
    "autoload_known_extensions": _flag(False),
    "checkpoint_threshold": Preference("16.0 MiB", _text),
    "enable_external_file_cache": _flag(True),
    "enable_object_cache": _flag(False),
    "prefer_range_joins": _flag(False),
    "preserve_insertion_order": _flag(True),
}
