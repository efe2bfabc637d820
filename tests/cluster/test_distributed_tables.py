"""Distributed tables and ON CLUSTER, on three shards."""

import socket

import dask.config
import pyarrow as pa
import pytest

import olap
from olap.cluster import inserting, shard_facts
from olap.cluster.hosting import current_node
from olap.statements.catalog import StatementCatalog, no_variables

TABLES = """
CREATE TABLE own ON CLUSTER default (k BIGINT, s VARCHAR CHECK (s <> 'bad'))
ENGINE = MergeTree ORDER BY k;
CREATE TABLE spread ON CLUSTER default (k BIGINT, s VARCHAR)
ENGINE = Distributed(default, default, own, k)
"""


@pytest.fixture
def con(coordinator):
    coordinator.execute(TABLES)
    return coordinator


def rows(con, sql):
    return con.execute(sql).fetchall()


def by_shard(con, sql):
    """What each host's own database answers."""

    def ask():
        with current_node().session() as session:
            answer = session.run(*session.parse(sql), {}, lambda name: None)
            return answer.to_table().column(0).to_pylist()

    cluster = con._session.database.cluster.cluster
    return [cluster.call(host, ask) for host in cluster.hosts()]


def opened(con, name):
    with con._session.namespace.snapshot() as snapshot:
        return StatementCatalog(snapshot, no_variables).find((name,))


def test_a_second_connection_sees_the_tables_and_closes_only_its_own_client(con, client):
    con.execute("INSERT INTO spread SELECT range - 50, range::VARCHAR FROM range(100)")
    with olap.connect(cluster=client.scheduler.address) as second:
        own = second._session.database.cluster.cluster.client
        assert rows(second, "SELECT count(*), sum(k) FROM spread") == [(100, -50)]
        assert rows(second, "SHOW TABLES") == [("own",), ("spread",)]
        joined = "spread GLOBAL JOIN own USING (k) WHERE k GLOBAL IN (SELECT 1)"
        assert rows(second, f"SELECT k FROM {joined}") == [(1,)]
    con.close()
    assert (own.status, client.status) == ("closed", "running")


def test_the_shard_of_a_key_is_its_remainder(con):
    keys = [-(2**63), -4, -1, 0, 1, 2, 3, 7, 2**63 - 1]
    con.executemany("INSERT INTO spread (k) VALUES (?)", [[key] for key in [*keys, None]])
    expected = [[key for key in keys if key % 3 == shard] for shard in range(3)]
    expected[0].append(None)
    assert by_shard(con, "SELECT k FROM own ORDER BY k") == expected


@pytest.mark.parametrize(
    ("type_", "key"),
    [("TINYINT", -128), ("UTINYINT", 254), ("UBIGINT", 2**64 - 2), ("HUGEINT", -(10**37))],
)
def test_the_type_of_a_key_does_not_matter(coordinator, type_, key):
    coordinator.execute(f"""
        CREATE TABLE own ON CLUSTER default (k {type_});
        CREATE TABLE d AS own ENGINE = Distributed(default, '', own, k);
        INSERT INTO d VALUES ({key})""")
    assert by_shard(coordinator, "FROM own") == [[key] * (key % 3 == n) for n in range(3)]


@pytest.mark.parametrize("key", ["", ", rand()"])
def test_rows_without_a_key_are_spread_evenly(con, key):
    engine = f"Distributed('default', 'main', 'own'{key})"
    con.execute(f"CREATE TABLE d ENGINE = {engine} AS SELECT range AS k FROM range(300)")
    assert by_shard(con, "SELECT count(*) FROM own") == [[100]] * 3
    assert rows(con, "SHOW CREATE d") == [(f"CREATE TABLE d(k BIGINT) ENGINE = {engine}",)]
    con.execute("DROP TABLE d")
    assert rows(con, "SELECT count(*) FROM own") == [(300,)]


