"""The body of a request as a file, and the statement at its front.

Invariant: a body that was cut raises, and never just ends. The socket is read only as fast as
the file is.
"""

import io
import re
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, BinaryIO

import pyarrow as pa
from aiohttp import web

from olap.formats.native.frames import FrameReader
from olap.server.error_codes import Code, Refusal
from olap.server.http.channel import Channel, within
from olap.server.http.encodings import decoder
from olap.server.limits import Limits
from olap.server.requests import data_offset, insert_head

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

_PIECE_BYTES = 1 << 18
_HEAD_BYTES = 1 << 14  # has the statement of nearly any insert
_MEBIBYTE = 1 << 20
_CONSTANTS = re.compile(
    rb"(?:[\s,:()\[\]{}]|'(?:[^'\\]|\\.)*+'|NULL|true|false"
    rb"|-?(?:[\d.]++(?:e[-+]?\d++)?|inf|nan)(?=\s*+[,:)\]}]))*+[;\s]*",
    re.IGNORECASE | re.DOTALL,
)


class _Pieces(io.RawIOBase):
    """The bytes that `take` gives, until it gives none."""

    def __init__(self, take: Callable[[], bytes], first: bytes = b"") -> None:
        self._take, self._piece = take, memoryview(first)
        self.count = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: "WriteableBuffer") -> int:
        room = memoryview(buffer)
        self._piece = self._piece or memoryview(self._take())
        size = min(len(room), len(self._piece))
        room[:size], self._piece = self._piece[:size], self._piece[size:]
        self.count += size
        return size


def open_body(
    request: web.BaseRequest, channel: Channel, limits: Limits, *, has_frames: bool
) -> BinaryIO:
    def receive() -> bytes:
        if request.content.at_eof():
            return b""
        return channel.wait_for(
            within(limits.receive_seconds, request.content.readany(), "sent nothing")
        )

    def expanded(read: Callable[[int], bytes | None]) -> BinaryIO:
        def take() -> bytes:
            if pieces.count > limits.decompressed_bytes * (sent.count // _MEBIBYTE + 1):
                raise Refusal(
                    Code.LIMIT_EXCEEDED,
                    f"the body decompresses to more than {limits.decompressed_bytes:,} bytes for "
                    "each MiB that is sent (decompressed_bytes)",
                )
            try:
                return read(_PIECE_BYTES) or b""
            except (OSError, pa.ArrowException) as error:
                raise Refusal(
                    Code.CANNOT_DECOMPRESS, f"cannot decompress the body: {error}"
                ) from None

        return io.BufferedReader(pieces := _Pieces(take))

    body: BinaryIO = io.BufferedReader(sent := _Pieces(receive))
    if (coding := request.headers.get("Content-Encoding", "identity").lower()) != "identity":
        body = expanded(decoder(coding, body).read)
    return expanded(FrameReader(body, limits.decompressed_bytes).read) if has_frames else body


def split_statement(start: str, body: BinaryIO, limits: Limits) -> tuple[str, BinaryIO]:
    """The statement that `start` and the body make together, and the data after it."""
    line = start and start.removesuffix("\n") + "\n"
    text, offset = _front(line.encode(), body, limits)
    is_values = (head := insert_head(line)) and head.is_values and head.data == len(line)
    if is_values and _CONSTANTS.fullmatch(text, len(line.encode())):
        offset = len(line.encode())  # they are data, and are read by the types of their columns
    if len(text[:offset].removesuffix(b"\n")) > limits.query_bytes:
        raise too_long(limits)
    rest = io.BufferedReader(_Pieces(partial(body.read, _PIECE_BYTES), text[offset:]))
    return as_text(text[:offset], "the query"), rest


def _front(text: bytes, body: BinaryIO, limits: Limits) -> tuple[bytes, int]:
    """As much as shows where the statement ends, and that place.

    Rows of VALUES may hold any expression, so they are SQL unless they are too long for that.
    """
    if offset := data_offset(text):
        return text, offset
    for size in (min(_HEAD_BYTES, limits.query_bytes), limits.query_bytes + 2):
        text += body.read(max(size - len(text), 0))
        offset = data_offset(text)
        if len(text) < min(size, limits.query_bytes + 1):
            return text, offset or len(text)
        if offset and offset < len(text):  # else the name of the format may go on
            return text, offset
    statement = text.decode(errors="surrogateescape")
    if head := insert_head(statement):
        return text, len(statement[: head.end].encode(errors="surrogateescape"))
    return text, len(text)


def too_long(limits: Limits) -> Refusal:
    limit = f"{limits.query_bytes:,} bytes (query_bytes)"
    return Refusal(Code.LIMIT_EXCEEDED, f"the query is longer than {limit}")


def as_text(data: bytes, what: str) -> str:
    try:
        return data.decode()
    except UnicodeDecodeError as error:
        raise Refusal(Code.BAD_ARGUMENTS, f"{what} is not UTF-8, at byte {error.start}") from None
