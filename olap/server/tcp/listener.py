"""Accept connections, and give each a thread."""

import selectors
import socket
import threading
import time

from olap.server.service import Service
from olap.server.tcp.channel import Channel
from olap.server.tcp.conversation import Conversation

_BACKLOG = 1024
_MOST_REFUSED = 64  # connections past the limit that are being told so. Any more are just closed
_PAUSE_SECONDS = 0.05  # after the system had no descriptor or thread to spare
_LAST_SECONDS = 1.0  # for the replies that are under way at the end


class Listener:
    def __init__(self, service: Service, host: str, port: int) -> None:
        self._service, self._address = service, (host, port)
        self._lock = threading.Lock()
        self._channels: dict[threading.Thread, Channel] = {}
        self._acceptor: threading.Thread | None = None

    def start(self) -> int:
        """Returns the port."""
        family, *_, address = socket.getaddrinfo(*self._address, type=socket.SOCK_STREAM)[0]
        listening = socket.create_server(address, family=family, backlog=_BACKLOG)
        listening.setblocking(False)
        port: int = listening.getsockname()[1]
        self._stopper, stopped = socket.socketpair()
        self._acceptor = threading.Thread(
            target=self._accept, args=(listening, stopped), name="olap-tcp", daemon=True
        )
        self._acceptor.start()
        return port

    def stop_accepting(self) -> None:
        if self._acceptor is not None:
            self._stopper.close()
            self._acceptor.join()

    def close(self) -> None:
        self.stop_accepting()
        with self._lock:
            channels = dict(self._channels)
            for channel in channels.values():
                channel.stop_receiving()
        end = time.monotonic() + _LAST_SECONDS
        for thread in channels:
            thread.join(max(0, end - time.monotonic()))
        with self._lock:
            for channel in self._channels.values():
                channel.cut()
        for thread in channels:
            thread.join(self._service.limits.stop_seconds)

    def _accept(self, listening: socket.socket, stopped: socket.socket) -> None:
        with listening, stopped, selectors.DefaultSelector() as selector:
            for each in (listening, stopped):
                selector.register(each, selectors.EVENT_READ)
            while all(key.fileobj is listening for key, _ in selector.select()):
                try:
                    self._start(*listening.accept())
                except (OSError, RuntimeError):
                    time.sleep(_PAUSE_SECONDS)

    def _start(self, connected: socket.socket, address: tuple[str, int]) -> None:
        channel = Channel(connected, self._service.limits)
        thread = threading.Thread(
            target=self._serve, args=(channel, address[0]), name="olap-tcp-client", daemon=True
        )
        with self._lock:
            if len(self._channels) < self._service.limits.connections + _MOST_REFUSED:
                thread.start()
                self._channels[thread] = channel
            else:
                channel.close()

    def _serve(self, channel: Channel, peer: str) -> None:
        try:
            Conversation(self._service, channel, peer).run()
        finally:
            # Under the lock, or `close` could shut a descriptor that has been given to another.
            with self._lock:
                channel.close()
                del self._channels[threading.current_thread()]
