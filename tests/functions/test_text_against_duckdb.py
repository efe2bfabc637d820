"""Text functions give what DuckDB gives on random strings, and digests what `hashlib` does."""

import hashlib
import random

import duckdb
import pyarrow as pa
import pytest

import olap

ROWS = 400
PIECES = [
    *"aaabbc  ,./\\1",
    "é",
    "e\u0301",
    "日",
    "🇫🇷",
    "🇳",
    "👩\u200d💻",
    "👍🏽",
    "한",
    "\u1100",
    "\n",
]
PATTERNS = [
    *("a", "a*", "(a)(b)?", "(a*)b", r"\b", r"\b(\w)", "^(.)", "(.)$", "(|,)", "(é|日)+", "()"),
    *(r"(\p{L}+) ?", "(?m)^(a?)", "([^a]*)", r"(\B.)"),
]
EXPRESSIONS = [
    "lpad(s, n, t || 'x'), rpad(s, n, t || 'é'), repeat(t, n), translate(s, t, u)",
    "overlay(s, t, n), overlay(s, t, n, m), concat_ws(t, s, n, [u, t]), unicode(s), ascii(s)",
    "string_split(s, t), split_part(s, t, n), split_part(s, ' ', m), regexp_escape(s)",
    "parse_path(s), parse_dirname(s), parse_dirpath(s, 'backslash'), parse_filename(s, n > 2)",
    "length_grapheme(s), reverse(s), left_grapheme(s, n), right_grapheme(s, n)",
    "substring_grapheme(s, abs(n) + 1, m), strip_accents(s), nfc_normalize(s)",
    "levenshtein(s, u), damerau_levenshtein(s, u), damerau_levenshtein(v, w)",
    "jaccard(s || 'a', u || 'b'), hamming(s || u || 'a', u || s || 'b')",
    "jaro_similarity(v, w), jaro_winkler_similarity(v, w), jaro_winkler_similarity(s, u, 0.5)",
    "hex(s), bin(t), hex(big), bin(big), hex(big::HUGEINT * big), unhex(hex(big)), unbin(bin(n))",
    "base64(encode(s)), decode(from_base64(base64(encode(s)))), to_base(abs(big), 7, abs(n))",
    "url_encode(s), url_decode(url_encode(s) || '%4'), md5_number_lower(s), md5_number_upper(s)",
    "s GLOB wild, format_bytes(big), formatReadableDecimalSize(big), bar(n * 1.1, -1, 7, 9)",
    "printf('%d|%5d|%-7x|%+.3d|%#o|%,d|%hd', big, n, big, n, n, big, big), printf('%6.2s', s)",
    "printf('%f|%.2e|%g|%10.3f|%,.1f|%G', f, f, f, f, f, f), printf('%,d', big::HUGEINT * big)",
    "format('{}|{:*^9}|{:+08d}|{:#x}|{:_}', s, t, n, big, big), format('{0} {0:>12.2f} {0:e}', f)",
    "regexp_extract_all(s, pattern), regexp_split_to_array(s, pattern)",
    *(
        f"regexp_extract_all(s, '{each}', {int('(' in each)}), regexp_split_to_array(s, '{each}')"
        for each in PATTERNS
    ),
    "regexp_extract(s, '(a+)(b)?', ['x', 'y']), regexp_extract_all(s, '(a+)(b)?', ['x', 'y'])",
    r"regexp_extract_all(s, '(\w)(.)', ['x', 'y']), regexp_extract(s, 'b+', 0, 'k')",
]


@pytest.fixture(scope="module")
def engines():
    draw = random.Random(2)

    def column(make):
        return [None if draw.random() < 0.05 else make() for _ in range(ROWS)]

    def texts(pieces, longest):
        return column(lambda: "".join(draw.choices(pieces, k=draw.randrange(longest + 1))))

    table = pa.table(
        {
            "id": range(ROWS),
            "s": texts(PIECES, 14),
            "t": texts(PIECES, 2),
            "u": texts(PIECES, 9),
            "v": texts("abc", 9),
            "w": texts("abcd", 9),
            "wild": texts(["*", "*", "*", "?", "a", "[a-c]", "[!b ]", "é", "\\."], 4),
            "pattern": column(lambda: draw.choice(PATTERNS)),
            "n": pa.array(column(lambda: draw.randrange(-4, 12)), pa.int32()),
            "m": column(lambda: draw.randrange(-3, 6)),
            "big": column(lambda: draw.randrange(-(2**62), 2**62) >> draw.randrange(62)),
            "f": column(lambda: draw.uniform(-1, 1) * 10.0 ** draw.randrange(-7, 18)),
        }
    )
    connections = [duckdb.connect(), olap.connect()]
    for connection in connections:
        connection.register("t", table)
    return connections


@pytest.mark.parametrize("expressions", EXPRESSIONS)
def test_same_as_duckdb(engines, expressions):
    sql = f"SELECT t.s, t.t, n, {expressions} FROM t ORDER BY id"
    expected, got = (each.sql(sql).fetchall() for each in engines)
    for wanted, row in zip(expected, got, strict=True):
        assert row == tuple(pytest.approx(v) if isinstance(v, float) else v for v in wanted)


@pytest.mark.parametrize("name", ["md5", "sha1", "sha256"])
def test_digests_of_every_length(con, name):
    rows = con.sql(f"SELECT {name}(repeat('x', i)) FROM range(200) t(i) ORDER BY i").fetchall()
    assert rows == [(hashlib.new(name, b"x" * size).hexdigest(),) for size in range(200)]


@pytest.mark.parametrize(
    ("expression", "words"),
    [
        ("lpad('a', 3, '')", "cannot be padded"),
        ("substring('a', 4294967296)", "out of range"),
        ("substring_grapheme('a', 1, -4294967297)", "out of range"),
        ("chr(55296)", "no character"),
        ("repeat('ab', 9223372036854775807)", "too long"),
        (r"decode('\xED\xA0\x80'::BLOB)", "not UTF-8"),
        ("url_decode('%C3')", "UTF-8"),
        ("from_base64('YQ=a')", "not Base64"),
        ("unbin('12')", "not binary"),
        ("printf('%d', 'a')", "does not fit the values"),
        ("format('{} {0}', 1)", "malformed"),
        ("format('{:99999999999}', 1)", "malformed"),
        ("levenshtein(repeat('a', 70000), repeat('b', 70000))", "too long to compare"),
        ("regexp_extract_all('ab', '(b)', 2)", "no group 2"),
        (r"regexp_extract_all('é', '\C')", "part of a character"),
        ("regexp_extract('ab', '(a)', ['x', 'y'])", "2 names for 1 groups"),
    ],
)
def test_refusals(con, expression, words):
    with pytest.raises((olap.DataError, olap.ProgrammingError), match=words):
        con.sql(f"SELECT {expression}").fetchall()
