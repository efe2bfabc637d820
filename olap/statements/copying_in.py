"""COPY FROM: an insert from the table function that reads the format.

A text file is read with the table's types, so that the reader finds a bad value and can say where.
"""

from collections.abc import Sequence
from functools import partial

from olap.formats.text_lines import states_as_bytes
from olap.sql import syntax
from olap.sql.queries import select_all
from olap.sql.syntax_statements import CopyFrom
from olap.sql.syntax_tables import Insert
from olap.storage.schema import ColumnSchema

_READERS = {
    **dict.fromkeys(["csv", "tsv"], "read_csv"),
    **dict.fromkeys(["json", "jsonl"], "read_json"),
    **dict.fromkeys(["arrow", "arrows"], "read_arrow"),
    "parquet": "read_parquet",
}


def insert_for(command: CopyFrom, format_: str, columns: Sequence[ColumnSchema]) -> Insert:
    span, reader = command.span, _READERS[format_]
    options = [
        syntax.NamedArgument(option.span, option.name, option.value)
        for option in command.options
        if option.name != "format"
    ]
    if reader == "read_json":
        options = [_array_as_format(each) if each.name == "array" else each for each in options]
    if format_ == "tsv" and not {each.name for each in options} & {"delim", "delimiter", "sep"}:
        options.append(syntax.NamedArgument(span, "delim", syntax.Constant(span, "\t")))
    if reader in ("read_csv", "read_json"):
        types = [syntax.Constant(span, str(states_as_bytes(each.type))) for each in columns]
        named = map(partial(syntax.NamedArgument, span), [each.name for each in columns], types)
        typed = syntax.Call(span, "struct_pack", tuple(named))
        options.append(syntax.NamedArgument(span, "columns", typed))
    rows = select_all(syntax.TableFunction(span, reader, (command.path, *options)))
    return Insert(span, command.table, command.columns, rows)


def _array_as_format(option: syntax.NamedArgument) -> syntax.NamedArgument:
    span = option.span
    array, lines = syntax.Constant(span, "array"), syntax.Constant(span, "newline_delimited")
    return syntax.NamedArgument(
        span, "format", syntax.Case(span, None, ((option.value, array),), lines)
    )
