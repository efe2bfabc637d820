"""Multipart forms, whose fields are arguments and whose files are external tables."""

import io
from typing import NamedTuple

from aiohttp import BodyPartReader, web
from aiohttp.http import HttpProcessingError

from olap.formats.native.columns import WireColumn
from olap.server.error_codes import Code, Refusal
from olap.server.http import formats
from olap.server.http.arguments import Arguments
from olap.server.http.bodies import as_text, too_long
from olap.server.http.channel import within
from olap.server.http.formats.interface import Options, Wanted
from olap.server.limits import Limits
from olap.server.requests import ExternalTable

_PIECE_BYTES = 1 << 18
_MOST_PARTS = 10_000


class Form(NamedTuple):
    fields: dict[str, str]
    files: dict[str, bytes]


async def read_form(request: web.BaseRequest, limits: Limits) -> Form:
    if "Content-Encoding" in request.headers:
        raise Refusal(Code.NOT_IMPLEMENTED, "a multipart form cannot have a Content-Encoding")
    try:
        return await _read_parts(request, limits)
    except (ValueError, AssertionError, RuntimeError, HttpProcessingError) as error:
        raise Refusal(Code.BAD_ARGUMENTS, f"the multipart form is malformed: {error}") from None


async def _read_parts(request: web.BaseRequest, limits: Limits) -> Form:
    form, parts, seconds = Form({}, {}), await request.multipart(), limits.receive_seconds
    field_room, file_room = limits.query_bytes, limits.block_bytes
    while (part := await within(seconds, parts.next(), "sent nothing")) is not None:
        if not isinstance(part, BodyPartReader) or not part.name:
            raise ValueError("a part has no name")
        if len(form.fields) + len(form.files) >= _MOST_PARTS:
            raise ValueError(f"it has more than {_MOST_PARTS:,} parts")
        name = part.name.encode().decode()
        if name in form.fields or name in form.files:
            raise ValueError(f"it has two parts named {name[:100]!r}")
        is_field, data = part.filename is None, bytearray()
        while not part.at_eof():
            data += await within(seconds, part.read_chunk(_PIECE_BYTES), "sent nothing")
            if len(data) > (field_room if is_field else file_room):
                raise too_long(limits) if is_field else _too_large(limits)
        if is_field:
            form.fields[name], field_room = as_text(bytes(data), name), field_room - len(data)
        else:
            form.files[name], file_room = bytes(data), file_room - len(data)
    return form


def take_tables(
    files: dict[str, bytes], arguments: Arguments, options: Options, limits: Limits
) -> list[ExternalTable]:
    """The arguments that describe them are taken out, so that they do not pass for settings."""
    tables, room = [], limits.block_bytes
    for name, data in files.items():
        read = formats.reader(arguments.pop(f"{name}_format", "TabSeparated"))
        wanted = Wanted(_take_columns(name, arguments), takes_nulls=False)
        incoming, batches = read(io.BytesIO(data), wanted, options), []
        for batch in incoming.batches:
            if (room := room - batch.nbytes) < 0:
                raise _too_large(limits)
            batches.append(batch)
        tables.append(ExternalTable(name, incoming.columns, batches))
    return tables


def _take_columns(table: str, arguments: Arguments) -> list[WireColumn]:
    """They are written as the inside of a Tuple is."""
    structure, types = (arguments.pop(f"{table}_{each}", "") for each in ("structure", "types"))
    if not (structure or types):
        raise Refusal(
            Code.BAD_ARGUMENTS, f"the external table needs {table}_structure or {table}_types"
        )
    row = WireColumn.parse("", f"Tuple({structure or types})").wire
    fields = enumerate(zip(row.type.fields, row.members, strict=True), 1)
    return [WireColumn(field.name or f"_{at}", wire) for at, (field, wire) in fields]


def _too_large(limits: Limits) -> Refusal:
    limit = f"{limits.block_bytes:,} bytes (block_bytes)"
    return Refusal(Code.LIMIT_EXCEEDED, f"the external tables have more than {limit}")
