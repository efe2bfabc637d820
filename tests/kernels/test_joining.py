"""Each kind of join against a Python dict, for each kind of table that the build can make."""

from collections import Counter, defaultdict

import numpy as np
import pyarrow as pa
import pytest

import olap

RANDOM = np.random.default_rng(11)

# From a number to a key. The first two make a dense table, and the others a hashed one.
KEYS = {
    "dense": lambda n: pa.array(n - 500, pa.int32()),
    "dense unsigned": lambda n: pa.array(n.astype("uint64") + np.uint64(2**64 - 200_000)),
    "sparse": lambda n: pa.array(n * 2**33 - 2**40),
    "text": lambda n: pa.array([f"{each:0{each % 30}}" for each in n]),
    "float": lambda n: pa.array(n / 4),
    "list": lambda n: pa.array([[each, None] for each in n.tolist()]),
}


def side(make, numbers):
    keys = make(numbers).take(
        pa.array(range(len(numbers)), mask=RANDOM.random(len(numbers)) < 0.05)
    )
    return pa.table({"id": np.arange(len(numbers)), "k": keys})


def matches(left, right, residual):
    by_key = defaultdict(list)
    for row in right.to_pylist():
        by_key[repr(row["k"])] += [] if row["k"] is None else [row["id"]]
    rows = left.to_pylist()
    return [(a["id"], b) for a in rows for b in by_key[repr(a["k"])] if residual(a["id"], b)]


def expected_rows(kind, pairs, left_count, right_count):
    lone_left = set(range(left_count)) - {a for a, _ in pairs}
    lone_right = set(range(right_count)) - {b for _, b in pairs}
    if kind in ("SEMI", "ANTI"):
        return [(a,) for a in range(left_count) if (a in lone_left) == (kind == "ANTI")]
    padded = [(a, None) for a in lone_left] if kind in ("LEFT", "FULL") else []
    return pairs + padded + ([(None, b) for b in lone_right] if kind in ("RIGHT", "FULL") else [])


RESIDUALS = {"": lambda a, b: True, "AND (a.id + b.id) % 3 > 0": lambda a, b: (a + b) % 3 > 0}


@pytest.mark.parametrize("residual", RESIDUALS)
@pytest.mark.parametrize("sizes", [(5_000, 900), (900, 5_000)], ids=["small right", "small left"])
@pytest.mark.parametrize("unique", [False, True])
@pytest.mark.parametrize("key", KEYS)
def test_every_kind_of_join(con, key, unique, sizes, residual):
    draw = [RANDOM.choice(6_000 if unique else 1_500, size, replace=not unique) for size in sizes]
    left, right = (side(KEYS[key], numbers) for numbers in draw)
    con.register("a", left)
    con.register("b", right)
    pairs = matches(left, right, RESIDUALS[residual])
    for kind in ("INNER", "LEFT", "RIGHT", "FULL", "SEMI", "ANTI"):
        columns = "a.id" if kind in ("SEMI", "ANTI") else "a.id, b.id"
        rows = con.sql(f"SELECT {columns} FROM a {kind} JOIN b ON a.k = b.k {residual}").fetchall()
        assert Counter(rows) == Counter(expected_rows(kind, pairs, *sizes)), kind


@pytest.mark.parametrize("key", ["dense", "sparse"])
def test_a_build_on_several_threads_loses_no_row(key):
    build, probe = RANDOM.integers(0, 150_000, 300_000), RANDOM.integers(0, 190_000, 700_000)
    with olap.connect(config={"threads": 4}) as con:
        con.register("a", pa.table({"k": KEYS[key](probe)}))
        con.register("b", pa.table({"k": KEYS[key](build)}))
        (count,) = con.sql("SELECT count(*) FROM a JOIN b USING (k)").fetchone()
    assert count == np.bincount(build, minlength=190_000)[probe].sum()


@pytest.mark.parametrize("values", [[], [1], [None], [1, None], [2, 3]])
def test_in_has_three_values(con, values):
    con.register("a", pa.table({"id": [0, 1, 2], "k": [1, 2, None]}))
    con.register("b", pa.table({"k": pa.array(values, pa.int64())}))

    def is_in(key):
        if key is not None and key in values:
            return True
        return None if values and (key is None or None in values) else False

    rows = con.sql("SELECT k IN (SELECT k FROM b) FROM a ORDER BY id").fetchall()
    assert rows == [(is_in(key),) for key in (1, 2, None)]


def test_a_join_without_keys_pairs_all_rows(con):
    query = "SELECT count(*), sum(i * j) FROM range(3000) a(i), range(50) b(j) WHERE i % 50 < j"
    pairs = [i * j for i in range(3000) for j in range(50) if i % 50 < j]
    assert con.sql(query).fetchone() == (len(pairs), sum(pairs))
