"""Each join operator, for each kind of join and of value, against DuckDB on seeded tables."""

import random
from collections import Counter

import duckdb
import pyarrow as pa
import pytest

import olap

# From a small number, or NULL, to a value. Each keeps some duplicates and has its type's oddities.
VALUES = {
    "integer": "(? - 20)::INTEGER",
    "unsigned": "18446744073709551615::UBIGINT - ?::UBIGINT",
    "double": "CASE ? WHEN 0 THEN 'nan'::DOUBLE WHEN 1 THEN -0.0::DOUBLE WHEN 2 THEN 'inf'::DOUBLE"
    " WHEN 3 THEN '-inf'::DOUBLE ELSE (? - 20) / 4 END",
    "text": "repeat('a long prefix ', ? % 3) || repeat(?::VARCHAR, ? % 4)",
    "hugeint": "(? - 20)::HUGEINT * 10000000000000000000::HUGEINT",
    "interval": "to_months((? % 3)::INTEGER) + to_days((? // 3 * 10)::INTEGER)",
    "list": "CASE WHEN ? IS NOT NULL THEN [? % 5, nullif(? % 7, 0)] END",
}
CONDITIONS = {
    "a.x < b.x": "Piecewise merge join",
    "b.x <= a.x AND (a.id + b.id) % 11 = 0": "Piecewise merge join",
    "a.x >= b.x AND a.y < b.y": "IEJoin",
    "a.x BETWEEN b.x AND b.y AND a.id <> b.id": "IEJoin",
    "b.x > a.x AND b.x <= a.y AND a.id < b.id": "IEJoin",
    "a.x <> b.x AND a.y IS DISTINCT FROM b.y": "ested-loop join",
    "a.x = b.x OR a.y = b.y": "Blockwise nested-loop join",
}
KINDS = ("INNER", "LEFT", "RIGHT", "FULL", "SEMI", "ANTI")


def numbers(seed, count):
    rng = random.Random(seed)

    def draw(top):
        values = [None if rng.random() < 0.1 else rng.randrange(top) for _ in range(count)]
        return pa.array(values, pa.int64())

    return pa.table({"id": range(count), "k": draw(4), "m": draw(40), "n": draw(40)})


class Engines:
    def __init__(self, value, sizes=(70, 300)):
        self.ours = olap.connect(config={"threads": 3, "vector_size": 4})
        self.theirs = duckdb.connect(config={"threads": 1})
        x, y = (VALUES[value].replace("?", column) for column in "mn")
        for engine in (self.ours, self.theirs):
            for seed, (name, size) in enumerate(zip("ab", sizes, strict=True)):
                engine.register("numbers", numbers(seed, size))
                engine.execute(f"CREATE TABLE {name} AS SELECT *, {x} AS x, {y} AS y FROM numbers")

    def agree(self, query, reference=None):
        expected = Counter(self.theirs.sql(reference or query).fetchall())
        assert Counter(self.ours.sql(query).fetchall()) == expected, query

    def pipelines(self, query):
        return str(self.ours.sql(f"EXPLAIN PIPELINE {query}").fetchall())


@pytest.fixture(scope="module", params=VALUES)
def engines(request):
    return Engines(request.param)


def joined(kind, condition):
    columns = "a.id" if kind.endswith(("SEMI", "ANTI")) else "a.id, b.id"
    return f"SELECT {columns} FROM a {kind} JOIN b ON {condition}"


def by_every_pair(condition):
    """So that the reference does not depend on DuckDB's own range joins."""
    return f"CASE WHEN {condition} THEN true ELSE a.id + b.id < 0 END"


@pytest.mark.parametrize("condition", CONDITIONS)
def test_every_kind(engines, condition):
    assert CONDITIONS[condition] in engines.pipelines(joined("FULL", condition))
    for kind in KINDS:
        engines.agree(joined(kind, condition), joined(kind, by_every_pair(condition)))


@pytest.mark.parametrize("sizes", [(40, 0), (0, 40), (40, 1), (40, 5), (1, 40)])
def test_tiny_sides(sizes):
    engines = Engines("integer", sizes)
    for condition in CONDITIONS:
        for kind in KINDS:
            engines.agree(joined(kind, condition), joined(kind, by_every_pair(condition)))


