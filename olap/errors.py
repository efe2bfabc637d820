"""The exceptions of PEP 249. Anything else that escapes the engine is a bug."""

import re
from typing import Self


class Error(Exception):
    """The base of every error that the engine raises."""

    # Tracebacks name the public spelling, `olap.Error`.
    __module__ = "olap"

    def __init_subclass__(cls) -> None:
        cls.__module__ = "olap"

    def __init__(self, message: str) -> None:
        super().__init__(message)
        self._located = False

    def __reduce__(self) -> tuple[object, ...]:
        """As the nearest class of this module, since `__module__` does not lead to the others."""
        kind = next(each for each in type(self).__mro__ if globals().get(each.__name__) is each)
        return _unpickled, (kind.__name__, str(self)), {"_located": self._located}

    def at(self, sql: str, start: int, end: int) -> Self:
        """Underline `sql[start:end]` below the message, unless a closer place is already shown."""
        if not self._located:
            self._located = True
            message, shown = without_secrets(str(self.args[0]), sql), without_secrets(sql, sql)
            self.args = (f"{message}\n{_underline(shown, start, end)}",)
        return self


class Warning(UserWarning):
    """A file was read in one of several ways. It is issued through `warnings`."""

    __module__ = "olap"


class InterfaceError(Error):
    """PEP 249 asks for it. A misused call raises ProgrammingError."""


class DatabaseError(Error):
    """A statement failed."""


class ProgrammingError(DatabaseError):
    """The SQL is wrong, or the interface is misused."""


class DataError(DatabaseError):
    """A value or a file does not fit."""


class IntegrityError(DatabaseError):
    """A constraint would be broken."""


class OperationalError(DatabaseError):
    """The disk, the memory limit, a conflict or an interrupt stopped the statement."""


class NotSupportedError(DatabaseError):
    """The SQL is valid, but the engine does not run it."""


class InternalError(DatabaseError):
    """A bug in the engine."""


class Forbidden(ProgrammingError):
    """A server's client may not do this."""


class ReadOnly(Forbidden):
    """A server's client may only read."""


class Unavailable(OperationalError):
    """A host of a cluster cannot do this now. Another replica may, or this one later."""


def _unpickled(kind: str, message: str) -> Error:
    error: Error = globals()[kind](message)
    return error


def without_secrets(text: str, sql: str) -> str:
    """The text, with stars for each secret that the SQL holds."""
    for secret in {found[found.lastindex or 0] for found in re.finditer(_SECRET, sql)}:
        text = text.replace(secret, "*" * len(secret))
    return text


# The value of a secret setting, a user's password, or a password or signature in a URL.
_SECRET = (
    r"(?i)(?<!')s3_(?:secret_access_key|session_token)\s*(?:=|to\b)?\s*'?([^'&;\s]{4,})"
    r"|://[^/:'\s]*:([^@'\s]{4,})@|[?&-](?:sig|signature|token)=([^&'\s]{4,})"
    r"|\bidentified\s+(?:with\s+\w+\s+)?by\s+'([^']+)"
)
_CONTEXT = 60  # characters shown on each side of the place, in a long line


def _underline(sql: str, start: int, end: int) -> str:
    line_start = sql.rfind("\n", 0, start) + 1
    line_end = sql.find("\n", start)
    if line_end < 0:
        line_end = len(sql)
    end = min(end, line_end, start + _CONTEXT)
    first, last = max(line_start, start - _CONTEXT), min(line_end, end + _CONTEXT)
    number = sql.count("\n", 0, start) + 1
    lead = f"  line {number}: " + ("..." if first > line_start else "")
    shown = sql[first:last].replace("\t", " ").rstrip("\r") + ("..." if last < line_end else "")
    return f"{lead}{shown}\n{' ' * (len(lead) + start - first)}{'^' * max(1, end - start)}"
