"""RowBinary: the values of one row after another. A kernel turns columns into rows and back."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from enum import Enum, IntEnum, auto
from typing import Any, NamedTuple

import pyarrow as pa

from olap._kernels.wire_bytes import RowGatherer, write_rows
from olap.errors import DataError
from olap.formats.native import values
from olap.formats.native.blocks import LONGEST_NAME, Block, column_count
from olap.formats.native.columns import WireColumn, WireType, columns_like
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

_BATCH_ROWS = 1 << 16


class Header(Enum):
    NONE = auto()
    NAMES = auto()
    NAMES_AND_TYPES = auto()


class _Shape(IntEnum):
    """`include/wire_values.h` lists the same in the same order."""

    FIXED = 0
    STRING = 1
    NULLABLE = 2
    ARRAY = 3
    TUPLE = 4


class _Layout(NamedTuple):
    """A column as the kernels see it."""

    shape: _Shape
    members: tuple[_Layout, ...] = ()
    width: int = 0
    data: Bytes = b""
    offsets: Any = memoryview(bytes(4)).cast("i")


def encode_header(columns: Sequence[WireColumn], header: Header) -> bytes:
    if header is Header.NONE:
        return b""
    texts = [column.name for column in columns]
    if header is Header.NAMES_AND_TYPES:
        texts += [str(column.wire) for column in columns]
    return number_bytes(len(columns)) + b"".join(map(text_bytes, texts))


def encode_rows(columns: Sequence[WireColumn], batch: pa.RecordBatch) -> Bytes:
    layouts = []
    for column, array in zip(columns, batch.columns, strict=True):
        with values.in_column(column):
            layouts.append(_laid_out(array, column.wire))
    return view_of(write_rows(_Layout(_Shape.TUPLE, tuple(layouts)), batch.num_rows))


def _laid_out(array: pa.Array, wire: WireType) -> _Layout:
    values.check_array(array, wire)
    if wire.is_nullable:
        return _Layout(_Shape.NULLABLE, (_flat(array, wire.bare),), data=values.null_flags(array))
    if wire.name == "Tuple":
        return _Layout(_Shape.TUPLE, tuple(map(_laid_out, array.flatten(), wire.members)))
    if wire.name not in ("Array", "Map"):
        return _flat(array, wire.bare)
    offsets, elements = values.list_parts(array)
    members = elements.flatten() if wire.name == "Map" else [elements]
    entry = _Layout(_Shape.TUPLE, tuple(map(_laid_out, members, wire.members)))
    return _Layout(_Shape.ARRAY, (entry,), offsets=offsets)


def _flat(array: pa.Array, wire: WireType) -> _Layout:
    if wire.name == "String":
        offsets, text = values.string_parts(array)
        own = text[offsets[0] : offsets[-1]]
        return _Layout(_Shape.STRING, data=own, offsets=offsets - offsets[0])
    fixed = values.fixed_values(array, wire)
    return _Layout(_Shape.FIXED, width=fixed.itemsize, data=bytes_of(fixed))


def read_rows(
    file: Readable, limits: BlockLimits, expected: Sequence[WireColumn], header: Header
) -> Iterator[Block]:
    """The columns are those that the header names, or without one those that are expected."""
    source = Source.of(file)
    if source.at_end():
        return
    columns = _read_header(source, limits, expected, header)
    if not columns:
        raise DataError("the rows have no columns")
    empty = _Layout(_Shape.TUPLE, tuple([_empty(column.wire) for column in columns]))
    while not source.at_end():
        gatherer = RowGatherer(empty, min(limits.rows, _BATCH_ROWS), limits.bytes)
        _gather(gatherer, source, limits)
        arrays = []
        for column, layout in zip(columns, gatherer.finish().members, strict=True):
            with values.in_column(column):
                arrays.append(_array(layout, column.wire))
        yield Block.of(columns, arrays)


def _read_header(
    source: Source, limits: BlockLimits, expected: Sequence[WireColumn], header: Header
) -> Sequence[WireColumn]:
    if header is Header.NONE:
        return expected
    count, room, texts = column_count(source), limits.bytes, []
    for _ in range(count * (2 if header is Header.NAMES_AND_TYPES else 1)):
        texts.append(source.text("a name in the header", min(room, LONGEST_NAME)))
        room -= len(texts[-1])
    names, known = texts[:count], {column.name: column for column in expected}
    if header is Header.NAMES_AND_TYPES:
        return list(map(columns_like(expected), names, texts[count:]))
    for name in names:
        if name not in known:
            raise DataError(f'the header names a column "{name}", which is not expected')
    return [known[name] for name in names]


def _gather(gatherer: RowGatherer, source: Source, limits: BlockLimits) -> None:
    while not gatherer.is_full and not source.at_end():
        source.skip(gatherer.add(source.held))
        if source.held and not gatherer.is_full:
            source.hold_more()
    if not gatherer.rows:
        raise OverLimit(f"a row is larger than the limit of {limits.bytes} bytes")


def _empty(wire: WireType) -> _Layout:
    if wire.is_nullable:
        return _Layout(_Shape.NULLABLE, (_empty(wire.bare),))
    wire = wire.bare
    if wire.members:
        members = _Layout(_Shape.TUPLE, tuple(map(_empty, wire.members)))
        return members if wire.name == "Tuple" else _Layout(_Shape.ARRAY, (members,))
    if wire.name == "String":
        return _Layout(_Shape.STRING)
    return _Layout(_Shape.FIXED, width=values.layout_of(wire).itemsize)


def _array(layout: _Layout, wire: WireType, valid: values.Flags | None = None) -> pa.Array:
    match layout.shape:
        case _Shape.NULLABLE:
            return _array(layout.members[0], wire, values.valid_flags(layout.data))
        case _Shape.TUPLE:
            return values.tuple_array(list(map(_array, layout.members, wire.members)), wire)
        case _Shape.ARRAY:
            members = list(map(_array, layout.members[0].members, wire.members))
            return values.list_array(layout.offsets, members, wire)
        case _Shape.STRING:
            return values.string_array(layout.offsets, layout.data, wire.bare, valid)
    return values.fixed_array(layout.data, wire.bare, valid)