@pytest.mark.parametrize("comparison", ["<", ">=", "<>"])
@pytest.mark.parametrize("where", ["true", "x IS NOT NULL", "id < 0", "b.n > a.n"])
def test_marks_have_three_values(engines, comparison, where):
    def any_pair(test):
        return f"(SELECT count(*) FROM b WHERE {where} AND (a.x {comparison} b.x) {test}) > 0"

    mark = f"CASE WHEN {any_pair('')} THEN true WHEN NOT {any_pair('IS NULL')} THEN false END"
    engines.agree(
        f"SELECT id, x {comparison} ANY (SELECT x FROM b WHERE {where}) FROM a",
        f"SELECT id, {mark} FROM a",
    )


def test_a_scalar_subquery_on_a_range_has_one_row_at_most(con):
    query = "SELECT (SELECT j FROM range(0, 100, 5) b(j) WHERE j <= i AND j + {} > i) FROM a"
    con.execute("CREATE TABLE a AS SELECT * FROM range(-1, 12) a(i)")
    assert Counter(con.sql(query.format(5)).fetchall()) == {(None,): 1, (0,): 5, (5,): 5, (10,): 2}
    with pytest.raises(olap.DataError, match="more than one row"):
        con.sql(query.format(6)).fetchall()


@pytest.mark.parametrize(
    "others", ["", "a.k = b.k", "a.y IS NOT DISTINCT FROM b.y", "(a.n + b.n) % 7 = 0"]
)
@pytest.mark.parametrize("comparison", ["<", "<=", ">", ">="])
def test_asof_finds_the_nearest(engines, comparison, others):
    """Rows that tie are equally near, so the reference compares ranks and not ids."""
    ranked = "(SELECT *, dense_rank() OVER (ORDER BY x) AS place FROM b)"
    places = engines.theirs.sql(f"SELECT id, place FROM {ranked}").to_arrow_table()
    engines.ours.register("places", places)
    condition = f"a.x {comparison} b.x" + (f" AND {others}" if others else "")
    nearest = "max" if comparison[0] == ">" else "min"
    for kind in ("INNER", "LEFT"):
        pairs = f"SELECT a.id AS own, b.id FROM a ASOF {kind} JOIN b ON {condition}"
        engines.agree(
            f"SELECT own, place FROM ({pairs}) LEFT JOIN places USING (id)",
            f"SELECT a.id, {nearest}(place) FROM a {kind} JOIN {ranked} b"
            f" ON {by_every_pair(condition)} GROUP BY a.id",
        )


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_asof_join(kind):
    query = joined(f"ASOF {kind}", "a.k = b.k AND a.m >= b.id")
    Engines("integer", (70, 50)).agree(query)


def test_a_deep_tree_of_minima_misses_no_pair(con):
    query = """SELECT count(*), sum(i * j)
        FROM (SELECT j % 5000 * 13 AS j, j % 4 AS z FROM range(90000) t(j)) a
        FULL JOIN (SELECT i, i * 7919 % 70001 AS y FROM range(70001) t(i)) b ON i < j AND y < z"""
    assert con.sql(query).fetchall() == duckdb.sql(query).fetchall()


@pytest.mark.parametrize(
    "key", ["i", "i::INTEGER", "'a long common prefix ' || lpad(i::TEXT, 6, '0')"]
)
def test_an_index_join_reads_only_the_granules_of_its_keys(con, key):
    con.execute(f"CREATE TABLE rows AS SELECT {key} AS k, i FROM range(200000) t(i)")
    (type_,) = con.sql("SELECT typeof(k) FROM rows LIMIT 1").fetchone()
    con.execute(f"CREATE TABLE big (k {type_}, i BIGINT) ENGINE = MergeTree ORDER BY k")
    con.execute("INSERT INTO big SELECT * FROM rows")
    wanted = key.replace("::INTEGER", "")
    keys = f"SELECT {wanted} AS k FROM (VALUES (5::BIGINT), (199000), (9000000000), (NULL)) t(i)"
    query = f"SELECT i FROM ({keys}) few JOIN big USING (k) ORDER BY i"
    assert con.sql(query).fetchall() == [(5,), (199000,)]
    text = str(con.sql(f"EXPLAIN ANALYZE {query}").fetchall())
    assert "Index join" in text
    assert " of 2 granules" in text
