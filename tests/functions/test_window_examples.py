"""The examples in the declarations of window functions hold."""

import pytest

from olap.functions.windows import EXAMPLE_ROWS, WINDOW_FUNCTIONS

EXAMPLES = {sql: rows for each in WINDOW_FUNCTIONS.values() for sql, rows in each.examples.items()}


@pytest.mark.parametrize("sql", EXAMPLES)
def test_example(con, sql):
    rows = con.sql(f"SELECT {sql} FROM {EXAMPLE_ROWS} ORDER BY i").fetchall()
    assert [value for (value,) in rows] == EXAMPLES[sql]
