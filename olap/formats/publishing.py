"""Give finished files their names: all of them, or none.

Invariant: until every file of an export is whole and synced, they lie in a hidden folder, and what
is at the destination is untouched. A live export keeps that folder locked, which is how the next
one tells it from what a killed one left.
"""

import fcntl
import glob
import io
import os
import shutil
import tempfile
from collections.abc import Iterator, Sized
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from enum import Enum, auto
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, NamedTuple, TypeAlias

import pyarrow as pa

from olap.errors import Forbidden, OperationalError, ProgrammingError
from olap.formats.file_systems import FileAccess, remote_path

if TYPE_CHECKING:
    from pyarrow.fs import FileSystem

_Move: TypeAlias = tuple[Path, Path | None]  # to nowhere: out of the way, and then deleted

_UNFINISHED = ".unfinished"
_LARGE_WRITE = 1 << 19
_NAME_KEPT = 40  # characters of the destination's name in that of its hidden folder


class Existing(Enum):
    """What becomes of the files in a folder."""

    REFUSE = auto()
    REPLACE = auto()  # all go
    KEEP = auto()  # but for those whose names the new ones have


class Destination(NamedTuple):
    name: str  # a path or a URL
    access: FileAccess
    scratch: str = ""  # where files wait to be uploaded


@contextmanager
def new_file(destination: Destination) -> Iterator[BinaryIO]:
    """A file that takes the place of any other when the block ends well."""
    with _writing(destination):
        local = destination.access.local_path(destination.name)
        if local is None:
            with _uploaded(destination) as staged, created(staged) as file:
                yield file
        elif os.path.exists(local) and not os.path.isfile(local):  # a pipe or a device
            with open(local, "wb") as file:
                yield file
        else:
            if local.endswith(os.sep):
                raise OperationalError(f'cannot write "{destination.name}": it names a folder')
            target = Path(os.path.realpath(local))
            with _staging(target.parent, target.name) as staging:
                with created(staging / "new") as file:
                    yield file
                with suppress(FileNotFoundError):
                    shutil.copymode(target, staging / "new")
                os.replace(staging / "new", target)
                _sync(target.parent)


@contextmanager
def new_folder(destination: Destination, existing: Existing) -> Iterator[Path]:
    """An empty folder to fill. Its files go to the destination when the block ends well."""
    with _writing(destination):
        local = destination.access.local_path(destination.name)
        if local is None:
            with _uploaded_folder(destination, existing) as staged:
                yield staged
            return
        target = Path(os.path.realpath(local))
        if (fence := destination.access.fence) and str(target) == fence.folder:
            raise Forbidden("the server's folder of files cannot be replaced. Name a folder in it")
        _require_room(destination, existing, _entries(target))
        target.parent.mkdir(parents=True, exist_ok=True)
        # Beside it, no reader of the folder can come upon unfinished files.
        is_fixed = target.exists() and not _can_move(target)
        with _staging(target if is_fixed else target.parent, target.name) as staging:
            new = staging / "new"
            new.mkdir()
            yield new
            for folder, _, _ in os.walk(new):
                _sync(Path(folder))
            _require_room(destination, existing, _entries(target))
            if is_fixed and existing is Existing.REPLACE:
                moves = [*_set_aside(_entries(target)), *_entry_moves(new, target)]
            elif is_fixed or (existing is Existing.KEEP and target.exists()):
                moves = list(_merging_moves(new, target))
            else:
                with suppress(FileNotFoundError):
                    shutil.copymode(target, new)
                moves = [*_set_aside([target] * target.exists()), (new, target)]
            for moved, place in moves:  # a folder that is added to may hold symbolic links
                destination.access.fenced(str((place or moved).parent))
            _move_all(moves, staging)


@contextmanager
def created(path: Path) -> Iterator[BinaryIO]:
    with io.BufferedWriter(_EagerFile(path, "x")) as file:
        yield file
        file.flush()
        os.fsync(file.fileno())


class _EagerFile(io.FileIO):
    """Has the disk start on each large write at once, which leaves little for the last sync."""

    def write(self, data: Any) -> int:
        size = super().write(data)
        if size >= _LARGE_WRITE and hasattr(os, "posix_fadvise"):
            os.posix_fadvise(self.fileno(), self.tell() - size, size, os.POSIX_FADV_DONTNEED)
        return size


@contextmanager
def _writing(destination: Destination) -> Iterator[None]:
    if not destination.name or "\0" in destination.name:
        raise ProgrammingError("a path cannot be empty, or have a null character")
    try:
        yield
    except (OSError, pa.ArrowException, MemoryError) as error:
        reason = getattr(error, "strerror", None) or str(error) or "out of memory"
        message = f'cannot write "{destination.name}": {reason}'
        raise OperationalError(destination.access.redacted(message)) from None


