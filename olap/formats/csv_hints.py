"""Tell a column of numbers or dates that had to stay text, and which option would read it.

Such text is exact, and cannot be summed by mistake. But it sorts as text, so the user is warned.
"""

import re
from collections.abc import Sequence

from olap import types
from olap.formats.csv_layout import MISSING
from olap.formats.spellings import Spelling

_LONGEST = 60  # characters of a number or a date
_DIGITS = r"(?:\d{1,3}(?:[.,'\s]\d{3})+|\d*)(?:[.,\uff0e]\d+)?(?:e[-+]?\d+)?"
_NUMBER = re.compile(
    rf"(?=.*\d)[-+\u2212(]?(?:(?P<before>[A-Z]?[$€£¥₹]|[A-Z]{{3}}(?=\s))\s?-?)?{_DIGITS}"
    r"(?:\s?(?P<after>[$€£¥₹%]|(?<=\s)(?:[A-Z]{3}|[a-z°]{1,3}[CF]?)))?[-)]?"
)
_CODE = re.compile(r"0\d+|\+\d+|\d{39,}|\d{1,3}(\.\d{1,3}){3}")
_DATE = re.compile(
    r"(\d\d?([-/ ])(\d\d?|[A-Za-z]{3})\2(\d\d){1,2}|\d\d\.\d\d\.(\d\d){1,2}|\d{4}-\d\d-\d\d)"
    r"([ T]\d\d?:.*)?"
)


def likely_spellings(cells: Sequence[str]) -> list[Spelling]:
    """Those of which one was meant, if most of a column's first cells are numbers or dates."""
    cells = [cell for cell in map(str.strip, cells) if cell.lower() not in MISSING]
    short = [cell for cell in cells if len(cell) < _LONGEST]
    if any(map(_CODE.fullmatch, short)):
        return []
    if 2 * sum(_DATE.fullmatch(cell) is not None for cell in short) > len(cells):
        moments = (types.TIMESTAMP_NS, types.TIMESTAMPTZ_NS)
        return [Spelling(type_, True, order=order) for type_ in moments for order in ("dm", "md")]
    numbers = list(filter(_NUMBER.fullmatch, short))
    if 2 * len(numbers) > len(cells) and len(set(map(unit_of, numbers)) - {""}) < 2:
        return [Spelling(types.DOUBLE, True), Spelling(types.HUGEINT, True)]
    return []


def way_to_read(name: str, cell: str, spelling: Spelling) -> str | None:
    """For a cell that does not fit the likeliest spelling. None if it shows a column of codes."""
    if _CODE.fullmatch(cell):
        return None
    is_word = not any(map(str.isdigit, cell)) or cell == "#DIV/0!"
    if is_word and cell.lstrip("\ufeff") != name:  # and not the header once more
        return f"nullstr = ['', {cell!r}] if it stands for NULL"
    if not spelling.type.is_numeric and _DATE.fullmatch(cell):
        return "timestampformat" if ":" in cell else "dateformat, such as '%d/%m/%y'"
    declared = f"types = {{'{name}': '{'DOUBLE' if spelling.type.is_numeric else 'TIMESTAMP'}'}}"
    if not _NUMBER.fullmatch(cell):
        return f"{declared} with store_rejects = true to set such rows aside"
    if unit := unit_of(cell):
        return f"units = {{'{name}': '{unit}'}}"
    return "thousands or decimal_separator" if re.search(r"[,'\s]|\..*\.", cell) else declared


def unit_of(cell: str) -> str:
    number = _NUMBER.fullmatch(cell[:_LONGEST].strip())
    return (number["before"] or number["after"] or "") if number else ""
