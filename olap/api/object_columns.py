"""A column of Python objects, under the one SQL type that holds them all.

Invariant: every value has a say in the type, at any depth, and none is cut down to fit it. pyarrow
takes the type of the first object, so it is handed only objects that are all of one class.
"""

import datetime as dt
import sys
from collections.abc import Mapping, Sequence
from decimal import Decimal
from itertools import chain
from types import NoneType
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from olap import types
from olap.api.columns import Column
from olap.api.parameters import plain_value, typed_values
from olap.errors import DataError
from olap.formats.arrow_types import arrow_type, sql_type
from olap.formats.buffers import INTERVAL_LAYOUT, array_of, bitmap_of
from olap.types import Kind, Physical, Type

_Typed: TypeAlias = tuple[Type, pa.Array]

_LISTS = (list, tuple, set, frozenset)
_MOST_FIELDS = 200  # dicts with more keys among them are a MAP
# The sets of classes that pyarrow converts exactly or not at all.
_ARROW_TYPES: dict[frozenset[type], pa.DataType | None] = {
    frozenset([str]): pa.large_string(),
    frozenset([bytes]): pa.large_binary(),
    frozenset([bool]): pa.bool_(),
    frozenset([int]): pa.int64(),
    frozenset([float]): pa.float64(),
    frozenset([int, float]): pa.float64(),
    frozenset([dt.date]): pa.date32(),
    frozenset([Decimal]): None,
    frozenset([pa.MonthDayNano]): pa.month_day_nano_interval(),
}


def object_column(objects: NDArray[Any]) -> Column:
    """As in pandas, NaN and NaT are NULL. Inside a list or a dict of numbers, NaN is a number."""
    classes = set(map(type, objects))
    if classes - {NoneType} == {str}:
        return Column(types.VARCHAR, lambda: pa.array(objects, pa.string()))
    type_, array = _typed(_without_nan(_plain(objects.tolist())))
    return Column(type_, lambda: array)


def _plain(values: list[Any]) -> list[Any]:
    classes = set(map(type, values))
    if any(each.__module__.startswith(("numpy", "pandas")) for each in classes):
        return list(map(plain_value, values))
    return values


def _without_nan(values: list[Any]) -> list[Any]:
    if {float, Decimal}.isdisjoint(map(type, values)):
        return values
    return [None if isinstance(v, float | Decimal) and v != v else v for v in values]


def _members(values: list[Any]) -> _Typed:
    values = _plain(values)
    are_numbers = set(map(type, values)) <= {NoneType, int, float}
    return _typed(values if are_numbers else _without_nan(values))


def _typed(values: list[Any]) -> _Typed:
    classes = frozenset(map(type, values)) - {NoneType}
    if not classes:
        return types.NULL, pa.nulls(len(values), arrow_type(types.NULL))
    if (array := _converted_at_once(values, classes)) is not None:
        return sql_type(array.type), array
    if all(issubclass(each, _LISTS) for each in classes):
        return _lists(values)
    if all(issubclass(each, Mapping) for each in classes):
        return _dicts(values)
    if bool in classes and len(classes) > 1:
        raise DataError("it has booleans among other values")
    type_, physical = typed_values(values)
    if type_ == types.INTEGER:
        type_ = types.BIGINT
    return type_, _from_physical(physical, type_)


def _converted_at_once(values: list[Any], classes: frozenset[type]) -> pa.Array | None:
    if classes == {dt.datetime} and not any(value and value.tzinfo for value in values):
        return pa.array(values, pa.timestamp("us"))
    pandas = sys.modules.get("pandas")
    if pandas and classes == {pandas.DateOffset} and all(map(_is_length, filter(None, values))):
        return pa.array(values, pa.month_day_nano_interval())
    if classes not in _ARROW_TYPES:
        return None
    try:
        array = pa.array(values, _ARROW_TYPES[classes])
    except (pa.ArrowException, OverflowError, TypeError):
        return None
    return None if pa.types.is_decimal256(array.type) else array


def _is_length(offset: Any) -> bool:
    """`DateOffset(day=1)` goes to a day of the month, where `days=1` adds one."""
    units = offset.kwds
    return bool(units and offset.n == 1 and all(unit.endswith("s") for unit in units))


def _from_physical(values: Sequence[Any], type_: Type) -> pa.Array:
    arrow, valid = arrow_type(type_), _validity(values)
    if type_.physical is Physical.STRING:
        return pa.array(values, pa.large_string() if type_ == types.VARCHAR else pa.large_binary())
    if pa.types.is_decimal(arrow):
        wide = b"".join([(value or 0).to_bytes(16, "little", signed=True) for value in values])
        return array_of(np.frombuffer(wide, "V16"), arrow, valid)
    if type_.kind is Kind.INTERVAL:
        parts = [(0, 0, 0) if each is None else (*each[:2], each[2] * 1000) for each in values]
        return array_of(np.array(parts, INTERVAL_LAYOUT), arrow, valid)
    slots = [0 if value is None else value for value in values]
    return array_of(np.array(slots, type_.physical.value), arrow, valid)


def _validity(values: Sequence[Any]) -> NDArray[np.bool_]:
    return np.array([value is not None for value in values], bool)


def _lists(values: list[Any]) -> _Typed:
    type_, elements = _members(list(chain.from_iterable(filter(None, values))))
    return types.list_of(type_), _spans(values, elements)


def _spans(values: list[Any], elements: pa.Array) -> pa.Array:
    offsets = np.cumsum([0, *[len(value or ()) for value in values]], dtype=np.int64)
    buffers = [bitmap_of(_validity(values)), pa.py_buffer(offsets)]
    arrow = pa.large_list(elements.type)
    return pa.Array.from_buffers(arrow, len(values), buffers, children=[elements])


def _dicts(values: list[Any]) -> _Typed:
    """A STRUCT of all the keys, if those can be the names of its fields. Otherwise a MAP."""
    names = list(dict.fromkeys(chain.from_iterable(filter(None, values))))
    lowered = {name.lower() for name in names if isinstance(name, str) and name}
    if not names or len(lowered) < len(names) or _are_data(names, values):
        return _maps(values)
    typed = [_members([value.get(name) if value else None for value in values]) for name in names]
    members = [array for _, array in typed]
    arrow = pa.struct(zip(names, [each.type for each in members], strict=True))
    buffers = [bitmap_of(_validity(values))]
    array = pa.Array.from_buffers(arrow, len(values), buffers, children=members)
    return types.struct_of(zip(names, [type_ for type_, _ in typed], strict=True)), array


def _are_data(names: list[Any], values: list[Any]) -> bool:
    return len(names) > max(_MOST_FIELDS, 2 * max(map(len, filter(None, values))))


def _maps(values: list[Any]) -> _Typed:
    present = list(filter(None, values))
    key_type, keys = _members(list(chain.from_iterable(present)))
    item_type, items = _members([item for value in present for item in value.values()])
    if keys.null_count:
        raise DataError("the key of a map cannot be None")
    arrow = pa.map_(keys.type, items.type)
    entries = pa.StructArray.from_arrays([keys, items], fields=list(arrow.field(0).type))
    offsets = np.cumsum([0, *[len(value or ()) for value in values]], dtype=np.int32)
    buffers = [bitmap_of(_validity(values)), pa.py_buffer(offsets)]
    array = pa.Array.from_buffers(arrow, len(values), buffers, children=[entries])
    return types.map_of(key_type, item_type), array
