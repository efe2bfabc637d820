"""What is distributed how, what that moves, and that the answers are one machine's."""

import gzip
import json
import math
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from one_process import OneProcess, connected

import olap
from olap.cluster.queries import aggregates, attempt, joins, tasks
from olap.functions import numeric

ROWS = """SELECT i AS k, i % 7 AS g, (i * 37 % 101)::INTEGER AS v, 'w' || i % 13 AS s,
    nullif(i % 11, 0) AS n, (i % 50 / 4)::DECIMAL(9, 2) AS m FROM range(3000) t(i)"""
COLUMNS = "(k BIGINT NOT NULL, g BIGINT, v INTEGER, s VARCHAR, n BIGINT, m DECIMAL(9, 2))"


class Pair(NamedTuple):
    """`t` and `u` are sharded by k, `r` at random, and `f` is a file. All have the same rows."""

    cluster: olap.Connection
    alone: olap.Connection
    hosts: OneProcess

    def check(self, query: str) -> None:
        rows, expected = (con.execute(query).fetchall() for con in self[:2])
        assert expected and len(rows) == len(expected)
        assert all(map(is_close, rows, expected)), (rows[:5], expected[:5])

    def plan(self, query: str) -> str:
        return self.cluster.execute(f"EXPLAIN {query}").fetchall()[0][1]

    def moved(self, query: str) -> tuple[int, ...]:
        """Rows and bytes."""
        text = self.plan(f"ANALYZE {query}").replace(",", "")
        return tuple(map(int, re.findall(r"Moved (\d+) rows and (\d+) bytes", text)[0]))


def is_close(one: Any, other: Any) -> bool:
    if isinstance(one, tuple | list) and isinstance(other, tuple | list):
        return len(one) == len(other) and all(map(is_close, one, other))
    return one == other or (isinstance(one, float) and math.isclose(one, other, abs_tol=1e-9))


def shard(con: olap.Connection, name: str, key: str, rows: str = ROWS) -> None:
    con.execute(f"CREATE TABLE {name}_own ON CLUSTER default {COLUMNS}")
    con.execute(
        f"CREATE TABLE {name} {COLUMNS} ENGINE = Distributed(default, main, {name}_own, {key})"
    )
    con.execute(f"INSERT INTO {name} {rows}")


@pytest.fixture(scope="module")
def shared(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Pair]:
    folder = tmp_path_factory.mktemp("fragments")
    with connected(folder, 3) as (cluster, hosts), olap.connect(config={"threads": 1}) as alone:
        pq.write_table(alone.sql(ROWS).to_arrow_table(), folder / "f.parquet", row_group_size=250)
        for con in cluster, alone:
            con.execute(f"CREATE VIEW f AS FROM '{folder / 'f.parquet'}'")
        for name, key in ("t", "k"), ("u", "k"), ("r", "rand()"):
            shard(cluster, name, key)
            alone.execute(f"CREATE VIEW {name} AS FROM f")
        yield Pair(cluster, alone, hosts)


@pytest.fixture
def pair(shared: Pair, monkeypatch: pytest.MonkeyPatch) -> Iterator[Pair]:
    monkeypatch.setattr(numeric, "_has_seed", False)
    with shared.cluster.cursor() as cluster:
        yield shared._replace(cluster=cluster)


@pytest.fixture(params=["small", "large"])
def any_size(request: pytest.FixtureRequest, monkeypatch: pytest.MonkeyPatch) -> None:
    if request.param == "large":
        monkeypatch.setattr(aggregates, "FEW_ROWS", 0)
        monkeypatch.setattr(joins, "ROUND_COST", 0)


IN_STEPS = [
    "count(*), count(n), sum(m), avg(v), min(s), max(m), bool_or(v > 99), bit_xor(v)",
    "sum(v) FILTER (n > 3), count_if(n = 2), var_samp(v), corr(v, k), any_value(n), avg(m)",
    "first(n), last(s), arg_min(k, v), arg_max(s, v), entropy(v), histogram(s)",
    "uniq(v), approx_count_distinct(s), quantile(0.5)(v), varSamp(v), anyLast(n), groupBitmap(v)",
    "groupBitmapAnd(bitmapBuild([1, v])) FILTER (k < 9), groupBitmapOr(bitmapBuild([v]))",
    "bitmapToArray(groupBitmapState(v)), finalizeAggregation(avgState(v))",
    "count(DISTINCT v)",
    "count(DISTINCT v), sum(DISTINCT n), count(DISTINCT s) FILTER (v < 5), avg(k), count(*)",
]
OVER_ROWS = [
    "median(v), list(k), string_agg(s, '-'), mode(v), max(v, 3), avg(DISTINCT v)",
    "list(k ORDER BY v, k), first(k), count(DISTINCT v), groupArray(3)(k), topK(2)(g)",
]


