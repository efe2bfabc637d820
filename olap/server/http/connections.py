"""Count the connections that aiohttp serves, and drop those that would stay for ever."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from contextlib import ExitStack
from dataclasses import dataclass, field

from aiohttp import web
from aiohttp.http import HttpProcessingError

from olap.server.error_codes import Refusal
from olap.server.service import Service

_LONGEST_URL = 1 << 20
_LONGEST_HEADER = 1 << 14
_REFUSED_SECONDS = 1.0  # that a connection past the limit gets to ask and be told so

# aiohttp would log each malformed request, with its first line and any password in that.
_log = logging.getLogger("olap.server.http")
_log.addFilter(lambda record: not isinstance((record.exc_info or [0, 0])[1], HttpProcessingError))


@dataclass(slots=True)
class _Connection:
    transport: asyncio.Transport
    deadline: float | None  # by which it must have sent a request, or have gone
    admission: ExitStack = field(default_factory=ExitStack)
    refusal: Refusal | None = None


class Connections(web.Server):
    def __init__(
        self, service: Service, handle: Callable[[web.BaseRequest], Awaitable[web.StreamResponse]]
    ) -> None:
        super().__init__(
            handle,
            handler_cancellation=True,
            logger=_log,
            access_log=None,
            auto_decompress=False,  # it would do so on the event loop
            keepalive_timeout=service.limits.idle_seconds,
            max_line_size=_LONGEST_URL,
            max_field_size=_LONGEST_HEADER,
        )
        self._service = service
        self._open: dict[web.RequestHandler, _Connection] = {}

    def connection_made(self, handler: web.RequestHandler, transport: asyncio.Transport) -> None:
        super().connection_made(handler, transport)
        now = time.monotonic()
        connection = _Connection(transport, now + self._service.limits.receive_seconds)
        self._open[handler] = connection
        try:
            connection.admission.enter_context(self._service.admit("http"))
        except Refusal as refusal:
            connection.refusal, connection.deadline = refusal, now + _REFUSED_SECONDS

    def connection_lost(
        self, handler: web.RequestHandler, exc: BaseException | None = None
    ) -> None:
        super().connection_lost(handler, exc)
        self._open.pop(handler).admission.close()

    def refusal_of(self, request: web.BaseRequest) -> Refusal | None:
        """Also notes that the connection has asked for something."""
        connection = self._open[request.protocol]
        if connection.refusal is None:
            connection.deadline = None
        return connection.refusal

    def drop_overdue(self) -> None:
        """A closed transport stays for as long as its client does not take its last bytes."""
        now = time.monotonic()
        for connection in list(self._open.values()):
            if connection.deadline is None:
                if connection.transport.is_closing():
                    connection.deadline = now + self._service.limits.send_seconds
            elif connection.deadline <= now:
                connection.transport.abort()

    def drop_all(self) -> None:
        for connection in list(self._open.values()):
            connection.transport.abort()
