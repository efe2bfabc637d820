"""A top-N with a compiled comparator against one without."""

import random

import pytest
from extremes import NUMBERS, assert_same, compiled_sites, create, extremes

import olap

TEXTS = ["", "a", "a\0", "a\1", "ab", "abcd", "abcdefghijkl", "abcdefghijklm", "abcdefghijkz", "é"]
VALUES = {
    **{type_: extremes(type_) for type_ in [*NUMBERS, "BOOLEAN"]},
    "VARCHAR": [None, *TEXTS, "abcdefghijklmn", "abcd" + "z" * 20],
    "DATE": [None, "1969-12-31", "2024-02-29", "infinity"],
    "INTERVAL": [None, "1 month", "30 days", "1 day"],
}


@pytest.mark.parametrize("type_", VALUES)
def test_random_keys(type_):
    chance = random.Random(type_)
    with olap.connect(config={"threads": 1, "vector_size": 23}) as con:
        for _ in range(2):
            types = chance.sample([type_, "VARCHAR", chance.choice([*VALUES])], 3)
            columns = {
                f"k{place}": (each, chance.choices(chance.sample(VALUES[each], 3), k=400))
                for place, each in enumerate(["BOOLEAN", *types])
            }
            create(con, "t", columns)
            keys = ", ".join(
                f"{key} {chance.choice(['ASC', 'DESC'])} NULLS {chance.choice(['FIRST', 'LAST'])}"
                for key in columns
            )
            for limit in (1, 9, 40):
                sql = f"SELECT id FROM t ORDER BY {keys} LIMIT {limit}"
                assert len(assert_same(con, sql)) == limit


def test_explain_names_the_keys_that_it_compares(con):
    con.execute("SET jit = 'always'")
    keys = "hash(range) % 2 AS a, hash(range + 1) AS b, [range] AS c"
    sql = f"FROM (SELECT {keys} FROM range(20000)) ORDER BY a, b DESC, c LIMIT 5"
    assert compiled_sites(con, sql)["Comparator of a b"][0] > 10_000
