"""Check the options of COPY TO, and choose by them how rows are encoded and spread over files."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TypeVar

import pyarrow as pa

from olap.errors import NotSupportedError, ProgrammingError
from olap.formats import arguments
from olap.formats.arrow_encoding import ArrowEncoding
from olap.formats.encodings import Compression, Encoding, TextEncoding
from olap.formats.files import codec_of
from olap.formats.publishing import Existing
from olap.formats.text_lines import Csv, Json
from olap.formats.writers import Layout
from olap.plan.expressions import Expression, Literal
from olap.statements.configuration import byte_size
from olap.types import VARCHAR, Kind

_T = TypeVar("_T")

_FORMATS = ("csv", "tsv", "json", "jsonl", "parquet", "arrow", "arrows", "native")
_OTHER_FORMAT_NAMES = {"ndjson": "jsonl", "feather": "arrow", "ipc": "arrow", "pq": "parquet"}
_UNSUPPORTED_FORMATS = ("xlsx", "avro", "orc", "blob")
_UNSUPPORTED_ENDINGS = (".bz2", ".xz", ".zip", ".lz4", ".br", ".7z")
_ALIASES = {
    **dict.fromkeys(["delim", "sep", "separator"], "delimiter"),
    "nullstr": "null",
    "date_format": "dateformat",
    "timestamp_format": "timestampformat",
    "codec": "compression",
    "chunk_size": "row_group_size",
}
_UNSUPPORTED = frozenset(
    [
        *("prefix", "suffix", "field_ids", "parquet_version", "encryption_config", "return_stats"),
        *("dictionary_size_limit", "string_dictionary_page_size_limit", "write_bloom_filter"),
        *("bloom_filter_false_positive_ratio", "geoparquet_version", "hive_file_pattern"),
        *("write_empty_file", "order_by"),
    ]
)
_NO_COMPRESSION = ("none", "uncompressed")
_COMPRESSED_ENDINGS = {"gzip": ".gz", "zstd": ".zst"}
_COMPRESSED_INSIDE = ("parquet", "arrow", "arrows")
_GZIP_LEVEL = 6  # that of the gzip program. pyarrow's 9 takes three times as long
_NEW_LINES = {"\\n": "\n", "\\r\\n": "\r\n", "\\r": "\r"}


class Options:
    """Each is taken once, so that those which nothing asked for are left over."""

    def __init__(self, given: Iterable[tuple[str, Literal]]) -> None:
        self.left: dict[str, Literal] = {}
        self._asked: list[str] = []
        for name, value in given:
            if (key := _ALIASES.get(name, name)) in self.left:
                raise ProgrammingError(f"the option {key.upper()} is given twice")
            self.left[key] = value

    def take(self, name: str, unwrap: Callable[[str, Literal], _T], default: _T) -> _T:
        self._asked.append(name)
        return unwrap(name.upper(), self.left.pop(name)) if name in self.left else default

    def text(self, name: str, default: str = "") -> str:
        return self.take(name, arguments.text, default)

    def texts(self, name: str) -> tuple[str, ...]:
        return self.take(name, arguments.texts, tuple[str, ...]())

    def flag(self, name: str) -> bool:
        return self.take(name, arguments.boolean, False)

    def require_none_left(self, statement: str) -> None:
        for name in self.left:
            if name in _UNSUPPORTED:
                raise NotSupportedError(f"the option {name.upper()} is not supported")
            raise arguments.unknown(f"{statement} has no option", name, self._asked)


def take_format(options: Options, path: str) -> str:
    """FORMAT, or else the path's ending, or else CSV."""
    stem = os.path.splitext(path)[0] if codec_of(path) else path.rstrip("/")
    ending = os.path.splitext(stem)[1].lower()
    is_given = "format" in options.left
    name = options.text("format", ending[1:]).lower()
    name = _OTHER_FORMAT_NAMES.get(name, name)
    if name in _UNSUPPORTED_FORMATS:
        raise NotSupportedError(f"the format {name} is not supported")
    if ending in _UNSUPPORTED_ENDINGS:
        raise NotSupportedError(f"{ending} is not supported. Compress as .gz or .zst")
    if is_given and name not in _FORMATS:
        raise arguments.unknown("there is no format", name, _FORMATS)
    return name if name in _FORMATS else "csv"


