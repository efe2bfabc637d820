"""Bind and optimize a query, or take the plan that it had last time.

A plan follows from the syntax, the parameters, some settings and the catalog's answers. A kept one
is used only if all of those are the same, and none is kept if anything else went into it.

Where parameters only filter the rows of one table, the plan is made with blanks in place of those
conditions, and so serves all values. Each run binds just the conditions, and asks the indexes.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from olap.binder import bind_filling, bind_query
from olap.binder.catalog import Environment
from olap.errors import Error
from olap.functions.surroundings import dialect, last_unrepeatable, time_zone
from olap.late import on_first_use
from olap.plan.nodes import Query
from olap.settings import Settings
from olap.sql import shapes, syntax
from olap.statements.consultation import Record, Recorder, ask_again
from olap.statements.depth import with_room
from olap.statements.rows import Runner, result_fields
from olap.statements.templates import Template, is_small

with on_first_use():
    from olap.statements import blanks


class KeptPlan:
    def __init__(self, node: syntax.Query, record: Record, bound: Template) -> None:
        self.node = node  # so that its id, which is in the key, stays its own
        self.record = record
        self.bound = bound
        self.fields = result_fields(bound.emptied)
        self.optimized: tuple[Settings, Template] | None = None


class OpenQuery(NamedTuple):
    node: syntax.Query  # as in a `KeptPlan`
    blanked: syntax.Query | None = None  # None if it needs a plan for each set of values
    conditions: Sequence[syntax.Expression] = ()


class Planned:
    """A query over the tables of one snapshot, which is optimized when it is about to run."""

    def __init__(self, runner: Runner, plan: Query | KeptPlan, answers: Sequence[Any]) -> None:
        self.fields = result_fields(plan) if isinstance(plan, Query) else plan.fields
        self.plan = plan
        self.fillings: Sequence[blanks.Filling] = ()
        self._runner, self._answers = runner, answers

    def optimized(self) -> Query:
        settings = self._runner.database.settings
        query = self._optimized(settings)
        if self.fillings:
            return blanks.filled(query, self.fillings, settings.disabled_optimizers)
        return query

    def _optimized(self, settings: Settings) -> Query:
        plan, answers = self.plan, self._answers
        if isinstance(plan, Query):
            return self._runner.optimize(plan)
        if (known := plan.optimized) and known[0] is settings:
            return known[1].filled(answers)
        noted = last_unrepeatable()
        query = self._runner.optimize(plan.bound.filled(answers))
        if last_unrepeatable() is noted and (template := Template.of(query, answers)):
            plan.optimized = settings, template
        return query


def plan_query(
    node: syntax.Query, source: str, environment: Environment, runner: Runner
) -> Planned:
    def plan() -> Planned:
        with_blanks = environment.parameters and _plan_open(node, source, environment, runner)
        return with_blanks or _plan(node, source, environment, runner)

    return with_room(plan)


def _plan(node: syntax.Query, source: str, environment: Environment, runner: Runner) -> Planned:
    plans, parameters = runner.database.plans, environment.parameters
    if not all(map(is_small, parameters.values())):
        return Planned(runner, bind_query(node, source, environment), ())
    key = id(node), dialect(), time_zone(), environment.conventions, *parameters.items()
    kept = plans.get(key)
    if kept and (answers := ask_again(kept.record, environment.catalog)) is not None:
        return Planned(runner, kept, answers)
    noted, recorder = last_unrepeatable(), Recorder(environment.catalog)
    try:
        query = bind_query(node, source, replace(environment, catalog=recorder))
    finally:
        record, answers = recorder.finish()
    if last_unrepeatable() is not noted or (bound := Template.of(query, answers)) is None:
        return Planned(runner, query, ())
    kept = KeptPlan(node, record, bound)
    plans.put(key, kept, len(source))
    return Planned(runner, kept, answers)


def _plan_open(
    node: syntax.Query, source: str, environment: Environment, runner: Runner
) -> Planned | None:
    known = runner.database.open_queries
    if (query := known.get(id(node))) is None:
        query = OpenQuery(node, *shapes.with_blanks(node) or ())
        known.put(id(node), query, len(source))
    if query.blanked is None:
        return None
    bare = Environment(environment.catalog, environment.fold, {}, environment.conventions)
    try:
        planned = _plan(query.blanked, source, bare, runner)
    except Error:
        return None  # a view may read the parameters too
    plan = planned.plan
    bound = plan if isinstance(plan, Query) else plan.bound.emptied
    if (columns := blanks.subjects_of(bound, len(query.conditions))) is None:
        known.put(id(node), OpenQuery(node), len(source))
        return None
    planned.fillings = [
        (column, bind_filling(condition, column, source, environment))
        for condition, column in zip(query.conditions, columns, strict=True)
    ]
    return planned
