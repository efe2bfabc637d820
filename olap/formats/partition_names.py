"""How a Hive partition is spelled as the name of a folder: `key=value`.

Invariant: every text, and NULL, reads back as itself.
"""

import os
from urllib.parse import quote, unquote

from olap.errors import DataError

_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"


def partition_folder(key: str, value: str | None) -> str:
    spelled = _NO_VALUE if value is None else quote(value, safe="")
    # DuckDB takes the bare word for NULL too.
    if value is not None and (value == _NO_VALUE or value.upper() == "NULL"):
        spelled = f"%{ord(value[0]):02X}{value[1:]}"
    return f"{quote(key, safe='')}={spelled}"


def partitions_in(path: str) -> dict[str, str | None]:
    """The keys and values of the folders on a file's path. Of a repeated key, the innermost."""
    found: dict[str, str | None] = {}
    for folder in path.split("/")[:-1]:
        key, _, value = folder.partition("=")
        if key and key != folder:
            found[_unescaped(key, path)] = None if value == _NO_VALUE else _unescaped(value, path)
    return found


def _unescaped(text: str, path: str) -> str:
    try:
        return unquote(os.fsencode(text).decode(), errors="strict")
    except UnicodeError:
        raise DataError(f"a folder's name in {path!r} is not UTF-8") from None
