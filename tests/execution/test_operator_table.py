"""Each query in docs/operators.md reaches the operator beside it."""

import re
from pathlib import Path

import pytest

import olap

PAGE = (Path(__file__).parents[2] / "docs" / "operators.md").read_text()
TABLE_ROWS = [line for line in PAGE.splitlines() if re.match(r"\| (?!Operator \|)", line)]


@pytest.fixture(scope="module")
def con():
    with olap.connect() as connection:
        connection.execute(re.search(r"```sql\n(.*?)```", PAGE, re.DOTALL)[1])
        yield connection


@pytest.mark.parametrize("row", TABLE_ROWS, ids=lambda row: row.split("|")[1].strip())
def test_the_query_reaches_its_operator(con, row):
    shown, query = re.fullmatch(r"\| [^|]+ \| `(.+)` \| `(.+)` \|", row).groups()
    *settings, query = query.split("; ")
    try:
        plan = con.execute("; ".join([*settings, f"EXPLAIN PIPELINE {query}"])).fetchone()[-1]
    finally:
        con.execute("RESET join_algorithm")
    assert shown in plan
