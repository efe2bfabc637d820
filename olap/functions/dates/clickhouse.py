"""ClickHouse's functions of dates, each written in terms of the others."""

from datetime import date
from functools import partial

from olap.functions.coercion import cast_to
from olap.functions.dates.units import MOMENTS, SAMPLE, number, scalar, word
from olap.functions.dates.zones import wall_time
from olap.functions.registry import Macro
from olap.functions.resolution import call
from olap.plan.expressions import Expression
from olap.types import DATE, VARCHAR


def _year_and_month(moment: Expression) -> Expression:
    return _append_digits(call("year", wall_time(moment)), call("month", wall_time(moment)))


def _year_month_and_day(moment: Expression) -> Expression:
    return _append_digits(_year_and_month(moment), call("day", wall_time(moment)))


def _append_digits(digits: Expression, last_two: Expression) -> Expression:
    return call("+", call("*", digits, number(100)), last_two)


def _first_day_of(unit: str, moment: Expression) -> Expression:
    return cast_to(call("date_trunc", word(unit), wall_time(moment)), DATE)


scalar(
    "toYYYYMM",
    overloads=[Macro((each,), _year_and_month) for each in MOMENTS],
    doc="The year and the month as one number, a common key for `PARTITION BY`.",
    examples={f"toYYYYMM({SAMPLE})": 202412},
)
scalar(
    "toYYYYMMDD",
    overloads=[Macro((each,), _year_month_and_day) for each in MOMENTS],
    doc="The year, the month and the day as one number.",
    examples={f"toYYYYMMDD({SAMPLE})": 20241230},
)
scalar(
    "toDate",
    overloads=[Macro((each,), lambda value: cast_to(value, DATE)) for each in (*MOMENTS, VARCHAR)],
    doc="The value as a DATE.",
    examples={f"toDate({SAMPLE})": date(2024, 12, 30), "toDate('2024-02-29')": date(2024, 2, 29)},
)

for name, unit, start in [
    ("toStartOfYear", "year", date(2024, 1, 1)),
    ("toStartOfQuarter", "quarter", date(2024, 10, 1)),
    ("toStartOfMonth", "month", date(2024, 12, 1)),
    ("toMonday", "week", date(2024, 12, 30)),
]:
    scalar(
        name,
        overloads=[Macro((each,), partial(_first_day_of, unit)) for each in MOMENTS],
        doc=f"The DATE on which the {unit} begins.",
        examples={f"{name}({SAMPLE})": start},
    )
