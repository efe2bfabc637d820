"""The files that a `read_*` call names, and the options that all formats share."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from typing import TypeVar

from olap.errors import DataError, NotSupportedError, ProgrammingError
from olap.formats.arguments import boolean, named_types, text, texts, unknown
from olap.formats.files import File, find_files
from olap.formats.partition_names import partitions_in
from olap.formats.table_call import Compute, TableCall
from olap.plan.expressions import Literal
from olap.types import VARCHAR, Type

_T = TypeVar("_T")
_SHARED = (
    *("compression", "filename", "union_by_name"),
    *("hive_partitioning", "hive_types", "hive_types_autocast"),
)
_CODECS = {"gzip": "gzip", "zstd": "zstd", "none": None, "uncompressed": None}


@dataclass(frozen=True, slots=True)
class Selection:
    files: tuple[File, ...]
    unites: bool  # union_by_name
    name_column: str | None
    partitions: Mapping[str, list[str | None]]  # for each key, each file's value
    partition_types: Mapping[str, Type]  # by the key in lower case; the others are guessed
    compute: Compute

    @property
    def is_prunable(self) -> bool:
        return bool(self.partitions or self.name_column)

    def sample(self, count: int, inspect: Callable[[File], _T | None]) -> list[tuple[File, _T]]:
        """What `count` files, from the first to the last, say of the columns. Some say None.

        A damaged file that the query may leave out fails only if it is scanned.
        """
        last = len(self.files) - 1
        if self.unites or not 0 < count <= last:
            count = last + 1
        chosen = {step * last // max(1, count - 1) for step in range(count)}
        found: list[tuple[File, _T]] = []
        failures = []
        for place, file in enumerate(self.files):
            if place in chosen or not found:
                try:
                    if (result := inspect(file)) is not None:
                        found.append((file, result))
                except DataError as error:
                    if not self.is_prunable:
                        raise
                    failures.append(error)
        if failures and not found:
            raise failures[0]
        return found


def select_files(call: TableCall) -> tuple[Selection, TableCall]:
    """Also the call with just the options of its own format."""
    options = call.options
    files = find_files(patterns_of(call), call.access)
    if "compression" in options:
        files = _compressed(files, text("compression", options["compression"]).lower())
    partitions = _partitions(files, options)
    selection = Selection(
        files,
        _flag(options, "union_by_name") is True,
        _name_column(options.get("filename")),
        partitions,
        _partition_types(call, partitions),
        call.compute,
    )
    own = {name: value for name, value in options.items() if name not in _SHARED}
    return selection, replace(call, options=own)


def patterns_of(call: TableCall) -> tuple[str, ...]:
    if len(call.arguments) != 1:
        raise ProgrammingError(f"{call.name} takes one path, glob or list of them, then options")
    return texts(f"the path of {call.name}", call.arguments[0])


def check_options(call: TableCall, known: Collection[str], unsupported: Collection[str]) -> None:
    for name in call.options:
        if name in unsupported:
            raise NotSupportedError(f'the option "{name}" of {call.name} is not supported')
        if name not in known:
            raise unknown(f"{call.name} has no option", name, [*known, *_SHARED])


def _flag(options: Mapping[str, Literal], name: str) -> bool | None:
    return boolean(name, options[name]) if name in options else None


def _compressed(files: tuple[File, ...], codec: str) -> tuple[File, ...]:
    if codec in ("auto", "auto_detect"):
        return files
    if codec not in _CODECS:
        raise ProgrammingError("compression must be 'auto', 'none', 'gzip' or 'zstd'")
    return tuple([file._replace(codec=_CODECS[codec]) for file in files])


def _name_column(given: Literal | None) -> str | None:
    if given is None:
        return None
    if isinstance(given.value, str) and given.value.lower() not in ("", "true", "false"):
        return given.value
    return "filename" if boolean("filename", given) else None


def _partitions(
    files: tuple[File, ...], options: Mapping[str, Literal]
) -> dict[str, list[str | None]]:
    is_wanted = _flag(options, "hive_partitioning")
    if is_wanted is False:
        return {}
    folders = [partitions_in(file.name) for file in files]
    spellings = {key.lower(): key for each in folders for key in each}
    values = [{key.lower(): value for key, value in each.items()} for each in folders]
    for file, own in zip(files, values, strict=True):
        if missing := spellings.keys() - own.keys():
            if not is_wanted and "hive_types" not in options:
                return {}
            if not _flag(options, "union_by_name"):
                raise DataError(
                    f'"{file.path}" is not in a folder "{spellings[min(missing)]}=...", as other'
                    " files are. Give union_by_name = true to read NULL for it"
                )
    return {spellings[key]: [own.get(key) for own in values] for key in sorted(spellings)}


def _partition_types(call: TableCall, keys: Collection[str]) -> dict[str, Type]:
    known = [key.lower() for key in keys]
    chosen: dict[str, Type] = {}
    if _flag(call.options, "hive_types_autocast") is False:
        chosen = dict.fromkeys(known, VARCHAR)
    if "hive_types" in call.options:
        for key, spelled in named_types("hive_types", call.options["hive_types"]):
            if key.lower() not in known:
                raise unknown("hive_types: there is no partition column", key, keys)
            chosen[key.lower()] = call.parse_type(spelled)
    return chosen
