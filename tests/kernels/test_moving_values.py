"""Values of every type come out of every operator as they went in."""

import datetime as dt
from decimal import Decimal

import pyarrow as pa
import pytest

import olap

RECORD = pa.struct([("n", pa.int16()), ("words", pa.list_(pa.string()))])
VALUES = {
    pa.bool_(): [True, False],
    pa.int8(): [-128, 127],
    pa.uint32(): [0, 2**32 - 1],
    pa.int64(): [-(2**63), 2**63 - 1],
    pa.float32(): [-0.0, 1.5, float("inf")],
    pa.float64(): [-0.0, 5e-324],
    pa.decimal128(9, 2): [Decimal("-9999999.99"), Decimal("0.01")],
    pa.decimal128(38, 0): [Decimal(1 - 10**38), Decimal(10**38 - 1)],
    pa.string(): ["", "twelve bytes", "thirteen byte", "żółć\0" * 30],
    pa.binary(): [b"\0", b"\1\0\xff" * 9],
    pa.date32(): [dt.date(1, 1, 1), dt.date(9999, 12, 31)],
    pa.timestamp("ms"): [dt.datetime(1969, 12, 31, 23, 59, 59, 1000)],
    pa.month_day_nano_interval(): [(1, -2, 3000), (0, 30, 0)],
    pa.list_(pa.float64()): [[], [None], [-0.0, 2.5]],
    pa.list_(pa.list_(pa.month_day_nano_interval())): [[[], None, [(1, 0, 0), None]]],
    RECORD: [{"n": None, "words": None}, {"n": -1, "words": ["a long enough word", None, ""]}],
    pa.list_(RECORD): [[None, {"n": 2, "words": []}]],
    pa.map_(pa.string(), pa.decimal128(5, 1)): [[], [("a", Decimal("1.5")), ("b", None)]],
}
ROWS = 50

# Each returns the column in the order of `id`.
QUERIES = {
    "scan": "SELECT v FROM t",
    "sort": "SELECT v FROM (SELECT * FROM t ORDER BY v LIMIT 1000) ORDER BY id",
    "filter": "SELECT v FROM (FROM t WHERE id%2 = 0 UNION ALL FROM t WHERE id%2 = 1) ORDER BY id",
    "limit": "(SELECT v FROM t LIMIT 8) UNION ALL (SELECT v FROM t OFFSET 8)",
    "build side": "SELECT v FROM range(500) r(id) JOIN t USING (id) ORDER BY id",
    "probe side": "SELECT v FROM t LEFT JOIN range(5) r(id) USING (id) ORDER BY id",
    "unmatched": "SELECT v FROM range(40, 500) r(id) RIGHT JOIN t USING (id) ORDER BY t.id",
    "subquery": "SELECT (SELECT v FROM t WHERE id = i) FROM range(50) r(i) ORDER BY i",
    "group key": "SELECT v FROM t GROUP BY v, id ORDER BY id",
    "aggregate": "SELECT max(v) FROM t GROUP BY id ORDER BY id",
    "choice": "SELECT coalesce(CASE WHEN id % 3 = 0 THEN v END, v) FROM t",
    "shared": "WITH c AS (FROM t) SELECT a.v FROM c a JOIN c b USING (id) ORDER BY id",
}


@pytest.mark.parametrize("vector_size", [3, 2048])
@pytest.mark.parametrize("type_", VALUES, ids=str)
def test_values_survive(type_, vector_size):
    cycle = [*VALUES[type_], None]
    column = pa.array([cycle[row % len(cycle)] for row in range(ROWS + 5)], type_).slice(5)
    with olap.connect(config={"vector_size": vector_size}) as con:
        con.register("t", pa.table({"id": range(ROWS), "v": column}))
        for name, query in QUERIES.items():
            result = con.sql(query).to_arrow_table().column(0)
            result.validate(full=True)
            # By repr, which tells -0.0 from 0.0.
            assert repr(result.to_pylist()) == repr(column.to_pylist()), name


@pytest.mark.parametrize("period", [1, 2, 7, 8, 100, 5000])
def test_filters_keep_the_rows_that_python_keeps(con, period):
    rows = [(n, None if n % 5 == 0 else f"row {n:0{n % 20}}") for n in range(10_000)]
    con.register("t", pa.table(list(zip(*rows, strict=True)), ["n", "s"]).slice(3))
    query = f"SELECT n, s FROM t WHERE n % {period} = 0 AND (s < 'row 5' OR n < 4100)"
    assert con.sql(query).fetchall() == [
        (n, s) for n, s in rows[3:] if n % period == 0 and (n < 4100 or (s and s < "row 5"))
    ]


@pytest.mark.parametrize(
    ("condition", "keeps"),
    [
        ("c LIKE '%b%'", {"ab", "bc"}),
        ("c IS NULL", {None}),
        ("coalesce(c, 'x') > 'b'", {"bc", None}),
    ],
)
def test_a_filter_on_a_dictionary(con, condition, keeps):
    codes = pa.array([0, 1, None, 2, 3] * 1000, pa.int8())
    column = pa.DictionaryArray.from_arrays(codes, ["ab", "bc", None, "a"])
    con.register("t", pa.table({"c": column}))
    rows = con.sql(f"SELECT c FROM t WHERE {condition}").fetchall()
    assert rows == [(value,) for value in column.to_pylist() if value in keeps]
