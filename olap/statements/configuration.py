"""The settings of a whole database: their defaults, and the checks on a value for one."""

import os
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import cache
from typing import Any

from olap.errors import NotSupportedError, ProgrammingError
from olap.execution import PHYSICAL_RULES
from olap.formats.arguments import unknown
from olap.jit import is_installed
from olap.optimizer import RULE_NAMES
from olap.settings import JitMode, JoinAlgorithm, Settings
from olap.statements.preferences import PREFERENCES

_MAX_THREADS = 1024
_MAX_VECTOR_SIZE = 65_536
_MEMORY_SHARE = 0.8
_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")
_SIZE = re.compile(r"\s*([0-9]{1,20}(?:\.[0-9]+)?)\s*(?:([kmgt])(i?)b?|b|bytes?)\s*", re.IGNORECASE)

_ALIASES = {"max_memory": "memory_limit", "worker_threads": "threads"}
# With ClickHouse's names for them.
_JOIN_ALGORITHMS = {
    **dict.fromkeys(["auto", "default", "direct"], JoinAlgorithm.AUTO),
    **dict.fromkeys(["hash", "parallel_hash", "grace_hash"], JoinAlgorithm.HASH),
    **dict.fromkeys(
        ["sort_merge", "full_sorting_merge", "partial_merge", "prefer_partial_merge"],
        JoinAlgorithm.SORT_MERGE,
    ),
}
# Well-known settings of DuckDB.
_UNSUPPORTED = frozenset(
    [
        *("access_mode", "explain_output", "file_search_path", "home_directory"),
        *("lock_configuration", "max_expression_depth", "max_temp_directory_size"),
        *("enable_profiling", "order_by_non_integer_literal", "pivot_limit", "profiling_output"),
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


def shown_value(settings: Settings, name: str) -> str | int:
    """As `current_setting` gives it."""
    match _key(name):
        case "memory_limit":
            return readable_size(settings.memory_limit)
        case "join_algorithm":
            return settings.join_algorithm.value
        case "jit":
            return settings.jit.value
        case "disabled_optimizers":
            return ",".join(sorted(settings.disabled_optimizers))
    value: str | int = getattr(settings, _key(name))
    return value


def readable_size(size: int) -> str:
    power = min(max(size.bit_length() - 1, 0) // 10, 4)
    if not power:
        return f"{size} bytes"
    return f"{(size * 10 >> 10 * power) / 10} {'KMGT'[power - 1]}iB"


def _key(name: str) -> str:
    name = _ALIASES.get(name.lower(), name)
    if name.lower() in ("schema", "search_path"):
        raise ProgrammingError(f"{name} is a setting of one connection. Give it by SET or USE")
    if name.lower() in _UNSUPPORTED:
        raise NotSupportedError(f'the setting "{name}" is not supported')
    if name.lower() not in _CHECKS:
        raise unknown("there is no setting", name, [*_CHECKS, *PREFERENCES])
    return name.lower()


@cache
def _available_memory() -> int:
    """The machine's memory, or the container's share of it."""
    sizes = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    for path in _CONTAINER_LIMITS:
        with (
            suppress(OSError, ValueError),
            open(path, "rb") as file,
        ):  # no such hierarchy, or the word "max"
            sizes.append(int(file.read()))
    return min(sizes)


def _count(name: str, most: int, value: object) -> int:
    digits = str(value).strip()
    if not re.fullmatch("[0-9]{1,20}", digits) or not 1 <= int(digits) <= most:
        raise ProgrammingError(f"{name} must be a whole number from 1 to {most}, not {value!r}")
    return int(digits)


def byte_size(name: str, value: object) -> int:
    size = 0
    if type(value) is int:
        size = value
    elif isinstance(value, str) and (match := _SIZE.fullmatch(value)):
        number, prefix, binary = match.groups()
        power = "kmgt".index(prefix.lower()) + 1 if prefix else 0
        size = int(float(number) * (1024 if binary else 1000) ** power)
    if not 0 < size < 2**63:
        raise ProgrammingError(f"{name} must be a size such as '500MB' or '2GiB', not {value!r}")
    return size


def _memory_limit(value: object) -> int:
    return byte_size("memory_limit", value)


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


def _join_algorithm(value: object) -> JoinAlgorithm:
    """ClickHouse takes a list, and uses the first that can run a join. Here any can."""
    names = [name.strip().lower() for name in str(value).split(",")]
    if not _JOIN_ALGORITHMS.keys() >= set(names):
        raise ProgrammingError(
            f"join_algorithm must be 'auto', 'hash' or 'sort_merge', not {value!r}"
        )
    return _JOIN_ALGORITHMS[names[0]]


def _jit(value: object) -> JitMode:
    try:
        mode = JitMode(str(value).strip().lower())
    except ValueError:
        raise ProgrammingError(f"jit must be 'auto', 'off' or 'always', not {value!r}") from None
    if mode is JitMode.ALWAYS and not is_installed():
        raise NotSupportedError(
            """jit = 'always' needs llvmlite. In a clone: pip install ".[jit]\""""
        )
    return mode


_CHECKS: dict[str, Callable[[object], Any]] = {
    "threads": lambda value: _count("threads", _MAX_THREADS, value),
    "memory_limit": _memory_limit,
    "temp_directory": _temp_directory,
    "vector_size": lambda value: _count("vector_size", _MAX_VECTOR_SIZE, value),
    "disabled_optimizers": _disabled_optimizers,
    "join_algorithm": _join_algorithm,
    "jit": _jit,
}
ENGINE_SETTINGS = tuple(_CHECKS)
