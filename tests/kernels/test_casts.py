"""The cast kernels against Python's numbers and its ways of writing them."""

import math
import random
import struct
from datetime import date, datetime, time
from decimal import ROUND_HALF_UP, Decimal, localcontext
from typing import Any

import pytest
from scalar_cases import RANGES, compute, integers

import olap


@pytest.mark.parametrize("source", RANGES)
def test_integer_to_other_numbers(source: str) -> None:
    values = integers(source)
    ranges = {**RANGES, "DECIMAL(4,2)": (-99, 99), "DECIMAL(38,20)": (1 - 10**18, 10**18 - 1)}
    for target, (low, high) in ranges.items():
        expected = [value if low <= value <= high else None for value in values]
        assert compute(f"TRY_CAST(a AS {target})", a=(source, values)) == expected
    assert compute("a::DOUBLE", a=(source, values)) == [float(value) for value in values]
    assert compute("a::BOOLEAN", a=(source, values)) == [value != 0 for value in values]
    assert compute("a::VARCHAR", a=(source, values)) == [str(value) for value in values]


@pytest.mark.parametrize("target", RANGES)
def test_double_to_integer_rounds_halves_to_even(target: str) -> None:
    low, high = RANGES[target]
    values = [-1.5, -0.5, 0.5, 1.5, 2.5, low - 0.6, float(low), high + 0.4, high + 0.6, 1e300]
    expected = [round(value) if low <= round(value) <= high else None for value in values]
    computed = compute(f"TRY_CAST(a AS {target})", a=("DOUBLE", [*values, math.nan, math.inf]))
    assert computed == [*expected, None, None]


@pytest.mark.parametrize("source", ["DECIMAL(9,3)", "DECIMAL(30,3)", "VARCHAR", "DOUBLE"])
@pytest.mark.parametrize(("precision", "scale"), [(3, 0), (4, 2), (8, 5), (25, 1), (38, 36)])
def test_to_decimal_rounds_halves_away(source: str, precision: int, scale: int) -> None:
    texts = ["0", "0.125", "-0.125", "2.5", "-2.5", "99.875", "999.5", "-999.375", "123456.75"]
    if source == "DOUBLE" and scale > 15:
        texts = ["0", "999.5"]  # a double has too few digits for the others
    with localcontext(prec=60, rounding=ROUND_HALF_UP):
        rounded = [Decimal(text).quantize(Decimal(10) ** -scale) for text in texts]
    expected = [value if abs(value) < 10 ** (precision - scale) else None for value in rounded]
    values = [float(text) for text in texts] if source == "DOUBLE" else texts
    assert compute(f"TRY_CAST(a AS DECIMAL({precision},{scale}))", a=(source, values)) == expected


@pytest.mark.parametrize("type_", ["DECIMAL(18,3)", "DECIMAL(38,3)"])
def test_from_decimal(type_: str) -> None:
    texts = ["0.000", "-0.001", "2.500", "-127.499", "-128.500", "999999999999.999"]
    assert compute("a::VARCHAR", a=(type_, texts)) == texts
    assert compute("a::DOUBLE", a=(type_, texts)) == [float(text) for text in texts]
    assert compute("TRY_CAST(a AS TINYINT)", a=(type_, texts)) == [0, 0, 3, -127, None, None]


def test_doubles_are_written_as_python_writes_them_and_read_back() -> None:
    generator = random.Random(1)
    values = [struct.unpack("d", generator.randbytes(8))[0] for _ in range(500)]
    values += [digits * 10.0**power for digits in (1, -1.5, 1 / 3) for power in range(-8, 20)]
    values = [value for value in values if not math.isnan(value)] + [0.0, -0.0, math.inf]
    assert compute("a::VARCHAR", a=("DOUBLE", values)) == [repr(value) for value in values]
    assert compute("a::DOUBLE", a=("VARCHAR", [repr(value) for value in values])) == values


