"""The page at /play. It may run only its own script, and talk only to this server."""

import base64
import hashlib
from functools import cache
from importlib.resources import files

from aiohttp import web

from olap.server.http.replies import text_response


def page_response() -> web.Response:
    page, policy = _assembled()
    headers = {
        "Content-Type": "text/html; charset=UTF-8",
        "Content-Security-Policy": policy,
        "Referrer-Policy": "same-origin",
    }
    return text_response(page, headers=headers)


@cache
def _assembled() -> tuple[str, str]:
    page, style, script = (
        files("olap.server.http").joinpath(f"play.{kind}").read_text("utf-8")
        for kind in ("html", "css", "js")
    )
    page = page.replace("<style></style>", f"<style>{style}</style>")
    page = page.replace("<script></script>", f"<script>{script}</script>")
    policy = (
        f"default-src 'none'; script-src {_source(script)}; style-src {_source(style)}; "
        "connect-src 'self'; img-src data:; base-uri 'none'; form-action 'none'; "
        "frame-ancestors 'none'; require-trusted-types-for 'script'"
    )
    return page, policy


def _source(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"
