"""Cut SQL text into tokens, with one regular expression for each dialect."""

import re
from collections.abc import Iterator
from enum import Enum, auto
from functools import cache, partial
from typing import NamedTuple

from olap.dialects import Dialect
from olap.errors import ProgrammingError


class TokenKind(Enum):
    WORD = auto()
    QUOTED = auto()  # a name in double quotes
    STRING = auto()
    HEX_STRING = auto()
    NUMBER = auto()
    PARAMETER = auto()
    SYMBOL = auto()
    END = auto()


class Token(NamedTuple):
    kind: TokenKind
    key: str  # a word in upper case, or a symbol; empty for all else, so it matches no keyword
    text: str  # without quotes and escapes
    start: int
    end: int


# No group is possessive: before 3.11.5, `re` matches those wrongly.
_DIGITS = r"[0-9]++(?:_[0-9]++)*"
_LETTER = r"[^\x00-@\[-^`{-\x7f\s]"  # A to Z, the underscore, and all beyond ASCII but spaces
_LETTER_OR_DIGIT = r"[^\x00-/:-@\[-^`{-\x7f\s]"
_TOKEN = rf"""
    (?: [\s\ufeff]++ | --[^\n\r]*+ )*
    (?:
      (?P<word> (?![eExXnN]') {_LETTER} (?: {_LETTER_OR_DIGIT}++ | \$ )* )
    | (?P<number> (?: {_DIGITS} (?: \. (?:{_DIGITS})? )? | \.{_DIGITS} ) (?: [eE][-+]?{_DIGITS} )? )
    | (?P<comment> /\* )
    | (?P<symbol> [(),;] | !?~~[~*]? | !~\*? | ~\* | <=> | <-> | ->>? | <[>=<@] | >[>=] | =[=>] | !=
        | :[:=] | \|\| | \*\* | // | && | @> | \^@ | [-+*/%^<>=~!@\#&|.:\[\]{{}}] )
    | (?P<string> [nN]?' (?: [^']++ | '' )* ' )
    | (?P<quoted> " (?: [^"]++ | "" )* " )
    | (?P<escaped> [eE]' (?: [^'\\]++ | '' | \\. )* ' )
    | (?P<hex> [xX]' [^']*+ ' )
    | (?P<dollars> (?P<tag> \$ (?: {_LETTER} {_LETTER_OR_DIGIT}*+ )? \$ ) .*? (?P=tag) )
    | (?P<parameter> \?[0-9]*+ | \${_LETTER_OR_DIGIT}++ (?!\$) )
    | (?P<end> \Z )
    | (?P<other> [eExXnN]?' | . )
    )
"""
# A sign is a token of its own after `<`, `?` is the ternary operator too, and `.2` after a value
# is the second field of a tuple.
_CLICKHOUSE_TOKEN = rf"""
    (?: [\s\ufeff]++ | (?: -- | // | \#[ !] ) [^\n\r]*+ )*
    (?:
      (?P<word> (?![xX]') {_LETTER} (?: {_LETTER_OR_DIGIT}++ | \$ )* )
    | (?P<radix> 0[xX] [0-9a-fA-F]++ (?:_[0-9a-fA-F]++)* | 0[bB] [01]++ (?:_[01]++)* )
    | (?P<number> (?<=\.) [0-9]++
        | (?: {_DIGITS} (?: \. (?:{_DIGITS})? )? | (?<![\w)\]`"]) \.{_DIGITS} )
          (?: [eE][-+]?{_DIGITS} )? )
    | (?P<comment> /\* )
    | (?P<symbol> <=> | -> | <[>=] | >= | =[=>] | != | :[:=] | \|\| | [-+*/%<>=.:\[\]{{}}(),;] )
    | (?P<backslashed> ' (?: [^'\\]++ | '' | \\. )* ' )
    | (?P<backslashed_name> " (?: [^"\\]++ | "" | \\. )* " | ` (?: [^`\\]++ | `` | \\. )* ` )
    | (?P<hex> [xX]' [^']*+ ' )
    | (?P<dollars> (?P<tag> \$ (?: {_LETTER} {_LETTER_OR_DIGIT}*+ )? \$ ) .*? (?P=tag) )
    | (?P<parameter> \? | \${_LETTER_OR_DIGIT}++ (?!\$) )
    | (?P<end> \Z )
    | (?P<other> [xX]?' | . )
    )
"""
_LONGEST_RADIX_NUMBER = 256
_COMMENT_EDGE = re.compile(r"/\*|\*/")
_ESCAPE = re.compile(r"''|\\(?:x([0-9a-fA-F]{1,2})|([0-7]{1,3})|(.))", re.DOTALL)
_CONTROL_CHARACTERS = {"b": "\b", "f": "\f", "n": "\n", "r": "\r", "t": "\t"}
# After any other backslash, as in the pattern '\d+', ClickHouse keeps both characters.
_CLICKHOUSE_ESCAPES = (
    _CONTROL_CHARACTERS
    | {"a": "\a", "e": "\x1b", "v": "\v", "0": "\0", "N": ""}
    | {same: same for same in ["\\", *"'\"`/=", *map(chr, range(32))]}
)


