"""The options of `read_csv`, under DuckDB's names, checked and given their Python types."""

import codecs
import re
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from olap.errors import NotSupportedError, ProgrammingError, Warning
from olap.formats.arguments import boolean, integer, named_texts, named_types, text, texts
from olap.formats.csv_rejects import Rejects
from olap.formats.file_selection import check_options
from olap.formats.table_call import Compute, TableCall
from olap.functions.surroundings import time_zone
from olap.plan.expressions import Literal
from olap.types import Kind, Type

_BLOCK_BYTES, _LINE_BYTES = 2**20, 2**26  # less where memory_limit is low
_LARGEST_LINE_SIZE = 2**29  # offsets into a block have 30 bits
_ALIASES = {
    "sep": "delim",
    "delimiter": "delim",
    "column_names": "names",
    "column_types": "types",
    "dtypes": "types",
    "null": "nullstr",
    "date_format": "dateformat",
    "timestamp_format": "timestampformat",
    "maximum_line_size": "max_line_size",
}
_FLAGS = (
    *("header", "all_varchar", "ignore_errors", "auto_detect", "allow_quoted_nulls"),
    *(
        "null_padding",
        "store_rejects",
        "strict_mode",
        "parallel",
        "skip_blank_rows",
        "normalize_names",
    ),
)
_COUNTS = ("skip", "sample_size", "files_to_sniff", "max_line_size", "rejects_limit")
_TEXTS = ("encoding", "dateformat", "timestampformat", "rejects_table", "rejects_scan")
_MARKS = ("quote", "escape", "comment", "decimal_separator")
_SEPARATORS = ("delim", "thousands", "new_line")
_LISTS = ("nullstr", "names", "force_not_null")
_BY_COLUMN = ("types", "columns", "units")
_OPTIONS = (*_FLAGS, *_COUNTS, *_TEXTS, *_MARKS, *_SEPARATORS, *_LISTS, *_BY_COLUMN)
_UNSUPPORTED = ("auto_type_candidates", "buffer_size")


@dataclass(frozen=True, slots=True)
class CsvOptions:
    """None leaves an option to be guessed from the file."""

    compute: Compute
    time_zone: str
    block_size: int
    max_line_size: int
    auto_detect: bool = True
    delim: str | None = None
    quote: str | None = None
    escape: str | None = None
    comment: str = ""
    header: bool | None = None
    skip: int | None = None
    skip_blank_rows: bool | None = None
    encoding: str = "utf-8"
    null_padding: bool = False
    nullstr: tuple[str, ...] = ("",)
    force_not_null: tuple[str, ...] = ()
    allow_quoted_nulls: bool | None = None
    names: tuple[str, ...] = ()
    types: tuple[tuple[str | int, Type], ...] = ()  # by name or by position
    columns: tuple[tuple[str, Type], ...] = ()
    normalize_names: bool = False
    all_varchar: bool = False
    sample_size: int | None = None
    files_to_sniff: int = 10
    decimal_separator: str | None = None
    thousands: str | None = None
    units: tuple[tuple[str, str], ...] = ()
    dateformat: str | None = None
    timestampformat: str | None = None
    ignore_errors: bool = False
    rejects: Rejects | None = None
    warned: set[str] = field(default_factory=set, compare=False)

    def warn(self, subject: str, message: str) -> None:
        """Once for each subject, however many blocks and files give cause."""
        if subject not in self.warned:
            warnings.warn(message, Warning, stacklevel=1)
            self.warned.add(subject)


