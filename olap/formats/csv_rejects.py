"""The tables into which `store_rejects` sends bad rows. They belong to the connection."""

import threading
from collections.abc import Callable, Iterable, Sequence
from enum import StrEnum
from itertools import count, islice
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from olap.errors import DataError, ProgrammingError
from olap.formats.arrow_types import arrow_type
from olap.formats.buffers import array_of, strings_of
from olap.plan.table import Bound, ColumnEstimate, Table
from olap.types import UBIGINT, VARCHAR, Field

_MOST_BYTES = 2**26  # of the rejects of one scan, which are held in memory
_FILE_FIELDS = (Field("scan_id", UBIGINT), Field("file_id", UBIGINT))
_ERROR_FIELDS = (
    *_FILE_FIELDS,
    *(Field(name, UBIGINT) for name in ("line", "line_byte_position", "column_idx")),
    *(Field(name, VARCHAR) for name in ("column_name", "error_type", "csv_line", "error_message")),
)
_SCAN_FIELDS = (*_FILE_FIELDS, Field("file_path", VARCHAR), Field("delimiter", VARCHAR))


class Flaw(StrEnum):
    CAST = "CAST"
    MISSING_COLUMNS = "MISSING COLUMNS"
    TOO_MANY_COLUMNS = "TOO MANY COLUMNS"
    UNQUOTED_VALUE = "UNQUOTED VALUE"
    LINE_SIZE_OVER_MAXIMUM = "LINE SIZE OVER MAXIMUM"
    INVALID_ENCODING = "INVALID ENCODING"
    INVALID_STATE = "INVALID STATE"


class BadRow(NamedTuple):
    line: int  # from 1, as is `position`, which counts bytes
    position: int
    column: int | None
    flaw: Flaw
    text: str
    complaint: str

    def column_name(self, names: Sequence[str]) -> str | None:
        return None if self.column is None or self.column >= len(names) else names[self.column]

    def message(self, path: str, names: Sequence[str]) -> str:
        name = self.column_name(names)
        column = "" if name is None or self.flaw is Flaw.CAST else f' (column "{name}")'
        return f'"{path}", line {self.line}: {self.complaint}{column}'


class RejectsTable:
    """A table that scans add to. Rows come in the order of their keys, and once for a key."""

    def __init__(self, name: str, fields: tuple[Field, ...]) -> None:
        self.name, self.fields = name, fields
        self.batches: dict[tuple[int, ...], pa.RecordBatch] = {}
        self._schema = pa.schema([(name, arrow_type(type_)) for name, type_ in fields])

    def put(self, key: tuple[int, ...], rows: Sequence[Sequence[Any]]) -> None:
        columns = [
            strings_of(values) if field.type == VARCHAR else _numbers_of(values)
            for field, values in zip(self.fields, zip(*rows, strict=True), strict=True)
        ]
        self.batches[key] = pa.record_batch(columns, self._schema)

    def estimate_rows(self) -> int:
        return sum(map(len, self.batches.copy().values()))

    def estimate_column(self, column: int) -> ColumnEstimate:
        return ColumnEstimate(max(self.estimate_rows(), 1))

    def may_hold_null(self, column: int) -> bool:
        return True

    def scan(self, columns: Sequence[int], bounds: Sequence[Bound]) -> pa.Table:
        batches = self.batches.copy()
        whole = pa.Table.from_batches([batches[key] for key in sorted(batches)], self._schema)
        return whole.select(list(columns))


class Rejects:
    """Where the bad rows of one call of `read_csv` go. Workers may add to it side by side."""

    _scan_ids = count(1)

    def __init__(
        self, errors: str, scans: str, limit: int, publish: Callable[[Table], Table]
    ) -> None:
        self._errors = _published(RejectsTable(errors, _ERROR_FIELDS), publish)
        self._scans = _published(RejectsTable(scans, _SCAN_FIELDS), publish)
        self._scan_id, self._limit = next(self._scan_ids), limit or None
        self._file_ids: dict[str, int] = {}
        self._sizes: dict[tuple[int, ...], int] = {}
        self._lock = threading.Lock()

    def start_file(self, path: str, delimiter: str) -> None:
        with self._lock:
            key = self._scan_id, self._file_ids.setdefault(path, len(self._file_ids))
        self._scans.put(key, [(*key, path, delimiter)])

    def add(self, path: str, names: Sequence[str], block: int, bad: Iterable[BadRow]) -> None:
        """The bad rows of the block that starts at this offset."""
        file = self._scan_id, self._file_ids[path]
        rows = [
            (
                *(*file, row.line, row.position, None if row.column is None else row.column + 1),
                *(row.column_name(names), row.flaw.value, row.text, row.message(path, names)),
            )
            for row in islice(bad, self._limit)
        ]
        with self._lock:
            key = (*file, block)
            self._errors.put(key, rows)
            self._sizes[key] = self._errors.batches[key].nbytes
            if self._limit:
                self._keep_first(self._limit)
            if sum(self._sizes.values()) > _MOST_BYTES:
                raise DataError(
                    f"the rejects take more than {_MOST_BYTES >> 20} MiB. Give rejects_limit to"
                    f" keep only the first, or mend the cause. One is {rows[0][-1]}"
                )

    def _keep_first(self, room: int) -> None:
        batches = self._errors.batches
        for key in sorted(self._sizes):
            if room:
                batches[key] = batches[key].slice(0, room)
                room -= len(batches[key])
            else:
                del batches[key], self._sizes[key]


def _published(log: RejectsTable, publish: Callable[[Table], Table]) -> RejectsTable:
    found = publish(log)
    if not isinstance(found, RejectsTable) or found.fields != log.fields:
        raise ProgrammingError(
            f'the name "{log.name}" is taken. Give rejects_table and rejects_scan other names'
        )
    return found


def _numbers_of(values: Sequence[int | None]) -> pa.Array:
    valid = np.array([value is not None for value in values])
    return array_of(np.array([value or 0 for value in values], np.uint64), pa.uint64(), valid)