@pytest.mark.parametrize("keys", ["", "g", "n, s"])
@pytest.mark.parametrize("calls", IN_STEPS + OVER_ROWS)
def test_aggregates(pair: Pair, any_size: None, calls: str, keys: str) -> None:
    query = f"SELECT {calls} FROM f" + (f" GROUP BY {keys} ORDER BY {keys}" if keys else "")
    pair.check(query)
    if calls in IN_STEPS:
        assert "Aggregate" in pair.plan(query).split("Fragment 2")[0]
    if not keys:
        pair.check(query + " WHERE k % 5000 > 4000")


def test_stored_states_are_merged_on_the_shards(pair: Pair, any_size: None) -> None:
    states = "SELECT k, g, avgState(v) AS a, groupBitmapState(v) AS b FROM t GROUP BY k, g"
    query = f"SELECT g, avgMerge(a), groupBitmapMerge(b) FROM ({states}) GROUP BY g ORDER BY g"
    pair.check(query)
    assert pair.moved(query)[0] < 40


@pytest.mark.parametrize(
    "query",
    [
        "FROM f",
        "SELECT k FROM f WHERE v > 50 LIMIT 700 OFFSET 600",
        "SELECT k, row_number() OVER (), lag(v) OVER () FROM f",
        "SELECT k FROM f ORDER BY g",
        "SELECT k FROM f WHERE g = 1 UNION ALL SELECT -1 UNION ALL SELECT v FROM f WHERE g = 2",
        "SELECT DISTINCT ON (g) g, k FROM f",
        "SELECT DISTINCT ON (g) g, k FROM f ORDER BY v DESC, g",
        "SELECT k, row_number() OVER (PARTITION BY g ORDER BY v) FROM f ORDER BY k",
        "SELECT a.k, b.v FROM f a POSITIONAL JOIN (FROM f WHERE g = 0) b",
        "SELECT k FROM f LIMIT 1%",
        "SELECT k FROM f USING SAMPLE 5% (bernoulli, 3)",
        "SELECT k FROM (FROM f ORDER BY v, k) WHERE k IN (SELECT v FROM t)",
        "SELECT k, unnest([g, v]) FROM f",
    ],
)
def test_the_order_of_a_file_is_kept(pair: Pair, any_size: None, query: str) -> None:
    pair.check(query)


@pytest.mark.parametrize("strategy", ["auto", "broadcast", "shuffle", "gather"])
@pytest.mark.parametrize(
    "query",
    [
        "SELECT k, n NOT IN (SELECT n FROM r WHERE k < 5) FROM t",
        "SELECT k, n IN (SELECT n FROM r WHERE k BETWEEN 1 AND 5) FROM t",
        "SELECT k, n IN (SELECT k FROM u WHERE v < 0) FROM t",
        "SELECT a.k, b.k FROM t a FULL JOIN (FROM r WHERE k < 30) b ON a.k = b.n + 2995",
        "SELECT a.k, b.k FROM (FROM t WHERE v < 9) a RIGHT JOIN r b ON a.k = b.v",
        "SELECT t.k, r.k FROM t JOIN r ON t.n IS NOT DISTINCT FROM r.n AND t.k < 30 AND r.k < 30",
        "SELECT a.k, b.k FROM t a ASOF LEFT JOIN r b ON a.g = b.g AND a.v > b.k",
        "SELECT b.k, count(*) FROM t a LEFT JOIN (FROM u WHERE v < 9) b USING (k) GROUP BY b.k",
        "SELECT a.k, b.k FROM (FROM t WHERE k = 4) a FULL JOIN (FROM u WHERE k = 5) b USING (k)",
        "SELECT k, (SELECT max(v) FROM r WHERE r.g = t.k) FROM t",
        "SELECT sum(k) FROM (SELECT k FROM t UNION ALL SELECT 5 UNION ALL SELECT v FROM f)",
        """WITH RECURSIVE walk(i) AS (SELECT k FROM t WHERE k = 5
            UNION SELECT v FROM walk JOIN r ON r.k = i) FROM walk""",
    ],
)
def test_joins(pair: Pair, any_size: None, strategy: str, query: str) -> None:
    pair.cluster.execute(f"SET distributed_join_strategy = '{strategy}'")
    pair.check(f"FROM ({query}) ORDER BY ALL")


