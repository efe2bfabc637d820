"""The vertical merge against the horizontal one, on a wide table whose parts overlap."""

import shutil
import tempfile

import olap

PARTS = 6  # too few for the background to merge
PART_ROWS = 150_000
COLUMNS = 40
ALGORITHMS = {"horizontal": 0, "vertical": 1}


class WideMerge:
    params = (list(ALGORITHMS),)
    param_names = ("algorithm",)
    number = 1  # a table can be merged only once
    warmup_time = 0
    timeout = 300

    def setup_cache(self):
        """In a process of its own, so that loading does not count towards the peak."""
        values = ", ".join(
            f"'value ' || (i * {7919 + n} % 1000003) AS c{n}" if n % 2 else f"i * {n + 1} AS c{n}"
            for n in range(COLUMNS)
        )
        rows = f"SELECT i AS key, {values} FROM range({{}}, {PARTS * PART_ROWS}, {PARTS}) r(i)"
        for algorithm, is_vertical in ALGORITHMS.items():
            with olap.connect(algorithm) as con:
                con.execute(
                    "CREATE TABLE t ENGINE = MergeTree ORDER BY key"
                    f" SETTINGS enable_vertical_merge_algorithm = {is_vertical} AS {rows.format(0)}"
                )
                for part in range(1, PARTS):
                    con.execute(f"INSERT INTO t {rows.format(part)}")

    def setup(self, algorithm):
        self.folder = tempfile.mkdtemp()
        shutil.copytree(algorithm, self.folder, dirs_exist_ok=True)
        self.con = olap.connect(self.folder, config={"threads": 2})

    def teardown(self, algorithm):
        self.con.close()
        shutil.rmtree(self.folder)

    def time_merge(self, algorithm):
        self.con.execute("OPTIMIZE TABLE t FINAL")

    def peakmem_merge(self, algorithm):
        self.con.execute("OPTIMIZE TABLE t FINAL")
