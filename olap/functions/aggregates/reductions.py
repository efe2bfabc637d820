"""What a written aggregate comes to: one declared aggregate, with expressions before and after it.

A Recipe makes that Reduction from the parameters and arguments of a call. Combinators turn one
Reduction into another, and states are those of the declared aggregate, so both fit every recipe.
A recipe never asks for the dialect: the type of a stored state is read through it.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

from olap.errors import ProgrammingError
from olap.functions.coercion import cast_to
from olap.functions.declared import Declared
from olap.functions.registry import spell
from olap.functions.resolution import call
from olap.functions.values import zero_of
from olap.plan.expressions import Case, Coalesce, Expression, Literal
from olap.types import BOOLEAN, NULL, UTINYINT, Kind, Type

Parameter: TypeAlias = int | float | str | list[Any]


def unchanged(value: Expression) -> Expression:
    return value


class Reduction(NamedTuple):
    function: str  # of a declared aggregate
    values: Sequence[Expression]
    constants: Sequence[Expression] = ()
    finish: Callable[[Expression], Expression] = unchanged  # gives NULL for NULL
    empty: object = None  # the physical value that stands in for a NULL result
    is_ratio: bool = False  # without the rule that gives NULL, no values would give NaN and not 0
    needs_rows: bool = False  # it is NULL over no values, though the declared aggregate is not

    def result(self, declared: Expression) -> Expression:
        value = self.finish(declared)
        if self.empty is None:
            return value
        return Coalesce((value, Literal(self.empty, value.type)), value.type)

    def then(self, step: Callable[[Expression], Expression]) -> "Reduction":
        return self._replace(finish=lambda declared: step(self.finish(declared)))

    def as_type(self, type_: Type) -> "Reduction":
        return self.then(lambda value: cast_to(value, type_))

    def of_nothing(self, result: Type) -> Literal:
        """What ClickHouse gives for no values, where it does not give NULL."""
        if result == NULL:
            return Literal(None, NULL)
        return Literal(math.nan, result) if self.is_ratio and result.is_float else zero_of(result)


class Given(NamedTuple):
    """The two lists of a call, as in `name(parameters)(arguments)`."""

    name: str
    usage: str
    parameters: Sequence[Parameter]
    arguments: Sequence[Expression]

    def mismatch(self) -> ProgrammingError:
        written = spell(self.name, [each.type for each in self.arguments])
        return ProgrammingError(f"there is no aggregate {written}. It is called as {self.usage}")

    def values(self, count: int) -> Sequence[Expression]:
        if len(self.arguments) != count:
            raise self.mismatch()
        return self.arguments

    def numbers(self, count: int) -> list[Expression]:
        numbers = [
            call("toInt16", each) if each.type.numbers else as_number(each)  # an Enum8 or Enum16
            for each in self.values(count)
        ]
        if not all(each.type.is_numeric or each.type == NULL for each in numbers):
            raise self.mismatch()
        return numbers

    def whole_number(self, position: int, default: int | None, most: int) -> int:
        """The parameter at a position, which is at least 1."""
        value = self.parameters[position] if position < len(self.parameters) else default
        if not isinstance(value, int) or not 1 <= value <= most:
            raise ProgrammingError(f"{self.usage} takes a whole number from 1 to {most:,}")
        return value

    def text(self, position: int, default: str | None = None) -> str:
        value = self.parameters[position] if position < len(self.parameters) else default
        if not isinstance(value, str):
            raise ProgrammingError(f"parameter {position + 1} of {self.usage} must be a string")
        return value


Reduce: TypeAlias = Callable[[Given], Reduction]


class Recipe(NamedTuple):
    name: str
    lists: str  # as they are shown: "([n])(x)"
    reduce: Reduce
    doc: str
    examples: Mapping[str, object]  # over the rows x = 1, 2, 2, NULL, 5, in ClickHouse's dialect
    aliases: Sequence[str] = ()
    most_parameters: float = 0
    # Recipes of one family merge each other's states, whatever their parameters.
    family: str | None = None
    # One that shares a name with a declared aggregate must have its states, if need be by this.
    reduce_states: Reduce | None = None

    @property
    def usages(self) -> list[str]:
        return [self.name + self.lists]


# By name and by alias, in lower case.
RECIPES: Declared[Recipe] = Declared()


def declare_recipe(recipe: Recipe) -> None:
    for name in (recipe.name, *recipe.aliases):
        RECIPES.declare(name.lower(), recipe)


def as_number(value: Expression) -> Expression:
    return cast_to(value, UTINYINT) if value.type == BOOLEAN else value


def as_condition(value: Expression) -> Expression | None:
    is_one = value.type in (BOOLEAN, NULL) or value.type.is_integer
    return cast_to(value, BOOLEAN) if is_one else None


def only_if(condition: Expression, value: Expression) -> Expression:
    return Case(((condition, value),), Literal(None, value.type), value.type)


def empty_if_array(type_: Type) -> object:
    """ClickHouse has no NULL arrays or maps."""
    return () if type_.kind in (Kind.LIST, Kind.MAP) else None