@pytest.mark.parametrize("strategy", ["broadcast", "shuffle", "gather"])
def test_a_strategy_can_be_forced(pair: Pair, strategy: str) -> None:
    pair.cluster.execute(f"SET distributed_join_strategy = '{strategy}'")
    plan = pair.plan("SELECT t.v, u.v FROM t JOIN u USING (k)")
    assert f"Exchange {strategy}" in plan and plan.count("Fragment") >= 3


def test_a_colocated_join_moves_no_input(pair: Pair) -> None:
    query = "SELECT sum(t.v * u.g) FROM t JOIN u USING (k)"
    pair.check(query)
    assert pair.moved(query)[0] == 3


@pytest.mark.parametrize("shards", [1, 2, 4])
def test_a_grouping_moves_bytes_by_groups_and_not_by_rows(tmp_path: Path, shards: int) -> None:
    with connected(tmp_path, shards) as (con, hosts):
        shard(con, "t", "k // 501", ROWS.replace("3000", "40000"))
        query = "SELECT k % {} AS h, count(*), avg(v) FROM t WHERE k < {} GROUP BY h"
        few, more_rows, more_groups = (
            Pair(con, con, hosts).moved(query.format(groups, rows))
            for groups, rows in [(50, 10_000), (50, 40_000), (500, 40_000)]
        )
    assert few == more_rows and few[0] == 50 * shards
    assert more_groups[0] == 500 * shards and more_groups[1] < 10 * few[1]


