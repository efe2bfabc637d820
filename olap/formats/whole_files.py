"""`glob`, `read_text` and `read_blob`: a row for each file."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from functools import partial

import numpy as np
import pyarrow as pa

from olap.errors import DataError, ProgrammingError
from olap.formats.arrow_types import arrow_type
from olap.formats.buffers import array_of, strings_of, table_of
from olap.formats.file_selection import patterns_of
from olap.formats.files import File, matching_files, reading
from olap.formats.table_call import TableCall
from olap.plan.table import Bound, ColumnEstimate, Piece
from olap.types import BIGINT, BLOB, TIMESTAMPTZ, VARCHAR, Field

_NAME, _CONTENT, _SIZE = range(3)
_LARGEST_VALUE = 2**31 - 1
_LISTED_FILES = 4096  # in a piece without contents


class WholeFiles:
    def __init__(self, call: TableCall) -> None:
        if call.options:
            raise ProgrammingError(f"{call.name} has no options")
        self.name = call.name
        patterns = patterns_of(call)
        self._files = [file for each in patterns for file in matching_files(each, call.access)]
        self.fields: tuple[Field, ...] = (Field("file", VARCHAR),)
        if call.name != "glob":
            content = Field("content", VARCHAR if call.name == "read_text" else BLOB)
            details = Field("size", BIGINT), Field("last_modified", TIMESTAMPTZ)
            self.fields = (Field("filename", VARCHAR), content, *details)

    def estimate_rows(self) -> int:
        return len(self._files)

    def estimate_column(self, column: int) -> ColumnEstimate:
        return ColumnEstimate(max(1, len(self._files)))

    def may_hold_null(self, column: int) -> bool:
        return False

    def scan(self, columns: Sequence[int], bounds: Sequence[Bound]) -> Iterator[Piece]:
        step = 1 if _CONTENT in columns else _LISTED_FILES
        for start in range(0, len(self._files), step):
            yield partial(self._rows, self._files[start : start + step], columns)

    def _rows(self, files: list[File], columns: Sequence[int]) -> pa.Table:
        return table_of([self._column(files, column) for column in columns], len(files))

    def _column(self, files: list[File], column: int) -> pa.Array:
        if column == _NAME:
            return strings_of([file.shown_name for file in files])
        arrow = arrow_type(self.fields[column].type)
        if column == _CONTENT:
            return _content(files[0], arrow)
        numbers = [file.size if column == _SIZE else file.modified // 1000 for file in files]
        return array_of(np.array(numbers, np.int64), arrow)


def _content(file: File, arrow: pa.DataType) -> pa.Array:
    if file.size > _LARGEST_VALUE:
        raise DataError(f'"{file.path}" is larger than one value can be, which is 2 GiB')
    with reading(file.path, file.access), closing(file.open()) as source:
        data = source.read_buffer(file.size)
    offsets = pa.py_buffer(np.array([0, data.size], np.int32))
    content = pa.Array.from_buffers(arrow, 1, [None, offsets, data])
    try:
        content.validate(full=True)
    except pa.ArrowInvalid:
        raise DataError(f'"{file.path}" is not UTF-8 text. Use read_blob') from None
    return content
