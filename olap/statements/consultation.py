"""Record what the binder asks of the catalog, and ask it again to see if a plan still holds.

Invariant: a record refers to no table, frame or snapshot strongly. Whatever cannot be asked again
and compared is noted as unrepeatable, and then no plan is kept.
"""

from __future__ import annotations

import weakref
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

from olap.binder.catalog import Catalog, Macro, View
from olap.dialects import Dialect
from olap.errors import Error
from olap.formats.frame import Frame
from olap.functions.surroundings import dialect, note_unrepeatable, speaking
from olap.late import on_first_use
from olap.plan.expressions import Expression, Literal
from olap.plan.nodes import Query
from olap.plan.table import Table, version_of
from olap.sql import syntax
from olap.types import Type

with on_first_use():
    from olap.storage.table import MergeTreeTable

# Puts one kind of question. Gives the answer, and what is equal for answers that mean the same.
_Ask: TypeAlias = Callable[..., tuple[Any, object]]
_INCOMPARABLE = object()


class Question(NamedTuple):
    ask: _Ask
    arguments: tuple[object, ...]
    home: tuple[str, ...] | None
    dialect: Dialect


Record: TypeAlias = Sequence[tuple[Question, object]]


class Recorder:
    """A `Catalog` that passes each question on, once."""

    def __init__(self, catalog: Catalog, home: tuple[str, ...] | None = None) -> None:
        self._catalog, self._home = catalog, home
        self._asked: dict[Question, tuple[Any, object]] = {}

    def finish(self) -> tuple[Record, list[Any]]:
        """The record, and the answers. It lets go of them, as the binder's scopes may linger."""
        record = [(question, version) for question, (_, version) in self._asked.items()]
        answers = [answer for answer, _ in self._asked.values()]
        self._asked.clear()
        return record, answers

    def within(self, home: tuple[str, ...]) -> Recorder:
        inner = Recorder(self._catalog.within(home), home)
        inner._asked = self._asked
        return inner

    def find(self, name: tuple[str, ...]) -> Table | View | None:
        found: Table | View | None = self._answer(_find, name)
        return found

    def open_file(self, path: str) -> Table | None:
        table: Table | None = self._answer(_open_file, path)
        return table

    def open_function(
        self, name: str, arguments: Sequence[Literal], options: Mapping[str, Literal]
    ) -> Table:
        table: Table = self._answer(_open_function, name, tuple(arguments), *options.items())
        return table

    def macros(self, name: tuple[str, ...]) -> Sequence[Macro]:
        overloads: Sequence[Macro] = self._answer(_macros, name)
        return overloads

    def user_type(self, name: tuple[str, ...]) -> Type | None:
        type_: Type | None = self._answer(_user_type, name)
        return type_

    def final(self, table: Table) -> Query:
        """It follows from the table alone."""
        return self._catalog.final(table)

    def names(self) -> Iterable[str]:
        note_unrepeatable()
        return self._catalog.names()

    def own_call(self, name: str, arguments: Sequence[Expression]) -> Expression | None:
        note_unrepeatable()
        return self._catalog.own_call(name, arguments)

    def embedded(self, statement: syntax.Embedded, bind: Callable[[syntax.Query], Query]) -> Query:
        note_unrepeatable()
        return self._catalog.embedded(statement, bind)

    def run(self, query: Query) -> Sequence[Sequence[Any]]:
        note_unrepeatable()
        return self._catalog.run(query)

    def _answer(self, ask: _Ask, *arguments: object) -> Any:
        question = Question(ask, arguments, self._home, dialect())
        if (known := self._asked.get(question)) is None:
            known = ask(self._catalog, *arguments)
            if known[1] is _INCOMPARABLE:
                note_unrepeatable()
            else:
                self._asked[question] = known
        return known[0]


def ask_again(record: Record, catalog: Catalog) -> list[Any] | None:
    """Today's answers, if each means what the recorded one did."""
    answers, spoken = [], dialect()
    catalogs: dict[tuple[str, ...] | None, Catalog] = {None: catalog}
    for (ask, arguments, home, its_dialect), version in record:
        if home is not None and home not in catalogs:
            catalogs[home] = catalog.within(home)
        try:
            if its_dialect is spoken:
                answer, present = ask(catalogs[home], *arguments)
            else:
                with speaking(its_dialect):
                    answer, present = ask(catalogs[home], *arguments)
        except Error:
            return None  # binding will raise it, with its place in the text
        if present != version:
            return None
        answers.append(answer)
    return answers


def _find(catalog: Catalog, name: tuple[str, ...]) -> tuple[object, object]:
    found = catalog.find(name)
    if isinstance(found, MergeTreeTable):
        return found, weakref.ref(found.entry)
    if type(found) is Frame:  # which keeps each column as it first read it
        return found, weakref.ref(found)
    return found, found if isinstance(found, View | None) else _INCOMPARABLE


def _open_file(catalog: Catalog, path: str) -> tuple[object, object]:
    table = catalog.open_file(path)
    return table, (table and version_of(table)) or _INCOMPARABLE


def _open_function(
    catalog: Catalog, name: str, arguments: Sequence[Literal], *options: tuple[str, Literal]
) -> tuple[object, object]:
    table = catalog.open_function(name, arguments, dict(options))
    return table, version_of(table) or _INCOMPARABLE


def _macros(catalog: Catalog, name: tuple[str, ...]) -> tuple[object, object]:
    overloads = catalog.macros(name)
    return overloads, overloads


def _user_type(catalog: Catalog, name: tuple[str, ...]) -> tuple[object, object]:
    type_ = catalog.user_type(name)
    return type_, type_
