"""Sort and top-N against Python's `sorted`."""

import math
from decimal import Decimal
from itertools import product

import numpy as np
import pyarrow as pa
import pytest

import olap

ROWS = 20_000
RANDOM = np.random.default_rng(5)


def draw(values):
    return [values[index] for index in RANDOM.integers(0, len(values), ROWS)]


def byte_strings():
    """Long shared prefixes, and the bytes that the key's encoding escapes."""
    tails = [bytes(RANDOM.choice([0, 1, 2, 255], n % 7).tolist()) for n in range(3_000)]
    return [b"p" * (3 * (n % 11)) + tail for n, tail in enumerate(tails)]


COLUMNS = {
    "int8": lambda: pa.array(RANDOM.integers(-128, 128, ROWS, "int8")),
    "int64": lambda: pa.array(RANDOM.integers(-(2**63), 2**63, ROWS)),
    "uint64": lambda: pa.array(RANDOM.integers(0, 2**64, ROWS, "uint64")),
    "bool": lambda: pa.array(draw([True, False])),
    "float32": lambda: pa.array(RANDOM.normal(size=ROWS).astype("float32")),
    "float64": lambda: pa.array(draw([-math.inf, math.inf, 0.0, -0.0, *RANDOM.normal(size=99)])),
    "decimal38": lambda: pa.array(draw([Decimal(n * 7 ** (n % 40)) for n in range(-200, 200)])),
    "blob": lambda: pa.array(draw(byte_strings())),
    "list": lambda: pa.array(draw([[n % 3] * (n % 4) + [n - 50] for n in range(99)] + [[]])),
}


@pytest.mark.parametrize("limit", [None, 1, 700])
@pytest.mark.parametrize("order", ["ASC NULLS LAST", "DESC NULLS LAST", "DESC NULLS FIRST"])
@pytest.mark.parametrize("name", COLUMNS)
def test_rows_come_in_pythons_order(name, order, limit):
    column = COLUMNS[name]().take(pa.array(range(ROWS), mask=RANDOM.random(ROWS) < 0.02))
    rows = list(zip(column.to_pylist(), range(ROWS), strict=True))
    nulls = [row for row in rows if row[0] is None]
    rest = sorted(
        (r for r in rows if r[0] is not None), key=lambda r: r[0], reverse="DESC" in order
    )
    expected = nulls + rest if "FIRST" in order else rest + nulls
    # Small vectors make several runs, and many key ranges to merge.
    with olap.connect(config={"threads": 3, "vector_size": 64}) as con:
        con.register("t", pa.table({"v": column, "id": range(ROWS)}))
        query = f"SELECT v, id FROM t ORDER BY v {order}, id" + (f" LIMIT {limit}" if limit else "")
        assert con.sql(query).fetchall() == expected[:limit]


@pytest.mark.parametrize("direction", ["ASC", "DESC"])
def test_top_n_of_sorted_input_keeps_little(direction):
    text = "'a string too long to lie in its view ' || i"
    with olap.connect(config={"memory_limit": "32MB", "threads": 2}) as con:
        rows = con.sql(f"SELECT {text} FROM range(2000000) t(i) ORDER BY i {direction} LIMIT 2")
        numbers = [int(row[0].split()[-1]) for row in rows.fetchall()]
    assert numbers == ([0, 1] if direction == "ASC" else [1_999_999, 1_999_998])


def test_keys_that_differ_only_after_a_long_prefix(con):
    values = ["x" * 100_000 + "y" * (n % 50) + str(n) for n in RANDOM.permutation(200)]
    con.register("t", pa.table({"v": values}))
    assert con.sql("SELECT v FROM t ORDER BY v").to_arrow_table()["v"].to_pylist() == sorted(values)


@pytest.mark.parametrize("memory_limit", ["1GB", "12MB"])
@pytest.mark.parametrize("letters", ["ab", "a\0\1\2"])
def test_a_text_that_is_its_own_key_sorts_stably(letters, memory_limit):
    """Many begin others, and end on each side of a word's edge."""
    stems = ["", "a" * 6, "a" * 11, "a" * 14, "a" * 30]
    ends = ["".join(each) for size in range(4) for each in product(letters, repeat=size)]
    texts = [stem + end for stem in stems for end in ends]
    values = [texts[each] for each in RANDOM.integers(0, len(texts), 200_000)]
    with olap.connect(config={"threads": 2, "memory_limit": memory_limit}) as con:
        con.register("t", pa.table({"v": values, "id": range(len(values))}))
        for key in ("v", "v || ''"):
            ids = con.sql(f"SELECT id FROM t ORDER BY {key}").to_arrow_table()["id"].to_pylist()
            assert ids == sorted(range(len(values)), key=values.__getitem__)
