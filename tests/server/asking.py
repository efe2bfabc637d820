"""A client that talks to the server's core, with no protocol in between."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import contextmanager

import pytest

from olap import Error
from olap.server.error_codes import describe
from olap.server.requests import Request
from olap.server.users import User

ENDLESS = "SELECT count() FROM system.numbers WHERE number % 7 = number + 1"


class Client:
    def __init__(self, server, name: str = "default", read_only: bool = False) -> None:
        self.session = server.service.open_session(User(name, read_only), "127.0.0.1")

    def start(self, sql: str, **options):
        return self.session.start(Request(sql, **options))

    def rows(self, sql: str, **options) -> list[tuple]:
        with self.start(sql, **options) as job:
            return [row for batch in job.batches() for row in rows_of(batch)]

    def value(self, sql: str, **options):
        ((value,),) = self.rows(sql, **options)
        return value

    def types(self, sql: str, **options) -> list[str]:
        """It also reads the rows, which fails if one does not fit its type."""
        with self.start(sql, **options) as job:
            list(job.batches())
            return [str(column.wire) for column in job.columns]

    def in_background(self, sql: str, **options) -> Future:
        return in_background(lambda: self.rows(sql, **options))


def rows_of(batch) -> list[tuple]:
    return list(zip(*[column.to_pylist() for column in batch.columns], strict=True))


def in_background(work: Callable[[], object]) -> Future:
    future: Future = Future()

    def run() -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future


def wait_for(condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


@contextmanager
def refused(name: str, words: str = ""):
    """Expects the error that ClickHouse calls `name`."""
    with pytest.raises(Error) as caught:
        yield
    described = describe(caught.value)
    assert described.name == name and words in described.message, described
