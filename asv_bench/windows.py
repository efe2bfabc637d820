"""Windows over five million rows, beside DuckDB, on all cores."""

import importlib

import numpy as np
import pyarrow as pa

ROWS, SENSORS = 5_000_000, 50_000

_MOVING = "ORDER BY moment ROWS BETWEEN 500 PRECEDING AND 500 FOLLOWING"
QUERIES = {
    "moving median": f"SELECT median(level) OVER ({_MOVING}) AS result FROM readings",
    "moving maximum": f"SELECT max(level) OVER ({_MOVING}) AS result FROM readings",
    "moving distinct count": f"""
        SELECT count(DISTINCT sensor) OVER ({_MOVING}) AS result FROM readings""",
    "running sum": """
        SELECT sum(level) OVER (PARTITION BY sensor ORDER BY moment) AS result FROM readings""",
    "top two": """
        SELECT level AS result FROM readings
        QUALIFY row_number() OVER (PARTITION BY sensor ORDER BY level DESC) <= 2""",
}


class Windows:
    param_names = ("query", "engine")
    params = (list(QUERIES), ["olap", "duckdb"])
    timeout = 300

    def setup(self, _, engine):
        random = np.random.default_rng(0)
        readings = {
            "moment": random.permutation(ROWS),
            "sensor": random.integers(0, SENSORS, ROWS, "int32"),
            "level": random.random(ROWS),
        }
        # Not at the top, where it would fix the kernels' instruction set.
        self.con = importlib.import_module(engine).connect()
        self.con.register("given", pa.table(readings))
        self.con.execute("CREATE TABLE readings AS SELECT * FROM given")

    def time_query(self, query, _):
        self.con.sql(f"SELECT sum(result) FROM ({QUERIES[query]})").fetchall()
