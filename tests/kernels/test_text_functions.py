"""The string kernels and regular expressions against Python's `str` and `re`."""

import re
from collections.abc import Callable
from itertools import product

import pyarrow as pa
import pytest
from scalar_cases import compute, words

import olap

TEXTS = words("abé€😀 ", 20, 150) + words("ab ", 40, 150)
SHORT = words("abé ", 2, len(TEXTS))

FUNCTIONS: dict[str, Callable[[str, str], object]] = {
    "length(a)": lambda a, _: len(a),
    "strlen(a)": lambda a, _: len(a.encode()),
    "upper(a)": lambda a, _: a.upper(),
    "lower(upper(a))": lambda a, _: a,
    "a || b": lambda a, b: a + b,
    "trim(a)": lambda a, _: a.strip(" "),
    "ltrim(a, b)": str.lstrip,
    "rtrim(a, b)": str.rstrip,
    "replace(a, b, '<€>')": lambda a, b: a.replace(b, "<€>") if b else a,
    "replace(a, b, '')": lambda a, b: a.replace(b, ""),
    "strpos(a, b)": lambda a, b: a.find(b) + 1,
    "contains(a, b)": str.__contains__,
    "starts_with(a, b)": str.startswith,
    "ends_with(a, b)": str.endswith,
}


@pytest.mark.parametrize("sql", FUNCTIONS)
def test_function(sql: str) -> None:
    computed = compute(sql, a=("VARCHAR", [*TEXTS, None]), b=("VARCHAR", [*SHORT, "a"]))
    assert computed == [*map(FUNCTIONS[sql], TEXTS, SHORT), None]


def test_a_change_of_case_may_change_the_size() -> None:
    assert compute("upper(a)", a=("VARCHAR", ["ɐ" * 20, "\u017f𐐨z{`"])) == ["Ɐ" * 20, "S𐐀Z{`"]


def test_pieces() -> None:
    def substring(text: str, position: int, length: int) -> str:
        start = position + len(text) if position < 0 else position - 1
        first, last = sorted([start, start + length])
        return text[max(first, 0) : max(last, 0)]

    numbers = [-(2**63), -30, -9, -1, 0, 1, 2, 9, 17, 2**32]
    a, n = zip(*product(TEXTS[::10], numbers), strict=True)
    assert compute("[left(a, n), right(a, n)]", a=("VARCHAR", a), n=("BIGINT", n)) == [
        [text[:n], text[-n:] if n else ""] for text, n in zip(a, n, strict=True)
    ]
    within_32_bits = [-(2**32), *numbers[1:-1], 2**32 - 1]
    a, m, n = zip(*product(TEXTS[::10], within_32_bits, within_32_bits), strict=True)
    pieces = compute("substring(a, m, n)", a=("VARCHAR", a), m=("BIGINT", m), n=("BIGINT", n))
    assert pieces == list(map(substring, a, m, n))


def like(text: str, pattern: str) -> bool:
    translated = "".join({"%": ".*", "_": "."}.get(c, re.escape(c)) for c in pattern)
    return re.fullmatch(translated, text, re.DOTALL) is not None


# A search runs across strings that lie end to end, so each layout takes another path.
LAYOUTS: dict[str, Callable[[list[str]], pa.Array]] = {
    "adjacent": pa.array,
    "scattered": lambda texts: pa.concat_arrays([pa.array([t], pa.string_view()) for t in texts]),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_like_with_a_constant_pattern(layout: str) -> None:
    texts = words("abcé", 100, 400) + words("ab", 16, 200)
    patterns = ["", "%", "%%", "ab", "a%", "abbab%", "%ab", "ab%ba", "%c%", "%abca%", "%éé%cc%"]
    patterns += [
        "%ab%ab%",
        "a%bb%b",
        "%aaa%c",
        "_b%",
        "%é_é%",
        "%" + max(texts, key=len)[3:60] + "%",
    ]
    tests = ", ".join(f"a LIKE '{pattern}'" for pattern in patterns)
    computed = compute(f"[{tests}]", a=LAYOUTS[layout](texts))
    assert computed == [[like(text, pattern) for pattern in patterns] for text in texts]


def test_a_needle_is_found_at_every_place_but_not_across_rows() -> None:
    texts = ["." * at + "needle" + "." * rest for at in range(70) for rest in (0, 1, 9, 40)]
    split = ["." * 20 + "nee", "dle" + "." * 20, "", "." * 20 + "needl"]
    computed = compute("contains(a, 'needle')", a=("VARCHAR", split + texts + split))
    assert computed == [False] * 4 + [True] * len(texts) + [False] * 4


def test_like_with_a_pattern_in_each_row() -> None:
    rows = list(product(words("aé", 5, 40), words("aé%_", 5, 100)))
    a, b = zip(*rows, strict=True)
    assert compute("a LIKE b", a=("VARCHAR", a), b=("VARCHAR", b)) == [like(*row) for row in rows]


def test_escapes() -> None:
    texts = ("VARCHAR", ["5%", "5!", "55"])
    assert compute("a LIKE '5!%' ESCAPE '!'", a=texts) == [True, False, False]
    assert compute("a LIKE '_!!' ESCAPE '!'", a=texts) == [False, True, False]
    with pytest.raises(olap.DataError, match="escape"):
        compute("a LIKE '5!' ESCAPE '!'", a=texts)


@pytest.mark.parametrize("pattern", ["(a+)b", r"\b(b)", "^(a)|b", "^(a|b) ", "([(a])$", "(x)?"])
def test_regular_expressions(pattern: str) -> None:
    texts = words("ab ", 12, 200)
    calls = [
        f"regexp_replace(a, '{pattern}', '<\\1|\\0>')",
        f"regexp_extract(a, '{pattern}', 1)",
        f"regexp_matches(upper(a), '{pattern}', 'i')::VARCHAR",
        f"regexp_full_match(a, '{pattern}')::VARCHAR",
    ]
    assert compute(f"[{', '.join(calls)}]", a=("VARCHAR", [*texts, None])) == [
        *(
            [
                re.sub(pattern, r"<\1|\g<0>>", text, count=1),
                (found[1] or "") if (found := re.search(pattern, text)) else "",
                str(bool(found)).lower(),
                str(bool(re.fullmatch(pattern, text))).lower(),
            ]
            for text in texts
        ),
        [None] * 4,
    ]


def test_a_regular_expression_may_differ_by_row() -> None:
    texts, patterns = ("VARCHAR", ["ab", "ab", "ab", "ba"]), ("VARCHAR", ["b", None, "^.", "b"])
    assert compute("regexp_replace(a, p, '-')", a=texts, p=patterns) == ["a-", None, "-b", "-a"]


def test_a_malformed_regular_expression_is_an_error() -> None:
    with pytest.raises(olap.DataError, match="regexp_matches"):
        compute("regexp_matches(a, 'a)(b')", a=("VARCHAR", ["ab"]))
