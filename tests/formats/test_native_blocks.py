"""Native blocks, RowBinary and compressed frames, against ClickHouse's bytes and on bad input."""

import io
import random
import re
from pathlib import Path
from struct import pack

import numpy as np
import pyarrow as pa
import pytest
from clickhouse_cityhash.cityhash import CityHash128

import olap
from olap import types
from olap._kernels.wire_bytes import frame_checksum
from olap.formats.arrow_exchange import exported
from olap.formats.arrow_types import arrow_type
from olap.formats.native.blocks import encode_block, read_blocks
from olap.formats.native.columns import WireColumn
from olap.formats.native.frames import FrameReader, Method, encode_frames
from olap.formats.native.row_binary import Header, encode_header, encode_rows, read_rows
from olap.formats.native.source import BlockLimits, number_bytes, text_bytes
from olap.formats.native.values import layout_of
from olap.types import Field

SAMPLES = Path(__file__).parent / "native_samples"
NATIVE = (SAMPLES / "every_type.native").read_bytes()
ROW_BINARY = (SAMPLES / "every_type.rowbinary").read_bytes()
LIMITS = BlockLimits(rows=10**6, bytes=10**7)


class Trickle:
    """A stream that gives a few bytes at a time."""

    def __init__(self, data: bytes, step: int) -> None:
        self._file, self._step = io.BytesIO(data), step

    def read(self, size: int) -> bytes:
        return self._file.read(min(size, self._step))


def from_native(data, step=2**20, limits=LIMITS, expected=()):
    return list(read_blocks(Trickle(data, step), limits, expected))


def from_rows(data, step=2**20, limits=LIMITS, expected=(), header=Header.NAMES_AND_TYPES):
    return list(read_rows(Trickle(data, step), limits, expected, header))


def to_native(columns, batch):
    return b"".join(encode_block(columns, batch))


def to_rows(columns, batch):
    return encode_header(columns, Header.NAMES_AND_TYPES) + encode_rows(columns, batch)


def one_column(spelling, rows, values):
    return b"\1" + number_bytes(rows) + text_bytes("v") + text_bytes(spelling) + values


FORMATS = pytest.mark.parametrize(
    ("sample", "read", "write"),
    [(NATIVE, from_native, to_native), (ROW_BINARY, from_rows, to_rows)],
    ids=["Native", "RowBinary"],
)


@pytest.fixture(scope="module")
def every_type():
    with olap.connect(dialect="clickhouse") as con:
        con.execute((SAMPLES / "every_type.sql").read_text("utf-8"))
        return con.execute("SELECT * FROM every_type").to_arrow_table()


@FORMATS
@pytest.mark.parametrize("step", [1, 7, 2**20])
def test_what_clickhouse_wrote_has_the_values_of_its_statements(
    sample, read, write, step, every_type
):
    ((columns, batch),) = read(sample, step)
    assert [column.name for column in columns] == every_type.column_names
    for column, array, wanted in zip(columns, batch.columns, every_type.columns, strict=True):
        assert array.type == arrow_type(column.type)
        values = exported(array, column.type)
        if column.name == "zoned":  # ClickHouse leaves the zone of a DateTime out of Native files
            values = values.cast(wanted.type)
        assert values.equals(wanted.combine_chunks()), column.name


@FORMATS
def test_the_same_values_are_written_as_clickhouse_writes_them(sample, read, write):
    ((columns, batch),) = read(sample)
    assert write(columns, batch) == sample


@FORMATS
@pytest.mark.parametrize("rows", [slice(0, 1), slice(1, 2), slice(9, 30)])
def test_a_slice_of_a_batch_comes_back(sample, read, write, rows):
    ((columns, batch),) = from_native(NATIVE)
    part = pa.concat_batches([batch] * 20)[rows]
    assert read(write(columns, part)) == [(columns, part)]


def test_a_block_without_rows_keeps_its_columns():
    ((columns, batch),) = from_native(NATIVE)
    assert from_native(to_native(columns, None)) == [(columns, batch[:0])]


