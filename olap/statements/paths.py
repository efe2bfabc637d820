"""The names under which a store's one catalog lists things of every schema and kind.

`sales` is a table or view of the schema `main`, `shop.sales` one of `shop`, and `type:shop.mood` a
type. Invariant: a word with a dot, a colon or a quote is quoted, so no two paths share a name.
"""

import re
from enum import StrEnum
from functools import lru_cache
from typing import NamedTuple

from olap.functions.surroundings import speaks_clickhouse

MAIN = "main"
_CLICKHOUSE_MAIN = "default"

_PLAIN = r'[^.:"]+'
_WORD = rf'{_PLAIN}|"(?:[^"]|"")*"'
_PATH = re.compile(rf"(?:([a-z]+):)?(?:({_WORD})\.)?({_WORD})")


class Category(StrEnum):
    """Things of one category cannot share a name in a schema."""

    RELATION = ""
    SCHEMA = "schema"
    TYPE = "type"
    MACRO = "macro"
    SEQUENCE = "sequence"


class Path(NamedTuple):
    schema: str
    name: str
    category: Category = Category.RELATION


def meant_schema(word: str) -> str:
    """What ClickHouse calls a database is a schema here, and its `default` is `main`."""
    return MAIN if word.lower() == _CLICKHOUSE_MAIN and speaks_clickhouse() else word


def shown_schema(schema: str) -> str:
    return _CLICKHOUSE_MAIN if schema == MAIN and speaks_clickhouse() else schema


@lru_cache(maxsize=1024)
def catalog_name(schema: str, name: str, category: Category = Category.RELATION) -> str:
    path = _word(name) if schema.lower() == MAIN else f"{_word(schema)}.{_word(name)}"
    return f"{category}:{path}" if category else path


def schema_name(schema: str) -> str:
    """The name of the schema's own entry."""
    return catalog_name(MAIN, schema, Category.SCHEMA)


def split_path(name: str) -> Path:
    """The inverse of `catalog_name`. A name that the engine made for itself is left whole."""
    match = _PATH.fullmatch(name)
    if match is None:
        return Path(MAIN, name)
    category, schema, last = match.groups()
    return Path(_unquoted(schema or MAIN), _unquoted(last), Category(category or ""))


def beside(name: str, new_name: str) -> str:
    """What an entry is called after `RENAME TO new_name`."""
    return catalog_name(*split_path(name)._replace(name=new_name))


def _word(name: str) -> str:
    return name if re.fullmatch(_PLAIN, name) else '"' + name.replace('"', '""') + '"'


def _unquoted(word: str) -> str:
    return word[1:-1].replace('""', '"') if word.startswith('"') else word
