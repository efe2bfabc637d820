"""Write a result to standard output, in one of the formats."""

import sys

from olap.api import display
from olap.api.result import Result
from olap.cli.markdown import Markdown
from olap.statements.printing import STYLES, print_rows
from olap.statements.rows import Rows, Runner

_STYLES = {**STYLES, "markdown": Markdown()}
FORMATS = ("table", *_STYLES)


def write(rows: Rows, runner: Runner, format_: str) -> None:
    """A terminal gets a table that fits it. A pipe or a file gets every row and column, uncut."""
    if format_ != "table":
        print_rows(rows, runner, _STYLES[format_], sys.stdout.buffer)
    elif sys.stdout.isatty():
        Result(rows).show()
    else:
        text = display.draw_whole(rows.fields, Result(rows).fetchall())
        sys.stdout.buffer.write(f"{text}\n".encode())
    sys.stdout.flush()
