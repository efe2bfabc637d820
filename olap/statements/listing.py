"""Small tables that the engine makes of its own state, such as the list of its tables."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import accumulate
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa

from olap.formats.arrow_types import arrow_type
from olap.formats.buffers import array_of, bitmap_of, strings_of
from olap.formats.frame import Frame
from olap.types import BOOLEAN, VARCHAR, Field, Kind, Type

Row: TypeAlias = tuple[Any, ...]


class Listing(Frame):
    """It is true of the snapshot that it was made from, and of no later one."""

    @classmethod
    def of(cls, name: str, types: Mapping[str, Type], given: Iterable[Row]) -> "Listing":
        rows = list(given)
        fields = tuple(Field(*each) for each in types.items())

        def load(column: int) -> pa.ChunkedArray:
            return pa.chunked_array([_array([row[column] for row in rows], fields[column].type)])

        return cls(name, fields, len(rows), load)


def typed(type_: Type, names: str) -> dict[str, Type]:
    return dict.fromkeys(names.split(), type_)


def _array(values: Sequence[Any], type_: Type) -> pa.Array:
    """Of strings, integers or booleans, or of lists of those."""
    if type_ == VARCHAR:
        return strings_of(values)
    valid = np.array([value is not None for value in values], bool)
    if type_ == BOOLEAN:
        buffers = [bitmap_of(valid), bitmap_of(np.array(values, bool))]
        return pa.Array.from_buffers(pa.bool_(), len(values), buffers)
    if type_.kind is Kind.LIST:
        offsets = np.array([0, *accumulate(map(len, values))], np.int32)
        elements = _array([element for value in values for element in value], type_.element)
        return pa.ListArray.from_arrays(array_of(offsets, pa.int32()), elements)
    numbers = np.array([value or 0 for value in values], type_.physical.value)
    return array_of(numbers, arrow_type(type_), valid)
