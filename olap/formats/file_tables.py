"""Files of one format as one table. A file is opened only when its rows, or a guess, are needed.

Invariant: no column of a file is dropped, and none is filled with NULL, unless that was asked for.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple, Protocol, Self

import pyarrow as pa

from olap.errors import DataError
from olap.formats.file_selection import Selection
from olap.formats.files import File
from olap.formats.pieces import piece_of
from olap.formats.spans import ALL, Share, Span
from olap.plan.table import Bound, ColumnEstimate, Piece, PieceRows
from olap.types import Field, Type

_MOST_CONSULTED = 64  # files that are opened just to plan a query
_ROW_BYTES = 100  # for files of which nothing is known
UNITE = "Give union_by_name = true to read the columns of all files"


class OpenFile(Protocol):
    """One file, with its own columns."""

    @property
    def fields(self) -> tuple[Field, ...]: ...

    @property
    def has_names(self) -> bool:
        """Otherwise its columns go by position."""
        ...

    def estimate_rows(self) -> int: ...

    def estimate_column(self, column: int) -> ColumnEstimate: ...

    def may_hold_null(self, column: int) -> bool: ...

    def pieces(
        self, columns: Sequence[tuple[int, Type]], bounds: Sequence[Bound], span: Span
    ) -> Iterator[Piece]:
        """Each column as the given type, or an error. Bounds are in the file's own types."""
        ...


class Format(NamedTuple):
    """The columns that a call's files have together, and how to open any of them."""

    fields: tuple[Field, ...]
    model: File  # the first that was looked at
    open: Callable[[File], OpenFile]  # can be pickled
    is_portable: bool = True  # another process can read the files, and leave no trace in this one


def merged_format(
    selection: Selection,
    sampled: Sequence[tuple[File, OpenFile]],
    open_file: Callable[[File], OpenFile],
    meet: Callable[[Type, Type], Type | None],
) -> Format:
    """The first file's columns, or those of all if they are united, in types that suit each."""
    fields: list[Field] = []
    for file, opened in sampled:
        own = opened.fields
        places = _places(opened, fields)
        for column, place in enumerate(places):
            if place is not None:
                name, type_ = fields[column]
                if (met := meet(type_, own[place].type)) is None:
                    raise DataError(
                        f'column "{name}" is {own[place].type} in "{file.path}" and {type_} in the'
                        " files before it, and no type holds both"
                    )
                fields[column] = Field(name, met)
        if selection.unites or not fields:
            taken = set(places)
            fields += [field for place, field in enumerate(own) if place not in taken]
    return Format(tuple(fields), sampled[0][0], open_file)


def _places(opened: OpenFile, fields: Sequence[Field]) -> list[int | None]:
    """Where a file has each of the table's columns."""
    if not opened.has_names:
        return [place if place < len(opened.fields) else None for place in range(len(fields))]
    own = {name.lower(): place for place, (name, _) in enumerate(opened.fields)}
    return [own.get(name.lower()) for name, _ in fields]


@dataclass(frozen=True, slots=True, eq=False)
class FileTable:
    name: str
    format: Format
    selection: Selection
    files: tuple[File, ...]  # those of the selection that are left
    consulted: tuple[File, ...]  # those that the planner's questions may open
    share: Share = ALL  # of the files, which is all that a scan reads

    @classmethod
    def of(cls, name: str, format_: Format, selection: Selection) -> Self:
        return cls(name, format_, selection, selection.files, (format_.model,))

    def over(self, files: tuple[File, ...]) -> Self:
        """The same columns, from files that are all going to be read."""
        few = files if len(files) <= _MOST_CONSULTED else (files[0], files[-1])
        return replace(self, files=files, consulted=few)

    def divided(self, share: Share) -> Self:
        return replace(self, share=share)

    @property
    def fields(self) -> tuple[Field, ...]:
        return self.format.fields

    @property
    def version(self) -> object:
        """None for remote files, whose versions cannot be told apart."""
        files = self.selection.files
        return None if any(file.access for file in files) else (self.fields, files)

    def estimate_rows(self) -> int:
        total = sum(file.content_size for file in self.files)
        typical = max(self.consulted, key=lambda file: file.content_size)
        if (rows := self.format.open(typical).estimate_rows()) or self.files == (typical,):
            return rows * total // max(1, typical.content_size)
        return total // _ROW_BYTES

    def estimate_column(self, column: int) -> ColumnEstimate:
        """From the first file and the last, which show whether the values move on with them."""
        seen = []
        for file in dict.fromkeys(self.consulted[:1] + self.consulted[-1:]):
            opened, places = self._open(file)
            if (place := places[column]) is not None and opened.estimate_rows():
                guess = opened.estimate_column(place)
                if opened.fields[place].type != self.fields[column].type:
                    guess = ColumnEstimate(guess.distinct)
                seen.append((guess, opened.estimate_rows()))
        if not seen:
            return ColumnEstimate(1)
        if len(self.files) == 1:
            return seen[0][0]
        (first, rows), (last, _) = seen[0], seen[-1]
        scaled = max(1.0, first.distinct * self.estimate_rows() / rows)
        distinct = scaled if first.distinct > rows / 2 else max(first.distinct, last.distinct)
        ends = [end for guess, _ in seen for end in (guess.low, guess.high) if end is not None]
        if len(ends) < 4:
            return ColumnEstimate(distinct)
        if ends[1] <= ends[2] < ends[3]:
            distinct = scaled
        return ColumnEstimate(distinct, min(ends), max(ends))

    def may_hold_null(self, column: int) -> bool:
        return self.consulted != self.files or any(
            (place := places[column]) is None or opened.may_hold_null(place)
            for opened, places in map(self._open, self.files)
        )

    def scan(self, columns: Sequence[int], bounds: Sequence[Bound]) -> Iterator[Piece]:
        for file, span in zip(self.files, self.share.spans(self.files), strict=True):
            if span is not None:
                yield from self.scan_file(file, columns, bounds, span)

    def scan_file(
        self, file: File, columns: Sequence[int], bounds: Sequence[Bound], span: Span
    ) -> Iterator[Piece]:
        opened, places = self._open(file)
        if not opened.fields or any(places[bound.column] is None for bound in bounds):
            return
        present = [(p, self.fields[c].type) for c in columns if (p := places[c]) is not None]
        own_bounds = [
            replace(bound, column=place)
            for bound in bounds
            if (place := places[bound.column]) is not None
            and opened.fields[place].type == self.fields[bound.column].type
        ]
        is_absent = [places[column] is None for column in columns]
        for piece in opened.pieces(present, own_bounds, span):
            yield partial(_with_nulls, piece, is_absent) if any(is_absent) else piece

    def _open(self, file: File) -> tuple[OpenFile, list[int | None]]:
        opened = self.format.open(file)
        if opened.fields == self.fields:
            return opened, list(range(len(self.fields)))
        places = _places(opened, self.fields)
        differ = f'"{file.path}" does not have the columns of "{self.format.model.path}"'
        if opened.fields and None in places and not self.selection.unites:
            raise DataError(f'{differ}: it lacks "{self.fields[places.index(None)].name}". {UNITE}')
        if others := set(range(len(opened.fields))).difference(places):
            raise DataError(f'{differ}: it also has "{opened.fields[min(others)].name}". {UNITE}')
        return opened, places


def _with_nulls(piece: Piece, is_absent: Sequence[bool]) -> PieceRows:
    table = piece()
    present, rows = iter(table.columns), table.num_rows
    return piece_of([pa.nulls(rows) if absent else next(present) for absent in is_absent], rows)
