"""The k-way merge against a stable sort."""

import math
import random

import pyarrow as pa
import pytest

from olap._kernels.memory import Budget
from olap._kernels.merging import KeyMerge, concatenate, interleave
from olap.errors import InternalError, OperationalError
from olap.formats.arrow_types import sql_type

# Each in ascending order, without NULL.
KEYS = {
    "integers": (pa.int64(), [-(2**63), -7, -1, 0, 3, 2**40, 2**63 - 1]),
    "floats": (pa.float64(), [-math.inf, -1.5, 0.0, 2.0, math.inf, math.nan]),
    "text": (pa.string(), ["", "\0", "a", "a" * 12, "a" * 13, "a" * 13 + "b", "b", "é"]),
    "lists": (pa.list_(pa.int32()), [[], [1], [1, 2], [1, None], [2]]),
}


def budget():
    return Budget(1 << 28)


def in_pieces(table, rng):
    start = 0
    while start < len(table):
        size = min(rng.choice([0, 1, 7, 500]), len(table) - start)
        yield table.slice(start, size)
        start += size


def merged_order(tables, rng):
    types = [sql_type(type_) for type_ in tables[0].schema.types]
    merge = KeyMerge([in_pieces(table, rng) for table in tables], types, budget())
    return b"".join(iter(lambda: merge.next_order(rng.choice([1, 50, 4000])), b""))


@pytest.mark.parametrize("count", [1, 2, 3, 17])
@pytest.mark.parametrize("name", KEYS)
def test_the_order_is_that_of_a_stable_sort(name, count):
    rng = random.Random(count)
    type_, values = KEYS[name]
    values = [*values, None]
    streams = [
        sorted((rng.randrange(len(values)), rng.randrange(spread)) for _ in range(rows))
        for rows, spread in (
            rng.choice([(0, 1), (9, 99), (900, 2), (900, 999)]) for _ in range(count)
        )
    ]
    tables = [
        pa.table(
            {
                "first": pa.array([values[rank] for rank, _ in keys], type_),
                "second": pa.array([second for _, second in keys], pa.int16()),
            }
        )
        for keys in streams
    ]
    expected = sorted((key, number) for number, keys in enumerate(streams) for key in keys)
    assert list(merged_order(tables, rng)) == [number for _, number in expected]


def test_both_zeros_are_one_key():
    tables = [pa.table({"x": [0.0]}), pa.table({"x": [-0.0]}), pa.table({"x": [0.0]})]
    assert list(merged_order(tables, random.Random(0))) == [0, 1, 2]


def test_streams_without_a_key_follow_each_other():
    tables = [pa.table({"x": range(rows)}).select([]) for rows in (3, 600, 2)]
    assert list(merged_order(tables, random.Random(0))) == [0] * 3 + [1] * 600 + [2] * 2


def test_a_stream_is_read_only_when_its_rows_are_needed():
    given = []

    def stream():
        for start in range(0, 100, 10):
            given.append(start)
            yield pa.table({"x": range(start, start + 10)})

    KeyMerge([stream()], [sql_type(pa.int64())], budget()).next_order(25)
    assert given == [0, 10, 20]


def payload(rng, rows):
    def column(make, type_):
        return pa.array([None if rng.random() < 0.2 else make() for _ in range(rows)], type_)

    def text():
        return "x" * rng.randrange(30)

    pair = pa.struct([("n", pa.int8()), ("s", pa.string())])
    return pa.table(
        {
            "flag": column(lambda: rng.random() < 0.5, pa.bool_()),
            "money": column(lambda: rng.randrange(10**6), pa.decimal128(12, 2)),
            "text": column(text, pa.string()),
            "list": column(lambda: [text()] * rng.randrange(3), pa.list_(pa.string())),
            "pair": column(lambda: {"n": rng.randrange(9), "s": text()}, pair),
            "map": column(lambda: [(text(), 1)], pa.map_(pa.string(), pa.int32())),
        }
    )


def test_values_follow_the_order():
    rng = random.Random(1)
    tables = [payload(rng, rows) for rows in (3000, 0, 40, 2500)]
    order = [number for number, table in enumerate(tables) for _ in range(len(table))]
    rng.shuffle(order)
    schema = tables[0].schema
    pieces = [piece for table in tables for piece in in_pieces(table, rng)]
    types = [sql_type(type_) for type_ in schema.types]
    arrays = interleave(pieces, bytes(order), types, schema.types, budget())
    rows = [iter(table.to_pylist()) for table in tables]
    assert pa.table(arrays, schema).to_pylist() == [next(rows[number]) for number in order]


def test_layouts_may_differ_between_tables():
    words = pa.array(["a", None, "b" * 20])
    layouts = [words, words.dictionary_encode(), words.cast(pa.string_view())]
    tables = [pa.table({"word": each}) for each in layouts]
    (joined,) = concatenate(tables, [sql_type(pa.string())], [pa.string()], budget())
    assert joined.to_pylist() == words.to_pylist() * 3


def test_an_order_that_does_not_fit_the_rows_is_refused():
    with pytest.raises(InternalError, match="rows of its keys"):
        interleave([pa.table({"x": [1]})], bytes(2), [sql_type(pa.int64())], [pa.int64()], budget())


def test_the_keys_count_against_the_budget():
    stream = iter([pa.table({"x": range(100_000)})])
    with pytest.raises(OperationalError):
        KeyMerge([stream], [sql_type(pa.int64())], Budget(1 << 16))
