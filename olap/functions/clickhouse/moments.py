"""A date or a timestamp, with the time zone in which a function of ClickHouse sees it.

A DateTime without a zone is a wall time in the connection's zone. One with a zone is an instant.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from olap import types
from olap._kernels.functions import clickhouse_dates
from olap.errors import ProgrammingError
from olap.functions import surroundings
from olap.functions.clickhouse.representations import held_as, holder_of
from olap.functions.coercion import cast_to
from olap.functions.dates.units import number, word
from olap.functions.dates.zones import at_zone, in_microseconds, means_utc
from olap.functions.implementation import Implementation, Native
from olap.functions.registry import ANY, Macro, Nulls, Parameter, Topic
from olap.functions.resolution import call
from olap.functions.time_zones import connection_zone, is_utc, text_parameter, zone_name
from olap.functions.unspelled import declare_unspelled
from olap.functions.values import TICKS_PER_SECOND, constant, failure, int64s
from olap.plan.expressions import Call, Cast, Expression
from olap.types import (
    DATE,
    SECOND_DIGITS,
    TIMESTAMP,
    TIMESTAMP_S,
    TIMESTAMPTZ,
    TIMESTAMPTZ_NS,
    VARCHAR,
    Kind,
    Type,
)

scalar = Topic("ClickHouse's dates and times")

_INSTANTS = (Kind.TIMESTAMPTZ, Kind.TIMESTAMPTZ_NS)
_UNITS = {0: "second", 3: "millisecond"}


def is_moment(type_: Type) -> bool:
    return type_.kind is Kind.DATE or type_.kind in SECOND_DIGITS


def constant_zone(zone: Expression) -> str:
    name = surroundings.require_constant(zone, "the time zone").value
    if not isinstance(name, str):
        raise ProgrammingError("a time zone is a text, such as 'Europe/Berlin'")
    return zone_name(name)


class Moment(NamedTuple):
    value: Expression
    zone: Expression | None  # None for the connection's

    @staticmethod
    def of(value: Expression, zone: Expression | None = None) -> Moment:
        """A text is read as a DateTime64(3)."""
        if value.type.kind is Kind.VARCHAR:
            value = read_moment(value, types.date_time(3, constant_zone(zone) if zone else ""))
        elif value.type.kind is Kind.NULL:
            value = cast_to(value, TIMESTAMP_S)
        if not is_moment(value.type):
            raise ProgrammingError(f"a date or a timestamp is needed here, not {value.type}")
        return Moment(value, zone or (word(value.type.zone) if value.type.zone else None))

    @property
    def is_date(self) -> bool:
        return self.value.type.kind is Kind.DATE

    @property
    def digits(self) -> int:
        return 0 if self.is_date else types.second_digits(self.value.type)

    @property
    def rounded_digits(self) -> int:
        """Those of the result of rounding it, which in the default dialect has no nanoseconds."""
        return self.digits if self.zone or surroundings.speaks_clickhouse() else min(self.digits, 6)

    def exact_wall(self) -> Expression:
        """What the zone's clocks show. A date is the same in every zone."""
        value = self.value
        if self.is_date:
            return value
        if self.zone is None and value.type.kind not in _INSTANTS:
            return cast_to(value, Type(value.type.kind))
        instant = cast_to(value, TIMESTAMPTZ_NS if self.digits > 6 else TIMESTAMPTZ)
        return at_zone(self.zone or connection_zone(), instant)

    def wall(self) -> Expression:
        """The same, with no unit finer than microseconds."""
        return in_microseconds(self.exact_wall())

    def day(self) -> Expression:
        return cast_to(self.wall(), DATE)

    def instant(self) -> Expression:
        """As a timestamp in UTC. That of a date is its first moment."""
        value = self.at(self.value, 0) if self.is_date else self.value
        return cast_to(value, types.date_time(self.digits, "UTC"))

    def seconds(self) -> Expression:
        """Since 1970, rounded down."""
        return holder_of(with_digits(self.instant(), 0))

    def type_with(self, digits: int) -> Type:
        """Outside ClickHouse's dialect and without a zone, it is one of the usual timestamps."""
        if self.zone or surroundings.speaks_clickhouse():
            return types.date_time(digits, constant_zone(self.zone) if self.zone else "")
        if self.value.type.kind in _INSTANTS:
            return TIMESTAMPTZ_NS if digits > 6 else TIMESTAMPTZ
        return types.TIMESTAMP_NS if digits > 6 else TIMESTAMP

    def at(self, wall: Expression, digits: int) -> Expression:
        """The timestamp at which the same clocks show that time, which has no more digits."""
        if self.zone is None:
            return cast_to(wall, self.type_with(digits))
        return Cast(at_zone(self.zone, cast_to(wall, TIMESTAMP)), self.type_with(digits))

    def set_back_to(self, wall: Expression, digits: int) -> Expression:
        """The same for a time just before this one, which is right even if it comes twice."""
        is_wall = self.zone is None and self.value.type.kind not in _INSTANTS
        if is_wall or self.is_date or means_utc(self.zone or connection_zone()):
            return self.at(wall, digits)
        past = call("-", cast_to(self.wall(), TIMESTAMP), wall)
        ticks = in_microseconds(Cast(self.instant(), Type(self.instant().type.kind)))
        return Cast(call("-", cast_to(ticks, TIMESTAMP), past), self.type_with(digits))


