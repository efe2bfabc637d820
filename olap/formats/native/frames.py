"""ClickHouse's compressed frames: a checksum, a method, two sizes, and the compressed bytes."""

import io
from collections.abc import Iterable
from enum import IntEnum
from struct import Struct
from typing import Any

import cramjam
import numpy as np

from olap._kernels.wire_bytes import frame_checksum
from olap.errors import DataError, NotSupportedError
from olap.formats.native.source import Bytes, OverLimit, Readable, Source, regrouped

_CHECKSUM_BYTES = 16
_HEADER = Struct("<BII")  # the method, the size with this header, and that of the content
_ZSTD_LEVEL = 1


class WrongChecksum(DataError):
    """A frame was damaged on its way."""


class Method(IntEnum):
    NONE = 0x02
    LZ4 = 0x82
    ZSTD = 0x90


def encode_frames(parts: Iterable[Bytes], method: Method) -> list[Bytes]:
    return [part for content in regrouped(parts) for part in _frame(content, method)]


def _frame(content: Bytes, method: Method) -> tuple[Bytes, Bytes]:
    # Room for what either codec makes of bytes that do not compress.
    frame = np.empty(_HEADER.size + len(content) + len(content) // 128 + 128, np.uint8).data
    body, size = frame[_HEADER.size :], len(content)
    if method is Method.LZ4:
        size = cramjam.lz4.compress_block_into(content, body, store_size=False)
    elif method is Method.ZSTD:
        size = cramjam.zstd.compress_into(content, body, level=_ZSTD_LEVEL)
    else:
        body[:size] = content
    written = frame[: _HEADER.size + size]
    _HEADER.pack_into(written, 0, method, len(written), len(content))
    return frame_checksum(written), written


class Frames:
    """Reads one frame after another. `method` is that of the last."""

    def __init__(self, source: Source, most_bytes: int) -> None:
        self._source, self._most_bytes = source, most_bytes
        self.method = Method.LZ4

    def next_content(self) -> Bytes:
        """No bytes at the end of the source."""
        while not self._source.at_end():
            if content := self._content():
                return content
        return b""

    def _content(self) -> Bytes:
        checksum, header = self._source.take(_CHECKSUM_BYTES), self._source.take(_HEADER.size)
        method, frame_size, size = _HEADER.unpack(header)
        if method not in list(Method):
            raise NotSupportedError(f"a frame has the method {method:#x}, and not LZ4 or ZSTD")
        if size > self._most_bytes:
            raise OverLimit(f"a frame holds {size} bytes, and the limit is {self._most_bytes}")
        if not _HEADER.size <= frame_size <= size + size // 128 + 1024:
            raise DataError("the sizes of a compressed frame do not agree")
        frame = b"".join([header, self._source.take(frame_size - _HEADER.size)])
        if frame_checksum(frame) != checksum:
            raise WrongChecksum("the checksum of a compressed frame is wrong")
        self.method = Method(method)
        return _decompressed(memoryview(frame)[_HEADER.size :], self.method, size)


def _decompressed(body: memoryview, method: Method, size: int) -> Bytes:
    content = body
    if size and method is not Method.NONE:
        room = np.empty(size, np.uint8).data
        try:
            if method is Method.LZ4:
                found = cramjam.lz4.decompress_block_into(body, room, output_len=size)
            else:
                found = cramjam.zstd.decompress_into(body, room)
        except cramjam.DecompressionError:
            raise DataError("a compressed frame is damaged") from None
        content = room[:found]
    if size and len(content) != size:
        raise DataError("a compressed frame holds another number of bytes than it says")
    return content[:size]


class FrameReader(io.RawIOBase):
    """The content of a file of frames, each of at most `most_bytes`."""

    def __init__(self, file: Readable, most_bytes: int) -> None:
        self._content = Source(Frames(Source.of(file), most_bytes).next_content)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        size = 0 if self._content.at_end() else min(len(buffer), len(self._content.held))
        buffer[:size] = self._content.take(size)
        return size
