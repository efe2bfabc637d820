"""Clusters of real worker processes, which start once for all tests."""

from collections.abc import Iterator

import pytest
from distributed import Client, LocalCluster
from replica_nodes import nodes  # noqa: F401
from zookeeper import zookeeper  # noqa: F401

import olap


@pytest.fixture(scope="session")
def client(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Client]:
    """Three workers without any configuration, so three shards. No test may kill one."""
    with (
        LocalCluster(
            n_workers=3,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0", "dashboard": False},
            memory_limit=0,
            local_directory=tmp_path_factory.mktemp("workers"),
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture
def coordinator(client: Client) -> Iterator[olap.Connection]:
    """A connection to that cluster. The tables that the test makes there are dropped after it."""
    with olap.connect(cluster=client) as connection:
        before = _tables(client)
        yield connection
        with olap.connect(cluster=client) as cleaner:
            for schema, name, kind in sorted(_tables(client) - before, key=lambda t: t[2]):
                kind = "VIEW" if kind == "VIEW" else "TABLE"
                cleaner.execute(f'DROP {kind} IF EXISTS "{schema}"."{name}" ON CLUSTER default')


def _tables(client: Client) -> set[tuple[str, str, str]]:
    with olap.connect(cluster=client) as connection:
        listing = "SELECT table_schema, table_name, table_type FROM information_schema.tables"
        return set(connection.execute(listing).fetchall())
