"""The functions of dates give DuckDB's answers, above all round the changes of a zone's offset."""

import random
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from functools import cache
from typing import Any

import duckdb
import pyarrow as pa
import pytest

import olap
from olap._kernels.functions import zone_rules

ZONES = ["UTC", "America/Los_Angeles", "Europe/Paris"]
# With a change at midnight, a change of half an hour, and a day that was skipped.
ODD_ZONES = ["America/Sao_Paulo", "Australia/Lord_Howe", "Pacific/Apia"]
UNITS = "millennium century decade year quarter month week day hour minute second millisecond"
PARTS = f"{UNITS} microsecond dow isodow doy isoyear yearweek era julian"
OFFSETS = "timezone timezone_hour timezone_minute"
EVERY_FIELD = "%a %A %w %u %d %-d %b %B %m %-m %y %-y %Y %G %H %-H %I %-I %p %M %-M %S %-S %f %g"
EVERY_FIELD += " %n %z %Z %j %-j %U %W %V %c %x %X %%"

# `a` and `b` are instants, `s` and `t` timestamps, `d` and `e` dates, and `step` an interval.
CONVERSIONS = [
    *(f"a::{type_}" for type_ in ("VARCHAR", "TIMESTAMP", "DATE", "TIMETZ", "TIMESTAMP_S")),
    *("s::TIMESTAMPTZ", "d::TIMESTAMPTZ", "s::VARCHAR::TIMESTAMPTZ", "a::VARCHAR::TIMESTAMPTZ"),
    *("[a, b]::VARCHAR", "{'at': s}::STRUCT(\"at\" TIMESTAMPTZ)", "s < a"),
    *("timezone(place, a)", "timezone(place, s)", "(s || ' ' || place)::TIMESTAMPTZ"),
    *(f"date_part('{part}', a)" for part in f"{PARTS} {OFFSETS}".split()),
]
ARITHMETIC = [
    *(f"date_trunc('{unit}', a)" for unit in UNITS.split()),
    *(f"date_diff('{unit}', a, b)" for unit in UNITS.split()),
    *(f"date_sub('{unit}', a, b)" for unit in ("year", "quarter", "month")),
    *(f"date_sub('{unit}', least(a, b), b)" for unit in ("week", "day", "hour", "second")),
    *("date_part(unit, a)", "date_trunc(unit, a)", "date_part(['year', 'hour'], a)"),
    *("a + step", "a - step", "a + INTERVAL 1 DAY", "a - INTERVAL 1 HOUR", "a - b", "age(a, b)"),
    *("last_day(a)", "dayname(a)", "monthname(a)", f"strftime(a, '{EVERY_FIELD}')"),
    "strptime(strftime(s, '%c ') || place, '%c %Z')",
    "strptime(strftime(s, '%c'), ['%c%z', '%c'])",
    "make_timestamptz(year(s), month(s) + 3, day(s), hour(s), minute(s), 1.5)",
    "generate_series(a, a + INTERVAL 3 DAY, INTERVAL 1 DAY)",
    *(
        f"time_bucket(INTERVAL {width}, a{last})"
        for width in ("7 HOUR", "3 DAY", "5 MONTH")
        for last in ("", ", place", ", INTERVAL 90 MINUTE")
    ),
]
WITHOUT_ZONES = [
    *(f"date_part('{part}', {value})" for part in f"{PARTS} epoch".split() for value in "sd"),
    *(
        f"{function}('{unit}', {values})"
        for function in ("date_diff", "date_sub")
        for unit in f"{UNITS} isoyear".split()
        for values in ("s, t", "d, e")
    ),
    *(f"{name}('minute', s::TIME, t::TIME)" for name in ("date_diff", "date_sub")),
    *("date_diff(unit, s, t)", "date_sub(unit, s, t)", "age(s, t)", "normalized_interval(step)"),
    *(f"epoch_{unit}({value})" for unit in ("ms", "us") for value in ("s", "d", "step", "s::TIME")),
    *("nanosecond(s)", "last_day(d)", "to_timestamp(epoch(d) + 0.25)", "epoch_ms(epoch_ms(s))"),
    *(f"strftime({value}, '{EVERY_FIELD}')" for value in "sd"),
    *(
        f"strptime(strftime(s, '{form}'), '{form}')"
        for form in ("%G %V %u", "%Y %U %w", "%Y %W %w", "%Y%j", "%a %-d %B %y %I:%M%p", "%T.%f")
    ),
    *(
        f"time_bucket(INTERVAL {width}, {arguments})"
        for width in ("7 HOUR", "3 DAY", "5 MONTH")
        for arguments in ("s", "d", "s, t", "d, e", "s, step", "s::TIME", "s::TIME, t::TIME")
    ),
    *("range(s, s + INTERVAL 70 DAY, INTERVAL 1 MONTH)", "range(d, d - 2, INTERVAL '-13' HOUR)"),
    *("a::TIMETZ + step", "d + a::TIMETZ", "timezone(INTERVAL '-90' MINUTE, a::TIMETZ)"),
]


