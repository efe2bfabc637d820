"""Distinct users, quantiles and funnels over twenty million events on two threads, beside chDB."""

import numpy as np
import pyarrow as pa

from .bitmaps import ENGINES, Benchmark

ROWS = 20_000_000
USERS = 1_000_000

QUERIES = {
    "uniq": "SELECT uniq(user) FROM visits",
    "uniq by page": "SELECT max(n) FROM (SELECT uniq(user) AS n FROM visits GROUP BY page)",
    "quantiles": "SELECT quantiles(0.5, 0.99)(wait) FROM visits",
    "quantile by page": """
        SELECT max(q) FROM (SELECT quantile(0.9)(wait) AS q FROM visits GROUP BY page)""",
    "quantileExact": "SELECT quantileExact(0.9)(wait) FROM visits",
    "windowFunnel": """
        SELECT level, count() FROM (
            SELECT windowFunnel(86400)(second, page < 200, page % 5 = 1, page % 9 = 2) AS level
            FROM visits GROUP BY user)
        GROUP BY level""",
}


class Visitors(Benchmark):
    param_names = ("query", "engine")
    params = (list(QUERIES), list(ENGINES))

    def setup(self, _, engine):
        random = np.random.default_rng(0)
        columns = {
            "user": random.integers(0, USERS, ROWS, "uint32"),
            "second": np.sort(random.integers(0, 7 * 86400, ROWS, "uint32")),
            "page": random.integers(0, 1000, ROWS, "uint16"),
            "wait": random.exponential(0.2, ROWS),
        }
        self.database = ENGINES[engine]()
        self.database.run(
            "CREATE TABLE visits (user UInt32, second UInt32, page UInt16, wait Float64) "
            "ENGINE = MergeTree ORDER BY tuple()"
        )
        self.database.load(pa.table(columns))

    def time_query(self, query, _):
        self.database.run(QUERIES[query])
