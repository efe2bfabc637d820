"""COPY FROM: an insert from the table function that reads the format.

A text file is read with the table's types, so that the reader finds a bad value and can say where.
"""

from collections.abc import Callable, Sequence

from olap.errors import ProgrammingError
from olap.formats.text_lines import states_as_bytes
from olap.plan.nodes import Query
from olap.sql.queries import select_all
from olap.sql.syntax import Call, Case, Constant, Expression, NamedArgument, TableFunction
from olap.sql.syntax import Query as QueryNode
from olap.sql.syntax_statements import CopyFrom
from olap.sql.syntax_tables import Insert
from olap.storage.schema import ColumnSchema

_TYPED_READERS = {"parquet": "read_parquet", "arrow": "read_arrow", "arrows": "read_arrow"}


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
    by_name = command.columns is None and sorted(map(str.lower, bind(rows).names)) == names
    return Insert(span, command.table, command.columns, rows, by_name)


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