def test_a_large_merge_does_not_pass_through_the_coordinator(
    pair: Pair, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.setattr(aggregates, "FEW_ROWS", 100)
    for query in (
        "SELECT count(DISTINCT k), count(DISTINCT v) FROM r",
        "SELECT k, sum(v) AS total FROM r GROUP BY k ORDER BY total, k LIMIT 1",
    ):
        pair.check(query)
        last = pair.plan(f"ANALYZE {query}").split("on the coordinator")[1]
        assert "Exchange gather from fragment 2 (3 rows" in last


def test_limits_run_on_the_shards(pair: Pair) -> None:
    assert pair.moved("FROM r ORDER BY v, k LIMIT 4 OFFSET 1")[0] == 15
    assert pair.moved("FROM r LIMIT 2")[0] == 6


def test_runtime_filters_cross_the_network(pair: Pair, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(joins, "ROUND_COST", 0)
    pair.cluster.execute("SET distributed_join_strategy = 'shuffle'")
    query = "SELECT sum(r.v * f.v), min(r.s) FROM r JOIN f USING (k) WHERE f.v = 3"
    pair.check(query)
    assert "Exchange runtime filter" in pair.plan(query)
    assert pair.moved(query)[0] < 200


def test_a_filter_on_the_key_skips_shards(pair: Pair) -> None:
    for condition, shards in ("k = 4", "1 of 3"), ("k IN (3, 4, 7)", "2 of 3"), ("k > 4", "3"):
        query = f"SELECT count(*), sum(v) FROM t WHERE {condition}"
        pair.check(query)
        assert f"on {shards} shards" in pair.plan(query)


def test_rows_on_other_shards_than_their_keys_are_found(tmp_path: Path) -> None:
    with connected(tmp_path, 3) as (con, _):
        shard(con, "t", "k")
        con.execute(
            f"CREATE TABLE side {COLUMNS} ENGINE = Distributed(default, main, t_own, k + 1)"
        )
        con.execute("INSERT INTO side (k, v) VALUES (4, 1000)")
        assert con.execute("SELECT count(*) FROM t WHERE k = 4").fetchall() == [(2,)]
        assert con.execute("SELECT count(*) FROM t a JOIN t b USING (k)").fetchall() == [(3003,)]


def test_final_and_indexes_apply_on_each_shard(tmp_path: Path) -> None:
    with connected(tmp_path, 2, dialect="clickhouse") as (con, _):
        columns = "(k Int64, v Int64)"
        con.execute(
            f"CREATE TABLE own ON CLUSTER default {columns} ENGINE = ReplacingMergeTree ORDER BY k"
        )
        con.execute(f"CREATE TABLE t {columns} ENGINE = Distributed(default, main, own, k)")
        for value in 1, 2:
            con.execute(f"INSERT INTO t SELECT number, {value} FROM numbers(10)")
        assert con.execute("SELECT count(), sum(v) FROM t FINAL WHERE k > 3").fetchall() == [
            (6, 12)
        ]
        assert con.execute("SELECT count() FROM t FINAL").fetchall() == [(10,)]
        assert con.execute("SELECT min(k), max(k) FROM t").fetchall() == [(0, 9)]


def test_global_and_the_product_mode(pair: Pair) -> None:
    con, plain = pair.cluster, "SELECT count(*) FROM t WHERE k {} IN (SELECT k + 1 FROM u)"
    joined = "SELECT sum(t.v + u.v) FROM t {} JOIN u USING (k)"
    assert "broadcast" not in pair.plan(joined.format(""))
    assert "Exchange broadcast" in pair.plan(joined.format("GLOBAL"))
    con.execute("SET distributed_product_mode = 'deny'")
    with pytest.raises(olap.ProgrammingError, match="GLOBAL"):
        con.execute(plain.format("")).fetchall()
    assert con.execute(plain.format("GLOBAL")).fetchall() == [(2999,)]
    assert con.execute("SELECT count(*) FROM t WHERE k = (SELECT max(k) FROM u)").fetchall() == [
        (1,)
    ]
    con.execute("SET distributed_product_mode = 'global'")
    assert "Exchange broadcast" in pair.plan(joined.format(""))
    con.execute("SET distributed_product_mode = 'local'")
    assert con.execute(plain.format("")).fetchall() == [(0,)]  # k + 1 is on the next shard


def test_what_is_read_twice_is_computed_once(pair: Pair) -> None:
    drawn = "WITH d AS MATERIALIZED (SELECT k, random() AS x FROM r)"
    query = f"{drawn} SELECT count(*) FROM d a JOIN d b USING (k, x)"
    assert pair.cluster.execute(query).fetchall() == [(3000,)]
    assert pair.plan(query).count("Scan r ") == 1
    copies = "SELECT count(DISTINCT x) FROM t, (SELECT random() AS x FROM f WHERE k < 2)"
    assert pair.cluster.execute(copies).fetchall() == [(2,)]


def test_the_coordinators_own_functions_and_rows(pair: Pair) -> None:
    con, seen = pair.cluster, []
    con.create_function("noted", lambda k: seen.append(k) or k, ["BIGINT"], "BIGINT")
    query = "SELECT count(*) FROM t JOIN (SELECT noted(k) AS k FROM r WHERE k < 9) USING (k)"
    assert con.execute(query).fetchall() == [(9,)]
    assert con.execute("SELECT count(*) FROM t WHERE noted(k) > 2 AND k < 5").fetchall() == [(2,)]
    assert 0 < len(seen) <= 30
    con.execute("CREATE TEMP SEQUENCE numbers")
    numbered = con.execute("SELECT nextval('numbers') - k FROM f").fetchall()
    assert set(numbered) == {(1,)}
    con.register("names", pa.table({"k": [1, 2, 5000], "name": ["a", "b", "c"]}))
    query = "SELECT name, v FROM names LEFT JOIN t USING (k) ORDER BY name"
    assert con.execute(query).fetchall() == [("a", 37), ("b", 74), ("c", None)]


def test_a_seed_repeats_the_draws(pair: Pair) -> None:
    def draws(con: olap.Connection) -> object:
        con.execute("SELECT setseed(0.5)").fetchall()
        return con.execute("SELECT random() FROM f WHERE k % 1000 = 0").fetchall()

    assert draws(pair.cluster) == draws(pair.alone)


def test_the_time_zone_travels(pair: Pair) -> None:
    pair.cluster.execute("SET TimeZone = 'Asia/Tokyo'")
    query = "SELECT DISTINCT hour(to_timestamp(k)), to_timestamp(k * 0)::VARCHAR FROM t"
    assert pair.cluster.execute(query).fetchall() == [(9, "1970-01-01 09:00:00+09")]


def test_an_error_keeps_its_class_and_message(pair: Pair) -> None:
    errors = []
    for con in pair[:2]:
        with pytest.raises(olap.DataError) as caught:
            con.execute("SELECT g, sum(s::INTEGER) FROM r WHERE k = 7 GROUP BY g").fetchall()
        errors.append(str(caught.value))
    assert errors[0] == errors[1]


def test_writes_read_through_the_cluster(pair: Pair, tmp_path: Path) -> None:
    con, grouped = pair.cluster, "SELECT g, count(*) AS c FROM t GROUP BY g"
    assert "Exchange" in pair.plan(f"COPY ({grouped}) TO '{tmp_path / 'out.csv'}'")
    con.execute(f"CREATE TEMP TABLE counts AS {grouped}")
    con.execute(f"INSERT INTO counts {grouped}")
    con.execute(f"COPY ({grouped}) TO '{tmp_path / 'out.csv'}'")
    assert con.execute("SELECT count(*), sum(c) FROM counts").fetchall() == [(14, 6000)]
    assert con.execute(f"SELECT sum(c) FROM '{tmp_path / 'out.csv'}'").fetchall() == [(3000,)]


def test_text_files_are_divided(pair: Pair, tmp_path: Path) -> None:
    rows = [(k, f"line\n{k}," * 20) for k in range(20_000)]
    text = "k,s\n" + "".join(f'{k},"{s}"\n' for k, s in rows)
    (tmp_path / "one.csv").write_text(text)
    (tmp_path / "one.csv.gz").write_bytes(gzip.compress(text.encode(), 1))
    (tmp_path / "one.json").write_text(
        "".join(json.dumps({"k": k, "s": s}) + "\n" for k, s in rows)
    )
    for name in "one.csv", "one.csv.gz", "one.json":
        assert pair.cluster.execute(f"FROM '{tmp_path / name}'").fetchall() == rows
        firsts = pair.moved(f"SELECT k FROM '{tmp_path / name}' LIMIT 1")[0]
        assert (firsts == 1) == name.endswith(".gz")


def test_a_files_warning_reaches_the_user(pair: Pair, tmp_path: Path) -> None:
    (tmp_path / "x.csv").write_text("k,x\n" + "1,2\n" * 20 + "1,n/a\n")
    with pytest.warns(olap.Warning, match="makes column") as heard:
        pair.cluster.execute(f"SELECT max(x) FROM '{tmp_path}/x.csv'")
    assert len(heard) == 1


def test_many_files_share_their_types_and_partitions(pair: Pair, tmp_path: Path) -> None:
    for part in range(5):
        (tmp_path / f"p={part}").mkdir()
        (tmp_path / f"p={part}" / "x.csv").write_text(f"x\n{part}\n{'1.5' if part == 4 else 7}\n")
    pair.check(f"SELECT p, x, typeof(x) FROM '{tmp_path}/*/x.csv'")
    pair.check(f"SELECT p, x FROM '{tmp_path}/*/x.csv' WHERE p % 2 = 0")
    assert "Fragment" not in pair.plan(
        f"FROM read_csv('{tmp_path}/p=0/x.csv', store_rejects = true)"
    )
    pair.cluster.execute("SET distributed_files = false")
    assert "Fragment" not in pair.plan("FROM f")
    shipped = pair.plan("SELECT count(*) FROM t JOIN (FROM f WHERE v = 1) f ON t.g = f.k")
    assert "read_parquet" in shipped.split("Fragment")[1] and "1 on the coordinator" in shipped


def test_a_stream_fetches_as_it_is_read(pair: Pair, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(attempt, "CHUNK_BYTES", 1)
    resumed = []
    monkeypatch.setattr(pair.hosts, "before_task", lambda _, f: resumed.append(f is tasks.resume))
    reader = pair.cluster.sql("SELECT k FROM f").to_arrow_reader(100)
    assert reader.read_all().column("k").to_pylist() == list(range(3000))
    assert sum(resumed) >= 9


def test_a_query_over_files_outlives_a_worker(pair: Pair, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(pair.hosts, "up", dict(pair.hosts.up))

    def lose(host: str, function: object) -> None:
        if function is tasks.run and host.endswith("1"):
            del pair.hosts.up[host]

    monkeypatch.setattr(pair.hosts, "before_task", lose)
    pair.check("SELECT g, count(*), sum(v) FROM f GROUP BY g ORDER BY g")
    assert len(pair.hosts.up) == 2
    with pytest.raises(olap.OperationalError, match="shard 1 has no live replica"):
        pair.cluster.execute("SELECT count(*) FROM t").fetchall()


def test_a_shard_is_read_at_one_snapshot(tmp_path: Path) -> None:
    with connected(tmp_path, 1) as (con, hosts):
        shard(con, "t", "k")

        def insert(host: str, function: object) -> None:
            if function is tasks.run:
                con.cursor().execute("INSERT INTO t (k, v) VALUES (-1, 1)")

        hosts.before_task = insert
        query = "SELECT count(*), (SELECT count(*) FROM t WHERE v >= 0) FROM t"
        assert con.execute(query).fetchall() == [(3000, 3000)]
