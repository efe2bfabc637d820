"""Have the engine's expressions spell and convert the columns of a batch."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

import pyarrow as pa

from olap import types
from olap.dialects import Dialect
from olap.errors import DataError, OperationalError
from olap.execution import fold
from olap.execution.arrays import compute
from olap.formats.native.columns import WireColumn, WireType
from olap.formats.text_lines import bytes_of
from olap.functions.coercion import cast_to
from olap.functions.surroundings import Surroundings, surrounded_by
from olap.plan.expressions import Column, Expression
from olap.server.error_codes import Code, Refusal
from olap.server.http.formats.interface import Options
from olap.types import Field, Kind, Type

_INSTANTS = (Kind.TIMESTAMPTZ, Kind.TIMESTAMPTZ_NS)
_BYTES_AT_A_TIME = 1 << 20  # of the values that are spelled together
_SCRATCH_BYTES = 1 << 25


class Misfit(Exception):
    """The value at a place of an array could not be converted."""

    def __init__(self, place: int, complaint: str) -> None:
        self.place, self.complaint = place, complaint


@contextmanager
def binding(options: Options) -> Iterator[None]:
    with surrounded_by(Surroundings(fold, options.time_zone, dialect=Dialect.CLICKHOUSE)):
        yield


class Outputs:
    """The columns of a result as expressions of the types that the client is told of."""

    def __init__(self, columns: Sequence[WireColumn], strings: Type | None = None) -> None:
        """Text and bytes lie alike, so both can be viewed as `strings`."""

        def viewed(wire: WireType) -> Type:
            if wire.type.kind in _INSTANTS:
                return types.date_time(types.second_digits(wire.type), "UTC")
            return strings if strings and wire.type.kind in (Kind.VARCHAR, Kind.BLOB) else wire.type

        def declared(wire: WireType) -> Type:
            return types.UTINYINT if wire.name == "UInt8" else viewed(wire)

        self._inputs = [Column(each.name, _with_leaves(each.wire, viewed)) for each in columns]
        self.values = [
            cast_to(held, _with_leaves(each.wire, declared))
            for held, each in zip(self._inputs, columns, strict=True)
        ]

    def compute(self, expression: Expression, batch: pa.RecordBatch) -> pa.Array:
        return compute(expression, dict(zip(self._inputs, batch.columns, strict=True)))

    def write(
        self,
        line: Expression,
        batches: Iterable[pa.RecordBatch],
        write: Callable[[pa.Buffer], object],
        separator: int = 0,
    ) -> int:
        """Returns their number. Lines start with `separator` bytes, which the first one loses."""
        count = 0
        for batch in batches:
            step = batch.num_rows * _BYTES_AT_A_TIME // (batch.nbytes + 1) + 1
            for start in range(0, batch.num_rows, step):
                written = self.compute(line, batch[start : start + step])
                write(bytes_of(written)[0 if count else separator :])
                count += len(written)
        return count


def _with_leaves(wire: WireType, leaf: Callable[[WireType], Type]) -> Type:
    wire = wire.bare
    members = [_with_leaves(each, leaf) for each in wire.members]
    if not members:
        return leaf(wire)
    if wire.name == "Map":
        return types.map_of(*members)
    names = [name for name, _ in wire.type.fields]
    return wire.type._replace(fields=tuple(map(Field, names, members)))


def conversion(
    source: Type, bind: Callable[[Expression], Expression], options: Options
) -> Callable[[pa.Array], pa.Array]:
    """A function of an array, which raises `Misfit` for the first value that it fails on."""
    given = Column("given", source)
    with binding(options):
        expression = bind(given)
    # A dictionary or a FixedString makes much of little. The result needs room to grow, too.
    room = 2 * options.block_bytes + _SCRATCH_BYTES

    def convert(values: pa.Array) -> pa.Array:
        try:
            return compute(expression, {given: values}, room)
        except OperationalError:
            limit = f"{options.block_bytes:,} bytes (block_bytes)"
            raise Refusal(Code.LIMIT_EXCEEDED, f"a block expands to more than {limit}") from None

    return locating(convert)


def locating(convert: Callable[[pa.Array], pa.Array]) -> Callable[[pa.Array], pa.Array]:
    def located(values: pa.Array) -> pa.Array:
        try:
            return convert(values)
        except DataError as error:
            start, end, complaint = 0, len(values), str(error)
        while end - start > 1:
            middle = (start + end) // 2
            try:
                convert(values[start:middle])
                start = middle
            except DataError:
                end = middle
        try:
            convert(values[start:end])
        except DataError as error:
            complaint = str(error)
        raise Misfit(start, complaint)

    return located


def bad_value(row: int, column: str, complaint: str) -> DataError:
    """`row` counts from 0."""
    return DataError(f'row {row + 1:,}, column "{column}": {complaint}')


def matched(
    names: Sequence[str], columns: Sequence[WireColumn], options: Options
) -> list[WireColumn | None]:
    """The column that each name stands for, or None if its values are to be skipped."""
    by_name = {column.name.lower(): column for column in columns}
    found = [by_name.get(name.lower()) for name in names]
    known = [column.name for column in found if column]
    if len(set(known)) < len(known):
        twice = next(name for name in known if known.count(name) > 1)
        raise DataError(f'the data has the column "{twice}" twice')
    if not known or (len(known) < len(names) and not options.skips_unknown_columns):
        unknown = next((name for name in names if name.lower() not in by_name), "")
        expected = ", ".join(column.name for column in columns)
        raise DataError(f'the data has the column "{unknown[:100]}", which is none of {expected}')
    return found
