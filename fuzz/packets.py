"""The target `packets`: what a native client sends, and RowBinary.

The first byte picks the decoder and the size of the chunks in which the rest arrives. A block that
is accepted must be sound Arrow, and come back from both encoders as it was.
"""

import io
import runpy
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from struct import pack
from types import SimpleNamespace

from olap import Error
from olap._kernels.wire_bytes import frame_checksum
from olap.formats.native.blocks import Block, encode_block, read_blocks
from olap.formats.native.frames import FrameReader, Method, encode_frames
from olap.formats.native.row_binary import Header, encode_header, encode_rows, read_rows
from olap.formats.native.source import BlockLimits, Readable, Source
from olap.server.limits import Limits
from olap.server.tcp.packets import Packets
from olap.server.tcp.protocol import FromClient
from olap.types import Kind

_TESTS = Path(__file__).parents[1] / "tests"
_MOST = 1 << 18
_LIMITS = Limits(block_rows=_MOST, block_bytes=_MOST, decompressed_bytes=_MOST)
_BLOCK_LIMITS, _AMPLE = BlockLimits(_MOST, _MOST), BlockLimits(2**30, 2**30)
_TYPED = Header.NAMES_AND_TYPES


def _conversation(file: Readable) -> Iterator[Block]:
    source = Source.of(file)
    packets = Packets(source, _LIMITS)
    packets.kind()
    packets.hello()
    packets.addendum()
    while not source.at_end():
        if (kind := packets.kind()) is FromClient.QUERY:
            packets.query()
        elif kind is FromClient.DATA:
            yield packets.data()[1]


def _blocks(file: Readable) -> Iterator[Block]:
    return read_blocks(file, _BLOCK_LIMITS)


def _rows(file: Readable) -> Iterator[Block]:
    return read_rows(file, _BLOCK_LIMITS, (), _TYPED)


def _frame(file: Readable) -> Iterator[Block]:
    """The input is one frame without its checksum and size, which the fuzzer could not guess."""
    given = b"".join(iter(lambda: file.read(_MOST), b""))
    frame = given[:1] + pack("<I", len(given) + 4) + given[1:]
    return _blocks(FrameReader(io.BytesIO(frame_checksum(frame) + frame), _MOST))


_DECODERS = _conversation, _blocks, _rows, _frame
_CHUNKS = _MOST, 1, 37


def read(data: bytes) -> None:
    chunk, decoder = divmod(data[0] if data else 0, len(_DECODERS))
    file, size = io.BytesIO(data[1:]), _CHUNKS[chunk % len(_CHUNKS)]
    for block in _DECODERS[decoder](SimpleNamespace(read=lambda _: file.read(size))):
        if block.batch.num_rows:
            try:
                _check(block)
            except Error as error:
                raise AssertionError("what was accepted does not come back") from error


def _check(block: Block) -> None:
    for column, values in zip(block.columns, block.batch.columns, strict=True):
        # These borrow a decimal of Arrow's, and pass its digits.
        values.validate(full=not column.type.contains(Kind.HUGEINT, Kind.UUID))
    native, rows = b"".join(encode_block(*block)), _row_binary(block)
    (again,) = read_blocks(io.BytesIO(native), _AMPLE)
    assert _row_binary(again) == rows
    batches = read_rows(io.BytesIO(rows), _AMPLE, (), _TYPED)
    assert b"".join(encode_rows(*each) for each in batches) == encode_rows(*block)


def _row_binary(block: Block) -> bytes:
    return encode_header(block.columns, _TYPED) + encode_rows(*block)


def seeds() -> Iterator[bytes]:
    raw = SimpleNamespace(**runpy.run_path(str(_TESTS / "server" / "raw_packets.py")))
    with (_TESTS / "formats" / "native_samples" / "every_type.native").open("rb") as file:
        ((columns, batch),) = read_blocks(file, _AMPLE)
    ways = list(product([54412, 54442, raw.NEWEST], [None, *Method]))
    for place, column in enumerate(columns):
        block = Block((column,), batch.select([place]))
        revision, method = ways[place % len(ways)]
        content = b"".join(encode_block(*block, says_dense=revision == raw.NEWEST))
        table, values = raw.data(content, method, "x"), {"p": "'a\\\\n'"}
        query = raw.query("INSERT INTO t VALUES", revision, method, values, table)
        yield b"\0" + raw.hello(revision) + raw.PING + query + raw.data(content, method)
        yield b"\1" + b"".join(encode_block(*block))
        yield b"\2" + _row_binary(block)
        _, frame = map(bytes, encode_frames(encode_block(*block), method or Method.LZ4))
        yield b"\3" + frame[:1] + frame[5:]