@FORMATS
@pytest.mark.parametrize("spelling", ["String", "LowCardinality(Nullable(String))"])
@pytest.mark.parametrize("count", [252, 253, 70_000])
def test_strings_of_any_length_and_dictionaries_of_any_width(sample, read, write, spelling, count):
    lengths = [0, 31, 32, 33, 127, 128, 16_383, 16_384, 300_000]
    texts = ["x" * length for length in lengths] + [str(n) for n in range(count - len(lengths))]
    texts += ["1\0", "1" * 16, "1" * 17, *texts[::-1]]
    columns = (WireColumn.parse("v", spelling),)
    data = write(columns, pa.record_batch({"v": texts}))
    assert [t for _, batch in read(data, 5000) for t in batch["v"].to_pylist()] == texts


@pytest.mark.parametrize("spelling", ["FixedString(2)", "Date", "UUID", "Bool", "DateTime('UTC')"])
def test_a_dictionary_of_fixed_width(spelling):
    plain = WireColumn.parse("v", f"Nullable({spelling})")
    width = layout_of(plain.wire.bare).itemsize
    values = b"\0\1\0\0" + b"\1" * 2 * width + bytes(width) + b"\1" * width
    ((_, batch),) = from_native(one_column(str(plain.wire), 4, values))
    columns = (WireColumn.parse("v", f"LowCardinality({plain.wire})"),)
    assert from_native(to_native(columns, batch)) == [(columns, batch)]


def test_a_dictionary_keeps_the_sign_of_zero():
    columns = (WireColumn.parse("v", "LowCardinality(Float64)"),)
    ((_, batch),) = from_native(to_native(columns, pa.record_batch({"v": [0.0, -0.0]})))
    assert np.signbit(batch["v"].to_pylist()).tolist() == [False, True]


def test_what_lies_under_a_null_is_neither_sent_nor_checked():
    hidden = pa.Array.from_buffers(pa.int8(), 1, [pa.py_buffer(b"\0"), pa.py_buffer(b"\x55")])
    sent = to_native([WireColumn.parse("v", "Nullable(Int8)")], pa.record_batch({"v": hidden}))
    assert sent == one_column("Nullable(Int8)", 1, b"\1\0")
    for spelling, value in [("Enum8('a' = 1)", b"\0"), ("String", b"\1\xff"), ("Bool", b"\7")]:
        ((_, batch),) = from_native(one_column(f"Nullable({spelling})", 1, b"\1" + value))
        assert batch["v"].to_pylist() == [None]


@FORMATS
@pytest.mark.parametrize(
    ("spelling", "values", "complaint"),
    [
        ("Date", [-1], "Cast it to Date32"),
        ("Date", [65_536], "Cast it to Date32"),
        ("Date32", [2**31 - 1], "no infinity"),
        ("DateTime", [-1], "Cast it to DateTime64"),
        ("DateTime", [2**32], "Cast it to DateTime64"),
        ("DateTime64(6)", [1 - 2**63], "no infinity"),
        ("DateTime64(2)", [1], "more digits"),
        ("Int8", [None], "there is a NULL"),
        ("LowCardinality(String)", [None], "there is a NULL"),
        ("Array(Nullable(Int8))", [None], "there is a NULL"),
        ("Array(Int8)", [[None]], "there is a NULL"),
        ("Tuple(a Nullable(Int8))", [None], "there is a NULL"),
        ("FixedString(1)", ["ab"], "too long"),
    ],
)
def test_a_value_that_the_type_cannot_hold_is_not_written(
    sample, read, write, spelling, values, complaint
):
    column = WireColumn.parse("v", spelling)
    batch = pa.record_batch({"v": pa.array(values, arrow_type(column.type))})
    with pytest.raises(olap.DataError, match=f'column "v": .*{complaint}'):
        write([column], batch)


def dictionary(form, keys, count, indexes):
    return pack("<QQQ", 1, form, len(keys)) + b"".join(keys) + pack("<Q", count) + indexes


