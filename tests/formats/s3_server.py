"""Just enough of S3, on loopback, for pyarrow's client to list, read and write one bucket."""

import io
import re
import threading
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlsplit
from xml.sax.saxutils import escape

import pytest

KEY_ID, SECRET = "test-key", "s3cr3t-of-the-test"


class Server(ThreadingHTTPServer):
    """The bucket `lake`."""

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.objects: dict[str, bytes] = {}
        self.parts: dict[str, dict[int, bytes]] = {}
        self.touched: set[str] = set()
        self.config = {
            "s3_endpoint": f"127.0.0.1:{self.server_port}",
            "s3_use_ssl": False,
            "s3_region": "eu-west-1",
            "s3_access_key_id": KEY_ID,
            "s3_secret_access_key": SECRET,
        }


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: Server

    def log_message(self, *_: object) -> None:
        pass

    def handle_any(self) -> None:
        url = urlsplit(self.path)
        key = unquote(url.path).removeprefix("/lake").removeprefix("/")
        query = {name: given[0] for name, given in parse_qs(url.query, True).items()}
        body, objects = self._body(), self.server.objects
        if f"Credential={KEY_ID}/" not in self.headers.get("Authorization", ""):
            complaint = f"<Code>AccessDenied</Code><Message>not for {SECRET}</Message>"
            self._reply(403, f"<Error>{complaint}</Error>".encode())
        elif "list-type" in query:
            self._reply(200, self._listing(query.get("prefix", ""), query.get("delimiter")))
        elif "uploads" in query or "uploadId" in query:
            self._upload(key, query, body)
        elif self.command == "PUT":
            source = unquote(self.headers.get("x-amz-copy-source", "")).partition("lake/")[2]
            objects[key] = objects[source] if source else body
            self._reply(200, b"<CopyObjectResult/>" if source else b"")
        elif self.command == "DELETE":
            objects.pop(key, None)
            self._reply(204)
        elif key in objects:
            self.server.touched.add(key)
            ends = re.findall("[0-9]+", self.headers.get("Range", ""))
            part = objects[key][int(ends[0]) : int(ends[1]) + 1] if ends else objects[key]
            self._reply(206 if ends else 200, part)
        else:
            self._reply(404 if key else 200)

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = handle_any

    def _body(self) -> bytes:
        if self.headers.get("Transfer-Encoding") == "chunked":
            body = _unchunked(self.rfile)
        else:
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        is_signed = "aws-chunked" in self.headers.get("Content-Encoding", "")
        return _unchunked(io.BytesIO(body)) if is_signed else body

    def _upload(self, key: str, query: dict[str, str], body: bytes) -> None:
        parts = self.server.parts
        if self.command == "PUT":
            parts.setdefault(key, {})[int(query["partNumber"])] = body
        elif "uploadId" in query:
            pieces = sorted(parts.pop(key, {}).items())
            if self.command == "POST":
                self.server.objects[key] = b"".join(data for _, data in pieces)
        root = ("Initiate" if "uploads" in query else "Complete") + "MultipartUploadResult"
        self._reply(200, f"<{root}><UploadId>1</UploadId><ETag>1</ETag></{root}>".encode())

    def _listing(self, prefix: str, delimiter: str | None) -> bytes:
        entries = {}
        for key, data in sorted(self.server.objects.items()):
            folder, slash, _ = key.removeprefix(prefix).partition("/")
            if key.startswith(prefix) and delimiter and slash:
                entries[f"<CommonPrefixes><Prefix>{escape(prefix + folder)}/</Prefix>"] = (
                    "CommonPrefixes"
                )
            elif key.startswith(prefix):
                entries[f"<Contents><Key>{escape(key)}</Key><Size>{len(data)}</Size>"] = "Contents"
        listed = "".join(f"{start}</{tag}>" for start, tag in entries.items())
        count = f"<KeyCount>{len(entries)}</KeyCount>"
        return f"<ListBucketResult>{count}{listed}</ListBucketResult>".encode()

    def _reply(self, status: int, body: bytes = b"") -> None:
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("ETag", '"1"')
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)


def _unchunked(stream: io.BufferedIOBase) -> bytes:
    chunks = []
    while size := int(stream.readline(), 16):
        chunks.append(stream.read(size + 2)[:-2])
    stream.readline()
    return b"".join(chunks)


@pytest.fixture
def s3(monkeypatch: pytest.MonkeyPatch) -> Iterator[Server]:
    """Connect with `config=s3.config`, so that the client looks nowhere else."""
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with Server() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()
