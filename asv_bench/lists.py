"""Functions and lambdas over half a million lists of ten elements."""

import numpy as np
import pyarrow as pa

ROWS, LENGTH = 500_000, 10

EXPRESSIONS = {
    "transform": "list_transform(items, lambda x: x * 2 + id)[3]",
    "filter": "len(list_filter(items, lambda x: x > 50))",
    "reduce": "list_reduce(items, lambda total, x: total + x)",
    "contains": "list_contains(items, id % 100)::INTEGER",
    "sort": "list_sort(items)[2]",
    "distinct": "list_unique(items)",
    "concat": "list_concat(items, items[2:5])[12]",
    "distance": "list_distance(reals, list_reverse(reals))",
}


class Lists:
    param_names = ("function",)
    params = (list(EXPRESSIONS),)

    def setup(self, _):
        import olap  # not at the top, where it would fix the kernels' instruction set

        values = np.random.default_rng(0).integers(0, 100, ROWS * LENGTH)
        offsets = np.arange(0, len(values) + 1, LENGTH, "int32")
        columns = {
            "id": np.arange(ROWS),
            "items": pa.ListArray.from_arrays(offsets, values),
            "reals": pa.ListArray.from_arrays(offsets, values.astype(float)),
        }
        self.con = olap.connect()
        self.con.register("lists", pa.table(columns))

    def time_function(self, function):
        self.con.sql(f"SELECT sum({EXPRESSIONS[function]}) FROM lists").fetchall()
