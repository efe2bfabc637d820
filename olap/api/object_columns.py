"""A column of Python objects, under the one SQL type that holds them all.

Invariant: every value has a say in the type, at any depth, and none is cut down to fit it. pyarrow
takes the type of the first object, so it is handed only objects that are all of one class.
"""

import datetime as dt
import sys
from collections.abc import Iterable, Mapping, Sequence
from decimal import Decimal
from itertools import chain
from types import NoneType
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from olap import types
from olap.api.columns import CONVERSION_ERRORS, Column
from olap.api.parameters import plain_value, typed_values
from olap.errors import DataError
from olap.formats.arrow_types import arrow_type, sql_type
from olap.formats.buffers import INTERVAL_LAYOUT, array_of, bitmap_of
from olap.types import Kind, Physical, Type

_Typed: TypeAlias = tuple[Type, pa.Array]
_Objects: TypeAlias = tuple[list[Any], set[type]]  # with their classes, but None's

_LISTS = (list, tuple, set, frozenset)
_MOST_FIELDS = 200  # dicts with more keys among them are a MAP
# Objects of these classes, not mixed, are converted by pyarrow exactly or not at all.
_SIMPLE = (str, bytes, bool, int, float, Decimal, dt.date, dt.timedelta, pa.MonthDayNano)
# It also refuses to turn a float among these into anything but NULL or an equal number.
_SAFE_BESIDE_FLOATS = {str, bytes, bool, int, Decimal}


def object_column(objects: NDArray[Any]) -> Column:
    """As in pandas, NaN and NaT are NULL. Inside a list or a dict of numbers, NaN is a number."""
    classes = _classes(objects)
    if classes == {str}:
        return Column(types.VARCHAR, lambda: pa.array(objects, pa.string()))
    if len(others := classes - {float}) == 1 and others <= _SAFE_BESIDE_FLOATS:
        array = _if_it_fits(objects, from_pandas=True)
        if array is not None and (bool not in classes or array.type == pa.bool_()):
            return Column.of_arrow(array)
    type_, array = _typed(*_without_nan(*_plain(objects.tolist(), classes)))
    return Column(type_, lambda: array)


def _classes(values: Iterable[object]) -> set[type]:
    return set(map(type, values)) - {NoneType}


def _plain(values: list[Any], classes: set[type]) -> _Objects:
    """With NumPy's and pandas' scalars as Python's."""
    foreign = {each for each in classes if each.__module__.startswith(("numpy", "pandas"))}
    if not foreign - {np.ndarray}:
        return values, classes
    values = [plain_value(value) if type(value) in foreign else value for value in values]
    return values, _classes(values)


def _without_nan(values: list[Any], classes: set[type]) -> _Objects:
    if not (numbers := classes & {float, Decimal}):
        return values, classes
    values = [None if type(value) in numbers and value != value else value for value in values]
    return values, _classes(values)


def _members(values: list[Any]) -> _Typed:
    plain = _plain(values, _classes(values))
    return _typed(*(plain if plain[1] <= {int, float} else _without_nan(*plain)))


def _typed(values: list[Any], classes: set[type]) -> _Typed:
    if not classes:
        return types.NULL, pa.nulls(len(values), arrow_type(types.NULL))
    if _suits_pyarrow(values, classes) and (array := _if_it_fits(values)) is not None:
        return sql_type(array.type), array
    if np.ndarray in classes:
        return _members([plain_value(value) for value in values])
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


def _suits_pyarrow(values: list[Any], classes: set[type]) -> bool:
    if len(classes) > 1:
        return classes == {int, float}
    (only,) = classes
    present = (value for value in values if value is not None)
    if only is dt.datetime:
        return len({value.tzinfo is None for value in present}) == 1
    if only is np.ndarray:
        (dtype, dimensions), *others = {(value.dtype, value.ndim) for value in present}
        return not others and dimensions == 1 and dtype.kind in "biuf" and dtype.isnative
    if only is getattr(sys.modules.get("pandas"), "DateOffset", None):
        return all(map(_is_length, present))
    return only in _SIMPLE


def _if_it_fits(values: Iterable[Any], **options: bool) -> pa.Array | None:
    try:
        array = pa.array(values, **options)
        sql_type(array.type)
    except CONVERSION_ERRORS:
        return None
    # Over 2 GiB of text comes in chunks.
    return array if isinstance(array, pa.Array) else None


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
