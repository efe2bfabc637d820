"""Bind calls of aggregates, and choose the accumulator for a call."""

from olap.functions.aggregates.accumulation import (
    Accumulation,
    accumulation_for,
    empty_value,
    may_give_null,
    row_values,
)
from olap.functions.aggregates.binding import (
    Modifiers,
    bind_aggregate,
    merge_states,
)
from olap.functions.aggregates.combinators import aggregate_expression, is_aggregate, state_type

__all__ = [
    "Accumulation",
    "Modifiers",
    "accumulation_for",
    "aggregate_expression",
    "bind_aggregate",
    "empty_value",
    "is_aggregate",
    "may_give_null",
    "merge_states",
    "row_values",
    "state_type",
]
