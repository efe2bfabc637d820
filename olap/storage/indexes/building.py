"""The indexes that a part gets as it is written, each as one of its sections.

Invariant: the bytes are a stored format, described in `docs/indexes.md`. Leaving a section out is
always allowed: the part is then not pruned by that index.
"""

import math
import struct
from abc import ABC, abstractmethod
from collections.abc import Iterable
from itertools import takewhile
from typing import Protocol

import numpy as np
import pyarrow as pa

from olap._kernels.bloom_filters import hash_values, make_filter
from olap.storage.indexes.values import (
    Packed,
    has_exact_ranks,
    has_ordinals,
    pack,
    plain,
    write_list,
)
from olap.storage.schema import ColumnSchema, SkipIndex, TableSchema

SKIP_HEADER = struct.Struct("<II")  # granules to an entry, and entries
PROBES = struct.Struct("<I")
TOO_MANY = -1  # in place of the size of a set

_DEFAULT_SET_SIZE = 100
_DEFAULT_FALSE_POSITIVES = 0.025
_MOST_PROBES = 20
_LARGEST_FILTER = 1 << 29  # bytes


class IndexBuilder(Protocol):
    """Sees each granule of one column, in order, and makes one of the part's sections."""

    @property
    def column(self) -> int: ...

    @property
    def section(self) -> str: ...

    def add(self, granule: pa.Array) -> None: ...

    def finish(self) -> bytes: ...


def key_section(column: ColumnSchema) -> str:
    return f"key.{column.id}"


def partition_section(column: ColumnSchema) -> str:
    return f"partition.{column.id}"


def skip_section(index: SkipIndex) -> str:
    return f"{index.kind}.{index.id}"


def indexed_key(schema: TableSchema) -> list[ColumnSchema]:
    """The columns of the primary key, up to the first whose values an index cannot hold."""
    columns = map(schema.column, schema.order_by[: schema.primary_key_length])
    return list(takewhile(lambda column: has_ordinals(column.type), columns))


def skip_indexes(schema: TableSchema) -> list[SkipIndex]:
    """The table's own, and a minmax for each column of a unique key whose marks are rough."""
    covered = {*schema.order_by[:1], *(i.column for i in schema.indexes if i.kind == "minmax")}
    columns = map(
        schema.column, sorted({id_ for key in schema.unique_keys for id_ in key} - covered)
    )
    return list(schema.indexes) + [
        SkipIndex(column.id, column.name, column.id, "minmax")
        for column in columns
        if _needs_values(column)
    ]


def index_builders(schema: TableSchema) -> list[IndexBuilder]:
    builders: list[IndexBuilder] = [_KeyBuilder(column) for column in indexed_key(schema)]
    for column in map(schema.column, schema.partition_by):
        if _needs_values(column):
            builders.append(_PartitionBuilder(column))
    for index in skip_indexes(schema):
        column = schema.column(index.column)
        if _needs_values(column) if index.kind == "minmax" else has_ordinals(column.type):
            builders.append(_SKIP_BUILDERS[index.kind](index, column))
    return builders


def _needs_values(column: ColumnSchema) -> bool:
    """Whether a range of the column is worth storing, beside what its marks say."""
    return has_ordinals(column.type) and not has_exact_ranks(column.type)


class _KeyBuilder:
    """The value at the first row of each granule, and at the last row of all."""

    def __init__(self, column: ColumnSchema) -> None:
        self.column, self.section, self._type = column.id, key_section(column), column.type
        self._firsts: list[Packed] = []
        self._latest: pa.Array = None

    def add(self, granule: pa.Array) -> None:
        self._firsts.append(pack(granule.slice(0, 1), self._type))
        self._latest = granule

    def finish(self) -> bytes:
        rows = len(self._latest)
        last = self._firsts[-1] if rows == 1 else pack(self._latest.slice(rows - 1), self._type)
        return write_list([*self._firsts, last])


class _PartitionBuilder:
    """The one value that a column of the partition key has in a part."""

    def __init__(self, column: ColumnSchema) -> None:
        self.column, self.section, self._type = column.id, partition_section(column), column.type
        self._stored = b""

    def add(self, granule: pa.Array) -> None:
        self._stored = self._stored or write_list([pack(granule.slice(0, 1), self._type)])

    def finish(self) -> bytes:
        return self._stored


