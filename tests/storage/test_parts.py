"""What is written to a part comes back from a scan, in every encoding, layout and codec."""

import datetime as dt
from dataclasses import replace
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest
from pyroaring import BitMap

import olap
from olap.execution import Budget, Execution
from olap.formats.arrow_types import sql_type
from olap.plan.expressions import Column
from olap.plan.nodes import Query, Scan
from olap.plan.table import Bound
from olap.settings import Settings
from olap.storage.parts.blocks import rough_rank
from olap.storage.parts.reader import PartCache
from olap.storage.parts.writer import PartWriter
from olap.storage.schema import Codec, ColumnSchema, Layout, PartEntry, TableEntry, TableSchema
from olap.storage.table import MergeTreeTable

ROWS = 20_000
RANDOM = np.random.default_rng(3)


class Files(dict):
    """Both the staging and the files of some parts."""

    class File(bytearray):
        append = bytearray.extend

        def finish(self):
            pass

    reads = 0

    def create(self, part, name):
        return self.setdefault((part, name), self.File())

    def read(self, part, name, offset, size):
        self.reads += 1
        return bytes(self[part, name][offset : offset + size])

    def describe(self, part, name):
        return f"{part}.{name}"


def store(rows, codec=None, limit=2**32, **settings):
    columns = [
        ColumnSchema(i, f.name, sql_type(f.type), codec=codec) for i, f in enumerate(rows.schema)
    ]
    schema = TableSchema(tuple(columns), len(columns), settings=tuple(settings.items()))
    files, budget = Files(), Budget(limit)
    writer = PartWriter(schema, files, budget, threads=2)
    for start in range(0, len(rows), 7_001):
        writer.append(rows.slice(start, 7_001))
    entry = TableEntry("0", "t", schema, (PartEntry(writer.finish()),))
    return MergeTreeTable.open(entry, files, PartCache(budget))


def scan(table):
    columns = tuple(Column(*field) for field in table.fields)
    plan = Scan(table, columns, {column: i for i, column in enumerate(columns)})
    query = Query(plan, columns, tuple(column.name for column in columns))
    return Execution(query, Settings(2, 0), table.cache.budget).to_table()


def total(table):
    with olap.connect() as con:
        con._session.namespace.register(table)
        return con.sql("SELECT sum(n) FROM t").fetchone()[0]


def draw(values):
    return [values[index] for index in RANDOM.integers(0, len(values), ROWS)]


