"""Describe the stored states of a type to the kernels that write, read and check them.

A state starts with its version and a checksum of its declared aggregate and argument types, so that
it cannot pass for a state of others, even as a BLOB. `include/stored_states.h` has the
structs that are packed here.
"""

import struct
import zlib
from collections.abc import Sequence
from enum import IntEnum
from functools import lru_cache
from typing import NamedTuple

from olap._kernels.accumulators import Accumulator
from olap.errors import InternalError
from olap.functions.aggregate_declarations.declaring import (
    AGGREGATES,
    AggregateFunction,
    Input,
    Layer,
    Variant,
    integer_bounds,
    physical_bounds,
)
from olap.functions.values import int128s
from olap.types import Kind, Physical, Type, state_of

VERSION = 1


class _Form(IntEnum):
    SIGNED = 0
    UNSIGNED = 1
    OPAQUE = 2  # any bits will do
    TEXT = 3
    BYTES = 4
    ELEMENTS = 5
    FIELDS = 6


_SHAPE_SIZE = 40
_WIDTHS = (1, 1, 2, 4, 8, 16, 1, 2, 4, 8, 4, 8, 16, 16, 8, 0)  # for each Physical
_OPAQUE_SIZES = {Physical.FLOAT32: 8, Physical.FLOAT64: 8, Physical.INTERVAL: 24}


class Contents(NamedTuple):
    """What makes the states of a type, however that is named."""

    function: AggregateFunction
    values: tuple[Type, ...]
    constants: tuple[object, ...]


class StateFormat(NamedTuple):
    accumulator: Accumulator  # over plain values
    description: bytes
    function: str  # the declared aggregate
    values: Sequence[Type]  # that it takes
    held: Sequence[Type]  # the same, as its accumulator is given them

    def empty(self) -> bytes:
        return self.accumulator.empty_state(self.description)

    def problem(self, state: bytes) -> str | None:
        return self.accumulator.state_problem(self.description, state)

    def check_parameters(self) -> bytes:
        return self.accumulator.state_check(self.description)


@lru_cache(maxsize=1024)
def state_format(state: Type) -> StateFormat:
    function, values, constants = _contents_of(state)
    variant = function.variant_of_state(len(values))
    if variant is None:
        raise InternalError(f"{state} was made without binding it")
    name = str(state_of(function.name, values))
    header = struct.pack("<BI", VERSION, zlib.crc32(name.encode("utf-8", "surrogatepass")))
    held = _held_types(variant, values)
    # Whatever the planner knows of this query, a stored state must be able to say it is empty.
    accumulator = variant.accumulator(Input(held, constants, never_empty=False))
    description = _description(header, variant, values, constants)
    return StateFormat(accumulator, description, function.name, values, held)


def _contents_of(state: Type) -> Contents:
    function = AGGREGATES.get(state.function.lower())
    variant = function and function.variant_of_state(len(state.arguments))
    if function and variant and function.name == state.function:
        constants = tuple([each.default.value for each in variant.constants])
        return Contents(function, state.arguments, constants)
    # Any other name is read by binding expressions, whose casts in turn check states.
    from olap.functions.aggregates.shaping import contents_of

    return contents_of(state)


def _held_types(variant: Variant, values: Sequence[Type]) -> list[Type]:
    return [variant.holding(position).held_type(each) for position, each in enumerate(values)]


def _description(
    header: bytes, variant: Variant, values: Sequence[Type], constants: Sequence[object]
) -> bytes:
    held = _held_types(variant, values)
    if variant.wraps is None:
        return (
            b"".join([header + _input(*pair) for pair in zip(values, held, strict=True)]) or header
        )
    (layer, inner), elements = variant.wraps, [each.element for each in values]
    if layer is Layer.ELEMENTS:
        return _description(header, inner, elements, constants)
    of_keys = header + _input(elements[0], held[0].element)
    each = inner.accumulator(Input(_held_types(inner, elements[1:]), constants, False))
    if not each.is_storable:
        return of_keys
    return of_keys + each.state_check(_description(header, inner, elements[1:], constants))


def hold_same_states(one: Type, other: Type) -> bool:
    """Whether the bytes of either type's states are states of the other too."""
    are_states = one.kind is other.kind is Kind.AGGREGATE_STATE
    return are_states and state_format(one).description == state_format(other).description


def is_storable(state: Type) -> bool:
    return state_format(state).accumulator.is_storable


def _input(type_: Type, held: Type) -> bytes:
    code = list(Physical).index(held.physical)
    return struct.pack("?BB", held != type_, code, _WIDTHS[code]) + _shapes(type_)


def _shapes(type_: Type) -> bytes:
    """The Shape of the type, followed by those of all that it contains."""
    if type_.kind is Kind.MAP:
        key, value = (_shapes(field.type) for field in type_.element.fields)
        entry = _shape(_Form.FIELDS, 2, _required(key) + value)
        return _shape(_Form.ELEMENTS, 0, _required(entry))
    if type_.physical is Physical.LIST:
        return _shape(_Form.ELEMENTS, type_.size, _shapes(type_.element))
    if type_.is_nested:
        fields = b"".join([_shapes(field.type) for field in type_.fields])
        return _shape(_Form.FIELDS, len(type_.fields), fields)
    if type_.physical is Physical.STRING:
        return _shape(_Form.TEXT if type_.kind is Kind.VARCHAR else _Form.BYTES)
    if type_.physical in _OPAQUE_SIZES:
        return _shape(_Form.OPAQUE, _OPAQUE_SIZES[type_.physical])
    low, high = physical_bounds(type_.physical)
    form, size = _Form.SIGNED if low else _Form.UNSIGNED, (high.bit_length() + 7) // 8
    return _shape(form, size, bounds=integer_bounds(type_))


def _shape(
    form: _Form, size: int = 0, children: bytes = b"", bounds: tuple[int, int] = (0, 0)
) -> bytes:
    nodes = 1 + len(children) // _SHAPE_SIZE
    return int128s(*bounds) + struct.pack("<IHB?", size, nodes, form, False) + children


def _required(shapes: bytes) -> bytes:
    return shapes[: _SHAPE_SIZE - 1] + b"\1" + shapes[_SHAPE_SIZE:]
