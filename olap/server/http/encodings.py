"""HTTP's content codings."""

import io
import zlib
from typing import BinaryIO, Protocol

import pyarrow as pa

from olap.server.error_codes import Code, Refusal

# With pyarrow's names, best first. Its gzip also reads deflate.
_CODECS = {"zstd": "zstd", "lz4": "lz4", "gzip": "gzip", "deflate": "gzip", "br": "brotli"}
_ZLIB_LEVEL = 3
_ZLIB_WINDOWS = {"gzip": 16 + zlib.MAX_WBITS, "deflate": zlib.MAX_WBITS}


class Encoder(Protocol):
    def encode(self, data: bytes) -> bytes:
        """The client can decode all that was given so far."""

    def finish(self) -> bytes: ...


def preferred(accepted: str) -> str | None:
    """The best coding that an Accept-Encoding allows."""
    offers = [each.replace(" ", "").partition(";q=") for each in accepted.lower().split(",")]
    names = {name for name, is_weighed, weight in offers if not is_weighed or weight.strip("0.")}
    return next((name for name in _CODECS if name in names), None)


def encoder(coding: str) -> Encoder:
    return _Zlib(coding) if coding in _ZLIB_WINDOWS else _Streaming(coding)


def decoder(coding: str, stream: BinaryIO) -> pa.NativeFile:
    if coding not in _CODECS:
        known = ", ".join(_CODECS)
        raise Refusal(Code.NOT_IMPLEMENTED, f"the Content-Encoding {coding!r} is none of {known}")
    return pa.CompressedInputStream(pa.PythonFile(stream, "r"), _CODECS[coding])


class _Zlib:
    """pyarrow's streams have only the slowest level."""

    def __init__(self, coding: str) -> None:
        self._packer = zlib.compressobj(_ZLIB_LEVEL, wbits=_ZLIB_WINDOWS[coding])

    def encode(self, data: bytes) -> bytes:
        return self._packer.compress(data) + self._packer.flush(zlib.Z_SYNC_FLUSH)

    def finish(self) -> bytes:
        return self._packer.flush()


class _Sink(io.BytesIO):
    def close(self) -> None:
        """What closing the compressor writes is still to be taken."""

    def take(self) -> bytes:
        data = self.getvalue()
        self.truncate(self.seek(0))
        return data


class _Streaming:
    """All goes into one frame, as clickhouse-connect reads no second one of zstd."""

    def __init__(self, coding: str) -> None:
        self._sink = _Sink()
        self._packer = pa.CompressedOutputStream(pa.PythonFile(self._sink, "w"), _CODECS[coding])

    def encode(self, data: bytes) -> bytes:
        self._packer.write(data)
        self._packer.flush()
        return self._sink.take()

    def finish(self) -> bytes:
        self._packer.close()
        return self._sink.take()
