"""The module as a PEP 249 driver, and the names that it promises to keep."""

import inspect
import time
from datetime import datetime

import pandas as pd
import pytest

import olap

FETCHING = "arraysize description fetchall fetchmany fetchone rowcount"
PUBLIC = {
    olap: """BINARY Binary Connection DATETIME DataError DatabaseError Date DateFromTicks Error
        IntegrityError InterfaceError InternalError NUMBER NotSupportedError OperationalError
        ProgrammingError ROWID Result STRING Time TimeFromTicks Timestamp TimestampFromTicks Warning
        apilevel connect paramstyle sql threadsafety""",
    olap.Connection: f"""{FETCHING} begin close commit create_function cursor execute executemany
        interrupt register rollback setinputsizes setoutputsize sql unregister""",
    olap.Result: f"{FETCHING} df fetchnumpy pl show to_arrow_reader to_arrow_table",
}


def test_the_public_names(con):
    assert set(olap.__all__) == set(PUBLIC[olap].split())
    for each in (con, con.sql("SELECT 1")):
        assert {n for n in dir(each) if not n.startswith("_")} == set(PUBLIC[type(each)].split())


@pytest.mark.parametrize("owner", PUBLIC, ids=lambda owner: owner.__name__)
def test_public_calls_have_docstrings_and_types(owner):
    members = [getattr(owner, name, None) for name in PUBLIC[owner].split()]
    for function in filter(inspect.isfunction, [getattr(m, "fget", m) for m in members]):
        names = {*inspect.signature(function).parameters, "return"} - {"self"}
        assert function.__doc__ and names == set(function.__annotations__), function


def test_rowcount(con):
    assert con.rowcount == con.execute("CREATE TABLE t (n INT)").rowcount == -1
    assert con.executemany("INSERT INTO t VALUES (?)", [[1], [2], [2]]).rowcount == 3
    con.executemany("UPDATE t SET n = n + 10 WHERE n = ?", [[1], [2]])
    assert con.rowcount == 3
    assert con.execute('SELECT 7 AS "Count"').rowcount == 1
    assert con.execute("DELETE FROM t WHERE n = 0").rowcount == 0
    assert con.sql("FROM t").rowcount == -1


def test_arraysize_and_iteration(con):
    cursor = con.cursor()
    cursor.arraysize = 2
    cursor.execute("FROM range(5)")
    assert (cursor.fetchone(), cursor.fetchmany()) == ((0,), [(1,), (2,)])
    assert (list(cursor), list(cursor)) == ([(3,), (4,)], [])
    lazy = con.sql("FROM range(2)")
    assert list(lazy) == list(lazy) == [(0,), (1,)]


def test_type_objects_and_constructors(con):
    now = time.time() // 1
    values = ["a", olap.Binary(b"a"), 1, olap.TimestampFromTicks(now), olap.DateFromTicks(now), [1]]
    result = con.execute("SELECT ?, ?, ?::DECIMAL(5, 2), ?, ?, ?", values)
    families = {"s": olap.STRING, "b": olap.BINARY, "n": olap.NUMBER, "d": olap.DATETIME}
    found = [[k for k, family in families.items() if d[1] == family] for d in result.description]
    assert found == [["s"], ["b"], ["n"], ["d"], ["d"], []]
    assert result.fetchone()[3] == datetime.fromtimestamp(now)


@pytest.mark.filterwarnings("ignore:pandas only supports SQLAlchemy")
def test_pandas_reads_through_it(con):
    query = "SELECT range AS n FROM range(?)"
    assert pd.read_sql(query, con, params=[3]).n.tolist() == [0, 1, 2]
    assert [len(part) for part in pd.read_sql(query, con, params=[5], chunksize=2)] == [2, 2, 1]
