"""COPY FROM: an insert from the table function that reads the format.

A text file is read with the table's types, so that the reader finds a bad value and can say where.
A file with types of its own is cast to the table's, but as in text no value is rounded to fit.
"""

from collections.abc import Callable, Sequence

from olap.dialects import Dialect
from olap.errors import NotSupportedError, ProgrammingError
from olap.formats.text_lines import states_as_bytes
from olap.functions.rounding import can_lose_digits, finer
from olap.plan.nodes import Query
from olap.sql.queries import select_all
from olap.sql.syntax import (
    Call,
    Case,
    Cast,
    Constant,
    Expression,
    Name,
    NamedArgument,
    Select,
    SelectItem,
    Star,
    TableFunction,
)
from olap.sql.syntax import Query as QueryNode
from olap.sql.syntax_statements import CopyFrom
from olap.sql.syntax_tables import Insert
from olap.sql.type_text import parse_type_text
from olap.storage.schema import ColumnSchema
from olap.types import VARCHAR, Kind, Type

_TYPED_READERS = {
    "parquet": "read_parquet",
    "arrow": "read_arrow",
    "arrows": "read_arrow",
    "native": "read_native",
}


def insert_for(
    command: CopyFrom,
    format_: str,
    columns: Sequence[ColumnSchema],
    bind: Callable[[QueryNode], Query],
) -> Insert:
    span = command.span
    options = {each.name: each.value for each in command.options if each.name != "format"}
    if format_ not in _TYPED_READERS:
        return Insert(
            span, command.table, command.columns, _text(command, format_, columns, options)
        )
    rows = _rows(command, _TYPED_READERS[format_], options)
    # The table's own names in another order, as a partitioned export has them, are no accident.
    names = sorted([column.name.lower() for column in columns])
    read = bind(rows)
    by_name = command.columns is None and sorted(map(str.lower, read.names)) == names
    if by_name:
        named = {column.name.lower(): column for column in columns}
        columns = [named[name.lower()] for name in read.names]
    if format_ == "native" and (blobs := _bound_for_blobs(read.names, columns)):
        listed = Call(span, "list_value", tuple([Constant(span, name) for name in blobs]))
        read = bind(rows := _rows(command, "read_native", {**options, "blobs": listed}))
    checked = [
        (Name(span, (name,)), value)
        for name, own, column in zip(read.names, read.outputs, columns, strict=False)
        if (value := _unrounded(Name(span, (name,)), own.type, column))
    ]
    assert isinstance(rows.body, Select)
    items = (SelectItem(Star(span, replace=tuple(checked))),)
    rows = QueryNode(span, Select(span, items, rows.body.source))
    return Insert(span, command.table, command.columns, rows, by_name)


def _bound_for_blobs(names: Sequence[str], columns: Sequence[ColumnSchema]) -> list[str]:
    """Native has one type for text and bytes, and a cast between ours would change some values."""
    pairs = zip(names, columns, strict=False)
    bound = {n: c for n, c in pairs if c.type.contains(Kind.BLOB, Kind.AGGREGATE_STATE)}
    for column in bound.values():
        if column.type.contains(Kind.VARCHAR):
            raise NotSupportedError(
                f'column "{column.name}" has both text and bytes, which Native does not tell apart'
            )
    return list(bound)


def _unrounded(value: Name, own: Type, column: ColumnSchema) -> Expression | None:
    """The value, or an error if the column would round it. None if it cannot."""
    span, target = value.span, column.type

    def cast(given: Expression, type_: Type) -> Expression:
        return Cast(span, given, parse_type_text(str(type_), Dialect.DUCKDB), lenient=True)

    if own == VARCHAR:
        own = finer(target)
    if not can_lose_digits(own, target):
        return None
    differs = Call(span, "!=", (cast(cast(value, target), own), cast(value, own)))
    complaint = f' in column "{value.parts[0]}" does not fit {target}. To round it, INSERT a CAST'
    error = Call(
        span, "error", (Call(span, "concat", (cast(value, VARCHAR), Constant(span, complaint))),)
    )
    if not (own.is_float and target.kind is Kind.DECIMAL):
        return Case(span, None, ((differs, error),), value)
    # A cast scales the float, which spoils the last of many digits. Its text has them right.
    spelled = cast(cast(value, VARCHAR), target)
    is_kept = Call(span, "=", (cast(cast(spelled, VARCHAR), own), value))
    mended = Case(span, None, ((is_kept, spelled),), error)
    strict = Cast(span, value, parse_type_text(str(target), Dialect.DUCKDB))
    return Case(span, None, ((differs, mended),), strict)


def _text(
    command: CopyFrom, format_: str, columns: Sequence[ColumnSchema], given: dict[str, Expression]
) -> QueryNode:
    span = command.span
    if "columns" in given:
        raise ProgrammingError("COPY FROM has no option COLUMNS. List them after the table's name")
    types = [
        NamedArgument(span, column.name, Constant(span, str(states_as_bytes(column.type))))
        for column in columns
    ]
    options = {"hive_partitioning": Constant(span, False), **given}
    options["columns"] = Call(span, "struct_pack", tuple(types))
    if format_ in ("json", "jsonl"):
        if is_array := options.pop("array", None):
            array, lines = Constant(span, "array"), Constant(span, "newline_delimited")
            options["format"] = Case(span, None, ((is_array, array),), lines)
        return _rows(command, "read_json", options)
    if format_ == "tsv" and not options.keys() & {"delim", "delimiter", "sep"}:
        options["delim"] = Constant(span, "\t")
    return _rows(command, "read_csv", options)


def _rows(command: CopyFrom, reader: str, options: dict[str, Expression]) -> QueryNode:
    named = [NamedArgument(value.span, name, value) for name, value in options.items()]
    return select_all(TableFunction(command.span, reader, (command.path, *named)))
