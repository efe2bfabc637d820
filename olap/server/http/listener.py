"""Listen for HTTP on a thread with an event loop, and lead each request to its route."""

import asyncio
import math
import threading
from collections.abc import Coroutine
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from aiohttp import HttpVersion11, web

from olap.errors import Error
from olap.server.error_codes import describe
from olap.server.http.access import identify, require_local_host
from olap.server.http.arguments import Arguments
from olap.server.http.connections import Connections
from olap.server.http.exchange import Exchange
from olap.server.http.page import page_response
from olap.server.http.replies import error_response, text_response
from olap.server.http.sessions import Sessions
from olap.server.service import Service

T = TypeVar("T")

_TICK_SECONDS = 0.5
_LAST_REPLIES_SECONDS = 0.5  # aiohttp waits twice so long
_BACKLOG = 1024
_METRICS = {"Content-Type": "text/plain; version=0.0.4; charset=utf-8"}
_ROUTES = ("/", "/ping", "/play", "/metrics")


class Listener:
    def __init__(self, service: Service, host: str, port: int) -> None:
        self._service, self._host, self._port = service, host, port
        self._sessions = Sessions(service.limits)
        # A thread for each connection that can be open, so that no request waits for another.
        self._threads = ThreadPoolExecutor(service.limits.connections + 1, "olap-http")
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(
            target=self._loop.run_forever, name="olap-http", daemon=True
        )

    def start(self) -> int:
        """Returns the port."""
        self._thread.start()
        try:
            return self._on_loop(self._listen())
        except BaseException:
            self._end_loop()
            raise

    def stop_accepting(self) -> None:
        self._on_loop(self._stop_accepting())

    def close(self) -> None:
        if not self._loop.is_closed():
            self._on_loop(self._disconnect())
            self._threads.shutdown()
            self._sessions.expire(math.inf)
            self._end_loop()

    def _on_loop(self, step: Coroutine[Any, Any, T]) -> T:
        return asyncio.run_coroutine_threadsafe(step, self._loop).result()

    def _end_loop(self) -> None:
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    async def _listen(self) -> int:
        service = self._service
        self._connections = Connections(service, self._answer)
        self._server = await self._loop.create_server(
            self._connections,
            self._host,
            self._port,
            backlog=_BACKLOG,
            ssl=service.tls,
            ssl_handshake_timeout=service.limits.receive_seconds if service.tls else None,
        )
        self._tidying = asyncio.create_task(self._tidy())
        return int(self._server.sockets[0].getsockname()[1])

    async def _tidy(self) -> None:
        while True:
            await asyncio.sleep(_TICK_SECONDS)
            self._connections.drop_overdue()
            self._threads.submit(self._sessions.expire)

    async def _stop_accepting(self) -> None:
        self._server.close()

    async def _disconnect(self) -> None:
        self._server.close()
        self._tidying.cancel()
        self._connections.pre_shutdown()
        await self._connections.shutdown(_LAST_REPLIES_SECONDS)
        self._connections.drop_all()
        others = asyncio.all_tasks() - {asyncio.current_task()}
        for task in others:
            task.cancel()
        await asyncio.gather(*others, return_exceptions=True)

    async def _answer(self, request: web.BaseRequest) -> web.StreamResponse:
        if refusal := self._connections.refusal_of(request):
            response = error_response(describe(refusal))
            response.force_close()
            return response
        try:
            return await self._route(request)
        except Error as error:
            return error_response(describe(error))

    async def _route(self, request: web.BaseRequest) -> web.StreamResponse:
        path, service = request.path, self._service
        if path not in _ROUTES:
            return text_response(f"There is no such page. There are {', '.join(_ROUTES)}\n", 404)
        has_query = path == "/" and (request.method == "POST" or "query" in request.query)
        methods = ("GET", "POST") if has_query else ("GET", "HEAD")
        if request.method not in methods:
            return text_response("The method is not allowed.\n", 405, {"Allow": ", ".join(methods)})
        if has_query:
            exchange = Exchange(service, self._sessions, request)
            await _invite_body(request)
            return await exchange.answer(self._threads)
        if path == "/metrics":
            text = await self._loop.run_in_executor(self._threads, self._metrics, request)
            return text_response(text, headers=_METRICS)
        if not service.needs_password:
            require_local_host(request)
        return page_response() if path == "/play" else text_response("Ok.\n")

    def _metrics(self, request: web.BaseRequest) -> str:
        identify(self._service, request, Arguments.of(request))
        return self._service.metrics_text()


async def _invite_body(request: web.BaseRequest) -> None:
    """curl waits a second for this before it sends a large body."""
    expected = request.headers.get("Expect", "").lower()
    if expected == "100-continue" and request.version >= HttpVersion11 and request.transport:
        request.transport.write(b"HTTP/1.1 100 Continue\r\n\r\n")
