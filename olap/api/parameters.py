"""Match a statement's parameters with Python values, and make literals of those."""

import datetime as dt
import sys
from collections.abc import Callable, Mapping, Sequence
from decimal import Decimal
from itertools import islice
from typing import Any, TypeAlias
from uuid import UUID

import numpy as np

from olap import types
from olap.errors import DataError, NotSupportedError, ProgrammingError
from olap.late import on_first_use
from olap.plan.expressions import Literal
from olap.types import Type

with on_first_use():
    from olap.formats.arrow_exchange import time_with_offset

Parameters: TypeAlias = Sequence[object] | Mapping[str, object] | None
# The one type that holds some values, none of them None, and each in its physical form.
_Typed: TypeAlias = tuple[Type, list[Any]]

_EPOCH = dt.datetime(1970, 1, 1)
_MICROSECOND = dt.timedelta(microseconds=1)
_INTEGERS = (types.INTEGER, types.BIGINT, types.UBIGINT, types.HUGEINT)


def bind_parameters(keys: frozenset[str], given: Parameters) -> dict[str, Literal]:
    if given is None and not keys:
        return {}
    values = _by_key(given)
    if missing := keys - values.keys():
        raise ProgrammingError(f"no value was given for {_listed(missing)}")
    if spare := values.keys() - keys:
        raise ProgrammingError(f"a value was given for {_listed(spare)}, which the SQL lacks")
    return {key: _literal(key, value) for key, value in values.items()}


def _by_key(given: object) -> dict[str, object]:
    if isinstance(given, Mapping):
        return {str(key).lower(): value for key, value in given.items()}
    if given is None:
        return {}
    if isinstance(given, str | bytes) or not isinstance(given, Sequence | np.ndarray):
        raise ProgrammingError(
            f"parameters must be a list, a tuple or a dict, not {type(given).__name__}"
        )
    return {str(position): value for position, value in enumerate(given, 1)}


def _listed(keys: set[str] | frozenset[str]) -> str:
    return "parameter " + ", ".join(f"${key}" for key in sorted(keys, key=lambda k: (len(k), k)))


def _literal(key: str, value: object) -> Literal:
    try:
        type_, (physical,) = typed_values([value])
    except (DataError, NotSupportedError) as error:
        raise type(error)(f"parameter ${key}: {error}") from None
    except RecursionError:
        raise DataError(f"parameter ${key} is nested too deeply") from None
    return Literal(physical, type_)


def typed_values(values: Sequence[object]) -> _Typed:
    """Like the converters below, but any value may be None."""
    plain = [plain_value(value) for value in values]
    present = [value for value in plain if value is not None]
    if not present:
        return types.NULL, plain
    for kinds, convert in _CONVERTERS:
        if all(isinstance(value, kinds) for value in present):
            type_, converted = convert(present)
            remaining = iter(converted)
            return type_, [None if value is None else next(remaining) for value in plain]
    names = " and ".join(sorted({type(value).__name__ for value in present}))
    raise NotSupportedError(f"no SQL type holds a Python {names}")


def plain_value(value: Any) -> Any:
    """The built-in counterpart of one of NumPy's or pandas' values."""
    pandas = sys.modules.get("pandas")
    if pandas and (value is pandas.NA or value is pandas.NaT):
        return None
    if not isinstance(value, np.generic | np.ndarray):
        return value
    if value.dtype.kind not in "Mm":
        return value.tolist()
    if isinstance(value, np.ndarray):
        return list(map(plain_value, value)) if value.ndim else plain_value(value[()])
    # Where Python has no such time, NumPy gives a bare count of ticks.
    if not isinstance(plain := value.item(), int):
        return plain
    if pandas and value.dtype == "M8[ns]":
        return pandas.Timestamp(value)
    coarse = value.astype(f"{value.dtype.kind}8[us]")
    if np.datetime_data(value.dtype.str)[0] in "YM" or isinstance(plain := coarse.item(), int):
        raise DataError(f"Python has no counterpart of NumPy's {value}")
    if coarse.astype(value.dtype) != value:
        raise DataError("a NumPy time has a fraction of a microsecond")
    return plain


def _integers(values: list[int]) -> _Typed:
    least, most = min(values), max(values)
    for type_ in _INTEGERS:
        low, high = types.INTEGER_RANGES[type_.kind]
        if low <= least and most <= high:
            return type_, list(map(int, values))
    raise DataError("the integer does not fit HUGEINT")


