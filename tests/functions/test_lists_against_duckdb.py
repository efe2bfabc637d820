"""The functions on lists and maps give DuckDB's answers, for elements of every physical form."""

import random

import duckdb
import pyarrow as pa
import pytest

import olap

ROWS = 300
ELEMENTS = {
    "tinyint": (pa.int8(), [-128, -1, 0, 1, 127]),
    "integer": (pa.int32(), range(-20, 20)),
    "bigint": (pa.int64(), [-(2**63), -1, 0, 2**40, 2**63 - 1]),
    "double": (pa.float64(), [-1.5, 0.0, 1e-300, 2.5, float("inf")]),
    "text": (pa.string(), ["", "a", "é", "a long text, the first", "a long text, the second"]),
    "list": (pa.list_(pa.int16()), [[], [1], [1, None], [1, 2], [2]]),
    "struct": (
        pa.struct([("n", pa.int32()), ("s", pa.string())]),
        [{"n": n, "s": s} for n in (1, 2, None) for s in ("not at all a short one", None)],
    ),
}
# Over the lists a and b, an element e, and the small integers i, j and step.
EXPRESSIONS = [
    "[e, a[i], b[j]]",
    "list_concat(a, b, a)",
    "list_append(a, e)",
    "a[i:j]",
    "a[i:j:step]",
    "a[:j:step]",
    "a[i:-:step]",
    "list_reverse(a[2:])",
    "flatten([a, b][i:])",
    "repeat(a, i)",
    "list_resize(a, abs(i), e)",
    "list_zip(a, b)",
    "list_zip(a, b, i > 0)",
    "list_select(a, range(i, j, step))",
    "list_where(a, list_transform(b, lambda x: x IS NULL))",
    "list_position(a, e)",
    "list_contains(a[:3], e)",
    "list_has_any(a, b)",
    "list_has_all(a, b)",
    "list_intersect(a, b)",
    "list_sort(list_distinct(a))",
    "list_unique(a)",
    "list_sort(a, 'DESC', 'NULLS FIRST')",
    "list_reverse_sort(a)",
    "list_select(a, list_grade_up(a))",
    "CASE WHEN i > 0 THEN a WHEN j > 0 THEN b[2:] ELSE [e] END",
    "coalesce(a[i], e)",
    "list_transform(a, lambda x, n: {'x': coalesce(x, e), 'n': n + i})",
    "list_transform(a[:4], lambda x: list_filter(b, lambda y, n: y = x OR n = j))",
    "list_filter(a, lambda x: x < e)",
    "list_reduce(a, lambda kept, x: list_prepend(x, kept), b)",
    "list_reduce(list_append(a, e), lambda last, x, n: CASE WHEN n % 3 = 0 THEN x ELSE last END)",
    "map(list_sort(list_distinct(a)), range(list_unique(a)::BIGINT))[e]",
    "map_extract(map(range(len(a)), a), i)",
    "map_entries(map_concat(map(range(len(a)), a), map(range(1, len(b) + 1), b)))",
    "try(list_transform(range(i, j), lambda n: (n * 40)::TINYINT))",
    "try(coalesce((i * 40)::TINYINT, 0) + 1)",
]


def _table(type_, values):
    rng = random.Random(str(type_))

    def maybe(value):
        return None if rng.random() < 0.15 else value

    def lists():
        lengths = rng.choices([0, 1, 2, 3, 5, 40], k=ROWS)
        rows = [maybe([maybe(rng.choice(values)) for _ in range(n)]) for n in lengths]
        return pa.array(rows, pa.list_(type_))

    def integers(choices):
        return pa.array([maybe(rng.choice(choices)) for _ in range(ROWS)], pa.int64())

    return pa.table(
        {
            "id": range(ROWS),
            "a": lists(),
            "b": lists(),
            "e": pa.array([maybe(rng.choice(values)) for _ in range(ROWS)], type_),
            "i": integers(range(-6, 7)),
            "j": integers(range(-6, 7)),
            "step": integers([-3, -1, 1, 2]),
        }
    )


@pytest.fixture(scope="module", params=ELEMENTS)
def engines(request):
    table = _table(*ELEMENTS[request.param])
    with olap.connect() as ours, duckdb.connect() as theirs:
        ours.execute("SET vector_size = 64")  # far fewer than the elements of a batch
        ours.register("t", table)
        theirs.register("t", table)
        yield ours, theirs


@pytest.mark.parametrize("expression", EXPRESSIONS)
def test_same_as_duckdb(engines, expression):
    ours, theirs = (
        each.sql(f"SELECT id, {expression} FROM t WHERE id % 7 <> 0 ORDER BY id").fetchall()
        for each in engines
    )
    assert ours == theirs
