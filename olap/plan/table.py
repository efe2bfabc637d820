"""What the planner asks of anything that it can scan: a frame, a file, a table function."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from enum import Enum, auto
from typing import Any, NamedTuple, Protocol, TypeAlias, runtime_checkable

import pyarrow as pa

from olap._kernels.parquet_columns import ChunkRows
from olap._kernels.part_scan import Granules
from olap.plan.expressions import Column, Expression, Literal
from olap.records import record
from olap.types import BIGINT, BOOLEAN, Field

PieceColumn: TypeAlias = pa.Array | pa.ChunkedArray | ChunkRows


class PagedRows(NamedTuple):
    """Like an Arrow table, but some columns are Parquet's pages, which the scan decodes."""

    columns: list[PieceColumn]
    num_rows: int


PieceRows: TypeAlias = pa.Table | PagedRows
# Loads a part of a table, such as a row group. Workers call several at once.
Piece: TypeAlias = Callable[[], PieceRows]
# Arrow data that is all in memory, or that comes piece by piece; or the granules of stored parts.
Scannable: TypeAlias = pa.Table | Iterator[Piece] | Granules


@record
class Bound:
    """The query keeps only rows whose `column` is from `low` to `high`, inclusive, and not NULL.

    The ends are in the physical form of a `Literal`; None leaves that end open.
    """

    column: int
    low: Any
    high: Any


@record
class ColumnEstimate:
    """Guesses that steer the optimizer. No answer may depend on them."""

    distinct: float
    low: float | None = None  # in physical form, for numbers, dates and times
    high: float | None = None


class Table(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def fields(self) -> tuple[Field, ...]: ...

    def estimate_rows(self) -> int: ...

    def estimate_column(self, column: int) -> ColumnEstimate: ...

    def may_hold_null(self, column: int) -> bool:
        """False is a promise, on which keys and aggregate states drop their NULL flags."""
        ...

    def scan(self, columns: Sequence[int], bounds: Sequence[Bound]) -> Scannable:
        """The given columns, in that order.

        The Arrow types are among those that `olap._kernels.arrow_reader` reads. With no columns,
        the tables still have their row counts. `bounds` allow skipping rows, and never require it.
        """
        ...


class Aspect(Enum):
    VALUE = ""
    SIZE = ".size"  # of a list or a map
    PRESENCE = ".present"  # true, or NULL


@record
class Subcolumn:
    """Something of a column, or of a field of it. It is NULL wherever that is NULL."""

    column: int
    path: tuple[int, ...]  # positions of fields, from 0, through nested structs
    aspect: Aspect

    def field(self, fields: Sequence[Field]) -> Field:
        """Its name and type, in a table of these `fields`."""
        name, type_ = fields[self.column]
        for position in self.path:
            inner, type_ = type_.fields[position]
            name += f".{inner or position + 1}"
        types = {Aspect.VALUE: type_, Aspect.SIZE: BIGINT, Aspect.PRESENCE: BOOLEAN}
        return Field(name + self.aspect.value, types[self.aspect])


@runtime_checkable
class SubcolumnTable(Protocol):
    def has_subcolumns(self, column: int) -> bool: ...

    def with_subcolumns(self, subcolumns: Sequence[Subcolumn]) -> Table:
        """The same rows, with a field for each of these after all the others."""
        ...


class IndexKind(Enum):
    PARTITION = auto()
    PRIMARY_KEY = auto()
    COLUMN_RANGES = auto()
    SKIP = auto()


class Indexes(Protocol):
    """What a table knows of its rows without a scan. It offers this as its attribute `indexes`."""

    @property
    def notes(self) -> tuple[str, ...]:
        """For EXPLAIN: a line for each index that the table was narrowed by."""
        ...

    def narrow(
        self, kind: IndexKind, filters: Sequence[Expression], positions: Mapping[Column, int]
    ) -> Table:
        """A table with at least the rows that pass `filters`.

        It is the same object if such indexes are of no use here, or have been used already.
        """
        ...

    def count(self, column: int | None) -> int | None:
        """Of the rows, or of a column's values. Here and below, None means that it takes a scan."""
        ...

    def least(self, column: int) -> Literal | None: ...

    def greatest(self, column: int) -> Literal | None: ...

    def magnitude(self, column: int) -> int | None:
        """No value of an integer or decimal column is further from 0, in its physical form."""
        ...

    def is_key(self, column: int) -> bool:
        """True promises a value in each row that no other has. The first call may read them all."""
        ...


def indexes_of(table: Table) -> Indexes | None:
    return getattr(table, "indexes", None)


def unlisted_count(table: Table) -> int:
    """How many of its last fields `*` leaves out. It offers this as its attribute `unlisted`."""
    return getattr(table, "unlisted", 0)


def version_of(table: Table) -> object:
    """What is equal whenever one call of a table function gives the same fields and rows.

    A table that knows of such a value offers it as its attribute `version`. It holds no rows.
    """
    return getattr(table, "version", None)


def facts_of(table: Table, columns: Sequence[Column]) -> Sequence[Expression]:
    """Conditions over `columns`, one for each field, that are false for no row of the table.

    They may be NULL. A table that knows of any, from CHECK and ASSUME, has the method `facts`.
    """
    facts = getattr(table, "facts", None)
    return facts(columns) if facts else ()
