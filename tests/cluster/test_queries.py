"""Queries on real workers: what Dask has a part in."""

import os
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path

import pytest
from distributed import Client, LocalCluster, Worker
from random_queries import random_query, random_tables
from test_random_fragments import STRATEGIES

import olap
from olap.cluster.queries import attempt

ENDLESS = "SELECT sum(a.k * b.k % (c.k + 1)) FROM t a, t b, t c"


def sharded(con: olap.Connection, name: str, columns: str, key: str, rows: str) -> None:
    con.execute(f"CREATE TABLE {name}_own ON CLUSTER default ({columns})")
    engine = f"Distributed(default, main, {name}_own, {key})"
    con.execute(f"CREATE TABLE {name} ({columns}) ENGINE = {engine}")
    con.execute(f"INSERT INTO {name} {rows}")


def eventually(holds: Callable[[], bool]) -> None:
    deadline = time.monotonic() + 30
    while not holds():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def busy_workers(client: Client) -> int:
    return sum(client.run(lambda dask_worker: bool(dask_worker.active_keys)).values())


def is_idle(client: Client) -> bool:
    def holds_nothing(dask_worker: Worker) -> bool:
        from olap.execution.scheduler import _running

        return not (dask_worker.data or dask_worker.active_keys or _running)

    return all(client.run(holds_nothing).values())


def test_random_queries(coordinator: olap.Connection, con: olap.Connection, tmp_path: Path) -> None:
    for name, table in random_tables(1).items():
        con.register(name, table)
        if name in ("t1", "t2"):
            coordinator.register(name, table)
        elif name in ("t0", "t3"):
            con.execute(f"COPY {name} TO '{tmp_path / name}.parquet'")
            coordinator.execute(f"CREATE VIEW {name} AS FROM '{tmp_path / name}.parquet'")
        else:
            coordinator.register("given", table)
            fields = con.execute(f"DESCRIBE {name}").fetchall()
            columns = ", ".join(f"{column} {type_}" for column, type_, *_ in fields)
            sharded(coordinator, name, columns, "k", "FROM given")
    for number in range(16):
        sql, strategy = random_query(number).sql, STRATEGIES[number % len(STRATEGIES)]
        coordinator.execute(f"SET distributed_join_strategy = '{strategy}'")
        assert Counter(coordinator.sql(sql).fetchall()) == Counter(con.sql(sql).fetchall()), sql


def test_an_error_keeps_its_class(coordinator: olap.Connection, client: Client) -> None:
    sharded(coordinator, "t", "k BIGINT", "k", "FROM range(1000)")
    with pytest.raises(olap.DataError, match="TINYINT"):
        coordinator.execute("SELECT k % 3, max(k::TINYINT) FROM t GROUP BY 1").fetchall()
    eventually(lambda: is_idle(client))


def test_an_interrupt_stops_the_tasks(coordinator: olap.Connection, client: Client) -> None:
    sharded(coordinator, "t", "k BIGINT", "k", "FROM range(100000)")

    def interrupt() -> None:
        for _ in range(3):
            eventually(lambda: busy_workers(client) == 3)
            time.sleep(0.1)
        coordinator.interrupt()

    thread = threading.Thread(target=interrupt)
    thread.start()
    with pytest.raises(olap.OperationalError, match="interrupted"):
        coordinator.execute(ENDLESS).fetchall()
    thread.join()
    eventually(lambda: is_idle(client))
    assert coordinator.execute("SELECT count(*) FROM t").fetchall() == [(100_000,)]


def test_a_result_streams_and_closing_it_frees_the_workers(
    coordinator: olap.Connection, client: Client, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.setattr(attempt, "CHUNK_BYTES", 2**20)
    sharded(coordinator, "t", "k BIGINT", "k", "FROM range(100000)")
    result = coordinator.sql("SELECT a.k + b.k FROM t a, t b")  # 80 GB
    reader = result.to_arrow_reader(100_000)
    assert sum(reader.read_next_batch().num_rows for _ in range(10)) >= 500_000
    assert not is_idle(client)
    coordinator.close()
    eventually(lambda: is_idle(client))


@pytest.fixture(scope="module")
def own_client(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Client]:
    """Two workers that can spill, and may be killed."""
    with (
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0", "dashboard": False},
            memory_limit="4GB",
            local_directory=tmp_path_factory.mktemp("workers"),
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture
def pairs(con: olap.Connection, tmp_path: Path) -> str:
    """A FROM clause of 4,000,000 rows."""
    for number in range(2):
        con.execute(f"COPY (FROM range(1000) t(k)) TO '{tmp_path}/{number}.parquet'")
    return f"'{tmp_path}/*.parquet' a, '{tmp_path}/*.parquet' b"


def test_a_stream_outlasts_spilling(
    own_client: Client, pairs: str, monkeypatch: pytest.MonkeyPatch
) -> None:
    def spill(dask_worker: Worker) -> int:
        while dask_worker.data.fast:
            assert dask_worker.data.evict() >= 0
        return len(dask_worker.data.slow)

    def set_aside() -> int:
        from olap.cluster.queries import residents

        return len(residents._set_aside)

    monkeypatch.setattr(attempt, "CHUNK_BYTES", 2**22)
    with olap.connect(cluster=own_client) as coordinator:
        reader = coordinator.sql(f"SELECT a.k + b.k FROM {pairs}").to_arrow_reader(1000)
        first = reader.read_next_batch()
        assert all(own_client.run(spill).values()) and all(own_client.run(set_aside).values())
        assert first.num_rows + reader.read_all().num_rows == 4_000_000
    eventually(lambda: is_idle(own_client) and not any(own_client.run(set_aside).values()))


def test_a_query_starts_again_if_a_worker_dies_in_it(own_client: Client, pairs: str) -> None:
    def die_in_the_next_fragment() -> None:
        from olap.cluster.queries import tasks

        tasks._stop_if_abandoned = lambda _: os._exit(1)

    victim = min(own_client.scheduler_info()["workers"])
    own_client.run(die_in_the_next_fragment, workers=[victim])
    with olap.connect(cluster=own_client) as coordinator:
        query = f"SELECT count(*), sum(xor(a.k, b.k) % 2) FROM {pairs}"
        assert coordinator.execute(query).fetchall() == [(4_000_000, 2_000_000)]
    assert victim not in own_client.scheduler_info()["workers"]
