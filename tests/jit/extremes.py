"""Values at the ends of each type, and a way to run a query both compiled and interpreted."""

import math
import random
import re

import pyarrow as pa

import olap

INTEGER_BITS = {
    "TINYINT": 8,
    "SMALLINT": 16,
    "INTEGER": 32,
    "BIGINT": 64,
    "HUGEINT": 128,
    "UTINYINT": 8,
    "USMALLINT": 16,
    "UINTEGER": 32,
    "UBIGINT": 64,
}
DECIMALS = {"DECIMAL(9,2)": (9, 2), "DECIMAL(18,4)": (18, 4), "DECIMAL(38,6)": (38, 6)}
FLOATS = ["FLOAT", "DOUBLE"]
NUMBERS = [*INTEGER_BITS, *DECIMALS, *FLOATS]
# Where some type, or the square of its values, ends.
EDGES = [2**7, 2**8, 2**15, 2**16, 46_341, 2**31, 2**32, 3_037_000_500, 2**53, 2**63, 2**64]


def extremes(type_: str) -> list[str | None]:
    """As text, the tame ones first."""
    if type_ == "BOOLEAN":
        return [None, "true", "false"]
    if type_ in FLOATS:
        tame = [0.0, -0.0, 1.0, -1.5, 2.5, 0.49999999999999994, 0.125, -0.005, 1e-40]
        ends = [sign * edge + by for edge in EDGES[::2] for sign in (1, -1) for by in (-0.5, 0)]
        largest = 3e38 if type_ == "FLOAT" else 1e308
        return [None, *map(str, [*tame, *ends, 2**52 + 1, largest, math.inf, -math.inf, math.nan])]
    if type_ in DECIMALS:
        digits, scale = DECIMALS[type_]
        low, high = 1 - 10**digits, 10**digits - 1
    else:
        bits, scale = INTEGER_BITS[type_], 0
        low = 0 if type_.startswith("U") else -(2 ** (bits - 1))
        high = low + 2**bits - 1
    ends = [each for edge in EDGES for each in (edge - 1, edge, -edge, -edge - 1)]
    numbers = dict.fromkeys([0, 1, 2, -1, 7, -5, 63, *ends, low, low + 1, high - 1, high])
    return [None, *(f"{each}e-{scale}" for each in numbers if low <= each <= high)]


def literal(text: str | None, type_: str) -> str:
    return f"NULL::{type_}" if text is None else f"'{text}'::{type_}"


def create(con: "olap.Connection", name: str, columns: dict[str, tuple[str, list]]) -> None:
    """A table of `id` and these columns, each of which is given as a type and texts."""
    texts = {column: pa.array(values, pa.string()) for column, (_, values) in columns.items()}
    con.register("texts", pa.table({"id": range(len(next(iter(texts.values())))), **texts}))
    casts = ", ".join(f"{column}::{type_} AS {column}" for column, (type_, _) in columns.items())
    con.execute(f"CREATE OR REPLACE TABLE {name} AS SELECT id, {casts} FROM texts")


def sample(chance: random.Random, type_: str, rows: int, wild: float) -> list[str | None]:
    """About the share `wild` of the values are drawn from all extremes, and the others are tame."""
    values = extremes(type_)
    return [chance.choice(values if chance.random() < wild else values[:7]) for _ in range(rows)]


def outcome(con: "olap.Connection", sql: str, mode: str) -> list[str]:
    """By `repr`, which tells -0.0 from 0.0 and takes NaN for itself."""
    con.execute(f"SET jit = '{mode}'")
    try:
        return [repr(row) for row in con.execute(sql).fetchall()]
    except olap.DataError as error:
        return [str(error)]


def assert_same(con: "olap.Connection", sql: str) -> list[str]:
    expected = outcome(con, sql, "off")
    assert outcome(con, sql, "always") == expected, sql
    return expected


def compiled_sites(con: "olap.Connection", sql: str) -> dict[str, tuple[int, int]]:
    """What EXPLAIN ANALYZE says was compiled, with the rows that each did and declined."""
    ((_, text),) = con.execute(f"EXPLAIN ANALYZE {sql}").fetchall()
    lines = text.partition("\nCompiled\n")[2].replace(",", "")
    found = re.findall(r"  (.*)  \((\d+) rows(?: (\d+) declined)?\)", lines)
    return {label: (int(rows), int(declined or 0)) for label, rows, declined in found}
