"""What the declaration of an aggregate says."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from enum import Enum, auto
from typing import Any, NamedTuple

from olap._kernels.accumulators import Accumulator
from olap.errors import ProgrammingError
from olap.functions.declared import Declared
from olap.functions.registry import Signature
from olap.plan.expressions import Expression, Literal
from olap.types import (
    BIGINT,
    BLOB,
    DOUBLE,
    INTEGER_RANGES,
    NULL,
    UBIGINT,
    Kind,
    Physical,
    Type,
    list_of,
    map_of,
)

_LONGEST_LIST = 1_000_000
_INTEGERS = {Type(kind).physical: span for kind, span in INTEGER_RANGES.items()}


class Holding(Enum):
    """The form in which an accumulator gets an INTERVAL or a nested value."""

    AS_IT_IS = auto()
    PACKED = auto()  # bytes that it can compare and give back
    PACKED_IF_NESTED = auto()
    COUNTED = auto()  # the same, but values that are equal have equal bytes
    KEY = auto()  # bytes that only tell values apart

    def held_type(self, type_: Type) -> Type:
        keeps_intervals = self in (Holding.PACKED_IF_NESTED, Holding.COUNTED)
        is_compound = type_.is_nested or (type_.kind is Kind.INTERVAL and not keeps_intervals)
        return BLOB if is_compound and self is not Holding.AS_IT_IS else type_


class InLists(NamedTuple):
    """The form in which an accumulator gets a list: as a list, of elements that are held so."""

    elements: Holding | InLists

    def held_type(self, type_: Type) -> Type:
        return list_of(self.elements.held_type(type_.element))


class Layer(Enum):
    """What `layers.py` can put around an aggregate. The value ends the name."""

    ELEMENTS = "Array"
    BY_KEY = "ByKey"


class Order(Enum):
    """When the order of its rows can change an aggregate's result."""

    NEVER = auto()
    OF_FLOATS = auto()  # which are rounded at each step
    ALWAYS = auto()


class Input(NamedTuple):
    """What an accumulator is chosen for."""

    types: Sequence[Type]  # of its inputs, as it holds them
    constants: Sequence[Any]  # their values
    never_empty: bool  # every state will get a value

    @property
    def physical(self) -> Physical:
        return self.types[0].physical


class Constant(NamedTuple):
    """An argument that is the same for all rows."""

    name: str
    type: Callable[[Type], Type | None]  # what an argument is cast to; None if it will not do
    check: Callable[[Literal], None]
    default: Literal  # also for a state, which does not depend on it unless it `shapes_states`
    is_required: bool = False
    shapes_states: bool = False


def _themselves(*values: Expression) -> Sequence[Expression]:
    return values


class Variant(NamedTuple):
    """One way to call an aggregate: with some values of each row, and then any constants."""

    # From the types of the values and of the constants. Its parameters are those of the values.
    signature: Callable[..., Signature | None]
    accumulator: Callable[[Input], Accumulator]
    values: Sequence[str] = ("x",)
    constants: Sequence[Constant] = ()
    inputs: Callable[..., Sequence[Expression]] = _themselves  # the accumulator's, from the values
    holdings: Sequence[Holding | InLists] = ()  # of the inputs; those left out come as they are
    is_binned: bool = False  # its second value is a list of the first's type
    wraps: tuple[Layer, Variant] | None = None

    def holding(self, position: int) -> Holding | InLists:
        return self.holdings[position] if position < len(self.holdings) else Holding.AS_IT_IS

    def held_result(self, result: Type, values: Sequence[Type]) -> Type:
        """A result has its first values in the form in which they came."""
        how = self.holding(0)
        if self.wraps is not None:
            (layer, inner), elements = self.wraps, [each.element for each in values]
            if layer is Layer.ELEMENTS:
                return inner.held_result(result, elements)
            held = inner.held_result(result.element.fields[1].type, elements[1:])
            return map_of(how.held_type(values[0]).element, held)
        if how in (Holding.AS_IT_IS, Holding.KEY):
            return result
        value, held = values[0], how.held_type(values[0])
        shapes = {
            value: held,
            list_of(value): list_of(held),
            map_of(value, UBIGINT): map_of(held, UBIGINT),
        }
        return shapes.get(result, result)

    def takes(self, count: int) -> bool:
        required = sum(constant.is_required for constant in self.constants)
        return required <= count - len(self.values) <= len(self.constants)


