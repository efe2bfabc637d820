"""Choose how each part of JSON records is read: from a survey of them, or from declared types.

Invariant: a guessed reading accepts just the values that it keeps whole. So a later value that
would have led to another type raises.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from enum import IntEnum, IntFlag, auto
from functools import reduce
from typing import Any, NamedTuple

from olap import types
from olap.errors import NotSupportedError
from olap.formats.buffers import strings_of
from olap.formats.readable import distinct_names
from olap.formats.spellings import INSTANTS, Spelling, formatted, has_reader, is_timestamp
from olap.formats.table_call import Compute
from olap.types import VARCHAR, Kind, Type


class Trait(IntFlag):
    """What sort of value a node is. `include/json_records.h` explains them."""

    TRUTH = auto()
    SHORT_INTEGER = auto()
    LONG_INTEGER = auto()
    HUGE_INTEGER = auto()
    FRACTION = auto()
    PRECISE_NUMBER = auto()
    NOT_FINITE = auto()
    TEXT = auto()
    DATE = auto()
    TIME = auto()
    TIMESTAMP = auto()
    NANO_TIMESTAMP = auto()
    INSTANT = auto()
    NANO_INSTANT = auto()
    UUID = auto()
    PLAIN_DAY = auto()
    DAY_FIRST = auto()
    MONTH_FIRST = auto()
    EITHER_FIRST = auto()
    ARRAY = auto()
    OBJECT = auto()


class Form(IntEnum):
    SKIPPED = 0
    TRUTHS = auto()
    INTEGERS = auto()
    REALS = auto()
    TEXTS = auto()  # a string's content, or else the value's JSON
    SOURCES = auto()  # the value's JSON
    LISTS = auto()
    STRUCTS = auto()
    MAPS = auto()


_INTEGERS = Trait.SHORT_INTEGER | Trait.LONG_INTEGER | Trait.HUGE_INTEGER
_DECIMALS = _INTEGERS | Trait.FRACTION | Trait.PRECISE_NUMBER
_STRINGS = Trait(Trait.ARRAY - Trait.TEXT)
_ANYTHING = Trait(2 * Trait.OBJECT - 1)
# The first that accepts all that was seen is chosen.
_SCALARS = (
    (Trait.TRUTH, Form.TRUTHS, types.BOOLEAN),
    (Trait.SHORT_INTEGER | Trait.LONG_INTEGER, Form.INTEGERS, types.BIGINT),
    (_INTEGERS, Form.TEXTS, types.HUGEINT),
    (Trait.SHORT_INTEGER | Trait.FRACTION | Trait.NOT_FINITE, Form.REALS, types.DOUBLE),
    (Trait.DATE, Form.TEXTS, types.DATE),
    (Trait.TIME, Form.TEXTS, types.TIME),
    (Trait.DATE | Trait.TIMESTAMP, Form.TEXTS, types.TIMESTAMP),
    (Trait.INSTANT, Form.TEXTS, types.TIMESTAMPTZ),
    (Trait.UUID, Form.TEXTS, types.UUID),
    (_STRINGS, Form.TEXTS, VARCHAR),
)
# What must have been seen, what else may be, and the order. Ambiguous dates stay text.
_SPELLED_DATES = (
    (Trait.PLAIN_DAY, Trait.PLAIN_DAY, ""),
    (Trait.DAY_FIRST, Trait.EITHER_FIRST, "dm"),
    (Trait.MONTH_FIRST, Trait.EITHER_FIRST, "md"),
)


class Survey(NamedTuple):
    """What was seen at one place of the records."""

    traits: int = 0
    values: int = 0  # with the nulls
    objects: int = 0
    whole_digits: int = 0
    decimals: int = 0
    example: str = ""
    element: Survey | None = None
    members: Mapping[str, Survey] = {}

    @classmethod
    def of(cls, found: tuple[Any, ...]) -> Survey:
        members = {key: cls.of(each) for key, each in found[7].items()}
        return cls._make((*found[:6], found[6] and cls.of(found[6]), members))


def merged(surveys: Iterable[Survey]) -> Survey:
    parts = list(surveys)
    if len(parts) < 2:
        return parts[0] if parts else Survey()
    members: dict[str, list[Survey]] = {}
    for part in parts:
        for key, member in part.members.items():
            members.setdefault(key, []).append(member)
    elements = [part.element for part in parts if part.element]
    return Survey(
        reduce(int.__or__, [part.traits for part in parts]),
        sum(part.values for part in parts),
        sum(part.objects for part in parts),
        max(part.whole_digits for part in parts),
        max(part.decimals for part in parts),
        next((part.example for part in parts if part.example), ""),
        merged(elements) if elements else None,
        {key: merged(each) for key, each in members.items()},
    )


@dataclass(frozen=True, slots=True)
class Reading:
    """How the values at one place of the records become a column."""

    form: Form
    type: Type
    accepted: int
    children: tuple[Reading, ...] = ()
    spelling: Spelling | None = None  # of TEXTS that become another type
    doubt: str = ""  # why values that seem to have a type stay text, and what to give
    is_guess: bool = False
    key: str = ""  # in its object
    label: str = ""  # its path, for messages

    def doubts(self) -> Iterator[str]:
        if self.doubt and self.form is not Form.SKIPPED:
            yield f'"{self.label}" is text, which sorts as text: {self.doubt}'
        for child in self.children:
            yield from child.doubts()


@dataclass(frozen=True, slots=True)
class Typing:
    """The options that bear on types."""

    compute: Compute
    time_zone: str
    formats: Mapping[Kind, str] = field(default_factory=dict)  # for DATE and TIMESTAMP
    many_keys: int = 200  # from which objects may be maps; or -1
    rare_share: float = 0.1  # of the objects, in which the average key of a map appears

    def guessed(self, seen: Survey, label: str) -> Reading:
        return replace(self._guessed(seen, label), is_guess=True, label=label)

    def guessed_fields(self, seen: Survey, label: str) -> Reading:
        members = {
            key: self.guessed(member, f"{label}.{key}" if label else key)
            for key, member in seen.members.items()
        }
        return replace(struct_reading(members), is_guess=True, label=label)

    def has_rare_keys(self, seen: Survey) -> bool:
        """Whether the keys are data, such as ids, and not names."""
        appearances = sum(member.values for member in seen.members.values())
        is_rare = appearances < self.rare_share * seen.objects * len(seen.members)
        return is_rare and 0 <= self.many_keys <= len(seen.members)

    def declared(self, type_: Type, label: str) -> Reading:
        if type_.kind is Kind.STRUCT:
            members = {name: self.declared(each, f"{label}.{name}") for name, each in type_.fields}
            reading = struct_reading(members)
        elif type_.kind is Kind.MAP:
            key, value = (self.declared(each, label) for _, each in type_.element.fields)
            if key.form is not Form.TEXTS:
                raise NotSupportedError(f"the keys of a JSON object cannot be read as {key.type}")
            reading = Reading(Form.MAPS, type_, Trait.OBJECT, (key, value))
        elif type_.is_nested:
            element = self.declared(type_.element, f"{label}[]")
            reading = Reading(Form.LISTS, type_, Trait.ARRAY, (element,))
        else:
            reading = self._from_text(type_, _ANYTHING)
        return replace(reading, label=label)

    def _guessed(self, seen: Survey, label: str) -> Reading:
        if seen.traits == Trait.ARRAY and seen.element:
            element = self.guessed(seen.element, f"{label}[]")
            return Reading(Form.LISTS, types.list_of(element.type), Trait.ARRAY, (element,))
        if seen.traits == Trait.OBJECT and seen.objects:
            return self._objects(seen, label)
        if not seen.traits & ~_STRINGS:
            if given := self._formatted(seen.example):
                return given
            if not seen.traits:
                return self._from_text(VARCHAR, _STRINGS)
        for sure, other, order in _SPELLED_DATES:
            if seen.traits in (sure, sure | other):
                return _spelled(Spelling(types.DATE, order=order), sure | other)
        if seen.traits == Trait.EITHER_FIRST:
            doubt = f"in {seen.example!r} the day or the month may come first. Give dateformat"
            return Reading(Form.TEXTS, VARCHAR, _STRINGS, doubt=doubt)
        for accepted, form, type_ in _SCALARS:
            if not seen.traits & ~accepted:
                if form is Form.TEXTS and type_ != VARCHAR:
                    return _spelled(_usual_spelling(type_), accepted)
                return Reading(form, type_, accepted)
        most = types.MAX_DECIMAL_DIGITS
        if not seen.traits & ~_DECIMALS and seen.whole_digits + seen.decimals <= most:
            return self._from_text(types.decimal(most, seen.decimals), _DECIMALS)
        if seen.traits & _DECIMALS and seen.traits & _STRINGS:
            doubt = (
                f"it has numbers, and strings such as {seen.example!r}. Give columns = {{...}}"
                " with a type for it, or with 'VARCHAR' and then TRY_CAST it"
            )
            return replace(source_reading(), doubt=doubt)
        return source_reading()

    def _objects(self, seen: Survey, label: str) -> Reading:
        if seen.members and not 0 <= self.many_keys <= len(seen.members):
            return self.guessed_fields(seen, label)
        value = self.guessed(merged(seen.members.values()), f"{label}[]")
        if value.form is Form.SOURCES and not self.has_rare_keys(seen):
            return self.guessed_fields(seen, label)
        if not seen.members:
            value = source_reading()
        children = (self._from_text(VARCHAR, _STRINGS), value)
        return Reading(Form.MAPS, types.map_of(VARCHAR, value.type), Trait.OBJECT, children)

    def _formatted(self, example: str) -> Reading | None:
        for kind, format_ in self.formats.items() if example else ():
            spelling = formatted(format_, types.DATE if kind is Kind.DATE else types.TIMESTAMP)
            if not spelling.convert(strings_of([example]), self).misfits.any():
                return _spelled(spelling, _STRINGS)
        return None

    def _from_text(self, type_: Type, accepted: int) -> Reading:
        if type_ == VARCHAR:
            return Reading(Form.TEXTS, type_, accepted)
        format_ = self.formats.get(Kind.TIMESTAMP if is_timestamp(type_) else type_.kind)
        spelling = Spelling(type_, format=format_) if format_ else _usual_spelling(type_)
        return _spelled(spelling, accepted)


def _usual_spelling(type_: Type) -> Spelling:
    """An instant may lack its offset, which only the cast allows."""
    is_cast = type_.kind in INSTANTS or not has_reader(type_)
    return Spelling(type_, via=VARCHAR if is_cast else None)


def _spelled(spelling: Spelling, accepted: int) -> Reading:
    return Reading(Form.TEXTS, spelling.type, accepted, spelling=spelling)


def source_reading() -> Reading:
    return Reading(Form.SOURCES, VARCHAR, _ANYTHING)


def struct_reading(members: Mapping[str, Reading]) -> Reading:
    fields = zip(distinct_names(members), [each.type for each in members.values()], strict=True)
    children = tuple([replace(member, key=key) for key, member in members.items()])
    return Reading(Form.STRUCTS, types.struct_of(fields), Trait.OBJECT, children)
