"""Read numbers, texts and runs of bytes from a stream that comes in chunks and is not trusted.

Invariant: except by `hold_more`, no chunk is asked for before a byte of it is needed. So reading
never waits for more than a peer owes.
"""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any, NamedTuple, Protocol, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from olap.errors import DataError

Bytes: TypeAlias = bytes | memoryview  # a memoryview is of unsigned bytes

CHUNK_BYTES = 1 << 20
_LONGEST_NUMBER = 10  # bytes


class OverLimit(DataError):
    """The data may be sound, but there is too much of it."""


class BlockLimits(NamedTuple):
    rows: int
    bytes: int  # of a block once it is decoded; more than 2 GiB is never taken


class Readable(Protocol):
    def read(self, size: int, /) -> Any: ...


class Source:
    def __init__(self, next_chunk: Callable[[], Bytes]) -> None:
        """`next_chunk` gives no bytes at the end."""
        self._next_chunk = next_chunk
        self.held = memoryview(b"")  # what has come, and has not been taken

    @classmethod
    def of(cls, file: Readable) -> Self:
        return cls(partial(file.read, CHUNK_BYTES))

    def at_end(self) -> bool:
        if not self.held:
            self.held = memoryview(self._next_chunk())
        return not self.held

    def hold_more(self) -> None:
        """Twice as much if there is, so that all the tries at a long value take linear time."""
        chunks: list[Bytes] = [self.held]
        wanted, self.held = len(self.held), memoryview(b"")
        self._require_more()
        while wanted > 0 and not self.at_end():
            chunks.append(self.take(len(self.held)))
            wanted -= len(chunks[-1])
        self.held = memoryview(b"".join(chunks))

    def skip(self, size: int) -> None:
        """Of those that are held."""
        self.held = self.held[size:]

    def take(self, size: int) -> memoryview:
        """The caller has checked the size against a limit."""
        if size <= len(self.held):
            taken, self.held = self.held[:size], self.held[size:]
            return taken
        # Its pages cost nothing until bytes really come.
        whole, done = np.empty(size, np.uint8).data, 0
        while done < size:
            self._require_more()
            part = self.held[: size - done]
            whole[done : done + len(part)] = part
            done += len(part)
            self.skip(len(part))
        return whole

    def byte(self) -> int:
        self._require_more()
        return self.take(1)[0]

    def number(self) -> int:
        """Seven bits a byte, the lowest first."""
        number = 0
        for place in range(_LONGEST_NUMBER):
            byte = self.byte()
            number |= (byte & 127) << 7 * place
            if byte < 128:
                return number
        raise DataError("a number has more than 64 bits")

    def word(self, size: int = 8) -> int:
        return int.from_bytes(self.take(size), "little")

    def text(self, what: str, longest: int) -> str:
        size = self.number()
        if size > longest:
            raise OverLimit(f"{what} has {size} bytes, and the limit is {longest}")
        try:
            return str(self.take(size), "utf-8")
        except UnicodeDecodeError:
            raise DataError(f"{what} is not UTF-8") from None

    def _require_more(self) -> None:
        if self.at_end():
            raise DataError("the data is cut short")


def regrouped(parts: Iterable[Bytes]) -> Iterator[Bytes]:
    """The same bytes in chunks. Large parts are cut where they lie, and small ones are joined."""
    small = bytearray()
    for part in parts:
        is_large = len(part) >= CHUNK_BYTES // 16
        if small and (is_large or len(small) + len(part) > CHUNK_BYTES):
            yield memoryview(small)
            small = bytearray()
        if not is_large:
            small += part
        for start in range(0, len(part) * is_large, CHUNK_BYTES):
            yield memoryview(part)[start : start + CHUNK_BYTES]
    if small:
        yield memoryview(small)


def number_bytes(number: int) -> bytes:
    written = bytearray()
    while number >= 128:
        written.append(number & 127 | 128)
        number >>= 7
    return bytes([*written, number])


def text_bytes(text: str) -> bytes:
    encoded = text.encode(errors="backslashreplace")
    return number_bytes(len(encoded)) + encoded


def bytes_of(values: NDArray[Any]) -> memoryview:
    return np.ascontiguousarray(values).reshape(-1).view(np.uint8).data


def view_of(buffer: Any) -> memoryview:
    """Arrow's buffers call their bytes signed, and an empty array may have none."""
    return memoryview(buffer).cast("B") if buffer is not None and len(buffer) else memoryview(b"")
