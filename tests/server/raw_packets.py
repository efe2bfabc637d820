"""The packets of a native client, made by hand so that tests and the fuzzer can spoil them."""

from collections.abc import Mapping

from olap.formats.native.frames import Method, encode_frames
from olap.formats.native.source import number_bytes, text_bytes

NEWEST = 54460
PING, CANCEL = b"\4", b"\3"


def texts(*values: str) -> bytes:
    return b"".join(map(text_bytes, values))


def numbers(*values: int) -> bytes:
    return b"".join(map(number_bytes, values))


def hello(revision: int = NEWEST, user: str = "", password: str = "") -> bytes:
    """With the addendum, for which no answer has to be awaited."""
    greeting = b"\0" + texts("by hand") + numbers(1, 1, revision) + texts("", user, password)
    return greeting + texts("") * (revision >= 54458)


def block(*columns: tuple[str, str, bytes], rows: int = 0, revision: int = NEWEST) -> bytes:
    dense = b"\0" * (revision >= 54454)
    written = [texts(name, type_) + dense + values for name, type_, values in columns]
    return numbers(len(columns), rows) + b"".join(written)


def data(content: bytes = block(), method: Method | None = None, table: str = "") -> bytes:
    parts = [b"\1\0\2\xff\xff\xff\xff\0", content]
    return b"\2" + texts(table) + b"".join(encode_frames(parts, method) if method else parts)


def query(
    sql: str,
    revision: int = NEWEST,
    method: Method | None = None,
    parameters: Mapping[str, str] | None = None,
    tables: bytes = b"",
) -> bytes:
    client = b"\1" + texts("", "", "0.0.0.0:0") + bytes(8) * (revision >= 54449)
    client += b"\1" + texts("me", "here", "by hand") + numbers(1, 1, revision) + texts("")
    client += numbers(0) * (revision >= 54448) + numbers(1)
    client += (b"\1" + bytes(24) + texts("trace") + b"\0") * (revision >= 54442)
    client += numbers(0, 0, 0) * (revision >= 54453)
    setting = texts("max_threads") + (b"\0" + texts("2") if revision >= 54429 else numbers(2))
    packet = b"\1" + texts("") + client + setting + texts("") + texts("") * (revision >= 54441)
    packet += numbers(2, method is not None) + texts(sql)
    if revision >= 54459:
        for name, value in (parameters or {}).items():
            packet += texts(name) + b"\2" + texts(value)
        packet += texts("")
    return packet + tables + data(method=method)
