"""The options of `read_csv`, under DuckDB's names, checked and given their Python types."""

import codecs
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from olap.errors import NotSupportedError, ProgrammingError
from olap.formats.arguments import boolean, integer, text, texts, unknown
from olap.plan.expressions import Literal
from olap.types import Kind, Type

_ALIASES = {
    "sep": "delim",
    "delimiter": "delim",
    "column_names": "names",
    "column_types": "types",
    "dtypes": "types",
    "null": "nullstr",
    "date_format": "dateformat",
    "timestamp_format": "timestampformat",
}
_UNSUPPORTED = (
    *("comment", "filename", "force_not_null", "hive_partitioning", "new_line", "null_padding"),
    *("normalize_names", "rejects_table", "store_rejects", "thousands", "union_by_name"),
)


@dataclass(frozen=True, slots=True)
class CsvOptions:
    """None leaves an option to be guessed from the file."""

    delim: str | None = None
    quote: str = '"'
    header: bool | None = None
    skip: int | None = None
    encoding: str = "utf-8"
    compression: str = "auto"
    nullstr: tuple[str, ...] = ("",)
    allow_quoted_nulls: bool = True
    names: tuple[str, ...] = ()
    types: tuple[tuple[str | int, Type], ...] = ()  # by name or by position
    columns: tuple[tuple[str, Type], ...] = ()
    all_varchar: bool = False
    sample_size: int = 20_480
    decimal_separator: str = "."
    dateformat: str | None = None
    timestampformat: str | None = None
    ignore_errors: bool = False


def csv_options(given: Mapping[str, Literal], parse_type: Callable[[str], Type]) -> CsvOptions:
    chosen: dict[str, Any] = {}
    for spelling, value in given.items():
        name = _ALIASES.get(spelling, spelling)
        match name:
            case "delim" | "quote" | "escape" | "decimal_separator":
                chosen[name] = _character(spelling, value)
            case "header" | "all_varchar" | "ignore_errors" | "auto_detect" | "allow_quoted_nulls":
                chosen[name] = boolean(spelling, value)
            case "skip" | "sample_size":
                chosen[name] = integer(spelling, value)
            case "encoding" | "compression" | "dateformat" | "timestampformat":
                chosen[name] = text(spelling, value)
            case "nullstr" | "names":
                chosen[name] = texts(spelling, value)
            case "types" if value.type.kind is Kind.LIST:
                chosen[name] = tuple(enumerate(map(parse_type, texts(spelling, value))))
            case "types" | "columns":
                chosen[name] = _named_types(spelling, value, parse_type)
            case _ if name in _UNSUPPORTED:
                raise NotSupportedError(f'the option "{name}" of read_csv is not supported')
            case _:
                raise unknown("read_csv has no option", name, [*CsvOptions.__slots__, *_ALIASES])
    if not chosen.pop("auto_detect", True):
        if "columns" not in chosen:
            raise ProgrammingError("read_csv needs columns = {...} when auto_detect is false")
        chosen = {"delim": ",", "header": False, "skip": 0} | chosen
    escape = chosen.pop("escape", "")
    options = CsvOptions(**chosen)
    if escape not in ("", options.quote):
        raise NotSupportedError("read_csv supports only a doubled quote as the escape of a quote")
    _check(options)
    return options


def _check(options: CsvOptions) -> None:
    if options.delim in ("", options.quote):
        raise ProgrammingError("delim must be one character, and not the quote")
    if options.decimal_separator not in (".", ","):
        raise ProgrammingError("decimal_separator must be '.' or ','")
    if (options.skip or 0) < 0:
        raise ProgrammingError("skip must not be negative")
    if options.sample_size < 1 and options.sample_size != -1:
        raise ProgrammingError("sample_size must be a number of rows, or -1 for all")
    if options.compression not in ("auto", "none", "gzip", "zstd"):
        raise ProgrammingError("compression must be 'auto', 'none', 'gzip' or 'zstd'")
    if options.columns and (options.names or options.types):
        raise ProgrammingError("columns gives both names and types, so it cannot go with either")
    try:
        "".encode(codecs.lookup(options.encoding).name)
    except (LookupError, ValueError):
        raise ProgrammingError(f"there is no encoding '{options.encoding}'") from None


def _character(name: str, value: Literal) -> str:
    character = text(name, value).replace("\\t", "\t")
    if len(character) > 1 or not character.isascii() or character in ("\r", "\n", "\0"):
        raise NotSupportedError(f"{name} must be one ASCII character, and not a line break")
    return character


def _named_types(
    name: str, value: Literal, parse_type: Callable[[str], Type]
) -> tuple[tuple[str, Type], ...]:
    if value.type.kind is not Kind.STRUCT or value.value is None:
        raise ProgrammingError(f"{name} must name a type for each column, as in {{'id': 'BIGINT'}}")
    return tuple(
        (column, parse_type(text(f'the type of "{column}"', Literal(member, type_))))
        for (column, type_), member in zip(value.type.fields, value.value, strict=True)
    )
