"""Encode what the server sends, for the revision that a client has."""

from collections.abc import Sequence
from struct import pack

import pyarrow as pa

from olap.formats.native.blocks import encode_block
from olap.formats.native.columns import WireColumn
from olap.formats.native.frames import Method, encode_frames
from olap.formats.native.source import Bytes, number_bytes, text_bytes
from olap.server.activity import Progress
from olap.server.error_codes import describe
from olap.server.service import Service
from olap.server.tcp.old_types import for_old_client
from olap.server.tcp.protocol import REVISION, FromServer, Since

# That the block is neither the overflow of an aggregation nor one of its buckets.
_BLOCK_INFO = b"\1\0\2" + pack("<i", -1) + b"\0"
_NO_TABLE = text_bytes("")


def _numbers(*numbers: int) -> bytes:
    return b"".join(map(number_bytes, numbers))


PONG = _numbers(FromServer.PONG)
END_OF_STREAM = _numbers(FromServer.END_OF_STREAM)
# Some clients wait for this after each block that they send. It is never compressed.
NO_EVENTS = _numbers(FromServer.PROFILE_EVENTS) + _NO_TABLE + _BLOCK_INFO + _numbers(0, 0)


def hello(service: Service) -> bytes:
    major, minor, patch = service.version
    version = _numbers(FromServer.HELLO) + text_bytes("olap") + _numbers(major, minor, REVISION)
    names = text_bytes(service.time_zone) + text_bytes(service.display_name)
    return version + names + _numbers(patch)


def exception(error: BaseException) -> bytes:
    """With no stack trace, and no other exception inside."""
    described = describe(error)
    texts = "DB::Exception", f"DB::Exception: {described.message}", ""
    code = pack("<i", described.code)
    return _numbers(FromServer.EXCEPTION) + code + b"".join(map(text_bytes, texts)) + b"\0"


def block(
    kind: FromServer,
    columns: Sequence[WireColumn],
    batch: pa.RecordBatch | None,
    revision: int,
    method: Method | None,
) -> list[Bytes]:
    if revision < Since.NEWER_TYPES:
        columns = list(map(for_old_client, columns))
    says_dense = revision >= Since.SPARSE_COLUMNS
    parts = [_BLOCK_INFO, *encode_block(columns, batch, says_dense=says_dense)]
    return [_numbers(kind) + _NO_TABLE, *(encode_frames(parts, method) if method else parts)]


def progress(now: Progress, before: Progress | None, revision: int) -> bytes:
    """Clients add these up."""
    names = ["read_rows", "read_bytes", "total_rows"]
    names += ["written_rows", "written_bytes"] * (revision >= Since.WRITTEN_ROWS)
    names += ["elapsed_ns"] * (revision >= Since.ELAPSED_TIME)
    steps = [max(0, getattr(now, name) - getattr(before, name, 0)) for name in names]
    return _numbers(FromServer.PROGRESS, *steps)


def profile_info(rows: int, blocks: int, size: int) -> bytes:
    """It tells of no LIMIT. Without the 1, an old client would try to work that out, and crash."""
    return _numbers(FromServer.PROFILE_INFO, rows, blocks, size, 0, 0, 1)