def take_compression(options: Options, format_: str, path: str) -> Compression:
    default, known = codec_of(path) or "none", ["gzip", "zstd"]
    if format_ in _COMPRESSED_INSIDE:
        if codec_of(path):
            raise ProgrammingError(f"{format_} is compressed inside the file. Give COMPRESSION")
        known = ["lz4", "zstd"]
    if format_ == "parquet":
        default, known = "snappy", ["snappy", "zstd", "gzip", "lz4", "brotli"]
    name = options.text("compression", "auto").lower()
    name = {"auto": default, "lz4_raw": "lz4"}.get(name, name)
    if name not in (*known, *_NO_COMPRESSION):
        raise ProgrammingError(f"COMPRESSION of {format_} must be {', '.join(known)} or none")
    level = options.take("compression_level", arguments.integer, None)
    codec = None if name in _NO_COMPRESSION else name
    if level is None:
        return Compression(codec, _GZIP_LEVEL if codec == "gzip" else None)
    if codec is None or not pa.Codec.supports_compression_level(codec):
        raise ProgrammingError(f"the compression {name} has no COMPRESSION_LEVEL")
    low, high = pa.Codec.minimum_compression_level(codec), pa.Codec.maximum_compression_level(codec)
    if not low <= level <= high:
        raise ProgrammingError(f"COMPRESSION_LEVEL of {name} must be from {low} to {high}")
    return Compression(codec, level)


def take_encoding(
    options: Options, format_: str, compression: Compression, columns: Mapping[str, Expression]
) -> Encoding:
    names, values = list(columns), list(columns.values())
    match format_:
        case "csv" | "tsv":
            style = take_csv(options, "\t" if format_ == "tsv" else ",", names)
            return TextEncoding(names, values, style, compression)
        case "json" | "jsonl":
            is_array = format_ == "json" and options.flag("array")
            formats = options.text("dateformat"), options.text("timestampformat")
            return TextEncoding(names, values, Json(is_array, *formats), compression)
        case "arrow" | "arrows":
            new_writer = pa.ipc.new_file if format_ == "arrow" else pa.ipc.new_stream
            return ArrowEncoding(names, values, new_writer, compression)
        case "native":
            from olap.formats.native.files import NativeEncoding

            return NativeEncoding(names, values, compression)
    from olap.formats.parquet_encoding import ParquetEncoding, RowGroups

    usual = RowGroups()
    rows = options.take("row_group_size", _count, usual.rows)
    size = options.take("row_group_size_bytes", _size, usual.size)
    metadata = options.take("kv_metadata", _metadata, dict[str, str | bytes]())
    return ParquetEncoding(names, values, compression, RowGroups(rows, size), metadata)


def take_csv(options: Options, usual_delimiter: str, names: Sequence[str]) -> Csv:
    delimiter = options.text("delimiter", usual_delimiter).replace("\\t", "\t")
    quote = options.text("quote", '"')
    escape = options.text("escape") or quote
    null, new_line = options.text("null"), options.text("new_line", "\n")
    new_line = _NEW_LINES.get(new_line, new_line)
    listed = options.texts("force_quote")
    forced = names if listed == ("*",) else find_columns("FORCE_QUOTE", listed, names)
    escapes_formulas = options.flag("escape_formulas")
    if not 1 <= len(delimiter.encode()) <= 4 or set(delimiter) & set("\r\n\0"):
        raise ProgrammingError("DELIMITER must be of one to four bytes, and no line's end")
    for name, mark in (("QUOTE", quote), ("ESCAPE", escape)):
        if len(mark.encode()) > 1 or (mark and mark in f"{delimiter}\r\n\0"):
            raise ProgrammingError(f"{name} must be one ASCII character, and not the DELIMITER")
    if not quote and (escape or forced or escapes_formulas):
        raise ProgrammingError("ESCAPE, FORCE_QUOTE and ESCAPE_FORMULAS need a QUOTE")
    if any(mark and mark in null for mark in (delimiter, quote, "\r", "\n")):
        raise ProgrammingError("NULL cannot hold the DELIMITER, the QUOTE or a line's end")
    if new_line not in _NEW_LINES.values():
        raise ProgrammingError("NEW_LINE must be '\\n', '\\r\\n' or '\\r'")
    if options.text("encoding", "utf8").lower() not in ("utf8", "utf-8"):
        raise NotSupportedError("writing another ENCODING than UTF-8 is not supported")
    return Csv(
        *(delimiter, quote, escape, null, new_line),
        has_header=options.take("header", arguments.boolean, True),
        quotes_doubtful_names=True,
        always_quoted=frozenset(map(str.lower, forced)),
        escapes_formulas=escapes_formulas,
        date_format=options.text("dateformat"),
        timestamp_format=options.text("timestampformat"),
    )


