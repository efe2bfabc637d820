"""Upserts in batches, with keys of 32 characters, into a table far larger than `memory_limit`.

`OLAP_UPSERT_ROWS` sets the size. Run as a script, this prints the figures for each order.
"""

import os
import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import olap

ROWS = int(os.environ.get("OLAP_UPSERT_ROWS", "20_000_000"))
BATCH_ROWS = 500_000
REPEATED_ROWS = 50_000  # at the start of each batch, which update the end of the one before
MEMORY_LIMIT = 200_000_000
KEYS = {"ordered": "lpad(i::VARCHAR, 32, '0')", "random": "md5(i::VARCHAR)"}


def peak_rss():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024


def upsert_all(order):
    """The seconds of each batch, and the most bytes that the process grew by."""
    seconds, new_rows = [], BATCH_ROWS - REPEATED_ROWS
    starts, before = range(0, ROWS // BATCH_ROWS * new_rows, new_rows), peak_rss()
    with (
        tempfile.TemporaryDirectory() as folder,
        olap.connect(folder, config={"memory_limit": f"{MEMORY_LIMIT}B"}) as con,
    ):
        con.execute("CREATE TABLE t (key VARCHAR PRIMARY KEY, seen BIGINT, amount DOUBLE)")
        for start in starts:
            began = time.perf_counter()
            con.execute(
                f"""INSERT INTO t SELECT {KEYS[order]}, 1, i / 4
                FROM range({start}, {start + BATCH_ROWS}) r(i)
                ON CONFLICT DO UPDATE SET seen = seen + 1, amount = excluded.amount"""
            )
            seconds.append(time.perf_counter() - began)
        totals = con.execute("SELECT count(*), sum(seen) FROM t").fetchall()
    assert totals == [(starts[-1] + BATCH_ROWS, len(starts) * BATCH_ROWS)]
    return seconds, peak_rss() - before


def measure(order):
    """In a process of its own, so that the peak is this run's."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        seconds, grown = pool.submit(upsert_all, order).result()
    return {
        "first batch, s": seconds[0],
        "last batch, s": seconds[-1],
        "last / first": seconds[-1] / seconds[0],
        "slowest batch, s": max(seconds),
        "all batches, s": sum(seconds),
        "peak RSS / limit": grown / MEMORY_LIMIT,
    }


class Upserts:
    params = (list(KEYS),)
    param_names = ("order",)
    timeout = 1800

    def setup_cache(self):
        return {order: measure(order) for order in KEYS}

    def track_first_batch(self, figures, order):
        return figures[order]["first batch, s"]

    def track_last_batch(self, figures, order):
        return figures[order]["last batch, s"]

    def track_last_over_first(self, figures, order):
        return figures[order]["last / first"]

    def track_peak_rss_over_limit(self, figures, order):
        return figures[order]["peak RSS / limit"]

    track_first_batch.unit = track_last_batch.unit = "seconds"
    track_last_over_first.unit = track_peak_rss_over_limit.unit = "ratio"


if __name__ == "__main__":
    for name in KEYS:
        print(f"{name}:", "; ".join(f"{what}: {x:.2f}" for what, x in measure(name).items()))