def test_rows_come_from_anywhere_and_equal_inserts_are_both_kept(con, tmp_path, monkeypatch):
    monkeypatch.setattr(inserting, "BLOCK_BYTES", 10_000)
    frame = pa.table({"s": ["a", "b"], "k": [1, 2]})  # noqa: F841
    (path := tmp_path / "rows.csv").write_text("k,s\n3,c\n4,d\n")
    for _ in range(2):
        assert rows(con, "INSERT INTO spread VALUES (0, 'v') RETURNING s") == [("v",)]
        assert con.execute("INSERT INTO spread BY NAME FROM frame").fetchall() == [(2,)]
        assert rows(con, f"COPY spread FROM '{path}'") == [(2,)]
    assert rows(con, "INSERT INTO spread (k) FROM range(5, 400005)") == [(400_000,)]
    assert rows(con, "INSERT INTO spread FROM spread WHERE k = 5") == [(1,)]
    counts = "SELECT count(*), count(DISTINCT k), string_agg(s, '' ORDER BY k) FROM spread"
    assert rows(con, counts) == [(400_011, 400_005, "vvaabbccdd")]


def test_values_of_all_kinds_arrive_unchanged(coordinator):
    values = """SELECT 1 AS k, 1.5::DECIMAL(30, 2) AS d, [1, NULL] AS l, {'a': 'x'} AS s,
        MAP {'a': 1} AS m, 'b'::ENUM('a', 'b') AS e, INTERVAL 3 DAY AS i, 'a'::BLOB AS b,
        '00000000-0000-0000-0000-0000000000ff'::UUID AS u, TIMESTAMPTZ '2020-01-01 10:00+01' AS t"""
    coordinator.execute(f"""
        CREATE TABLE own ON CLUSTER default AS {values} WITH NO DATA;
        CREATE TABLE d ON CLUSTER default ENGINE = Distributed(default, '', own, k) AS {values}""")
    assert rows(coordinator, "FROM d") == rows(coordinator, values)


def test_clickhouses_columns_views_and_final(coordinator, client):
    with olap.connect(cluster=client, dialect="clickhouse") as con:
        con.execute("""
            CREATE DATABASE shop ON CLUSTER default;
            CREATE TABLE shop.own ON CLUSTER '{cluster}' (name String, n UInt8 DEFAULT 7,
                e UInt8 EPHEMERAL 1, m UInt16 MATERIALIZED n + e, a UInt16 ALIAS n * 2)
            ENGINE = ReplacingMergeTree ORDER BY name;
            USE shop;
            CREATE MATERIALIZED VIEW seen ON CLUSTER default ENGINE = MergeTree ORDER BY name
            AS SELECT name FROM own;
            CREATE TABLE d AS own
            ENGINE = Distributed(default, currentDatabase(), own, cityHash64(name));
            SYSTEM STOP MERGES ON CLUSTER default own;
            INSERT INTO d (name, n) VALUES ('x', 1), ('y', 2);
            INSERT INTO d (name, e) VALUES ('x', 100)""")
        expected = [("x", 7, 107, 14), ("y", 2, 3, 4)]
        assert rows(con, "SELECT *, m, a FROM d FINAL ORDER BY name") == expected
        assert rows(con, "SELECT count() FROM seen") == rows(con, "SELECT count() FROM d") == [(3,)]
        assert rows(con, "DESCRIBE d") == rows(con, "DESCRIBE own")
        engines = dict(rows(con, "SELECT name, engine FROM system.tables"))
        assert (engines["d"], engines["own"]) == ("Distributed", "ReplacingMergeTree")
        con.execute("DROP DATABASE shop ON CLUSTER default SYNC")


