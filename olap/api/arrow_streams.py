"""Arrow streams as tables.

Invariant: a stream that is used up raises. It never goes on to answer with the rows that are left.
"""

import threading
import weakref
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import islice

import pyarrow as pa

from olap.errors import DataError, ProgrammingError
from olap.formats.frame import Pieces

_used_readers: weakref.WeakSet[pa.RecordBatchReader] = weakref.WeakSet()


@dataclass
class _History:
    """Of a producer, which cannot say whether its streams start again or go on from each other."""

    beginning: str | None = None  # some values of the first batch that had rows
    unfinished: int = 0  # streams that were not read to their end
    lock: threading.Lock = field(default_factory=threading.Lock)  # two scans may begin at once

    def begin(self, name: str, reader: pa.RecordBatchReader) -> list[pa.RecordBatch]:
        """The stream's first batch that has rows, if there is one."""
        with self.lock:
            first = list(islice(filter(len, reader), 1))
            beginning = str([str(column) for batch in first for column in batch.columns])
            may_be_the_rest = self.unfinished or not first
            if may_be_the_rest and self.beginning not in (None, beginning):
                raise _used_up(name)
            if first:
                self.beginning = beginning
                self.unfinished += 1
            return first


_histories: dict[int, _History] = {}  # by the producer's id, for as long as that lives


def reader_table(name: str, reader: pa.RecordBatchReader) -> Pieces:
    return Pieces.of_batches(name, reader.schema, partial(_claim, name, reader))


def _claim(name: str, reader: pa.RecordBatchReader) -> pa.RecordBatchReader:
    if reader in _used_readers:
        raise _used_up(name)
    _used_readers.add(reader)
    return reader


def producer_table(name: str, producer: object) -> Pieces:
    """The stream that was opened for its schema serves the first scan; later ones ask anew."""
    try:
        unread = [pa.RecordBatchReader.from_stream(producer)]
    except Exception as error:  # the producer is the user's code
        raise DataError(f'"{name}" gives no stream of record batches: {error}') from error
    history = _history_of(producer)

    def read() -> Iterator[pa.RecordBatch]:
        reader = unread.pop() if unread else pa.RecordBatchReader.from_stream(producer)
        if first := history.begin(name, reader):
            yield first.pop()
            yield from reader
            history.unfinished -= 1

    return Pieces.of_batches(name, unread[0].schema, read)


def _history_of(producer: object) -> _History:
    if (history := _histories.get(id(producer))) is None:
        history = _History()
        with suppress(TypeError):  # not every object can be referred to weakly
            weakref.finalize(producer, _histories.pop, id(producer))
            _histories[id(producer)] = history
    return history


def _used_up(name: str) -> ProgrammingError:
    return ProgrammingError(
        f'"{name}" is an Arrow stream, which can be read only once.'
        " To read it more often, make it a table with pyarrow.table()"
    )
