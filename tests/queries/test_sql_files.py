"""Runs each `.slt` file in this folder on a new database, under several settings.

On one thread each query runs twice, and the second answer, from the kept plan, is checked.

A file under a folder `clickhouse` runs in that dialect. Blank lines separate records, and a line
before a record that starts with `#` is a comment.

    statement ok              The SQL below succeeds.
    statement error TEXT      It raises an olap.Error, not InternalError, whose message has TEXT.
    query TYPES [rowsort]     It gives the rows below `----`; with rowsort, in any order.
    plan                      EXPLAIN gives the text below `----`. See --rewrite-plans.

TYPES has a letter for each column. R compares as a number, to nine digits; any other letter, such
as I or T, compares the text. Cells are separated by tabs, or by spaces in a line without a tab.
Values are written NULL, true, false, (empty), [1, 2], {'a': 1}, or else as Python prints them.
"""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal
from itertools import groupby
from pathlib import Path

import pytest

import olap

FILES = sorted(Path(__file__).parent.rglob("*.slt"))
HAS_EFFECTS = re.compile(
    r"\b(insert|update|delete|merge|truncate|create|copy|execute|nextval)\b|;", re.I
)
CONFIGS = {
    "default": {},
    "four-threads": {"threads": 4},
    "one-thread": {"threads": 1},
    "tiny-vectors": {"threads": 2, "vector_size": 3},
    "compiled": {"jit": "always"},
}


@dataclass(frozen=True)
class Record:
    line: int
    directive: str
    sql: str
    expected: list[str]
    end: int  # the number of its last line

    def fail(self, path: Path, complaint: str) -> None:
        pytest.fail(f"{path}:{self.line}\n{self.sql}\n{complaint}", pytrace=False)


def read_records(text: str) -> Iterator[Record]:
    for is_filled, group in groupby(enumerate(text.split("\n"), 1), lambda x: bool(x[1].strip())):
        numbered = list(group)
        while numbered and numbered[0][1].startswith("#"):
            del numbered[0]
        if is_filled and numbered:
            directive, *body = (line for _, line in numbered)
            rule = body.index("----") if "----" in body else len(body)
            sql = "\n".join(body[:rule])
            yield Record(numbered[0][0], directive, sql, body[rule + 1 :], numbered[-1][0])


def spelled(value: object) -> str:
    match value:
        case None:
            return "NULL"
        case bool():
            return str(value).lower()
        case "":
            return "(empty)"
        case Decimal():
            return f"{value:f}"
        case list():
            return f"[{', '.join(map(spelled, value))}]"
        case dict():
            return "{" + ", ".join(f"{key!r}: {spelled(item)}" for key, item in value.items()) + "}"
    return str(value)


def same_cell(letter: str, got: str, expected: str) -> bool:
    if got == expected or letter != "R":
        return got == expected
    try:
        return math.isclose(float(got), float(expected), rel_tol=1e-9)
    except ValueError:
        return False


def same_row(letters: str, row: list[str], line: str) -> bool:
    cells = [line] if len(row) == 1 else line.split("\t" if "\t" in line else None)
    if len(cells) != len(row):
        return "\t" not in line and " ".join(row).split() == cells
    return all(map(same_cell, letters, row, cells))


def same_in_any_order(letters: str, rows: list[list[str]], lines: list[str]) -> bool:
    left = list(lines)
    for row in rows:
        line = next((line for line in left if same_row(letters, row, line)), None)
        if line is None:
            return False
        left.remove(line)
    return not left


def query_complaint(con: "olap.Connection", record: Record, letters: str, *order: str) -> str:
    result = con.execute(record.sql)
    if len(result.description or ()) != len(letters):
        return f"expected {len(letters)} columns, got {result.description}"
    rows, lines = [list(map(spelled, row)) for row in result.fetchall()], record.expected
    if order:
        same = same_in_any_order(letters, rows, lines)
    else:
        same = len(rows) == len(lines) and all(map(same_row, [letters] * len(rows), rows, lines))
    return "" if same else difference(lines, ["\t".join(row) for row in rows])


def error_complaint(con: "olap.Connection", record: Record, text: str) -> str:
    try:
        con.execute(record.sql)
    except olap.InternalError:
        raise
    except olap.Error as error:
        # The message ends by quoting the SQL, in which nearly any text would be found.
        message = re.split(r"\n  line \d+: ", str(error))[0]
        return "" if text in message else f"expected an error with {text!r}, got: {error}"
    return "expected an error"


def plan_of(con: "olap.Connection", record: Record) -> list[str]:
    ((_, text),) = con.execute(f"EXPLAIN {record.sql}").fetchall()
    return text.splitlines()


def difference(expected: list[str], got: list[str]) -> str:
    return "\n".join(["expected:", *expected, "got:", *got[:50]])


def complaint_about(con: "olap.Connection", record: Record) -> str:
    match record.directive.split(maxsplit=2):
        case ["statement", "ok"]:
            con.execute(record.sql)
            return ""
        case ["statement", "error", *text]:
            return error_complaint(con, record, "".join(text).strip())
        case ["query", letters, *order] if order in ([], ["rowsort"]):
            return query_complaint(con, record, letters, *order)
        case ["plan"]:
            plan = plan_of(con, record)
            return "" if plan == record.expected else difference(record.expected, plan)
    return f"unknown directive: {record.directive}"


def plan_in_advance(con: "olap.Connection", record: Record) -> None:
    """Runs a query that has no effects, so that its record is answered by the kept plan."""
    if record.directive.startswith("query") and not HAS_EFFECTS.search(record.sql):
        con.sql(record.sql).to_arrow_table()


@pytest.mark.parametrize("config", CONFIGS)
@pytest.mark.parametrize("path", FILES, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_file(path: Path, config: str, pytestconfig: pytest.Config) -> None:
    text = path.read_text("utf-8")
    rewrites = config == "default" and pytestconfig.getoption("rewrite_plans")
    plans = []
    dialect = "clickhouse" if path.parent.name == "clickhouse" else "duckdb"
    with olap.connect(config=CONFIGS[config], dialect=dialect) as con:
        for record in read_records(text):
            if rewrites and record.directive == "plan":
                plans.append((record, plan_of(con, record)))
                continue
            try:
                if config == "one-thread":
                    plan_in_advance(con, record)
                complaint = complaint_about(con, record)
            except Exception as error:
                error.add_note(f"{path}:{record.line}\n{record.sql}")
                raise
            if complaint:
                record.fail(path, complaint)
    if plans:
        lines = text.split("\n")
        for record, plan in reversed(plans):
            lines[record.line : record.end] = [record.sql, "----", *plan]
        path.write_text("\n".join(lines), "utf-8")
