"""What a scan's filters require of some columns, as a tree of ANDs and ORs over sets of values.

Invariant: a row that passes the filters meets the condition. What cannot be understood becomes
`ANY_ROW`, which is always safe. That is also why NOT is pushed down to the leaves here: the
opposite of "may be true" is not "may be false".
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import reduce
from operator import and_, or_
from typing import TypeAlias

from olap.plan.expressions import And, Call, Expression, Literal, Or
from olap.records import entity, record
from olap.storage.indexes.monotonic import after_prefix, preimage
from olap.storage.indexes.value_sets import (
    NO_VALUES,
    NOT_NULL,
    ONLY_NULL,
    Mask,
    ValueSet,
    intersection,
    union,
)
from olap.storage.indexes.values import Ordinal, has_ordinals, ordinal_of, successor


@entity
class Among:
    """The stored column of this id has one of the values."""

    column: int
    values: ValueSet


@record
class AllOf:
    parts: tuple[Condition, ...]


@record
class AnyOf:
    parts: tuple[Condition, ...]


Condition: TypeAlias = Among | AllOf | AnyOf
# The expressions that stand for stored columns, and those columns' ids.
Columns: TypeAlias = Mapping[Expression, int]
# An expression, and the values that it has where a test is true and where the test is false.
_Test: TypeAlias = tuple[Expression, ValueSet, ValueSet]

ANY_ROW = AllOf(())
NO_ROW = AnyOf(())

_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}
_SYMMETRIC = ("=", "<>", "is_distinct_from", "is_not_distinct_from")
_TRUE, _FALSE = ValueSet((1, 2)), ValueSet((0, 1))


def condition_of(filters: Sequence[Expression], columns: Columns) -> Condition:
    return _all_of([_where(each, True, columns) for each in filters])


def leaves(condition: Condition) -> Iterator[Among]:
    if isinstance(condition, Among):
        yield condition
    else:
        for part in condition.parts:
            yield from leaves(part)


def evaluate(condition: Condition, may_hold: Callable[[Among], Mask]) -> Mask:
    """Which groups of rows may meet a condition other than `ANY_ROW` and `NO_ROW`."""
    if isinstance(condition, Among):
        return may_hold(condition)
    masks = (evaluate(part, may_hold) for part in condition.parts)
    return reduce(and_ if isinstance(condition, AllOf) else or_, masks)


def _where(expression: Expression, truth: bool, columns: Columns) -> Condition:
    """Holds wherever the expression has this truth value, and so is not NULL."""
    match expression:
        case Literal(value):
            return ANY_ROW if value is not None and bool(value) == truth else NO_ROW
        case And(operands) | Or(operands):
            parts = [_where(operand, truth, columns) for operand in operands]
            found = _all_of(parts) if isinstance(expression, And) == truth else _any_of(parts)
        case Call("not", (operand,)):
            found = _where(operand, not truth, columns)
        case Call("=" | "in", (Call("struct_pack", fields), *rows)) if truth:
            found = _any_of([_as_row(fields, row, columns) for row in rows])
        case Call() if test := _test_of(expression):
            subject, if_true, if_false = test
            found = _among(subject, if_true if truth else if_false, columns)
        case _:
            found = ANY_ROW
    if expression in columns:
        return _all_of([found, Among(columns[expression], _TRUE if truth else _FALSE)])
    return found


def _among(expression: Expression, values: ValueSet, columns: Columns) -> Condition:
    """A hidden column's expression restricts that column, and perhaps its operand too."""
    if values == NO_VALUES:
        return NO_ROW
    own = Among(columns[expression], values) if expression in columns else ANY_ROW
    inner = preimage(expression, values)
    return own if inner is None else _all_of([own, _among(*inner, columns)])


def _as_row(fields: Sequence[Expression], row: Expression, columns: Columns) -> Condition:
    """Holds wherever a tuple of these fields equals `row`."""
    if not isinstance(row, Literal) or row.value is None:
        return ANY_ROW
    return _all_of(
        _among(field, ValueSet.of_points([ordinal_of(value, field.type)]), columns)
        for field, value in zip(fields, row.value, strict=True)
        if value is not None and has_ordinals(field.type)
    )


