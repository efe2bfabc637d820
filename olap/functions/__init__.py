"""Scalar functions, casts and aggregates: their types, and the kernels that compute them.

A module of declarations is imported when one of its names is first looked up: see `declared.py`.
"""

from olap.functions.behaviour import can_fail, implement, is_volatile, may_be_null, propagates_nulls
from olap.functions.registry import FUNCTIONS
from olap.functions.surroundings import constant
from olap.late import on_first_use

with on_first_use():
    from olap.functions.aggregates import (
        aggregate_expression,
        bind_aggregate,
        empty_value,
        is_aggregate,
        state_type,
    )
    from olap.functions.coercion import (
        cast_to,
        common_type,
        explicit_cast,
        implicit_cost,
        operand,
        union_type,
    )
    from olap.functions.comparison import bind_in
    from olap.functions.higher_order import bind_higher_order, is_higher_order
    from olap.functions.nested.structs import bind_field, bind_struct
    from olap.functions.resolution import bind_call, bind_named_call, suggestion
    from olap.functions.spoken import bind_written_call, own_spelling
    from olap.functions.windows import bind_window, is_window_function

__all__ = [
    "aggregate_expression",
    "bind_aggregate",
    "bind_call",
    "bind_field",
    "bind_higher_order",
    "bind_in",
    "bind_named_call",
    "bind_struct",
    "bind_window",
    "bind_written_call",
    "can_fail",
    "cast_to",
    "common_type",
    "constant",
    "empty_value",
    "explicit_cast",
    "implement",
    "implicit_cost",
    "is_aggregate",
    "is_higher_order",
    "is_scalar",
    "is_volatile",
    "is_window_function",
    "may_be_null",
    "operand",
    "own_spelling",
    "propagates_nulls",
    "state_type",
    "suggestion",
    "union_type",
]


def is_scalar(name: str) -> bool:
    return name in FUNCTIONS or own_spelling(name) in FUNCTIONS
