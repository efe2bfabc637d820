"""Cut a JSON file into blocks of whole records, which workers then read side by side."""

import codecs
import re
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from enum import IntEnum, auto
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from olap._kernels import json_records
from olap.errors import DataError
from olap.formats.buffers import bitmap_of, validity_of
from olap.formats.files import File, reading
from olap.formats.json_types import Form, Reading, Survey
from olap.formats.spellings import Engine

BLOCK_BYTES = 2**21
_SHOWN_BYTES = 60
_ARRAY_AFTER_ARRAY = re.compile(rb"[^\n]*\][ \t\r]*\n\s*\[")
_OBJECT_ON_A_LINE = re.compile(rb"^\{.*\}[ \t\r]*$", re.MULTILINE)
_NOT_JSON = {
    **dict.fromkeys(["//", "/*", "#"], ". JSON has no comments: delete it"),
    "```": ". That is the fence of Markdown code: delete it",
    "'": ". JSON needs double quotes",
    ",": ". A comma goes only between the elements or members inside brackets",
}
_SAMPLE_MORE = "Give sample_size = -1 to guess from all records, or columns = {...}"


class Framing(IntEnum):
    """How the records of a block follow each other."""

    LINES = 0
    LAX_LINES = auto()  # a malformed line is a null
    VALUES = auto()  # with any spaces in and between them
    ELEMENTS = auto()  # of an array, each with its comma
    LAST_ELEMENTS = auto()  # and then the array's end


class _Problem(IntEnum):
    BAD_SYNTAX = 1
    DEEP_NESTING = auto()
    OPEN_ARRAY = auto()
    MISFIT = auto()
    NEW_KEY = auto()
    REPEATED_KEY = auto()


class Layout(NamedTuple):
    """The options that say where a file's records are."""

    format: str = "auto"
    ignore_errors: bool = False
    longest_record: int = 2**24


@dataclass(frozen=True, slots=True)
class Block:
    file: File
    offset: int  # in the decompressed file
    data: bytes
    framing: Framing

    def survey(self, depth: int) -> Survey:
        with self._parsing():
            return Survey.of(json_records.survey(self.data, self.framing, depth))

    def read(self, how: Reading, engine: Engine) -> pa.Array:
        """A value for each record. A struct has only the fields that are not skipped."""
        with self._parsing():
            return self._array(how, json_records.read(self.data, self.framing, how), engine)

    def _array(self, how: Reading, buffers: tuple[Any, ...], engine: Engine) -> pa.Array:
        flags, data, offsets, places, inner = buffers
        children = [
            self._array(child, own, engine)
            for child, own in zip(how.children, inner, strict=True)
            if child.form is not Form.SKIPPED
        ]
        valid = bitmap_of(np.frombuffer(flags, bool)) if b"\0" in flags else None
        match how.form:
            case Form.TRUTHS:
                arrow, own = pa.bool_(), [bitmap_of(np.frombuffer(data, bool))]
            case Form.INTEGERS | Form.REALS:
                arrow, own = pa.int64() if how.form is Form.INTEGERS else pa.float64(), [data]
            case Form.TEXTS | Form.SOURCES:
                arrow, own = pa.string(), [offsets, data]
            case Form.STRUCTS:
                arrow, own = pa.struct([("", child.type) for child in children]), []
            case _:
                if how.form is Form.MAPS:
                    children = [pa.StructArray.from_arrays(children, ["key", "value"])]
                if how.type.size:
                    self._require_length(how, flags, offsets, places)
                arrow, own = pa.list_(children[0].type), [offsets]
        parts = [valid, *map(pa.py_buffer, own)]
        array = pa.Array.from_buffers(arrow, len(flags), parts, children=children)
        return self._converted(how, array, places, engine) if how.spelling else array

    def _converted(self, how: Reading, texts: pa.Array, places: bytes, engine: Engine) -> pa.Array:
        assert how.spelling is not None
        values, misfits = how.spelling.convert(texts, engine)
        if values.null_count > texts.null_count:  # unlike a blank cell, a blank string is no NULL
            misfits = misfits | (validity_of(texts) & ~validity_of(values))
        for row in np.flatnonzero(misfits)[:1]:
            place = int(np.frombuffer(places, np.uint32)[row])
            raise self._error(place, _misfit(repr(texts[row].as_py()[:_SHOWN_BYTES]), how))
        return values

    def _require_length(self, how: Reading, flags: bytes, offsets: bytes, places: bytes) -> None:
        lengths = np.diff(np.frombuffer(offsets, np.int32))
        for row in np.flatnonzero(np.frombuffer(flags, bool) & (lengths != how.type.size))[:1]:
            place = int(np.frombuffer(places, np.uint32)[row])
            raise self._error(place, _misfit(f"an array of {lengths[row]} elements", how))

    @contextmanager
    def _parsing(self) -> Iterator[None]:
        try:
            self.data.isascii() or self.data.decode()
        except UnicodeDecodeError as error:
            raise self._error(error.start, "the text is not UTF-8, as JSON must be") from None
        try:
            with reading(self.file.path):
                yield
        except json_records.BadRecord as bad:
            raise self._error(bad.args[1], self._complaint(*bad.args)) from None

    def _complaint(self, problem: int, start: int, end: int, how: Reading) -> str:
        shown = self._excerpt(start, end)
        match problem:
            case _Problem.BAD_SYNTAX:
                rest = self._excerpt(end, len(self.data)).partition("\n")[0].rstrip()
                where = f"at {rest!r}" if rest else "where it breaks off"
                if later := self.data.count(b"\n", start, end if rest else start):
                    where += f" on line {self._line(start) + later}"
                cause = next((why for mark, why in _NOT_JSON.items() if rest.startswith(mark)), "")
                return f"the record is not valid JSON {where}{cause}"
            case _Problem.DEEP_NESTING:
                return "the record is nested more than 1,024 deep"
            case _Problem.OPEN_ARRAY:
                return "the file ends before its array does"
            case _Problem.MISFIT:
                return _misfit(shown, how)
        key = f'the key {shown} in "{how.label}"' if how.label else f"the key {shown}"
        if problem == _Problem.REPEATED_KEY:
            return f"{key} is given twice in one object"
        return f"{key} is not in the records from which the columns were guessed. {_SAMPLE_MORE}"

    def _excerpt(self, start: int, end: int) -> str:
        return self.data[start : min(end, start + _SHOWN_BYTES)].decode(errors="ignore")

    def _error(self, place: int, complaint: str) -> DataError:
        return DataError(f'"{self.file.path}", line {self._line(place)}: {complaint}')

    def _line(self, place: int) -> int:
        return _line_at(self.file, self.offset + place)


