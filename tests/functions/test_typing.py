"""The types of results, as DuckDB has them, and the errors of calls that fit no overload."""

import pytest

import olap

TYPES = {
    "1::TINYINT + 1": "TINYINT",
    "1::TINYINT + 1000": "INTEGER",
    "1::UTINYINT + 1::TINYINT": "BIGINT",
    "1::UBIGINT + 1::BIGINT": "HUGEINT",
    "1::FLOAT + 1::BIGINT": "FLOAT",
    "1 / 2": "DOUBLE",
    "7.5 // 2": "DOUBLE",
    "1.5 + 1": "DECIMAL(12,1)",
    "1.5 * 1::BIGINT": "DECIMAL(21,1)",
    "1::DECIMAL(15,2) * (1 - 1::DECIMAL(15,2))": "DECIMAL(18,4)",
    "1::DECIMAL(18,2) + 1::DECIMAL(18,2)": "DECIMAL(19,2)",
    "1::DECIMAL(18,10) * 1::DECIMAL(18,8)": "DECIMAL(36,18)",
    "1::DECIMAL(38,2) % 1.555": "DOUBLE",
    "NULL + NULL": "BIGINT",
    "NULL + 1": "INTEGER",
    "'1' + 1.5": "DOUBLE",
    "round(1.55, 1)": "DECIMAL(3,1)",
    "round(95::DECIMAL(2,0), -1)": "DECIMAL(3,0)",
    "floor(1)": "DOUBLE",
    "DATE '2020-01-01' + INTERVAL 1 DAY": "TIMESTAMP",
    "date_part('epoch', DATE '2020-01-01')": "DOUBLE",
    "coalesce(1::TINYINT, 1)": "TINYINT",
    "coalesce(1::UTINYINT, 1::TINYINT)": "SMALLINT",
    "coalesce(1, '2')": "INTEGER",
    "coalesce(true, 1)": "INTEGER",
    "coalesce(1::DECIMAL(38,0), 1::DECIMAL(38,10))": "DECIMAL(38,0)",
    "coalesce({'a': 1}, {'b': 2})": "STRUCT(a INTEGER, b INTEGER)",
    "[[1], [2.5], [], NULL]": "DECIMAL(11,1)[][]",
}

MISTAKES = {
    "uper('a')": 'Did you mean "upper"',
    "upper(1)": r"there is no upper\(INTEGER\).*\n +upper\(VARCHAR\)",
    "'1' + 1": "ambiguous",
    "'1'::VARCHAR < 1": "cannot compare VARCHAR with INTEGER",
    "coalesce(1, '2'::VARCHAR)": "cannot mix values of type INTEGER and VARCHAR",
    "DATE '2020-01-01'::INTEGER": "there is no cast from DATE to INTEGER",
    "date_part('year', TIME '10:00')": "TIME has no year",
    "struct_extract({'size': 1}, 'sise')": 'Did you mean "size"',
    "{'a': 1, 'A': 2}": "two fields",
}


@pytest.mark.parametrize("sql", TYPES)
def test_result_type(con: olap.Connection, sql: str) -> None:
    assert con.sql(f"SELECT typeof({sql})").fetchall() == [(TYPES[sql],)]


@pytest.mark.parametrize("sql", MISTAKES)
def test_mistake(con: olap.Connection, sql: str) -> None:
    with pytest.raises(olap.ProgrammingError, match=MISTAKES[sql]):
        con.execute(f"SELECT {sql}").fetchall()


def test_a_known_function_that_is_missing_is_unsupported(con: olap.Connection) -> None:
    with pytest.raises(olap.NotSupportedError, match="bitstring"):
        con.execute("SELECT bitstring('1', 2)")
