"""The bytes of index sections are a stored format: what is pinned here may never change."""

import math
import struct
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest

from olap import types
from olap._kernels.bloom_filters import hash_values, make_filter, may_hold_any
from olap.formats.arrow_types import arrow_type
from olap.storage.indexes.building import index_builders
from olap.storage.indexes.skip import SECTION_READERS
from olap.storage.indexes.value_sets import ValueSet
from olap.storage.indexes.values import ordinal_of, pack, pack_ordinals, read_list, write_list
from olap.storage.schema import ColumnSchema, SkipIndex, TableSchema

WORD = 2**64 - 1


def mix(word):
    word = (word ^ word >> 30) * 0xBF58476D1CE4E5B9 & WORD
    word = (word ^ word >> 27) * 0x94D049BB133111EB & WORD
    return word ^ word >> 31


def documented_hash(data):
    state = mix(0x9E3779B97F4A7C15 + len(data))
    for start in range(0, len(data), 8):
        state = mix(state ^ int.from_bytes(data[start : start + 8], "little"))
    return state


def documented_filter(values, size, probes):
    bits = {
        (mix(documented_hash(value) + probe & WORD) >> 32) * 8 * size >> 32
        for value in values
        for probe in range(probes)
    }
    return sum(1 << bit for bit in bits).to_bytes(size, "little")


def hashes_of(values, type_):
    packed = pack(pa.array(values, arrow_type(type_)), type_)
    return hash_values(packed.data, packed.ends).tolist()


def sections(type_, granules, **schema):
    built = {}
    for builder in index_builders(TableSchema((ColumnSchema(0, "x", type_),), 2, **schema)):
        for granule in granules:
            builder.add(pa.array(granule, arrow_type(type_)))
        built[builder.section] = builder.finish()
    return built


def skip_section(type_, granules, *index):
    (section,) = sections(type_, granules, indexes=(SkipIndex(1, "i", 0, *index),)).values()
    return section


def test_the_hash_is_pinned():
    assert hashes_of(["", "a", "a granule of text"], types.VARCHAR) == [
        0xE220A8397B1DCDAF,
        0x3E506E5796335AF0,
        0x44D679BFAF4E0F5B,
    ]
    assert hashes_of([-1], types.INTEGER) == [0x7B7AB4334C5ECDF0]


def test_the_hash_is_the_documented_one():
    values = [bytes(range(200, 200 + size)) for size in range(40)]
    assert hashes_of(values, types.BLOB) == list(map(documented_hash, values))


@pytest.mark.parametrize("type_", [types.FLOAT, types.DOUBLE])
def test_equal_floats_hash_alike(type_):
    zero, negative_zero, nan, negative_nan = hashes_of([0.0, -0.0, math.nan, -math.nan], type_)
    assert zero == negative_zero != nan == negative_nan


@pytest.mark.parametrize(
    ("type_", "value", "physical", "stored"),
    [
        (types.BOOLEAN, True, True, "0100000000000000"),
        (types.TINYINT, -2, -2, "feffffffffffffff"),
        (types.UBIGINT, 2**64 - 2, 2**64 - 2, "feffffffffffffff"),
        (types.DATE, -1, -1, "ffffffffffffffff"),
        (types.TIMESTAMP, 258, 258, "0201000000000000"),
        (types.FLOAT, -1.5, -1.5, "000000000000f8bf"),
        (types.DOUBLE, -math.nan, math.nan, "000000000000f87f"),
        (types.decimal(5, 2), Decimal("-0.02"), -2, "feffffffffffffff"),
        (types.HUGEINT, Decimal(-(2**64)), -(2**64), "0000000000000000ffffffffffffffff"),
        (types.VARCHAR, "é", "é", "c3a9"),
        (types.BLOB, b"", b"", ""),
    ],
)
def test_a_value_is_stored_so(type_, value, physical, stored):
    data, ordinal = bytes.fromhex(stored), ordinal_of(physical, type_)
    values = pa.array([None, None, value], arrow_type(type_)).slice(1)
    written = write_list([pack(values, type_)])
    assert written == struct.pack("<Iii", 2, -1, len(data)) + data
    assert read_list(written, type_) == [None, ordinal]
    assert pack_ordinals([ordinal], type_).data == data


def test_the_key_has_each_first_row_and_the_last():
    granules = [["a", "b"], ["cc", "d"], ["e", None]]
    assert sections(types.VARCHAR, granules, order_by=(0,), primary_key_length=1) == {
        "key.0": struct.pack("<I4i", 4, 1, 2, 1, -1) + b"acce"
    }


def test_a_partition_is_stored_only_if_marks_cannot_tell_it():
    assert sections(types.VARCHAR, [["ab"], ["ab"]], partition_by=(0,)) == {
        "partition.0": struct.pack("<Ii", 1, 2) + b"ab"
    }
    assert sections(types.DATE, [[1]], partition_by=(0,)) == {}


def test_minmax_has_two_values_an_entry():
    granules = [["m", "b"], ["x", None], [None]]
    assert skip_section(types.VARCHAR, granules, "minmax", None, 2) == (
        struct.pack("<II", 2, 2) + struct.pack("<I4i", 4, 1, 1, -1, -1) + b"bx"
    )


def test_a_set_that_grows_too_large_is_left_out():
    granules = [[7, 7], [7, None], [1, 2], [2, 3], [1, 2, 3], [1], [5]]
    section = skip_section(types.INTEGER, granules, "set", 2, 2)
    assert section == struct.pack("<II4iI3i2q", 2, 4, 2, -1, -1, 1, 3, 8, -1, 8, 7, 5)
    found = SECTION_READERS["set"](section, types.INTEGER).may_hold(ValueSet.of_points([5]), 7)
    assert found.tolist() == [False, False, True, True, True, True, True]


def test_a_bloom_filter_has_the_documented_bits():
    section = skip_section(types.VARCHAR, [["a", "bc", "a"], [None]], "bloom_filter", 0.03, 1)
    assert section == struct.pack("<III2i", 1, 2, 5, 8, 0) + documented_filter([b"a", b"bc"], 8, 5)


@pytest.mark.parametrize("rate", [0.5, 0.025, 0.001])
def test_a_bloom_filter_keeps_to_its_rate(rate):
    section = skip_section(types.BIGINT, np.arange(200_000).reshape(400, -1), "bloom_filter", rate)
    index = SECTION_READERS["bloom_filter"](section, types.BIGINT)
    found = [index.may_hold(ValueSet.of_points([-value]), 400) for value in range(1, 500)]
    assert rate / 2 < np.mean(found) < rate * 1.3
    assert index.may_hold(ValueSet.of_points(range(0, 200_000, 500)), 400).all()


@pytest.mark.parametrize("type_", [types.INTERVAL, types.list_of(types.INTEGER)])
def test_types_without_ordinals_get_no_section(type_):
    indexes = tuple(SkipIndex(1, "i", 0, kind) for kind in SECTION_READERS)
    assert not sections(type_, [[None]], order_by=(0,), primary_key_length=1, indexes=indexes)


def test_kernels_refuse_sizes_that_do_not_fit():
    one = np.ones(1, np.uint64)
    with pytest.raises(ValueError, match="outside"):
        hash_values(b"ab", np.array([3]))
    with pytest.raises(ValueError, match="outside"):
        may_hold_any(b"ab", np.array([2, 1]), one, 1)
    with pytest.raises(ValueError, match="no filter"):
        make_filter(one, 0, 1)
