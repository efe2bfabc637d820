"""The functions on JSON give DuckDB's answers for random documents, well-formed or not."""

import random

import pyarrow as pa
import pytest

import olap

duckdb = pytest.importorskip("duckdb")

SCALARS = [
    *["0", "-0", "-7", "2.50", "1e2", "1E-7", "1e30", "18446744073709551615", "true", "null"],
    *['""', '"12"', r'"\"/\n\u00e9\ud83d\ude00"', '"longer than a register, é"', "1" + "0" * 25],
]
KEYS = ["a", "b", "a b", r"\u0061b"]
PATHS = ["$.a", "ab", "/a/0", "$[#-1]", '$."a b"', "", "$.b[1].a"]
READERS = ["extract", "extract_string", "value", "exists", "type", "keys", "array_length"]
STRUCTURES = ['"INT"', '["BOOLEAN"]', '{"a": "DOUBLE", "b": ["VARCHAR"]}', '"MAP(VARCHAR, INT)"']
EXPRESSIONS = [
    "json_valid(damaged)",
    "json(doc)",
    "doc -> -1",
    "doc ->> 'a'",
    "json_contains(doc, part)",
    "to_json({'s': doc, 'n': [length(doc) / 3, NULL], 'm': MAP {1: true}})",
    "json_object(path, doc -> 'a', 'raw', part, 'list', json_array(1.5, json(part)))",
    "json_group_array(doc -> 'b')",
    "json_group_object(path, part)",
    *[f"from_json(doc, '{structure}')" for structure in STRUCTURES],
    *[
        f"json_{reader}(doc, {path})"
        for reader in READERS
        for path in ("path", "'$.*'", "'$[*].a'", "'$..a'", "'$.**'", "['a', '$[0]']")
    ],
]


def document(rng, depth):
    size = rng.randint(0, 3)
    match rng.choice("saao") if depth else "s":
        case "a":
            return "[" + ", ".join(document(rng, depth - 1) for _ in range(size)) + "]"
        case "o":
            members = [f'"{key}" :{document(rng, depth - 1)}' for key in rng.sample(KEYS, size)]
            return "{" + ",".join(members) + "}"
    return rng.choice(SCALARS)


def damaged(rng, text):
    at = rng.randrange(len(text))
    return text[:at] + rng.choice(["", *',]}[{":e.-\\0']) + text[at + rng.randint(0, 1) :]


@pytest.fixture(scope="module")
def engines():
    rng = random.Random(5)
    docs = [document(rng, 3) for _ in range(600)]
    columns = {
        "doc": [*docs, None],
        "damaged": [*[damaged(rng, each) for each in docs], None],
        "part": [document(rng, 1) for _ in range(601)],
        "path": rng.choices(PATHS, k=601),
    }
    both = duckdb.connect(), olap.connect()
    for engine in both:
        engine.register("docs", pa.table(columns))
    return both


@pytest.mark.parametrize("expression", EXPRESSIONS)
def test_answers_agree(engines, expression):
    theirs, ours = (each.execute(f"SELECT {expression} FROM docs").fetchall() for each in engines)
    assert ours == theirs


@pytest.mark.parametrize(
    ("expression", "error"),
    [
        ("json_extract('{', '$')", olap.DataError),
        ("json_extract('1', '$.')", olap.ProgrammingError),
        ("json_extract('1', p) FROM (VALUES ('$[x]'), ('$')) AS t(p)", olap.DataError),
        ("json_valid(repeat('[', 100000))", olap.DataError),
        ("json_object(NULL::VARCHAR, 1)", olap.DataError),
        ("from_json('1', '[]')", olap.ProgrammingError),
    ],
)
def test_what_is_malformed_is_an_error(expression, error):
    with pytest.raises(error):
        olap.connect().execute(f"SELECT {expression}").fetchall()
