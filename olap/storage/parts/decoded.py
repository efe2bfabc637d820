"""Keep what was decoded from parts' indexes, for as long as each part and within the memory limit.

Invariant: nothing kept here refers to a part or to its files, so it holds neither in place.
"""

import sys
from collections.abc import Callable, Hashable
from contextlib import suppress
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

import numpy as np

from olap._kernels.block_cache import Reservation
from olap._kernels.memory import Budget
from olap.errors import OperationalError

_T = TypeVar("_T")

_SHARE = 8  # of the memory limit. Unlike blocks, indexes do not give way to a query.


class DecodedIndexes:
    """Once its share is full, all is dropped, to be read again when it is needed."""

    def __init__(self, budget: Budget) -> None:
        self._budget = budget
        self._parts: WeakKeyDictionary[object, dict[Hashable, tuple[Any, Reservation]]]
        self._parts, self._bytes = WeakKeyDictionary(), 0

    def get(self, part: object, key: Hashable, make: Callable[[], _T]) -> _T:
        if known := self._parts.get(part, {}).get(key):
            found: _T = known[0]
            return found
        made = make()
        size, room = _size_of(made), self._budget.limit // _SHARE
        if size <= room:
            if self._bytes + size > room:
                self._parts, self._bytes = WeakKeyDictionary(), 0
            with suppress(OperationalError):  # queries have the memory, so it is not kept
                self._parts.setdefault(part, {})[key] = made, Reservation(self._budget, size)
                self._bytes += size
        return made


def _size_of(value: object) -> int:
    match value:
        case np.ndarray() | memoryview():
            return value.nbytes
        case list():  # of plain values
            return sys.getsizeof(value) + sum(map(sys.getsizeof, value))
        case tuple():
            return sum(map(_size_of, value))
        case dict():
            return sum(map(_size_of, value.values()))
    return _size_of(vars(value)) if hasattr(value, "__dict__") else sys.getsizeof(value)
