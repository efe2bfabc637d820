"""The names of time zones, and what Python makes of each."""

import datetime as dt

from olap._kernels.functions import zone_rules, zones
from olap.functions import surroundings
from olap.functions.values import int64s
from olap.plan.expressions import Literal
from olap.types import VARCHAR


def zone_name(written: str) -> str:
    """The usual spelling of a zone's name. A DataError if there is no such zone."""
    zones.fixed_offset(written)
    known = (name for name in zone_rules.names() if name.lower() == written.lower())
    return next(known, written.upper())


def is_utc(name: str) -> bool:
    return zones.fixed_offset(name) == 0


def tzinfo(name: str) -> dt.tzinfo:
    """For a name as `zone_name` spells it."""
    offset = zones.fixed_offset(name)
    if offset is None:
        return zone_rules.tzinfo(name)
    return dt.timezone(dt.timedelta(seconds=offset))


def connection_zone() -> Literal:
    """The last argument of a call that is being bound, and whose result depends on the zone."""
    return Literal(surroundings.time_zone(), VARCHAR)


def text_parameter(text: str) -> bytes:
    """A zone's name or a format, as a kernel's `text_parameter` reads it."""
    encoded = text.encode()
    return int64s(len(encoded)) + encoded + bytes(-len(encoded) % 8)
