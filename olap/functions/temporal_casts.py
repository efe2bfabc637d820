"""The casts to and from dates, times and intervals.

A `Cast` in a plan is in UTC, and that is what the optimizer and the indexes take it for. In any
other zone a cast that depends on it is a call of `cast_in_zone`, of which they assume nothing.
"""

from olap._kernels.functions import (
    nested_casts,
    temporal,
    temporal_formatting,
    temporal_parsing,
    zoned,
)
from olap._kernels.scalar import Kernel
from olap.functions.time_zones import connection_zone, is_utc, text_parameter
from olap.functions.values import TICKS_PER_SECOND, int64s
from olap.plan.expressions import Call, Cast, Expression, Literal
from olap.types import TIMESTAMPTZ, TIMESTAMPTZ_NS, VARCHAR, Kind, Type

# A kernel, its parameters, and whether it can fail.
Found = tuple[Kernel, bytes, bool]

_INSTANTS = frozenset({Kind.TIMESTAMPTZ, Kind.TIMESTAMPTZ_NS})
_MICROS, _NANOS = 10**6, 10**9


def temporal_cast(value: Expression, target: Type, lenient: bool) -> Expression | None:
    """The cast in the connection's time zone, or None if a plain `Cast` does the same."""
    if value.type != target and (value.type.zone or target.zone):
        return _with_own_zone(value, target, lenient)
    if value.type == target or not (_is_zoned(value.type) or _is_zoned(target)):
        return None
    zone = connection_zone()
    if is_utc(zone.value) or {value.type.kind, target.kind} <= {*_INSTANTS, Kind.NULL}:
        return None
    return Call("try_cast_in_zone" if lenient else "cast_in_zone", (value, zone), target)


def _with_own_zone(value: Expression, target: Type, lenient: bool) -> Expression | None:
    """A date or a text is in the zone of the type, and a plain timestamp in the connection's."""
    zoned, other = (value.type, target) if value.type.zone else (target, value.type)
    if other.zone or other.kind in (*_INSTANTS, Kind.NULL):
        return None
    zone = connection_zone() if other.kind in TICKS_PER_SECOND else Literal(zoned.zone, VARCHAR)
    if is_utc(zone.value):
        return None
    name = "try_cast_in_zone" if lenient else "cast_in_zone"
    instant = TIMESTAMPTZ_NS if zoned.kind is Kind.TIMESTAMP_NS else TIMESTAMPTZ
    if zoned is target:
        return Cast(Call(name, (value, zone), instant), target, lenient)
    return Call(name, (Cast(value, instant), zone), target)


def _is_zoned(type_: Type) -> bool:
    return type_.kind in (*_INSTANTS, Kind.TIMETZ) or any(_is_zoned(f.type) for f in type_.fields)


def temporal_conversion(source: Type, target: Type, zone: str) -> Found | None:
    if source.kind is Kind.VARCHAR:
        return _from_text(target.kind, text_parameter(zone))
    if target.kind is Kind.VARCHAR:
        return _to_text(source.kind, text_parameter(zone))
    if Kind.TIMETZ in (source.kind, target.kind):
        return _with_zoned_time(source.kind, target.kind, zone)
    plain = _without_zones(source.kind, target.kind)
    if plain is None or (source.kind in _INSTANTS) == (target.kind in _INSTANTS) or is_utc(zone):
        return plain
    kernel, parameter, _ = plain
    if kernel is nested_casts.unchanged:  # it lends its argument, which must not be written to
        kernel, parameter = temporal.refine_timestamp, int64s(1)
    moving, instant = (
        (zoned.cast_instant, source) if source.kind in _INSTANTS else (zoned.cast_wall, target)
    )
    rest = int64s(zoned.loop_address(kernel), TICKS_PER_SECOND[instant.kind])
    return moving, parameter + rest + text_parameter(zone), True


def _from_text(target: Kind, zone: bytes) -> Found | None:
    if target in _INSTANTS:
        return temporal_parsing.instant, int64s(TICKS_PER_SECOND[target]) + zone, True
    if target in TICKS_PER_SECOND:
        return temporal_parsing.timestamp, int64s(TICKS_PER_SECOND[target]), True
    kernels = {
        Kind.DATE: temporal_parsing.date,
        Kind.TIME: temporal_parsing.time,
        Kind.TIME_NS: temporal_parsing.precise_time,
        Kind.TIMETZ: temporal_parsing.zoned_time,
        Kind.INTERVAL: temporal_parsing.interval,
    }
    return (kernels[target], zone, True) if target in kernels else None


def _to_text(source: Kind, zone: bytes) -> Found | None:
    if source in _INSTANTS:
        return temporal_formatting.instant, int64s(TICKS_PER_SECOND[source]) + zone, False
    if source in TICKS_PER_SECOND:
        return temporal_formatting.timestamp, int64s(TICKS_PER_SECOND[source]), False
    kernels = {
        Kind.DATE: temporal_formatting.date,
        Kind.TIME: temporal_formatting.time,
        Kind.TIME_NS: temporal_formatting.time,
        Kind.TIMETZ: temporal_formatting.zoned_time,
        Kind.INTERVAL: temporal_formatting.interval,
    }
    ticks = int64s(_NANOS if source is Kind.TIME_NS else _MICROS)
    return (kernels[source], ticks, False) if source in kernels else None


def _with_zoned_time(source: Kind, target: Kind, zone: str) -> Found | None:
    if target is Kind.TIME:
        return zoned.clock_of_zoned_time, b"", False
    if source is Kind.TIME:
        return zoned.time_with_offset, text_parameter(zone), False
    if source in TICKS_PER_SECOND:
        name = text_parameter(zone if source in _INSTANTS else "UTC")
        return zoned.zoned_time_of_instant, int64s(TICKS_PER_SECOND[source]) + name, True
    return None


def _without_zones(source: Kind, target: Kind) -> Found | None:
    have, want = TICKS_PER_SECOND.get(source), TICKS_PER_SECOND.get(target)
    if have and want:
        if have == want:
            return nested_casts.unchanged, b"", False
        if have < want:
            return temporal.refine_timestamp, int64s(want // have), True
        return temporal.coarsen_timestamp, int64s(have // want), False
    if source is Kind.DATE and want:
        return temporal.date_to_timestamp, int64s(want), True
    if (source, target) == (Kind.TIMESTAMPTZ_NS, Kind.DATE):
        return temporal.nanoseconds_to_date, int64s(_NANOS), False
    if have and target is Kind.DATE:
        return temporal.timestamp_to_date, int64s(have), have < _MICROS
    if have and target is Kind.TIME:
        return temporal.timestamp_to_time, int64s(have), True
    if have == _NANOS and target is Kind.TIME_NS:
        return temporal.nanoseconds_to_time, int64s(have), True
    if (source, target) == (Kind.TIME, Kind.TIME_NS):
        return temporal.refine_timestamp, int64s(_NANOS // _MICROS), False
    if (source, target) == (Kind.TIME_NS, Kind.TIME):
        return temporal.coarsen_timestamp, int64s(_NANOS // _MICROS), False
    return None
