"""Seeded random tables on which each rule is compared with its absence.

Seed 0 gives no rows. Odd seeds add the extremes of each type, on which arithmetic overflows.
"""

from collections.abc import Sequence
from random import Random

import olap

_COLUMNS = """
    id INTEGER, g UTINYINT, a INTEGER, b BIGINT, d DECIMAL(9, 2), f DOUBLE, s VARCHAR, ts TIMESTAMP,
    day DATE, xs INTEGER[], fs DOUBLE[], pair STRUCT(x INTEGER, y VARCHAR)
"""
_SCHEMA = f"""
CREATE TABLE t ({_COLUMNS}, INDEX by_text s TYPE set(10))
ENGINE = MergeTree PARTITION BY g % 2 ORDER BY id SETTINGS index_granularity = 4;
CREATE TABLE u ({_COLUMNS});
CREATE TABLE many (g UTINYINT, a INTEGER, b BIGINT, d DECIMAL(9, 2), f DOUBLE);
CREATE TABLE vast (g UTINYINT, a INTEGER, b BIGINT, n BIGINT);
CREATE TABLE c (
    a INTEGER CHECK (a > 0), b INTEGER, n INTEGER CHECK (n = 1 OR n = 3), f DOUBLE CHECK (f >= 0),
    s VARCHAR CHECK (s <> 'z'), size INTEGER, twice BIGINT CHECK (twice = b::BIGINT * 2),
    CONSTRAINT below ASSUME a < b, CONSTRAINT sized ASSUME size = length(s)
)
"""
_FLOATS = ["0.0", "-0.0", "nan", "inf", "-inf", "0.1", "-2.5", "1e308", "5e-324", "3"]
_TEXTS = ["", "a", "A", "ab", "bc", "10", "9", "é%", "a text that is too long to lie inline: abc"]
_MOMENTS = ["1969-12-31 23:59:59.5", "2023-12-31 09:00:00", "2024-01-01 01:10:00"]
_MOMENTS += ["2024-01-01 01:50:00", "2024-01-30 12:00:00", "2024-01-31 06:00:00"]
_ENDS_OF_TIME = ["infinity", "-infinity", "0001-01-01 00:00:00"]


def connect_to_random_tables(seed: int) -> olap.Connection:
    """One thread, so that a row which is picked by its place is always the same."""
    random = Random(seed)
    con = olap.connect(config={"threads": 1, "vector_size": 7})
    con.execute(_SCHEMA)
    if seed:
        for table, count in (("t", 40), ("u", 15)):
            _insert(con, table, [_row(random, number, seed) for number in range(count)])
        _insert(con, "c", [_constrained_row(random, seed) for _ in range(30)])
        con.execute("INSERT INTO many SELECT g, a, b, d, f FROM t, range(260)")
        con.execute("INSERT INTO vast SELECT g, a, b, range * 40 + id FROM range(4000), t")
    return con


def _insert(con: olap.Connection, table: str, rows: list[list[object]]) -> None:
    def written(value: object) -> str:
        return "NULL" if value is None else f"'{value}'"

    values = ", ".join(f"({', '.join(map(written, row))})" for row in rows)
    con.execute(f"INSERT INTO {table} VALUES {values}")


def _row(random: Random, number: int, seed: int) -> list[object]:
    def pick(usual: Sequence[object], extremes: Sequence[object] = ()) -> object:
        if random.random() < 0.2:
            return None
        return random.choice(extremes if extremes and seed % 2 and random.random() < 0.2 else usual)

    def items(values: Sequence[object]) -> object:
        return pick([f"[{', '.join(map(str, random.choices(values, k=n)))}]" for n in range(4)])

    return [
        number,
        random.randrange(4),
        pick(range(-3, 12), [-(2**31), 2**31 - 1]),
        pick(range(-3, 4), [-(2**63), 2**63 - 1, 2**53 + 1, 2**53]),
        pick(["0", "0.01", "-1.5", "2.25"], ["9999999.99", "-9999999.99"]),
        pick(_FLOATS),
        pick(_TEXTS),
        pick(_MOMENTS, _ENDS_OF_TIME),
        pick([moment[:10] for moment in _MOMENTS], _ENDS_OF_TIME),
        items([1, 2, 3, "NULL"]),
        items([*_FLOATS[:4], "NULL"]),
        pick(["{x: 1, y: a}", "{x: NULL, y: b}", "{x: 2, y: NULL}"]),
    ]


def _constrained_row(random: Random, seed: int) -> list[object]:
    """With an odd seed any value may be NULL, which passes every constraint."""
    a, text = random.randrange(1, 5), random.choice(_TEXTS)
    b = random.choice([a + 1, a + 2, 2**31 - 1])
    row = [a, b, random.choice([1, 3]), random.choice(_FLOATS[:4]), text, len(text), 2 * b]
    return [None if seed % 2 and random.random() < 0.2 else value for value in row]
