"""Draw the first rows of a result as a table of text."""

import unicodedata
from collections.abc import Sequence
from decimal import Decimal

from olap.types import Field

SHOWN_ROWS = 40
_CELL_WIDTH = 40


def draw(fields: Sequence[Field], rows: Sequence[Sequence[object]]) -> str:
    """The table of the first SHOWN_ROWS. One row more tells it to say that there are others."""
    if not fields:
        return ""
    if [field.name for field in fields] == ["explain_key", "explain_value"] and len(rows) == 1:
        return "\n".join(map(_escaped, str(rows[0][1]).splitlines()))
    heads = [[_cell(field.name) for field in fields], [_cell(str(f.type).lower()) for f in fields]]
    body = [[_cell(_text(value)) for value in row] for row in rows[:SHOWN_ROWS]]
    widths = [max(map(_width, column)) for column in zip(*heads, *body, strict=True)]

    def rule(left: str, middle: str, right: str) -> str:
        return left + middle.join("─" * (width + 2) for width in widths) + right

    def line(cells: list[str]) -> str:
        padded = []
        for field, width, cell in zip(fields, widths, cells, strict=True):
            space = " " * (width - _width(cell))
            padded.append(space + cell if field.type.is_numeric else cell + space)
        return f"│ {' │ '.join(padded)} │"

    count = f"{len(body)} row{'' if len(body) == 1 else 's'}"
    footer = f"the first {count}; there are more" if len(rows) > len(body) else count
    return "\n".join(
        [rule(*"┌┬┐"), *map(line, heads), rule(*"├┼┤"), *map(line, body), rule(*"└┴┘"), footer]
    )


def _text(value: object) -> str:
    match value:
        case None:
            return "NULL"
        case bool():
            return str(value).lower()
        case Decimal():
            return f"{value:f}"
        case bytes():
            return repr(value)[2:-1]
        case list():
            return f"[{', '.join(map(_text, value))}]"
        case tuple():
            return f"({', '.join(map(_text, value))})"
        case dict():
            return "{" + ", ".join(f"{_text(k)}: {_text(v)}" for k, v in value.items()) + "}"
    return str(value)


def _cell(text: str) -> str:
    return _escaped(text if len(text) <= _CELL_WIDTH else f"{text[: _CELL_WIDTH - 1]}…")


def _escaped(text: str) -> str:
    """Data must not move the cursor or recolour the terminal."""
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)


def _width(text: str) -> int:
    wide = sum(unicodedata.east_asian_width(char) in "WF" for char in text)
    return len(text) + wide - sum(map(bool, map(unicodedata.combining, text)))
