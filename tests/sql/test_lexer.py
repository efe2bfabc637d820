"""Tokens, their text and their places."""

import pytest

from olap.errors import ProgrammingError
from olap.sql.lexer import TokenKind, tokenize


def texts(source: str) -> list[str]:
    return [token.text for token in tokenize(source)][:-1]


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("a<=-1", ["a", "<=", "-", "1"]),
        ("a::int||b", ["a", "::", "int", "||", "b"]),
        ("1. .5 1_000 1e-3 1e", ["1.", ".5", "1_000", "1e-3", "1", "e"]),
        ('\'it\'\'s\' "a ""b"""', ["it's", 'a "b"']),
        (r"'a\n' E'a\n\'\xC3\xA9'", ["a\\n", "a\n'é"]),
        ("$$it's$$ $q$ $$ $q$", ["it's", " $$ "]),
        ("? ?2 $1 $name", ["", "2", "1", "name"]),
        ("a -- b\n/* c /* d */ e */ f", ["a", "f"]),
        ("\ufeffgröße\u00a0a$1", ["größe", "a$1"]),
    ],
)
def test_texts(source: str, expected: list[str]) -> None:
    assert texts(source) == expected


def test_only_a_bare_word_can_be_a_keyword() -> None:
    assert [token.key for token in tokenize("from \"from\" 'from'")] == ["FROM", "", "", ""]


def test_places_include_quotes() -> None:
    string, end = tokenize(" 'ab' ")
    assert (string.kind, string.start, string.end) == (TokenKind.STRING, 1, 5)
    assert (end.kind, end.start) == (TokenKind.END, 6)


@pytest.mark.parametrize(
    ("source", "complaint"),
    [
        ("'open", "never closed"),
        ('"open', "never closed"),
        ("$$open", "never closed"),
        ("e'open\\'", "never closed"),
        ("/* a /* b */", "never closed"),
        ('""', "cannot be empty"),
        (r"e'\xff'", "not valid UTF-8"),
        ("a \\ b", "unexpected character"),
    ],
)
def test_errors(source: str, complaint: str) -> None:
    with pytest.raises(ProgrammingError, match=complaint):
        texts(source)
