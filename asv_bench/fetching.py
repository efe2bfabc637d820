"""The CPU that a large result takes the server over TCP, and what it takes embedded.

The client is `clickhouse-client`, whose own CPU is not counted. Run as a script, this prints all.
"""

import statistics
import subprocess
import tempfile
import time
from functools import partial

ROWS = 10_000_000
RUNS = 5
QUERIES = {
    "numbers and strings": "SELECT id, amount, note FROM t",
    "numbers": "SELECT id, amount FROM t",
    "strings": "SELECT note FROM t",
    "low cardinality": "SELECT id, shop FROM t",
}


class Fetching:
    param_names = ("query",)
    params = (list(QUERIES),)
    timeout = 300

    def setup(self, *_):
        import olap  # not at the top, where it would fix the kernels' instruction set
        from olap.server.service import Service
        from olap.server.tcp.listener import Listener

        self.folder = tempfile.TemporaryDirectory()
        self.con = olap.connect(self.folder.name, dialect="clickhouse")
        self.con.execute(f"""
            CREATE TABLE t (id UInt64, amount Float64, note String, shop LowCardinality(String))
            ENGINE = MergeTree ORDER BY id;
            INSERT INTO t SELECT number, number / 8, concat('note, ', toString(number * 7919)),
                concat('shop ', toString(number * number % 97))
            FROM numbers({ROWS});
            OPTIMIZE TABLE t FINAL""")
        self.service = Service(self.folder.name)
        self.listener = Listener(self.service, "127.0.0.1", 0)
        self.port = self.listener.start()

    def teardown(self, *_):
        self.service.stop()
        self.listener.close()
        self.service.close()
        self.con.close()
        self.folder.cleanup()

    def track_cpu_over_embedded(self, query):
        seconds = self._cpu_seconds(QUERIES[query])
        return seconds["served"] / seconds["to a table"]

    def _cpu_seconds(self, sql):
        """The ways take turns, after one round that fills the caches."""
        ways = {
            "to a table": lambda: self.con.execute(sql).to_arrow_table(),
            "streamed": lambda: sum(map(len, self.con.sql(sql).to_arrow_reader())),
            "served": partial(self._fetch, sql, "--compression=0"),
            "served with LZ4": partial(self._fetch, sql, "--compression=1"),
        }
        seconds = {name: [] for name in ways}
        for _ in range(1 + RUNS):
            for name, way in ways.items():
                start = time.process_time()
                way()
                seconds[name].append(time.process_time() - start)
        return {name: statistics.median(each[1:]) for name, each in seconds.items()}

    def _fetch(self, sql, option):
        client = "clickhouse-client", "--host=127.0.0.1", f"--port={self.port}", option
        subprocess.run([*client, "--query", f"{sql} FORMAT Null"], check=True)


if __name__ == "__main__":
    bench = Fetching()
    bench.setup()
    for query, sql in QUERIES.items():
        figures = bench._cpu_seconds(sql)
        print(query, *(f"{name}: {1000 * each:.0f} ms" for name, each in figures.items()), sep="; ")
    bench.teardown()
