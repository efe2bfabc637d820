"""The calendar kernels against Python's `datetime`."""

import calendar
import random
from collections.abc import Callable
from datetime import date, datetime, time, timedelta

import pytest
from scalar_cases import compute

import olap

EPOCH = datetime(1970, 1, 1)
generator = random.Random(1)
MOMENTS = [
    *(datetime(5, 1, 1) + timedelta(days=generator.uniform(0, 3_600_000)) for _ in range(1000)),
    *(datetime(year, 3, 1) - timedelta(days) for year in (1900, 2000, 2021) for days in range(70)),
]


def midnight(moment: datetime) -> datetime:
    return datetime.combine(moment.date(), time())


PARTS: dict[str, Callable[[datetime], float]] = {
    "year": lambda m: m.year,
    "quarter": lambda m: (m.month + 2) // 3,
    "month": lambda m: m.month,
    "day": lambda m: m.day,
    "century": lambda m: (m.year + 99) // 100,
    "decade": lambda m: m.year // 10,
    "dow": lambda m: m.isoweekday() % 7,
    "isodow": lambda m: m.isoweekday(),
    "doy": lambda m: m.timetuple().tm_yday,
    "week": lambda m: m.isocalendar().week,
    "isoyear": lambda m: m.isocalendar().year,
    "hour": lambda m: m.hour,
    "minute": lambda m: m.minute,
    "second": lambda m: m.second,
    "microsecond": lambda m: m.second * 10**6 + m.microsecond,
    "epoch": lambda m: (m - EPOCH) // timedelta(microseconds=1) / 1e6,
}
STARTS: dict[str, Callable[[datetime], datetime]] = {
    "year": lambda m: datetime(m.year, 1, 1),
    "isoyear": lambda m: datetime.fromisocalendar(m.isocalendar().year, 1, 1),
    "quarter": lambda m: datetime(m.year, (m.month - 1) // 3 * 3 + 1, 1),
    "month": lambda m: datetime(m.year, m.month, 1),
    "week": lambda m: midnight(m) - timedelta(m.weekday()),
    "day": midnight,
    "hour": lambda m: m.replace(minute=0, second=0, microsecond=0),
    "minute": lambda m: m.replace(second=0, microsecond=0),
    "second": lambda m: m.replace(microsecond=0),
}


@pytest.mark.parametrize("part", PARTS)
def test_parts(part: str) -> None:
    computed = compute(
        f"[date_part('{part}', a), date_part('{part}', a::DATE)]", a=("TIMESTAMP", MOMENTS)
    )
    assert computed == [[PARTS[part](m), PARTS[part](midnight(m))] for m in MOMENTS]


@pytest.mark.parametrize("part", STARTS)
def test_truncation(part: str) -> None:
    computed = compute(f"date_trunc('{part}', a)", a=("TIMESTAMP", MOMENTS))
    assert computed == [STARTS[part](moment) for moment in MOMENTS]


def test_the_part_may_differ_by_row() -> None:
    moments = ("TIMESTAMP", MOMENTS[:3])
    computed = compute("date_part(p, a)", p=("VARCHAR", ["YEARS", None, "h"]), a=moments)
    assert computed == [MOMENTS[0].year, None, MOMENTS[2].hour]
    with pytest.raises(olap.DataError, match="fortnight"):
        compute("date_trunc(p, a)", p=("VARCHAR", ["day", "day", "fortnight"]), a=moments)


def test_parts_of_an_interval() -> None:
    parts = "[year(a), month(a), day(a), hour(a), minute(a), epoch(a)]"
    seconds = (365.25 + 60 + 3) * 86400 + 100.5 * 3600
    assert compute(parts, a=("INTERVAL", [(14, 3, 361_800 * 10**9)])) == [
        [1, 2, 3, 100, 30, seconds]
    ]


@pytest.mark.parametrize("months", [-13, 0, 1, 12])
def test_adding_an_interval(months: int) -> None:
    def later(moment: datetime) -> datetime:
        year, month = divmod(moment.year * 12 + moment.month - 1 + months, 12)
        day = min(moment.day, calendar.monthrange(year, month + 1)[1])
        return moment.replace(year, month + 1, day) + timedelta(days=2, hours=-5)

    by = f"INTERVAL '{months} months 2 days -5 hours'"
    computed = compute(f"[a + {by}, a - (-{by})]", a=("TIMESTAMP", MOMENTS))
    assert computed == [[later(moment)] * 2 for moment in MOMENTS]


def test_differences() -> None:
    a, b = ("TIMESTAMP", MOMENTS), ("TIMESTAMP", MOMENTS[::-1])
    pairs = list(zip(MOMENTS, MOMENTS[::-1], strict=True))
    assert compute("a - b", a=a, b=b) == [x - y for x, y in pairs]
    assert compute("a::DATE - b::DATE", a=a, b=b) == [(x.date() - y.date()).days for x, y in pairs]


def test_a_time_wraps_round() -> None:
    assert compute("a - INTERVAL 26 HOUR", a=("TIME", [time(1), time(3)])) == [time(23), time(1)]


def test_fractions_of_an_interval_go_to_smaller_fields() -> None:
    computed = compute("[a * 1.5, a / 4, a * 2]::VARCHAR[]", a=("INTERVAL", [(1, 1, 0)]))
    assert computed == [["1 month 16 days 12:00:00", "7 days 18:00:00", "2 months 2 days"]]


def test_infinity_stays_infinite_and_has_no_parts() -> None:
    results = (
        "[(a::DATE + 1)::VARCHAR, (a::DATE - INTERVAL 1 DAY)::VARCHAR, year(a::DATE)::VARCHAR]"
    )
    assert compute(results, a=("VARCHAR", ["infinity"])) == [["infinity", "infinity", None]]


@pytest.mark.parametrize(
    "sql", ["a + 2147483647", "a + INTERVAL 300000 YEAR", "to_months(year(a) * 10000000)"]
)
def test_overflow(sql: str) -> None:
    with pytest.raises(olap.DataError, match="out of range"):
        compute(sql, a=("DATE", [date(2020, 1, 1)]))
