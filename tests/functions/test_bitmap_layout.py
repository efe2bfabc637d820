"""The bytes of a bitmap are as documented, and no others pass for one."""

import random
import struct
import zlib

import pyarrow as pa
import pytest
from pyroaring import BitMap, BitMap64

import olap

DENSE_AND_SPARSE = [*range(5, 9000, 2), 70000, 70002, *range(2**31, 2**31 + 90)]
WIDE = [*range(100), 2**32 + 1, *range(2**63, 2**63 + 5000)]


def state_type(name):
    return f"AggregateFunction(groupBitmap, {name})"


def header(name):
    return struct.pack("<BI", 1, zlib.crc32(state_type(name).encode()))


def narrow_state(bitmap, name="UINTEGER"):
    return header(name) + struct.pack("<BQ", 1, len(bitmap)) + bitmap.serialize()


def wide_state(values, *, optimize):
    portable, places = b"", b""
    uppers = sorted({value >> 32 for value in values})
    for upper in uppers:
        lows = BitMap([each % 2**32 for each in values if each >> 32 == upper], optimize=optimize)
        places += struct.pack("<I", 8 + len(portable))
        portable += struct.pack("<I", upper) + lows.serialize()
    portable = struct.pack("<Q", len(uppers)) + portable
    assert list(BitMap64.deserialize(portable)) == values
    return header("UBIGINT") + struct.pack("<BQ", 1, len(values)) + portable + places


def built(con, values, name):
    return con.execute(f"SELECT bitmapBuild(?::{name}[])::BLOB", [values]).fetchone()[0]


def test_what_is_written(con):
    assert built(con, [-2, 7], "SMALLINT") == header("SMALLINT") + b"\0\7\0\xfe\xff"
    plain = BitMap(DENSE_AND_SPARSE, optimize=False)
    assert built(con, DENSE_AND_SPARSE, "UINTEGER") == narrow_state(plain)
    assert built(con, WIDE, "UBIGINT") == wide_state(WIDE, optimize=False)


@pytest.mark.parametrize("containers", [1, 3, 4, 9])
def test_runs_are_read(con, containers):
    values = [key * 65536 + low for key in range(containers) for low in [*range(3, 5000), 65535]]
    row = con.execute(
        "SELECT bitmapToArray(b), bitmapMin(b), bitmapMax(b), bitmapContains(b, bitmapMax(b)), "
        "bitmapContains(b, 5000), bitmapCardinality(bitmapOr(b, b)), "
        "bitmapToArray(subBitmap(b, 1, 2)), groupBitmapMerge(b) OVER (), groupBitmapAnd(b) OVER () "
        f"FROM (SELECT ?::{state_type('UINTEGER')} AS b)",
        [narrow_state(BitMap(values, optimize=True))],
    ).fetchone()
    count = len(values)
    assert row == (values, 3, values[-1], True, False, count, [4, 5], count, count)


@pytest.mark.parametrize(
    ("name", "body"),
    [
        ("UINTEGER", b""),
        ("UINTEGER", b"\2"),
        ("UINTEGER", b"\0\1\0\0"),
        ("UTINYINT", b"\0\2\1"),
        ("UTINYINT", b"\0\1\1"),
        ("UTINYINT", b"\0" + bytes(range(65))),
        ("UTINYINT", narrow_state(BitMap([256]))[5:]),
        ("UINTEGER", narrow_state(BitMap())[5:]),
        ("UINTEGER", narrow_state(BitMap([1]))[5:] + b"\0"),
        ("UINTEGER", struct.pack("<BQ", 1, 2**62) + BitMap([1]).serialize()),
        ("UINTEGER", struct.pack("<BQII", 1, 1, 12346, 2**32 - 1)),
        ("UBIGINT", struct.pack("<BQQ", 1, 1, 2**62) + bytes(40)),
    ],
)
def test_malformed_bytes_are_refused(con, name, body):
    with pytest.raises(olap.DataError, match="damaged"):
        con.execute(f"SELECT ?::{state_type(name)}", [header(name) + body]).fetchall()


@pytest.mark.parametrize("name", ["UINTEGER", "UBIGINT"])
@pytest.mark.parametrize("optimize", [False, True])
def test_a_damaged_state_is_refused_or_is_another_sound_one(con, name, optimize):
    if name == "UBIGINT":
        sound = wide_state(WIDE, optimize=optimize)
    else:
        sound = narrow_state(BitMap(DENSE_AND_SPARSE, optimize=optimize))
    draw = random.Random(0).randrange
    damaged = [sound[:size] for size in range(5, min(len(sound), 120))]
    for _ in range(1500):
        state = bytearray(sound)
        state[draw(-min(len(sound), 250), 90)] ^= 1 << draw(8)
        damaged.append(bytes(state))
    con.register("damaged", pa.table({"bytes": damaged}))
    passed, consistent = con.execute(
        "SELECT count(*), bool_and(bitmapCardinality(b) = len(list_distinct(bitmapToArray(b))) "
        "AND bitmapHasAll(b, b) AND bitmapContains(b, bitmapMax(b))) "
        f"FROM (SELECT TRY_CAST(bytes AS {state_type(name)}) AS b FROM damaged) WHERE b IS NOT NULL"
    ).fetchone()
    assert 0 < passed < len(damaged) / 2
    assert consistent


@pytest.mark.parametrize(
    "use",
    ["groupBitmapMerge(b)", "groupBitmapAnd(b)", "bitmapXor(b, b)", "subBitmap(b, 1, 4000000000)"],
)
def test_runs_that_unpack_to_too_much_meet_the_memory_limit(con, use):
    con.execute("SET memory_limit = '32MB'")
    full = narrow_state(BitMap(range(2**30)))
    with pytest.raises(olap.OperationalError, match="memory_limit"):
        con.execute(f"SELECT {use} FROM (SELECT ?::{state_type('UINTEGER')} b)", [full]).fetchall()


def test_states_count_against_the_memory_limit(con):
    con.execute("SET memory_limit = '8MB'")
    assert con.sql("SELECT groupBitmap(i) FROM range(3000000) r(i)").fetchall() == [(3000000,)]
    with pytest.raises(olap.OperationalError, match="memory_limit"):
        con.sql("SELECT groupBitmap(hash(i)) FROM range(3000000) r(i)").fetchall()
