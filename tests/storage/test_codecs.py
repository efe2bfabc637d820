"""Delta, DoubleDelta and Gorilla lose nothing, save space on their series, and notice damage."""

import struct
from types import SimpleNamespace

import numpy as np
import pyarrow as pa
import pytest

import olap
from olap._kernels.block_cache import ColumnBlocks, cache_of
from olap._kernels.block_encoder import encode_blocks
from olap._kernels.part_scan import Granules, PartInput
from olap.execution import Budget, Execution
from olap.formats.arrow_types import sql_type
from olap.plan.expressions import Column
from olap.plan.nodes import Query, Scan
from olap.settings import Settings
from olap.storage.parts.visits import VISIT
from olap.types import BIGINT, Field

ENCODINGS = ["Delta", "DoubleDelta", "Gorilla"]
RANDOM = np.random.default_rng(5)
# Every length of code, and the ends of every width: as floats, NaNs with payloads and -0.0.
WORDS = np.concatenate(
    [
        RANDOM.integers(0, 2**64, 300, np.uint64) >> RANDOM.integers(0, 64, 300, np.uint64),
        RANDOM.integers(0, 2**64, 300, np.uint64) << RANDOM.integers(0, 64, 300, np.uint64),
        RANDOM.choice(np.array([0, 1, 2**63 - 1, 2**63, 2**64 - 1, 0x7FF8 << 48], np.uint64), 300),
    ]
)


def encoded(values, encoding):
    (block,), _ = encode_blocks(
        [values], sql_type(values.type), Budget(2**30), lambda *b: b, encoding
    )
    return block[0]


def decoded(block, rows, type_):
    """Through a scan, but with no checksum in between."""
    budget = Budget(2**30)
    part = PartInput(
        SimpleNamespace(rows=rows, granule_rows=rows),
        0,
        [ColumnBlocks(cache_of(budget), 1)],
        lambda *_: [block],
        np.empty(0, np.uint32),
    )
    table = SimpleNamespace(
        name="block",
        fields=(Field("n", type_),),
        estimate_rows=lambda: rows,
        may_hold_null=lambda _: True,
        scan=lambda *_: Granules([part], [(None, type_)], np.zeros(1, VISIT), budget),
    )
    column = Column("n", type_)
    query = Query(Scan(table, (column,), {column: 0}), (column,), ("n",))
    return Execution(query, Settings(1, 0), budget).to_table().column(0).combine_chunks()


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize("dtype", ["i1", "u2", "i4", "i8", "u8", "f4", "f8"])
def test_every_bit_comes_back(encoding, dtype):
    for numbers in (WORDS.view(dtype), WORDS.view(dtype)[-1:], np.sort(WORDS.view(dtype))):
        values = pa.array(numbers)
        found = decoded(encoded(values, encoding), len(values), sql_type(values.type))
        assert found.to_numpy().tobytes() == numbers.tobytes()


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_wide_numbers_and_nulls_come_back(encoding):
    numbers = [None, 10**38 - 1, 1 - 10**38, None, 0, -1, 2**63, -(2**64)]
    for values in (pa.array(numbers, pa.decimal128(38)), pa.nulls(9, pa.int32())):
        assert decoded(encoded(values, encoding), len(values), sql_type(values.type)) == values


def stream(*codes):
    """Each code is a value and its number of bits."""
    bits = "".join(f"{value:0{width}b}"[::-1] for value, width in codes)
    data = int(bits[::-1], 2).to_bytes(-(-len(bits) // 8), "little")
    return struct.pack("<I", len(data)) + data


@pytest.mark.parametrize(
    ("encoding", "sequence"),
    [
        ("Delta", struct.pack("<BQQQB3B", 4, 10, 0, 10, 1, 1, 0, 3)),
        (
            "DoubleDelta",
            struct.pack("<BQQ", 5, 10, 10)
            + stream((0, 1), (1, 2), (2, 3), (1, 2), (1, 3), (1, 2), (6, 3)),
        ),
        (
            "Gorilla",
            b"\6"
            + stream(
                *[(3, 2), (1, 6), (2, 6), (0b101, 3)],
                *[(3, 2), (1, 6), (3, 6), (0b1111, 4)],
                (0, 1),
                *[(3, 2), (1, 6), (4, 6), (0b10011, 5)],
            ),
        ),
    ],
)
def test_the_bytes_are_as_documented(encoding, sequence):
    assert encoded(pa.array([10, 20, 20, 50]), encoding) == b"\0\0" + sequence


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_a_block_that_is_cut_short_is_an_error(encoding):
    block = encoded(pa.array(WORDS[::60].view("i8")), encoding)
    for size in range(1, len(block), 3):
        with pytest.raises(olap.DataError, match="cannot be decoded"):
            decoded(block[:size], 15, BIGINT)


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_changed_bytes_are_an_error_or_as_many_other_values(encoding):
    block, errors = encoded(pa.array(WORDS[::60].view("i8")), encoding), 0
    for place in range(len(block)):
        try:
            assert len(decoded(block[:place] + b"\xff" + block[place + 1 :], 15, BIGINT)) == 15
        except olap.DataError:
            errors += 1
    assert errors >= 3


@pytest.mark.parametrize(
    ("series", "codec", "share"),
    [
        ("i * 100 + (i % 37) * (i % 37)", "Delta, ZSTD", 0.2),
        ("i * 100 + (i % 37) * (i % 37)", "Delta(8), LZ4", 0.2),
        ("i * i + (hash(i) % 100 = 0)::INT * 1000000", "DoubleDelta, NONE", 0.35),
        ("floor(i / 1.5) / 4 * (1 - (i = 7)::INT)", "Gorilla", 0.5),
        ("hash(i)", "Gorilla", 1),
        ("hash(i)", "Delta, DoubleDelta, ZSTD(3)", 1),
    ],
)
def test_a_codec_saves_space_on_its_kind_of_series_and_never_costs_any(con, series, codec, share):
    (type_,) = con.execute(f"SELECT typeof({series}) FROM range(1) r(i)").fetchone()
    con.execute(f"CREATE TABLE t (plain {type_}, coded {type_} CODEC({codec}))")
    con.execute(f"INSERT INTO t SELECT {series}, {series} FROM range(20000) r(i)")
    assert con.execute("SELECT count(*) FROM t WHERE plain = coded").fetchall() == [(20000,)]
    (plain,), (coded,) = con.execute("SELECT data_compressed_bytes FROM system.columns").fetchall()
    assert coded <= share * plain


@pytest.mark.parametrize("packed", [b"", b"\1", b"\1a", b"\1a\0", b"\1\1\0\0", b"\7\0", b"\0\0"])
def test_a_nested_value_that_does_not_end_with_its_bytes_is_an_error(packed):
    texts = sql_type(pa.list_(pa.string()))
    assert decoded(encoded(pa.array([b"\1a\0\0"]), ""), 1, texts).to_pylist() == [["a"]]
    with pytest.raises(olap.DataError):
        decoded(encoded(pa.array([packed]), ""), 1, texts)
