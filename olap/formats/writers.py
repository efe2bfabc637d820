"""Write a stream of rows to one file, or to the many files of a folder.

Invariant: one file is open at a time, and only a few pieces are in memory, however many rows and
partitions there are. The rows of a partition therefore have to come together.
"""

import uuid
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from itertools import groupby, pairwise
from operator import itemgetter
from pathlib import Path
from typing import BinaryIO, NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa

from olap.errors import DataError
from olap.formats.buffers import integers_of, release_freed_memory
from olap.formats.encodings import Encoding, Piece
from olap.formats.partition_names import partition_folder
from olap.formats.publishing import created
from olap.settings import Settings
from olap.threads import Crew

_Placed: TypeAlias = tuple[str, Piece]  # with the folder of its partition

_LONGEST_NAME = 255  # bytes, on most file systems
_LEAST_PIECES_A_FILE = 4  # so that a file with a limit gets at least three quarters full
_SHARE_OF_MEMORY = 8  # the pieces in the making take one part in so many, before they are encoded
_ENCODERS_SHARE = 4  # and so do the threads that encode them, by what their allocators keep
_FEWEST_TIDIED = 1 << 16  # rows; after fewer, giving memory back takes longer than writing them


class Layout(NamedTuple):
    """How rows are spread over files."""

    keys: Sequence[str] = ()  # the names of the partition's columns
    pattern: str = "data_{i}"  # of a file's name
    file_bytes: int = 2**63  # passed only by a file of one row
    file_pieces: int = 2**63

    def file_name(self, number: int) -> str:
        return self.pattern.replace("{i}", str(number)).replace("{uuid}", str(uuid.uuid4()))


@dataclass
class Writer:
    """A batch has the encoding's columns, and then the text of each of the layout's keys."""

    encoding: Encoding
    layout: Layout
    settings: Settings
    check: Callable[[], None]  # raises to end the writing
    count: int = 0  # of the rows so far

    def write_file(self, batches: Iterable[pa.RecordBatch], file: BinaryIO) -> None:
        assembly = self.encoding.begin(file)
        with closing(self._pieces(batches)) as pieces:
            for _, piece in pieces:
                assembly.add(piece)
        assembly.finish()

    def write_folder(self, batches: Iterable[pa.RecordBatch], root: Path) -> list[str]:
        """Returns the files' paths within it. Without partitions there is at least one."""
        paths: list[str] = []
        with closing(self._pieces(batches)) as pieces:
            for (folder, number), group in groupby(self._in_files(pieces), itemgetter(0)):
                paths.append(folder + self.layout.file_name(number))
                self._fill(root / paths[-1], (piece for _, piece in group))
        if not paths and not self.layout.keys:
            paths.append(self.layout.file_name(0))
            self._fill(root / paths[-1], ())
        return paths

    def _fill(self, path: Path, pieces: Iterable[Piece]) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        with created(path) as file:
            assembly = self.encoding.begin(file)
            for piece in pieces:
                assembly.add(piece)
            assembly.finish()

    def _in_files(self, pieces: Iterable[_Placed]) -> Iterator[tuple[tuple[str, int], Piece]]:
        """Each piece with its folder, and the number of its file there."""
        room = self.layout.file_bytes - self.encoding.empty_size
        for folder, group in groupby(pieces, itemgetter(0)):
            number = size = count = 0
            for _, piece in group:
                if count and (size + piece.size > room or count == self.layout.file_pieces):
                    number, size, count = number + 1, 0, 0
                size, count = size + piece.size, count + 1
                yield (folder, number), piece

    def _pieces(self, batches: Iterable[pa.RecordBatch]) -> Generator[_Placed, None, None]:
        """In order, although several are encoded at once."""
        pending: deque[Future[list[_Placed]]] = deque()
        with closing(Crew(self._encoders, self._tidy)) as crew:
            for folder, rows in self._regrouped(batches):
                self.check()
                self.count += rows.num_rows
                pending.append(crew.submit(partial(self._encoded, folder, rows)))
                while pending and (len(pending) >= self._most_pending or pending[0].done()):
                    yield from pending.popleft().result()
            while pending:
                yield from pending.popleft().result()
            self.check()

    @property
    def _encoders(self) -> int:
        affordable = self.settings.memory_limit // (_ENCODERS_SHARE * self.encoding.thread_bytes)
        return max(min(self.settings.threads, affordable), 1)

    @property
    def _most_pending(self) -> int:
        """One more than there are encoders, so that none idles while a piece is written."""
        return self._encoders + (self.settings.threads > 1)

    def _tidy(self) -> None:
        if self.count >= _FEWEST_TIDIED:
            release_freed_memory()

    def _encoded(self, folder: str, rows: pa.Table) -> list[_Placed]:
        piece = self.encoding.encode(rows)
        if rows.num_rows == 1 or self.encoding.empty_size + piece.size <= self.layout.file_bytes:
            return [(folder, piece)]
        half = rows.num_rows // 2
        return self._encoded(folder, rows[:half]) + self._encoded(folder, rows[half:])

    def _regrouped(self, batches: Iterable[pa.RecordBatch]) -> Iterator[tuple[str, pa.Table]]:
        most_bytes = min(
            self.encoding.piece_bytes,
            self.layout.file_bytes // _LEAST_PIECES_A_FILE,
            self.settings.memory_limit // (_SHARE_OF_MEMORY * self._most_pending),
        )
        runs = (run for batch in batches for run in _partitions(batch, self.layout.keys))
        for folder, group in groupby(runs, itemgetter(0)):
            for rows in resized(
                (batch for _, batch in group), self.encoding.piece_rows, most_bytes
            ):
                yield folder, rows


def resized(batches: Iterable[pa.RecordBatch], rows: int, size: int) -> Iterator[pa.Table]:
    """Tables of so many rows or of about so many bytes, whichever is less."""
    parts: list[pa.RecordBatch] = []
    rows_left, bytes_left = rows, size
    for batch in batches:
        row_bytes = batch.nbytes // max(batch.num_rows, 1) + 1
        while batch.num_rows:
            parts.append(batch[: min(rows_left, max(bytes_left // row_bytes, 1))])
            taken = parts[-1].num_rows
            batch = batch[taken:]
            rows_left, bytes_left = rows_left - taken, bytes_left - taken * row_bytes
            if not rows_left or bytes_left < row_bytes:
                yield pa.Table.from_batches(parts)
                parts, rows_left, bytes_left = [], rows, size
    if parts:
        yield pa.Table.from_batches(parts)


def _partitions(batch: pa.RecordBatch, keys: Sequence[str]) -> Iterator[tuple[str, pa.RecordBatch]]:
    """The runs of rows with the same keys, each with the path of its folder."""
    if not keys:
        yield "", batch
        return
    import pyarrow.compute as pc

    width = batch.num_columns - len(keys)
    rows, texts = batch.select(range(width)), batch.columns[width:]
    ends = [integers_of(pc.run_end_encode(text).run_ends) for text in texts]
    for start, end in pairwise([0, *np.unique(np.concatenate(ends)).tolist()]):
        values = [text[start].as_py() for text in texts]
        yield "".join(map(_folder, keys, values)), rows[start:end]


def _folder(key: str, value: str | None) -> str:
    name = partition_folder(key, value)
    if len(name) > _LONGEST_NAME:
        raise DataError(
            f'a value of "{key}" is too long for the name of a folder, '
            f"which has at most {_LONGEST_NAME} bytes: {name[:60]}..."
        )
    return f"{name}/"
