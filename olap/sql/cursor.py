"""The parser's place in the tokens, and the steps and errors that all its rules share."""

from collections.abc import Callable
from itertools import islice
from typing import TypeVar

from olap.dialects import Dialect
from olap.errors import NotSupportedError, ProgrammingError
from olap.keywords import CLICKHOUSE_CLAUSE_WORDS, NOT_NAMES
from olap.sql.lexer import Token, TokenKind, tokenize
from olap.sql.syntax import Name, Node, Span

T = TypeVar("T")

# Every later stage recurses over the tree, so this bounds their stacks too.
MAX_DEPTH = 1000
_BATCH = 1024  # tokens read at a time, so that an early error in a huge text comes at once


class Cursor:
    def __init__(self, source: str, dialect: Dialect = Dialect.DUCKDB) -> None:
        self.source = source
        self.dialect = dialect
        self.is_clickhouse = dialect is Dialect.CLICKHOUSE
        self._not_names = CLICKHOUSE_CLAUSE_WORDS if self.is_clickhouse else NOT_NAMES
        self._unread = tokenize(source, dialect)
        self._tokens: list[Token] = []
        self._index = 0
        self.token = self.peek(0)
        self.depth = 0  # a rule that calls `descend` restores this when it is done
        self.totals: list[Node] = []  # the SELECTs WITH TOTALS of the present statement
        self.parameters: set[str] = set()  # of the present statement
        self.cluster: Name | None = None  # after its ON CLUSTER
        self.cluster_settings: dict[str, object] = {}  # those of its SETTINGS that a cluster reads
        self.is_request = False  # the text comes from a server's client
        # Where those of the outermost SETTINGS go, if the server is to judge them.
        self.settings: dict[str, str] | None = None

    def advance(self) -> Token:
        """Step over the present token, which must not be END, and return it."""
        token = self.token
        self._index += 1
        try:
            self.token = self._tokens[self._index]
        except IndexError:
            self.token = self.peek(0)
        return token

    def peek(self, distance: int = 1) -> Token:
        index = self._index + distance
        if index >= len(self._tokens):
            self._tokens += islice(self._unread, _BATCH)
            index = min(index, len(self._tokens) - 1)
        return self._tokens[index]

    def accept(self, key: str) -> bool:
        if self.token.key != key:
            return False
        self.advance()
        return True

    def accept_phrase(self, *keys: str) -> bool:
        """Step over all of these tokens, or none."""
        for distance, key in enumerate(keys):
            if self.peek(distance).key != key:
                return False
        for _ in keys:
            self.advance()
        return True

    def expect(self, key: str) -> None:
        if self.token.key != key:
            raise self.unexpected(key if key.isalpha() else f'"{key}"')
        self.advance()

    def span_from(self, start: int) -> Span:
        return start, self._tokens[self._index - 1].end

    def is_enclosed(self) -> bool:
        """Whether a parenthesis is open."""
        return sum((t.key == "(") - (t.key == ")") for t in self._tokens[: self._index]) > 0

    def descend(self) -> None:
        self.depth += 1
        if self.depth > MAX_DEPTH:
            raise self.error(f"the statement is nested more than {MAX_DEPTH} levels deep")

    def at_name(self) -> bool:
        if self.token.kind is TokenKind.WORD:
            return self.token.key not in self._not_names
        return self.token.kind is TokenKind.QUOTED

    def name(self) -> str:
        """A name where a reserved word cannot be one. DuckDB also takes a string there."""
        if self.is_clickhouse:
            return self.label()
        if not self.at_name() and self.token.kind is not TokenKind.STRING:
            raise self.unexpected("a name")
        return self.advance().text

    def label(self) -> str:
        """A name where any word can be one."""
        if self.token.kind not in (TokenKind.WORD, TokenKind.QUOTED, TokenKind.STRING):
            raise self.unexpected("a name")
        return self.advance().text

    def dotted_name(self) -> Name:
        start = self.token.start
        parts = [self.name()]
        while self.accept("."):
            parts.append(self.label())
        return Name(self.span_from(start), tuple(parts))

    def accept_on_cluster(self) -> None:
        is_named = self.peek(2).kind in (TokenKind.WORD, TokenKind.QUOTED, TokenKind.STRING)
        if is_named and self.cluster is None and self.accept_phrase("ON", "CLUSTER"):
            token = self.token
            self.cluster = Name((token.start, token.end), (self.label(),))

    def column_names(self) -> tuple[str, ...]:
        """`(a, b)` after the name of a table, if it is there."""
        return self.enclosed(Cursor.name) if self.token.key == "(" else ()

    def separated(self, item: Callable[["Cursor"], T]) -> tuple[T, ...]:
        """One item or more, with commas between them."""
        items = [item(self)]
        while self.accept(","):
            items.append(item(self))
        return tuple(items)

    def until(self, closer: str, item: Callable[["Cursor"], T]) -> tuple[T, ...]:
        """Any number of items, each with a comma after it but maybe the last, then `closer`."""
        items = []
        while self.token.key != closer:
            items.append(item(self))
            if not self.accept(","):
                break
        self.expect(closer)
        return tuple(items)

    def enclosed(self, item: Callable[["Cursor"], T]) -> tuple[T, ...]:
        """One item or more in parentheses."""
        self.expect("(")
        if self.token.key == ")":
            raise self.error("syntax error: the parentheses cannot be empty")
        return self.until(")", item)

    def one_or_enclosed(self, item: Callable[["Cursor"], T]) -> tuple[T, ...]:
        return self.enclosed(item) if self.token.key == "(" else (item(self),)

    def error(self, message: str) -> ProgrammingError:
        return ProgrammingError(message).at(self.source, self.token.start, self.token.end)

    def unexpected(self, wanted: str) -> ProgrammingError:
        token = self.token
        if token.kind is TokenKind.END:
            return self.error(f"syntax error at the end of the statement: expected {wanted}")
        written = self.source[token.start : min(token.end, token.start + 40)]
        return self.error(f'syntax error at "{written}": expected {wanted}')

    def unsupported(self, feature: str) -> NotSupportedError:
        error = NotSupportedError(f"{feature} is not supported")
        return error.at(self.source, self.token.start, self.token.end)

    def refuse(self, features: dict[str, str]) -> None:
        """Fail if the present token begins one of these features, given by their first token."""
        if self.token.key in features:
            raise self.unsupported(features[self.token.key])
