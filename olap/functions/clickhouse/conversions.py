"""`toInt32`, `toString` and the other functions that change a value's type, or name it."""

from collections.abc import Callable, Sequence
from datetime import date, datetime
from decimal import Decimal
from functools import partial
from uuid import UUID

from olap import types
from olap.errors import NotSupportedError, ProgrammingError
from olap.functions import nullability, surroundings
from olap.functions.clickhouse import moments
from olap.functions.clickhouse.casting import (
    DAYS_OF_DATE,
    converted_by_value,
    converted_or_null,
    date_of_number,
)
from olap.functions.clickhouse.moments import Moment, constant_zone, is_moment
from olap.functions.clickhouse.printing import printed, printed_moment
from olap.functions.clickhouse.representations import (
    UNSIGNED,
    as_number,
    bits_as,
    width_of,
    wrapped,
)
from olap.functions.coercion import cast_to
from olap.functions.dates.units import SAMPLE, word
from olap.functions.registry import ANY, MORE, Macro, Parameter, Topic
from olap.functions.resolution import call
from olap.functions.values import zero_of
from olap.plan.expressions import Case, Cast, Coalesce, Expression, Literal, columns_in
from olap.sql.type_spelling import DECIMAL_DIGITS, FLAT_NAMES
from olap.types import BIGINT, BOOLEAN, DATE, SECOND_DIGITS, TIMESTAMP, VARCHAR, Kind, Type

scalar = Topic("ClickHouse's conversions")

_DAYS_OF_DATE32 = 120_530
_SWITCHES = [
    Literal(each, types.list_of(VARCHAR))
    for each in [("on", "enable", "enabled", "off", "disable", "disabled"), tuple("111000")]
]
_ZERO_OF_DATE32 = Literal(-25_567, DATE)  # the first day of 1900


def whole_constant(value: Expression, what: str, most: int) -> int:
    found = surroundings.require_constant(value, what).value
    if not isinstance(found, int) or not 0 <= found <= most:
        raise ProgrammingError(f"{what} must be from 0 to {most}")
    return found


def exactly_or_null(value: Expression, target: Type) -> Expression:
    """NULL also for a number that the type does not hold exactly."""
    result = converted_or_null(value, target)
    if not (value.type.is_float and (target.is_integer or target.is_float)):
        return result
    is_exact = call("=", cast_to(result, types.DOUBLE), cast_to(value, types.DOUBLE))
    return Case(((is_exact, result),), Literal(None, target), target)


def _to(value: Expression, target: Type) -> Expression:
    """Text that is Nullable gives NULL where it cannot be read."""
    if value.type.kind is Kind.VARCHAR and () in nullability.nullable_places(value):
        return converted_or_null(value, target)
    return converted_by_value(value, target)


def _or_null(value: Expression, target: Type) -> Expression:
    if value.type.kind is Kind.VARCHAR and target.kind in SECOND_DIGITS:
        return usual_timestamp(moments.read_plain_moment_or_null(value, target))
    return converted_or_null(value, target)


def _or_else(value: Expression, attempt: Expression, fallback: Expression) -> Expression:
    """NULL stays NULL."""
    type_ = attempt.type
    either = Coalesce((attempt, fallback), type_)
    result = Case(((call("is_null", value), Literal(None, type_)),), either, type_)
    return nullability.marked(result, nullability.nullable_places(value))


def _declare_attempts(
    name: str,
    target_of: Callable[..., Type],
    details: Sequence[Sequence[Parameter]],
    written: str = "",
) -> None:
    """`details` are the lists of parameters from which `target_of` makes the type."""

    def zero(target: Type) -> Literal:
        return _ZERO_OF_DATE32 if name == "toDate32" else zero_of(target)

    def or_null(value: Expression, *given: Expression) -> Expression:
        return _or_null(value, target_of(*given))

    def or_zero(value: Expression, *given: Expression) -> Expression:
        attempt = or_null(value, *given)
        return _or_else(value, attempt, zero(attempt.type))

    def or_default(value: Expression, *given: Expression) -> Expression:
        fallback = None
        if len(given) > len(details[-1]) or (given and is_moment(given[-1].type)):
            given, fallback = given[:-1], given[-1]
        if len(given) not in map(len, details):
            raise ProgrammingError(f"{name}OrDefault takes the arguments of {name}, and a default")
        target = target_of(*given)
        fallback = zero(target) if fallback is None else converted_by_value(fallback, target)
        return Coalesce((exactly_or_null(value, target), fallback), target)

    for suffix, expand, meaning, answer in [
        ("OrNull", or_null, "NULL", True),
        ("OrZero", or_zero, "the type's default", False),
    ]:
        scalar(
            name + suffix,
            overloads=[Macro((ANY, *each), expand) for each in details],
            doc=f"As `{name}`, but {meaning} for a text that cannot be read.",
            examples={f"{name}{suffix}('?'{written}) IS NULL": answer},
        )
    scalar(
        f"{name}OrDefault",
        overloads=[Macro((ANY, MORE), or_default)],
        doc=f"As `{name}`, but the last argument or the type's default if the value does not fit.",
        examples={f"{name}OrDefault('?'{written}) = {name}OrZero('?'{written})": True},
    )


