"""Spell rows as a Markdown table, in which no text becomes markup."""

from collections.abc import Sequence

from olap.formats.text_lines import Csv, Framing
from olap.functions import explicit_cast
from olap.functions.resolution import call
from olap.functions.surroundings import require_constant
from olap.plan.expressions import Coalesce, Expression, Literal
from olap.types import VARCHAR

# In turn: markup, line breaks, and what else could steer a terminal.
_REPLACEMENTS = ((r"[\\|`*_~$&<>\[\]]", r"\\\0"), (r"\r\n|[\r\n]", "<br>"), (r"\p{Cc}", "\ufffd"))


class Markdown(Csv):
    def line(self, names: Sequence[str], values: Sequence[Expression]) -> Expression:
        parts = [part for value in values for part in (_text("| "), _cell(value), _text(" "))]
        return call("encode", call("concat", *parts, _text("|\n")))

    def framing(self, names: Sequence[str]) -> Framing:
        header = require_constant(self.line(names, list(map(_text, names))), "the header")
        return Framing(header.value + b"| --- " * len(names) + b"|\n")


def _cell(value: Expression) -> Expression:
    text = explicit_cast(value, VARCHAR)
    for pattern, replacement in () if value.type.is_numeric else _REPLACEMENTS:
        text = call("regexp_replace", text, _text(pattern), _text(replacement), _text("g"))
    return Coalesce((text, _text("NULL")), VARCHAR)


def _text(value: str) -> Literal:
    return Literal(value, VARCHAR)
