"""One search for several patterns gives what one search for each does."""

import random

import pyarrow as pa
import pytest

import olap


@pytest.mark.parametrize("seed", range(40))
def test_like_any_is_the_or_of_its_likes(seed):
    rng = random.Random(seed)

    def word(letters, longest):
        return "".join(rng.choices(letters, k=rng.randint(0, longest)))

    texts = [word("abcdeé_", rng.choice([0, 5, 14, 40, 90])) for _ in range(400)] + [None]
    shapes = ["%{}%", "%{}%", "%{}%", "%{}%{}%", "%{}_{}%", "{}%{}%", "%{}", "{}"]
    patterns = [
        "'" + rng.choice(shapes).format(word("abcdeé", 4) + "c", word("abcde", 3)) + "'"
        for _ in range(rng.choice([1, 2, 3, 9, 30]))
    ] + ["NULL"] * (seed % 5 == 0)
    con = olap.connect()
    con.register("texts", pa.table({"t": texts}))
    together = con.execute(f"SELECT like_any(t, {', '.join(patterns)}) FROM texts").fetchall()
    each = con.execute(f"SELECT {', '.join(f't LIKE {p}' for p in patterns)} FROM texts").fetchall()
    assert together == [(True if True in row else None if None in row else False,) for row in each]
