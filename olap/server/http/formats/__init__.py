"""ClickHouse's formats by their names."""

from collections.abc import Iterator
from functools import partial
from typing import BinaryIO, NamedTuple

from olap.server.error_codes import Code, Refusal
from olap.server.http.formats import binary, columnar, json_output, text_input, text_output
from olap.server.http.formats.interface import Heading, Options, Reader, Result, Writer
from olap.server.http.formats.pretty import write_pretty
from olap.server.http.formats.splitting import Syntax

_BYTES = "application/octet-stream"
_TEXT, _TSV, _CSV, _JSON, _JSON_LINES = (
    f"{kind}; charset=UTF-8"
    for kind in (
        "text/plain",
        "text/tab-separated-values",
        "text/csv",
        "application/json",
        "application/x-ndjson",
    )
)
_SUFFIXES = {
    Heading.NONE: "",
    Heading.NAMES: "WithNames",
    Heading.NAMES_AND_TYPES: "WithNamesAndTypes",
}


class Format(NamedTuple):
    name: str
    content_type: str
    write: Writer
    read: Reader | None = None


def find(name: str) -> Format:
    if format_ := FORMATS.get(name.lower()):
        return format_
    raise Refusal(Code.UNKNOWN_FORMAT, f"the format {name[:100]!r} is not supported")


def reader(name: str) -> Reader:
    format_ = find(name)
    if format_.read is None:
        raise Refusal(Code.UNKNOWN_FORMAT, f"the format {format_.name} is only for results")
    return format_.read


def _discard(result: Result, file: BinaryIO, options: Options) -> None:
    for _ in result.batches:
        pass


def _with_heading(heading: Heading) -> Iterator[Format]:
    """Their names lack the suffix."""
    read = partial(text_input.read_lines, heading=heading)
    for name in ("TabSeparated", "TSV", "TabSeparatedRaw", "TSVRaw", "Raw"):
        is_raw = name.endswith("Raw")
        write = partial(text_output.write_tab_separated, heading=heading, is_raw=is_raw)
        yield Format(
            name, _TSV, write, partial(read, syntax=Syntax.RAW if is_raw else Syntax.ESCAPED)
        )
    yield Format(
        "CSV",
        f"{_CSV}; header={'present' if heading else 'absent'}",
        partial(text_output.write_csv, heading=heading),
        partial(read, syntax=Syntax.CSV),
    )
    yield Format(
        "JSONCompactEachRow",
        _TEXT,
        partial(json_output.write_arrays, heading=heading),
        partial(read, syntax=Syntax.JSON),
    )
    yield Format(
        "RowBinary",
        _BYTES,
        partial(binary.write_row_binary, heading=heading),
        partial(binary.read_row_binary, heading=heading),
    )


def _formats() -> Iterator[Format]:
    for heading, suffix in _SUFFIXES.items():
        yield from (each._replace(name=each.name + suffix) for each in _with_heading(heading))
    for name in ("JSONEachRow", "JSONLines", "NDJSON"):
        yield Format(name, _JSON_LINES, json_output.write_objects, text_input.read_objects)
    for suffix, is_compact in (("", False), ("Compact", True)):
        yield Format(
            f"JSON{suffix}",
            _JSON,
            partial(json_output.write_document, is_compact=is_compact),
            partial(text_input.read_document, is_compact=is_compact),
        )
        for manner in ("", "NoEscapes", "MonoBlock", "NoEscapesMonoBlock"):
            yield Format(
                f"Pretty{suffix}{manner}", _TEXT, partial(write_pretty, is_compact=is_compact)
            )
    yield Format("Values", _TEXT, text_output.write_values, text_input.read_values)
    yield Format("Native", _BYTES, binary.write_native, binary.read_native)
    yield Format(
        "Arrow", _BYTES, partial(columnar.write_arrow, is_stream=False), columnar.read_arrow_file
    )
    yield Format(
        "ArrowStream",
        _BYTES,
        partial(columnar.write_arrow, is_stream=True),
        columnar.read_arrow_stream,
    )
    yield Format("Parquet", _BYTES, columnar.write_parquet, columnar.read_parquet)
    yield Format("Null", _TEXT, _discard)


FORMATS = {each.name.lower(): each for each in _formats()}
