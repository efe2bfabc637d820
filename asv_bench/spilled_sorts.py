"""Sorts and windows over several times the memory limit, beside DuckDB, on all cores."""

import importlib
import tempfile

ROWS, MEMORY_LIMIT = 10_000_000, "200MB"

QUERIES = {
    "sort": "SELECT note AS result FROM events ORDER BY token OFFSET 1",
    "row number": "SELECT row_number() OVER (ORDER BY note) AS result FROM events",
    "running sum": """
        SELECT sum(i) OVER (PARTITION BY token % 100000 ORDER BY note) AS result FROM events""",
}


class SpilledSorts:
    param_names = ("query", "engine")
    params = (list(QUERIES), ["olap", "duckdb"])
    timeout = 300

    def setup(self, _, engine):
        self.folder = tempfile.TemporaryDirectory()
        config = {"memory_limit": MEMORY_LIMIT, "temp_directory": self.folder.name}
        # Not at the top, where it would fix the kernels' instruction set.
        self.con = importlib.import_module(engine).connect(config=config)
        self.con.execute(f"""
            CREATE VIEW events AS
            SELECT i, i * 1000003 % {ROWS} AS token, repeat(token::VARCHAR, 5) AS note
            FROM range({ROWS}) r(i)""")

    def teardown(self, *_):
        self.con.close()
        self.folder.cleanup()

    def time_query(self, query, _):
        self.con.sql(f"SELECT max(result) FROM ({QUERIES[query]})").fetchall()
