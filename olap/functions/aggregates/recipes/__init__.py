"""ClickHouse's aggregates, each written in terms of a declared one.

The types of stored states carry a recipe's name, and their bytes are those of the aggregate that
it chooses. So neither may change.
"""

from olap.functions.aggregates.recipes import (
    collecting,
    counting,
    events,
    maps,
    picking,
    quantiles,
    statistics,
    unsupported,
)
from olap.functions.aggregates.reductions import RECIPES

__all__ = [
    "RECIPES",
    "collecting",
    "counting",
    "events",
    "maps",
    "picking",
    "quantiles",
    "statistics",
    "unsupported",
]