def _same(type_: Type) -> Callable[[], Type]:
    return lambda: type_


def _decimal(precision: int, scale: Expression) -> Type:
    return types.decimal(precision, whole_constant(scale, "the scale", precision))


def _to_decimal(precision: int, value: Expression, scale: Expression) -> Expression:
    return _to(value, _decimal(precision, scale))


def _date_time(zone: Expression | None = None) -> Type:
    return types.date_time(0, constant_zone(zone) if zone else "")


def date_time64(digits: Expression | None = None, zone: Expression | None = None) -> Type:
    count = 3 if digits is None else whole_constant(digits, "the digits of a second", 9)
    return types.date_time(count, constant_zone(zone) if zone else "")


def _to_timestamp(value: Expression, target: Type) -> Expression:
    return _to(value, target._replace(zone=target.zone or value.type.zone))


def usual_timestamp(value: Expression) -> Expression:
    """In the default dialect a DateTime without a zone is a TIMESTAMP, as `DATETIME` is there."""
    is_unusual = value.type == types.TIMESTAMP_S and not surroundings.speaks_clickhouse()
    return cast_to(value, TIMESTAMP) if is_unusual else value


def _to_date_time(value: Expression, zone: Expression | None = None) -> Expression:
    return usual_timestamp(_to_timestamp(value, _date_time(zone)))


def _to_date(days: int, value: Expression, zone: Expression | None = None) -> Expression:
    if is_moment(value.type):
        return Moment.of(value, zone).day()
    if not value.type.is_numeric:
        return _to(value, DATE)
    if zone is None:
        return date_of_number(value, days)
    is_days = call("<", value, Literal(days, BIGINT))
    by_seconds = Moment.of(_to_date_time(value, zone)).day()
    return Case(((is_days, date_of_number(value, days)),), by_seconds, DATE)


def _to_bool(value: Expression) -> Expression:
    """The cast of a BOOLEAN to itself is what tells a Bool from a condition."""
    if value.type.kind is Kind.VARCHAR:
        value = call("transform", call("lower", value), *_SWITCHES)
    result = _to(value, BOOLEAN)
    return result if isinstance(result, Literal) else Cast(result, BOOLEAN)


def _reinterpret(target: Type, value: Expression) -> Expression:
    """Between numbers, with zeros in place of any bytes that the value does not have."""
    value = as_number(value)
    if not value.type.is_numeric or value.type.physical is types.Physical.INT128:
        raise NotSupportedError(f"reinterpreting a value of type {value.type} is not supported")
    own = bits_as(value, UNSIGNED[64 if value.type.kind is Kind.DECIMAL else width_of(value.type)])
    return bits_as(wrapped(own, UNSIGNED[width_of(target)]), target)


def _to_decimal_string(value: Expression, digits: Expression) -> Expression:
    count = whole_constant(digits, "the digits", 30)
    if value.type.is_float:
        return call("printf", word(f"%.{count}f"), call("round", value, Literal(count, BIGINT)))
    return cast_to(cast_to(value, types.decimal(38, count)), VARCHAR)


def _to_fixed_string(text: Expression, length: Expression) -> Expression:
    size = whole_constant(length, "the length", 2**24 - 1)
    if not size:
        raise ProgrammingError("a FixedString has at least one byte")
    return cast_to(text, types.fixed_string(size))


def _type_name(value: Expression) -> Expression:
    type_ = as_number(value).type if nullability.is_condition(value) else value.type
    computed = nullability.spelled(type_, nullability.nullable_places(value))
    return word(computed if type_ != value.type else nullability.spelling_of(value) or computed)


def _to_low_cardinality(value: Expression) -> Expression:
    name = nullability.spelled(value.type, nullability.nullable_places(value))
    return nullability.named_as(value, f"LowCardinality({name})")


def _to_date32(value: Expression, *zone: Expression) -> Expression:
    """Only a constant is given the name, which indexes would not see through."""
    day = _to_date(_DAYS_OF_DATE32, value, *zone)
    is_named = surroundings.speaks_clickhouse() and not columns_in(day)
    return nullability.named_as(day, "Date32") if is_named else day


