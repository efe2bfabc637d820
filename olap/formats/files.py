"""Find and open the files that a query names, and report trouble with them in the user's words."""

import glob
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from fnmatch import fnmatchcase
from itertools import count, takewhile
from typing import NamedTuple, Self

import pyarrow as pa

from olap.errors import DataError, NotSupportedError, OperationalError
from olap.formats.file_systems import FileAccess, remote_path

_CODECS = {".gz": "gzip", ".gzip": "gzip", ".zst": "zstd", ".zstd": "zstd"}
_COMPRESSION_RATIO = 4  # only for estimates
_WILDCARD = re.compile(r"[*?[]")
_LISTINGS = count()


class File(NamedTuple):
    """One version of a file: the key under which what was learnt about it may be kept."""

    name: str  # as the query spelled it
    path: str  # absolute, or a URL
    size: int
    modified: int  # nanoseconds
    identity: int  # the inode. A remote time is too coarse to tell versions apart: each is new
    access: FileAccess | None = None  # None if it is local
    codec: str | None = None

    @classmethod
    def at(cls, name: str) -> Self:
        with reading(name):
            status = os.stat(name)
        version = status.st_size, status.st_mtime_ns, status.st_ino
        return cls(name, os.path.abspath(name), *version, codec=codec_of(name))

    @property
    def shown_name(self) -> str:
        """As valid text."""
        return os.fsencode(self.name).decode(errors="backslashreplace")

    @property
    def content_size(self) -> int:
        """A guess, if the file is compressed."""
        return self.size * (_COMPRESSION_RATIO if self.codec else 1)

    def open(self) -> pa.NativeFile:
        """The stored bytes, for reading at any place."""
        with reading(self.path, self.access):
            if self.access is None:
                source = pa.OSFile(os.fsencode(self.path))
                now = File.at(self.path)
                is_same = now[2:5] == self[2:5]
            else:
                system, path = remote_path(self.path, self.access)
                source = system.open_input_file(path)
                is_same = source.size() == self.size
        if not is_same:
            source.close()
            raise OperationalError(f'"{self.path}" has changed since the query was planned')
        return source

    def open_stream(self) -> pa.NativeFile:
        """The decompressed bytes. A local file may have grown meanwhile, as a log does."""
        with reading(self.path, self.access):
            source = self.open() if self.access else pa.OSFile(os.fsencode(self.path))
            return pa.CompressedInputStream(source, self.codec) if self.codec else source


def codec_of(path: str) -> str | None:
    return _CODECS.get(os.path.splitext(path)[1].lower())


def find_files(patterns: Sequence[str], access: FileAccess) -> tuple[File, ...]:
    """The files of each path or glob in turn. Each must have some."""
    files: list[File] = []
    for pattern in patterns:
        if not (found := matching_files(pattern, access)):
            if os.path.isdir(access.local_path(pattern) or ""):
                example = os.path.join(pattern, "*")
                raise OperationalError(
                    f"\"{pattern}\" is a folder. Name its files, as in '{example}'"
                )
            raise OperationalError(f'no file matches "{pattern}"')
        files += found
    return tuple(files)


def matching_files(pattern: str, access: FileAccess) -> list[File]:
    """In the order of their names. A file of exactly that name is the only match."""
    if "\0" in pattern:
        return []
    if (path := access.local_path(pattern)) is None:
        with reading(pattern, access):
            return _remote_matches(pattern, access)
    written, root = (pattern, access.fence.folder) if access.fence else (path, None)
    names = [written] if os.path.isfile(path) else glob.glob(written, root_dir=root, recursive=True)
    paths = {name: access.fenced(name) for name in sorted(set(names))}
    return [File.at(at)._replace(name=name) for name, at in paths.items() if os.path.isfile(at)]


def _remote_matches(pattern: str, access: FileAccess) -> list[File]:
    from pyarrow.fs import FileSelector

    system, path = remote_path(pattern, access)
    parts = path.split("/")
    fixed = list(takewhile(lambda part: not _WILDCARD.search(part), parts))
    base, rest = "/".join(fixed), parts[len(fixed) :]
    if not rest:
        found = [system.get_file_info(path)]
    else:
        below = FileSelector(base, allow_not_found=True, recursive=len(rest) > 1 or rest == ["**"])
        found = [
            each
            for each in system.get_file_info(below)
            if each.path == path or _is_match(each.path.split("/")[len(fixed) :], rest)
        ]
    root = pattern.removesuffix("/".join(rest)).rstrip("/")
    listing = next(_LISTINGS)
    files = []
    for each in sorted(found, key=lambda each: each.path):
        if each.is_file:
            url = root + each.path.removeprefix(base)
            version = each.size, each.mtime_ns or 0, listing
            files.append(File(url, url, *version, access, codec_of(url)))
    return files


def _is_match(parts: list[str], patterns: list[str]) -> bool:
    """As `glob` matches: a wildcard stays within one name, and passes over hidden ones."""
    if not parts or not patterns:
        return parts == patterns
    is_hidden = parts[0].startswith(".") and not patterns[0].startswith(".")
    if patterns[0] == "**":
        rest = patterns[1:] or ["*"]
        return _is_match(parts, rest) or (not is_hidden and _is_match(parts[1:], patterns))
    fits = not is_hidden and fnmatchcase(parts[0], patterns[0])
    return fits and _is_match(parts[1:], patterns[1:])


@contextmanager
def reading(path: str, access: FileAccess | None = None) -> Iterator[None]:
    """Turn what the system and pyarrow raise about a file into an error that names it."""
    try:
        yield
    except MemoryError:
        raise OperationalError(f'out of memory while reading "{path}"') from None
    except pa.ArrowNotImplementedError as error:
        raise NotSupportedError(f'cannot read "{path}": {error}') from None
    except (pa.ArrowException, OSError, UnicodeError) as error:
        message = f'cannot read "{path}": {error}'
        # pyarrow also raises OSError for damaged data, but then without an error number.
        is_outside = getattr(error, "errno", None) or "AWS Error" in str(error)
        kind = OperationalError if is_outside else DataError
        raise kind(access.redacted(message) if access else message) from None
