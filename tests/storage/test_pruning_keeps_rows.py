"""Pruning never drops a granule with a matching row: random filters, on values at every edge.

Each table has the same rows as an Arrow table, which has no index and so gives the right answer.
"""

import random
import re
from itertools import product

import pytest

import olap
from olap.types import INTEGER_RANGES

ROWS = 90
FILTERS = 40

_MOMENTS = [
    *("-infinity", "infinity", "1700-03-01", "1969-12-31 23:59:59", "1969-12-31 23:59:59.9999996"),
    *("1970-01-01", "2020-12-31 23:59:59.5", "2021-01-03 12:00", "2021-01-04", "2024-01-30 12:00"),
    *("2024-01-31 06:00", "2024-02-29 13:45:56.789", "2024-04-01", "2024-12-30", "2025-01-01"),
]
_FLOATS = ["-inf", "-3e38", "-1.5", "-0.0", "0.0", "1e-45", "0.1", "2.5", "3e38", "inf", "nan"]
_TEXTS = [
    *("", "a", "a%", "a_b", "ab", "abc", "b", "é", "éa", "\U0010ffff", "\U0010ffffz", "shared p"),
    *("shared prefix", "shared prefix 1", "shared prefix 10", "shared prefix 2"),
]
VALUES = {
    **{
        kind.value: [n for n in (low, low + 1, -11, -1, 0, 1, 2, 10, high - 1, high) if n >= low]
        for kind, (low, high) in INTEGER_RANGES.items()
    },
    "HUGEINT": [1 - 10**38, -(2**64), -(2**63), 1 - 2**63, -1, 0, 2**63 - 1, 2**63, 10**38 - 1],
    "BOOLEAN": ["true", "false"],
    "DECIMAL(4,2)": ["-99.99", "-2.5", "-0.5", "-0.49", "0", "0.1", "0.5", "1.49", "2.5", "99.99"],
    "DECIMAL(30,3)": ["-" + "9" * 27, "-1e20", "-0.5", "0", "0.001", "2.5", "1e20", "9" * 27],
    "FLOAT": [*_FLOATS, "-nan"],
    "DOUBLE": [*_FLOATS, "-nan", "5e-324", "1.7e308"],
    "VARCHAR": _TEXTS,
    "BLOB": ["", r"\x00", r"\x00\x00", "a", r"a\x00", r"\xFF", r"\xFF" * 8, r"\xFF" * 9],
    "DATE": [*_MOMENTS, "0001-01-01", "0044-03-15 (BC)", "200000-01-01"],
    "TIME": ["00:00", "00:00:00.000001", "12:00", "23:59:59.999999"],
    **dict.fromkeys(["TIMESTAMP_S", "TIMESTAMP_MS", "TIMESTAMP_NS", "TIMESTAMPTZ"], _MOMENTS),
    "TIMESTAMP": [*_MOMENTS, "0044-03-15 (BC)", "200000-01-01"],
    "INTERVAL": ["-1 day", "0 days", "30 days", "1 month", "24 hours", "1 day"],
    "INTEGER[]": ["[]", "[1]", "[1, NULL]", "[2]"],
}

_OF_NUMBERS = [
    *("{} + 1", "{} - 2", "3 - {}", "-{}", "{} * 3", "{} * -1", "{} * 0.5", "{} // 2", "{} % 3"),
    *("{}::DOUBLE", "{}::FLOAT", "{}::HUGEINT", "{}::DECIMAL(38,1)", "TRY_CAST({} AS TINYINT)"),
    *("{}::HUGEINT + 1", "3 - {}::HUGEINT", "{}::HUGEINT * 2", "{}::VARCHAR", "{}::BOOLEAN"),
    *("coalesce({}, 1)", "coalesce({}, -11) + 1"),
]
_UNITS = ["year", "quarter", "month", "week", "day", "hour", "second", "millisecond", "decade"]
_OF_MOMENTS = [
    *("year({})", "isoyear({})", "epoch({})", "month({})", "{}::DATE", "{}::DATE + 3"),
    *("{}::TIMESTAMP", "{}::TIMESTAMP_S", "{}::TIMESTAMPTZ", "TRY_CAST({} AS TIMESTAMP_NS)"),
    *("toYYYYMM({})", "toYYYYMMDD({})", "toUnixTimestamp({})", "toRelativeDayNum({})"),
    *("toStartOfWeek({})", "toStartOfWeek({}, 1)", "toStartOfFiveMinutes({})", "addHours({}, 1)"),
    *("time_bucket(INTERVAL 50 HOUR, {})", "toStartOfInterval({}, INTERVAL 5 HOUR)"),
    *("timezone('Pacific/Kiritimati', {})", "timezone('America/Los_Angeles', {})::DATE"),
    *("{} + INTERVAL 1 MONTH", "{} - INTERVAL 36 HOUR", "year({} + INTERVAL 2 DAY) - 1"),
    *(f"date_trunc('{unit}', {{}})" for unit in _UNITS),
]
_OF_TEXTS = ["left({}, 1)", "left({}, 13)", "left({}, -1)", "substring({}, 1, 2)", "upper({})"]

