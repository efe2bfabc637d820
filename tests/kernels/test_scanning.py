"""Filters that run on a column as it is stored, against NumPy."""

import operator

import numpy as np
import pyarrow as pa
import pytest

import olap

ROWS = 20_001
EVEN = np.arange(ROWS) % 2 == 0
COMPARISONS = {
    "=": operator.eq,
    "<>": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}


def spaced(random, dtype, start, step, count):
    values = [start + step * code for code in random.integers(0, count, ROWS).tolist()]
    return np.array(values, dtype)


@pytest.mark.parametrize("source", ["frame", "stored"])
@pytest.mark.parametrize(
    ("dtype", "start", "step", "count"),
    [
        ("int8", -128, 1, 256),
        ("uint8", 0, 5, 52),
        ("int16", -30_000, 7, 200),
        ("uint16", 65_300, 1, 236),
        ("int32", -(2**31), 1, 60_000),
        ("uint32", 2**32 - 3000, 3, 1000),
        ("int64", 2**63 - 256, 1, 256),
        ("int64", -(2**63), 2**56, 256),
        ("int64", -(10**12), 1000, 2**31),
        ("int64", 42, 0, 1),
        ("uint64", 2**63 - 100, 1, 200),
    ],
)
def test_ranges_keep_the_rows_that_compare_so(source, dtype, start, step, count):
    random = np.random.default_rng(count)
    values, other = spaced(random, dtype, start, step, count), random.integers(0, 100, ROWS)
    is_null = (random.random(ROWS) < 0.2) & (np.arange(ROWS) > 9000)
    frame = pa.table({"id": np.arange(ROWS), "v": pa.array(values, mask=is_null), "w": other})
    limits, some = np.iinfo(dtype), int(values[-1])
    near = [int(values.min()) - 1, int(values.max()) + 1, some - 1, some, some + 1]
    ends = [each for each in (limits.min, limits.max, *near) if limits.min <= each <= limits.max]
    with olap.connect(config={"disabled_optimizers": "column_ranges"}) as con:
        con.register("frame", frame.slice(3)).execute("CREATE TABLE stored AS FROM frame")

        def check(condition, passes):
            found = con.sql(f"SELECT id FROM {source} WHERE {condition}").fetchnumpy()["id"]
            assert np.array_equal(found, np.flatnonzero((passes & ~is_null)[3:]) + 3), condition

        for name, compare in COMPARISONS.items():
            for end in ends:
                check(f"v {name} {end}", compare(values, end))
        for low, high in zip(ends, reversed(ends), strict=True):
            within = (values >= low) & (values <= high)
            check(f"v BETWEEN {low} AND {high} AND w < 60", within & (other < 60))
            check(f"w = 7 AND id % 2 = 0 AND v >= {low}", (other == 7) & (values >= low) & EVEN)


def test_text_outlasts_the_eviction_of_blocks(tmp_path):
    """Under this limit the first blocks are kept, and the strings of later ones are copied."""
    with olap.connect(tmp_path, config={"memory_limit": "64MB", "threads": 2}) as con:
        con.execute("CREATE TABLE t AS SELECT repeat('x', 90) || i AS s FROM range(400000) t(i)")
        expected = sorted("x" * 90 + str(i) for i in range(400_000))
        for _ in range(2):
            found = con.sql("SELECT DISTINCT s FROM t ORDER BY s").to_arrow_table()
            assert found["s"].to_pylist() == expected