class AggregateFunction(NamedTuple):
    name: str
    variants: Sequence[Variant]
    doc: str
    examples: Mapping[str, object]  # over the rows x = 1, 2, 2, NULL, 5
    aliases: Sequence[str] = ()
    empty: object = None  # the result over no rows, or a function of the result's type
    one_is_enough: bool = False  # a row without a NULL makes sure that the result is not NULL
    ignores_duplicates: bool = False
    order: Order = Order.NEVER
    # In place of any variants: `expand(aggregate, *values)` is an expression over other
    # aggregates, where `aggregate(name, *arguments)` gives the value of one.
    expand: Callable[..., Expression] | None = None
    values: Sequence[str] = ("x",)  # of `expand`

    @property
    def usages(self) -> list[str]:
        """The calls, as the reference page and errors show them."""
        lists = [
            [*each.values, *(c.name if c.is_required else f"[{c.name}]" for c in each.constants)]
            for each in self.variants
        ]
        return [f"{self.name}({', '.join(names)})" for names in lists or [list(self.values)]]

    def variant(self, argument_count: int) -> Variant | None:
        return next((each for each in self.variants if each.takes(argument_count)), None)

    def variant_of_state(self, value_count: int) -> Variant | None:
        return next((each for each in self.variants if len(each.values) == value_count), None)


# By name and by alias, in lower case.
AGGREGATES: Declared[AggregateFunction] = Declared()
# Those that only plans name.
INTERNAL_AGGREGATES: Declared[AggregateFunction] = Declared()


def declare(function: AggregateFunction) -> None:
    for name in (function.name, *function.aliases):
        AGGREGATES.declare(name.lower(), function)


def is_number(type_: Type) -> bool:
    return type_.is_numeric or type_ == NULL


def integer_bounds(type_: Type) -> tuple[int, int]:
    """The least and the greatest physical value of a type that is held as an integer."""
    if type_.kind is Kind.DECIMAL:
        return 1 - 10**type_.precision, 10**type_.precision - 1
    if type_.kind is Kind.ENUM:
        return 0, len(type_.labels) - 1
    return (1, 0) if type_ == NULL else physical_bounds(type_.physical)


def physical_bounds(physical: Physical) -> tuple[int, int]:
    return _INTEGERS.get(physical, (0, 1))  # or a BOOLEAN


def same_type(value: Type, *_: Type) -> Signature:
    return Signature((value,), value)


def list_of_same_type(value: Type, *_: Type) -> Signature:
    return Signature((value,), list_of(value))


def giving(result: Type) -> Callable[..., Signature]:
    """The signature that takes values of any type."""
    return lambda *values: Signature(values, result)


def of_doubles(*values: Type, result: Type = DOUBLE) -> Signature | None:
    return Signature([DOUBLE] * len(values), result) if all(map(is_number, values)) else None


def length_named(name: str, default: int | None = None) -> Constant:
    """How many values a state keeps or a result has."""

    def check(length: Literal) -> None:
        if length.value is None or not 0 < length.value < _LONGEST_LIST:
            raise ProgrammingError(f"{name} must be from 1 to {_LONGEST_LIST - 1:,}")

    return Constant(
        name,
        lambda type_: BIGINT if type_.is_integer or type_ == NULL else None,
        check,
        Literal(default, BIGINT),
        is_required=default is None,
        shapes_states=True,
    )
