"""64 clients insert and query through `olap serve`, while another process loads the same folder.

Each client sends its next request as soon as it has an answer. Run as a script, with the seconds
as its argument, this prints the figures. It fails on any error, and on any lost row.
"""

import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import olap

CLIENTS, PROCESSES = 64, 4
INSERTED_ROWS, LOADED_ROWS = 100, 10_000
LOAD_PAUSE = 0.25  # seconds
MEMORY_LIMIT = "256MB"  # the block cache grows with the table, up to this
LOADER = CLIENTS
TABLE = """CREATE TABLE events (client UInt8, n UInt32, kind LowCardinality(String), amount UInt32)
    ENGINE = MergeTree ORDER BY (client, n)"""
REPORT = "SELECT kind, count(), sum(amount) FROM events WHERE client < 8 GROUP BY kind"


@contextmanager
def connected(client, ports):
    """Functions that query and insert. Every other client uses HTTP."""
    if client % 2:
        import clickhouse_connect
        import urllib3

        http = clickhouse_connect.get_client(
            host="127.0.0.1", port=ports["http"], pool_mgr=urllib3.PoolManager()
        )
        context = http.create_insert_context("events")
        yield lambda sql: http.query(sql).result_rows, partial(http.insert, None, context=context)
        http.close()
    else:
        import clickhouse_driver

        with clickhouse_driver.Client("127.0.0.1", ports["tcp"]) as tcp:
            yield tcp.execute, partial(tcp.execute, "INSERT INTO events VALUES")


def run_client(ports, start, seconds, client):
    """The rows that it inserted, and the seconds of its requests by their kind."""
    choices, inserted, latencies = random.Random(client), 0, defaultdict(list)
    with connected(client, ports) as (query, insert):
        time.sleep(max(0, start - time.time()))
        while time.time() < start + seconds:
            kind = choices.choice(["insert", "look-up", "look-up", "report"])
            numbers = range(inserted, inserted + INSERTED_ROWS * (kind == "insert"))
            rows = [(client, n, f"kind {n % 10}", n % 1000) for n in numbers]
            began = time.perf_counter()
            if kind == "insert":
                insert(rows)
                inserted += len(rows)
            elif kind == "look-up":
                seen = query(f"SELECT count() FROM events WHERE client = {client}")
                assert seen == [(inserted,)], (client, seen, inserted)
            else:
                query(REPORT)
            latencies[kind].append(time.perf_counter() - began)
    return inserted, latencies


def run_clients(ports, start, seconds, clients):
    with ThreadPoolExecutor(len(clients)) as threads:
        results = threads.map(partial(run_client, ports, start, seconds), clients)
        return dict(zip(clients, results, strict=True))


def load(folder, start, seconds):
    loaded = 0
    with olap.connect(folder, dialect="clickhouse") as con:
        time.sleep(max(0, start - time.time()))
        while time.time() < start + seconds:
            con.execute(f"""INSERT INTO events SELECT {LOADER}, number, 'loaded', number % 1000
                FROM numbers({loaded}, {LOADED_ROWS})""")
            loaded += LOADED_ROWS
            time.sleep(LOAD_PAUSE)
    return loaded


@contextmanager
def serving(folder):
    """The server's process id, and its ports."""
    options = f"--http-port 0 --tcp-port 0 --limit memory_bytes={MEMORY_LIMIT}".split()
    command = [sys.executable, "-m", "olap", "serve", folder, *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            lines = [server.stdout.readline() for _ in range(2)]
            yield server.pid, {line.split()[0]: int(line.rpartition(":")[2]) for line in lines}
        finally:
            server.terminate()
    assert server.returncode == 0


def resident_megabytes(process):
    status = Path(f"/proc/{process}/status").read_text()
    return int(status.partition("VmRSS:")[2].split()[0]) / 1000


def measure(seconds):
    """The latencies by kind, the rows in the end, and the server's memory, ten times a second."""
    with tempfile.TemporaryDirectory() as folder:
        with olap.connect(folder, dialect="clickhouse") as con:
            con.execute(TABLE)
        with (
            serving(folder) as (server, ports),
            ProcessPoolExecutor(PROCESSES + 1, get_context("spawn")) as pool,
        ):
            start, share = time.time() + 6, CLIENTS // PROCESSES  # once all have connected
            loading = pool.submit(load, folder, start, seconds)
            groups = [
                pool.submit(run_clients, ports, start, seconds, range(first, first + share))
                for first in range(0, CLIENTS, share)
            ]
            time.sleep(start - time.time())
            memory = []
            while time.time() < start + seconds:
                memory.append(resident_megabytes(server))
                time.sleep(0.1)
            results = {client: each for group in groups for client, each in group.result().items()}
            expected = {client: rows for client, (rows, _) in results.items() if rows}
            expected[LOADER] = loading.result()
        with olap.connect(folder, dialect="clickhouse") as con:
            stored = con.execute("SELECT client, count(), uniqExact(n) FROM events GROUP BY client")
            assert set(stored) == {(client, rows, rows) for client, rows in expected.items()}
    latencies = defaultdict(list)
    for client, (_, own) in results.items():
        for kind, each in own.items():
            for group in (kind, "all", "http" if client % 2 else "tcp"):
                latencies[group] += each
    return latencies, sum(expected.values()), memory


def percentile_ms(latencies, percent):
    return 1000 * statistics.quantiles(latencies, n=100)[percent - 1]


class ManyClients:
    timeout = 300
    unit = "milliseconds"

    def setup_cache(self):
        return dict(measure(60)[0])

    def track_median(self, latencies):
        return percentile_ms(latencies["all"], 50)

    def track_99th_percentile(self, latencies):
        return percentile_ms(latencies["all"], 99)


if __name__ == "__main__":
    latencies, rows, memory = measure(float(sys.argv[1]) if sys.argv[1:] else 60)
    for kind, each in sorted(latencies.items()):
        median, tail = percentile_ms(each, 50), percentile_ms(each, 99)
        print(f"{kind:8} {len(each):6} requests, median {median:.0f} ms, 99% {tail:.0f} ms")
    sixths = [memory[len(memory) * n // 6 : len(memory) * (n + 1) // 6] for n in range(6)]
    print(f"{rows:,} rows, none lost")
    print("server's MB in each sixth:", *[f"{statistics.median(each):.0f}" for each in sixths])
