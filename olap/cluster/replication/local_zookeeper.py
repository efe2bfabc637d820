"""A ZooKeeper server of one process on loopback, from Debian's package, to try a cluster with."""

import os
import shutil
import socket
import subprocess
import time
from contextlib import suppress
from pathlib import Path

from olap.cluster.replication.deadline import Deadline
from olap.errors import OperationalError

_JAR = "/usr/share/java/zookeeper.jar"
_JAVA = ("-Xmx128m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData")
# A terminal sends it to all of a command's processes, and this one must outlast its clients.
_DEAF_TO_CTRL_C = ("sh", "-c", 'trap "" INT; exec "$@"', "sh")
_START_SECONDS = 120
_SETTINGS = {
    "clientPortAddress": "127.0.0.1",
    "admin.enableServer": "false",
    "tickTime": 500,
    "maxSessionTimeout": 60_000,
    "maxClientCnxns": 0,
    "preAllocSize": 1024,  # KiB
    "autopurge.purgeInterval": 1,  # hours
}


def is_installed() -> bool:
    return os.path.exists(_JAR) and shutil.which("java") is not None


class LocalZooKeeper:
    """It can be started again after `stop`, with the same data and port."""

    def __init__(self, folder: str | os.PathLike[str], port: int = 0) -> None:
        self._folder = Path(folder).absolute()
        self._process: subprocess.Popen[bytes] | None = None
        with socket.create_server(("127.0.0.1", port)) as probe:
            self._port: int = probe.getsockname()[1]
        self.address = f"127.0.0.1:{self._port}"

    def start(self) -> None:
        """Returns once it answers."""
        self._folder.mkdir(parents=True, exist_ok=True)
        settings = _SETTINGS | {"clientPort": self._port, "dataDir": "./data"}
        (self._folder / "zoo.cfg").write_text("".join(f"{k}={v}\n" for k, v in settings.items()))
        main = "org.apache.zookeeper.server.quorum.QuorumPeerMain"
        with open(self._folder / "output", "wb") as output:
            self._process = process = subprocess.Popen(
                [
                    *_DEAF_TO_CTRL_C,
                    "java",
                    *_JAVA,
                    "-Dzookeeper.jmx.log4j.disable=true",
                    "-cp",
                    _JAR,
                    main,
                    "./zoo.cfg",
                ],
                cwd=self._folder,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )
        deadline = Deadline(_START_SECONDS)
        while not self._is_serving():
            if process.poll() is not None or not deadline.left:
                self.stop()
                raise OperationalError(f'ZooKeeper did not start. See "{output.name}"')
            time.sleep(0.1)

    def stop(self) -> None:
        if process := self._process:
            process.kill()  # it syncs each write before it answers
            process.wait()
        self._process = None

    def _is_serving(self) -> bool:
        with suppress(OSError), socket.create_connection(("127.0.0.1", self._port), 2) as server:
            server.sendall(b"srvr")
            return b"Mode:" in server.makefile("rb").read()
        return False
