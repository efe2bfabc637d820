"""Plain HTTP requests to a test's server, whole or byte by byte."""

import http.client
import socket
import time
from contextlib import closing
from typing import NamedTuple
from urllib.parse import urlencode


class Answer(NamedTuple):
    status: int
    headers: http.client.HTTPMessage
    body: bytes
    is_whole: bool = True

    @property
    def text(self) -> str:
        return self.body.decode()

    @property
    def code(self) -> int:
        return int(self.headers["X-ClickHouse-Exception-Code"] or 0)


def ask(server, body=None, *, path="/", headers=None, method=None, **arguments) -> Answer:
    with closing(http.client.HTTPConnection("127.0.0.1", server.http_port, timeout=30)) as link:
        link.request(
            method or ("GET" if body is None else "POST"),
            f"{path}?{urlencode(arguments)}",
            body.encode() if isinstance(body, str) else body,
            headers or {},
        )
        return _answer(link.getresponse())


def run(server, body, **arguments) -> str:
    """The text of an answer that must be a success."""
    answer = ask(server, body, **arguments)
    assert (answer.status, answer.is_whole) == (200, True), answer.body[-1000:]
    return answer.text


def begin(server, body: bytes, length: int | None = None, **arguments) -> socket.socket:
    """Send a request, or with a greater `length` its start, and read nothing."""
    link = socket.create_connection(("127.0.0.1", server.http_port), timeout=30)
    head = f"POST /?{urlencode(arguments)} HTTP/1.1\r\nHost: localhost\r\n"
    link.sendall(f"{head}Content-Length: {length or len(body)}\r\n\r\n".encode() + body)
    return link


def finish(link: socket.socket) -> Answer:
    with link, http.client.HTTPResponse(link) as response:
        response.begin()
        return _answer(response)


def until(condition) -> None:
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def is_running(server, query_id: str) -> bool:
    return any(job.query_id == query_id for job in server.service.activity.running())


def _answer(response: http.client.HTTPResponse) -> Answer:
    try:
        return Answer(response.status, response.headers, response.read())
    except http.client.IncompleteRead as cut:
        return Answer(response.status, response.headers, cut.partial, is_whole=False)
