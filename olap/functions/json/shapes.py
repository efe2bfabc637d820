"""What the JSON kernels are told: whose manner to follow, and how each part of a type maps to JSON.

A call carries both in its first argument, a literal, so a plan is complete without its dialect.
"""

from collections.abc import Callable, Sequence
from enum import IntEnum, auto
from typing import NamedTuple

from olap._kernels.functions import json_reading, json_writing
from olap._kernels.scalar import Kernel
from olap.functions.implementation import Implementation, Native
from olap.functions.registry import Nulls
from olap.functions.unspelled import declare_unspelled
from olap.functions.values import constant, failure, int64s
from olap.plan.expressions import Call, Expression, Literal
from olap.types import BLOB, Type


class Manner(IntEnum):
    DUCKDB = 0  # takes trailing commas and NaN, and fails on a malformed text
    CLICKHOUSE = 1  # is strict, and finds no value in a malformed text
    CLICKHOUSE_PATHS = 2  # the same, but JSON_VALUE and JSON_QUERY spell numbers as C++ does


class Form(IntEnum):
    PRESENCE = 0
    LENGTH = auto()
    ARRAY_LENGTH = auto()
    SORT = auto()  # the name of its type
    KEY = auto()
    SOURCE = auto()  # its JSON
    SCALAR_SOURCE = auto()
    TEXT = auto()  # a string's content, or else its JSON
    CAST_TEXT = auto()  # the same, with a fraction as a cast would write it
    NUMERAL = auto()  # or with 1 for true
    WHOLE_NUMERAL = auto()  # and a number rounded
    TRUTH_NUMERAL = auto()  # or as 0 or 1
    NUMBER = auto()
    NUMBER_OR_TRUTH = auto()
    TRUTH = auto()
    ELEMENTS = auto()
    KEYS = auto()
    ENTRIES = auto()
    SUITED_ENTRIES = auto()  # leaves out the members whose values do not suit
    FIELDS = auto()
    POSITIONS = auto()


class Shape(NamedTuple):
    """A value that is missing or does not suit is NULL if that is allowed, and else zero."""

    form: Form
    nullable: bool = False
    children: Sequence["Shape"] = ()
    name: str = ""  # of the field that it is

    def words(self) -> bytes:
        """As `json_shapes.pxd` reads it."""
        name = self.name.encode()
        rest = name + bytes(-len(name) % 8) + b"".join([each.words() for each in self.children])
        return int64s(self.form, self.nullable, 4 + len(rest) // 8, len(name)) + rest


MALFORMED = "{} is not JSON, or is nested more than 1,024 deep"


def _declared(name: str, kernel: Kernel, complaint: str, nulls: Nulls) -> Callable[..., Call]:
    def compute(bound: Call) -> Implementation:
        settings, arguments = constant(bound.arguments[0]), bound.arguments[1:]
        can_fail = complaint and settings[0] == Manner.DUCKDB
        error = failure(complaint, arguments) if can_fail else None
        return Native(kernel, arguments, settings, error, makes_nulls=adds_nulls, costly=True)

    def bind(manner: Manner, shape: Shape, result: Type, *arguments: Expression) -> Call:
        return Call(name, (Literal(int64s(manner) + shape.words(), BLOB), *arguments), result)

    adds_nulls = nulls is Nulls.ADDED
    declare_unspelled(name, compute, nulls)
    return bind


_BAD_PATH = MALFORMED + "; or else {} is not a path"
_ADDED, _PROPAGATED = Nulls.ADDED, Nulls.PROPAGATED
value_at_keys = _declared("(json at keys)", json_reading.by_arguments, MALFORMED, _PROPAGATED)
value_or_null = _declared("(json or null)", json_reading.by_arguments, MALFORMED, _ADDED)
value_at_path = _declared("(json at path)", json_reading.by_path, _BAD_PATH, _ADDED)
values_at_paths = _declared("(json at paths)", json_reading.by_paths, _BAD_PATH, _PROPAGATED)
written = _declared("(as json)", json_writing.to_json, "", _PROPAGATED)
