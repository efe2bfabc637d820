"""ClickHouse's number and name for an error, by which its clients tell errors apart."""

import re
from enum import IntEnum
from typing import NamedTuple

from olap import errors
from olap.formats.native.frames import WrongChecksum
from olap.formats.native.source import OverLimit
from olap.storage.transactions.changes import Conflict


class Code(IntEnum):
    DUPLICATE_COLUMN = 15
    CANNOT_PARSE_INPUT_ASSERTION_FAILED = 27
    CANNOT_READ_ALL_DATA = 33
    BAD_ARGUMENTS = 36
    CHECKSUM_DOESNT_MATCH = 40
    UNKNOWN_FUNCTION = 46
    UNKNOWN_IDENTIFIER = 47
    NOT_IMPLEMENTED = 48
    LOGICAL_ERROR = 49
    UNKNOWN_TYPE = 50
    TABLE_ALREADY_EXISTS = 57
    UNKNOWN_TABLE = 60
    SYNTAX_ERROR = 62
    UNKNOWN_FORMAT = 73
    UNKNOWN_DATABASE = 81
    DATABASE_ALREADY_EXISTS = 82
    UNKNOWN_COMPRESSION_METHOD = 89
    UNKNOWN_PACKET_FROM_CLIENT = 99
    UNEXPECTED_PACKET_FROM_CLIENT = 101
    FILE_DOESNT_EXIST = 107
    NO_DATA_TO_INSERT = 108
    UNKNOWN_SETTING = 115
    INCORRECT_DATA = 117
    ILLEGAL_DIVISION = 153
    TIMEOUT_EXCEEDED = 159
    READONLY = 164
    TOO_MANY_SIMULTANEOUS_QUERIES = 202
    SOCKET_TIMEOUT = 209
    NETWORK_ERROR = 210
    NOT_AN_AGGREGATE = 215
    QUERY_WITH_SAME_ID_IS_ALREADY_RUNNING = 216
    ABORTED = 236
    MEMORY_LIMIT_EXCEEDED = 241
    CANNOT_DECOMPRESS = 271
    LIMIT_EXCEEDED = 290
    CANNOT_INSERT_NULL_IN_ORDINARY_COLUMN = 349
    SESSION_NOT_FOUND = 372
    SESSION_IS_LOCKED = 373
    QUERY_WAS_CANCELLED = 394
    TOO_MANY_ROWS_OR_BYTES = 396
    SYSTEM_ERROR = 425
    UNKNOWN_QUERY_PARAMETER = 456
    BAD_QUERY_PARAMETER = 457
    VIOLATED_CONSTRAINT = 469
    ACCESS_DENIED = 497
    AUTHENTICATION_FAILED = 516
    SERIALIZATION_ERROR = 650


class Refusal(errors.OperationalError):
    """An error of the server's own, which knows its code."""

    def __init__(self, code: Code, message: str) -> None:
        super().__init__(message)
        self.code = code


class Described(NamedTuple):
    code: int
    name: str
    message: str
    status: int  # of HTTP

    @property
    def text(self) -> str:
        return f"Code: {self.code}. DB::Exception: {self.message} ({self.name})"


