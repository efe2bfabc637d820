"""The examples in the declarations hold, and the reference page shows the declarations."""

from pathlib import Path

import pytest

import olap
from olap.functions import families, is_aggregate
from olap.functions.indexing import index_text
from olap.functions.reference import page
from olap.functions.registry import CLICKHOUSE_PREFIX, FUNCTIONS, declarations
from olap.functions.unsupported import UNSUPPORTED

EXAMPLES = {
    ("clickhouse" if each.name.startswith(CLICKHOUSE_PREFIX) else "duckdb", sql): value
    for each in declarations()
    for sql, value in each.examples.items()
}


@pytest.mark.parametrize(("dialect", "sql"), EXAMPLES)
def test_example(dialect: str, sql: str) -> None:
    with olap.connect(dialect=dialect) as con:
        assert con.sql(f"SELECT {sql}").fetchall() == [(EXAMPLES[dialect, sql],)]


def test_every_function_has_an_example() -> None:
    assert [function.name for function in declarations() if not function.examples] == []


def test_no_declared_function_is_called_unsupported() -> None:
    assert [name for name in UNSUPPORTED if name in FUNCTIONS or is_aggregate(name)] == []


def test_reference_page_is_current() -> None:
    written = Path(__file__).parents[2].joinpath("docs", "functions.md").read_text("utf-8")
    assert written == page(), "run: python -m olap.functions.reference > docs/functions.md"


def test_index_of_families_is_current() -> None:
    written = Path(families.__file__).read_text("utf-8")
    assert written == index_text(), "run: python -m olap.functions.indexing"
