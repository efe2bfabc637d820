"""Let a query's thread wait for its client, whose socket belongs to the event loop."""

import asyncio
from collections.abc import Coroutine
from concurrent.futures import FIRST_COMPLETED, Future, InvalidStateError, wait
from contextlib import suppress
from typing import Any, TypeVar

from aiohttp import web
from aiohttp.http import HttpProcessingError

from olap.server.error_codes import Code, Refusal

T = TypeVar("T")


class Channel:
    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._interruption: Future[Any] = Future()

    @property
    def is_interrupted(self) -> bool:
        return self._interruption.done()

    def interrupt(self) -> None:
        """End the present wait and all later ones. Any thread may call it."""
        with suppress(InvalidStateError):
            self._interruption.set_result(None)

    def wait_for(self, step: Coroutine[Any, Any, T]) -> T:
        """What it raises is never an OSError, which a reader would blame on its format."""
        future = asyncio.run_coroutine_threadsafe(step, self._loop)
        wait([future, self._interruption], return_when=FIRST_COMPLETED)
        if future.cancel():
            raise Refusal(Code.QUERY_WAS_CANCELLED, "the query was cancelled")
        try:
            return future.result()
        except (OSError, HttpProcessingError, web.RequestPayloadError) as error:
            raise Refusal(Code.NETWORK_ERROR, f"the request broke off: {error}") from None


async def within(seconds: float, step: Coroutine[Any, Any, T], delay: str) -> T:
    try:
        async with asyncio.timeout(seconds):
            return await step
    except TimeoutError:
        raise Refusal(Code.SOCKET_TIMEOUT, f"the client {delay} for {seconds:g} seconds") from None
