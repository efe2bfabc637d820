"""A real ZooKeeper on loopback, for the tests that need one."""

import time
from collections.abc import Callable, Iterator
from typing import TypeVar

import pytest

from olap.cluster.replication.local_zookeeper import LocalZooKeeper, is_installed

T = TypeVar("T")

PATIENCE = 120  # seconds; only a test that fails waits so long


@pytest.fixture(scope="session")
def zookeeper(tmp_path_factory: pytest.TempPathFactory) -> Iterator[LocalZooKeeper]:
    """A test that stops it starts it again."""
    if not is_installed():
        pytest.skip("ZooKeeper is not installed: apt-get install zookeeper")
    server = LocalZooKeeper(tmp_path_factory.mktemp("zookeeper"))
    server.start()
    yield server
    server.stop()


def until(condition: Callable[[], T]) -> T:
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.02)
    return value