class _SkipBuilder(ABC):
    """Makes an entry of each run of `granularity` granules."""

    def __init__(self, index: SkipIndex, column: ColumnSchema) -> None:
        self.column, self.section, self._type = column.id, skip_section(index), column.type
        self._granularity = min(index.granularity, 2**32 - 1)
        self._waiting = self._entries = 0

    def add(self, granule: pa.Array) -> None:
        self._gather(plain(granule, self._type))
        self._waiting += 1
        if self._waiting == self._granularity:
            self._close()

    def finish(self) -> bytes:
        if self._waiting:
            self._close()
        return SKIP_HEADER.pack(self._granularity, self._entries) + self._body()

    def _close(self) -> None:
        self._end_entry()
        self._waiting = 0
        self._entries += 1

    @abstractmethod
    def _gather(self, granule: pa.Array) -> None: ...

    @abstractmethod
    def _end_entry(self) -> None: ...

    @abstractmethod
    def _body(self) -> bytes: ...


class _MinMaxBuilder(_SkipBuilder):
    def __init__(self, index: SkipIndex, column: ColumnSchema) -> None:
        super().__init__(index, column)
        self._candidates: list[pa.Array] = []
        self._ends: list[Packed] = []

    def _gather(self, granule: pa.Array) -> None:
        self._candidates.append(extremes(granule))

    def _end_entry(self) -> None:
        self._ends.append(pack(extremes(pa.concat_arrays(self._candidates)), self._type))
        self._candidates.clear()

    def _body(self) -> bytes:
        return write_list(self._ends)


def extremes(values: pa.Array | pa.ChunkedArray) -> pa.Array:
    """The least and the greatest value, or two NULLs."""
    from pyarrow import compute  # slow to import, and few tables need it

    found = compute.min_max(values)
    return pa.concat_arrays([pa.repeat(found["min"], 1), pa.repeat(found["max"], 1)])


class _SetBuilder(_SkipBuilder):
    def __init__(self, index: SkipIndex, column: ColumnSchema) -> None:
        super().__init__(index, column)
        most = _DEFAULT_SET_SIZE if index.parameter is None else index.parameter
        self._most = most or math.inf
        self._candidates: list[pa.Array] = []
        self._sizes: list[int] = []
        self._members: list[Packed] = []

    def _gather(self, granule: pa.Array) -> None:
        if not self._has_overflowed():
            self._candidates.append(granule.unique())

    def _has_overflowed(self) -> bool:
        return bool(self._candidates) and len(self._candidates[-1]) > self._most

    def _end_entry(self) -> None:
        if len(self._candidates) > 1 and not self._has_overflowed():
            self._candidates = [pa.concat_arrays(self._candidates).unique()]
        if self._has_overflowed():
            self._sizes.append(TOO_MANY)
        else:
            self._sizes.append(len(self._candidates[0]))
            self._members.append(pack(self._candidates[0], self._type))
        self._candidates.clear()

    def _body(self) -> bytes:
        return _int32s(self._sizes) + write_list(self._members)


class _BloomBuilder(_SkipBuilder):
    def __init__(self, index: SkipIndex, column: ColumnSchema) -> None:
        super().__init__(index, column)
        rate = _DEFAULT_FALSE_POSITIVES if index.parameter is None else index.parameter
        self._probes = min(max(round(-math.log2(rate)), 1), _MOST_PROBES)
        # At this size, the share of set bits to the power of `probes` is the rate.
        self._bits_per_value = -self._probes / math.log1p(-(rate ** (1 / self._probes)))
        self._hashes: list[np.typing.NDArray[np.uint64]] = []
        self._filters: list[bytes] = []

    def _gather(self, granule: pa.Array) -> None:
        packed = pack(granule.drop_null() if granule.null_count else granule, self._type)
        self._hashes.append(hash_values(packed.data, packed.ends))

    def _end_entry(self) -> None:
        hashes = np.sort(np.concatenate(self._hashes))
        distinct = np.concatenate([hashes[:1], hashes[1:][hashes[1:] != hashes[:-1]]])
        size = min(8 * math.ceil(len(distinct) * self._bits_per_value / 64), _LARGEST_FILTER)
        self._filters.append(make_filter(distinct, size, self._probes))
        self._hashes.clear()

    def _body(self) -> bytes:
        sizes = _int32s(map(len, self._filters))
        return b"".join([PROBES.pack(self._probes), sizes, *self._filters])


def _int32s(numbers: Iterable[int]) -> bytes:
    return np.fromiter(numbers, "<i4").tobytes()


_SKIP_BUILDERS: dict[str, type[_MinMaxBuilder | _SetBuilder | _BloomBuilder]] = {
    "minmax": _MinMaxBuilder,
    "set": _SetBuilder,
    "bloom_filter": _BloomBuilder,
}
