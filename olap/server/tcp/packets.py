"""Decode what a client sends.

No packet says its own size. So after any error from here the stream is out of step, and the
connection has to end.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from olap.dialects import Dialect
from olap.errors import NotSupportedError
from olap.formats.native.blocks import Block, read_block
from olap.formats.native.columns import WireColumn, columns_like
from olap.formats.native.frames import Frames, Method, WrongChecksum
from olap.formats.native.source import BlockLimits, OverLimit, Source
from olap.server.error_codes import Code, Refusal
from olap.server.limits import Limits
from olap.server.requests import ExternalTable, insert_head
from olap.server.tcp.protocol import REVISION, FromClient, Since
from olap.sql.cursor import Cursor
from olap.sql.lexer import TokenKind

_LONGEST_WORD = 4096  # bytes of a name, a password, an address and the like
_MOST_SETTINGS = 10_000
_MOST_TABLES = 1000
_BLOCK_COST = 1000  # bytes that each column of a block takes beside its values
_OVER_TCP = 1  # how the query came to its first server
_TO_COMPLETION = 2  # the stage up to which it is to run
_IS_QUOTED = 2  # a flag of a setting
_BLOCK_INFO_BYTES = {1: 1, 2: 4}  # by the number of the field. They matter only between servers

# Old clients send each setting in its own type, which is a number unless its name ends so.
_TEXT_SETTINGS = (
    *("_mode", "_method", "_ratio", "_probability", "_algorithm", "_strictness", "_delimiter"),
    *("_implementation", "_schema", "_format", "load_balancing", "totals_auto_threshold"),
    *("send_logs_level", "max_streams_multiplier_for_merge_tables"),
)


class Hello(NamedTuple):
    database: str
    user: str
    password: str


class Query(NamedTuple):
    query_id: str
    sql: str
    settings: dict[str, str]
    parameters: dict[str, str]
    tables: list[ExternalTable]
    method: Method | None  # by which the client compresses its blocks


class Packets:
    def __init__(self, source: Source, limits: Limits) -> None:
        self._source, self._limits = source, limits
        self.revision = REVISION  # that both sides have, once the hello is read
        self._repeats_rows = False  # in a script's INSERT, whose text has them too, as blocks
        self._frames: Frames | None = None  # if the last query's blocks are compressed

    def kind(self) -> FromClient:
        """Of the next packet. A ping or a cancel has no more to it."""
        number = self._source.number()
        if number > max(FromClient):
            raise Refusal(Code.UNKNOWN_PACKET_FROM_CLIENT, f"there is no packet {number}")
        return FromClient(number)

    def hello(self) -> Hello:
        with _coded():
            program = self._word("the name of the client")
            *_, revision = self._numbers(3)
            if revision < Since.OLDEST:
                raise NotSupportedError(
                    f"the client has revision {revision} of the protocol, and needs {Since.OLDEST}"
                )
            self.revision = min(revision, REVISION)
            self._repeats_rows = program == "ClickHouse client" and revision < Since.NEWER_TYPES
            names = map(self._word, ("the database", "the user", "the password"))
            return Hello(*names)

    def addendum(self) -> None:
        """What follows the server's hello: the key of a quota."""
        self._skip_texts(self.revision >= Since.ADDENDUM)

    def query(self) -> Query:
        """With the blocks that follow it, up to the empty one."""
        with _coded():
            query_id = self._word("the id of the query")
            self._skip_client_info()
            settings = self._settings()
            self._skip_texts(self.revision >= Since.SERVER_SECRET)
            stage, is_compressed = self._numbers(2)
            if stage != _TO_COMPLETION:
                raise NotSupportedError("running a query up to a stage is not supported")
            sql = self._source.text("the query", self._limits.query_bytes)
            parameters = self._settings() if self.revision >= Since.PARAMETERS else {}
        if self._repeats_rows and (head := insert_head(sql)):
            sql = sql[: head.end]
        most_bytes = self._limits.decompressed_bytes
        self._frames = Frames(self._source, most_bytes) if is_compressed else None
        tables = self._external_tables()
        method = self._frames.method if self._frames else None
        return Query(query_id, sql, settings, parameters, tables, method)

    def data(self, expected: Sequence[WireColumn] = ()) -> tuple[str, Block]:
        """The name of a table, and a block. One without columns ends a series."""
        with _coded():
            table = self._word("the name of a table")
            source = Source(self._frames.next_content) if self._frames else self._source
            _skip_block_info(source)
            limits = BlockLimits(self._limits.block_rows, self._limits.block_bytes)
            says_dense = self.revision >= Since.SPARSE_COLUMNS
            block = read_block(source, limits, columns_like(expected), says_dense=says_dense)
        if self._frames and source.held:
            raise Refusal(Code.INCORRECT_DATA, "a compressed frame goes on after its block")
        return table, block

    def _external_tables(self) -> list[ExternalTable]:
        tables: dict[str, list[Block]] = {}
        size = 0
        while True:
            if (kind := self.kind()) is not FromClient.DATA:
                raise unexpected(kind, "after a query")
            name, block = self.data()
            if not block.columns:
                return [
                    ExternalTable(name, blocks[0].columns, [each.batch for each in blocks])
                    for name, blocks in tables.items()
                ]
            blocks = tables.setdefault(name or "_data", [])
            blocks.append(block)
            if block.columns != blocks[0].columns:
                raise Refusal(
                    Code.INCORRECT_DATA, f'the blocks of "{name}" differ in their columns'
                )
            size += block.batch.nbytes + _BLOCK_COST * len(block.columns)
            if size > self._limits.block_bytes or len(tables) > _MOST_TABLES:
                raise Refusal(
                    Code.LIMIT_EXCEEDED,
                    f"the limit is {_MOST_TABLES} external tables,"
                    f" of {self._limits.block_bytes} bytes in all",
                )

    def _skip_client_info(self) -> None:
        source, revision = self._source, self.revision
        if not source.byte():
            return
        self._skip_texts(3)  # the first user, query and address
        source.take(8 * (revision >= Since.START_TIME))
        if source.byte() != _OVER_TCP:
            raise NotSupportedError("a query that another server passes on is not supported")
        self._skip_texts(3)  # the account, the host and the program
        self._numbers(3)  # its version
        self._skip_texts(1)  # the key of a quota
        self._numbers(1 + (revision >= Since.DISTRIBUTED_DEPTH))  # and the version's patch
        if revision >= Since.TRACING and source.byte():
            source.take(16 + 8)  # the trace and the span
            self._skip_texts(1)
            source.byte()
        self._numbers(3 * (revision >= Since.REPLICAS))

    def _settings(self) -> dict[str, str]:
        """Or parameters, which have the same form."""
        settings: dict[str, str] = {}
        room = self._limits.query_bytes
        for _ in range(_MOST_SETTINGS):
            if not (name := self._word("the name of a setting")):
                return settings
            has_flags = self.revision >= Since.SETTINGS_AS_TEXT
            flags = self._source.number() if has_flags else 0
            if has_flags or name.endswith(_TEXT_SETTINGS):
                value = self._source.text(f'the value of "{name}"', max(room, 0))
            else:
                value = str(self._source.number())
            room -= len(name) + len(value)
            settings[name] = _unquoted(value) if flags & _IS_QUOTED else value
        raise OverLimit(f"the limit is {_MOST_SETTINGS} settings, and as many parameters")

    def _word(self, what: str) -> str:
        return self._source.text(what, _LONGEST_WORD)

    def _numbers(self, count: int) -> list[int]:
        return [self._source.number() for _ in range(count)]

    def _skip_texts(self, count: int) -> None:
        """They need not be UTF-8."""
        for _ in range(count):
            if (size := self._source.number()) > _LONGEST_WORD:
                raise OverLimit(f"a name has {size} bytes, and the limit is {_LONGEST_WORD}")
            self._source.take(size)


def unexpected(kind: FromClient, when: str) -> Refusal:
    return Refusal(Code.UNEXPECTED_PACKET_FROM_CLIENT, f"a packet {kind.name} came {when}")


@contextmanager
def _coded() -> Iterator[None]:
    try:
        yield
    except OverLimit as error:
        raise Refusal(Code.LIMIT_EXCEEDED, str(error)) from None
    except WrongChecksum as error:
        raise Refusal(Code.CHECKSUM_DOESNT_MATCH, str(error)) from None


def _skip_block_info(source: Source) -> None:
    sizes = dict(_BLOCK_INFO_BYTES)
    while field := source.number():
        if field not in sizes:
            raise Refusal(Code.INCORRECT_DATA, f"a block begins with an unknown field {field}")
        source.take(sizes.pop(field))


def _unquoted(value: str) -> str:
    """The value is written as a literal. Only a text needs undoing."""
    if not value.startswith("'"):
        return value
    cursor = Cursor(value, Dialect.CLICKHOUSE)
    if cursor.token.kind is not TokenKind.STRING or cursor.peek().kind is not TokenKind.END:
        raise Refusal(Code.BAD_ARGUMENTS, "the value of a parameter is not one quoted text")
    return cursor.token.text
