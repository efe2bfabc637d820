"""Find the files that a query names, and report trouble with them in the user's words."""

import glob
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple, Self

import pyarrow as pa

from olap.errors import DataError, NotSupportedError, OperationalError


class File(NamedTuple):
    """One version of a file: the key under which what was learnt about it may be kept."""

    path: str  # absolute
    size: int
    modified: int
    inode: int

    @classmethod
    def at(cls, path: str) -> Self:
        with reading(path):
            status = os.stat(path)
        return cls(os.path.abspath(path), status.st_size, status.st_mtime_ns, status.st_ino)

    def require_unchanged(self) -> None:
        if self != File.at(self.path):
            raise OperationalError(f'"{self.path}" has changed since the query was planned')


def find_files(patterns: Sequence[str]) -> tuple[File, ...]:
    """The files of each path or glob in turn, those of one glob in the order of their names."""
    return tuple(File.at(path) for pattern in patterns for path in _matches(pattern))


def _matches(pattern: str) -> list[str]:
    if "://" in pattern:
        raise NotSupportedError(f'cannot read "{pattern}": only local files are supported')
    path = os.path.expanduser(pattern)
    if os.path.isfile(path):
        return [path]
    if os.path.isdir(path):
        example = os.path.join(pattern, "*")
        raise OperationalError(f"\"{pattern}\" is a folder. Name its files, as in '{example}'")
    found = [] if "\0" in path else sorted(filter(os.path.isfile, glob.glob(path, recursive=True)))
    if not found:
        raise OperationalError(f'no file matches "{pattern}"')
    return found


@contextmanager
def reading(path: str) -> Iterator[None]:
    """Turn what the system and pyarrow raise about a file into an error that names it."""
    try:
        yield
    except MemoryError:
        raise OperationalError(f'out of memory while reading "{path}"') from None
    except pa.ArrowNotImplementedError as error:
        raise NotSupportedError(f'cannot read "{path}": {error}') from None
    except (pa.ArrowException, OSError, UnicodeError) as error:
        # pyarrow also raises OSError for damaged data, but then without an error number.
        kind = OperationalError if getattr(error, "errno", None) else DataError
        raise kind(f'cannot read "{path}": {error}') from None