def _decimals(values: list[Decimal | int]) -> _Typed:
    numbers = list(map(Decimal, values))
    if not all(number.is_finite() for number in numbers):
        return _doubles(list(numbers))
    scale = max(0, *(-int(number.as_tuple().exponent) for number in numbers))
    whole_digits = max(0, *(number.adjusted() + 1 for number in numbers))
    if whole_digits + scale > types.MAX_DECIMAL_DIGITS:
        raise DataError(f"the decimal has more than {types.MAX_DECIMAL_DIGITS} digits")
    # Through fractions, because arithmetic on decimals rounds to the context's precision.
    ratios = (number.as_integer_ratio() for number in numbers)
    precision = min(max(1, whole_digits) + scale, types.MAX_DECIMAL_DIGITS)
    return types.decimal(precision, scale), [top * 10**scale // bottom for top, bottom in ratios]


def _doubles(values: list[float | Decimal]) -> _Typed:
    try:
        doubles = list(map(float, values))
    except (OverflowError, ValueError):
        raise DataError("the number does not fit DOUBLE") from None
    for value, double in zip(values, doubles, strict=True):
        if value != double and double == double and Decimal(repr(double)) != value:
            raise DataError(f"{value} stands among floats, and DOUBLE would round it")
    return types.DOUBLE, doubles


def _strings(values: list[str]) -> _Typed:
    try:
        return types.VARCHAR, [value.encode().decode() for value in values]
    except UnicodeEncodeError:
        raise DataError("the string is not valid Unicode") from None


def _timestamps(values: list[dt.datetime]) -> _Typed:
    offsets = [value.utcoffset() for value in values]
    if len({offset is None for offset in offsets}) > 1:
        raise DataError("some datetimes have a time zone and some have none")
    ticks = [
        (dt.datetime.combine(value, value.time()) - _EPOCH - (offset or dt.timedelta()))
        // _MICROSECOND
        for value, offset in zip(values, offsets, strict=True)
    ]
    nanoseconds = [getattr(value, "nanosecond", 0) for value in values]  # of a pandas Timestamp
    if not any(nanoseconds):
        return (types.TIMESTAMP if offsets[0] is None else types.TIMESTAMPTZ), ticks
    type_ = types.TIMESTAMP_NS if offsets[0] is None else types.TIMESTAMPTZ_NS
    return type_, [t * 1000 + n for t, n in zip(ticks, nanoseconds, strict=True)]


def _dates(values: list[dt.date]) -> _Typed:
    if any(isinstance(value, dt.datetime) for value in values):
        raise DataError("some values are dates and some are datetimes")
    return types.DATE, [(value - _EPOCH.date()).days for value in values]


def _times(values: list[dt.time]) -> _Typed:
    clocks = [(dt.datetime.combine(_EPOCH, v, None) - _EPOCH) // _MICROSECOND for v in values]
    if not any(value.tzinfo for value in values):
        return types.TIME, clocks
    return types.TIMETZ, list(map(time_with_offset, clocks, map(_offset_seconds, values)))


def _offset_seconds(time: dt.time) -> int:
    offset = time.utcoffset()
    if offset is None or offset.microseconds:
        raise DataError(
            "each time needs a fixed offset of whole seconds, or else none may have one"
        )
    return int(offset.total_seconds())


def _intervals(values: list[dt.timedelta]) -> _Typed:
    if any(getattr(value, "nanoseconds", 0) for value in values):
        raise DataError("a timedelta has a fraction of a microsecond")
    return types.INTERVAL, [(0, v.days, v.seconds * 10**6 + v.microseconds) for v in values]


def _lists(values: list[Sequence[object]]) -> _Typed:
    type_, elements = typed_values([element for value in values for element in value])
    remaining = iter(elements)
    return types.list_of(type_), [tuple(islice(remaining, len(value))) for value in values]


def _dicts(values: list[Mapping[Any, object]]) -> _Typed:
    """A STRUCT if all have the same strings as keys, and otherwise a MAP."""
    names = list(values[0])
    are_alike = all(value.keys() == values[0].keys() for value in values)
    if names and are_alike and all(isinstance(name, str) for name in names):
        if len({name.lower() for name in names}) < len(names):
            raise DataError("two keys of the dict differ only in letter case")
        member_types, members = zip(
            *(typed_values([value[name] for value in values]) for name in names), strict=True
        )
        rows = list(zip(*members, strict=True))
        return types.struct_of(zip(names, member_types, strict=True)), rows
    key_list, keys = _lists([list(value) for value in values])
    item_list, items = _lists([list(value.values()) for value in values])
    if any(None in each for each in keys):
        raise DataError("the key of a map cannot be None")
    entries = [tuple(zip(*pair, strict=True)) for pair in zip(keys, items, strict=True)]
    return types.map_of(key_list.element, item_list.element), entries


# The first whose Python types cover all the values is taken.
_CONVERTERS: tuple[tuple[Any, Callable[[list[Any]], _Typed]], ...] = (
    (bool, lambda values: (types.BOOLEAN, values)),
    (int, _integers),
    (str, _strings),
    (Decimal | int, _decimals),
    (float | Decimal | int, _doubles),
    (bytes | bytearray | memoryview, lambda values: (types.BLOB, list(map(bytes, values)))),
    (dt.datetime, _timestamps),
    (dt.date, _dates),
    (dt.time, _times),
    (dt.timedelta, _intervals),
    (UUID, lambda values: (types.UUID, [value.int - types.UUID_BIAS for value in values])),
    (list | tuple, _lists),
    (Mapping, _dicts),
)
