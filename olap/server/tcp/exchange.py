"""One query of a connection: its rows either way, its progress, and its end."""

import time
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain

import pyarrow as pa

from olap.errors import DataError, Error, NotSupportedError
from olap.formats.native.blocks import Block
from olap.formats.native.columns import WireColumn
from olap.formats.native.frames import Method
from olap.server.activity import Progress
from olap.server.error_codes import Code, Refusal
from olap.server.jobs import Job
from olap.server.requests import Request
from olap.server.sessions import ClientSession
from olap.server.tcp import replies
from olap.server.tcp.channel import Channel, Gone, Idle
from olap.server.tcp.packets import Packets, Query, unexpected
from olap.server.tcp.protocol import FromClient, FromServer, Since

_PROGRESS_SECONDS = 0.1
_MOST_ROWS = 1 << 20  # of a block
_METHODS = {"lz4": Method.LZ4, "lz4hc": Method.LZ4, "zstd": Method.ZSTD, "none": Method.NONE}


class Exchange:
    def __init__(self, channel: Channel, packets: Packets, query: Query) -> None:
        self._channel, self._packets, self._query = channel, packets, query
        self._method = query.method
        self._hears_of_inserts = packets.revision >= Since.EVENTS_IN_INSERT
        self._is_in_step = True  # no packet is half read
        self._is_cancelled = self._has_header = False
        self._reported: Progress | None = None
        self._next_report = time.monotonic() + _PROGRESS_SECONDS
        self.owed: Sequence[WireColumn] | None = None  # while the client has blocks to send

    def run(self, session: ClientSession) -> None:
        """Raises only if the connection cannot go on."""
        query = self._query
        request = Request(
            query.sql, query.query_id, query.settings, query.parameters, tables=query.tables
        )
        try:
            with self._channel.interruptible():
                self._run(session.start(request))
        except Error as error:
            if isinstance(error, Gone) or not self._is_in_step:
                raise
            # A client that has had enough rows expects no error. A write must not seem to succeed.
            if not (self._is_cancelled and self._has_header):
                self._channel.send(replies.exception(error))
                return
        self._channel.send(replies.END_OF_STREAM)

    def _run(self, job: Job) -> None:
        job.on_wait, job.on_cancel = partial(self._attend, job), self._channel.interrupt
        with job:
            self._choose_method(job)
            if job.expected is not None:
                self._insert(job, job.expected)
                return
            if job.columns is not None:
                self._send_rows(job, job.columns)
            self._queue_progress(job)

    def _choose_method(self, job: Job) -> None:
        """Unless it says otherwise, a client gets the compression that it uses."""
        if (name := job.settings.get("network_compression_method")) and self._method:
            if name.lower() not in _METHODS:
                raise Refusal(Code.BAD_ARGUMENTS, "network_compression_method must be LZ4 or ZSTD")
            self._method = _METHODS[name.lower()]

    def _attend(self, job: Job) -> None:
        """Notice a client that cancels or leaves, and tell one that waits how far its query is."""
        if self._channel.has_arrivals():
            self._is_in_step = False
            if (kind := self._packets.kind()) is not FromClient.CANCEL:
                raise unexpected(kind, "while a query runs")
            self._is_in_step = self._is_cancelled = True
            raise Refusal(Code.QUERY_WAS_CANCELLED, "the client cancelled the query")
        # Before the header of an insert, a client takes progress for an error.
        if time.monotonic() >= self._next_report and (self._has_header or job.progress().read_rows):
            self._queue_progress(job)
            self._channel.send()

    def _queue_progress(self, job: Job) -> None:
        now = job.progress()
        self._channel.queue(replies.progress(now, self._reported, self._packets.revision))
        self._reported, self._next_report = now, time.monotonic() + _PROGRESS_SECONDS

    def _queue_block(
        self, kind: FromServer, columns: Sequence[WireColumn], batch: pa.RecordBatch | None
    ) -> int:
        """Returns its size."""
        parts = replies.block(kind, columns, batch, self._packets.revision, self._method)
        self._channel.queue(*parts)
        return sum(map(len, parts))

    def _send_rows(self, job: Job, columns: Sequence[WireColumn]) -> None:
        self._queue_block(FromServer.DATA, columns, None)
        self._has_header = True
        most_rows = _block_rows(job)
        rows = blocks = size = 0
        for batch in job.batches():
            for start in range(0, batch.num_rows, most_rows):
                self._attend(job)
                size += self._queue_block(FromServer.DATA, columns, batch.slice(start, most_rows))
                blocks += 1
                self._channel.send()
            rows += batch.num_rows
        if job.totals is not None:
            self._queue_block(FromServer.TOTALS, columns, job.totals)
        self._channel.queue(replies.profile_info(rows, blocks, size))

    def _insert(self, job: Job, expected: Sequence[WireColumn]) -> None:
        if self._query.sql[job.data_offset :].strip():
            raise NotSupportedError("over TCP, send the rows of INSERT ... FORMAT as blocks")
        self._queue_block(FromServer.DATA, expected, None)
        self._channel.send()
        self.owed = expected
        blocks = self._blocks(expected)
        if (first := next(blocks, None)) is None:
            job.insert(expected, iter(()))
        else:
            job.insert(first.columns, _batches(first, blocks))
        if self._hears_of_inserts:
            self._queue_progress(job)
            self._channel.queue(replies.NO_EVENTS)

    def _blocks(self, expected: Sequence[WireColumn]) -> Iterator[Block]:
        while True:
            self._is_in_step = False
            try:
                self._channel.await_packet()
            except Idle as idle:  # which is worth telling to a client in the middle of an insert
                raise Refusal(Code.SOCKET_TIMEOUT, str(idle)) from None
            if (kind := self._packets.kind()) is FromClient.CANCEL:
                self._is_in_step = True
                raise Refusal(Code.QUERY_WAS_CANCELLED, "the client cancelled the insert")
            if kind is not FromClient.DATA:
                raise unexpected(kind, "in the middle of an insert")
            _, block = self._packets.data(expected)
            self._is_in_step = True
            if not block.columns:
                self.owed = None
                return
            if self._hears_of_inserts:
                self._channel.send(replies.NO_EVENTS)
            yield block


def _batches(first: Block, others: Iterator[Block]) -> Iterator[pa.RecordBatch]:
    for block in chain([first], others):
        if block.columns != first.columns:
            raise DataError("the blocks of an insert differ in their columns")
        if block.batch.num_rows:
            yield block.batch


def _block_rows(job: Job) -> int:
    given = job.settings.get("max_block_size", "0")
    if not given.isdecimal() or len(given) > 20:
        raise Refusal(Code.BAD_ARGUMENTS, "max_block_size must be a whole number")
    return min(int(given) or _MOST_ROWS, _MOST_ROWS)
