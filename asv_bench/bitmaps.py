"""Bitmaps on two threads, beside chDB: collecting twenty million ids, and merging stored states."""

import numpy as np
import pyarrow as pa

ROWS = 20_000_000
DAYS = 40

# How many different ids there can be, for each row.
SPREADS = {"dense": 0.5, "sparse": 200}

ALGEBRA = {
    "membership": """
        SELECT count() FROM visits
        WHERE bitmapContains((SELECT users FROM days WHERE g = 0), id)""",
    "pairs": "SELECT sum(bitmapCardinality(bitmapAnd(a.users, b.users))) FROM days a, days b",
    "odd days": "SELECT groupBitmapXor(users) FROM days",
}


class Chdb:
    def __init__(self):
        try:
            from chdb.session import Session
        except ImportError as error:
            raise NotImplementedError from error  # by which asv skips a benchmark
        self.session = Session()
        self.run("SET max_threads = 2")

    def load(self, visits):
        self.run("INSERT INTO visits SELECT * FROM Python(visits)")  # it finds the local variable

    def run(self, sql):
        return self.session.query(sql, "CSV")

    def close(self):
        self.session.close()


class Olap:
    def __init__(self):
        import olap  # not at the top, where it would fix the kernels' instruction set

        self.con = olap.connect(dialect="clickhouse")
        self.run("SET threads = 2")

    def load(self, visits):
        self.con.register("frame", visits)
        self.run("INSERT INTO visits SELECT * FROM frame")

    def run(self, sql):
        return self.con.execute(sql).fetchall()

    def close(self):
        self.con.close()


ENGINES = {"olap": Olap, "chdb": Chdb}


def with_visits(engine, groups, spread):
    random = np.random.default_rng(0)
    columns = {
        "g": random.integers(0, groups, ROWS, "uint32"),
        "id": random.integers(0, int(ROWS * SPREADS[spread]), ROWS, "uint32"),
    }
    database = ENGINES[engine]()
    database.run("CREATE TABLE visits (g UInt32, id UInt32) ENGINE = MergeTree ORDER BY tuple()")
    database.load(pa.table(columns))
    return database


def with_days(engine, function):
    """Each day has a state of 5% of the ids."""
    database = with_visits(engine, DAYS, "dense")
    database.run(
        f"CREATE TABLE days (g UInt32, users AggregateFunction({function}, UInt32)) "
        "ENGINE = AggregatingMergeTree ORDER BY g"
    )
    database.run(f"INSERT INTO days SELECT g, {function}State(id) FROM visits GROUP BY g")
    return database


class Benchmark:
    timeout = 300

    def teardown(self, *_):
        self.database.close()


class GroupBitmap(Benchmark):
    param_names = ("groups", "ids", "engine")
    params = ([10, 1_000_000], list(SPREADS), list(ENGINES))

    def setup(self, groups, spread, engine):
        self.database = with_visits(engine, groups, spread)

    def time_count(self, *_):
        self.database.run("SELECT sum(n) FROM (SELECT groupBitmap(id) AS n FROM visits GROUP BY g)")


class StoredStates(Benchmark):
    param_names = ("function", "engine")
    params = (["groupBitmap", "uniqExact"], list(ENGINES))

    def setup(self, function, engine):
        self.database = with_days(engine, function)

    def time_merge(self, function, _):
        self.database.run(f"SELECT {function}Merge(users) FROM days")


class Algebra(Benchmark):
    param_names = ("query", "engine")
    params = (list(ALGEBRA), list(ENGINES))

    def setup(self, _, engine):
        self.database = with_days(engine, "groupBitmap")

    def time_query(self, query, _):
        self.database.run(ALGEBRA[query])
