"""What a request asks for in its URL, its headers and the fields of its form."""

from collections.abc import Mapping
from urllib.parse import parse_qsl

from aiohttp import web

from olap.server.error_codes import Code, Refusal

_PARAMETER = "param_"
_IN_HEADERS = {
    "database": "X-ClickHouse-Database",
    "default_format": "X-ClickHouse-Format",
    "query_id": "X-ClickHouse-Query-Id",
}
# Any other name is that of a setting.
_OWN = frozenset(
    """
    buffer_size client_protocol_version close_session compress database decompress default_format
    password query query_id quota_key session_check session_id session_timeout stacktrace user
    wait_end_of_query
    """.split()  # noqa: SIM905
)
# These settings tune what the server does in one way only, and change no answer.
_IGNORED = frozenset(
    """
    cancel_http_readonly_queries_on_client_close http_headers_progress_interval_ms
    http_native_compression_disable_checksumming_on_decompress http_zlib_compression_level
    send_progress_in_http_headers
    """.split()  # noqa: SIM905
)
_FLAGS = {"0": False, "1": True, "false": False, "true": True}


class Arguments(dict[str, str]):
    @classmethod
    def of(cls, request: web.BaseRequest) -> "Arguments":
        try:
            pairs = parse_qsl(request.rel_url.raw_query_string, True, errors="strict")
            sent = [(name, request.headers.get(header)) for name, header in _IN_HEADERS.items()]
            pairs += [(name, value) for name, value in sent if value]
            "".join([name + value for name, value in pairs]).encode()
        except UnicodeError:
            raise Refusal(Code.BAD_ARGUMENTS, "the URL or a header is not UTF-8") from None
        return cls(pairs)

    @property
    def parameters(self) -> dict[str, str]:
        return {n.removeprefix(_PARAMETER): v for n, v in self.items() if n.startswith(_PARAMETER)}

    @property
    def settings(self) -> dict[str, str]:
        others = _OWN | _IGNORED
        return {n: v for n, v in self.items() if n not in others and not n.startswith(_PARAMETER)}


def flag(given: Mapping[str, str], name: str, default: bool = False) -> bool:
    if name not in given:
        return default
    if (value := _FLAGS.get(given[name].lower())) is None:
        raise Refusal(Code.BAD_ARGUMENTS, f"{name} must be 0 or 1")
    return value


def count(given: Mapping[str, str], name: str, default: int, most: int) -> int:
    text = given.get(name, str(min(default, most)))
    if not (text.isascii() and text.isdigit() and len(text) < 20 and int(text) <= most):
        raise Refusal(Code.BAD_ARGUMENTS, f"{name} must be a whole number from 0 to {most:,}")
    return int(text)
