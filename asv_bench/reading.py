"""Each way in which a scan of a stored table saves work, on against off."""

import re

ROWS = 4_000_000

# A query, and the rule without which it does the work.
CASES = {
    "prewhere": ("SELECT * FROM t WHERE scattered % 1000003 = 7", "filter_pushdown"),
    "read in order": ("SELECT * FROM t ORDER BY id DESC LIMIT 10", "read_in_order"),
    "aggregate in order": (
        "SELECT id, sum(scattered) AS s FROM t GROUP BY id HAVING s < 0",
        "aggregate_in_order",
    ),
}


class Reading:
    param_names = ("case", "rule")
    params = (list(CASES), ["on", "off"])
    timeout = 120

    def setup(self, case, rule):
        import olap  # not at the top, where it would fix the kernels' instruction set

        self.query, name = CASES[case]
        self.con = olap.connect()
        self.con.execute(f"""
            CREATE TABLE t ENGINE = MergeTree ORDER BY id AS
            SELECT i // 2 * 1000 AS id, i * 2654435761 % 4294967291 AS scattered,
                   i % 977 AS amount, 'note number ' || i AS note
            FROM range({ROWS}) r(i)""")
        if rule == "off":
            self.con.execute(f"SET disabled_optimizers = '{name}'")
        self.time_query()

    def time_query(self, *_):
        self.con.sql(self.query).to_arrow_table()

    def track_blocks_read(self, *_):
        return self.analyzed(r"read ([\d,]+) blocks")

    def track_granules_read(self, *_):
        return self.analyzed(r"blocks of ([\d,]+) granules")

    track_blocks_read.unit = "blocks"
    track_granules_read.unit = "granules"

    def analyzed(self, pattern):
        text = self.con.execute(f"EXPLAIN ANALYZE {self.query}").fetchone()[1]
        return int(re.search(pattern, text)[1].replace(",", ""))
