"""Estimates for the join planner, from the ranges and HyperLogLog sketches that parts keep."""

import math
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from olap.formats.estimates import within_range
from olap.plan.table import ColumnEstimate
from olap.storage.parts.blocks import ranked_value
from olap.storage.parts.reader import Part
from olap.storage.schema import ColumnSchema

_UNIQUE_FROM = 0.85  # of the rows; two standard errors of a sketch below all of them


def estimate(column: ColumnSchema, parts: Sequence[Part], rows: int) -> ColumnEstimate:
    sketches = tuple(filter(None, (part.sketch(column.id) for part in parts)))
    distinct = _count_distinct(sketches) if sketches else 0
    distinct += sum(part.rows for part in parts if not part.sketch(column.id))
    distinct = rows if distinct > _UNIQUE_FROM * rows else max(1, distinct)
    summaries = [part.summary(column.id) for part in parts]
    low = min((summary.low for summary in summaries), default=1)
    high = max((summary.high for summary in summaries), default=0)
    least, greatest = ranked_value(low, column.type), ranked_value(high, column.type)
    if least is None or greatest is None or low > high or not math.isfinite(greatest - least):
        return ColumnEstimate(distinct)
    return within_range(distinct, least, greatest)


def unite(sketches: Sequence[bytes]) -> bytes:
    registers = np.frombuffer(b"".join(sketches), np.uint8).reshape(len(sketches), -1)
    return bytes(registers.max(axis=0).tobytes())


@lru_cache(maxsize=256)
def _count_distinct(sketches: tuple[bytes, ...]) -> float:
    sketch = unite(sketches)
    size, empty = len(sketch), sketch.count(0)
    harmonic = float(np.exp2(-np.frombuffer(sketch, np.uint8).astype(float)).sum())
    estimate = 0.7213 / (1 + 1.079 / size) * size * size / harmonic
    # While some registers are empty, their number tells more.
    return size * math.log(size / empty) if empty and estimate < 2.5 * size else estimate
