"""The response to a query, as a file that its thread writes to.

Invariant: a response looks whole only if its query has succeeded. The first bytes are held back,
so that an early error gets its status. A later one is written into the stream, which is then cut.
"""

import io
import secrets
import tempfile
from collections.abc import Callable, Coroutine, Mapping
from typing import TYPE_CHECKING, Any

from aiohttp import HttpVersion11, web

from olap.formats.native.frames import Method, encode_frames
from olap.formats.native.source import view_of
from olap.server.error_codes import Code, Described, Refusal, describe
from olap.server.http.channel import Channel, within
from olap.server.http.encodings import Encoder, encoder
from olap.server.service import Service

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer

HELD_BYTES = 1 << 20
MOST_HELD_BYTES = 1 << 30  # all but the first HELD_BYTES wait on disk
PLAIN_TEXT = "text/plain; charset=UTF-8"
# A browser must not take data for a page, run it, keep it, or hand it to another site.
INERT = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "default-src 'none'; frame-ancestors 'none'; sandbox",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Server": "olap",
    "X-Content-Type-Options": "nosniff",
}
_PIECE_BYTES = 1 << 18
_LONGEST_MESSAGE = 8000  # characters


def text_response(text: str, status: int = 200, headers: Mapping[str, str] = {}) -> web.Response:
    every = {**INERT, "Content-Type": PLAIN_TEXT, **headers}
    return web.Response(body=text.encode(errors="replace"), status=status, headers=every)


def error_response(described: Described, headers: Mapping[str, str] = {}) -> web.Response:
    code = {"X-ClickHouse-Exception-Code": str(described.code)}
    return text_response(f"{described.text}\n", described.status, {**headers, **code})


class Reply(io.RawIOBase):
    def __init__(self, request: web.BaseRequest, channel: Channel, service: Service) -> None:
        self._request, self._channel, self._limits = request, channel, service.limits
        self.identity: dict[str, str] = {}  # the headers that an error has too
        self.summary: Callable[[], str] = lambda: "{}"
        self._tag = secrets.token_hex(8)
        self._response = web.StreamResponse(headers=INERT)
        self._response.headers["Content-Type"] = PLAIN_TEXT
        self._pending = bytearray()  # not yet encoded
        self._held = tempfile.SpooledTemporaryFile(2 * HELD_BYTES, dir=service.temp_directory)  # noqa: SIM115
        self._room = HELD_BYTES
        self._encoder: Encoder | None = None
        self._has_frames = self._is_streaming = False
        self._error: Described | None = None  # the exception would keep its query's memory

    def begin(
        self, headers: Mapping[str, str], held_bytes: int, coding: str | None, has_frames: bool
    ) -> None:
        self._response.headers.update(headers)
        self._room, self._has_frames = (
            held_bytes if self._has_chunks else MOST_HELD_BYTES,
            has_frames,
        )
        if coding:
            self._response.headers["Content-Encoding"] = coding
            self._encoder = encoder(coding)

    def writable(self) -> bool:
        return True

    def write(self, data: "ReadableBuffer") -> int:
        view = view_of(data)
        for start in range(0, len(view), _PIECE_BYTES):
            self._pending += view[start : start + _PIECE_BYTES]
            if len(self._pending) >= _PIECE_BYTES:
                self._room -= len(self._pending)
                self._held.write(self._encoded())
                if self._room < 0:
                    self._stream()
        return len(view)

    def succeed(self) -> None:
        self._held.write(self._encoded() + (self._encoder.finish() if self._encoder else b""))

    def fail(self, error: Exception) -> None:
        self._error = describe(error)
        if self._is_streaming:
            message = self._error.text[:_LONGEST_MESSAGE].encode(errors="replace") + b"\n"
            mark, tag = b"\r\n__exception__\r\n", self._tag.encode()
            self._pending += b"%b%b\r\n%b%d %b%b" % (mark, tag, message, len(message), tag, mark)
            self._held.write(self._encoded())

    async def deliver(self) -> web.StreamResponse:
        """Send what is left, once the query's thread is done."""
        if self._error and not self._is_streaming:
            return error_response(self._error, self.identity)
        if not self._is_streaming:
            self._response.content_length = self._held.tell()
        self._held.seek(0)
        try:
            await self._prepare()
            while piece := self._held.read(HELD_BYTES):
                await self._send(piece)
            if not self._error:
                await self._in_time(self._response.write_eof())
        except (Refusal, ConnectionError) as error:
            self._error = describe(error)
        if self._error and self._request.transport:
            self._request.transport.close()
        return self._response

    def close(self) -> None:
        self._held.close()
        super().close()

    @property
    def _has_chunks(self) -> bool:
        """Without them, a stream that was cut would look whole."""
        return self._request.version >= HttpVersion11

    def _encoded(self) -> bytes:
        data, self._pending = bytes(self._pending), bytearray()
        if data and self._has_frames:
            data = b"".join(encode_frames([data], Method.LZ4))
        return self._encoder.encode(data) if data and self._encoder else data

    def _stream(self) -> None:
        if not self._has_chunks:
            raise Refusal(Code.LIMIT_EXCEEDED, "a result of more than 1 GiB needs HTTP/1.1")
        self._is_streaming = True
        self._held.seek(0)
        try:
            while piece := self._held.read(HELD_BYTES):
                self._channel.wait_for(self._send(piece))
        finally:
            self._held.truncate(self._held.seek(0))

    async def _prepare(self) -> None:
        if not self._response.prepared:
            self._response.headers.update(self.identity)
            self._response.headers["X-ClickHouse-Summary"] = self.summary()
            self._response.headers["X-ClickHouse-Exception-Tag"] = self._tag
            await self._response.prepare(self._request)

    async def _send(self, piece: bytes) -> None:
        await self._prepare()
        await self._in_time(self._response.write(piece))

    async def _in_time(self, sending: Coroutine[Any, Any, None]) -> None:
        try:
            await within(self._limits.send_seconds, sending, "read too little")
        except Refusal:
            if self._request.transport:
                self._request.transport.abort()
            raise