def tokenize(source: str, dialect: Dialect = Dialect.DUCKDB) -> Iterator[Token]:
    """All tokens, the last of which is END."""
    position, pattern = 0, _pattern(dialect)
    # Looking up an enum's member costs as much as the rest of a token.
    word, symbol, number = TokenKind.WORD, TokenKind.SYMBOL, TokenKind.NUMBER
    new, match_at = partial(tuple.__new__, Token), pattern.match  # twice as fast as `Token()`
    while True:
        match = match_at(source, position)
        assert match is not None and match.lastgroup is not None
        group = match.lastgroup
        start, position = match.span(group)
        text = source[start:position]
        if group == "word":
            yield new((word, text.upper() if text.isascii() else text, text, start, position))
        elif group == "symbol":
            yield new((symbol, text, text, start, position))
        elif group == "number":
            yield new((number, "", text, start, position))
        elif group == "comment":
            position = _end_of_comment(source, start)
        else:
            try:
                kind, text = _decode(group, text)
            except ProgrammingError as error:
                raise error.at(source, start, position) from None
            yield Token(kind, "", text, start, position)
            if group == "end":
                return


@cache
def _pattern(dialect: Dialect) -> re.Pattern[str]:
    text = _TOKEN if dialect is Dialect.DUCKDB else _CLICKHOUSE_TOKEN
    return re.compile(text, re.VERBOSE | re.DOTALL)


def _decode(group: str, text: str) -> tuple[TokenKind, str]:
    match group:
        case "string":
            return TokenKind.STRING, text.lstrip("nN")[1:-1].replace("''", "'")
        case "quoted":
            if text == '""':
                raise ProgrammingError("a quoted name cannot be empty")
            return TokenKind.QUOTED, text[1:-1].replace('""', '"')
        case "escaped":
            return TokenKind.STRING, _unescape(text[2:-1])
        case "backslashed":
            return TokenKind.STRING, unescape_as_clickhouse(text[1:-1], text[0])
        case "backslashed_name":
            if len(text) == 2:
                raise ProgrammingError("a quoted name cannot be empty")
            return TokenKind.QUOTED, unescape_as_clickhouse(text[1:-1], text[0])
        case "radix":
            if len(text) > _LONGEST_RADIX_NUMBER:
                raise ProgrammingError("this number has too many digits")
            return TokenKind.NUMBER, str(int(text, 0))
        case "hex":
            return TokenKind.HEX_STRING, text[2:-1]
        case "dollars":
            tag_length = text.index("$", 1) + 1
            return TokenKind.STRING, text[tag_length:-tag_length]
        case "parameter":
            return TokenKind.PARAMETER, text[1:]
        case "end":
            return TokenKind.END, ""
    if text[-1] in "'\"`$":
        raise ProgrammingError("syntax error: this quote is never closed")
    raise ProgrammingError(f"syntax error: unexpected character {text!r}")


def _unescape(text: str) -> str:
    """Numeric escapes stand for bytes, so several of them may make one character."""

    def replace(escape: re.Match[str]) -> str:
        hexadecimal, octal, letter = escape.groups()
        if hexadecimal or octal:
            byte = int(hexadecimal, 16) if hexadecimal else int(octal, 8) % 256
            return _as_character(byte)
        return "'" if letter is None else _CONTROL_CHARACTERS.get(letter, letter)

    return _as_utf8(_ESCAPE.sub(replace, text))


def unescape_as_clickhouse(text: str, quote: str = "") -> str:
    """`quote` stood around the text, and so is doubled in it."""

    def replace(escape: re.Match[str]) -> str:
        hexadecimal, letter = escape.groups()
        if hexadecimal:
            return _as_character(int(hexadecimal, 16))
        return quote if letter is None else _CLICKHOUSE_ESCAPES.get(letter, escape[0])

    escapes = (quote and f"{quote * 2}|") + r"\\(?:x([0-9a-fA-F]{2})|(.))"
    return _as_utf8(re.sub(escapes, replace, text, flags=re.DOTALL))


def _as_character(byte: int) -> str:
    return bytes([byte]).decode(errors="surrogateescape")


def _as_utf8(text: str) -> str:
    try:
        return text.encode(errors="surrogateescape").decode()
    except UnicodeError:
        raise ProgrammingError("the escapes in this string are not valid UTF-8") from None


def _end_of_comment(source: str, start: int) -> int:
    depth = 0
    for edge in _COMMENT_EDGE.finditer(source, start):
        depth += 1 if edge[0] == "/*" else -1
        if depth == 0:
            return edge.end()
    raise ProgrammingError("syntax error: this comment is never closed").at(
        source, start, start + 2
    )
