"""Parse GROUP BY, and spell ROLLUP, CUBE and GROUPING SETS out as a list of sets."""

from collections.abc import Sequence
from itertools import chain, combinations, product
from math import prod
from typing import TypeAlias

from olap.sql import endings, queries
from olap.sql.cursor import Cursor
from olap.sql.syntax import Call, Expression

MAX_SETS = 4096

_Set: TypeAlias = tuple[Expression, ...]


def parse_groups(cursor: Cursor) -> tuple[_Set, tuple[tuple[int, ...], ...]]:
    """The keys, and if there are several sets, the places of each one's keys."""
    factors = queries.parse_list(cursor, _sets)
    _require_few(cursor, prod(map(len, factors)))
    sets = [tuple(chain(*choice)) for choice in product(*factors)]
    if len(sets) == 1 and cursor.token.key == "WITH" and cursor.peek().key in ("ROLLUP", "CUBE"):
        cursor.advance()
        sets = _subtotals(cursor, cursor.advance().key, [(key,) for key in sets[0]])
    if len(sets) == 1:
        return sets[0], ()
    places = {key: place for place, key in enumerate(dict.fromkeys(chain(*sets)))}
    return tuple(places), tuple([tuple([places[key] for key in each]) for each in sets])


def _require_few(cursor: Cursor, sets: int) -> None:
    if sets > MAX_SETS:
        raise cursor.error(f"a GROUP BY can have at most {MAX_SETS} grouping sets")


def _sets(cursor: Cursor) -> list[_Set]:
    if cursor.accept_phrase("GROUPING", "SETS"):
        cursor.descend()
        listed = cursor.enclosed(_sets)
        cursor.depth -= 1
        _require_few(cursor, sum(map(len, listed)))
        return list(chain(*listed))
    if cursor.token.key not in ("ROLLUP", "CUBE") or cursor.peek().key != "(":
        return [_keys(cursor)]
    return _subtotals(cursor, cursor.advance().key, cursor.enclosed(_keys))


def _subtotals(cursor: Cursor, word: str, units: Sequence[_Set]) -> list[_Set]:
    sizes = range(len(units), -1, -1)
    _require_few(cursor, len(sizes) if word == "ROLLUP" else 2 ** len(units))
    if word == "ROLLUP":
        return [tuple(chain(*units[:size])) for size in sizes]
    return [tuple(chain(*chosen)) for size in sizes for chosen in combinations(units, size)]


def _keys(cursor: Cursor) -> _Set:
    if cursor.accept_phrase("(", ")"):
        return ()
    key = endings.parse_key(cursor)
    return key.arguments if isinstance(key, Call) and key.name == "row" else (key,)
