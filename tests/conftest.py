"""Fixtures and options that all tests share."""

from collections.abc import Iterator

import pytest

import olap
from olap.statements.merge_rounds import SMALL


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption(
        "--rewrite-plans",
        action="store_true",
        help="write the present plans into tests/queries/*.slt, to be reviewed in the diff",
    )


@pytest.fixture
def con() -> Iterator["olap.Connection"]:
    with olap.connect() as connection:
        yield connection


@pytest.fixture(autouse=True)
def eager_merges(monkeypatch: pytest.MonkeyPatch) -> None:
    """Eight tiny parts are merged, so that tests meet merges after few commits."""
    monkeypatch.setattr(SMALL, "fewest_spare", 1)
