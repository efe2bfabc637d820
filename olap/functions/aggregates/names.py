"""Take apart the name of an aggregate, as in `quantilesArrayState(0.5, 0.9)`."""

import ast
import math
import warnings
from collections.abc import Sequence
from enum import StrEnum
from functools import lru_cache
from typing import Any, NamedTuple

from olap.errors import ProgrammingError
from olap.functions.aggregate_declarations.declaring import AGGREGATES, AggregateFunction
from olap.functions.aggregates.reductions import RECIPES, Parameter, Recipe
from olap.functions.surroundings import require_constant
from olap.plan.expressions import Expression
from olap.types import Kind, Type

_LONGEST_NAME = 120


class Combinator(StrEnum):
    IF = "If"
    ARRAY = "Array"
    FOR_EACH = "ForEach"
    MAP = "Map"
    DISTINCT = "Distinct"
    OR_NULL = "OrNull"
    OR_DEFAULT = "OrDefault"
    SIMPLE_STATE = "SimpleState"
    STATE = "State"
    MERGE = "Merge"
    # These three are only known, so that they are refused as unsupported.
    RESAMPLE = "Resample"
    ARG_MIN = "ArgMin"
    ARG_MAX = "ArgMax"


class Name(NamedTuple):
    base: AggregateFunction | Recipe
    combinators: tuple[Combinator, ...] = ()  # from the inside out
    parameters: tuple[Parameter, ...] = ()

    def __str__(self) -> str:
        """As it stands in the type of a state."""
        listed = f"({', '.join(map(repr, self.parameters))})" if self.parameters else ""
        return self.base.name + "".join(self.combinators) + listed

    def having(self, combinators: Sequence[Combinator]) -> "Name":
        return self._replace(combinators=tuple(combinators))


def duckdb_first(name: str) -> Name | None:
    return _split(name.lower(), False)


def clickhouse_first(name: str) -> Name | None:
    """Where both have an aggregate of one name."""
    return _split(name.lower(), True)


@lru_cache(maxsize=4096)
def _split(name: str, recipes_lead: bool) -> Name | None:
    function, recipe = AGGREGATES.get(name), RECIPES.get(name)
    if base := (recipe or function) if recipes_lead else (function or recipe):
        return Name(base)
    for combinator in Combinator if len(name) <= _LONGEST_NAME else ():
        stem = name.removesuffix(combinator.lower())
        if stem != name and (inner := _split(stem, recipes_lead)):
            return inner.having([*inner.combinators, combinator])
    return None


def name_in(state: Type) -> Name:
    """The aggregate whose states the type has. It means the same in every dialect."""
    text, parameters = split_parameters(state.function)
    name = duckdb_first(text)
    if name is None or not text.startswith(name.base.name):  # an alias, as `quantile` is
        name = clickhouse_first(text)
    if name is None:
        raise ProgrammingError(f'there is no aggregate function "{text}"')
    return name._replace(parameters=parameters or ())


def split_parameters(text: str) -> tuple[str, tuple[Parameter, ...] | None]:
    """`'topK(3)'` is `('topK', (3,))`."""
    name, bracket, rest = text.strip().partition("(")
    if not bracket:
        return name, None
    try:
        with warnings.catch_warnings(action="ignore"):  # of escapes that Python does not know
            values = ast.literal_eval(f"[{rest[:-1]}]") if rest.endswith(")") else None
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        values = None
    if not isinstance(values, list) or not _is_parameter(values):
        raise ProgrammingError(f"cannot read the parameters of the aggregate {text}")
    return name.strip(), tuple(values)


def parameter_values(parameters: Sequence[Expression]) -> tuple[Parameter, ...]:
    literals = [require_constant(each, "an aggregate's parameter") for each in parameters]
    return tuple([_plain(each.value, each.type) for each in literals])


def _plain(value: Any, type_: Type) -> Parameter:
    if value is not None:
        if type_.kind in (Kind.LIST, Kind.ARRAY):
            return [_plain(each, type_.element) for each in value]
        if type_.kind is Kind.DECIMAL:
            return float(value / 10**type_.scale)
        if type_.is_integer or type_.kind is Kind.BOOLEAN:
            return int(value)
        if type_.kind is Kind.VARCHAR:
            return str(value)
        if type_.is_float and math.isfinite(value):
            return float(value)
    raise ProgrammingError("an aggregate's parameter is a finite number, a string or an array")


def _is_parameter(value: object) -> bool:
    if isinstance(value, list):
        return all(map(_is_parameter, value))
    return isinstance(value, int | str) or (isinstance(value, float) and math.isfinite(value))