def take_existing(options: Options) -> tuple[Existing, str]:
    """What becomes of a folder's files, and the pattern for the names of the new ones."""
    chosen = [name for name in ("overwrite", "overwrite_or_ignore", "append") if options.flag(name)]
    if chosen[1:]:
        raise ProgrammingError("give only one of OVERWRITE, OVERWRITE_OR_IGNORE and APPEND")
    pattern = options.text("filename_pattern", "data_{uuid}" if chosen == ["append"] else "data_")
    pattern = pattern.replace("{uuidv4}", "{uuid}")
    if "{uuidv7}" in pattern:
        raise NotSupportedError("{uuidv7} in FILENAME_PATTERN is not supported. Use {uuid}")
    if chosen == ["append"] and "{uuid}" not in pattern:
        raise ProgrammingError("with APPEND, FILENAME_PATTERN must have {uuid}")
    if "{i}" not in pattern and "{uuid}" not in pattern:
        pattern += "{i}"
    if not chosen:
        return Existing.REFUSE, pattern
    return Existing.REPLACE if chosen == ["overwrite"] else Existing.KEEP, pattern


def take_layout(
    options: Options, format_: str, compression: Compression, keys: Sequence[str], pattern: str
) -> Layout:
    has_ending = format_ not in _COMPRESSED_INSIDE
    usual = format_ + _COMPRESSED_ENDINGS.get(compression.name or "", "") * has_ending
    pattern += f".{options.text('file_extension', usual).removeprefix('.')}"
    if set(pattern) & set("/\0"):
        raise ProgrammingError("FILENAME_PATTERN and FILE_EXTENSION are of a name, not of a path")
    layout = Layout(keys, pattern)
    layout = layout._replace(file_bytes=options.take("file_size_bytes", _size, layout.file_bytes))
    if format_ != "parquet":
        return layout
    groups = options.take("row_groups_per_file", _count, layout.file_pieces)
    return layout._replace(file_pieces=groups)


def find_columns(option: str, wanted: Sequence[str], names: Sequence[str]) -> list[str]:
    """The names as the query spells them."""
    spelled = {name.lower(): name for name in names}
    for name in wanted:
        if name.lower() not in spelled:
            raise arguments.unknown(f"{option} names what is not a column:", name, names)
    if len(set(map(str.lower, wanted))) < len(wanted):
        raise ProgrammingError(f"{option} names a column twice")
    return [spelled[name.lower()] for name in wanted]


def _count(name: str, given: Literal) -> int:
    if (count := arguments.integer(name, given)) < 1:
        raise ProgrammingError(f"{name} must be at least 1")
    return count


def _size(name: str, given: Literal) -> int:
    return byte_size(name, given.value) if given.type == VARCHAR else _count(name, given)


def _metadata(name: str, given: Literal) -> dict[str, str | bytes]:
    is_struct = given.type.kind is Kind.STRUCT and given.value is not None
    if not is_struct or not all(isinstance(value, str | bytes) for value in given.value):
        raise ProgrammingError(f"{name} must be a struct of strings, as in {{source: 'shop'}}")
    return {field.name: value for field, value in zip(given.type.fields, given.value, strict=True)}
