"""COPY TO in each format, compressed and partitioned."""

import tempfile

ROWS = 1_000_000

TARGETS = {
    "csv": "t.csv'",
    "csv with zstd": "t.csv.zst'",
    "json lines": "t.jsonl'",
    "parquet": "t.parquet'",
    "arrow": "t.arrow'",
    "100 partitions": "t' (FORMAT parquet, PARTITION_BY part, OVERWRITE)",
}


class Exports:
    param_names = ("case",)
    params = (list(TARGETS),)

    def setup(self, case):
        import olap  # not at the top, where it would fix the kernels' instruction set

        self.folder = tempfile.TemporaryDirectory()
        self.copy = f"COPY t TO '{self.folder.name}/{TARGETS[case]}"
        self.con = olap.connect()
        self.con.execute(f"""
            CREATE TABLE t AS
            SELECT i AS id, i % 100 AS part, i / 8 AS amount, 'note, ' || i AS note,
                   DATE '2020-01-01' + (i % 999)::INTEGER AS day
            FROM range({ROWS}) r(i)""")

    def teardown(self, *_):
        self.folder.cleanup()

    def time_copy(self, *_):
        self.con.execute(self.copy)
