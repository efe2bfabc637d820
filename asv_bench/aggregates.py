"""The aggregates whose states hold rows or sketches, in few groups and in many, on all cores."""

import numpy as np
import pyarrow as pa

ROWS = 3_000_000

CALLS = [
    "median(x)",
    "corr(x, n)",
    "list(x)",
    "list(n ORDER BY x)",
    "arg_max(n, x)",
    "max(x, 3)",
    "mode(n)",
    "approx_count_distinct(x)",
    "approx_quantile(x, 0.9)",
]


class Aggregates:
    param_names = ("call", "groups")
    params = (CALLS, [100, 100_000])

    def setup(self, _, groups):
        import olap  # not at the top, where it would fix the kernels' instruction set

        random = np.random.default_rng(0)
        columns = {
            "g": random.integers(0, groups, ROWS),
            "n": random.integers(0, 1000, ROWS, "int32"),
            "x": random.random(ROWS),
        }
        self.con = olap.connect()
        self.con.register("t", pa.table(columns))

    def time_grouped(self, call, _):
        self.con.sql(f"SELECT g, {call} FROM t GROUP BY g").to_arrow_table()
