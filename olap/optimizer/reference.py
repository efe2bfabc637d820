"""The table of rules in docs/optimizer.md, made from their docstrings.

`python -m olap.optimizer.reference docs/optimizer.md` brings that page up to date.
"""

import inspect
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from olap.optimizer.passes import folded
from olap.optimizer.rules import CONSTANT_FOLDING, DECORRELATION, RULES

_HEADER = "| Rule | Rewrite | When and why it is safe |\n|---|---|---|\n"


def with_current_table(page: str) -> str:
    named = [(CONSTANT_FOLDING, folded), *((rule.name, rule.apply) for rule in RULES)]
    table = _HEADER + "".join(_row(name, function) for name, function in dict.fromkeys(named))
    return re.sub(re.escape(_HEADER) + r"(\|.*\n)*", lambda _: table, page)


def _row(name: str, function: Callable[..., Any]) -> str:
    """A docstring gives before and after, and then in another paragraph the reason."""
    rewrite, reason = inspect.cleandoc(function.__doc__ or "").split("\n\n", 1)
    examples = [each.replace("  ->  ", " → ") for each in re.split(r";  |;\n", rewrite)]
    cells = [
        f"({name})" if name == DECORRELATION else f"`{name}`",
        "<br>".join(re.sub(r"([*<_])", r"\\\1", each.replace("`", "")) for each in examples),
        reason,
    ]
    return "| " + " | ".join(" ".join(cell.split()).replace("|", "\\|") for cell in cells) + " |\n"


if __name__ == "__main__":
    path = Path(sys.argv[1])
    path.write_text(with_current_table(path.read_text("utf-8")), "utf-8")