# The first that fits counts. A pattern is matched with the start of the message.
_KINDS: tuple[tuple[type[BaseException], str, Code], ...] = (
    (errors.ReadOnly, "", Code.READONLY),
    (errors.Forbidden, "", Code.ACCESS_DENIED),
    (errors.NotSupportedError, "", Code.NOT_IMPLEMENTED),
    (errors.ProgrammingError, "syntax error", Code.SYNTAX_ERROR),
    (
        errors.ProgrammingError,
        "there is no (aggregate |window |table )?function",
        Code.UNKNOWN_FUNCTION,
    ),
    (errors.ProgrammingError, 'there is no (table|view|table or view) "', Code.UNKNOWN_TABLE),
    (errors.ProgrammingError, "there is no (schema|database)", Code.UNKNOWN_DATABASE),
    (errors.ProgrammingError, "there is no column|.* has no column", Code.UNKNOWN_IDENTIFIER),
    (errors.ProgrammingError, "there is no type", Code.UNKNOWN_TYPE),
    (errors.ProgrammingError, "there is no setting", Code.UNKNOWN_SETTING),
    (errors.ProgrammingError, "schema .* already exists", Code.DATABASE_ALREADY_EXISTS),
    (
        errors.ProgrammingError,
        "(table|(materialized )?view) .* already exists",
        Code.TABLE_ALREADY_EXISTS,
    ),
    (errors.ProgrammingError, "table .* already has a column", Code.DUPLICATE_COLUMN),
    (errors.ProgrammingError, "column .* must be in GROUP BY", Code.NOT_AN_AGGREGATE),
    (errors.ProgrammingError, "", Code.BAD_ARGUMENTS),
    (OverLimit, "", Code.LIMIT_EXCEEDED),
    (WrongChecksum, "", Code.CHECKSUM_DOESNT_MATCH),
    (errors.DataError, ".*by zero", Code.ILLEGAL_DIVISION),
    (errors.DataError, "", Code.INCORRECT_DATA),
    (errors.IntegrityError, "", Code.VIOLATED_CONSTRAINT),
    (Conflict, "", Code.SERIALIZATION_ERROR),
    (errors.OperationalError, "out of memory|.* memory_limit", Code.MEMORY_LIMIT_EXCEEDED),
    (errors.OperationalError, "the (query|statement) was interrupted", Code.QUERY_WAS_CANCELLED),
    (errors.OperationalError, "no file matches", Code.FILE_DOESNT_EXIST),
    (errors.OperationalError, "", Code.SYSTEM_ERROR),
    (MemoryError, "", Code.MEMORY_LIMIT_EXCEEDED),
    (TimeoutError, "", Code.SOCKET_TIMEOUT),
    (OSError, "", Code.NETWORK_ERROR),
    (EOFError, "", Code.NETWORK_ERROR),
)
# Any other is the fault of the request, and 400. Clients send a request again after a 503.
_STATUSES = {
    code: status
    for status, codes in {
        403: (Code.ACCESS_DENIED, Code.AUTHENTICATION_FAILED, Code.READONLY),
        404: (
            *(Code.UNKNOWN_TABLE, Code.UNKNOWN_DATABASE, Code.UNKNOWN_FUNCTION, Code.UNKNOWN_TYPE),
            *(Code.UNKNOWN_IDENTIFIER, Code.UNKNOWN_SETTING, Code.UNKNOWN_FORMAT),
            Code.SESSION_NOT_FOUND,
        ),
        408: (Code.TIMEOUT_EXCEEDED, Code.SOCKET_TIMEOUT),
        409: (Code.SERIALIZATION_ERROR, Code.SESSION_IS_LOCKED),
        413: (Code.LIMIT_EXCEEDED,),
        500: (
            *(Code.LOGICAL_ERROR, Code.SYSTEM_ERROR, Code.MEMORY_LIMIT_EXCEEDED),
            Code.QUERY_WAS_CANCELLED,
        ),
        501: (Code.NOT_IMPLEMENTED,),
        503: (Code.TOO_MANY_SIMULTANEOUS_QUERIES, Code.ABORTED),
    }.items()
    for code in codes
}


def describe(error: BaseException) -> Described:
    code, message = _code_of(error), str(error) or type(error).__name__
    if code is Code.LOGICAL_ERROR:
        message = f"a bug of the server: {type(error).__name__}: {message}"
    message = message.replace("with SET memory_limit", "with the server's --limit memory_bytes")
    valid = message.encode(errors="backslashreplace").decode()
    return Described(code.value, code.name, valid, _STATUSES.get(code, 400))


def _code_of(error: BaseException) -> Code:
    if isinstance(error, Refusal):
        return error.code
    start = str(error)[:1000]
    for kind, pattern, code in _KINDS:
        if isinstance(error, kind) and re.match(pattern, start):
            return code
    return Code.LOGICAL_ERROR
