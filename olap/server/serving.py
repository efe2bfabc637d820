"""Listen on both ports until a signal comes, and then stop in order."""

import ipaddress
import signal
import socket
import threading
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from typing import Protocol

from olap.errors import OperationalError, ProgrammingError
from olap.server.service import Service


class Listener(Protocol):
    def start(self) -> int: ...

    def stop_accepting(self) -> None: ...

    def close(self) -> None: ...


def require_loopback(host: str) -> None:
    """For a server without passwords."""
    try:
        addresses = [each[4][0] for each in socket.getaddrinfo(host, None)] if host else []
    except (OSError, UnicodeError) as error:
        raise OperationalError(f'cannot listen on "{host}": {error}') from None
    if not addresses or not all(ipaddress.ip_address(each).is_loopback for each in addresses):
        raise ProgrammingError(f'"{host}" can be reached by others, so it needs --users')


def serve(
    service: Service, listeners: Mapping[str, Listener], announce: Callable[[str, int], None]
) -> None:
    """On the main thread. `announce` is told each listener's name and port once all are open."""
    signalled = threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: signalled.set())
    with ExitStack() as closing, ExitStack() as refusing:
        closing.callback(service.close)
        refusing.callback(service.stop)
        ports = {}
        for name, listener in listeners.items():
            ports[name] = listener.start()
            closing.callback(listener.close)
            refusing.callback(listener.stop_accepting)
        for name, port in ports.items():
            announce(name, port)
        # In steps, because a signal that another thread takes does not end a wait.
        while not signalled.wait(0.2):
            pass
