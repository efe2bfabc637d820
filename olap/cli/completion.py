"""Complete the names of tables, columns and functions, and keywords."""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

from prompt_toolkit.completion import CompleteEvent, Completer, Completion
from prompt_toolkit.document import Document

import olap
from olap.functions.reference import function_names
from olap.keywords import NOT_NAMES, RESERVED

_WORD_AT_END = re.compile(r"(?:(\w+)\.)?(\w*)$")
_BEFORE_TABLE = re.compile(r"\b(from|join|into|table|update|describe|summarize)\s+$", re.IGNORECASE)
_OTHER_KEYWORDS = """
    ALTER ATTACH BEGIN BETWEEN BY CHECKPOINT COMMIT CONFLICT COPY DELETE DROP ENGINE EXISTS EXPLAIN
    INSERT INTERVAL JOIN LIKE MATERIALIZED MERGE OPTIMIZE OVER PARTITION ROLLBACK SET TRUNCATE
    UPDATE VALUES VIEW
"""
_KEYWORDS = sorted(RESERVED.union(_OTHER_KEYWORDS.split()))


class _Column(NamedTuple):
    table: str
    name: str


class Names(Completer):
    """It asks the catalog once, so there is a new one for each statement."""

    def __init__(self, connection: olap.Connection) -> None:
        self._connection = connection

    def get_completions(self, document: Document, event: CompleteEvent) -> Iterator[Completion]:
        word = _WORD_AT_END.search(document.text_before_cursor)
        assert word is not None
        qualifier, start = word[1] or "", word[2]
        before = document.text_before_cursor[: word.start()]
        for kind, names in self._candidates(qualifier, before, document.text).items():
            for name in names:
                if name.lower().startswith(start.lower()):
                    text = _written(name) if kind in ("table", "column") else name
                    yield Completion(text, -len(start), display_meta=kind)

    def _candidates(self, qualifier: str, before: str, text: str) -> dict[str, list[str]]:
        tables = sorted({each.table for each in self._columns})
        if _BEFORE_TABLE.search(before):
            return {"table": tables}
        # An alias is not looked up: it stands for any table that the statement names.
        named = [each for each in tables if each.lower() == qualifier.lower()]
        named = named or [each for each in tables if each.lower() in text.lower()] or tables
        columns = list(dict.fromkeys(each.name for each in self._columns if each.table in named))
        if qualifier:
            return {"column": columns}
        functions = sorted(function_names())
        return {"column": columns, "table": tables, "keyword": _KEYWORDS, "function": functions}

    @cached_property
    def _columns(self) -> list[_Column]:
        with suppress(olap.Error):  # a view may be broken, and typing must go on
            query = "SELECT table_name, column_name FROM information_schema.columns"
            return [_Column(*row) for row in self._connection.sql(query).fetchall()]
        return []


def _written(name: str) -> str:
    is_plain = name.isidentifier() and name.upper() not in NOT_NAMES
    return name if is_plain else '"' + name.replace('"', '""') + '"'
