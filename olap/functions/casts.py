"""Which casts exist, and the kernel for each.

Invariant: every cast is a single kernel over a single argument, so that the cast of a LIST or a
STRUCT can run it on a child vector.
"""

import re
from functools import lru_cache
from typing import NamedTuple

from olap._kernels import accumulators
from olap._kernels.functions import (
    composed_casts,
    enum_labels,
    formatting,
    list_building,
    maps,
    nested_casts,
    nested_parsing,
    numeric_casts,
    parsing,
    uuids,
)
from olap._kernels.scalar import Kernel
from olap.errors import DataError, Error, ProgrammingError
from olap.functions.implementation import Implementation, Native, operation, operation_loop
from olap.functions.state_formats import hold_same_states, state_format
from olap.functions.temporal_casts import temporal_conversion
from olap.functions.values import TICKS_PER_SECOND, brief, int64s, int128s, show
from olap.plan.expressions import Cast, Column, Literal
from olap.types import INTEGER_RANGES, VARCHAR, Kind, Type, list_of, map_of, struct_of


class Conversion(NamedTuple):
    kernel: Kernel
    parameters: bytes = b""
    fails: bool = False


_UNCHANGED = Conversion(operation("unchanged", nested_casts.unchanged))
_ALL_NULL = Conversion(nested_casts.all_null)
_EXPECTED_FORM = {
    Kind.DATE: "YYYY-MM-DD",
    Kind.TIME: "HH:MM:SS[.US]",
    Kind.TIME_NS: "HH:MM:SS[.NS]",
    Kind.TIMETZ: "HH:MM:SS[.US][+HH[:MM]]",
    **dict.fromkeys(TICKS_PER_SECOND, "YYYY-MM-DD HH:MM:SS[.US][+HH[:MM]]"),
}


def implement_cast(cast: Cast, zone: str = "UTC") -> Implementation:
    source, target = cast.argument.type, cast.type
    if source.kind is Kind.NULL and isinstance(cast.argument, Column | Literal):
        return Literal(None, target)  # any other argument must still run: it may be `error(...)`
    if source == target:
        return cast.argument

    def failure(value: object) -> Error:
        message = f"cannot cast {show(value, source)} from {brief(source)} to {brief(target)}"
        if source.kind is Kind.VARCHAR and target.kind in _EXPECTED_FORM:
            message += f": expected {_EXPECTED_FORM[target.kind]}"
        if target.kind is Kind.ARRAY and isinstance(value, tuple) and len(value) != target.size:
            message += f": its length is {len(value)}"
        if target.kind is Kind.AGGREGATE_STATE and isinstance(value, bytes):
            message += f": {state_format(target).problem(value)}"
        return DataError(f"{message}. TRY_CAST gives NULL for such values")

    kernel, parameters, fails = conversion(source, target, zone)
    return Native(
        kernel,
        (cast.argument,),
        parameters,
        failure if fails else None,
        lenient=cast.lenient,
        makes_nulls=fails and cast.lenient,
        costly=kernel is not _UNCHANGED.kernel
        and (source.is_nested or bool({source.kind, target.kind} & {Kind.VARCHAR, Kind.ENUM})),
    )


@lru_cache(maxsize=1024)
def conversion(source: Type, target: Type, zone: str = "UTC") -> Conversion:
    """How to cast one type to another, in a time zone. Raises if there is no way."""
    found = _find_conversion(source, target, zone)
    if found is None:
        raise ProgrammingError(f"there is no cast from {source} to {target}")
    return found


def _find_conversion(source: Type, target: Type, zone: str) -> Conversion | None:
    if source == target:
        return _UNCHANGED
    if source.kind is Kind.NULL:
        return _ALL_NULL
    if Kind.AGGREGATE_STATE in (source.kind, target.kind):
        return _between_states_and_bytes(source, target)
    if source.kind is Kind.VARCHAR and target == VARCHAR:
        return _UNCHANGED
    if target.kind is Kind.VARCHAR and target.size:
        padding = Conversion(formatting.padded, int64s(target.size), fails=True)
        return padding if source.kind is Kind.VARCHAR else None
    if found := temporal_conversion(source, target, zone):
        return Conversion(*found)
    if target.kind is Kind.VARCHAR:
        return _to_text(source, zone)
    if source.kind is Kind.VARCHAR:
        return _from_text(target, zone)
    if source.kind is Kind.ENUM:
        return _through_text(source, target, zone)
    if (source.kind, target.kind) == (Kind.UUID, Kind.BLOB):
        return Conversion(uuids.to_blob)
    if (source.kind, target.kind) == (Kind.BLOB, Kind.UUID):
        return Conversion(uuids.from_blob, fails=True)
    if all(each.is_numeric or each.kind is Kind.BOOLEAN for each in (source, target)):
        return _between_numbers(source, target)
    if source.is_nested:
        return _from_nested(source, target, zone)
    return None


