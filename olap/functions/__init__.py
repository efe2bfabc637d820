"""Scalar functions, casts and aggregates: their types, and the kernels that compute them.

Importing a module of declarations is what enters its functions into the registry.
"""

from olap.functions import arithmetic, conditional, date_parts, numeric, patterns, regex, text
from olap.functions.aggregates import bind_aggregate, empty_value, is_aggregate, state_type
from olap.functions.behaviour import can_fail, implement, is_volatile, may_be_null, propagates_nulls
from olap.functions.coercion import cast_to, common_type, explicit_cast
from olap.functions.comparison import bind_in
from olap.functions.nested import bind_field, bind_struct
from olap.functions.resolution import bind_call, suggestion

__all__ = [
    "arithmetic",
    "bind_aggregate",
    "bind_call",
    "bind_field",
    "bind_in",
    "bind_struct",
    "can_fail",
    "cast_to",
    "common_type",
    "conditional",
    "date_parts",
    "empty_value",
    "explicit_cast",
    "implement",
    "is_aggregate",
    "is_volatile",
    "may_be_null",
    "numeric",
    "patterns",
    "propagates_nulls",
    "regex",
    "state_type",
    "suggestion",
    "text",
]
