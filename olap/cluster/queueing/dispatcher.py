"""Send queued blocks to their shards: on a thread of its own, and when a statement asks.

Invariant: a block's file is removed only once its shard has stored it, and the next block for that
shard waits until then. A block that a shard refuses is set aside, and holds up no other.
"""

import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import groupby
from pathlib import Path

from olap.cluster.blocks import receive
from olap.cluster.cluster import Check, Cluster
from olap.cluster.queueing.block_files import read_block, read_origin
from olap.cluster.queueing.folder import Lane, Queued, QueueFolder
from olap.errors import Error, OperationalError
from olap.statements.listing import Row, typed
from olap.statements.paths import shown_schema, split_path
from olap.storage.transactions.disk import reporting
from olap.types import BIGINT, VARCHAR

COLUMNS = (
    typed(VARCHAR, "database table data_path")
    | typed(BIGINT, "shard_num error_count data_files data_compressed_bytes")
    | typed(BIGINT, "broken_data_files broken_data_compressed_bytes")
    | typed(VARCHAR, "last_exception")
)
_PAUSE_SECONDS = 2  # between looks at the folder, to which other processes may add too


class Dispatcher:
    def __init__(self, cluster: Cluster, folder: QueueFolder) -> None:
        self.folder = folder
        self._cluster = cluster
        self._failures: Counter[tuple[Lane, int]] = Counter()  # by shard too, as is the next
        self._last_errors: dict[tuple[Lane, int], str] = {}
        self._wanted = threading.Event()
        self._is_closed = False
        self._thread = threading.Thread(target=self._work, name="olap queue", daemon=True)
        self._thread.start()

    def wake(self) -> None:
        self._wanted.set()

    def close(self) -> None:
        """What has not been sent stays in the folder."""
        self._is_closed = True
        self.wake()
        self._thread.join()

    def flush(self, lane: Lane, check: Check) -> None:
        """Send all of its blocks, those set aside too, or raise."""
        with reporting("read", str(lane.path)):
            errors = self._drain(lane, check, with_broken=True)
        if errors:
            raise type(errors[0])(f"queued rows were not sent, and are kept: {errors[0]}")

    def send_all(self, check: Check) -> None:
        """As far as the shards take them."""
        with reporting("read", str(self.folder.path)):
            for lane in self.folder.lanes():
                self._drain(lane, check, with_broken=False)

    def rows(self) -> Iterator[Row]:
        with reporting("read", str(self.folder.path)):
            for lane in self.folder.lanes():
                blocks = sorted(lane.blocks(), key=lambda each: each.shard)
                for shard, group in groupby(blocks, lambda each: each.shard):
                    yield from self._row(lane, shard, list(group))

    def _row(self, lane: Lane, shard: int, blocks: list[Queued]) -> Iterator[Row]:
        waiting = [_size(each.path) for each in blocks if not each.is_broken]
        broken = [_size(each.path) for each in blocks if each.is_broken]
        if any(waiting) or broken:
            origin = split_path(next(filter(None, (read_origin(b.path) for b in blocks[::-1])), ""))
            yield (
                *(shown_schema(origin.schema), origin.name, str(lane.path)),
                *(shard + 1, self._failures[lane, shard], len(waiting), sum(waiting)),
                *(len(broken), sum(broken), self._last_errors.get((lane, shard), "")),
            )

    def _work(self) -> None:
        with suppress(OSError):
            self.folder.clean()
        while not self._is_closed:
            self._wanted.clear()
            with suppress(Error):  # of the disk, which a flush will report
                self.send_all(self._require_open)
            self._wanted.wait(_PAUSE_SECONDS)

    def _require_open(self) -> None:
        if self._is_closed:
            raise OperationalError("the connection is closed")

    def _drain(self, lane: Lane, check: Check, with_broken: bool) -> list[Error]:
        errors: list[Error] = []
        if not any(with_broken or not each.is_broken for each in lane.blocks()):
            return errors
        with lane.turn(check):
            stalled: set[int] = set()
            for queued in lane.blocks():
                check()
                if queued.shard in stalled or (queued.is_broken and not with_broken):
                    continue
                try:
                    self._send(queued, check)
                except OperationalError as error:  # it may have been stored, and may yet be
                    stalled.add(queued.shard)
                    errors.append(self._noted(lane, queued.shard, error, queued.path))
                except Error as error:
                    errors.append(self._noted(lane, queued.shard, error, queued.set_aside()))
        return errors

    def _send(self, queued: Queued, check: Check) -> None:
        block = read_block(queued.path)
        self._cluster.call_any(self._cluster.replicas(queued.shard), receive, block, check=check)
        queued.remove()

    def _noted(self, lane: Lane, shard: int, error: Error, path: Path) -> Error:
        self._failures[lane, shard] += 1
        self._last_errors[lane, shard] = message = f'{error} (shard {shard}, "{path}")'
        return type(error)(message)


def _size(path: Path) -> int:
    try:
        return path.stat().st_size
    except FileNotFoundError:  # it has just been sent
        return 0
