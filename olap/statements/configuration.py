"""Default settings, and the checks on a value from `config=` or `SET`."""

import os
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from olap.errors import NotSupportedError, ProgrammingError
from olap.execution import PHYSICAL_RULES
from olap.formats.arguments import unknown
from olap.optimizer import RULE_NAMES
from olap.settings import Settings

_MAX_THREADS = 1024
_MAX_VECTOR_SIZE = 65_536
_MEMORY_SHARE = 0.8
_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")
_SIZE = re.compile(r"\s*([0-9]{1,20}(?:\.[0-9]+)?)\s*(?:([kmgt])(i?)b?|b|bytes?)\s*", re.IGNORECASE)

# Well-known settings of DuckDB.
_UNSUPPORTED = frozenset(
    [
        *("calendar", "default_collation", "default_null_order", "default_order"),
        *("enable_external_access", "enable_progress_bar", "ieee_floating_point_ops"),
        *("integer_division", "max_temp_directory_size", "preserve_insertion_order"),
        *("schema", "search_path", "timezone"),
    ]
)


def default_settings() -> Settings:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return Settings(threads=cores or 1, memory_limit=int(_available_memory() * _MEMORY_SHARE))


def with_value(settings: Settings, name: str, value: object) -> Settings:
    key = _key(name)
    return replace(settings, **{key: _CHECKS[key](value)})


def with_default(settings: Settings, name: str) -> Settings:
    key = _key(name)
    return replace(settings, **{key: getattr(default_settings(), key)})


def _key(name: str) -> str:
    if name.lower() in _UNSUPPORTED:
        raise NotSupportedError(f'the setting "{name}" is not supported')
    if name.lower() not in _CHECKS:
        raise unknown("there is no setting", name, _CHECKS)
    return name.lower()


@cache
def _available_memory() -> int:
    """The machine's memory, or the container's share of it."""
    sizes = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    for path in _CONTAINER_LIMITS:
        with suppress(OSError, ValueError):  # no such hierarchy, or the word "max"
            sizes.append(int(Path(path).read_text("ascii")))
    return min(sizes)


def _count(name: str, most: int, value: object) -> int:
    digits = str(value).strip()
    if not re.fullmatch("[0-9]{1,20}", digits) or not 1 <= int(digits) <= most:
        raise ProgrammingError(f"{name} must be a whole number from 1 to {most}, not {value!r}")
    return int(digits)


def _memory_limit(value: object) -> int:
    size = 0
    if type(value) is int:
        size = value
    elif isinstance(value, str) and (match := _SIZE.fullmatch(value)):
        number, prefix, binary = match.groups()
        power = "kmgt".index(prefix.lower()) + 1 if prefix else 0
        size = int(float(number) * (1024 if binary else 1000) ** power)
    if not 0 < size < 2**63:
        raise ProgrammingError(
            f"memory_limit must be a size such as '500MB' or '2GiB', not {value!r}"
        )
    return size


def _temp_directory(value: object) -> str:
    if not isinstance(value, str | os.PathLike):
        raise ProgrammingError(f"temp_directory must be a path, not {value!r}")
    return os.fsdecode(value)


def _disabled_optimizers(value: object) -> frozenset[str]:
    if not isinstance(value, str):
        raise ProgrammingError(f"disabled_optimizers must be names between commas, not {value!r}")
    known = dict.fromkeys([*RULE_NAMES, *PHYSICAL_RULES])
    names = [name.strip().lower() for name in value.split(",") if name.strip()]
    for name in names:
        if name not in known:
            raise ProgrammingError(f'there is no optimizer "{name}". There are: {", ".join(known)}')
    return frozenset(names)


_CHECKS: dict[str, Callable[[object], Any]] = {
    "threads": lambda value: _count("threads", _MAX_THREADS, value),
    "memory_limit": _memory_limit,
    "temp_directory": _temp_directory,
    "vector_size": lambda value: _count("vector_size", _MAX_VECTOR_SIZE, value),
    "disabled_optimizers": _disabled_optimizers,
}
