"""Write streams of rows as Parquet or CSV files.

Invariant: a file has its name only once it is whole, and reading it back with a cast to the
original types gives every value as it was.
"""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import BinaryIO

import pyarrow as pa

from olap import types
from olap.errors import OperationalError
from olap.formats.arrow_exchange import exported, exported_type
from olap.types import Field, Kind, Type

PARQUET_COMPRESSIONS = ("snappy", "zstd", "gzip", "lz4", "brotli", "uncompressed")

_ROW_GROUP_ROWS = 122_880
_ROW_GROUP_BYTES = 1 << 26
# Not every value of these would come back from a Parquet type, as pyarrow writes and reads them.
_TEXT_IN_PARQUET = frozenset(
    [
        *(Kind.HUGEINT, Kind.UUID, Kind.ENUM),
        *(Kind.INTERVAL, Kind.TIMETZ, Kind.TIMESTAMP_S, Kind.TIMESTAMP_MS),
    ]
)


def parquet_type(type_: Type) -> Type:
    """What a column must be cast to for `write_parquet`."""
    if type_.kind in _TEXT_IN_PARQUET:
        return types.VARCHAR
    if type_.kind is Kind.AGGREGATE_STATE:
        return types.BLOB
    if type_.kind is Kind.ARRAY:
        return types.list_of(parquet_type(type_.element))
    return type_._replace(fields=tuple([Field(n, parquet_type(t)) for n, t in type_.fields]))


def write_parquet(
    path: str, fields: Sequence[Field], batches: Iterable[pa.RecordBatch], compression: str
) -> None:
    import pyarrow.parquet as pq

    schema = pa.schema([(name, exported_type(type_)) for name, type_ in fields])
    codec = "none" if compression == "uncompressed" else compression
    with new_file(path) as file, pq.ParquetWriter(file, schema, compression=codec) as writer:
        for group in _row_groups(_outward(batches, fields, schema)):
            writer.write_table(pa.Table.from_batches(group))


def write_csv(
    path: str, names: Sequence[str], batches: Iterable[pa.RecordBatch], delimiter: str
) -> None:
    """All columns are VARCHAR. Every value is quoted, so that an empty field is NULL."""
    from pyarrow import csv

    fields = [Field(name, types.VARCHAR) for name in names]
    schema = pa.schema([(name, exported_type(types.VARCHAR)) for name in names])
    options = csv.WriteOptions(delimiter=delimiter)
    with new_file(path) as file, csv.CSVWriter(file, schema, write_options=options) as writer:
        for batch in _outward(batches, fields, schema):
            writer.write_batch(batch)


@contextmanager
def new_file(path: str) -> Iterator[BinaryIO]:
    """A file that takes the place of any at `path` when the block ends well."""
    unfinished = f"{path}.{os.urandom(4).hex()}.unfinished"
    try:
        with open(unfinished, "xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        os.replace(unfinished, path)
    except OSError as error:
        raise OperationalError(f'cannot write "{path}": {error.strerror or error}') from None
    finally:
        with suppress(OSError):
            os.unlink(unfinished)


def _outward(
    batches: Iterable[pa.RecordBatch], fields: Sequence[Field], schema: pa.Schema
) -> Iterator[pa.RecordBatch]:
    for batch in batches:
        pairs = zip(batch.columns, fields, strict=True)
        yield pa.record_batch([exported(array, field.type) for array, field in pairs], schema)


def _row_groups(batches: Iterable[pa.RecordBatch]) -> Iterator[list[pa.RecordBatch]]:
    group: list[pa.RecordBatch] = []
    rows = size = 0
    for batch in batches:
        group.append(batch)
        rows, size = rows + batch.num_rows, size + batch.nbytes
        if rows >= _ROW_GROUP_ROWS or size >= _ROW_GROUP_BYTES:
            yield group
            group, rows, size = [], 0, 0
    if group:
        yield group
