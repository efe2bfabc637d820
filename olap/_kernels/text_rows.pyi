from typing import Any

def split(
    data: bytes,
    shape: Any,
    syntax: int,
    delimiter: int,
    most_rows: int,
    *,
    skips_unknown: bool,
    is_last: bool,
) -> tuple[int, int, bool, tuple[str, int] | None, tuple[Any, ...]]: ...
