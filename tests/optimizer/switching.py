"""Plans and answers of a query with one rule switched off, or with none."""

import re

import olap


def switch_off(con: olap.Connection, rule: str) -> None:
    """A top-N that reads its best granules first may keep any of the rows that tie."""
    con.execute(f"SET disabled_optimizers = 'read_in_order, {rule}'")


def plan_of(con: olap.Connection, sql: str, disabled: str) -> str:
    switch_off(con, disabled)
    return con.execute(f"EXPLAIN {sql}").fetchall()[0][1]


def fires(con: olap.Connection, sql: str, rule: str) -> bool:
    return plan_of(con, sql, "") != plan_of(con, sql, rule)


def answer_of(con: olap.Connection, sql: str, disabled: str) -> list[str]:
    """As text, in which NaN is itself and -0.0 is not 0.0; sorted, unless the query is."""
    switch_off(con, disabled)
    rows = [repr(row) for row in con.execute(sql).fetchall()]
    outermost, changes = sql, 1
    while changes:
        outermost, changes = re.subn(r"\([^()]*\)", "", outermost)
    return rows if "ORDER BY" in outermost else sorted(rows)
