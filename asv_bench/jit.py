"""Each use of the JIT on against off, on a query that it is for.

The code is compiled before the clock starts. The other two uses are off in both runs.
"""

import numpy as np
import pyarrow as pa

ROWS = 4_000_000

QUERIES = {
    "expressions: integers": (
        "SELECT sum(CASE WHEN a * 3 + b > c OR b - a < 10 THEN a * b - c ELSE (a + b) * 2 + c END)"
        " FROM t"
    ),
    "expressions: floats": (
        "SELECT count(*) FROM t"
        " WHERE (x - 0.5) * (x - 0.5) + (y - 0.5) * (y - 0.5) < 0.1 + 0.2 * x * y"
    ),
    "expressions: wide decimals": (
        "SELECT sum(price::DECIMAL(30, 2) * (1 - rate) * (1 + rate) - price) FROM t"
    ),
    "aggregates: sums": (
        "SELECT few, count(*), sum(a), sum(b), sum(c), avg(x), avg(y), sum(price), avg(rate)"
        " FROM t GROUP BY few"
    ),
    "aggregates: mixed": (
        "SELECT many, min(a), max(a), min(x), max(x), stddev(y), sum(b) FILTER (WHERE x < 0.5)"
        " FROM t GROUP BY many"
    ),
    "comparators: numbers": "SELECT a FROM t ORDER BY few, x DESC, b LIMIT 100",
    "comparators: strings": "SELECT a FROM t ORDER BY tag, few DESC, y LIMIT 100",
}
USES = ["expressions", "aggregates", "comparators"]


def table():
    random = np.random.default_rng(0)

    def decimals(high):
        return pa.array(random.integers(0, high, ROWS, "int16")).cast(pa.decimal128(9, 2))

    return pa.table(
        {
            **{name: random.integers(0, 1000, ROWS) for name in "abc"},
            **{name: random.random(ROWS) for name in "xy"},
            "few": random.integers(0, 4, ROWS),
            "many": random.integers(0, 1000, ROWS),
            "tag": pa.array(["north", "south", "east"]).take(random.integers(0, 3, ROWS)),
            "price": decimals(10_000),
            "rate": decimals(2),
        }
    )


class Uses:
    param_names = ("query", "compiled")
    params = (list(QUERIES), [False, True])

    def setup(self, query, compiled):
        import olap  # not at the top, where it would fix the kernels' instruction set

        off = [use for use in USES if not (compiled and query.startswith(use))]
        self.con = olap.connect()
        self.con.register("frame", table())
        self.con.execute("CREATE TABLE t AS FROM frame")
        self.con.execute(f"SET disabled_optimizers = '{','.join(f'compile_{use}' for use in off)}'")
        self.con.execute("SET jit = 'always'")
        self.time_query(query, compiled)

    def time_query(self, query, _):
        self.con.sql(QUERIES[query]).to_arrow_table()
