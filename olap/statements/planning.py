"""Bind and optimize a query, or take the plan that it had last time.

A plan follows from the syntax, the parameters, some settings and the catalog's answers. A kept one
is used only if all of those are the same, and none is kept if anything else went into it.

Where parameters only filter the rows of one table, the plan is made with blanks in place of those
conditions, and so serves all values. New values need just their conditions bound, and the indexes
asked.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple, TypeVar

from olap.binder import bind_filling, bind_query
from olap.binder.catalog import Environment
from olap.errors import Error
from olap.functions.surroundings import dialect, last_unrepeatable, time_zone
from olap.late import on_first_use
from olap.plan.nodes import Query
from olap.settings import Settings
from olap.sql import shapes, syntax
from olap.statements.consultation import Record, Recorder, ask_again
from olap.statements.database import Database
from olap.statements.depth import with_room
from olap.statements.rows import Runnable, Runner, result_fields
from olap.statements.templates import Template, is_small
from olap.types import Field

with on_first_use():
    from olap.statements import blanks

_T = TypeVar("_T")


class KeptPlan:
    """With `fillings`, it is the plan `general` for one set of values."""

    def __init__(
        self,
        node: syntax.Query,
        record: Record,
        bound: Template,
        general: KeptPlan | None = None,
        fillings: Sequence[blanks.Filling] = (),
    ) -> None:
        self.node = node  # so that its id, which is in the key, stays its own
        self.record, self.bound = record, bound
        self.fields: tuple[Field, ...] = general.fields if general else result_fields(bound.emptied)
        self._general, self._fillings = general, fillings
        self._optimized: tuple[Settings, Template] | None = None

    def optimized(self, answers: Sequence[object], runner: Runner) -> Query:
        settings = runner.database.settings
        if (known := self._optimized) and known[0] is settings:
            return known[1].filled(answers)
        noted = last_unrepeatable()
        if self._general:
            query = self._general.optimized(answers, runner)
            query = blanks.filled(query, self._fillings, settings.disabled_optimizers)
        else:
            query = runner.optimize(self.bound.filled(answers))
        if last_unrepeatable() is noted and (template := Template.of(query, answers)):
            self._optimized = settings, template
        return query


class OpenQuery(NamedTuple):
    node: syntax.Query  # as in a `KeptPlan`
    blanked: syntax.Query | None = None  # None if each set of values is planned from the start
    conditions: Sequence[syntax.Expression] = ()


class Planned(NamedTuple):
    """A query over the tables of one snapshot, which is optimized when it is about to run."""

    plan: Query | KeptPlan
    answers: Sequence[object] = ()  # to the questions of a kept plan

    @property
    def fields(self) -> tuple[Field, ...]:
        return result_fields(self.plan) if isinstance(self.plan, Query) else self.plan.fields

    def as_bound(self) -> Query:
        return self.plan if isinstance(self.plan, Query) else self.plan.bound.filled(self.answers)

    def runnable(self, runner: Runner) -> Runnable:
        plan = self.plan
        return plan if isinstance(plan, Query) else partial(plan.optimized, self.answers, runner)


def plan_query(
    node: syntax.Query, source: str, environment: Environment, database: Database
) -> Planned:
    parameters = environment.parameters
    if parameters and not all(map(is_small, parameters.values())):
        return Planned(with_room(lambda: bind_query(node, source, environment)))
    key = id(node), dialect(), time_zone(), environment.conventions, *parameters.items()
    kept = database.plans.get(key)
    if kept and (answers := ask_again(kept.record, environment.catalog)) is not None:
        return Planned(kept, answers)

    def plan() -> Planned:
        filled = _from_general(node, source, environment, database) if parameters else None
        return filled or _from_start(node, source, environment)

    planned = with_room(plan)
    if isinstance(planned.plan, KeptPlan):
        database.plans.put(key, planned.plan, len(source))
    return planned


def _from_start(node: syntax.Query, source: str, environment: Environment) -> Planned:
    query, record, answers = _recorded(partial(bind_query, node, source), environment)
    if record is None or (bound := Template.of(query, answers)) is None:
        return Planned(query)
    return Planned(KeptPlan(node, record, bound), answers)


def _from_general(
    node: syntax.Query, source: str, environment: Environment, database: Database
) -> Planned | None:
    if (query := database.open_queries.get(id(node))) is None:
        query = OpenQuery(node, *shapes.with_blanks(node) or ())
        database.open_queries.put(id(node), query, len(source))
    if query.blanked is None:
        return None
    bare = Environment(environment.catalog, environment.fold, {}, environment.conventions)
    try:
        general, answers = plan_query(query.blanked, source, bare, database)
    except Error:
        return None  # a view may read the parameters too
    bound = general if isinstance(general, Query) else general.bound.emptied
    columns = blanks.subjects_of(bound, len(query.conditions))
    if columns is None or isinstance(general, Query):
        database.open_queries.put(id(node), OpenQuery(node), len(source))
        return None

    def bind(recording: Environment) -> list[blanks.Filling]:
        pairs = zip(query.conditions, columns, strict=True)
        return [(column, bind_filling(each, column, source, recording)) for each, column in pairs]

    fillings, record, _ = _recorded(bind, environment)
    if record is None:
        return None
    whole = KeptPlan(node, [*general.record, *record], general.bound, general, fillings)
    return Planned(whole, answers)


def _recorded(
    bind: Callable[[Environment], _T], given: Environment
) -> tuple[_T, Record | None, Sequence[object]]:
    """With no record if it cannot be repeated."""
    noted, recorder = last_unrepeatable(), Recorder(given.catalog)
    try:
        bound = bind(Environment(recorder, given.fold, given.parameters, given.conventions))
    finally:
        record, answers = recorder.finish()
    return bound, record if last_unrepeatable() is noted else None, answers
