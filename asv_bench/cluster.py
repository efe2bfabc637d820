"""What a query on a cluster costs beyond its work: rounds of tasks, and rows that change hosts.

Run as a script, this prints the bytes that a grouping and a join move over 1, 2 and 4 shards, and
the times behind the model in docs/cluster-queries.md.
"""

import re
import statistics
import time
from contextlib import contextmanager

import olap

ROWS = 4_000_000
GROUPING = "SELECT k % {groups} AS g, count(*), sum(v) FROM events WHERE v < {rows} GROUP BY g"
QUERIES = {
    "one round": "SELECT count(*) FROM small WHERE v > 0",
    "two rounds": "SELECT count(*) FROM small a JOIN small b ON a.v = b.v",
    "co-located join": "SELECT sum(a.v - b.v) FROM events a JOIN events b ON a.k = b.k",
    "shuffled join": "SELECT sum(a.k - b.k) FROM events a JOIN events b ON a.v = b.v",
    "all rows": "SELECT * FROM events",
}


@contextmanager
def loaded(shards):
    from distributed import Client, LocalCluster

    with (
        LocalCluster(
            n_workers=shards,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0", "dashboard": False},
        ) as cluster,
        Client(cluster) as client,
        olap.connect(cluster=client) as con,
    ):
        for name, rows in ("events", ROWS), ("small", 1000):
            columns = "(k BIGINT, v BIGINT)"
            con.execute(f"CREATE TABLE {name}_own ON CLUSTER default {columns}")
            engine = f"Distributed(default, main, {name}_own, k // 7)"
            con.execute(f"CREATE TABLE {name} {columns} ENGINE = {engine}")
            con.execute(f"INSERT INTO {name} SELECT i, i * 7919 % {rows} FROM range({rows}) t(i)")
        yield con


def moved(con, query):
    ((_, text),) = con.execute(f"EXPLAIN ANALYZE {query}").fetchall()
    return re.search("Moved (.*)", text)[1]


def seconds(con, query):
    times = []
    for _ in range(7):
        start = time.perf_counter()
        con.sql(query).to_arrow_table()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


class TwoShards:
    params = (tuple(QUERIES),)
    param_names = ("query",)

    def setup(self, name):
        self.cluster = loaded(2)
        self.con = self.cluster.__enter__()

    def teardown(self, name):
        self.cluster.__exit__(None, None, None)

    def time_query(self, name):
        self.con.sql(QUERIES[name]).to_arrow_table()


def main():
    for shards in 1, 2, 4:
        with loaded(shards) as con:
            print(f"{shards} shards")
            for groups, rows in (101, ROWS // 10), (101, ROWS), (10_007, ROWS):
                query = GROUPING.format(groups=groups, rows=rows)
                print(f"  {groups:,} groups of {rows:,} rows: {moved(con, query)}")
            for name, query in QUERIES.items():
                print(f"  {name}: {moved(con, query)}, {1000 * seconds(con, query):,.0f} ms")


if __name__ == "__main__":
    main()
