"""Servers in the tests' own process, on loopback and on ports that the system picks."""

import importlib
import shutil
import subprocess
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path

import pytest

import olap
from olap.server.service import Service


class Server:
    """A protocol's listener starts when its port is first asked for."""

    def __init__(self, folder: Path, **options) -> None:
        self.folder = folder
        self.service = Service(str(folder), **options)
        self._listeners = []

    @cached_property
    def tcp_port(self) -> int:
        return self._listen("tcp")

    @cached_property
    def http_port(self) -> int:
        return self._listen("http")

    def connect(self, dialect: str = "clickhouse") -> olap.Connection:
        """Embedded, on the same folder."""
        return olap.connect(self.folder, dialect=dialect, config={"timezone": "UTC"})

    def close(self) -> None:
        listeners, self._listeners = self._listeners, []
        for listener in listeners:
            listener.stop_accepting()
        self.service.stop()
        for listener in listeners:
            listener.close()
        self.service.close()

    def _listen(self, protocol: str) -> int:
        module = importlib.import_module(f"olap.server.{protocol}.listener")
        self._listeners.append(module.Listener(self.service, "127.0.0.1", 0))
        return self._listeners[-1].start()


@pytest.fixture(scope="module")
def start_server(tmp_path_factory) -> Iterator[Callable[..., Server]]:
    """Takes the options of `Service`. Each server has a new database."""
    with ExitStack() as closing:

        def start(**options) -> Server:
            server = Server(tmp_path_factory.mktemp("served") / "database", **options)
            closing.callback(server.close)
            return server

        yield start


@pytest.fixture(scope="module")
def server(start_server) -> Server:
    return start_server()


@pytest.fixture(scope="session")
def certificate(tmp_path_factory) -> tuple[str, str]:
    """The paths of a self-signed certificate for loopback, and of its key."""
    if not shutil.which("openssl"):
        pytest.skip("openssl is not installed")
    folder = tmp_path_factory.mktemp("tls")
    paths = str(folder / "certificate.pem"), str(folder / "key.pem")
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2"
    subject = "-subj", "/CN=localhost", "-addext", "subjectAltName=DNS:localhost,IP:127.0.0.1"
    arguments = [*command.split(), *subject, "-out", paths[0], "-keyout", paths[1]]
    subprocess.run(arguments, check=True, capture_output=True)
    return paths
