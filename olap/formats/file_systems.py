"""The file system that a path or URL names, for reading and for writing.

Invariant: no message and no `repr` holds a secret. Every path that SQL names passes through
`FileAccess.fenced` before it is used.
"""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from functools import lru_cache
from typing import TYPE_CHECKING, Any, Self

from olap.errors import Forbidden, NotSupportedError, ProgrammingError

if TYPE_CHECKING:
    from pyarrow.fs import FileSystem

_URL = re.compile(r"([a-z][a-z0-9]+)://(.*)", re.IGNORECASE | re.DOTALL)
_WITH_CREDENTIALS = re.compile(r"[^/]*:[^@]*@|.*\?[^/]*=", re.DOTALL)
_S3_SCHEMES = ("s3", "s3a", "s3n")
_OTHER_SCHEMES = ("gs", "gcs", "abfs", "abfss", "hdfs", "viewfs")


@dataclass(frozen=True, slots=True)
class Fence:
    """Keeps a server's clients to the files of one folder, or from all files."""

    folder: str | None  # without symbolic links

    def inside(self, path: str) -> str:
        """The absolute path of one that is relative to the folder, unless it leads out of that."""
        if self.folder is None:
            raise Forbidden("clients cannot use files: the server was started without --files")
        if _URL.match(path):
            raise Forbidden("clients cannot use URLs")
        whole = os.path.join(self.folder, path)
        # After a wildcard, where `..` leads cannot be told from the text.
        is_plain = "\0" not in path and os.pardir not in path.split(os.sep)
        if (
            not is_plain
            or os.path.commonpath([self.folder, os.path.realpath(whole)]) != self.folder
        ):
            raise Forbidden(f'"{path}" leads out of the server\'s folder of files')
        return whole


@dataclass(frozen=True, slots=True)
class FileAccess:
    """A fence, and the settings such as `s3_endpoint`, which if empty are the AWS client's."""

    fence: Fence | None = None
    endpoint: str = ""
    region: str = ""
    url_style: str = ""
    use_ssl: bool = True
    access_key_id: str = field(default="", repr=False)
    secret_access_key: str = field(default="", repr=False)
    session_token: str = field(default="", repr=False)

    @classmethod
    def of(cls, preferences: Mapping[str, Any], fence: Fence | None) -> Self:
        return cls(fence, *[preferences[f"s3_{each.name}"] for each in fields(cls)[1:]])

    def fenced(self, path: str) -> str:
        return self.fence.inside(path) if self.fence else path

    def local_path(self, path: str) -> str | None:
        """The path on this machine, or None for a URL of another file system."""
        url = _URL.match(path := self.fenced(path))
        if url is None:
            return os.path.expanduser(path)
        return url[2] if url[1].lower() == "file" else None

    def redacted(self, message: str) -> str:
        """A server may quote the request in its complaint."""
        for secret in filter(None, (self.session_token, self.secret_access_key)):
            message = message.replace(secret, "***")
        return message


def remote_path(url: str, access: FileAccess) -> tuple[FileSystem, str]:
    """The file system of a URL, and the path within it."""
    scheme, _, rest = url.partition("://")
    scheme = scheme.lower()
    if scheme not in _S3_SCHEMES + _OTHER_SCHEMES:
        raise NotSupportedError(f"{scheme}:// is not supported: only s3, gs, abfs and hdfs are")
    if _WITH_CREDENTIALS.match(rest):
        raise ProgrammingError(
            "a URL cannot hold keys or options. Give them as settings, such as s3_access_key_id"
        )
    if scheme in _S3_SCHEMES:
        return _s3(access), rest
    authority, _, inner = rest.partition("/")
    system, root = _system_at(f"{scheme}://{authority}/")
    return system, f"{root.rstrip('/')}/{inner}"


@lru_cache(maxsize=8)
def _s3(access: FileAccess) -> FileSystem:
    from pyarrow.fs import S3FileSystem

    if bool(access.access_key_id) != bool(access.secret_access_key):
        raise ProgrammingError("s3_access_key_id and s3_secret_access_key must be set together")
    return S3FileSystem(
        access_key=access.access_key_id or None,
        secret_key=access.secret_access_key or None,
        session_token=access.session_token or None,
        region=access.region or None,
        endpoint_override=access.endpoint or None,
        scheme="https" if access.use_ssl else "http",
        force_virtual_addressing=access.url_style == "vhost",
    )


@lru_cache(maxsize=8)
def _system_at(root: str) -> tuple[FileSystem, str]:
    from pyarrow.fs import FileSystem

    system, path = FileSystem.from_uri(root)
    return system, path


# A client's connections belong to the process that made them.
os.register_at_fork(after_in_child=_s3.cache_clear)
os.register_at_fork(after_in_child=_system_at.cache_clear)