def _misfit(shown: str, how: Reading) -> str:
    if not how.label and how.form is Form.STRUCTS:
        return f"{shown} is not an object. Give records = false to read each value as one column"
    complaint = f'{shown} in "{how.label}" does not fit {how.type}'
    if not how.is_guess:
        return complaint
    return f"{complaint}, the type guessed from the first records. {_SAMPLE_MORE}"


def _line_at(file: File, offset: int) -> int:
    """Lines are counted only for an error, by reading the file again."""
    line = 1
    with reading(file.path, file.access), closing(file.open_stream()) as stream:
        while offset and (data := stream.read(min(offset, BLOCK_BYTES))):
            line, offset = line + data.count(b"\n"), offset - len(data)
    return line


def read_blocks(file: File, layout: Layout) -> Iterator[Block]:
    with reading(file.path, file.access), closing(file.open_stream()) as stream:
        start = stream.read(BLOCK_BYTES)
        if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            raise DataError(f'"{file.path}" is in UTF-16. JSON must be saved as UTF-8')
        rest = start.removeprefix(codecs.BOM_UTF8).lstrip()
        offset = len(start) - len(rest)
        while not rest and (start := stream.read(BLOCK_BYTES)):
            rest = start.lstrip()
            offset += len(start) - len(rest)
        if not rest:
            return
        framing = _framing(file, rest, layout)
        if framing is Framing.ELEMENTS:
            rest, offset = rest[1:], offset + 1
        # Reading as much again keeps the search for the end of a long record linear.
        while more := stream.read(max(BLOCK_BYTES, min(len(rest), 2**28))):
            if size := _whole_records(rest, framing):
                yield Block(file, offset, rest[:size], framing)
                rest, offset = rest[size:], offset + size
            elif len(rest) > layout.longest_record:
                line = _line_at(file, offset + len(rest) - len(rest.lstrip()))
                raise DataError(
                    f'"{file.path}", line {line}: the record does not end within'
                    f" {layout.longest_record:,} bytes. If it is whole, raise maximum_object_size"
                )
            rest += more
        yield Block(
            file, offset, rest, Framing.LAST_ELEMENTS if framing is Framing.ELEMENTS else framing
        )


def _framing(file: File, start: bytes, layout: Layout) -> Framing:
    lines = Framing.LAX_LINES if layout.ignore_errors else Framing.LINES
    match layout.format:
        case "newline_delimited":
            return lines
        case "unstructured":
            return Framing.VALUES
        case "array":
            if not start.startswith(b"["):
                raise DataError(f"\"{file.path}\" is not one array. Leave out format = 'array'")
            return Framing.ELEMENTS
    if start.startswith(b"[") and not _ARRAY_AFTER_ARRAY.match(start):
        return Framing.ELEMENTS
    is_by_line = layout.ignore_errors and start.partition(b"\n")[0].strip() != b"{"
    return lines if is_by_line and _OBJECT_ON_A_LINE.search(start) else Framing.VALUES


def _whole_records(data: bytes, framing: Framing) -> int:
    if framing is Framing.ELEMENTS:
        return json_records.size_of_records(data, ord(","))
    if framing is not Framing.VALUES:
        return data.rfind(b"\n") + 1
    # Inside a value a comma would stand between the two, and a string cannot hold a line break.
    last = data.rfind(b"\n{")
    if last > 0 and data.endswith((b"}", b"}\r"), 0, last):
        return last + 1
    return json_records.size_of_records(data, ord("\n"))