def _test_of(call: Call) -> _Test | None:
    name = call.name
    if name == "is_null":
        return call.arguments[0], ONLY_NULL, NOT_NULL
    if name == "is_not_null":
        return call.arguments[0], NOT_NULL, ONLY_NULL
    if len(call.arguments) < 2:
        return None
    subject, *others = call.arguments
    if isinstance(subject, Literal) and (name in _MIRRORED or name in _SYMMETRIC):
        name, subject, others = _MIRRORED.get(name, name), others[0], [subject]
    constants = [each.value for each in others if isinstance(each, Literal)]
    if len(constants) < len(others) or not has_ordinals(subject.type):
        return None
    if name in ("like", "starts_with"):
        if None in constants:
            return subject, NO_VALUES, NO_VALUES
        if name == "like":
            return _like(subject, *constants)
        matches = _starting_with(constants[0])
        return subject, matches, matches.other_values()
    if name != "in" and name not in _MIRRORED and name not in _SYMMETRIC:
        return None
    ordinals = [ordinal_of(each, subject.type) for each in constants if each is not None]
    if name in ("is_distinct_from", "is_not_distinct_from"):
        same = ValueSet.of_points(ordinals) if ordinals else ONLY_NULL
        differs = same.complement()
        return (subject, differs, same) if name == "is_distinct_from" else (subject, same, differs)
    if not ordinals:
        return subject, NO_VALUES, NO_VALUES
    matches = ValueSet.of_points(ordinals) if name == "in" else _compared(name, ordinals[0])
    # Beside a NULL item, no match is NULL and not false.
    return subject, matches, matches.other_values() if None not in constants else NO_VALUES


def _compared(name: str, ordinal: Ordinal) -> ValueSet:
    if name in ("=", "<>"):
        return ValueSet((ordinal, successor(ordinal)), name == "<>")
    return ValueSet((ordinal if name in ("<", ">=") else successor(ordinal),), name[0] == "<")


def _starting_with(prefix: str) -> ValueSet:
    return ValueSet((prefix.encode(), after_prefix(prefix.encode()))) if prefix else NOT_NULL


def _like(subject: Expression, pattern: str, escape: str = "") -> _Test | None:
    if len(escape) > 1 or escape in ("%", "_"):
        return None
    special = [at for mark in "%_" + escape if (at := pattern.find(mark)) >= 0]
    if not special:
        return subject, _compared("=", pattern.encode()), _compared("<>", pattern.encode())
    prefix, rest = pattern[: min(special)], pattern[min(special) :]
    matches = _starting_with(prefix)
    return subject, matches, NOT_NULL if rest.strip("%") else matches.other_values()


def _all_of(parts: Iterable[Condition]) -> Condition:
    return _combined(AllOf, parts, NO_ROW, intersection)


def _any_of(parts: Iterable[Condition]) -> Condition:
    return _combined(AnyOf, parts, ANY_ROW, union)


def _combined(
    kind: type[AllOf | AnyOf],
    parts: Iterable[Condition],
    decisive: Condition,
    merge: Callable[[Sequence[ValueSet]], ValueSet],
) -> Condition:
    """Flat, and with one leaf for each column, so that `x > 1 AND x < 3` is tested as one range."""
    by_column: dict[int, list[ValueSet]] = {}
    others: list[Condition] = []
    for part in parts:
        if part is decisive:
            return decisive
        for each in part.parts if isinstance(part, kind) else (part,):
            if isinstance(each, Among):
                by_column.setdefault(each.column, []).append(each.values)
            else:
                others.append(each)
    for column, sets in by_column.items():
        others.append(Among(column, merge(sets) if len(sets) > 1 else sets[0]))
    if not others:
        return ANY_ROW if kind is AllOf else NO_ROW
    return others[0] if len(others) == 1 else kind(tuple(others))