def csv_options(call: TableCall) -> CsvOptions:
    check_options(call, [*_OPTIONS, *_ALIASES], _UNSUPPORTED)
    chosen: dict[str, Any] = {}
    for spelling, value in call.options.items():
        name = _ALIASES.get(spelling, spelling)
        if name in chosen:
            raise ProgrammingError(f"{call.name} was given {name} twice, once as {spelling}")
        chosen[name] = _unwrapped(name, value, call.parse_type)
    if not chosen.get("auto_detect", True):
        if "columns" not in chosen:
            raise ProgrammingError("read_csv needs columns = {...} when auto_detect is false")
        chosen = {"delim": ",", "quote": '"', "escape": "", "header": False, "skip": 0} | chosen
    if chosen.pop("new_line", "\n") not in ("\n", "\r\n", "\r"):
        raise ProgrammingError(r"new_line must be '\n', '\r\n' or '\r'")
    if not chosen.pop("strict_mode", True):
        raise NotSupportedError(
            "strict_mode = false is not supported, as it changes rows silently."
            " Give null_padding, ignore_errors or store_rejects"
        )
    chosen.pop("parallel", None)  # the rows are the same on any number of threads
    chosen["rejects"] = _take_rejects(chosen, call)
    block_size = min(max(call.piece_size // 4, 2**16), _BLOCK_BYTES)  # parsed, it takes more
    chosen.setdefault("max_line_size", min(max(call.piece_size, 2 * _BLOCK_BYTES), _LINE_BYTES))
    options = CsvOptions(call.compute, time_zone(), block_size, **chosen)
    _check_marks(options)
    _check(options)
    return options


def _unwrapped(name: str, value: Literal, parse_type: Callable[[str], Type]) -> Any:
    if name in _FLAGS:
        return boolean(name, value)
    if name in _COUNTS:
        return integer(name, value)
    if name in _TEXTS:
        return text(name, value)
    if name in _MARKS:
        return _character(name, value)
    if name in _SEPARATORS:
        return text(name, value).replace("\\t", "\t").replace("\\r", "\r").replace("\\n", "\n")
    if name in _LISTS:
        return texts(name, value)
    if name == "units":
        return tuple(named_texts(name, value, "unit", "{'price': '$'}"))
    if name == "types" and value.type.kind is Kind.LIST:
        return tuple(enumerate(map(parse_type, texts(name, value))))
    return tuple((column, parse_type(spelled)) for column, spelled in named_types(name, value))


def _take_rejects(chosen: dict[str, Any], call: TableCall) -> Rejects | None:
    is_named = "rejects_table" in chosen or "rejects_scan" in chosen
    if not chosen.pop("store_rejects", is_named):
        if is_named or "rejects_limit" in chosen:
            raise ProgrammingError("the options on rejects need store_rejects = true")
        return None
    if not chosen.get("ignore_errors", True):
        raise ProgrammingError("store_rejects cannot go with ignore_errors = false")
    errors = chosen.pop("rejects_table", "reject_errors")
    scans = chosen.pop("rejects_scan", "reject_scans")
    limit = chosen.pop("rejects_limit", 0)
    if not errors or not scans or errors.lower() == scans.lower():
        raise ProgrammingError("rejects_table and rejects_scan must be two different names")
    if limit < 0:
        raise ProgrammingError("rejects_limit must not be negative")
    return Rejects(errors, scans, limit, call.publish)


def _check_marks(options: CsvOptions) -> None:
    delimiter, quote = options.delim, '"' if options.quote is None else options.quote
    if delimiter is not None:
        if not 1 <= len(delimiter.encode()) <= 4 or set(delimiter) & {"\r", "\n"}:
            raise ProgrammingError("delim must have one to four bytes, and no line break")
        if set(delimiter) & {quote, options.comment}:
            raise ProgrammingError("delim must differ from quote and from comment")
    if options.comment and options.comment in (quote, " "):
        raise ProgrammingError("comment must not be the quote, or a space")
    if options.decimal_separator not in (None, ".", ","):
        raise ProgrammingError("decimal_separator must be '.' or ','")
    if (mark := options.thousands) and (len(mark) > 1 or mark.isalnum() or mark in "+-"):
        raise ProgrammingError("thousands must be one character, such as ',' or ' '")
    if mark and mark == options.decimal_separator:
        raise ProgrammingError("thousands and decimal_separator must differ")


def _check(options: CsvOptions) -> None:
    if (options.skip or 0) < 0:
        raise ProgrammingError("skip must not be negative")
    if options.sample_size is not None and options.sample_size < 1 and options.sample_size != -1:
        raise ProgrammingError("sample_size must be a number of rows, or -1 for all")
    if not 0 < options.max_line_size <= _LARGEST_LINE_SIZE:
        raise ProgrammingError(f"max_line_size must be from 1 to {_LARGEST_LINE_SIZE:,} bytes")
    if not all(re.fullmatch(r"[^\d\\]+", unit) for _, unit in options.units):
        raise ProgrammingError("a unit must be some text without digits or backslashes")
    if options.columns and (options.names or options.types):
        raise ProgrammingError("columns gives both names and types, so it cannot go with either")
    try:
        "".encode(codecs.lookup(options.encoding).name)
    except (LookupError, ValueError):
        raise ProgrammingError(f"there is no encoding '{options.encoding}'") from None


def _character(name: str, value: Literal) -> str:
    character = text(name, value)
    if len(character) > 1 or not character.isascii() or character in ("\r", "\n", "\0"):
        raise NotSupportedError(f"{name} must be one ASCII character, and not a line break")
    return character