@cache
def moments(zone: str) -> pa.Table:
    generator = random.Random(zone)
    changes = zone_rules.rules(zone).changes or range(-(10**10), 10**10, 86_400 * 365)
    seconds = [*[each for each in changes if each < 2 * 10**9][-60:], *changes[:3], *changes[-3:]]

    def near(second: int) -> datetime:
        hours = generator.choice([0, 1, 2, 12, 24, 25, 24 * 31]) * generator.choice([-1, 1])
        micros = generator.choice([0, -1, generator.randrange(-(10**10), 10**10)])
        return datetime(1970, 1, 1) + timedelta(hours=hours, seconds=second, microseconds=micros)

    def step() -> pa.MonthDayNano:
        months, days, minutes = (generator.choice([0, 0, 1, -1, 31]) for _ in range(3))
        return pa.MonthDayNano([months, days, minutes * 60 * 10**9])

    firsts = [near(second) for second in seconds * 6]
    others = [near(generator.choice([each, generator.choice(seconds)])) for each in seconds * 6]
    return pa.table(
        {
            "a": [each.replace(tzinfo=UTC) for each in firsts],
            "b": [each.replace(tzinfo=UTC) for each in others],
            "s": firsts,
            "t": others,
            "d": [each.date() for each in firsts],
            "e": [each.date() for each in others],
            "step": [step() for _ in firsts],
            "place": [generator.choice([*ZONES, zone, None]) for _ in firsts],
            "unit": generator.choices(UNITS.split(), k=len(firsts)),
        }
    )


@pytest.fixture(scope="module")
def engines() -> Iterator[list[Any]]:
    with olap.connect() as ours, duckdb.connect() as theirs:
        yield [ours, theirs]


def disagreements(engines: list[Any], zone: str, expressions: list[str]) -> dict[str, object]:
    for engine in engines:
        engine.execute(f"SET TimeZone = '{zone}'")
        engine.register("moments", moments(zone))
    found = {}
    for expression in expressions:
        sql = f"SELECT ({expression})::VARCHAR, typeof({expression}) FROM moments"
        ours, theirs = (engine.execute(sql).fetchall() for engine in engines)
        rows = [row for row, pair in enumerate(zip(ours, theirs, strict=True)) if len({*pair}) > 1]
        if rows:
            found[expression] = (moments(zone).to_pylist()[rows[0]], ours[rows[0]], theirs[rows[0]])
    return found


@pytest.mark.parametrize("zone", ZONES)
def test_instants(engines: list[Any], zone: str) -> None:
    assert disagreements(engines, zone, CONVERSIONS + ARITHMETIC) == {}


@pytest.mark.parametrize("zone", ODD_ZONES)
def test_instants_in_odd_zones(engines: list[Any], zone: str) -> None:
    assert disagreements(engines, zone, CONVERSIONS) == {}


def test_wall_times(engines: list[Any]) -> None:
    assert disagreements(engines, "UTC", WITHOUT_ZONES) == {}
