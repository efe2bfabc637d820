"""What a client asks for, in a form that both protocols share."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

import pyarrow as pa

from olap.dialects import Dialect
from olap.errors import ProgrammingError
from olap.sql.lexer import Token, TokenKind, tokenize
from olap.types import Type

_QUERY_STARTS = ("SELECT", "WITH", "FROM", "DEFAULT")


class Typed(Protocol):
    """A `WireColumn` or a `Field`."""

    @property
    def name(self) -> str: ...

    @property
    def type(self) -> Type: ...


class ExternalTable(NamedTuple):
    """Rows that a client sends along, for one query to read."""

    name: str
    columns: Sequence[Typed]
    batches: Iterable[pa.RecordBatch]


@dataclass(frozen=True, slots=True)
class Request:
    sql: str
    query_id: str = ""
    settings: Mapping[str, str] = field(default_factory=dict)
    parameters: Mapping[str, str] = field(default_factory=dict)  # in ClickHouse's escaped text
    database: str = ""
    read_only: bool = False
    tables: Sequence[ExternalTable] = ()


class InsertHead(NamedTuple):
    """Offsets into the text of an insert whose rows are not those of a query."""

    end: int  # after VALUES, or after the name of the format
    data: int
    is_values: bool


def insert_head(text: str) -> InsertHead | None:
    """Nothing after the head is looked at, so that may be any bytes."""
    try:
        last = _last_of_head(tokenize(text, Dialect.CLICKHOUSE))
    except ProgrammingError:
        return None  # the parser will say it
    if last is None:
        return None
    # As in ClickHouse, the data begins after blanks and at most one line break.
    data = last.end
    while text.startswith((" ", "\t", "\f"), data):
        data += 1
    for line_break in "\r\n":
        data += text.startswith(line_break, data)
    return InsertHead(last.end, data, last.key == "VALUES")


def data_offset(head: bytes) -> int | None:
    """Where the data of `INSERT ... FORMAT x` begins. VALUES are SQL, and no data."""
    text = head.decode(errors="surrogateescape")
    found = insert_head(text)
    if found is None or found.is_values:
        return None
    return len(text[: found.data].encode(errors="surrogateescape"))


def _last_of_head(tokens: Iterator[Token]) -> Token | None:
    if (previous := next(tokens).key) != "INSERT":
        return None
    depth = 0
    for token in tokens:
        depth += (token.key == "(") - (token.key == ")")
        is_name = previous in ("INTO", "TABLE", ".")
        if not depth and not is_name:
            if token.key in _QUERY_STARTS:
                return None
            if token.key == "VALUES":
                return token
            if token.key == "FORMAT":
                name = next(tokens)
                return name if name.kind is TokenKind.WORD else None
        previous = token.key
    return None
