"""Native blocks: counts of columns and rows, then each column's name, type and values.

Invariant: while a block is read, whatever is allocated has first been taken from its limit.
"""

from collections.abc import Iterator, Sequence
from struct import pack
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from olap._kernels.wire_bytes import code_strings, read_strings, write_strings
from olap.errors import DataError, NotSupportedError
from olap.formats.arrow_types import arrow_type
from olap.formats.buffers import array_of, validity_of, values_of
from olap.formats.native import values
from olap.formats.native.columns import ColumnOf, WireColumn, WireType, columns_like
from olap.formats.native.source import (
    BlockLimits,
    Bytes,
    OverLimit,
    Readable,
    Source,
    bytes_of,
    number_bytes,
    text_bytes,
    view_of,
)
from olap.formats.native.values import Flags
from olap.types import Kind

MOST_COLUMNS = 10_000
LONGEST_NAME = 1 << 20  # of a column or a type. An Enum's has all of its labels

_DICTIONARY_VERSION = 1
# Beside the width of a LowCardinality's indexes, in the word before its dictionary.
_HAS_OWN_KEYS, _IS_NEW = 1 << 9, 1 << 10


class Block(NamedTuple):
    columns: tuple[WireColumn, ...]
    batch: pa.RecordBatch

    @classmethod
    def of(cls, columns: Sequence[WireColumn], arrays: Sequence[pa.Array]) -> "Block":
        return cls(tuple(columns), pa.RecordBatch.from_arrays([*arrays], [c.name for c in columns]))


def encode_block(
    columns: Sequence[WireColumn], batch: pa.RecordBatch | None, *, says_dense: bool = False
) -> list[Bytes]:
    """Without a batch it has no rows. Later protocols say of each column that it is dense."""
    rows = 0 if batch is None else batch.num_rows
    parts: list[Bytes] = [number_bytes(len(columns)) + number_bytes(rows)]
    for place, column in enumerate(columns):
        parts.append(text_bytes(column.name) + text_bytes(str(column.wire)) + bytes(says_dense))
        if batch is not None and rows:
            parts.append(pack("<Q", _DICTIONARY_VERSION) * _dictionary_count(column.wire))
            with values.in_column(column):
                parts += _encoded(batch.column(place), column.wire)
    return parts


def _dictionary_count(wire: WireType) -> int:
    return (wire.name == "LowCardinality") + sum(map(_dictionary_count, wire.members))


def _encoded(array: pa.Array, wire: WireType) -> Iterator[Bytes]:
    values.check_array(array, wire)
    match wire.name:
        case "Nullable":
            yield values.null_flags(array)
            yield _plain(array, wire.bare)
        case "LowCardinality":
            yield from _with_dictionary(array, wire)
        case "Array" | "Map":
            offsets, elements = values.list_parts(array)
            yield bytes_of(offsets[1:].astype(np.uint64))
            members = elements.flatten() if wire.name == "Map" else [elements]
            for member, inner in zip(members, wire.members, strict=True):
                yield from _encoded(member, inner)
        case "Tuple":
            for member, inner in zip(array.flatten(), wire.members, strict=True):
                yield from _encoded(member, inner)
        case _:
            yield _plain(array, wire)


def _plain(array: pa.Array, wire: WireType) -> Bytes:
    if wire.name == "String":
        return view_of(write_strings(*values.string_parts(array)))
    return bytes_of(values.fixed_values(array, wire))


def _with_dictionary(array: pa.Array, wire: WireType) -> Iterator[Bytes]:
    """The first key stands for NULL, if the type has it."""
    if not len(array):
        return
    count, keys, codes = _coded(array, wire.bare)
    if wire.is_nullable:
        blank = 1 if wire.bare.name == "String" else values.layout_of(wire.bare).itemsize
        count, keys, codes = count + 1, bytes(blank) + keys, (codes + 1) * validity_of(array)
    power = next(power for power in range(3) if count <= 256 ** (2**power))
    yield pack("<QQ", _HAS_OWN_KEYS | _IS_NEW | power, count)
    yield keys
    yield pack("<Q", len(array))
    yield bytes_of(codes.astype(f"u{2**power}", copy=False))


def _coded(array: pa.Array, wire: WireType) -> tuple[int, bytes, NDArray[np.uint32]]:
    """The count of keys, their bytes, and each row's. ClickHouse expects the default key first."""
    if wire.name == "String":
        count, keys, codes = code_strings(*values.string_parts(array))
        return count, keys, np.frombuffer(codes, np.uint32)
    fixed = values.fixed_values(array, wire)
    # As bytes, or else -0.0 and 0.0 could be one key.
    coded = array_of(fixed, pa.binary(fixed.itemsize)).dictionary_encode()
    keys = bytes(fixed.itemsize) + values_of(coded.dictionary, fixed.dtype).tobytes()
    return 1 + len(coded.dictionary), keys, values_of(coded.indices, np.uint32) + np.uint32(1)


def read_blocks(
    file: Readable, limits: BlockLimits, expected: Sequence[WireColumn] = ()
) -> Iterator[Block]:
    """Those that have columns, to the end of the file."""
    source, column_of = Source.of(file), columns_like(expected)
    while not source.at_end():
        if (block := read_block(source, limits, column_of)).columns:
            yield block


