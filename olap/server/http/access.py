"""Who is asking, and whether a web page is asking in their name.

Any page can make a browser send requests to loopback, and one whose name is made to resolve to
loopback can also read the answers. A password that the page does not know stops both. Without
one, the headers that a page cannot forge must.
"""

import base64
import ipaddress
import re
from collections.abc import Mapping
from contextlib import suppress

from aiohttp import web

from olap.server.error_codes import Code, Refusal
from olap.server.service import Service
from olap.server.users import User

_HOST = re.compile(r"(?:\[([^\]]*)\]|([^:]*))(?::\d*)?")


def identify(service: Service, request: web.BaseRequest, arguments: Mapping[str, str]) -> User:
    name, password = _credentials(request, arguments)
    is_protected = service.needs_password and bool(password)
    # A browser adds the basic credentials that it remembers, whichever page is asking.
    if not is_protected or "Authorization" in request.headers:
        _require_own_origin(request)
    user = service.authenticate(name, password)
    if not is_protected:
        require_local_host(request)
    return user


def require_local_host(request: web.BaseRequest) -> None:
    if host := _HOST.fullmatch(request.headers.get("Host", "localhost").lower()):
        with suppress(ValueError):
            if host[2] == "localhost" or ipaddress.ip_address(host[1] or host[2]).is_loopback:
                return
    raise Refusal(
        Code.ACCESS_DENIED, "without a password, the Host must be localhost or a loopback address"
    )


def _require_own_origin(request: web.BaseRequest) -> None:
    """Its scheme may differ from ours, behind a proxy that does TLS."""
    host = request.headers.get("Host", "").lower()
    own = (f"http://{host}", f"https://{host}")
    is_own_site = request.headers.get("Sec-Fetch-Site", "none") in ("none", "same-origin")
    if not is_own_site or request.headers.get("Origin", own[0]).lower() not in own:
        raise Refusal(
            Code.ACCESS_DENIED,
            "a request from another web origin needs a password, in X-ClickHouse-Key or the URL",
        )


def _credentials(request: web.BaseRequest, arguments: Mapping[str, str]) -> tuple[str, str]:
    headers = request.headers
    ways = [
        (headers.get("X-ClickHouse-User", ""), headers.get("X-ClickHouse-Key", "")),
        (arguments.get("user", ""), arguments.get("password", "")),
        _basic(headers["Authorization"]) if "Authorization" in headers else ("", ""),
    ]
    given = {way for way in ways if any(way)} or {("", "")}
    if len(given) > 1:
        raise Refusal(Code.AUTHENTICATION_FAILED, "the request has credentials that differ")
    name, password = given.pop()
    if any("\ud800" <= character <= "\udfff" for character in name + password):
        raise Refusal(Code.AUTHENTICATION_FAILED, "the credentials are not UTF-8")
    return name, password


def _basic(authorization: str) -> tuple[str, str]:
    scheme, _, encoded = authorization.partition(" ")
    with suppress(ValueError):
        if scheme.lower() == "basic":
            name, _, password = (
                base64.b64decode(encoded.strip(), validate=True).decode().partition(":")
            )
            return name, password
    raise Refusal(Code.AUTHENTICATION_FAILED, "Authorization must have Basic credentials in UTF-8")
