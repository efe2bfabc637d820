"""Write JSON and JSONCompact, as one document or with a line for each row."""

import json
from collections.abc import Sequence
from typing import BinaryIO

import pyarrow as pa

from olap._kernels.functions import lines
from olap.formats.text_lines import joined
from olap.functions.clickhouse.printing import printed
from olap.functions.dates.units import word
from olap.functions.json.shapes import Form, Manner, Shape, written
from olap.functions.nested.structs import bind_struct
from olap.functions.registry import Body
from olap.functions.resolution import bind_with_lambda, call
from olap.plan.expressions import Case, Expression, Literal
from olap.server.http.formats.computing import Outputs, binding
from olap.server.http.formats.interface import Heading, Options, Result
from olap.server.http.formats.text_output import enclosed, fields_of
from olap.types import VARCHAR, Kind

_WIDE_INTEGERS = (Kind.BIGINT, Kind.UBIGINT, Kind.HUGEINT)
_TEXT, _SOURCE = Shape(Form.TEXT), Shape(Form.SOURCE)


def write_objects(result: Result, file: BinaryIO, options: Options) -> None:
    with binding(options):
        outputs = Outputs(result.columns, VARCHAR)
        line = _object(result, _texts(outputs, options), ("{", ",", ":", "}\n"))
    outputs.write(line, result.batches, file.write)


def write_arrays(result: Result, file: BinaryIO, options: Options, *, heading: Heading) -> None:
    with binding(options):
        outputs = Outputs(result.columns, VARCHAR)
        line = enclosed(_texts(outputs, options), "[", ", ", "]\n")
    titles = [(column.name, str(column.wire)) for column in result.columns]
    for row in list(zip(*titles, strict=True))[:heading]:
        file.write(f"[{', '.join(map(_quoted, row))}]\n".encode())
    outputs.write(line, result.batches, file.write)


def write_document(result: Result, file: BinaryIO, options: Options, *, is_compact: bool) -> None:
    with binding(options):
        outputs = Outputs(result.columns, VARCHAR)
        texts = _texts(outputs, options)
        if is_compact:
            row, total = enclosed(texts, ",\n\t\t[", ", ", "]"), enclosed(texts, " [", ", ", "]")
        else:
            row = _object(result, texts, (",\n\t\t{\n\t\t\t", ",\n\t\t\t", ": ", "\n\t\t}"))
            total = _object(result, texts, ("\n\t{\n\t\t", ",\n\t\t", ": ", "\n\t}"))
    has_bytes = any(column.type.contains(Kind.BLOB) for column in result.columns)

    def write_valid(text: pa.Buffer) -> None:
        file.write(str(text, "utf-8", "replace").encode() if has_bytes else text)

    meta = ",\n".join(
        f'\t\t{{\n\t\t\t"name": {_quoted(name)},\n\t\t\t"type": {_quoted(str(wire))}\n\t\t}}'
        for name, wire in result.columns
    )
    file.write(f'{{\n\t"meta":\n\t[\n{meta}\n\t],\n\n\t"data":\n\t[\n'.encode())
    count = outputs.write(row, result.batches, write_valid, separator=2)
    file.write(b"\n\t],\n\n")
    if (totals := result.totals()) is not None:
        file.write(b'\t"totals":')
        outputs.write(total, [totals], write_valid)
        file.write(b",\n\n")
    figures = ",\n".join(f'\t\t"{name}": {value}' for name, value in result.statistics().items())
    file.write(f'\t"rows": {count},\n\n\t"statistics":\n\t{{\n{figures}\n\t}}\n}}\n'.encode())


def _quoted(name: str) -> str:
    return json.dumps(name, ensure_ascii=False).replace("/", "\\/")


def _object(
    result: Result, texts: Sequence[Expression], marks: tuple[str, str, str, str]
) -> Expression:
    start, between, colon, end = marks
    leads = [
        f"{between if at else start}{_quoted(column.name)}{colon}".encode()
        for at, column in enumerate(result.columns)
    ]
    return joined(
        lines.layout(b'"', b'"', b"", b"null", [0] * len(leads), leads, end.encode()), texts
    )


def _texts(outputs: Outputs, options: Options) -> list[Expression]:
    return [_as_json(value, options) for value in outputs.values]


def _as_json(value: Expression, options: Options) -> Expression:
    """NULL stays NULL."""
    type_ = value.type
    if type_.is_nested:
        shape, parts = _parts(value, options)
        return written(Manner.CLICKHOUSE, shape, VARCHAR, parts)
    text = printed(value)
    quoted = written(Manner.CLICKHOUSE, _TEXT, VARCHAR, text)
    if type_.is_float:
        denormal = quoted if options.quotes_denormals else word("null")
        return Case(((call("isfinite", value), text),), denormal, VARCHAR)
    if type_.kind in _WIDE_INTEGERS:
        return quoted if options.quotes_wide_integers else text
    if type_.kind is Kind.DECIMAL:
        return quoted if options.quotes_decimals else text
    return text if type_.is_integer or type_.kind is Kind.BOOLEAN else quoted


def _parts(value: Expression, options: Options) -> tuple[Shape, Expression]:
    """A nested value with the JSON of each of its parts in their place."""
    if value.type.kind is Kind.STRUCT:
        names = [name for name, _ in value.type.fields]
        row = bind_struct(names, [_as_json(field, options) for field in fields_of(value)])
        known = Case(((call("is_not_null", value), row),), Literal(None, row.type), row.type)
        fields = [_SOURCE._replace(name=name) for name in names]
        return Shape(Form.FIELDS if all(names) else Form.POSITIONS, children=fields), known
    if value.type.kind is Kind.MAP:

        def entry(given: Sequence[Expression]) -> Expression:
            key, item = fields_of(given[0])
            return bind_struct(["key", "value"], [printed(key), _as_json(item, options)])

        entries = bind_with_lambda("list_transform", Body(1, entry), [call("map_entries", value)])
        return Shape(Form.ENTRIES, children=[_TEXT, _SOURCE]), entries
    element = Body(1, lambda given: _as_json(given[0], options))
    elements = bind_with_lambda("list_transform", element, [value])
    return Shape(Form.ELEMENTS, children=[_SOURCE]), elements
