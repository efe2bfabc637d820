"""Where queued blocks lie: a lane for each of the shards' tables, and in it a folder an insert.

Invariant: an insert's folder is synced and then renamed into its lane, so it is queued wholly or
not at all. Any number of processes may add to a lane, and one at a time sends from it.
"""

import os
import socket
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import NamedTuple

from xxhash import xxh3_128_hexdigest

from olap.cluster.blocks import Block
from olap.cluster.cluster import Check
from olap.cluster.inserting import Deliver
from olap.cluster.queueing.block_files import encode
from olap.storage.transactions.disk import Disk, reporting

_WAITING, _BROKEN = ".block", ".broken"
_POLL_SECONDS = 0.05

_disk = Disk()


class Queued(NamedTuple):
    path: Path
    shard: int

    @property
    def is_broken(self) -> bool:
        """Whether its shard has refused it."""
        return self.path.suffix == _BROKEN

    def set_aside(self) -> Path:
        return self.path.rename(self.path.with_suffix(_BROKEN))

    def remove(self) -> None:
        """For good: a shard would not know the tokens of many blocks that came back."""
        self.path.unlink()
        _disk.sync(str(self.path.parent))


class Lane(NamedTuple):
    path: Path

    @property
    def sender(self) -> str:
        return f"queue-{_digest(f'{socket.gethostname()} {self.path}')}"

    def blocks(self) -> list[Queued]:
        """In the order in which they came."""
        inserts = [self.path / name for name in sorted(_disk.names(str(self.path)))]
        files = [each / name for each in inserts for name in sorted(_disk.names(str(each)))]
        ours = [file for file in files if file.suffix in (_WAITING, _BROKEN)]
        return [Queued(file, int(file.stem.partition("-")[2])) for file in ours]

    @contextmanager
    def turn(self, check: Check) -> Iterator[None]:
        """To send its blocks."""
        with _disk.open_lock(str(self.path)) as lock:
            while not lock.try_take():
                check()
                time.sleep(_POLL_SECONDS)
            yield
            for insert in self.path.iterdir():
                with suppress(OSError):  # it has blocks left
                    insert.rmdir()


class QueueFolder:
    def __init__(self, database: str) -> None:
        self.path = Path(database, "distributed")
        self._staging = self.path / "staging"

    def lane(self, table: str) -> Lane:
        return Lane(self.path / _digest(table.lower()))

    def lanes(self) -> list[Lane]:
        paths = [self.path / name for name in sorted(_disk.names(str(self.path)))]
        return [Lane(path) for path in paths if path != self._staging and path.is_dir()]

    @contextmanager
    def adding(self, lane: Lane, origin: str) -> Iterator[Deliver]:
        """Gives a function that takes blocks. They are queued at the end, if nothing has raised."""
        staged, numbers = self._staging / os.urandom(16).hex(), count()

        def add(blocks: Sequence[Block]) -> None:
            for block in blocks:
                path = staged / f"{next(numbers):010}-{block.table.shard}{_WAITING}"
                with reporting("write", str(path)):
                    path.write_bytes(encode(block, origin))
                    _disk.sync(str(path))

        with reporting("write", str(self.path)):
            self._staging.mkdir(parents=True, exist_ok=True)
            lock = _disk.open_lock(str(self._staging))
        with lock:
            try:
                with reporting("write", str(staged)):
                    lock.share()
                    staged.mkdir()
                yield add
                with reporting("write", str(lane.path)):
                    self._publish(staged, lane)
            finally:
                with suppress(OSError):  # else `clean` will
                    _disk.remove(str(staged))

    def clean(self) -> None:
        """Remove what killed writers had staged, unless a live one is at work."""
        if _disk.names(str(self._staging)):
            with _disk.open_lock(str(self._staging)) as lock:
                for staged in self._staging.iterdir() if lock.try_take() else ():
                    _disk.remove(str(staged))

    def _publish(self, staged: Path, lane: Lane) -> None:
        lane.path.mkdir(exist_ok=True)
        for folder in (self.path.parent, self.path, staged):
            _disk.sync(str(folder))
        staged.rename(lane.path / f"{time.time_ns():020}-{staged.name}")
        _disk.sync(str(lane.path))


def _digest(text: str) -> str:
    return xxh3_128_hexdigest(text.encode(errors="surrogateescape"))
