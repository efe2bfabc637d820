"""Run a scalar expression over columns of Python values, and values worth running it on."""

import random
from collections.abc import Sequence
from typing import Any

import pyarrow as pa

import olap
from olap.types import INTEGER_RANGES

RANGES = {kind.value: span for kind, span in INTEGER_RANGES.items()}

_ARROW_TYPES = {
    "BOOLEAN": pa.bool_(),
    "TINYINT": pa.int8(),
    "SMALLINT": pa.int16(),
    "INTEGER": pa.int32(),
    "BIGINT": pa.int64(),
    "UTINYINT": pa.uint8(),
    "USMALLINT": pa.uint16(),
    "UINTEGER": pa.uint32(),
    "UBIGINT": pa.uint64(),
    "FLOAT": pa.float32(),
    "DOUBLE": pa.float64(),
    "VARCHAR": pa.string(),
    "BLOB": pa.binary(),
    "DATE": pa.date32(),
    "TIME": pa.time64("us"),
    "TIMESTAMP": pa.timestamp("us"),
    "INTERVAL": pa.month_day_nano_interval(),
}


def compute(expression: str, **columns: tuple[str, Sequence[Any]] | pa.Array) -> list[Any]:
    """A column is an array, or a SQL type and values. A type that Arrow lacks is read from text."""
    arrays, selected = {}, []
    for name, column in columns.items():
        if isinstance(column, pa.Array):
            arrays[name] = column
            selected.append(name)
            continue
        type_, values = column
        if type_ not in _ARROW_TYPES:
            values = [None if value is None else str(value) for value in values]
        arrays[name] = pa.array(values, _ARROW_TYPES.get(type_, pa.string()))
        selected.append(f"{name}::{type_} AS {name}")
    with olap.connect() as con:
        con.register("t", pa.table(arrays))
        rows = con.sql(f"SELECT {expression} FROM (SELECT {', '.join(selected)} FROM t)").fetchall()
    return [value for (value,) in rows]


def integers(type_: str) -> list[int]:
    """The edges of an integer type, and values of every size between them."""
    low, high = RANGES[type_]
    generator = random.Random(type_)
    root = int(high**0.5)
    edges = [low, low + 1, -root - 1, -2, -1, 0, 1, 2, 7, root, root + 1, high // 2, high - 1, high]
    spread = [generator.randint(low, high) >> shift for shift in range(0, high.bit_length(), 7)]
    return sorted({value for value in edges + spread if low <= value <= high})


def words(alphabet: str, longest: int, count: int) -> list[str]:
    generator = random.Random(alphabet)
    sizes = [generator.randint(0, longest) for _ in range(count)]
    return ["".join(generator.choices(alphabet, k=size)) for size in sizes]
