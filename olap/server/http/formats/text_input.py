"""Read rows of TabSeparated, CSV, Values and the JSON formats."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any, BinaryIO

import pyarrow as pa

from olap.errors import DataError
from olap.formats.buffers import bitmap_of
from olap.formats.native.columns import WireColumn
from olap.server.http.formats.computing import Misfit, bad_value, matched
from olap.server.http.formats.interface import Heading, Incoming, Options, Wanted
from olap.server.http.formats.splitting import (
    Form,
    Presence,
    Shape,
    Splitter,
    Syntax,
    Texts,
    excerpt,
)
from olap.server.http.formats.text_output import csv_titles
from olap.server.http.formats.text_values import reading_of, shape_of

# What stands at one place of each row: a column, or None for a value that is skipped.
_Slot = tuple[WireColumn | None, Shape]
_SKIPPED: _Slot = None, Shape(Form.STRING)
_DATA = re.compile(rb'"data"\s*:\s*\[')


def read_lines(
    stream: BinaryIO, wanted: Wanted, options: Options, *, syntax: Syntax, heading: Heading
) -> Incoming:
    """With a heading, columns go by name. The types that it gives are not needed."""
    splitter = Splitter(stream, syntax, options)
    is_csv = syntax is Syntax.CSV
    if not heading and syntax is not Syntax.JSON and _starts_with_names(splitter, wanted.columns):
        heading = Heading.NAMES
    if heading and (names := splitter.take_names()):
        slots = _named_slots(names, wanted, options, is_csv)
    else:
        slots = _slots(wanted, Form.SPREAD if is_csv else Form.TUPLE)
    if heading is Heading.NAMES_AND_TYPES:
        splitter.take_names()
    row = Form.TUPLE if syntax is Syntax.JSON else Form.SPREAD
    return _incoming(splitter, row, slots, wanted, options, _require_nothing)


def read_values(stream: BinaryIO, wanted: Wanted, options: Options) -> Incoming:
    def check_end(rest: bytes) -> None:
        _require_nothing(rest.removeprefix(b";"))

    splitter = Splitter(stream, Syntax.VALUES, options)
    return _incoming(splitter, Form.TUPLE, _slots(wanted), wanted, options, check_end)


def read_objects(stream: BinaryIO, wanted: Wanted, options: Options) -> Incoming:
    """They may stand in one array."""
    splitter = Splitter(stream, Syntax.JSON, options)
    if is_array := splitter.text.lstrip().startswith(b"["):
        splitter.text = splitter.text.lstrip()[1:]

    def check_end(rest: bytes) -> None:
        if is_array and not rest:
            raise DataError("the data ends before its array does")
        _require_nothing(rest[1:].strip().removeprefix(b";") if is_array else rest)

    return _incoming(splitter, Form.TUPLE, _slots(wanted), wanted, options, check_end)


def read_document(
    stream: BinaryIO, wanted: Wanted, options: Options, *, is_compact: bool
) -> Incoming:
    def check_end(rest: bytes) -> None:
        if _parsed(b'{"data": [' + rest) is None:
            raise DataError("the JSON document does not end properly after its rows")

    splitter = Splitter(stream, Syntax.JSON, options)
    start = _DATA.search(splitter.text)
    head = _parsed(splitter.text[: start.end()] + b"]}") if start else None
    if start is None or head is None:
        raise DataError('expected a JSON object with the rows in "data", after nothing but "meta"')
    splitter.text = splitter.text[start.end() :]
    slots = _slots(wanted)
    if is_compact and "meta" in head:
        slots = _named_slots(_names_in(head["meta"]), wanted, options, is_csv=False)
    return _incoming(splitter, Form.TUPLE, slots, wanted, options, check_end)


def _parsed(text: bytes) -> Any:
    with suppress(ValueError, RecursionError):
        return json.loads(text)


def _names_in(meta: object) -> list[str]:
    if isinstance(meta, list) and all(isinstance(each, dict) and "name" in each for each in meta):
        return [str(each["name"]) for each in meta]
    raise DataError('"meta" must be an array of objects, each with a "name"')


def _starts_with_names(splitter: Splitter, columns: Sequence[WireColumn]) -> bool:
    """The name of a lone column of strings may as well be its first value."""
    if len(columns) == 1 and shape_of(columns[0].wire).form is Form.STRING:
        return False
    with suppress(DataError):  # which reading the row will raise again, with its number
        return sorted(splitter.peek_names()[0]) == sorted(column.name for column in columns)
    return False


def _slots(wanted: Wanted, tuples: Form = Form.TUPLE) -> list[_Slot]:
    return [(column, shape_of(column.wire, tuples)) for column in wanted.columns]


def _named_slots(names: list[str], wanted: Wanted, options: Options, is_csv: bool) -> list[_Slot]:
    """In CSV a tuple may have one cell, or a run of them that are named after its fields."""
    spread = set()
    for column in wanted.columns if is_csv else ():
        run = [name for name, _ in csv_titles(column.name, column.wire)]
        if column.wire.name == "Tuple" and not set(run).isdisjoint(names):
            at = min(names.index(name) for name in run if name in names)
            if names[at : at + len(run)] != run:
                raise DataError(f"the heading must have {', '.join(run)} in this order")
            names = [*names[:at], column.name, *names[at + len(run) :]]
            spread.add(column.name)
    return [
        (each, shape_of(each.wire, Form.SPREAD if each.name in spread else Form.TUPLE))
        if each
        else _SKIPPED
        for each in matched(names, wanted.columns, options)
    ]


def _require_nothing(rest: bytes) -> None:
    if rest.strip():
        raise DataError(f"there is more after the last row: {excerpt(rest.strip())}")


def _incoming(
    splitter: Splitter,
    row: Form,
    slots: list[_Slot],
    wanted: Wanted,
    options: Options,
    check_end: Callable[[bytes], None],
) -> Incoming:
    shape = Shape(
        row, [each for _, each in slots], [each.name if each else "" for each, _ in slots]
    )
    columns = {at: column for at, (column, _) in enumerate(slots) if column}
    marked = {
        at: each.name for at, each in columns.items() if each.name in wanted.nullable_defaults
    }
    readings = {
        at: reading_of(column.wire, options, keeps_nulls=wanted.takes_nulls)
        for at, column in columns.items()
    }

    def values(at: int, texts: Texts) -> pa.Array:
        try:
            return readings[at](texts.children[at])
        except Misfit as misfit:
            raise bad_value(
                splitter.rows + misfit.place, columns[at].name, misfit.complaint
            ) from None

    def batches() -> Iterator[pa.RecordBatch]:
        for texts in splitter.blocks(shape):
            arrays = [values(at, texts) for at in columns]
            arrays += [_omissions(texts.children[at]) for at in marked]
            yield pa.RecordBatch.from_arrays(arrays, [""] * len(arrays))
        check_end(splitter.rest())

    return Incoming(list(columns.values()), batches(), list(marked.values()))


def _omissions(texts: Texts) -> pa.Array:
    flags = bitmap_of(texts.presence == Presence.OMITTED)
    return pa.Array.from_buffers(pa.bool_(), len(texts.presence), [None, flags])
