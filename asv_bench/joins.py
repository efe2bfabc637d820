"""Selective joins on inequalities, of a million rows by a million, and recursion, beside DuckDB."""

import numpy as np
import pyarrow as pa

ROWS = 1_000_000

QUERIES = {
    "IEJoin": "SELECT count(*), sum(a.id - b.id) FROM a JOIN b ON a.t >= b.t AND a.t < b.until",
    "IEJoin of overlaps": """
        SELECT count(*), sum(a.id - b.id) FROM a JOIN b ON a.t < b.until AND b.t < a.until""",
    "piecewise merge": "SELECT count(*), sum(a.id - b.id) FROM a JOIN b ON a.t > b.t + 998000000",
    "ASOF": "SELECT count(*), sum(a.id - b.id) FROM a ASOF JOIN b ON a.t >= b.t",
    "ASOF by key": """
        SELECT count(*), sum(a.id - b.id) FROM a ASOF JOIN b ON a.k = b.k AND a.t >= b.t""",
    "small rounds": """
        WITH RECURSIVE r(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM r WHERE n < 20000)
        SELECT sum(n) FROM r""",
    "a tree's descendants": """
        WITH RECURSIVE r(n) AS (
            SELECT 1::BIGINT UNION ALL SELECT id FROM r JOIN a ON id // 2 = n)
        SELECT count(*) FROM r""",
}


def events(seed):
    random = np.random.default_rng(seed)
    starts = random.permutation(ROWS) * 1000 + random.integers(0, 1000, ROWS)
    return pa.table(
        {
            "id": np.arange(ROWS),
            "k": random.integers(0, 1000, ROWS),
            "t": starts,
            "until": starts + random.integers(1, 2000, ROWS),
        }
    )


class Joins:
    param_names = ("query", "engine")
    params = (list(QUERIES), ["olap", "duckdb"])

    def setup(self, _, engine):
        # Not at the top, where it would fix the kernels' instruction set.
        self.con = __import__(engine).connect()
        for seed, name in enumerate("ab"):
            self.con.register("events", events(seed))
            self.con.execute(f"CREATE TABLE {name} AS SELECT * FROM events")

    def time_query(self, query, _):
        self.con.sql(QUERIES[query]).fetchall()
