"""How much a server lets its clients take. `--limit NAME=VALUE` changes one."""

import math
from dataclasses import dataclass, fields, replace
from typing import Any, Self

from olap.errors import ProgrammingError
from olap.formats.arguments import unknown
from olap.statements.configuration import byte_size


@dataclass(frozen=True, slots=True)
class Limits:
    connections: int = 256  # of both protocols together
    sessions: int = 256  # that HTTP keeps between requests
    query_bytes: int = 4 << 20
    block_rows: int = 1 << 24
    block_bytes: int = 256 << 20
    decompressed_bytes: int = 256 << 20  # of one frame
    memory_bytes: int = 0  # of all queries together; 0 leaves the engine's default
    idle_seconds: float = 600.0  # between requests
    receive_seconds: float = 30.0  # of silence within one
    send_seconds: float = 60.0  # in which a client takes none of its result
    session_seconds: float = 3600.0
    stop_seconds: float = 10.0  # that writes get to finish after SIGTERM
    log_entries: int = 10_000

    def changed(self, assignment: str) -> Self:
        """With one `NAME=VALUE` applied."""
        name, _, text = assignment.partition("=")
        names = [each.name for each in fields(self)]
        if name not in names:
            raise unknown("there is no limit", name, names)
        changes: dict[str, Any] = {name: _value(name, text)}
        return replace(self, **changes)


def _value(name: str, text: str) -> float:
    if name.endswith("_bytes") and not text.isdecimal():
        return byte_size(name, text)
    try:
        value = float(text) if name.endswith("_seconds") else int(text)
    except ValueError:
        value = math.nan
    if not 0 < value < (2**31 if name.endswith("_seconds") else 2**63):
        raise ProgrammingError(f"{name} must be a number above 0, not {text!r}")
    return value
