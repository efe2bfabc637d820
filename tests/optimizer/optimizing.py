"""Bind SQL over Arrow tables, so that tests can hand the plan to the optimizer themselves."""

from collections.abc import Mapping
from unittest import mock

import pyarrow as pa

import olap
from olap.execution import fold
from olap.optimizer import optimize
from olap.plan.nodes import Plan, Query
from olap.statements.rows import Runner


def bound(sql: str, tables: Mapping[str, pa.Table]) -> Query:
    """The query as the binder gives it."""
    with olap.connect() as con:
        for name, table in tables.items():
            con.register(name, table)
        with mock.patch.object(Runner, "optimize", side_effect=lambda query: query) as spy:
            con.sql(f"EXPLAIN {sql}").fetchall()
    query: Query = spy.call_args.args[0]
    return query


def optimized(sql: str, tables: Mapping[str, pa.Table]) -> Plan:
    return optimize(bound(sql, tables), fold, frozenset()).plan
