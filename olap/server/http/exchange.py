"""One request with a query, from its credentials to the last byte of its result."""

import asyncio
import io
import json
import shutil
import tempfile
from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from contextlib import ExitStack
from functools import partial
from typing import BinaryIO, cast
from urllib.parse import quote

from aiohttp import web

from olap.formats.native.columns import WireColumn
from olap.server.error_codes import Code, Refusal
from olap.server.http import formats
from olap.server.http.access import identify
from olap.server.http.arguments import Arguments, count, flag
from olap.server.http.bodies import open_body, split_statement
from olap.server.http.channel import Channel
from olap.server.http.encodings import preferred
from olap.server.http.formats.interface import Options, Result, Wanted
from olap.server.http.forms import read_form, take_tables
from olap.server.http.replies import HELD_BYTES, MOST_HELD_BYTES, Reply
from olap.server.http.sessions import Sessions
from olap.server.jobs import Job
from olap.server.requests import ExternalTable, Request
from olap.server.service import Service

_VISIBLE = bytes(range(0x21, 0x7F))
_MOST_PRETTY_ROWS = 100_000
_NEWEST_REVISION = 2**32


class Exchange:
    def __init__(self, service: Service, sessions: Sessions, request: web.BaseRequest) -> None:
        self._service, self._sessions, self._request = service, sessions, request
        self._limits = service.limits
        self._arguments = Arguments.of(request)
        self._channel = Channel()
        self._reply = Reply(request, self._channel, service)
        self._job: Job | None = None
        self._spooled = ExitStack()

    async def answer(self, threads: Executor) -> web.StreamResponse:
        work = threads.submit(self._run)
        try:
            await asyncio.wrap_future(work)
            return await self._reply.deliver()
        except asyncio.CancelledError:  # the client has gone
            self._channel.interrupt()
            if self._job and not work.done():
                self._job.cancel()
            raise
        finally:
            work.add_done_callback(lambda _: self._reply.close())

    def _run(self) -> None:
        """The session is free again before the client sees the end of the reply."""
        try:
            with self._spooled:
                self._run_in_session()
            self._reply.succeed()
        except Exception as error:
            self._reply.fail(error)

    def _run_in_session(self) -> None:
        user = identify(self._service, self._request, self._arguments)
        request, data = self._read_request()
        peer = self._request.remote or ""
        open_session = partial(self._service.open_session, user, peer, interface="http")
        with self._sessions.lease(user.name, self._arguments, open_session) as lease:
            job = self._job = lease.session.start(request)
            job.on_cancel = self._channel.interrupt
            if self._channel.is_interrupted:
                job.cancel()
            self._reply.identity["X-ClickHouse-Query-Id"] = quote(job.query_id, _VISIBLE)
            self._reply.summary = partial(_summary, job)
            with job:
                if job.expected is not None:
                    self._insert(job, Wanted(job.expected, job.nullable_defaults), data)
                elif job.columns is not None:
                    self._write(job, job.columns)
                else:
                    lease.may_have_state = True

    def _read_request(self) -> tuple[Request, BinaryIO]:
        """And the data that follows its statement."""
        arguments, is_post = self._arguments, self._request.method == "POST"
        tables: list[ExternalTable] = []
        body: BinaryIO = io.BytesIO()
        if is_post and self._request.content_type == "multipart/form-data":
            form = self._channel.wait_for(read_form(self._request, self._limits))
            arguments.update(form.fields)
            options = self._options(arguments, self._service.time_zone)
            tables = take_tables(form.files, arguments, options, self._limits)
        elif is_post:
            has_frames = flag(arguments, "decompress")
            body = open_body(self._request, self._channel, self._limits, has_frames=has_frames)
        sql, data = split_statement(arguments.get("query", ""), body, self._limits)
        request = Request(
            sql,
            query_id=arguments.get("query_id", ""),
            settings=arguments.settings,
            parameters=arguments.parameters,
            database=arguments.get("database", ""),
            read_only=not is_post,
            tables=tables,
        )
        return request, data

    def _insert(self, job: Job, wanted: Wanted, data: BinaryIO) -> None:
        if self._request.content_type == "multipart/form-data":
            raise Refusal(Code.BAD_ARGUMENTS, "the rows of an insert cannot be sent as a form")
        read = formats.reader(job.format or "Values")
        incoming = read(data, wanted, self._options(job.settings, job.time_zone))
        job.insert(incoming.columns, incoming.batches, incoming.omitted)

    def _write(self, job: Job, columns: Sequence[WireColumn]) -> None:
        arguments = self._arguments
        format_ = formats.find(job.format or arguments.get("default_format", "TabSeparated"))
        options = self._options(job.settings, job.time_zone)
        headers = {
            "Content-Type": format_.content_type,
            "X-ClickHouse-Format": format_.name,
            "X-ClickHouse-Timezone": quote(options.time_zone, _VISIBLE),
        }
        waits = flag(arguments, "wait_end_of_query")
        held = (
            MOST_HELD_BYTES
            if waits
            else count(arguments, "buffer_size", HELD_BYTES, MOST_HELD_BYTES)
        )
        accepted = self._request.headers.get("Accept-Encoding", "")
        coding = preferred(accepted) if flag(job.settings, "enable_http_compression") else None
        self._reply.begin(headers, held, coding, flag(arguments, "compress"))
        result = Result(columns, job.batches(), lambda: job.totals, partial(_statistics, job))
        format_.write(result, cast(BinaryIO, self._reply), options)

    def _options(self, settings: Mapping[str, str], time_zone: str) -> Options:
        delimiter = settings.get("format_csv_delimiter", ",")
        if len(delimiter.encode()) != 1 or delimiter.isalnum() or delimiter in '"\\.-+\r\n':
            raise Refusal(
                Code.BAD_ARGUMENTS,
                "format_csv_delimiter must be one byte, and no quote, backslash, line break or "
                "part of a number",
            )
        return Options(
            time_zone=time_zone,
            block_rows=self._limits.block_rows,
            block_bytes=self._limits.block_bytes,
            spool=self._spool,
            revision=count(self._arguments, "client_protocol_version", 0, _NEWEST_REVISION),
            csv_delimiter=delimiter,
            skips_unknown_columns=flag(settings, "input_format_skip_unknown_fields", True),
            quotes_wide_integers=flag(settings, "output_format_json_quote_64bit_integers", True),
            quotes_decimals=flag(settings, "output_format_json_quote_decimals"),
            quotes_denormals=flag(settings, "output_format_json_quote_denormals"),
            arrow_strings_are_text=flag(settings, "output_format_arrow_string_as_string", True),
            pretty_rows=count(settings, "output_format_pretty_max_rows", 1000, _MOST_PRETTY_ROWS),
        )

    def _spool(self, stream: BinaryIO) -> BinaryIO:
        file = self._spooled.enter_context(tempfile.TemporaryFile(dir=self._service.temp_directory))  # noqa: SIM115
        shutil.copyfileobj(stream, file)
        return file


def _summary(job: Job) -> str:
    figures = job.progress()._asdict()
    figures["total_rows_to_read"] = figures.pop("total_rows")
    return json.dumps({name: str(value) for name, value in figures.items()}, separators=(",", ":"))


def _statistics(job: Job) -> dict[str, float]:
    progress = job.progress()
    elapsed = progress.elapsed_ns / 1e9
    return {"elapsed": elapsed, "rows_read": progress.read_rows, "bytes_read": progress.read_bytes}
