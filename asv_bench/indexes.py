"""Each index on against off, on a filter that the scan's own look at the marks cannot settle."""

import re
from typing import NamedTuple

import olap

ROWS = 1 << 21
SCATTERED = "range * 2654435761 % 1000000007"
URL = "'https://example.org/page/' || "


class Case(NamedTuple):
    rule: str
    value: str  # of the column `x`, in row number `range`
    definition: str  # what follows the name and type of `x` in CREATE TABLE
    where: str


CASES = {
    "partition, by a function": Case(
        "partition_pruning",
        "DATE '2020-01-01' + (range % 1461)::INTEGER",
        "DATE) ENGINE = MergeTree PARTITION BY year(x) ORDER BY id",
        "year(x) = 2022",
    ),
    "primary key, long strings": Case(
        "primary_key",
        f"{URL} range",
        "VARCHAR) ENGINE = MergeTree ORDER BY x",
        "x = 'https://example.org/page/123456'",
    ),
    "primary key, second column": Case(
        "primary_key",
        f"{URL} range",
        "VARCHAR) ENGINE = MergeTree ORDER BY (id % 4, x)",
        "x = 'https://example.org/page/123456'",
    ),
    "primary key, by a function": Case(
        "primary_key",
        "TIMESTAMP '2020-01-01' + to_minutes(range)",
        "TIMESTAMP) ENGINE = MergeTree ORDER BY x",
        "x::DATE = DATE '2022-02-02'",
    ),
    "column ranges": Case("column_ranges", "range", "BIGINT)", "x < 1000 OR x > 2090000"),
    "minmax": Case(
        "skip_indexes",
        f"{URL} (10000000 + range)",
        "VARCHAR, INDEX i x TYPE minmax) ENGINE = MergeTree ORDER BY id",
        "x LIKE 'https://example.org/page/10123%'",
    ),
    "set": Case(
        "skip_indexes",
        "CASE WHEN range % 500000 = 7 THEN 404 ELSE 200 + range % 2 * 300 END",
        "INTEGER, INDEX i x TYPE set(10)) ENGINE = MergeTree ORDER BY id",
        "x = 404",
    ),
    "bloom_filter": Case(
        "skip_indexes",
        SCATTERED,
        "BIGINT, INDEX i x TYPE bloom_filter(0.01)) ENGINE = MergeTree ORDER BY id",
        f"x = {123456 * 2654435761 % 1000000007}",
    ),
}


class Indexes:
    param_names = ("case", "index")
    params = (list(CASES), ["on", "off"])
    timeout = 120

    def setup(self, name, index):
        case = CASES[name]
        self.con = olap.connect(config={"threads": 1})
        self.con.execute(f"CREATE TABLE t (id BIGINT, x {case.definition}")
        self.con.execute(f"INSERT INTO t SELECT range, {case.value} FROM range({ROWS})")
        self.con.execute("OPTIMIZE TABLE t FINAL")  # or a merge might run beside the query
        # The column ranges would stand in for some of the other indexes.
        disabled = {"column_ranges"} - {case.rule} | ({case.rule} if index == "off" else set())
        self.con.execute(f"SET disabled_optimizers = '{','.join(disabled)}'")
        self.query = f"SELECT sum(id) FROM t WHERE {case.where}"
        self.con.execute(self.query)

    def teardown(self, name, index):
        self.con.close()

    def time_filter(self, name, index):
        self.con.execute(self.query).fetchall()

    def track_granules(self, name, index):
        plan = self.con.execute(f"EXPLAIN {self.query}").fetchone()[1]
        if kept := re.findall(r"(\d+)/\d+ granules", plan):
            return int(kept[-1])
        return self.con.execute("SELECT sum(marks) FROM system.parts WHERE active").fetchone()[0]

    track_granules.unit = "granules"
