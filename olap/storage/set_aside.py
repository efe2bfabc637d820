"""Collect the rows of each partition on disk, while an insert gives it only a few at a time."""

from array import array
from collections.abc import Iterator

import pyarrow as pa

from olap._kernels.spill import SpillFile


class SetAside:
    def __init__(self, file: SpillFile) -> None:
        self._file = file
        self.partitions: dict[str, array[int]] = {}  # the offset and the size of each piece

    def add(self, rows: pa.Table, partition: str) -> None:
        piece = pa.BufferOutputStream()
        with pa.ipc.new_stream(piece, rows.schema) as writer:
            writer.write_table(rows)
        data = piece.getvalue()
        places = self.partitions.setdefault(partition, array("q"))
        places.extend((self._file.store(data), data.size))

    def take(self, partition: str) -> Iterator[pa.RecordBatch]:
        """Its rows, in the order in which they were added."""
        places = self.partitions.pop(partition)
        for offset, size in zip(places[::2], places[1::2], strict=True):
            self._file.fetch(offset, data := pa.allocate_buffer(size))
            yield from pa.ipc.open_stream(data)