def test_on_cluster_changes_every_shard_and_reports_each_host(con):
    con.execute("INSERT INTO spread SELECT range, 'a' FROM range(9)")
    hosts = rows(con, "SELECT host_name, port, 0, '' FROM system.clusters ORDER BY shard_num")
    report = rows(con, "ALTER TABLE own ON CLUSTER default UPDATE s = 'b' WHERE k < 3")
    assert [each[:4] for each in report] == hosts and len(hosts) == 3
    con.execute("""
        ALTER TABLE own ON CLUSTER default DELETE WHERE k = 8;
        DELETE FROM own ON CLUSTER default WHERE k = 7;
        UPDATE own ON CLUSTER default SET s = 'c' WHERE k = 6;
        ALTER TABLE own ON CLUSTER default ADD COLUMN n INTEGER DEFAULT 2;
        ALTER TABLE spread ON CLUSTER default ADD COLUMN n INTEGER;
        OPTIMIZE TABLE own ON CLUSTER default FINAL;
        RENAME TABLE spread TO wide ON CLUSTER default;
        CREATE VIEW summed ON CLUSTER default AS SELECT sum(n) FROM own""")
    assert rows(con, "SELECT string_agg(s, '' ORDER BY k), sum(n) FROM wide") == [("bbbaaac", 14)]
    assert rows(con, "FROM summed") == [(14,)]
    assert by_shard(con, "SELECT count(*) FROM system.parts") == [[1]] * 3
    con.execute("TRUNCATE TABLE own ON CLUSTER default")
    assert rows(con, "FROM wide") == []
    con.execute("DROP TABLE own ON CLUSTER default")
    for sql in "FROM wide", "INSERT INTO wide (k) VALUES (1)":
        with pytest.raises(olap.OperationalError, match=r'has no table "own"$'):
            con.execute(sql)


def test_on_cluster_says_where_it_has_failed(con):
    con.execute("INSERT INTO spread VALUES (0, '1'), (1, 'one'), (2, '1')")
    with pytest.raises(olap.DataError, match=r"(?s)1 of 3 hosts.*0.*done.*1.*'one'.*2.*done"):
        con.execute("ALTER TABLE own ON CLUSTER default ALTER s TYPE VARCHAR USING s::INTEGER")


def test_a_failed_insert_says_which_shards_took_their_rows(con):
    account = "shard 0 took 2 rows; shard 1 took 0 rows; shard 2 took 1 rows"
    with pytest.raises(olap.IntegrityError, match=f"(?s)on shard 1: .*CHECK.*{account}"):
        con.execute("INSERT INTO spread VALUES (0, ''), (1, 'bad'), (2, ''), (3, ''), (4, '')")
    with pytest.raises(olap.DataError):
        con.execute("INSERT INTO spread SELECT unnest(['6', '7', 'x'])::BIGINT, ''")
    assert rows(con, "SELECT k FROM spread ORDER BY k") == [(0,), (2,), (3,)]


def test_rows_that_are_not_where_their_key_says_are_noticed(con):
    con.execute("INSERT INTO spread SELECT range, '' FROM range(9)")
    assert opened(con, "spread").is_placed_by_key
    con.execute("CREATE TABLE other AS own ENGINE = Distributed(default, default, own, k + 1)")
    con.execute("INSERT INTO other VALUES (9, '')")
    table = opened(con, "spread")
    assert table.on_each_shard(shard_facts.is_placed, table.key_text, 3) == [True, False, True]
    assert rows(con, "SELECT count(*) FROM spread WHERE k = 9") == [(1,)]


def test_a_distributed_table_must_agree_with_the_shards(con):
    con.execute("INSERT INTO spread VALUES (1, NULL)")
    for columns, message in [
        ("k INT", "BIGINT"),
        ("x INT", "no column"),
        ("s TEXT NOT NULL", "NULL"),
    ]:
        con.execute(f"CREATE OR REPLACE TABLE d ({columns}) ENGINE = Distributed(default, '', own)")
        with pytest.raises(olap.ProgrammingError, match=message):
            con.execute("FROM d")