# With the most bits that a row may take on disk.
COLUMNS = {
    "constant": (lambda: np.full(ROWS, -7), 0.1),
    "small range": (lambda: RANDOM.integers(-(10**12), -(10**12) + 1000, ROWS), 10.1),
    "common factor": (lambda: RANDOM.integers(-50, 50, ROWS) * 3_000_000, 7.1),
    "rising": (lambda: np.cumsum(RANDOM.integers(1000, 1004, ROWS)), 2.1),
    "runs": (lambda: np.repeat(RANDOM.integers(0, 2**62, ROWS // 100), 100), 1),
    "few and far apart": (lambda: draw(RANDOM.integers(-(2**63), 2**63, 16).tolist()), 4.3),
    "all of int64": (lambda: RANDOM.integers(-(2**63), 2**63, ROWS), 64.1),
    "56 bits": (lambda: RANDOM.integers(0, 2**56, ROWS), 56.1),
    "all of uint64": (lambda: RANDOM.integers(0, 2**64, ROWS, "uint64"), 64.1),
    "all of int8": (lambda: RANDOM.integers(-128, 128, ROWS, "int8"), 8.1),
    "top of uint32": (lambda: RANDOM.integers(2**32 - 200, 2**32, ROWS, "uint32"), 8.1),
    "bool": (lambda: RANDOM.random(ROWS) < 0.5, 1.1),
    "float32": (lambda: RANDOM.normal(size=ROWS).astype("float32"), 32.1),
    "float64": (lambda: draw([0.0, -0.0, float("nan"), float("-inf"), 0.1]), 3.2),
    "date": (lambda: draw([dt.date(1, 1, 1), dt.date(9999, 12, 31)]), 1.1),
    "narrow decimal": (lambda: draw([Decimal(n) / 100 for n in range(-99, 99)]), 8.1),
    "wide decimal": (lambda: draw([Decimal(n * 10**30 + 1) for n in range(-9, 9)]), 10.5),
    "interval": (
        lambda: draw([pa.MonthDayNano(each) for each in [(-1, 2, 0), (0, -3, 9000)]]),
        2.2,
    ),
    "few strings": (lambda: draw(["", "a", "twelve bytes", "żółć " * 40]), 2.5),
    "unique strings": (lambda: [f"row {n:0{n % 30}}" for n in range(ROWS)], 40),
    "list": (lambda: draw([[], [None], [{"a": 1.5, "b": "x" * 20}] * 3]), 2.5),
}


@pytest.mark.parametrize("name", COLUMNS)
def test_values_come_back_from_few_bits(name):
    make, most_bits = COLUMNS[name]
    values = pa.array(make())
    gappy = values.take(pa.array(range(ROWS), mask=RANDOM.random(ROWS) < 0.3))
    rows = pa.table({"full": values, "gappy": gappy, "empty": pa.nulls(ROWS, values.type)})
    table = store(rows)
    assert repr(scan(table).to_pydict()) == repr(rows.to_pydict())
    assert 8 * table.parts[0].part.column_bytes(0) / ROWS <= most_bits
    assert [table.may_hold_null(column) for column in range(3)] == [False, True, True]


@pytest.mark.parametrize("codec", [Codec("NONE"), Codec("LZ4"), Codec("ZSTD", 5)])
@pytest.mark.parametrize(
    ("count", "layout"), [(3, Layout.INLINE), (9_000, Layout.COMPACT), (300_000, Layout.WIDE)]
)
def test_each_layout_with_each_codec(count, layout, codec):
    numbers = pa.array(RANDOM.integers(0, 2**40, count))
    rows = pa.table({"n": numbers, "s": numbers.cast(pa.string())})
    table = store(rows, codec, min_bytes_for_wide_part=1_000_000)
    assert table.entry.parts[0].data.layout is layout
    assert scan(table) == rows
    assert table.estimate_column(1).distinct == count


@pytest.mark.parametrize(
    "values",
    [
        pa.array([-128, -1, 0, 127], pa.int8()),
        pa.array([0, 2**64 - 1], pa.uint64()),
        pa.array([False, True]),
        pa.array([float("-inf"), -0.0, 0.5, float("nan")], pa.float32()),
        pa.array(["", "é", "a much longer string"]),
        pa.array([-(10**30), 5, 10**30], pa.decimal128(38, 0)),
    ],
    ids=lambda values: str(values.type),
)
def test_python_ranks_values_as_the_kernel_does(values):
    table = store(pa.table({"v": values}), index_granularity=1)
    ranks = [rough_rank(value, table.fields[0].type) for value in values.to_pylist()]
    marks = table.parts[0].part.marks(0)
    assert marks["low"].tolist() == marks["high"].tolist() == ranks


def test_bounds_choose_the_granules():
    table = store(pa.table({"n": range(1_000_000)}))
    assert len(table.scan([0], [Bound(0, 100_000, 100_001)])) == 1
    assert len(table.scan([0], [Bound(0, None, -1)])) == 0


def test_wide_rows_get_smaller_granules():
    table = store(pa.table({"s": ["x" * 99_996] * 300}), index_granularity_bytes=1_000_000)
    assert table.parts[0].part.granule_rows == 10


def test_deleted_rows_are_skipped_and_the_rest_keep_their_ids():
    table = store(pa.table({"n": range(ROWS)}))
    gone = BitMap([0, 8191, *range(8192, 16384), ROWS - 1])
    part = replace(table.entry.parts[0], deleted=gone.serialize(), deleted_count=len(gone))
    table = MergeTreeTable.open(replace(table.entry, parts=(part,)), table.files, table.cache)
    alive = [n for n in range(ROWS) if n not in gone]
    assert scan(table.with_hidden()).to_pydict() == {"n": alive, "_row_id": alive}


def test_blocks_are_read_once_if_they_fit_and_else_evicted():
    rows = pa.table({"n": RANDOM.integers(0, 2**62, 3_000_000)})
    for limit, is_cached in [(2**30, True), (16 << 20, False)]:
        table = store(rows, limit=limit)
        assert total(table) == sum(rows["n"].to_pylist())
        reads = table.files.reads
        total(table)
        assert (table.files.reads == reads) is is_cached
        assert table.cache.budget.used <= limit


def test_any_flipped_bit_is_an_error_that_names_the_file():
    table = store(pa.table({"s": [f"{n * 7919 % 100003}" for n in range(ROWS)]}))
    ((key, data),) = table.files.items()
    for place in [*RANDOM.integers(0, len(data), 30).tolist(), 0, len(data) - 1]:
        data[place] ^= 4
        with pytest.raises(olap.DataError, match=f'{key[0]}.part" is damaged'):
            scan(MergeTreeTable.open(table.entry, table.files, PartCache(Budget(2**30))))
        data[place] ^= 4


def test_an_ended_column_is_written_before_the_next_begins():
    values = pa.table({"n": RANDOM.integers(0, 2**60, ROWS)})
    columns = tuple(ColumnSchema(i, f"c{i}", sql_type(pa.int64())) for i in range(2))
    schema = TableSchema(columns, 2, settings=(("min_bytes_for_wide_part", 0),))
    files = Files()
    writer = PartWriter(schema, files, Budget(2**32), threads=1)
    writer.append(values, [0])
    writer.end_columns([0])
    (first,) = map(bytes, files.values())
    writer.append(values, [1])
    part = writer.finish()
    assert first == files[part.id, "c0"] == files[part.id, "c1"]