def _between_states_and_bytes(source: Type, target: Type) -> Conversion | None:
    """Bytes are checked on their way in, so that no table holds a state that cannot be merged."""
    if source.kind is Kind.BLOB:
        parameters = state_format(target).check_parameters()
        return Conversion(accumulators.checked_states, parameters, fails=True)
    return _UNCHANGED if target.kind is Kind.BLOB or hold_same_states(source, target) else None


def exact_range(type_: Type) -> tuple[int, int]:
    """The least and the greatest physical value of an integer, DECIMAL or BOOLEAN type."""
    if type_.kind is Kind.DECIMAL:
        return 1 - 10**type_.precision, 10**type_.precision - 1
    return INTEGER_RANGES.get(type_.kind, (0, 1))


def _between_numbers(source: Type, target: Type) -> Conversion:
    def loop(name: str) -> Kernel:
        return operation_loop(numeric_casts.loop, name, source.physical, target.physical)

    if target.kind is Kind.BOOLEAN:
        return Conversion(loop("convert"))
    if target.is_float:
        if source.scale:
            return Conversion(loop("unscale"), int128s(10**source.scale))
        return Conversion(loop("convert"), fails=source.kind is Kind.DOUBLE)
    low, high = exact_range(target)
    if source.is_float:
        if target.kind is Kind.DECIMAL:
            return Conversion(loop("scale_float"), int128s(10**target.scale, low, high), True)
        return Conversion(loop("convert"), fails=True)

    least, greatest = exact_range(source)
    factor = 10 ** abs(target.scale - source.scale)
    if target.scale < source.scale:
        rounded = (greatest + factor // 2) // factor
        fails = rounded > high or -rounded < low
        return Conversion(loop("scale_down"), int128s(factor, low, high), fails)
    fails = least * factor < low or greatest * factor > high
    if factor == 1 and not fails and source.physical is target.physical:
        return _UNCHANGED
    if factor == 1 and not (fails and target.kind is Kind.DECIMAL):
        return Conversion(loop("convert"), fails=fails)
    bounds = max(least, -(high // factor)), min(greatest, high // factor)
    return Conversion(loop("scale_up"), int128s(factor, *bounds), fails)


def _through_text(source: Type, target: Type, zone: str) -> Conversion:
    reading = conversion(VARCHAR, target, zone)
    has_every_label = target.kind is Kind.ENUM and set(source.labels) <= set(target.labels)
    steps = _step(0, conversion(source, VARCHAR, zone)) + _step(0, reading)
    return Conversion(composed_casts.through_text, steps, reading.fails and not has_every_label)


def _to_text(source: Type, zone: str) -> Conversion:
    if source.is_nested:
        return _nested_to_text(source, zone)
    if source.kind is Kind.ENUM:
        return Conversion(enum_labels.to_text, enum_labels.label_table(source.labels))
    if source.is_integer or source.kind is Kind.DECIMAL:
        return Conversion(formatting.exact_number, int64s(source.scale, source.precision))
    kernels = {
        Kind.BOOLEAN: formatting.boolean,
        Kind.FLOAT: formatting.float_number,
        Kind.DOUBLE: formatting.float_number,
        Kind.BLOB: formatting.blob,
        Kind.UUID: uuids.to_text,
    }
    return Conversion(kernels[source.kind])


def _from_text(target: Type, zone: str) -> Conversion | None:
    if target.is_nested:
        return _nested_from_text(target, zone)
    if target.kind is Kind.ENUM:
        return Conversion(enum_labels.from_text, enum_labels.label_table(target.labels), True)
    if target.is_integer:
        return Conversion(parsing.integer, int128s(0, *exact_range(target)), fails=True)
    if target.kind is Kind.DECIMAL:
        return Conversion(parsing.decimal, int128s(target.scale, *exact_range(target)), True)
    kernels = {
        Kind.BOOLEAN: parsing.boolean,
        Kind.FLOAT: parsing.float_number,
        Kind.DOUBLE: parsing.float_number,
        Kind.BLOB: parsing.blob,
        Kind.UUID: uuids.from_text,
    }
    return Conversion(kernels[target.kind], fails=True) if target.kind in kernels else None


def _step(position: int, child: Conversion, before: str = "", after: str = "") -> bytes:
    return nested_casts.step(
        position, child.kernel, child.parameters, before.encode(), after.encode()
    )


def field_sources(source: Type, target: Type) -> list[int | None] | None:
    """For each field of the target, the one of the source that fills it, if any.

    Fields go by name, unless either side is a row, which has none. None if the rows differ in size.
    """
    if all(any(field.name for field in each.fields) for each in (source, target)):
        positions = {field.name.lower(): at for at, field in enumerate(source.fields)}
        return [positions.get(field.name.lower()) for field in target.fields]
    return list(range(len(source.fields))) if len(source.fields) == len(target.fields) else None


def _from_nested(source: Type, target: Type, zone: str) -> Conversion | None:
    match source.kind, target.kind:
        case Kind.LIST | Kind.ARRAY, Kind.LIST:
            same = source.element == target.element
            return _UNCHANGED if same else _between_nested(source, target, zone)
        case Kind.LIST | Kind.ARRAY, Kind.ARRAY:
            lists = conversion(source, list_of(target.element), zone)
            if source.size == target.size:
                return lists
            return Conversion(composed_casts.to_array, int64s(target.size) + _step(0, lists), True)
        case Kind.STRUCT, Kind.MAP if source.fields and all(name for name, _ in source.fields):
            return _struct_to_map(source, target, zone)
    return _between_nested(source, target, zone) if source.kind is target.kind else None


def _struct_to_map(source: Type, target: Type, zone: str) -> Conversion:
    value = target.element.fields[1].type
    keys = conversion(map_of(VARCHAR, value), target, zone)
    casts = [conversion(field.type, value, zone) for field in source.fields]
    steps = [_step(0, keys), _step(0, Conversion(list_building.pack))]
    steps += [_step(0, cast, field.name) for cast, field in zip(casts, source.fields, strict=True)]
    fails = any(each.fails for each in (keys, *casts))
    return Conversion(composed_casts.struct_to_map, b"".join(steps), fails)


def _between_nested(source: Type, target: Type, zone: str) -> Conversion | None:
    positions = field_sources(source, target)
    if positions is None or all(at is None for at in positions):
        return None
    steps, fails = b"", False
    for at, field in zip(positions, target.fields, strict=True):
        child = _ALL_NULL if at is None else conversion(source.fields[at].type, field.type, zone)
        steps += _step(at or 0, child)
        fails |= child.fails
    kernel = nested_casts.fields if source.kind is Kind.STRUCT else nested_casts.elements
    cast = Conversion(kernel, steps, fails)
    if source.kind is Kind.MAP and source.element.fields[0] != target.element.fields[0]:
        return _with_keys_checked(cast)
    return cast


def _with_keys_checked(cast: Conversion) -> Conversion:
    return Conversion(maps.cast, _step(0, cast), fails=True)


def _nested_from_text(target: Type, zone: str) -> Conversion:
    if target.kind in (Kind.LIST, Kind.ARRAY):
        kernel, step = nested_parsing.to_list, _step(0, conversion(list_of(VARCHAR), target, zone))
    elif target.kind is Kind.MAP:
        entries = conversion(map_of(VARCHAR, VARCHAR).element, target.element, zone)
        cast = _with_keys_checked(Conversion(nested_casts.elements, _step(0, entries)))
        kernel, step = nested_parsing.to_map, _step(0, cast)
    else:
        cast = conversion(struct_of((name, VARCHAR) for name, _ in target.fields), target, zone)
        names = "".join(name.encode().lower().decode() + "\0" for name, _ in target.fields)
        kernel, step = nested_parsing.to_struct, _step(0, cast, names)
    return Conversion(kernel, step, fails=True)


def _nested_to_text(source: Type, zone: str) -> Conversion:
    if source.kind in (Kind.LIST, Kind.ARRAY):
        element = conversion(source.element, VARCHAR, zone)
        return Conversion(nested_casts.elements_to_text, _step(0, element, "[", "]"))
    if source.kind is Kind.MAP:
        entry = _fields_to_text(source.element, ["", "="], "", zone)
        return Conversion(nested_casts.elements_to_text, _step(0, entry, "{", "}"))
    names = [field.name for field in source.fields]
    if not any(names):
        closing = ")" if names[1:] else ",)"
        return _fields_to_text(source, ["(", *[", "] * len(names[1:])], closing, zone)
    first, *others = ["'" + re.sub(r"['\\]", r"\\\g<0>", name) + "': " for name in names]
    return _fields_to_text(source, ["{" + first, *[", " + label for label in others]], "}", zone)


def _fields_to_text(source: Type, labels: list[str], closing: str, zone: str) -> Conversion:
    steps = [
        _step(
            at,
            conversion(field.type, VARCHAR, zone),
            labels[at],
            "" if labels[at + 1 :] else closing,
        )
        for at, field in enumerate(source.fields)
    ]
    return Conversion(nested_casts.fields_to_text, b"".join(steps))
