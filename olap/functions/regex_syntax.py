"""Check a regular expression in RE2's syntax, and bring it and its options into one form."""

import re
from typing import Any, NamedTuple

import pyarrow as pa

from olap.errors import DataError

MAX_GROUP = 9  # a replacement names a group by one digit
_ASSERTIONS = ("^", "$", r"\A", r"\z", r"\b", r"\B")
_TOKEN = re.compile(
    r"""(?P<quoted>\\Q.*?(?:\\E|\Z))
      | \\[pP]\{\^?\w+\}
      | \\.
      | \[\^?\]?(?:\[:\^?[a-z]+:\]|\\.|[^\]\\])*\]
      | (?P<capture>\((?:\?P?<\w+>|(?!\?)))
      | .""",
    re.VERBOSE | re.DOTALL,
)


class Regex(NamedTuple):
    """A pattern that can be set inside another, with its groups named g1, g2 and so on."""

    source: str
    groups: int
    anchored: bool  # it can match only at the start of a string
    unconditional: str  # the source without `^`, `\b` and the like

    @property
    def may_match_nothing(self) -> bool:
        """False if every match has a character."""
        empty = pa.Array.from_buffers(
            pa.string(), 1, [None, pa.py_buffer(bytes(8)), pa.py_buffer(b"")]
        )
        return bool(compute().match_substring_regex(empty, self.unconditional)[0].as_py())


def compute() -> Any:
    import pyarrow.compute  # slow to import, and seldom needed

    return pyarrow.compute


def parse(pattern: str, options: str) -> Regex:
    flags = {"i": False, "s": False}
    for option in "".join(options.split()):
        if option not in "cilmnps":
            raise DataError(f"'{option}' is not an option of this function. Try c, i, l, n or s")
        if option != "l":
            flags["i" if option in "ci" else "s"] = option in "is"
    if "l" in options:
        pattern = _quoted(pattern)
    # Alone, so that a stray parenthesis is not closed by those added below.
    compute().match_substring_regex(pa.nulls(1, pa.string()), pattern)

    pieces: list[str] = []
    groups, depth, anchored = 0, 0, pattern.startswith("^")
    for token in _TOKEN.finditer(pattern):
        text = token.group()
        if token["capture"]:
            groups += 1
            text = f"(?P<g{groups}>"
        elif token["quoted"]:
            text = _quoted(text[2:].removesuffix("\\E"))
        depth += text.startswith("(") - (text == ")")
        if (text == "|" and depth == 0) or (len(pieces) == 1 and text in ("*", "?", "{")):
            anchored = False
        pieces.append(text)
    chosen = "".join(flag for flag, on in flags.items() if on)
    unconditional = "".join("(?:)" if piece in _ASSERTIONS else piece for piece in pieces)
    return Regex(f"(?{chosen}:{''.join(pieces)})", groups, anchored, unconditional)


def _quoted(text: str) -> str:
    return re.sub(r"[^\w\x80-\U0010ffff]", lambda found: f"\\x{ord(found.group()):02x}", text)