def read_block(
    source: Source, limits: BlockLimits, column_of: ColumnOf, *, says_dense: bool = False
) -> Block:
    count, rows = column_count(source), source.number()
    if rows > limits.rows:
        raise OverLimit(f"a block has {rows} rows, and the limit is {limits.rows}")
    if rows and not count:
        raise DataError("a block has rows but no columns")
    decoder = _Decoder(source, limits.bytes)
    columns, arrays = [], []
    for _ in range(count):
        name, spelling = decoder.name("the name of a column"), decoder.name("the name of a type")
        columns.append(column_of(name, spelling))
        if says_dense and source.byte():
            raise NotSupportedError(f'column "{name}" is sparse, which is not supported')
        with values.in_column(columns[-1]):
            arrays.append(decoder.column(columns[-1].wire, rows))
    return Block.of(columns, arrays)


def column_count(source: Source) -> int:
    if (count := source.number()) > MOST_COLUMNS:
        raise OverLimit(f"there are {count} columns, and the limit is {MOST_COLUMNS}")
    return count


class _Decoder:
    def __init__(self, source: Source, most_bytes: int) -> None:
        self._source = source
        self._limit = self._room = min(most_bytes, 2**31 - 1)

    def name(self, what: str) -> str:
        name = self._source.text(what, LONGEST_NAME)
        self._spend(len(name))
        return name

    def column(self, wire: WireType, rows: int) -> pa.Array:
        for _ in range(_dictionary_count(wire) if rows else 0):
            if self._source.word() != _DICTIONARY_VERSION:
                raise DataError("a LowCardinality is of an unknown version")
        return self._array(wire, rows)

    def _spend(self, size: int) -> None:
        if size > self._room:
            raise OverLimit(f"the block is larger than the limit of {self._limit} bytes")
        self._room -= size

    def _take(self, size: int) -> memoryview:
        self._spend(size)
        return self._source.take(size)

    def _array(self, wire: WireType, count: int) -> pa.Array:
        match wire.name:
            case "Nullable":
                return self._plain(wire.bare, count, values.valid_flags(self._take(count)))
            case "LowCardinality" if count:
                return self._from_dictionary(wire, count)
            case "LowCardinality":
                return self._plain(wire.bare, 0, None)
            case "Array" | "Map":
                offsets = self._offsets(count)
                members = [self._array(each, int(offsets[-1])) for each in wire.members]
                return values.list_array(offsets, members, wire)
            case "Tuple":
                return values.tuple_array([self._array(m, count) for m in wire.members], wire)
        return self._plain(wire, count, None)

    def _offsets(self, count: int) -> values.Offsets:
        ends = np.frombuffer(self._take(8 * count), np.uint64)
        if (ends[1:] < ends[:-1]).any():
            raise DataError("an Array ends before it begins")
        if count and ends[-1] > self._room:
            self._spend(int(ends[-1]))
        offsets = np.zeros(count + 1, np.int32)
        offsets[1:] = ends
        return offsets

    def _plain(self, wire: WireType, count: int, valid: Flags | None) -> pa.Array:
        if wire.name == "String":
            return values.string_array(*self._strings(count), wire, valid)
        width = values.layout_of(wire).itemsize
        self._spend(count * max(0, _held_width(wire) - width))
        return values.fixed_array(self._take(count * width), wire, valid)

    def _strings(self, count: int) -> tuple[values.Offsets, Bytes]:
        """The kernel takes all that a chunk holds whole. This takes the one that straddles two."""
        self._spend(4 * count)
        source, offsets, done = self._source, np.zeros(count + 1, np.int32), 0
        texts: list[Bytes] = []
        while done < count:
            taken, size, text = read_strings(source.held, offsets[done:])
            self._spend(len(text))
            source.skip(size)
            texts.append(text)
            done += taken
            if done < count:
                texts.append(self._take(source.number()))
                done += 1
                offsets[done] = int(offsets[done - 1]) + len(texts[-1])
        return offsets, texts[0] if len(texts) == 1 else b"".join(texts)

    def _from_dictionary(self, wire: WireType, count: int) -> pa.Array:
        form, key_count = self._source.word(), self._source.word()
        if form & ~(_IS_NEW | 3) != _HAS_OWN_KEYS:
            raise DataError("a LowCardinality does not come with its own dictionary")
        self._spend(key_count)
        keys = self._plain(wire.bare, key_count, _all_but_first(key_count, wire))
        if self._source.word() != count:
            raise DataError("a LowCardinality has the wrong number of values")
        width = 2 ** (form & 3)
        indexes = np.frombuffer(self._take(count * width), f"u{width}")
        if indexes.max() >= key_count:
            raise DataError("a LowCardinality has an index past the end of its dictionary")
        self._spend(count * _held_width(wire.bare))
        if wire.type.kind in (Kind.VARCHAR, Kind.BLOB):
            lengths = np.diff(values.string_parts(keys)[0])
            self._spend(int(lengths[indexes].sum(dtype=np.int64)))
        return keys.take(array_of(indexes, pa.type_for_alias(f"uint{8 * width}")))


def _all_but_first(count: int, wire: WireType) -> Flags | None:
    if not wire.is_nullable:
        return None
    valid = np.ones(count, bool)
    valid[:1] = False
    return valid


def _held_width(wire: WireType) -> int:
    """Of a value in Arrow, without the text of a string."""
    if wire.type.kind in (Kind.VARCHAR, Kind.BLOB):
        return 4
    return max(1, int(arrow_type(wire.type).bit_width) // 8)
