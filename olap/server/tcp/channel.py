"""A client's socket, with or without TLS, on which no wait is endless.

One thread uses it at a time. Any thread may call `interrupt`, `stop_receiving` and `cut`.
"""

import select
import socket
import ssl
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from itertools import islice
from typing import TypeVar

from olap.formats.native.source import Bytes, Source, regrouped
from olap.server.error_codes import Code, Refusal
from olap.server.limits import Limits

_T = TypeVar("_T")

_RECEIVED_BYTES = 1 << 18
_MOST_PARTS = 512  # of one call that sends
_GLANCE_SECONDS = 0.25  # how often a wait of a statement's looks whether that is interrupted
_LAST_SECONDS = 5.0  # for which a client may go on sending what was refused
_LAST_SILENCE = 1.0


class Gone(Refusal):
    """Nothing more can be sent to the client."""

    def __init__(self, why: str) -> None:
        super().__init__(Code.NETWORK_ERROR, why)


class Idle(Exception):
    """The client has begun no packet within the limit."""


class Channel:
    def __init__(self, connected: socket.socket, limits: Limits) -> None:
        connected.setblocking(False)
        self._socket, self._limits = connected, limits
        self._queued: list[Bytes] = []
        self.source = Source(self._more)
        self._is_interrupted = self._is_interruptible = False
        self.deadline = float("inf")  # for all that is received, on the monotonic clock

    def open(self, tls: ssl.SSLContext | None) -> None:
        self._retried(self._set_options, 0, select.POLLIN)
        if tls is None:
            return
        wrap = partial(tls.wrap_socket, server_side=True, do_handshake_on_connect=False)
        self._socket = secured = self._retried(partial(wrap, self._socket), 0, select.POLLIN)
        try:
            self._retried(secured.do_handshake, self._patience, select.POLLIN)
        except TimeoutError:
            raise Gone("the client did not finish the handshake of TLS") from None

    def await_packet(self) -> None:
        """A client may be silent for longer before a packet than within one."""
        try:
            self._hold(self._limits.idle_seconds)
        except TimeoutError:
            raise Idle(f"the client was idle for {self._limits.idle_seconds:g} seconds") from None

    def has_arrivals(self) -> bool:
        """Does not wait. It raises if the client has left."""
        with suppress(TimeoutError):
            self._hold(0)
        return bool(self.source.held)

    def queue(self, *parts: Bytes) -> None:
        self._queued += parts

    def send(self, *parts: Bytes) -> None:
        """After those that are queued."""
        queued, self._queued = self._queued, []
        try:
            self._send_all([*queued, *parts])
        except TimeoutError:
            self.cut()  # nothing may follow half a packet
            raise Gone("the client does not read what it asked for") from None

    @contextmanager
    def interruptible(self) -> Iterator[None]:
        self._is_interruptible, self._is_interrupted = True, False
        try:
            yield
        finally:
            self._is_interruptible = False

    def interrupt(self) -> None:
        """Give up on any wait that lasts."""
        self._is_interrupted = True

    def stop_receiving(self) -> None:
        self._shut(socket.SHUT_RD)

    def cut(self) -> None:
        self._shut(socket.SHUT_RDWR)

    def linger(self) -> None:
        """To close with bytes unread resets the connection, and the last reply could be lost."""
        self._shut(socket.SHUT_WR)
        end = time.monotonic() + _LAST_SECONDS
        discard = partial(socket.socket.recv, self._socket, _RECEIVED_BYTES)
        with suppress(TimeoutError, Gone):
            while time.monotonic() < end and self._retried(discard, _LAST_SILENCE, select.POLLIN):
                pass

    def close(self) -> None:
        self._socket.close()

    @property
    def _gives_up(self) -> bool:
        return self._is_interruptible and self._is_interrupted

    @property
    def _patience(self) -> float:
        return min(self._limits.receive_seconds, self.deadline - time.monotonic())

    def _set_options(self) -> None:
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)

    def _shut(self, how: int) -> None:
        # Below TLS, whose state another thread may be using.
        with suppress(OSError):
            socket.socket.shutdown(self._socket, how)

    def _hold(self, seconds: float) -> None:
        self.source.held = self.source.held or memoryview(self._received(seconds))

    def _more(self) -> bytes:
        try:
            return self._received(self._patience)
        except TimeoutError:
            why = f"the client sent too little in {self._limits.receive_seconds:g} seconds"
            raise Refusal(Code.SOCKET_TIMEOUT, why) from None

    def _received(self, seconds: float) -> bytes:
        receive = partial(self._socket.recv, _RECEIVED_BYTES)
        try:
            data = self._retried(receive, seconds, select.POLLIN)
        except TimeoutError:
            if seconds and self._gives_up:
                raise Refusal(Code.QUERY_WAS_CANCELLED, "the statement was cancelled") from None
            raise
        if not data:
            raise Gone("the client has closed the connection")
        return data

    def _send_all(self, parts: list[Bytes]) -> None:
        """Without TLS the parts leave in one call, which takes less CPU than one for each."""
        is_plain = not isinstance(self._socket, ssl.SSLSocket)
        left = deque(memoryview(part) for part in (parts if is_plain else regrouped(parts)))
        while left:
            send = partial(self._socket.send, left[0])
            if is_plain:
                send = partial(self._socket.sendmsg, list(islice(left, _MOST_PARTS)))
            sent = self._retried(send, self._limits.send_seconds, select.POLLOUT)
            while left and sent >= len(left[0]):
                sent -= len(left.popleft())
            if sent:
                left[0] = left[0][sent:]

    def _retried(self, action: Callable[[], _T], seconds: float, usual_event: int) -> _T:
        """The result of an action that does not block, once the socket is ready for it."""
        end = time.monotonic() + seconds
        while True:
            try:
                return action()
            except BlockingIOError:
                event = usual_event
            except ssl.SSLWantReadError:
                event = select.POLLIN
            except ssl.SSLWantWriteError:
                event = select.POLLOUT
            except OSError as error:
                raise Gone(f"the connection is lost: {error}") from None
            self._wait(event, end)

    def _wait(self, event: int, end: float) -> None:
        poller = select.poll()
        poller.register(self._socket, event)
        while (left := end - time.monotonic()) > 0:
            if poller.poll(1000 * min(left, _GLANCE_SECONDS if self._is_interruptible else 3600)):
                return
            if self._gives_up:
                break
        raise TimeoutError
