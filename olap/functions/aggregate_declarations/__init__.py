"""The aggregate functions: their types, and the accumulators that compute them.

Stored states carry a function's name, so a name may gain aliases but never change.
"""

from olap.functions.aggregate_declarations import (
    frequencies,
    internal,
    picks,
    quantiles,
    statistics,
    totals,
)
from olap.functions.aggregate_declarations.declaring import AGGREGATES

__all__ = ["AGGREGATES", "frequencies", "internal", "picks", "quantiles", "statistics", "totals"]
