"""Questions from one replica to another, over the connections that Dask's workers already have."""

import asyncio
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError
from typing import Any

from distributed import Worker

from olap.errors import Error, Unavailable

_OPERATION = "olap_replica"


class Peers:
    def __init__(self, worker: Worker, answer: Callable[..., Any], seconds: float) -> None:
        """`answer(question, *arguments)` gives bytes, text or None. One is awaited so long."""
        self._worker, self._answer, self._seconds = worker, answer, seconds
        worker.handlers[_OPERATION] = self._handle

    @property
    def address(self) -> str:
        """Empty until the worker listens."""
        return str(self._worker.address) if self._worker.status.name != "init" else ""

    def ask(self, address: str, question: str, *arguments: Any) -> Any:
        async def exchange() -> Any:
            send = getattr(self._worker.rpc(address), _OPERATION)
            return await send(question=question, arguments=arguments)

        future = asyncio.run_coroutine_threadsafe(exchange(), self._worker.loop.asyncio_loop)
        try:
            reply = future.result(self._seconds)
        except (OSError, CancelledError, RuntimeError) as error:
            raise Unavailable(f"{address} does not answer ({type(error).__name__})") from None
        finally:
            future.cancel()
        if "problem" in reply:
            raise Unavailable(reply["problem"])
        return reply["answer"]

    def close(self) -> None:
        self._worker.handlers[_OPERATION] = _refuse

    async def _handle(self, question: str, arguments: Sequence[Any]) -> dict[str, Any]:
        try:
            return {"answer": await asyncio.to_thread(self._answer, question, *arguments)}
        except Error as error:
            return {"problem": str(error)}


def _refuse(question: str, arguments: Sequence[Any]) -> dict[str, Any]:
    return {"problem": "the worker is closing"}