READINGS: dict[str, dict[str, Any]] = {
    "INTEGER": {
        " -12 ": -12,
        "+1": 1,
        "1_000": 1000,
        "1.5": 2,
        "15e-1": 2,
        "1e2": 100,
        "0x1F": 31,
        "0b101": 5,
        "-2147483648": -(2**31),
        "0e99999999999999999999": 0,
        "0" * 50 + "7": 7,
        **dict.fromkeys(["", ".", "-", "1e", "1__0", "1_", "1 2", "0x", "2147483648", "1e99"]),
    },
    "HUGEINT": {str(2**127 - 1): 2**127 - 1, str(2**127): None, str(2**128 + 5): None},
    "DOUBLE": {"1_0.5": 10.5, "-Infinity": -math.inf, "1e999": math.inf, "1e-999": 0, "0x1": None},
    "BOOLEAN": {"TRUE": True, "y": True, "0": False, "no": False, "2": None, "tru": None},
    "BLOB": {r"a\x00\xfF": b"a\x00\xff", "é": None, r"\x1": None},
    "DATE": {
        **dict.fromkeys(["2020-02-29", " 2020/2/29 ", "2020-02-29 23:00:00-05"], date(2020, 2, 29)),
        **dict.fromkeys(["2021-02-29", "2020-13-01", "2020-01/01", "2020-01-011", "20200101", ""]),
    },
    "TIME": {
        "1:02": time(1, 2),
        "01:02:03.4567891+02": time(1, 2, 3, 456789),
        **dict.fromkeys(["10", "24:00:01", "10:60", "10:00:00 PM"]),
    },
    "TIMESTAMP": {
        "2020-01-02T03:04:05.6Z": datetime(2020, 1, 2, 3, 4, 5, 600_000),
        "2020-01-01 24:00:00": datetime(2020, 1, 2),
        "epoch": datetime(1970, 1, 1),
        **dict.fromkeys(["2020-01-01 10", "2020-01-01 10:00:00+1x", "300000-01-01"]),
    },
}


@pytest.mark.parametrize("target", READINGS)
def test_text_is_read_or_refused(target: str) -> None:
    computed = compute(f"TRY_CAST(a AS {target})", a=("VARCHAR", list(READINGS[target])))
    assert dict(zip(READINGS[target], computed, strict=True)) == READINGS[target]


@pytest.mark.parametrize(
    ("type_", "text", "written"),
    [
        ("DATE", "-0043-03-15", "0044-03-15 (BC)"),
        ("DATE", "5881580-07-10", "5881580-07-10"),
        ("DATE", "-inf", "-infinity"),
        ("TIME", "24:00", "24:00:00"),
        ("TIMESTAMP_S", "2020-01-01 00:00:00.7", "2020-01-01 00:00:01"),
        ("TIMESTAMP_NS", "1960-01-01 00:00:00.000000070", "1960-01-01 00:00:00.00000007"),
        ("TIMESTAMPTZ", "2020-01-01 00:00:00+02:30", "2019-12-31 21:30:00+00"),
        ("INTERVAL", "14 months 1 day 100:00:00.5", "1 year 2 months 1 day 100:00:00.5"),
        ("INTERVAL", "1.5 months 2h ago", "-1 month -15 days -02:00:00"),
        ("INTERVAL", "1.5 WEEKS", "10 days 12:00:00"),
        ("INTERVAL", "0", "00:00:00"),
        ("DECIMAL(2,2)", "-0.5", "-.50"),
        ("FLOAT", "0.1", "0.1"),
        ("BLOB", r"a\x27\x0a", r"a\x27\x0A"),
    ],
)
def test_text_form(type_: str, text: str, written: str) -> None:
    assert compute(f"a::{type_}::VARCHAR", a=("VARCHAR", [text, written])) == [written, written]


def test_timestamps_change_unit() -> None:
    texts = ["1969-12-31 23:59:59.9994", "2300-01-01", "infinity"]
    targets = ["TIMESTAMP_MS", "TIMESTAMP_NS", "DATE", "TIME"]
    casts = ", ".join(f"TRY_CAST(a::TIMESTAMP AS {target})::VARCHAR" for target in targets)
    assert compute(f"[{casts}]", a=("VARCHAR", texts)) == [
        ["1969-12-31 23:59:59.999", texts[0], "1969-12-31", "23:59:59.9994"],
        ["2300-01-01 00:00:00", None, "2300-01-01", "00:00:00"],
        ["infinity", "infinity", "infinity", None],
    ]


def test_text_may_name_its_time_zone() -> None:
    texts = ("VARCHAR", ["1970-01-01 10:00 Europe/Paris"])
    assert compute("epoch(TRY_CAST(a AS TIMESTAMPTZ))", a=texts) == [9 * 3600]


def test_a_failed_cast_names_the_value() -> None:
    with pytest.raises(olap.DataError, match="cannot cast 'soon' from VARCHAR to DATE: expected"):
        compute("a::DATE", a=("VARCHAR", ["2020-01-01", None, "soon"]))
