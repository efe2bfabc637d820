"""Read and write Native and RowBinary."""

from collections.abc import Iterator
from itertools import chain
from typing import BinaryIO

import pyarrow as pa

from olap.errors import DataError
from olap.formats.native.blocks import Block, encode_block, read_blocks
from olap.formats.native.row_binary import Header, encode_header, encode_rows, read_rows
from olap.formats.native.source import BlockLimits
from olap.server.http.formats.interface import Heading, Incoming, Options, Result, Wanted

# A client that names a revision gets this before each block: no overflow, and no bucket.
_BLOCK_INFO = b"\x01\x00\x02\xff\xff\xff\xff\x00"
_REVISION_THAT_SAYS_DENSE = 54454


def write_native(result: Result, file: BinaryIO, options: Options) -> None:
    """A result without rows has an empty block, which tells its columns."""
    says_dense = options.revision >= _REVISION_THAT_SAYS_DENSE
    for batch in chain([next(result.batches, None)], result.batches):
        file.write(_BLOCK_INFO * bool(options.revision))
        file.writelines(encode_block(result.columns, batch, says_dense=says_dense))


def write_row_binary(result: Result, file: BinaryIO, options: Options, *, heading: Heading) -> None:
    file.write(encode_header(result.columns, Header[heading.name]))
    for batch in result.batches:
        file.write(encode_rows(result.columns, batch))


def read_native(stream: BinaryIO, wanted: Wanted, options: Options) -> Incoming:
    limits = BlockLimits(options.block_rows, options.block_bytes)
    return _incoming(read_blocks(stream, limits, wanted.columns), wanted)


def read_row_binary(
    stream: BinaryIO, wanted: Wanted, options: Options, *, heading: Heading
) -> Incoming:
    limits = BlockLimits(options.block_rows, options.block_bytes)
    return _incoming(read_rows(stream, limits, wanted.columns, Header[heading.name]), wanted)


def _incoming(blocks: Iterator[Block], wanted: Wanted) -> Incoming:
    if (first := next(blocks, None)) is None:
        return Incoming(wanted.columns, iter(()))

    def batches() -> Iterator[pa.RecordBatch]:
        for number, block in enumerate(chain([first], blocks), 1):
            if block.columns != first.columns:
                raise DataError(f"block {number} does not have the columns of the first")
            yield block.batch

    return Incoming(first.columns, batches())
