"""Reading JSON, and a partitioned folder with and without pruning."""

import tempfile

ROWS = 1_000_000

QUERIES = {
    "json lines": "SELECT count(COLUMNS(*)) FROM '{}/t.jsonl'",
    "one json key": "SELECT sum(id) FROM '{}/t.jsonl'",
    "all partitions": "SELECT sum(id) FROM '{}/t/*/*.parquet'",
    "one partition": "SELECT sum(id) FROM '{}/t/*/*.parquet' WHERE part = 7",
}


class Files:
    param_names = ("case",)
    params = (list(QUERIES),)
    timeout = 120

    def setup(self, case):
        import olap  # not at the top, where it would fix the kernels' instruction set

        self.folder = tempfile.TemporaryDirectory()
        self.query = QUERIES[case].format(self.folder.name)
        self.con = olap.connect()
        target = (
            "t.jsonl' (FORMAT json)" if "json" in case else "t' (FORMAT parquet, PARTITION_BY part)"
        )
        self.con.execute(f"""
            COPY (SELECT i AS id, i % 100 AS part, i / 8 AS amount, 'note ' || i AS note,
                         DATE '2020-01-01' + (i % 999)::INTEGER AS day, [i, 1] AS pair
                  FROM range({ROWS}) r(i))
            TO '{self.folder.name}/{target}""")
        self.time_query()

    def teardown(self, *_):
        self.folder.cleanup()

    def time_query(self, *_):
        self.con.sql(self.query).to_arrow_table()
