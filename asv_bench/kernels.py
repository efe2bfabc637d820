"""Each kernel at each instruction set, on one thread.

A kernel is reached through the smallest query that spends its time there. The columns fit the
cache and are scanned many times over, so that the loop is measured and not the memory.
"""

import os
from functools import cached_property
from typing import ClassVar

import numpy as np
import pyarrow as pa

ROWS = 1 << 21
CACHED_ROWS = 1 << 14


class Columns:
    """Random columns, each made only if a query names it."""

    def __init__(self):
        self.random = np.random.default_rng(0)

    def repeated(self, values):
        return pa.chunked_array([pa.array(values)] * (ROWS // CACHED_ROWS))

    def small(self, dtype, high=100):
        return self.repeated(self.random.integers(1, high, CACHED_ROWS).astype(dtype))

    @cached_property
    def makers(self):
        words = [f"https://example.org/{n % 97}/page?id={n * 7919}" for n in range(CACHED_ROWS)]
        return {
            "i32": lambda: self.small("int32"),
            "i64": lambda: self.small("int64"),
            "j64": lambda: self.small("int64"),
            "f64": lambda: self.small("float64"),
            "money": lambda: self.small("int8").cast(pa.decimal128(15, 2)),
            "day": lambda: self.small("int32", 20_000).cast(pa.date32()),
            "tag": lambda: self.small("int32").cast(pa.string()),
            "url": lambda: self.repeated(words),
            "spread": lambda: pa.array(self.random.integers(0, 1_000, ROWS) << 40),
            "dense": lambda: pa.array(self.random.permutation(ROWS)),
            "wide": lambda: pa.array(self.random.integers(0, 2**62, ROWS)),
        }

    def table(self, query):
        return pa.table({name: make() for name, make in self.makers.items() if name in query})


class _Kernel:
    param_names = ("kernel", "instruction set")
    timeout = 120

    def __init_subclass__(cls):
        cls.params = (list(cls.queries), ["sse2", "avx2"])

    def setup(self, kernel, instruction_set):
        os.environ["OLAP_ISA"] = instruction_set
        import olap  # only now, as the instruction set is chosen at import

        self.query = self.queries[kernel]
        self.con = olap.connect(config={"threads": 1})
        self.con.register("t", Columns().table(self.query))
        self.time_kernel()

    def time_kernel(self, *_):
        self.con.sql(self.query).to_arrow_table()


class Expressions(_Kernel):
    queries: ClassVar = {
        "add int64": "SELECT count(nullif(i64 + j64 + i64 + j64, 0)) FROM t",
        "multiply int32": "SELECT max(i32 * i32 * i32) FROM t",
        "multiply decimal": "SELECT sum(money * (1 - money)) FROM t",
        "multiply double": "SELECT sum(f64 * f64 * f64 + f64) FROM t",
        "compare": "SELECT bool_or(i64 < j64), bool_or(i64 = j64), bool_or(i64 > 50) FROM t",
        "in": "SELECT bool_or(i32 IN (3, 14, 15, 92)) FROM t",
        "cast": "SELECT sum(i32::DOUBLE) FROM t",
        "case": "SELECT sum(CASE WHEN i64 < 50 THEN i64 ELSE j64 END) FROM t",
        "year": "SELECT max(year(day)) FROM t",
        "like": "SELECT bool_or(url LIKE '%id=77%') FROM t",
    }


class Movement(_Kernel):
    queries: ClassVar = {
        "filter": "SELECT count(*) FROM t WHERE i64 < 50",
        "gather": "SELECT sum(j64), sum(f64), sum(i32) FROM t WHERE i64 < 50",
        "deserialize strings": "SELECT max(strlen(url)), max(strlen(tag)) FROM t",
        "serialize strings": "SELECT url, tag FROM t",
    }


class Aggregation(_Kernel):
    queries: ClassVar = {
        "ungrouped": "SELECT sum(i64), min(i64), max(i32), sum(f64) FROM t",
        "direct array": "SELECT i32, sum(i64) FROM t GROUP BY i32",
        "hashed": "SELECT spread, count(*) FROM t GROUP BY spread",
        "hashed text": "SELECT url, count(*) FROM t GROUP BY url",
        "two-level": "SELECT count(DISTINCT wide) FROM t",
    }


class Joins(_Kernel):
    queries: ClassVar = {
        "dense": "SELECT count(*) FROM t a JOIN t b USING (dense)",
        "hashed": "SELECT count(*) FROM t a JOIN t b USING (wide)",
        "filtered probe": "SELECT count(*) FROM t SEMI JOIN (FROM t LIMIT 9999) b USING (wide)",
    }


class Sorting(_Kernel):
    queries: ClassVar = {
        "radix": "SELECT wide FROM t ORDER BY wide",
        "text": "SELECT dense FROM t ORDER BY url, dense",
        "top-n": "SELECT wide FROM t ORDER BY wide LIMIT 100",
    }