for kind, spelled in FLAT_NAMES.items():
    if (number_type := Type(kind)).is_numeric:
        scalar(
            f"to{spelled}",
            overloads=[Macro((ANY,), partial(_to, target=number_type))],
            doc=f"The value as a {kind}." + number_type.is_integer * " A fraction is cut off.",
            examples={f"to{spelled}('12')": 12},
        )
        _declare_attempts(f"to{spelled}", _same(number_type), [()])
    if number_type.is_numeric and kind is not Kind.HUGEINT:
        scalar(
            f"reinterpretAs{spelled}",
            overloads=[Macro((ANY,), partial(_reinterpret, number_type))],
            doc=f"The {kind} that has the same low bits as a number.",
            examples={f"reinterpretAs{spelled}(0)": 0},
        )
for sized, most in DECIMAL_DIGITS.items():
    scalar(
        f"to{sized.title()}",
        overloads=[Macro((ANY, BIGINT), partial(_to_decimal, most))],
        doc=f"The value as a DECIMAL of {most} digits and that scale. Later digits are cut off.",
        examples={f"to{sized.title()}('1.259', 2)": Decimal("1.25")},
    )
    _declare_attempts(f"to{sized.title()}", partial(_decimal, most), [(BIGINT,)], ", 2")
for dated, days, convert in [
    ("toDate", DAYS_OF_DATE, partial(_to_date, DAYS_OF_DATE)),
    ("toDate32", _DAYS_OF_DATE32, partial(_to_date32)),
]:
    scalar(
        dated,
        overloads=[Macro(each, convert) for each in [(ANY,), (ANY, VARCHAR)]],
        doc=f"The value as a DATE. A number below {days} counts days, and any other seconds.",
        examples={f"{dated}({SAMPLE})": date(2024, 12, 30), f"{dated}(31)": date(1970, 2, 1)},
    )
    _declare_attempts(dated, _same(DATE), [()])
scalar(
    "toDateTime",
    aliases=["toDateTime32"],
    overloads=[Macro((ANY,), _to_date_time), Macro((ANY, VARCHAR), _to_date_time)],
    doc="The value as a timestamp of whole seconds, in the zone if one is given.",
    examples={f"toDateTime({SAMPLE})": datetime(2024, 12, 30, 13, 45, 56)},
)
_declare_attempts("toDateTime", _date_time, [(), (VARCHAR,)])
scalar(
    "toDateTime64",
    overloads=[
        Macro((ANY, *each), lambda value, *details: _to_timestamp(value, date_time64(*details)))
        for each in [(BIGINT,), (BIGINT, VARCHAR)]
    ],
    doc="The value as a timestamp with so many digits of a second.",
    examples={f"toDateTime64({SAMPLE}, 1)": datetime(2024, 12, 30, 13, 45, 56, 700_000)},
)
_declare_attempts("toDateTime64", date_time64, [(), (BIGINT,), (BIGINT, VARCHAR)], ", 3")
scalar(
    "toUUID",
    overloads=[Macro((ANY,), partial(_to, target=types.UUID))],
    doc="The UUID in a text.",
    examples={f"toUUID('{UUID(int=7)}')": UUID(int=7)},
)
_declare_attempts("toUUID", _same(types.UUID), [()])
scalar(
    "toBool",
    overloads=[Macro((ANY,), _to_bool)],
    doc="Whether a number is not 0, or the truth value in a text.",
    examples={"toBool('true')": True},
)
scalar(
    "toString",
    overloads=[
        Macro((ANY,), printed),
        Macro((ANY, VARCHAR), lambda value, zone: printed_moment(Moment.of(value, zone))),
    ],
    doc="The value as ClickHouse prints it. A timestamp can be given a zone.",
    examples={"toString(['a'])": "['a']", "toString(2::DOUBLE)": "2"},
)
scalar(
    "toDecimalString",
    overloads=[Macro((ANY, BIGINT), _to_decimal_string)],
    doc="The number as text, rounded or padded to so many digits after the point.",
    examples={"toDecimalString(5, 2)": "5.00"},
)
scalar(
    "toFixedString",
    overloads=[Macro((VARCHAR, BIGINT), _to_fixed_string)],
    doc="The text, with zero bytes after it to make up that length.",
    examples={"toFixedString('a', 2)": "a\0"},
)
scalar(
    "toStringCutToZero",
    overloads=[
        Macro((VARCHAR,), lambda text: call("split_part", text, word("\0"), Literal(1, BIGINT)))
    ],
    doc="The text up to its first zero byte.",
    examples={"toStringCutToZero(toFixedString('a', 2))": "a"},
)
scalar(
    "toLowCardinality",
    overloads=[Macro((ANY,), _to_low_cardinality)],
    doc="The value itself. Only `toTypeName` shows a difference.",
    examples={"toTypeName(toLowCardinality('a'))": "LowCardinality(String)"},
)
scalar(
    "toTypeName",
    overloads=[Macro((ANY,), _type_name)],
    doc="ClickHouse's name for the argument's type.",
    examples={"toTypeName([toInt8(1), NULL])": "Array(Nullable(Int8))"},
)
