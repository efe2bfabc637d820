"""Draw the first rows of a result as a table, of text or of HTML.

Invariant: data stays text. It cannot move the cursor, recolour a terminal or add markup to a page.
"""

import shutil
import sys
import unicodedata
from collections.abc import Sequence
from decimal import Decimal
from typing import TypeAlias

from olap.types import Field

SHOWN_ROWS = 40
_CELL_WIDTH = 40
_NARROWEST_CELL = 16  # rather than cut cells further, columns are hidden
_HTML_CELL_WIDTH = 200
_FRAME = 3  # the spaces around a cell, and the rule before it
_GAP = "…"

_Rows: TypeAlias = Sequence[Sequence[object]]


def draw(fields: Sequence[Field], rows: _Rows, width: int | None = None) -> str:
    """The table of the first SHOWN_ROWS. One row more tells it to say that there are others.

    To fit `width`, long cells are cut, and then columns are left out from the middle.
    """
    if not fields or _is_plan(fields, rows):
        return draw_whole(fields, rows)
    shown = _columns(fields, rows[:SHOWN_ROWS])
    columns = [[_cell(text, _CELL_WIDTH) for text in texts] for texts in shown]
    return _table(fields, columns, width, _footer(rows))


def draw_whole(fields: Sequence[Field], rows: _Rows) -> str:
    """The table of all the rows, with no cell cut."""
    if not fields:
        return ""
    if _is_plan(fields, rows):
        return _plan(rows)
    columns = [list(map(_escaped, texts)) for texts in _columns(fields, rows)]
    return _table(fields, columns, None, _count(rows))


def _table(fields: Sequence[Field], columns: list[list[str]], width: int | None, foot: str) -> str:
    widths = _fitted([max(map(_width, cells)) for cells in columns], width)
    hidden = [place for place in range(len(fields)) if place not in widths]
    if hidden:
        columns[hidden[0]], widths[hidden[0]] = [_GAP] * len(columns[0]), 1
    places = sorted(widths)

    def rule(left: str, middle: str, right: str) -> str:
        return left + middle.join("─" * (widths[place] + 2) for place in places) + right

    def padded(place: int, row: int) -> str:
        cell = _cut(columns[place][row], widths[place])
        space = " " * (widths[place] - _width(cell))
        return space + cell if fields[place].type.is_numeric else cell + space

    name, type_, *body = [
        f"│ {' │ '.join(padded(place, row) for place in places)} │"
        for row in range(len(columns[0]))
    ]
    lines = [rule(*"┌┬┐"), name, type_, rule(*"├┼┤"), *body, rule(*"└┴┘"), foot]
    if hidden:
        lines.append(f"{len(hidden)} of {len(fields)} columns hidden")
    return "\n".join(lines)


def html(fields: Sequence[Field], rows: _Rows) -> str:
    """What `draw` shows, for a notebook, with all of the columns."""
    from html import escape

    if not fields:
        return ""
    if _is_plan(fields, rows):
        return f"<pre>{escape(_plan(rows))}</pre>"

    def line(tag: str, texts: Sequence[str]) -> str:
        cells = [
            f'<{tag} style="text-align: {"right" if field.type.is_numeric else "left"}">'
            f"{escape(_cell(text, _HTML_CELL_WIDTH))}</{tag}>"
            for field, text in zip(fields, texts, strict=True)
        ]
        return f"<tr>{''.join(cells)}</tr>"

    names, types, *body = zip(*_columns(fields, rows[:SHOWN_ROWS]), strict=True)
    # The classes keep MathJax from reading what lies between two dollar signs as a formula.
    return (
        '<div class="tex2jax_ignore mathjax_ignore"><table>'
        f"<thead>{line('th', names)}{line('td', types)}</thead>"
        f"<tbody>{''.join(line('td', texts) for texts in body)}</tbody>"
        f"</table><p>{_footer(rows)}</p></div>"
    )


def _is_plan(fields: Sequence[Field], rows: _Rows) -> bool:
    return [field.name for field in fields] == ["explain_key", "explain_value"] and len(rows) == 1


def _plan(rows: _Rows) -> str:
    return "\n".join(map(_escaped, str(rows[0][1]).splitlines()))


def _columns(fields: Sequence[Field], rows: _Rows) -> list[list[str]]:
    """For each field its name, its type and its values."""
    return [
        [name, str(type_).lower(), *(_text(row[place]) for row in rows)]
        for place, (name, type_) in enumerate(fields)
    ]


def _footer(rows: _Rows) -> str:
    if len(rows) > SHOWN_ROWS:
        return f"the first {SHOWN_ROWS} rows; there are more"
    return _count(rows)


def _count(rows: _Rows) -> str:
    return f"{len(rows)} row{'' if len(rows) == 1 else 's'}"


def _fitted(wanted: Sequence[int], width: int | None) -> dict[int, int]:
    """The width of each column that is shown, by its place."""
    if width is None:
        return dict(enumerate(wanted))
    for most in range(_CELL_WIDTH, _NARROWEST_CELL - 1, -1):
        if sum(min(each, most) + _FRAME for each in wanted) < width:
            return {place: min(each, most) for place, each in enumerate(wanted)}
    room = width - 1 - (_FRAME + len(_GAP)) * (len(wanted) > 1)
    shown = {0: max(1, min(wanted[0], _NARROWEST_CELL, room - _FRAME))}
    room -= shown[0] + _FRAME
    for turn in range(1, len(wanted)):
        place = len(wanted) - (turn + 1) // 2 if turn % 2 else turn // 2
        room -= min(wanted[place], _NARROWEST_CELL) + _FRAME
        if room < 0:
            break
        shown[place] = min(wanted[place], _NARROWEST_CELL)
    return shown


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


def _cell(text: str, width: int) -> str:
    return _cut(_escaped(text if len(text) <= width else text[:width] + _GAP), width)


def _cut(text: str, width: int) -> str:
    if _width(text) <= width:
        return text
    text = text[: width - 1]
    while _width(text) >= width:
        text = text[:-1]
    return text + _GAP


def _escaped(text: str) -> str:
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    wide = sum(unicodedata.east_asian_width(char) in "WF" for char in text)
    return len(text) + wide - sum(map(bool, map(unicodedata.combining, text)))


def terminal_width() -> int | None:
    is_terminal = hasattr(sys.stdout, "isatty") and sys.stdout.isatty()
    return shutil.get_terminal_size().columns if is_terminal else None
