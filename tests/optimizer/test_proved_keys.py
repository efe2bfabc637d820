"""A grouping relies on a column being a key only for as long as the stored rows prove it."""

from collections.abc import Iterator

import pytest
from switching import answer_of, fires

import olap

RULE = "determined_keys"
QUERY = "SELECT code, town, avg(amount) FROM sales JOIN shops USING (shop) GROUP BY ALL"


@pytest.fixture
def con() -> Iterator[olap.Connection]:
    with olap.connect() as con:
        con.execute("""
            CREATE TABLE sales AS SELECT range % 505 AS shop, range AS amount FROM range(20000);
            CREATE TABLE shops AS
            SELECT range AS shop, 'shop number ' || range AS code, 'town ' || (range % 3) AS town
            FROM range(500)
        """)
        yield con


@pytest.mark.parametrize(
    "change",
    [
        "INSERT INTO shops VALUES (500, 'shop number 0', 'town 0')",
        "INSERT INTO shops VALUES (0, 'another', 'town 1')",
        "INSERT INTO shops VALUES (500, NULL, 'town 0'), (501, NULL, 'town 0')",
        "INSERT INTO shops VALUES (NULL, 'another', 'town 0')",
        "UPDATE shops SET code = 'shop number 0' WHERE shop = 3",
    ],
)
def test_one_row_undoes_the_proof(con: olap.Connection, change: str) -> None:
    assert fires(con, QUERY, RULE)
    con.execute(change)
    assert not fires(con, QUERY, RULE)
    assert answer_of(con, QUERY, "") == answer_of(con, QUERY, RULE)


def test_a_key_may_span_parts(con: olap.Connection) -> None:
    con.execute("INSERT INTO shops VALUES (500, 'another', 'town 0')")
    assert fires(con, QUERY, RULE)
    assert answer_of(con, QUERY, "") == answer_of(con, QUERY, RULE)