LAYOUTS = [
    "ORDER BY (x, k)",
    "ORDER BY (k, x)",
    "PARTITION BY x ORDER BY k",
    ", INDEX i x TYPE minmax GRANULARITY 2",
    ", INDEX i x TYPE set(4) GRANULARITY 2, INDEX j k TYPE set(2)",
    ", INDEX i x TYPE bloom_filter(0.01), INDEX j k TYPE bloom_filter GRANULARITY 3",
]


def functions_of(type_):
    if type_.startswith(("DATE", "TIMESTAMP")):
        return _OF_MOMENTS
    if type_ == "VARCHAR":
        return _OF_TEXTS
    return [] if type_ in ("BOOLEAN", "BLOB", "TIME", "INTERVAL", "INTEGER[]") else _OF_NUMBERS


class Filters:
    def __init__(self, type_, seed):
        self.type, self.draw = type_, random.Random(f"{type_} {seed}")

    def value(self):
        if self.draw.random() < 0.08:
            return f"NULL::{self.type}"
        return f"'{self.draw.choice(VALUES[self.type])}'::{self.type}"

    def test(self):
        draw = self.draw
        if draw.random() < 0.2:
            return draw.choice(["k = 1", "k >= 2", "k IS NULL", "k + id > 40"])
        if self.type == "VARCHAR" and draw.random() < 0.4:
            start = draw.choice(_TEXTS)[: draw.randrange(16)]
            pattern = start + draw.choice(["%", "%%", "", "_", "%1"])
            forms = ["x LIKE '{}'", "x LIKE '{}' ESCAPE 'a'", "starts_with(x, '{}')"]
            return draw.choice(forms).format(draw.choice([pattern, start]))
        f = draw.choice([*functions_of(self.type), "{}"]) if draw.random() < 0.6 else "{}"
        subject, one, other = (f"({f.format(each)})" for each in ("x", self.value(), self.value()))
        operator = draw.choice(["=", "=", "<>", "<", "<=", ">", ">=", "IS DISTINCT FROM"])
        return draw.choice(
            [
                *[f"{subject} {operator} {one}"] * 4,
                f"{one} {operator} {subject}",
                f"{subject} IN ({one}, {other})",
                f"{subject} BETWEEN {one} AND {other}",
                f"{subject} IS NULL",
                f"(k, {subject}) IN ((1, {one}), (NULL, {other}), (2, {other}))",
            ]
        )

    def filter(self, depth=2):
        if not depth or self.draw.random() < 0.55:
            return self.test()
        form = self.draw.choice(["({}) AND ({})", "({}) OR ({})", "NOT ({})"])
        return form.format(self.filter(depth - 1), self.filter(depth - 1))


def fill(con, filters):
    """Short runs of one value, so that even unsorted granules differ from one another."""
    rows = []
    while len(rows) < ROWS:
        value, k = filters.value(), filters.draw.choice([0, 1, 2, 5, "NULL"])
        rows += [f"({len(rows) + n}, {k}, {value})" for n in range(filters.draw.randint(1, 3))]
    con.execute(f"CREATE TABLE source (id INTEGER, k INTEGER, x {filters.type})")
    con.execute(f"INSERT INTO source VALUES {', '.join(rows)}")
    con.register("unindexed", con.execute("FROM source").to_arrow_table())
    con.execute(f"CREATE VIEW plain AS SELECT id, k, x::{filters.type} AS x FROM unindexed")
    for number, layout in enumerate(LAYOUTS):
        indexes, keys = (layout, "ORDER BY id") if layout.startswith(",") else ("", layout)
        if filters.type in ("FLOAT", "DOUBLE", "INTERVAL", "INTEGER[]"):
            keys = keys.replace("PARTITION BY x", "PARTITION BY x IS NULL")
        if filters.type == "INTEGER[]":
            indexes = ""
        con.execute(
            f"CREATE TABLE t{number} (id INTEGER, k INTEGER, x {filters.type}{indexes})"
            f" ENGINE = MergeTree {keys} SETTINGS index_granularity = 3"
        )
        con.execute(f"INSERT INTO t{number} FROM source WHERE id < 70")
        con.execute(f"INSERT INTO t{number} FROM source WHERE id >= 70")


def check(con, type_, seed):
    filters = Filters(type_, seed)
    fill(con, filters)
    narrowed = 0
    for _ in range(FILTERS):
        where = filters.filter()
        try:
            expected = con.execute(f"SELECT id FROM plain WHERE {where}").fetchall()
        except (olap.DataError, olap.ProgrammingError):
            continue  # an overflow, or a function that this type does not have
        for number in filters.draw.sample(range(len(LAYOUTS)), 3):
            query = f"SELECT id FROM t{number} WHERE {where}"
            assert sorted(con.execute(query).fetchall()) == expected, (LAYOUTS[number], where)
        plan = con.execute(f"EXPLAIN {query}").fetchone()[1]
        narrowed += any(kept != had for kept, had in re.findall(r"(\d+)/(\d+) granules", plan))
    assert narrowed >= 3, "so few scans were narrowed that this tests nothing"
    for aggregate, table in product(["min(x)", "max(x)", "count(x)"], ["t0", "t2"]):
        query = f"SELECT (SELECT {aggregate} FROM {table}) = (SELECT {aggregate} FROM plain)"
        assert con.execute(query).fetchall() == [(True,)], query


@pytest.mark.parametrize("type_", VALUES)
def test_pruning_keeps_every_matching_row(con, type_):
    check(con, type_, seed=0)
