"""Queries on real workers: what Dask has a part in."""

import os
import threading
import time
from collections import Counter
from collections.abc import Callable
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


def test_a_query_starts_again_if_a_worker_dies_in_it(tmp_path: Path, con: olap.Connection) -> None:
    for number in range(2):
        con.execute(f"COPY (FROM range(2000) t(k)) TO '{tmp_path}/{number}.parquet'")
    files = f"'{tmp_path}/*.parquet'"
    query = f"SELECT count(*), sum(xor(a.k, b.k) % 2) FROM {files} a, {files} b WHERE b.k < 500"
    with (
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0", "dashboard": False},
            local_directory=tmp_path,
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
        olap.connect(cluster=client) as coordinator,
    ):

        def die_in_the_next_fragment() -> None:
            from olap.cluster.queries import tasks

            tasks._stop_if_abandoned = lambda _: os._exit(1)

        victim = min(client.scheduler_info()["workers"])
        client.run(die_in_the_next_fragment, workers=[victim])
        assert coordinator.execute(query).fetchall() == [(4_000_000, 2_000_000)]
        assert victim not in client.scheduler_info()["workers"]