REFUSED = {
    "UPDATE spread SET s = ''": 'those of "own"',
    "DELETE FROM spread": 'those of "own"',
    "DELETE FROM spread ON CLUSTER default": 'those of "own"',
    "TRUNCATE mine": 'those of "own"',
    "OPTIMIZE TABLE mine": 'those of "own"',
    "INSERT OR REPLACE INTO spread VALUES (1, '')": 'those of "own"',
    "MERGE INTO mine USING here ON true WHEN MATCHED THEN DELETE": 'those of "own"',
    "ALTER TABLE mine DELETE WHERE true": 'those of "own"',
    "CREATE INDEX i ON mine (k)": 'those of "own"',
    "CREATE MATERIALIZED VIEW v AS SELECT k FROM spread": "a materialized view is not",
    "CREATE MATERIALIZED VIEW v TO mine AS SELECT k FROM here": "a materialized view is not",
    "CREATE MATERIALIZED VIEW v AS SELECT k FROM here JOIN own USING (k)": "made ON CLUSTER",
    "ALTER TABLE mine DROP COLUMN k": "sharding key",
    "ALTER TABLE mine ALTER k TYPE DOUBLE": "sharding key",
    "ALTER TABLE mine ADD PRIMARY KEY (k)": 'those of "own"',
    "ALTER TABLE own ADD COLUMN x INT": "add ON CLUSTER",
    "DROP TABLE own": "add ON CLUSTER",
    "COMMENT ON TABLE own IS 'x'": "add ON CLUSTER",
    "DELETE FROM own": "add ON CLUSTER",
    "INSERT INTO own VALUES (1, '')": "Insert into a Distributed",
    "CREATE TABLE own (k INT)": "already exists on the cluster",
    "CREATE TABLE own ON CLUSTER default (k INT)": '^table "own" already exists',
    "CREATE TABLE x ON CLUSTER other (k INT)": 'no cluster "other"',
    "CREATE TABLE x AS own ENGINE = Distributed(default, own)": "Distributed takes",
    "CREATE TABLE x AS own ENGINE = Distributed(default, '', own, s)": "is an integer",
    "CREATE TABLE x AS own ENGINE = Distributed(default, '', own, year(now()))": "row alone",
    "CREATE TABLE x AS own ENGINE = Distributed(default, '', own) ORDER BY k": "no keys",
    "CREATE TABLE x (k INT PRIMARY KEY) ENGINE = Distributed(default, '', own)": "unique key",
    "INSERT INTO spread SETTINGS distributed_foreground_insert = 0 VALUES (1, '')": "has none",
    "SYSTEM FLUSH DISTRIBUTED here": "not Distributed",
    "EXPORT DATABASE 'never'": "it is Distributed",
    "BEGIN; INSERT INTO spread VALUES (1, '')": "in a transaction",
    "BEGIN; TRUNCATE own ON CLUSTER default": "in a transaction",
}


def test_what_cannot_work_is_refused_and_changes_nothing(con, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    con.execute("""
        CREATE TABLE mine AS own ENGINE = Distributed(default, default, own, k);
        CREATE TABLE here (k BIGINT);
        INSERT INTO mine VALUES (5, 'kept')""")
    for sql, message in REFUSED.items():
        with pytest.raises((olap.NotSupportedError, olap.ProgrammingError), match=message):
            con.execute(sql)
        con.rollback()
    assert rows(con, "FROM spread") == [(5, "kept")]


def test_a_folder_keeps_its_distributed_table_and_needs_the_cluster_for_it(con, client, tmp_path):
    with olap.connect(tmp_path, cluster=client) as first:
        first.execute("CREATE TABLE d AS own ENGINE = Distributed(default, default, own, k * 2)")
    with olap.connect(tmp_path) as alone:
        for sql in "FROM d", "INSERT INTO d VALUES (1, '')", "DROP TABLE d ON CLUSTER default":
            with pytest.raises(olap.NotSupportedError, match="needs a connection to a cluster"):
                alone.execute(sql)
    with olap.connect(tmp_path, cluster=client) as again:
        again.execute("INSERT INTO d VALUES (1, '')")
    assert by_shard(con, "SELECT k FROM own") == [[], [], [1]]


def test_an_address_without_a_scheduler_is_a_clear_error():
    with pytest.raises(olap.ProgrammingError, match="not the address"):
        olap.connect(cluster="pigeon://127.0.0.1:0")
    with socket.socket() as deaf, dask.config.set({"distributed.comm.timeouts.connect": "200ms"}):
        deaf.bind(("127.0.0.1", 0))
        with pytest.raises(olap.OperationalError, match="cannot reach a scheduler"):
            olap.connect(cluster=f"tcp://127.0.0.1:{deaf.getsockname()[1]}")
