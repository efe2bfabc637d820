"""Files that state their columns' types, such as Parquet, read under a table's wider ones.

Invariant: a value comes out of a conversion equal to what went in, or the file is refused.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Protocol

import pyarrow as pa

from olap import types
from olap.errors import DataError, ProgrammingError
from olap.formats.file_selection import Selection
from olap.formats.file_tables import Format, merged_format
from olap.formats.files import File
from olap.formats.pieces import decoded, piece_of
from olap.formats.spans import Span
from olap.formats.table_call import Compute
from olap.functions import bind_call
from olap.functions.coercion import wider_type
from olap.plan.expressions import Cast, Column
from olap.plan.table import Bound, ColumnEstimate, Piece, PieceColumn, PieceRows
from olap.types import Field, Kind, Type

_FAMILIES = (
    {Kind.DATE, Kind.TIMESTAMP_S, Kind.TIMESTAMP_MS, Kind.TIMESTAMP, Kind.TIMESTAMP_NS},
    {Kind.TIMESTAMPTZ, Kind.TIMESTAMPTZ_NS},
    {Kind.TIME, Kind.TIME_NS},
)
_NOTE = b"olap.type"
# Our exports note the types that a format lacks. These are the forms in which they store them.
_NOTED_TYPES = {
    (str(noted).encode(), stored): noted
    for noted, stored in [
        (types.HUGEINT, types.decimal(38, 0)),
        (types.INTERVAL, types.VARCHAR),
        (types.TIMETZ, types.VARCHAR),
        (types.TIMETZ, types.TIME),  # in UTC
    ]
}


class StoredColumns(Protocol):
    """One file, in the types in which it stores its columns."""

    @property
    def fields(self) -> tuple[Field, ...]: ...

    @property
    def schema(self) -> pa.Schema: ...

    def estimate_rows(self) -> int: ...

    def estimate_column(self, column: int) -> ColumnEstimate: ...

    def may_hold_null(self, column: int) -> bool: ...

    def scan(
        self, columns: Sequence[int], bounds: Sequence[Bound], span: Span
    ) -> Iterator[Piece]: ...


def typed_format(selection: Selection, open_stored: Callable[[File], StoredColumns]) -> Format:
    open_file = partial(_typed_file, open_stored, selection.compute)

    def with_columns(file: File) -> _TypedFile | None:
        return opened if (opened := open_file(file)).fields else None

    if not (sampled := selection.sample(1, with_columns)):
        raise DataError(f'"{selection.files[0].path}" has no columns')
    return merged_format(selection, sampled, open_file, holding_both)


def _typed_file(
    open_stored: Callable[[File], StoredColumns], compute: Compute, file: File
) -> "_TypedFile":
    return _TypedFile(file.path, open_stored(file), compute)


def type_note(type_: Type) -> dict[bytes, bytes]:
    """The metadata by which a field says which type its values stand for."""
    return {_NOTE: str(type_).encode()}


def holding_both(left: Type, right: Type) -> Type | None:
    """A type for the values of both. Only large numbers may turn out not to fit it."""
    kinds = {left.kind, right.kind}
    if left == right or Kind.NULL in kinds:
        return right if left.kind is Kind.NULL else left
    if kinds <= {Kind.LIST, Kind.ARRAY}:
        element = holding_both(left.element, right.element)
        return element and types.list_of(element)
    if kinds == {Kind.MAP}:
        entry = holding_both(left.element, right.element)
        return entry and types.map_of(*(type_ for _, type_ in entry.fields))
    if kinds == {Kind.STRUCT}:
        return _holding_fields(left, right)
    if left.is_numeric and right.is_numeric:
        if left.is_float or right.is_float:
            return types.DOUBLE
        met = wider_type(left, right)
        return met if met and met.scale == max(left.scale, right.scale) else None
    if any(kinds <= family for family in _FAMILIES):
        return max(left, right, key=_fineness)
    is_text = Kind.VARCHAR in kinds and not (Kind.BLOB in kinds or left.fields or right.fields)
    return types.VARCHAR if is_text else None


def _fineness(moment: Type) -> int:
    return types.SECOND_DIGITS.get(moment.kind, 9 if moment.kind is Kind.TIME_NS else -1)


def _holding_fields(left: Type, right: Type) -> Type | None:
    fields = {field.name.lower(): field for field in left.fields}
    if len(fields) < len(left.fields) or len({f.name.lower() for f in right.fields}) < len(
        right.fields
    ):
        return None
    for field in right.fields:
        name, type_ = fields.get(field.name.lower(), field)
        if (met := holding_both(type_, field.type)) is None:
            return None
        fields[name.lower()] = Field(name, met)
    return types.struct_of(fields.values())


class _TypedFile:
    has_names = True

    def __init__(self, path: str, stored: StoredColumns, compute: Compute) -> None:
        self._path, self._stored, self._compute = path, stored, compute
        self.fields = stored.fields
        if notes := _notes(stored.schema):
            self.fields = tuple(
                Field(name, _NOTED_TYPES.get((notes.get(place, b""), type_), type_))
                for place, (name, type_) in enumerate(stored.fields)
            )

    def estimate_rows(self) -> int:
        return self._stored.estimate_rows()

    def estimate_column(self, column: int) -> ColumnEstimate:
        return self._stored.estimate_column(column)

    def may_hold_null(self, column: int) -> bool:
        return self._stored.may_hold_null(column)

    def pieces(
        self, columns: Sequence[tuple[int, Type]], bounds: Sequence[Bound], span: Span
    ) -> Iterator[Piece]:
        for place, type_ in columns:
            name, own = self.fields[place]
            if holding_both(type_, own) != type_:
                raise DataError(
                    f'"{self._path}": column "{name}" is {own}, but {type_} in the first file.'
                    " Give union_by_name = true to read it in a type that holds both"
                )
        stored = self._stored.fields
        usable = [each for each in bounds if stored[each.column] == self.fields[each.column]]
        is_as_stored = all(stored[place].type == type_ for place, type_ in columns)
        for piece in self._stored.scan([place for place, _ in columns], usable, span):
            yield piece if is_as_stored else partial(self._converted, piece, columns)

    def _converted(self, piece: Piece, columns: Sequence[tuple[int, Type]]) -> PieceRows:
        table = piece()
        pairs = zip(table.columns, columns, strict=True)
        return piece_of([self._as(values, *column) for values, column in pairs], table.num_rows)

    def _as(self, values: PieceColumn, place: int, type_: Type) -> PieceColumn:
        name, stored = self._stored.fields[place]
        if stored == type_ or stored.kind is Kind.NULL:
            return values
        values = decoded(values, stored)
        source, result = Column(name, stored), Column(name, type_)
        try:
            converted = self._compute(Cast(source, type_), {source: values})
            if type_.contains(Kind.DOUBLE):
                differs = bind_call("is_distinct_from", [source, Cast(result, stored, True)])
                if self._compute(differs, {source: values, result: converted}).true_count:
                    raise DataError("a number has more digits than a DOUBLE keeps")
        except (DataError, ProgrammingError) as error:
            raise DataError(
                f'"{self._path}": column "{name}" is {stored}, and does not fit the {type_} of'
                f" the other files: {error}"
            ) from None
        return converted


def _notes(schema: pa.Schema) -> dict[int, bytes]:
    return {
        place: note
        for place, field in enumerate(schema)
        if (note := (field.metadata or {}).get(_NOTE))
    }
