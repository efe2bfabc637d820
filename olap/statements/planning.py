"""Bind and optimize a query, or take the plan that it had last time.

A plan follows from the syntax, the parameters, some settings and the catalog's answers. A kept one
is used only if all of those are the same, and none is kept if anything else went into it.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from olap.binder import bind_query
from olap.binder.catalog import Environment
from olap.functions.surroundings import dialect, last_unrepeatable, time_zone
from olap.plan.nodes import Query
from olap.settings import Settings
from olap.sql import syntax
from olap.statements.consultation import Record, Recorder, ask_again
from olap.statements.depth import with_room
from olap.statements.rows import Runner, result_fields
from olap.statements.templates import Template, is_small


class KeptPlan:
    def __init__(
        self, node: syntax.Query, conditions: object, record: Record, bound: Template
    ) -> None:
        self.node = node  # so that its id, which is the key, stays its own
        self.conditions = conditions
        self.record = record
        self.bound = bound
        self.fields = result_fields(bound.emptied)
        self.optimized: tuple[Settings, Template] | None = None


class Planned:
    """A query over the tables of one snapshot, which is optimized when it is about to run."""

    def __init__(self, runner: Runner, plan: Query | KeptPlan, answers: Sequence[Any]) -> None:
        self.fields = result_fields(plan) if isinstance(plan, Query) else plan.fields
        self._runner, self._plan, self._answers = runner, plan, answers

    def optimized(self) -> Query:
        plan, answers, settings = self._plan, self._answers, self._runner.database.settings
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
    database = runner.database
    conditions = dialect(), time_zone(), environment.conventions, environment.parameters
    kept = database.plans.get(id(node))
    if kept and kept.conditions == conditions:
        answers = ask_again(kept.record, environment.catalog)
        if answers is not None:
            return Planned(runner, kept, answers)

    def bind() -> Planned:
        noted, recorder = last_unrepeatable(), Recorder(environment.catalog)
        try:
            query = bind_query(node, source, replace(environment, catalog=recorder))
        finally:
            record, answers = recorder.finish()
        is_kept = last_unrepeatable() is noted and all(
            map(is_small, environment.parameters.values())
        )
        if not is_kept or (bound := Template.of(query, answers)) is None:
            return Planned(runner, query, ())
        kept = KeptPlan(node, conditions, record, bound)
        database.plans.put(id(node), kept, len(source))
        return Planned(runner, kept, answers)

    return with_room(bind)
