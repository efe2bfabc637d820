"""Sort a scan's conditions into filters, and read off the ranges that they allow."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from olap.functions import can_fail, is_volatile
from olap.plan.expressions import Call, Column, Expression, Literal, columns_in, conjunction
from olap.types import Kind, Physical, Type

_LIMITS = {
    **{Physical(f"int{n}"): (-(2 ** (n - 1)), 2 ** (n - 1) - 1) for n in (8, 16, 32, 64)},
    **{Physical(f"uint{n}"): (0, 2**n - 1) for n in (8, 16, 32)},
}


class Integers(NamedTuple):
    """The physical values from `low` to `high`, or if `outside` all others."""

    low: int
    high: int
    outside: bool = False


class Bundle(NamedTuple):
    condition: Expression
    is_pinned: bool = False  # it must keep its place
    integers: Integers | None = None  # those of its one column for which it is true


def bundle(conditions: Sequence[Expression]) -> list[Bundle]:
    """Conditions that read the same columns go together, so that the columns are read once."""
    free: dict[frozenset[Column], list[Expression]] = {}
    pinned = []
    for condition in conditions:
        if can_fail(condition) or is_volatile(condition):
            pinned.append(Bundle(condition, is_pinned=True))
        else:
            free.setdefault(frozenset(columns_in(condition)), []).append(condition)
    bundles = [Bundle(conjunction(tuple(each)), integers=_common(each)) for each in free.values()]
    return bundles + pinned


def _common(conditions: Sequence[Expression]) -> Integers | None:
    ranges = list(filter(None, map(_integers_of, conditions)))
    if len(ranges) < len(conditions):
        return None
    if any(each.outside for each in ranges):
        return ranges[0] if len(ranges) == 1 else None
    return Integers(max(each.low for each in ranges), min(each.high for each in ranges))


def _integers_of(condition: Expression) -> Integers | None:
    match condition:
        case Call(name, (Column(type=type_), Literal(int(value)) as literal)):
            if type_.physical not in _LIMITS or literal.type != type_:
                return None
            least, most = _LIMITS[type_.physical]
            match name:
                case "=" | "<>":
                    return Integers(value, value, outside=name == "<>")
                case "<" if value > least:
                    return Integers(least, value - 1)
                case "<=":
                    return Integers(least, value)
                case ">" if value < most:
                    return Integers(value + 1, most)
                case ">=":
                    return Integers(value, most)
    return None


def range_of(condition: Expression) -> tuple[Column, Any, Any] | None:
    match condition:
        case Call(name, (Column() as column, *others)) if others and _is_rangeable(column.type):
            values = [each.value for each in others if isinstance(each, Literal)]
            # NULL has no place in a range, and NaN compares otherwise in SQL than in Python.
            if len(values) < len(others) or any(each is None or each != each for each in values):
                return None
            if name in ("=", "in"):
                return column, min(values), max(values)
            if name in ("<", "<="):
                return column, None, values[0]
            if name in (">", ">="):
                return column, values[0], None
    return None


def _is_rangeable(type_: Type) -> bool:
    return not type_.is_nested and type_.kind is not Kind.INTERVAL