@pytest.mark.parametrize(
    ("spelling", "rows", "values", "complaint"),
    [
        ("String", 1, b"\1\xff", "not UTF-8"),
        ("String", 2, b"\1\xc3\1\xa9", "not UTF-8"),
        ("FixedString(1)", 1, b"\xff", "not UTF-8"),
        ("Enum8('a' = 1, 'b' = 3)", 1, b"\2", "no label with the number 2"),
        ("Enum8('a' = 1)", 1, b"\x7f", "no label with the number 127"),
        ("Map(String, Int8)", 1, pack("<Q", 3) + b"\1a\1b\1a123", "one key twice"),
        ("Bool", 1, b"\2", "neither 0 nor 1"),
        ("Nullable(Int8)", 1, b"\2\0", "neither 0 nor 1"),
        ("Decimal(2, 1)", 1, pack("<i", -100), "more digits"),
        ("Decimal(38, 0)", 1, (10**38).to_bytes(16, "little"), "more digits"),
        ("DateTime64(1)", 1, pack("<q", 2**62), "out of the range"),
        ("Date32", 1, pack("<i", -(2**31)), "out of the range"),
        ("Nullable(Nothing)", 1, b"\0\x30", "has no values"),
        ("Array(Int8)", 2, pack("<QQ", 2, 1) + b"ab", "ends before it begins"),
        ("Array(Int8)", 1, pack("<Q", 2**63), "larger than the limit"),
        ("Array(FixedString(1000000))", 1, pack("<Q", 11), "larger than the limit"),
        ("String", 1, number_bytes(2**40), "larger than the limit"),
        ("String", 1, b"\xff" * 11, "more than 64 bits"),
        ("Int8", 10**6 + 1, b"", "the limit is 1000000"),
        ("LowCardinality(String)", 1, pack("<Q", 2), "unknown version"),
        ("LowCardinality(String)", 1, dictionary(0x700, [b"\0"], 1, b"\0"), "its own dictionary"),
        ("LowCardinality(String)", 1, dictionary(0x600, [b"\0"], 1, b"\1"), "past the end"),
        ("LowCardinality(String)", 1, dictionary(0x600, [], 1, b"\0"), "past the end"),
        ("LowCardinality(String)", 1, dictionary(0x600, [b"\0"], 2, b"\0\0"), "wrong number"),
        (
            "LowCardinality(String)",
            5000,
            dictionary(0x600, [text_bytes("x" * 5000)], 5000, bytes(5000)),
            "larger than the limit",
        ),
    ],
    ids=lambda value: "" if isinstance(value, bytes) else None,
)
def test_a_bad_block_is_refused(spelling, rows, values, complaint):
    with pytest.raises(olap.DataError, match=complaint):
        from_native(one_column(spelling, rows, values))


@pytest.mark.parametrize(
    "spelling",
    [
        *("UInt128", "IPv4", "JSON", "Decimal(76, 0)", "AggregateFunction(sum, Int8)"),
        *("Nullable(Tuple(Int8))", "LowCardinality(Array(Int8))"),
        *("Array(" * depth + "Int8" + ")" * depth for depth in (61, 900)),
    ],
    ids=lambda spelling: spelling[:30],
)
def test_a_type_that_the_engine_lacks_is_not_supported(spelling):
    with pytest.raises(olap.NotSupportedError):
        from_native(one_column(spelling, 0, b""))


@FORMATS
def test_cut_or_garbled_bytes_raise_only_our_errors(sample, read, write):
    chance = random.Random(8)
    for size in [*chance.sample(range(1, len(sample)), 20), len(sample) - 1]:
        with pytest.raises(olap.DataError, match="cut short"):
            read(sample[:size])
    refused = 0
    for _ in range(150):
        garbled = bytearray(sample)
        garbled[chance.randrange(len(sample))] = chance.randrange(256)
        try:
            for _, batch in read(bytes(garbled)):
                batch.validate()
        except (olap.DataError, olap.NotSupportedError, olap.ProgrammingError):
            refused += 1
    assert refused > 30


@FORMATS
@pytest.mark.parametrize("spelling", ["Array(String)", "Array(FixedString(2))"])
def test_strings_are_bytes_where_a_blob_is_expected(sample, read, write, spelling):
    blobs = types.list_of(types.BLOB)
    columns = (WireColumn.of(Field("v", blobs), spelling),)
    batch = pa.record_batch({"v": [[b"\xff\0"]]})
    assert read(write(columns, batch), expected=columns) == [(columns, batch)]


