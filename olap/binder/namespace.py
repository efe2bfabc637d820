"""The columns that a FROM clause offers, and the names under which they are found."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

from olap.errors import ProgrammingError
from olap.functions.surroundings import speaks_clickhouse
from olap.late import on_first_use
from olap.plan.expressions import Expression
from olap.plan.nodes import Plan
from olap.records import entity

with on_first_use():
    from difflib import get_close_matches

# What may stand before a table's name although the FROM clause did not say it.
_DEFAULT_QUALIFIERS = frozenset(["memory", "temp", "main", "default"])


class Entry(NamedTuple):
    name: str
    expression: Expression  # a Column, except for the merged key of a FULL JOIN with USING
    table: str
    listed: bool = True  # by `*`. False for a second name of a column


@entity
class Relation:
    """One table of the FROM clause."""

    name: str
    entries: tuple[Entry, ...]
    qualifiers: tuple[str, ...] = ()  # the database and schema, as far as they were written

    def is_called(self, path: Sequence[str]) -> bool:
        if path[-1].lower() != self.name.lower():
            return False
        asked, written = (
            [each.lower() for each in names] for names in (path[:-1], self.qualifiers)
        )
        if len(asked) == 2 and asked != written and asked[0] == asked[1]:
            return False  # one written name is not both the database and the schema
        return _DEFAULT_QUALIFIERS.union(written).issuperset(asked)

    @cached_property
    def by_name(self) -> dict[str, Entry]:
        return {entry.name.lower(): entry for entry in self.entries}


@entity
class Namespace:
    # What `*` and a bare name can mean: the relations' entries, less those that USING merged.
    entries: tuple[Entry, ...] = ()
    relations: tuple[Relation, ...] = ()

    def __add__(self, other: Namespace) -> Namespace:
        return Namespace(self.entries + other.entries, self.relations + other.relations)

    def changed(self, change: Callable[[Entry], Entry]) -> Namespace:
        relations = [replace(r, entries=tuple(map(change, r.entries))) for r in self.relations]
        return Namespace(tuple(map(change, self.entries)), tuple(relations))

    @cached_property
    def _by_name(self) -> dict[str, Entry | None]:
        """None for a name that several entries have."""
        found: dict[str, Entry | None] = {}
        for entry in self.entries:
            key = entry.name.lower()
            found[key] = None if key in found else entry
        return found

    def find(self, name: str) -> Entry | None:
        key = name.lower()
        entry = self._by_name.get(key)
        if entry is None and key in self._by_name:
            alike = [each for each in self.entries if each.name.lower() == key]
            if len(self.relations) == 2 and speaks_clickhouse():  # which then takes the left one
                return alike[0]
            choices = [f'"{each.table}.{each.name}"' for each in alike]
            raise ProgrammingError(f'column "{name}" is ambiguous. Write {" or ".join(choices)}')
        return entry

    def find_qualified(self, path: Sequence[str], name: str) -> Entry | None:
        key = name.lower()
        found = [each.by_name[key] for each in self.relations_called(path) if key in each.by_name]
        if len(found) > 1:
            raise ambiguous_table(path[-1])
        return found[0] if found else None

    def relations_called(self, path: Sequence[str]) -> list[Relation]:
        return [relation for relation in self.relations if relation.is_called(path)]


class BoundSource(NamedTuple):
    plan: Plan
    namespace: Namespace


def of_table(
    table: str, columns: Iterable[tuple[str, Expression]], qualifiers: tuple[str, ...] = ()
) -> Namespace:
    """The namespace of one table. A name that repeats is numbered: `a`, `a_1`."""
    entries = []
    repeats: dict[str, int] = {}
    for name, expression in columns:
        unique = name
        key = taken = name.lower()
        while taken in repeats:
            repeats[key] += 1
            unique = f"{name}_{repeats[key]}"
            taken = unique.lower()
        repeats[taken] = 0
        entries.append(Entry(unique, expression, table))
    return of_relation(Relation(table, tuple(entries), qualifiers))


def of_relation(relation: Relation) -> Namespace:
    return Namespace(relation.entries, (relation,))


def ambiguous_table(name: str) -> ProgrammingError:
    return ProgrammingError(f'several tables are called "{name}". Give each an alias with AS')


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """A sentence to append to an error. Case is ignored, and the name shown keeps its own."""
    spellings = {name.lower(): name for name in known}
    close = get_close_matches(word.lower(), spellings, n=1)
    return f'. Did you mean "{spellings[close[0]]}"?' if close else ""
