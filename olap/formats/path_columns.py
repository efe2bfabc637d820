"""Add the columns that come from a file's path, `filename` and Hive partitions, and prune by them.

Invariant: a file is left out only if none of its rows can pass the scan's filters.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from olap import types
from olap.errors import DataError, Error, ProgrammingError
from olap.formats.buffers import array_of, integers_of, strings_of, validity_of
from olap.formats.file_selection import Selection
from olap.formats.file_tables import FileTable
from olap.formats.pieces import decoded, piece_of
from olap.formats.spans import Share
from olap.formats.table_call import Compute
from olap.functions import bind_call, explicit_cast, is_volatile
from olap.plan.expressions import And, Coalesce, Column, Expression, Literal, Or, columns_in
from olap.plan.table import Bound, ColumnEstimate, IndexKind, Piece, PieceColumn, PieceRows
from olap.types import BOOLEAN, VARCHAR, Field, Kind, Type

_DAY = "[0-9]{4}-[0-9]{2}-[0-9]{2}"
_MOMENT = _DAY + r"[ T][0-9]{2}:[0-9]{2}:[0-9]{2}(\.[0-9]{1,6}0*)?"
# A type is guessed only for text that it gives back: `month=01` stays text.
_GUESSES = {
    types.BIGINT: re.compile("0|-?[1-9][0-9]*"),
    types.DATE: re.compile(_DAY),
    types.TIMESTAMP: re.compile(_MOMENT),
}
_FRACTION = re.compile(r"\.[0-9]*[1-9]")


class _PathColumn(NamedTuple):
    type: Type
    texts: Sequence[str | None]  # for each file of the selection
    values: pa.Array


def with_path_columns(table: FileTable) -> "PathTable":
    selection, fields = table.selection, list(table.fields)
    places = {name.lower(): place for place, (name, _) in enumerate(fields)}
    columns: dict[int, _PathColumn] = {}
    if name := selection.name_column:
        if name.lower() in [*places, *map(str.lower, selection.partitions)]:
            raise ProgrammingError(
                f"the files have a column \"{name}\". Name the new one, as in filename = 'source'"
            )
        paths = [file.shown_name for file in selection.files]
        columns[len(fields)] = _PathColumn(VARCHAR, paths, strings_of(paths))
        fields.append(Field(name, VARCHAR))
    for key, texts in selection.partitions.items():
        place = places.get(key.lower(), len(fields))
        if place < len(fields):
            columns[place] = _typed(key, texts, fields[place].type, selection)
            continue
        type_ = selection.partition_types.get(key.lower()) or _guess_type(texts, selection.compute)
        columns[place] = _typed(key, texts, type_, selection)
        fields.append(Field(key, type_))
    return PathTable(table, tuple(fields), columns, np.arange(len(table.files)))


def _guess_type(texts: Sequence[str | None], compute: Compute) -> Type:
    present = [text for text in set(texts) if text is not None]
    for type_, pattern in _GUESSES.items():
        is_spelled = present and all(map(pattern.fullmatch, present))
        if is_spelled and not _leniently(present, type_, compute).null_count:
            return type_
    return VARCHAR


def _leniently(texts: Sequence[str | None], type_: Type, compute: Compute) -> pa.Array:
    column = Column("partition", VARCHAR)
    return compute(explicit_cast(column, type_, lenient=True), {column: strings_of(texts)})


def _typed(key: str, texts: Sequence[str | None], type_: Type, selection: Selection) -> _PathColumn:
    values = _leniently(texts, type_, selection.compute)
    for file, text, is_valid in zip(selection.files, texts, validity_of(values), strict=True):
        # Older writers spell NULL as the word, which is clear in any column but one of text.
        is_lost = not is_valid and text not in (None, "NULL")
        if is_lost or (type_.is_integer and _FRACTION.search(text or "")):
            raise DataError(
                f'"{file.path}": the partition {key}={text} does not fit {type_}.'
                " Give other hive_types, or hive_partitioning = false"
            )
    return _PathColumn(type_, texts, values)


@dataclass(frozen=True, slots=True, eq=False)
class PathTable:
    """A table that is its own `Indexes`."""

    table: FileTable
    fields: tuple[Field, ...]
    _columns: Mapping[int, _PathColumn]
    _kept: NDArray[np.intp]  # places in the selection
    notes: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        return self.table.name

    @property
    def selection(self) -> Selection:
        return self.table.selection

    @property
    def version(self) -> object:
        return self.table.version and (self.fields, self.table.version)

    @property
    def indexes(self) -> Self:
        return self

    def estimate_rows(self) -> int:
        return self.table.estimate_rows()

    def estimate_column(self, column: int) -> ColumnEstimate:
        if column not in self._columns:
            return self.table.estimate_column(column)
        texts = self._columns[column].texts
        return ColumnEstimate(max(1, len({texts[place] for place in self._kept})))

    def may_hold_null(self, column: int) -> bool:
        return column not in self._columns or bool(self._columns[column].values.null_count)

    def scan(self, columns: Sequence[int], bounds: Sequence[Bound]) -> Iterator[Piece]:
        width = len(self.table.fields)
        own = [column for column in columns if column < width]
        own_bounds = [bound for bound in bounds if bound.column not in self._columns]
        wanted = np.ones(len(self.selection.files), bool)
        for bound in bounds:
            if bound.column in self._columns:
                wanted &= _within(self._columns[bound.column], bound)
        files = self.table.files
        spans = self.table.share.spans(files)
        for place, file, span in zip(self._kept.tolist(), files, spans, strict=True):
            if span is not None and wanted[place]:
                for piece in self.table.scan_file(file, own, own_bounds, span):
                    yield partial(self._completed, piece, place, columns)

    def divided(self, share: Share) -> Self:
        return replace(self, table=self.table.divided(share))

    def narrow(
        self, kind: IndexKind, filters: Sequence[Expression], positions: Mapping[Column, int]
    ) -> Self:
        if kind is not IndexKind.PARTITION:
            return self
        known = {c: self._columns[p].values for c, p in positions.items() if p in self._columns}
        kept = self._kept[self._may_pass(And(tuple(filters)), known)[self._kept]]
        if len(kept) == len(self._kept):
            return self
        files = self.selection.files
        table = replace(self.table, files=tuple([files[place] for place in kept]))
        note = f"Paths: {len(kept):,} of {len(files):,} files"
        return replace(self, table=table, _kept=kept, notes=(note,))

    def count(self, column: int | None) -> None:
        return None

    def least(self, column: int) -> None:
        return None

    def greatest(self, column: int) -> None:
        return None

    def magnitude(self, column: int) -> None:
        return None

    def is_key(self, column: int) -> bool:
        return False

    def _may_pass(
        self, condition: Expression, known: Mapping[Column, pa.Array]
    ) -> NDArray[np.bool_]:
        read = columns_in(condition)
        if read and all(column in known for column in read) and not is_volatile(condition):
            try:
                is_true = Coalesce((condition, Literal(False, BOOLEAN)), BOOLEAN)
                passes = self.selection.compute(is_true, {column: known[column] for column in read})
                return integers_of(passes.cast(pa.int8())) > 0
            except Error:
                pass  # the scan will raise it, if a row gets that far
        passing: NDArray[np.bool_] = np.ones(len(self.selection.files), bool)
        match condition:
            case And(parts):
                passing = np.all([self._may_pass(part, known) for part in parts], axis=0)
            case Or(parts):
                passing = np.any([self._may_pass(part, known) for part in parts], axis=0)
        return passing

    def _completed(self, piece: Piece, place: int, columns: Sequence[int]) -> PieceRows:
        table = piece()
        own, results = iter(table.columns), []
        zeros = array_of(np.zeros(table.num_rows, np.int8), pa.int8())
        for column in columns:
            if column not in self._columns:
                results.append(next(own))
                continue
            value = self._columns[column].values.slice(place, 1)
            results.append(pa.DictionaryArray.from_arrays(zeros, value, safe=False))
            if column < len(self.table.fields):
                self._require_agreement(place, column, next(own), results[-1])
        return piece_of(results, table.num_rows)

    def _require_agreement(
        self, place: int, column: int, stored: PieceColumn, named: pa.Array
    ) -> None:
        """Some writers keep a partition's column in the file too."""
        name, type_ = self.fields[column]
        left, right = Column(name, type_), Column(name, type_)
        differs = bind_call("is_distinct_from", [left, right])
        stored = decoded(stored, type_)
        is_absent = pa.types.is_null(stored.type)
        if (
            not is_absent
            and self.selection.compute(differs, {left: stored, right: named}).true_count
        ):
            raise DataError(
                f'"{self.selection.files[place].path}" has a column "{name}" whose values are not'
                " the one in its folder's name. Give hive_partitioning = false to read the file's"
            )


def _within(column: _PathColumn, bound: Bound) -> NDArray[np.bool_]:
    """Which files a join's keys, or a range, may need."""
    passing = validity_of(column.values)
    if column.type in (types.BIGINT, types.INTEGER) or column.type.kind is Kind.DATE:
        numbers = integers_of(column.values)
        if bound.low is not None:
            passing = passing & (numbers >= bound.low)
        if bound.high is not None:
            passing = passing & (numbers <= bound.high)
    return passing
