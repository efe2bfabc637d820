"""The type objects and constructors that PEP 249 asks a driver for."""

import datetime as dt

from olap.types import INTEGER_RANGES, Kind

Date = dt.date
Time = dt.time
Timestamp = dt.datetime
Binary = bytes


def DateFromTicks(ticks: float) -> dt.date:
    """The local date at so many seconds from 1970."""
    return TimestampFromTicks(ticks).date()


def TimeFromTicks(ticks: float) -> dt.time:
    """The local time of day at so many seconds from 1970."""
    return TimestampFromTicks(ticks).time()


def TimestampFromTicks(ticks: float) -> dt.datetime:
    """The local date and time at so many seconds from 1970."""
    return dt.datetime.fromtimestamp(ticks)


class TypeFamily:
    """Equal to the type, in a `description`, of each column that belongs to it."""

    def __init__(self, *names: str) -> None:
        self._names = frozenset(names)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, str):
            return self is other
        return not other.endswith("]") and other.partition("(")[0] in self._names

    def __hash__(self) -> int:
        return hash(self._names)

    def __repr__(self) -> str:
        return f"<the types {', '.join(sorted(self._names))}>"


STRING = TypeFamily(Kind.VARCHAR, Kind.ENUM, "ENUM8", "ENUM16", "FixedString")
BINARY = TypeFamily(Kind.BLOB)
NUMBER = TypeFamily(*INTEGER_RANGES, Kind.FLOAT, Kind.DOUBLE, Kind.DECIMAL)
DATETIME = TypeFamily(*(kind for kind in Kind if kind.startswith(("DATE", "TIME"))), "DateTime64")
ROWID = TypeFamily()
