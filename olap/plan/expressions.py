"""Typed expressions, and the one walk over them.

Invariant: an expression is fully resolved. The arguments of a call already have the types that
its overload takes, and the branches of a CASE or COALESCE have the type of the whole.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator, Mapping
from dataclasses import field
from typing import Any, ClassVar, TypeAlias

from olap.records import record
from olap.types import BOOLEAN, Type

_column_ids = itertools.count(1)


@record
class Column:
    """One column of a plan. Its id tells it apart; the name is only for people."""

    name: str
    type: Type
    id: int = field(default_factory=_column_ids.__next__)
    # For binding only: the paths through `type.fields` at which ClickHouse's type says Nullable.
    nullable_places: frozenset[tuple[int, ...]] = frozenset()
    spelling: str = ""  # likewise: its type as it was declared in that dialect

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Column) and other.id == self.id

    def __hash__(self) -> int:
        return self.id

    def fresh(self) -> Column:
        """Another column of the same name and type."""
        return Column(self.name, self.type, next(_column_ids), self.nullable_places, self.spelling)


@record
class Literal:
    """A constant in its physical form.

    NULL is None. A DECIMAL is its unscaled int; a DATE is days, and a TIME or TIMESTAMP ticks,
    since the epoch; an INTERVAL is (months, days, microseconds). VARCHAR is str and BLOB bytes.
    A LIST or STRUCT is a tuple of values, and a MAP a tuple of (key, value).
    """

    value: Any
    type: Type

    # By repr, because 0.0 and -0.0 are two constants and NaN is one.
    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Literal)
            and other.type == self.type
            and repr(other.value) == repr(self.value)
        )

    def __hash__(self) -> int:
        return hash(repr(self.value))


class _Compound:
    """Remembers its hash, which would otherwise take a walk over all operands at each lookup."""

    __slots__ = ("_hash",)
    __match_args__: ClassVar[tuple[str, ...]]

    def __init_subclass__(cls) -> None:
        # Set on the class itself, where `dataclass` leaves it alone.
        cls.__hash__ = _Compound.__hash__  # type: ignore[method-assign]

    def __hash__(self) -> int:
        known: int | None = getattr(self, "_hash", None)
        if known is None:
            known = hash(tuple([getattr(self, name) for name in self.__match_args__]))
            object.__setattr__(self, "_hash", known)
        return known


@record
class Lambda:
    """A closed function: its body reads only `parameters` and `captured`, so no rule looks inside.

    The call that holds it passes the values of `captured` as its last arguments.
    """

    parameters: tuple[Column, ...]
    captured: tuple[Column, ...]
    body: Expression


@record
class Call(_Compound):
    """A scalar function or operator, by its name in the registry.

    The planner knows these names: `=`, `<>`, `<`, `<=`, `>`, `>=`, `is_distinct_from` and
    `is_not_distinct_from` (two arguments of one type); `not`, `is_null`, `is_not_null`;
    `in` (a value, then literals of its type); `like`; `+`, `-`, `*`, `/`, `//`, `%`.
    """

    name: str
    arguments: tuple[Expression, ...]
    type: Type
    function: Lambda | None = None  # of a higher-order call, such as `list_transform`


@record
class Cast(_Compound):
    argument: Expression
    type: Type
    lenient: bool = False  # TRY_CAST: a value that does not fit becomes NULL


@record
class And(_Compound):
    operands: tuple[Expression, ...]
    type: Type = BOOLEAN


@record
class Or(_Compound):
    operands: tuple[Expression, ...]
    type: Type = BOOLEAN


@record
class Case(_Compound):
    branches: tuple[tuple[Expression, Expression], ...]  # (when, then)
    otherwise: Expression
    type: Type


@record
class Coalesce(_Compound):
    operands: tuple[Expression, ...]
    type: Type


Expression: TypeAlias = Column | Literal | Call | Cast | And | Or | Case | Coalesce

TRUE = Literal(True, BOOLEAN)
FALSE = Literal(False, BOOLEAN)


@record
class SortKey:
    expression: Expression
    descending: bool = False
    nulls_first: bool = False


@record
class AggregateCall:
    """A function of many rows, found only in an Aggregate or a Window.

    `count(*)` has no arguments. One that must be constant, such as a quantile, is a Literal.
    """

    name: str
    arguments: tuple[Expression, ...]
    type: Type
    distinct: bool = False
    filter: Expression | None = None
    order_by: tuple[SortKey, ...] = ()


def operands(expression: Expression) -> tuple[Expression, ...]:
    match expression:
        case Column() | Literal():
            return ()
        case Call():
            return expression.arguments
        case Cast():
            return (expression.argument,)
        case Case():
            return (*itertools.chain.from_iterable(expression.branches), expression.otherwise)
    return expression.operands


def map_operands(expression: Expression, change: Callable[[Expression], Expression]) -> Expression:
    """Apply `change` to each direct operand. Returns the same object if none changed."""
    old = operands(expression)
    new = tuple([change(operand) for operand in old])
    if all(a is b for a, b in zip(old, new, strict=True)):
        return expression
    match expression:
        case Call(name, _, type_, function):
            return Call(name, new, type_, function)
        case Cast(_, type_, lenient):
            return Cast(new[0], type_, lenient)
        case Case():
            return Case(tuple(zip(new[:-1:2], new[1::2], strict=True)), new[-1], expression.type)
        case And() | Or() | Coalesce():
            return type(expression)(new, expression.type)
    return expression


def walk(expression: Expression) -> Iterator[Expression]:
    """The expression and all that it contains, parents first and left to right."""
    pending = [expression]
    while pending:
        current = pending.pop()
        yield current
        pending.extend(reversed(operands(current)))


def columns_in(*expressions: Expression) -> list[Column]:
    """The columns that the expressions read, each once, in order of appearance."""
    found: dict[int, Column] = {}
    pending = list(reversed(expressions))
    while pending:
        current = pending.pop()
        if isinstance(current, Column):
            found[current.id] = current
        elif not isinstance(current, Literal):
            pending += operands(current)[::-1]
    return list(found.values())


def substitute(expression: Expression, replacements: Mapping[Column, Expression]) -> Expression:
    if isinstance(expression, Column):
        return replacements.get(expression, expression)
    return map_operands(expression, lambda operand: substitute(operand, replacements))


def conjuncts(expression: Expression) -> tuple[Expression, ...]:
    if isinstance(expression, And):
        return tuple(part for operand in expression.operands for part in conjuncts(operand))
    return (expression,)


def conjunction(conditions: tuple[Expression, ...]) -> Expression:
    if not conditions:
        return TRUE
    return conditions[0] if len(conditions) == 1 else And(conditions)