def on_the_clock(expand: Callable[..., Expression], *others: Parameter) -> list[Macro]:
    """The forms of a function of a `Moment`, without and with a zone as the last argument."""
    return [
        Macro((ANY, *others), lambda value, *rest: expand(Moment.of(value), *rest)),
        Macro(
            (ANY, *others, VARCHAR),
            lambda value, *rest: expand(Moment.of(value, rest[-1]), *rest[:-1]),
        ),
    ]


def with_digits(value: Expression, digits: int) -> Expression:
    """A timestamp with so many digits of a second. Any others are cut off."""
    source = value.type
    target = types.date_time(digits, source.zone or ("UTC" if source.kind in _INSTANTS else ""))
    if types.second_digits(source) > digits:
        plain = types.date_time(SECOND_DIGITS[source.kind])
        value = value if source == plain else Cast(value, plain)
        if digits in (*_UNITS, 6):
            value = in_microseconds(value)
            value = call("date_trunc", word(_UNITS[digits]), value) if digits < 6 else value
        else:
            dropped = number(digits - SECOND_DIGITS[source.kind])
            value = held_as(call("floor", holder_of(value), dropped), plain)
    return value if value.type == target else Cast(value, target)


def _read(bound: Call) -> Implementation:
    text, zone = bound.arguments
    lenient = bound.name != _READ
    kernel = clickhouse_dates.plain_moment if bound.name == _PLAIN else clickhouse_dates.any_moment
    step = 10 ** (9 - types.second_digits(bound.type))
    problem = failure("cannot read {} as a DateTime: expected YYYY-MM-DD hh:mm:ss", [text])
    parameters = int64s(TICKS_PER_SECOND[bound.type.kind], step) + text_parameter(constant(zone))
    return Native(kernel, (text,), parameters, problem, lenient, makes_nulls=lenient, costly=True)


_READ = declare_unspelled("read_date_time", _read, Nulls.PROPAGATED)
_TRY = declare_unspelled("read_date_time_or_null", _read, Nulls.ADDED)
_PLAIN = declare_unspelled("read_plain_date_time_or_null", _read, Nulls.ADDED)


def _reading(name: str, text: Expression, target: Type) -> Expression:
    zone = target.zone or surroundings.time_zone()
    as_instant = target if is_utc(zone) else target._replace(zone=zone)
    return cast_to(Call(name, (cast_to(text, VARCHAR), word(zone)), as_instant), target)


def read_moment(text: Expression, target: Type) -> Expression:
    """ISO 8601 or a Unix time."""
    return _reading(_READ, text, target)


def read_moment_or_null(text: Expression, target: Type) -> Expression:
    return _reading(_TRY, text, target)


def read_plain_moment_or_null(text: Expression, target: Type) -> Expression:
    """As `toDateTimeOrNull` does, which takes no offset and wants every field."""
    return _reading(_PLAIN, text, target)
