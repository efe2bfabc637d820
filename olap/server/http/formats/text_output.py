"""Write TabSeparated, CSV and Values. A line is one expression over a row."""

from collections.abc import Callable, Sequence
from typing import BinaryIO

from olap._kernels.functions import lines
from olap.formats.native.columns import WireType
from olap.formats.text_lines import joined
from olap.functions.clickhouse.printing import as_literal, printed
from olap.functions.dates.units import number, word
from olap.functions.resolution import call
from olap.functions.surroundings import require_constant
from olap.plan.expressions import Expression
from olap.server.http.formats.computing import Outputs, binding
from olap.server.http.formats.interface import Heading, Options, Result
from olap.types import VARCHAR, Kind

_ESCAPED = b"\\'\0\b\t\n\f\r"
_NULL = b"\\N"


def write_tab_separated(
    result: Result, file: BinaryIO, options: Options, *, heading: Heading, is_raw: bool
) -> None:
    def line(values: Sequence[Expression]) -> Expression:
        # What is inside a nested value has its escapes already.
        manners = [lines.ESCAPE * (not is_raw and _is_text(value)) for value in values]
        return _delimited(values, manners, b"\t", _ESCAPED)

    titles = [(column.name, column.wire) for column in result.columns]
    _write_table(result, file, options, line, _heading_rows(titles, heading))


def write_csv(result: Result, file: BinaryIO, options: Options, *, heading: Heading) -> None:
    def line(values: Sequence[Expression]) -> Expression:
        cells = [cell for value in values for cell in _cells(value)]
        is_bare = [cell.type.is_numeric or cell.type.kind is Kind.BOOLEAN for cell in cells]
        manners = [lines.QUOTE_ALWAYS * (not each) for each in is_bare]
        return _delimited(cells, manners, options.csv_delimiter.encode(), b"")

    titles = [title for each in result.columns for title in csv_titles(each.name, each.wire)]
    _write_table(result, file, options, line, _heading_rows(titles, heading))


def write_values(result: Result, file: BinaryIO, options: Options) -> None:
    with binding(options):
        outputs = Outputs(result.columns, VARCHAR)
        line = enclosed(list(map(as_literal, outputs.values)), ",(", ",", ")")
    outputs.write(line, result.batches, file.write, separator=1)


def csv_titles(name: str, wire: WireType) -> list[tuple[str, WireType]]:
    """A tuple has a cell for each field."""
    if wire.name != "Tuple":
        return [(name, wire)]
    fields = enumerate(zip(wire.type.fields, wire.members, strict=True), 1)
    return [each for at, (f, w) in fields for each in csv_titles(f"{name}.{f.name or at}", w)]


def enclosed(texts: Sequence[Expression], start: str, between: str, end: str) -> Expression:
    leads = [start.encode(), *[between.encode()] * (len(texts) - 1)]
    return joined(
        lines.layout(b'"', b'"', b"", b"null", [0] * len(texts), leads, end.encode()), texts
    )


def fields_of(row: Expression) -> list[Expression]:
    return [call("struct_extract_at", row, number(at + 1)) for at in range(len(row.type.fields))]


def _write_table(
    result: Result,
    file: BinaryIO,
    options: Options,
    line: Callable[[Sequence[Expression]], Expression],
    heading: Sequence[Sequence[str]],
) -> None:
    with binding(options):
        outputs = Outputs(result.columns, VARCHAR)
        row = line(outputs.values)
        for titles in heading:
            file.write(require_constant(line(list(map(word, titles))), "a heading").value)
    outputs.write(row, result.batches, file.write)
    if (totals := result.totals()) is not None:
        file.write(b"\n")
        outputs.write(row, [totals], file.write)


def _heading_rows(titles: Sequence[tuple[str, WireType]], heading: Heading) -> list[list[str]]:
    return [[name for name, _ in titles], [str(wire) for _, wire in titles]][:heading]


def _delimited(
    values: Sequence[Expression], manners: Sequence[int], delimiter: bytes, special: bytes
) -> Expression:
    leads = [b"", *[delimiter] * (len(values) - 1)]
    layout = lines.layout(b'"', b'"', special, _NULL, manners, leads, b"\n")
    return joined(layout, list(map(printed, values)))


def _is_text(value: Expression) -> bool:
    return value.type.kind in (Kind.VARCHAR, Kind.ENUM)


def _cells(value: Expression) -> list[Expression]:
    if value.type.kind is not Kind.STRUCT:
        return [value]
    return [cell for field in fields_of(value) for cell in _cells(field)]
