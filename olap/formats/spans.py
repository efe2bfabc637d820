"""Divide files among several readers, each of which works out its own part.

Invariant: every place in a file is in exactly one reader's span, and spans follow each other in the
order of the readers. So their rows, one reader's after another's, are those of a plain scan.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from fractions import Fraction
from typing import NamedTuple, TypeVar

from olap.formats.files import File

_T = TypeVar("_T")


class Span(NamedTuple):
    """A stretch of one file, whose start is 0 and whose end is 1."""

    start: Fraction = Fraction(0)
    stop: Fraction = Fraction(1)

    def holds(self, place: int, size: int) -> bool:
        """What lies at the end or past it, as in a file that has grown, is the last reader's."""
        if place >= size:
            return self.stop == 1
        return self is WHOLE or self.start * size <= place < self.stop * size

    @property
    def holds_middle(self) -> bool:
        """Whether this is the reader of a file that cannot be divided."""
        return self.holds(1, 2)

    def blocks(self, file: File, blocks: Iterable[_T], end_of: Callable[[_T], int]) -> Iterator[_T]:
        """Those that end here. Only from a text's start can one tell where its records begin."""
        if self is WHOLE or file.codec:
            yield from blocks if self.holds_middle else ()
            return
        for block in blocks:
            if self.holds(end := end_of(block), file.size):
                yield block
            elif end >= self.stop * file.size:
                return


WHOLE = Span()


class Share(NamedTuple):
    """One of `readers` parts of about as many bytes."""

    reader: int = 0
    readers: int = 1

    def spans(self, files: Sequence[File]) -> list[Span | None]:
        """For each file, or None if it is all other readers'."""
        if self.readers == 1:
            return [WHOLE] * len(files)
        sizes = [max(1, file.size) for file in files]
        length = Fraction(sum(sizes), self.readers)
        start, spans = length * self.reader, list[Span | None]()
        for size in sizes:
            span = Span(max(start / size, WHOLE.start), min((start + length) / size, WHOLE.stop))
            spans.append(span if span.start < span.stop else None)
            start -= size
        return spans


ALL = Share()
