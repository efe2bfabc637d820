"""Cut an insert's rows into blocks by shard, and send those or hand them to the queue."""

from __future__ import annotations

import random
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from dataclasses import replace
from typing import TypeAlias

import numpy as np
import pyarrow as pa

from olap.cluster.blocks import Block, new_token, receive
from olap.cluster.sharded_table import ShardedTable
from olap.cluster.shipping import to_bytes
from olap.cluster.topology import shard_of
from olap.dialects import Dialect
from olap.errors import Error, OperationalError, Unavailable
from olap.formats.buffers import array_of, values_of
from olap.functions.surroundings import dialect, speaking, time_zone
from olap.plan.expressions import Column
from olap.plan.nodes import Project
from olap.statements.context import Context
from olap.statements.writing import query_of
from olap.storage.scanning import scan_of_columns
from olap.storage.schema import PartData, Role
from olap.types import INTEGER

Deliver: TypeAlias = Callable[[Sequence[Block]], None]

BLOCK_BYTES = 16 << 20  # for each shard
_HELD_SHARE = 16  # of the memory limit. The rows are copied twice on their way
_MOST_HELD = 1 << 30  # a string column must fit 32-bit offsets
_MOST_AT_ONCE = 32
_PAUSE_SECONDS = 0.2


class Splitter:
    """Takes the rows in their stored form, and gives `deliver` at most one block for each shard."""

    def __init__(
        self,
        context: Context,
        table: ShardedTable,
        sender: str,
        deliver: Deliver,
    ) -> None:
        self._context, self._table, self._sender, self._deliver = context, table, sender, deliver
        affordable = min(context.database.budget.limit // _HELD_SHARE, _MOST_HELD)
        self._room = min(BLOCK_BYTES * table.shard_count, affordable)
        self._held: list[pa.RecordBatch] = []
        self._held_bytes = 0

    def append(self, batch: pa.RecordBatch) -> None:
        self._held.append(batch)
        self._held_bytes += batch.nbytes
        if self._held_bytes >= self._room:
            self.finish()

    def finish(self) -> list[tuple[PartData, str]]:
        held, self._held, self._held_bytes = self._held, [], 0
        if any(batch.num_rows for batch in held):
            rows = pa.Table.from_batches(held).select(range(len(self._table.fields)))
            self._deliver([self._block(*each) for each in self._split(rows) if each[1].num_rows])
        return []

    def _split(self, rows: pa.Table) -> list[tuple[int, pa.Table]]:
        count = self._table.shard_count
        scan = scan_of_columns(rows.columns, self._table.fields)
        if count > 1 and (key := self._table.key(scan.columns)) is not None:
            with speaking(Dialect.DUCKDB):
                plan = Project(scan, {Column("shard", INTEGER): shard_of(key, count)})
            numbers = self._context.to_table(query_of(plan)).column(0).combine_chunks()
            shards = values_of(numbers, np.int32).astype(np.uint16)  # which NumPy sorts by radix
            rows = rows.take(array_of(np.argsort(shards, kind="stable"), pa.int64()))
            sizes = np.bincount(shards, minlength=count).tolist()
        else:
            sizes = [rows.num_rows // count] * count
            for shard in random.sample(range(count), rows.num_rows % count):
                sizes[shard] += 1
        starts = np.cumsum([0, *sizes]).tolist()
        return [(shard, rows.slice(starts[shard], sizes[shard])) for shard in range(count)]

    def _block(self, shard: int, rows: pa.Table) -> Block:
        table = self._table
        columns = table.stored_columns
        sent = [place for place, column in enumerate(columns) if not column.generated]
        return Block(
            replace(table.local(shard), fields=tuple([table.fields[place] for place in sent])),
            new_token(self._sender),
            to_bytes(rows.select(sent)),
            rows.num_rows,
            tuple([column.name for column in columns if column.role is Role.MATERIALIZED]),
            dialect(),
            time_zone(),
            table.settings["insert_quorum"],
            table.settings["insert_quorum_timeout"],
        )


@contextmanager
def sending(table: ShardedTable) -> Iterator[Deliver]:
    """Gives a `deliver` whose blocks are all stored at the end, or an error says which are."""
    hosts = table.cluster.hosts()
    for shard in range(table.shard_count):
        table.replicas(shard, hosts)  # so that no shard takes rows if another is known to be down
    with ThreadPoolExecutor(_MOST_AT_ONCE) as pool:
        delivery = _Delivery(table, pool)
        try:
            yield delivery.start
            delivery.finish()
        except Error as error:
            raise delivery.explained(error) from None
        except BaseException as error:
            error.add_note(delivery.account())
            raise


class _Delivery:
    """One round of blocks is on its way while the next is gathered."""

    def __init__(self, table: ShardedTable, pool: ThreadPoolExecutor) -> None:
        self._table, self._pool = table, pool
        self._running: list[Future[None]] = []
        self._stopped = threading.Event()
        self._taken: Counter[int] = Counter()  # rows, by shard
        self._doubtful: Counter[int] = Counter()

    def start(self, blocks: Sequence[Block]) -> None:
        self.finish()
        self._running = [self._pool.submit(self._send, block) for block in blocks]

    def finish(self) -> None:
        wait(self._running)
        for future in self._running:
            future.result()

    def explained(self, error: Error) -> Error:
        return type(error)(f"{error}\n{self.account()}") if self._running else error

    def account(self) -> str:
        self._stopped.set()
        wait(self._running)
        if not +self._taken and not +self._doubtful:
            return "No shard took any row."
        shards = range(self._table.shard_count)
        return f"The insert is not undone: {'; '.join(map(self._share, shards))}."

    def _share(self, shard: int) -> str:
        doubt = f" and maybe {self._doubtful[shard]:,} more" * bool(self._doubtful[shard])
        return f"shard {shard} took {self._taken[shard]:,} rows{doubt}"

    def _send(self, block: Block) -> None:
        table, shard = self._table, block.table.shard
        deadline = time.monotonic() + table.settings["insert_distributed_timeout"]
        was_lost = False
        while True:
            try:
                table.cluster.call_any(table.replicas(shard), receive, block, check=self._check)
            except Error as error:
                is_passing = isinstance(error, Unavailable)
                was_lost |= isinstance(error, OperationalError)
                if is_passing and time.monotonic() < deadline and not self._pause():
                    continue
                self._doubtful[shard] += block.rows * was_lost
                raise type(error)(f"on shard {shard}: {error}") from None
            self._taken[shard] += block.rows
            return

    def _pause(self) -> bool:
        """Whether to give up."""
        try:
            self._check()
        except Error:
            return True
        return self._stopped.wait(_PAUSE_SECONDS)

    def _check(self) -> None:
        self._table.check()
        if self._stopped.is_set():
            raise OperationalError("the insert was given up")
