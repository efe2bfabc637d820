"""Distinct counts from a sample are near enough to order joins, in frames and in Parquet."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from olap.formats.files import File
from olap.formats.frame import Frame
from olap.formats.parquet import ParquetFile, ParquetOptions

ROWS = 400_000
RANDOM = np.random.default_rng(0)
ROW = np.arange(ROWS)
SHAPES = {
    "unique": RANDOM.permutation(ROWS) * 1000,
    "clustered": ROW // 4 * 32,
    "long runs": ROW // 5000 * 1000,
    "foreign key": RANDOM.integers(0, 30_000, ROWS) * 1000,
    "few": RANDOM.integers(0, 25, ROWS) * 1000,
    "periodic": ROW % 97 * 1000,
    "mostly one value": np.where(RANDOM.random(ROWS) < 0.8, 0, ROW * 1000),
}


def in_chunks(values: pa.Array) -> Frame:
    chunks = [values[start : start + 70_001] for start in range(0, len(values), 70_001)]
    return Frame.from_arrow("t", pa.table({"v": pa.chunked_array(chunks, values.type)}))


@pytest.mark.parametrize("shape", SHAPES)
def test_integers(shape, tmp_path):
    values = pa.array(SHAPES[shape])
    pq.write_table(pa.table({"v": values}), tmp_path / "t.parquet", row_group_size=50_000)
    file = ParquetFile(File.at(str(tmp_path / "t.parquet")), ParquetOptions())
    for table in in_chunks(values), file:
        assert 2 / 3 < table.estimate_column(0).distinct / len(values.unique()) < 3 / 2


@pytest.mark.parametrize(
    "arrow",
    [pa.string(), pa.string_view(), pa.float64(), pa.decimal128(30, 2), pa.timestamp("ns")],
    ids=str,
)
def test_other_types_with_nulls(arrow):
    values = pa.array(SHAPES["foreign key"], mask=ROW % 7 == 0).cast(arrow)
    assert 20_000 < in_chunks(values).estimate_column(0).distinct < 45_000


def test_a_dictionary_counts_the_values_in_use():
    values = pa.DictionaryArray.from_arrays(ROW % 3, ["a", "b", "c", "unused"])
    assert in_chunks(values).estimate_column(0).distinct == 3


def test_the_range_is_in_physical_form():
    guess = in_chunks(pa.array([1.5, None, -2.0]).cast(pa.decimal128(9, 2))).estimate_column(0)
    assert (guess.distinct, guess.low, guess.high) == (2, -200, 150)


@pytest.mark.parametrize("values", [pa.nulls(3), pa.array([], pa.int8())], ids=["nulls", "empty"])
def test_a_column_without_values(values):
    assert in_chunks(values).estimate_column(0).distinct == 1
