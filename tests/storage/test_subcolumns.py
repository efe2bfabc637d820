"""A query that looks at a part of a stored column decodes only that, and has the same answer."""

import random

import pyarrow as pa
import pytest

import olap
from olap._kernels.block_cache import cache_of

COLUMNS = """(
    id INT, n DOUBLE, text VARCHAR, xs VARCHAR[], m MAP(VARCHAR, INT),
    t STRUCT(
        s VARCHAR, ys DOUBLE[][], span INTERVAL, "inner" STRUCT(f FLOAT, wide DECIMAL(38, 2)),
        b BOOLEAN, last TINYINT
    )
)"""


def random_rows(rng, ids):
    def maybe(value):
        return None if rng.random() < 0.2 else value

    def number():
        return maybe(rng.choice([float("nan"), float("inf"), -0.0, 1.5, -(2.0**100)]))

    def text():
        return maybe(rng.choice(["", "\0\1\2", "é", "too long to be inline \0"]))

    def some(make):
        return maybe([make() for _ in range(rng.randrange(4))])

    def struct():
        inner = maybe({"f": number(), "wide": maybe(str(rng.choice([10**35, -1])))})
        span = maybe(f"{rng.randint(-2, 2)} months 1 second")
        fields = {"s": text(), "ys": some(lambda: some(number)), "span": span, "inner": inner}
        return maybe({**fields, "b": maybe(rng.random() < 0.5), "last": maybe(-128)})

    return pa.Table.from_pylist(
        [{"id": i, "n": number(), "text": text(), "xs": some(text), "t": struct()} for i in ids]
    )


@pytest.fixture(scope="module")
def con():
    """Several parts with deleted rows. The first is older than the column `later`."""
    rng = random.Random(0)
    with olap.connect() as con:
        con.execute(f"CREATE TABLE u {COLUMNS} ENGINE = MergeTree SETTINGS index_granularity = 8")
        for start in range(0, 300, 100):
            con.register("batch", random_rows(rng, range(start, start + 100)))
            con.execute(
                "INSERT INTO u BY NAME SELECT *, CASE WHEN id % 3 = 1 THEN MAP {'a': id, 'b': NULL}"
                f" WHEN id % 3 = 2 THEN MAP {{}} END AS m {', xs AS later' * bool(start)}"
                " FROM batch"
            )
            con.execute("ALTER TABLE u ADD COLUMN IF NOT EXISTS later VARCHAR[]")
        con.execute("DELETE FROM u WHERE id % 17 = 0")
        yield con


def scans(con, query):
    plan = con.execute(f"EXPLAIN {query}").fetchone()[1]
    return [line.strip().replace('"', "") for line in plan.splitlines() if "Scan u" in line]


@pytest.mark.parametrize(
    ("query", "scan"),
    [
        ("SELECT length(xs), empty(m) FROM u", "Scan u [xs.size, m.size]"),
        ("SELECT count(text) FROM u", "Scan u [text.present]"),
        ("SELECT id FROM u WHERE n IS NULL", "Scan u [id] where n.present IS NULL"),
        ("SELECT t.inner.f, len(t.ys) FROM u", "Scan u [t.inner.f, t.ys.size]"),
        # Something needs all of the column.
        ("SELECT length(xs), xs FROM u", "Scan u [xs]"),
        ("SELECT length(xs) FROM u ORDER BY xs", "Scan u [xs]"),
        ("SELECT count(DISTINCT text) FROM u", "Scan u [text]"),
        ("SELECT length(text) FROM u", "Scan u [text]"),
        ("SELECT length(xs) FROM (SELECT xs FROM u GROUP BY xs)", "Scan u [xs]"),
        ("SELECT list_transform([1], x -> x + length(xs[x:])) FROM u", "Scan u [xs]"),
    ],
)
def test_what_the_scan_reads(con, query, scan):
    assert scans(con, query) == [scan]


@pytest.mark.parametrize(
    "query",
    [
        "SELECT id, length(xs), empty(xs), xs IS NULL, cardinality(m), len(later) FROM u",
        "SELECT id, t.s, t.span, t.inner.f, t.inner.wide, t.b, t.LAST, t IS NULL FROM u",
        "SELECT id, t.ys, t.inner FROM u WHERE t.s LIKE 'too%' OR t.inner IS NULL",
        "SELECT length(t.ys), count(t.inner.f), count(n), count(later) FROM u GROUP BY ALL",
        "SELECT count(text) FILTER (n IS NULL), count(xs) FILTER (length(xs) > 1) FROM u",
        "SELECT id FROM u ORDER BY t.inner.wide DESC NULLS FIRST, length(xs), id LIMIT 70",
        "SELECT i, n IS NULL, length(xs), t.s FROM range(-5, 310) r(i) LEFT JOIN u ON i = id",
        "SELECT i % 7, count(id), count(t) FROM u FULL JOIN range(400) r(i) ON i = -id GROUP BY 1",
        "SELECT a.id, b.t.b FROM u a JOIN u b ON length(a.xs) = b.id WHERE a.text IS NOT NULL",
        "SELECT id, -sum(length(xs)) OVER (PARTITION BY n IS NULL ORDER BY id) FROM u",
        "SELECT id, (SELECT count(b.n) FROM u b WHERE len(b.xs) = len(a.later)) FROM u a",
        "SELECT len(xs) FROM (SELECT xs FROM u WHERE n IS NULL UNION ALL SELECT later FROM u)",
        "WITH w AS MATERIALIZED (FROM u WHERE t.b) SELECT len(a.xs), b.n IS NULL FROM w a, w b",
    ],
)
def test_on_and_off_agree(con, query):
    plans, answers = [], []
    for disabled in ("subcolumns", ""):
        con.execute(f"SET disabled_optimizers = '{disabled}'")
        plans.append(scans(con, query))
        answers.append(sorted(map(repr, con.execute(query).fetchall())))
    assert answers[0] == answers[1]
    assert answers[0]
    assert plans[0] != plans[1]


def test_a_change_finds_its_rows_by_a_subcolumn():
    with olap.connect() as con:
        con.execute("CREATE TABLE u AS SELECT i, range(i) AS xs FROM range(4) r(i)")
        con.execute("DELETE FROM u WHERE length(xs) = 2")
        con.execute(
            "MERGE INTO u USING (SELECT 9 AS i) USING (i) WHEN NOT MATCHED THEN INSERT BY NAME"
        )
        assert con.execute("SELECT i FROM u").fetchall() == [(0,), (1,), (3,), (9,)]


@pytest.mark.parametrize("value", ["sum(length(xs))", "sum(t.n)", "count(t.text)", "count(text)"])
def test_only_the_subcolumn_is_decoded_into_the_cache(value):
    sizes = []
    with olap.connect() as con:
        con.execute(
            "CREATE TABLE u AS SELECT range(i, i + 9) AS xs, md5(nullif(i, 7)::TEXT) AS text,"
            " {'text': text, 'n': i} AS t FROM range(20000) r(i)"
        )
        cache = cache_of(con._session.namespace.database.budget)
        for disabled in ("metadata_aggregates", "metadata_aggregates, subcolumns"):
            before = cache.size
            con.execute(f"SET disabled_optimizers = '{disabled}'; SELECT {value} FROM u").fetchall()
            sizes.append(cache.size - before)
    assert 0 < 10 * sizes[0] < sizes[1]