@contextmanager
def _staging(parent: Path, name: str) -> Iterator[Path]:
    prefix = f".{name[:_NAME_KEPT]}."
    path = Path(tempfile.mkdtemp(_UNFINISHED, prefix, parent))
    with ExitStack() as cleaning:
        cleaning.callback(shutil.rmtree, path, ignore_errors=True)
        cleaning.enter_context(_locked(path))
        yield path
    for other in parent.glob(f"{glob.escape(prefix)}{'?' * 8}{_UNFINISHED}"):
        with suppress(OSError), _locked(other):
            if any(other.iterdir()):  # else its owner may be about to lock it
                shutil.rmtree(other)


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield
    finally:
        os.close(descriptor)


def _sync(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _entries(folder: Path) -> list[Path]:
    if not folder.exists():
        return []
    return [each for each in folder.iterdir() if not each.name.endswith(_UNFINISHED)]


def _can_move(folder: Path) -> bool:
    is_pinned = os.path.ismount(folder) or os.path.samefile(folder, os.curdir)
    return not is_pinned and os.access(folder.parent, os.W_OK)


def _require_room(destination: Destination, existing: Existing, entries: Sized) -> None:
    if entries and existing is Existing.REFUSE:
        raise OperationalError(
            f'the folder "{destination.name}" is not empty. '
            "Give OVERWRITE to replace all that is in it, or APPEND to add to it"
        )


def _set_aside(paths: list[Path]) -> list[_Move]:
    return [(path, None) for path in paths]


def _entry_moves(source: Path, target: Path) -> list[_Move]:
    return [(each, target / each.name) for each in source.iterdir()]


def _merging_moves(source: Path, target: Path) -> Iterator[_Move]:
    for each in sorted(source.iterdir()):
        place = target / each.name
        if not os.path.lexists(place):
            yield each, place
        elif each.is_dir() and place.is_dir():
            yield from _merging_moves(each, place)
        elif each.is_dir() or place.is_dir():
            raise FileExistsError(f'"{place}" is in the way')
        else:
            yield from [(place, None), (each, place)]


def _move_all(moves: list[_Move], staging: Path) -> None:
    """If one fails, those before it are undone."""
    with ExitStack() as undoing:
        for number, (source, target) in enumerate(moves):
            place = target or staging / str(number)
            undoing.callback(_move_back, place, source)
            os.rename(source, place)
        undoing.pop_all()
    for folder in {target.parent for _, target in moves if target}:
        _sync(folder)


def _move_back(place: Path, source: Path) -> None:
    if not os.path.lexists(source):
        os.rename(place, source)


@contextmanager
def _uploaded(destination: Destination) -> Iterator[Path]:
    """pyarrow cannot abandon an upload that it has begun, so none begins before the end."""
    system, path = remote_path(destination.name, destination.access)
    with _scratch(destination) as scratch:
        yield scratch / "new"
        _upload(scratch / "new", system, path)


@contextmanager
def _uploaded_folder(destination: Destination, existing: Existing) -> Iterator[Path]:
    """The old files go last. If an upload fails, those that had new names are taken back."""
    from pyarrow.fs import FileSelector

    system, root = remote_path(destination.name, destination.access)
    root = root.rstrip("/")
    listed = system.get_file_info(FileSelector(root, allow_not_found=True, recursive=True))
    old = {each.path for each in listed if each.is_file}
    _require_room(destination, existing, old)
    with _scratch(destination) as scratch, ExitStack() as undoing:
        yield scratch
        files = [each for each in scratch.rglob("*") if each.is_file()]
        new = {f"{root}/{each.relative_to(scratch)}": each for each in files}
        for path in sorted(new, key=old.__contains__):
            _upload(new[path], system, path)
            if path not in old:
                undoing.callback(system.delete_file, path)
        undoing.pop_all()
    for path in old - new.keys() if existing is Existing.REPLACE else ():
        system.delete_file(path)


def _scratch(destination: Destination) -> AbstractContextManager[Path]:
    parent = Path(destination.scratch or tempfile.gettempdir())
    parent.mkdir(parents=True, exist_ok=True)
    return _staging(parent, f"olap-upload-{os.getuid()}")


def _upload(file: Path, system: "FileSystem", path: str) -> None:
    from pyarrow.fs import LocalFileSystem, copy_files

    if system.type_name != "s3":  # which has no folders
        system.create_dir(path.rpartition("/")[0])
    copy_files(str(file), path, LocalFileSystem(), system)