@pytest.mark.parametrize(
    ("type_", "spelling", "held"),
    [
        (types.DATE, "Nullable(Date32)", types.DATE),
        (types.TIMESTAMP_S, "Nullable(DateTime64(0))", types.TIMESTAMP_S),
        (types.TIMESTAMPTZ, "Nullable(DateTime64(6, 'UTC'))", types.TIMESTAMPTZ),
        (types.enum_of("ab"), "Nullable(Enum8('a' = 1, 'b' = 2))", types.enum_of("ab")),
        (types.NULL, "Nullable(Nothing)", types.NULL),
        (types.TIMETZ, "Nullable(String)", types.VARCHAR),
        (types.state_of("sum", [types.BIGINT]), "Nullable(String)", types.BLOB),
        (types.array_of(types.TIME, 2), "Array(Nullable(String))", types.list_of(types.VARCHAR)),
    ],
    ids=str,
)
def test_a_type_without_a_spelling_gets_the_one_that_holds_the_most(type_, spelling, held):
    column = WireColumn.of(Field("v", type_))
    assert (str(column.wire), column.type) == (spelling, held)


def test_rows_come_in_batches_within_the_limits():
    columns = (WireColumn.parse("v", "Nullable(FixedString(100))"),)
    for limits, sizes in [(BlockLimits(4, 10**6), [4, 4, 2]), (BlockLimits(99, 350), [3, 3, 3, 1])]:
        blocks = from_rows(b"\1" * 10, limits=limits, expected=columns, header=Header.NONE)
        assert [batch.num_rows for _, batch in blocks] == sizes
    with pytest.raises(olap.DataError, match="a row is larger than the limit of 100 bytes"):
        from_rows(b"\1", limits=BlockLimits(9, 100), expected=columns, header=Header.NONE)


def test_a_header_of_names_picks_from_the_expected_columns():
    a, b = WireColumn.parse("a", "Int8"), WireColumn.parse("b", "String")
    data = encode_header([b, a], Header.NAMES) + b"\1x\5"
    ((columns, batch),) = from_rows(data, expected=[a, b], header=Header.NAMES)
    assert (columns, batch.to_pylist()) == ((b, a), [{"b": "x", "a": 5}])
    with pytest.raises(olap.DataError, match='a column "b", which is not expected'):
        from_rows(data, expected=[a], header=Header.NAMES)


def test_the_checksum_is_cityhash_at_every_length():
    noise = random.Random(1).randbytes(100_003)
    for size in [*range(420), len(noise)]:
        halves = divmod(CityHash128(noise[:size]), 2**64)
        assert frame_checksum(noise[:size]) == pack("<QQ", *halves), size


@pytest.mark.parametrize("method", Method)
def test_frames_come_back(method):
    parts = [b"ab", b"", random.Random(2).randbytes(1_100_000), bytes(70_000), b"c" * 9]
    framed = b"".join(encode_frames(parts, method))
    assert FrameReader(Trickle(framed, 10_000), 2**20).readall() == b"".join(parts)


def framed(method, body, size):
    frame = pack("<BII", method, 9 + len(body), size) + body
    return frame_checksum(frame) + frame


@pytest.mark.parametrize("method", [Method.LZ4, Method.ZSTD])
def test_a_bad_frame_is_refused(method):
    checksum, frame = encode_frames([bytes(1000)], method)
    body = bytes(frame[9:])
    for data, complaint in [
        (bytes(16) + frame, "checksum"),
        (checksum + frame[:-1], "cut short"),
        (framed(method, body, 5001), "the limit is 5000"),
        (framed(method, body, 999), "damaged"),
        (framed(method, body, 1001), "another number of bytes"),
        (framed(method, b"\xff" * 20, 1000), "damaged"),
        (framed(method, bytes(2000), 10), "sizes"),
        (framed(0x91, body, 1000), "not LZ4 or ZSTD"),
    ]:
        with pytest.raises(olap.DatabaseError, match=re.escape(complaint)):
            FrameReader(io.BytesIO(data), 5000).readall()
