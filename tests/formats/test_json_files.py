"""JSON files: their layouts, the types that keep every value, and how a bad record is named."""

import gzip
import json
import math
import random
from datetime import UTC, date, datetime, time
from decimal import Decimal
from pathlib import Path
from uuid import UUID

import pyarrow as pa
import pytest

import olap
from olap.formats import json_blocks, json_files

pytestmark = pytest.mark.filterwarnings("ignore::olap.Warning")  # they have tests of their own

SAMPLES = Path(__file__).parent / "samples"
RECORDS = [
    {"id": n, "note": ['a "}]\\', "é\n{😀", None][n % 3], "tags": [{"k": [n]}] * (n % 3)}
    for n in range(40)
]
LINES = "".join(json.dumps(record) + "\n" for record in RECORDS)


@pytest.fixture
def con(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with olap.connect(config={"timezone": "UTC"}) as con:
        yield con


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(json_blocks, "BLOCK_BYTES", 150)


def read(con, content: str | bytes, options: str = ""):
    Path("t.json").write_bytes(content.encode() if isinstance(content, str) else content)
    json_files._sample_file.cache_clear()  # the clock may not have moved since the last write
    return con.execute(f"FROM read_json('t.json'{options and ', '}{options})")


def column(*values: str) -> str:
    return "".join(f'{{"v": {value}}}\n' for value in values)


def type_read(con) -> str:
    return con.execute("DESCRIBE FROM 't.json'").fetchone()[1]


@pytest.mark.parametrize(
    "text",
    [
        LINES,
        LINES.rstrip(),
        "\ufeff" + LINES.replace("\n", "\r\n\r\n"),
        "\n" * 400 + LINES.replace("\n", ""),
        json.dumps(RECORDS),
        "\ufeff \n"
        + json.dumps(RECORDS, indent=2, ensure_ascii=False).replace("\n", "\r\n")
        + "\n\n",
        json.dumps(RECORDS)[:-1] + ",]",
        "\n".join(json.dumps(record, indent=0) for record in RECORDS),
    ],
    ids=["lines", "unended", "windows", "one line", "array", "pretty", "comma", "pretty objects"],
)
def test_layouts(con, small_blocks, text):
    assert read(con, text).fetchall() == [tuple(record.values()) for record in RECORDS]


def test_compressed_files_of_several_members(con):
    Path("t.jsonl.gz").write_bytes(gzip.compress(LINES.encode()) * 2)
    Path("t.ndjson.zst").write_bytes(pa.compress(LINES.encode(), "zstd", asbytes=True) * 2)
    for name in "t.jsonl.gz", "t.ndjson.zst":
        assert con.execute(f"SELECT count(*), max(id) FROM '{name}'").fetchone() == (80, 39)
    assert len(read(con, gzip.compress(LINES.encode()), "compression = 'gzip'").fetchall()) == 40
    Path("cut.jsonl.gz").write_bytes(gzip.compress(LINES.encode())[:-30])
    with pytest.raises(olap.DataError, match=r"cut\.jsonl\.gz"):
        con.execute("FROM 'cut.jsonl.gz'")


@pytest.mark.parametrize("name", ["orders.json", "orders.jsonl"])
def test_the_samples(con, name):
    rows = con.execute(
        f"SELECT id, day, buyer.zip, total, items FROM '{SAMPLES / name}'"
    ).fetchall()
    assert rows[0] == ("0017", date(2025, 3, 14), "01067", 1234.5, [{"sku": "A-1", "qty": 2}])
    assert len(rows) == 4


@pytest.mark.parametrize(
    ("values", "type_", "expected"),
    [
        (["true", "null"], "BOOLEAN", [True, None]),
        (["-9223372036854775808", "1"], "BIGINT", [-(2**63), 1]),
        (["99999999999999999999", "-1"], "HUGEINT", [10**20 - 1, -1]),
        (["1", "0.30000000000000004", "5e-324"], "DOUBLE", [1, 0.1 + 0.2, 5e-324]),
        (["0.10000000000000000555", "-Infinity"], "DOUBLE", [0.1, -math.inf]),
        (["9007199254740993", "0.5", "1e2"], "DECIMAL(38,1)", [2**53 + 1, Decimal("0.5"), 100]),
        (["9007199254740993.0"], "DECIMAL(38,0)", [2**53 + 1]),
        (["0.1234567890123456789"], "DECIMAL(38,19)", [Decimal("0.1234567890123456789")]),
        (["9" * 40, "1e999", "1e-999"], "VARCHAR", ["9" * 40, "1e999", "1e-999"]),
        (['"007"', '"2024-01-01"'], "VARCHAR", ["007", "2024-01-01"]),
        (["1.50", '"\\u00e9\\n"', '{"a": [1, true]}'], "VARCHAR",
         ["1.50", '"é\\n"', '{"a":[1,true]}']),
        (['"2024-02-29"'], "DATE", [date(2024, 2, 29)]),
        (['"14.03.2025"', '"1/2/2025"'], "DATE", [date(2025, 3, 14), date(2025, 2, 1)]),
        (['"3/14/2025"', '"1/2/2025"'], "DATE", [date(2025, 3, 14), date(2025, 1, 2)]),
        (['"4 Mar 2025"', '"2025/01/02"'], "DATE", [date(2025, 3, 4), date(2025, 1, 2)]),
        (['"01/02/2025"'], "VARCHAR", ["01/02/2025"]),
        (['"14/03/2025"', '"3/14/2025"'], "VARCHAR", ["14/03/2025", "3/14/2025"]),
        (['"2023-02-29"'], "VARCHAR", ["2023-02-29"]),
        (['"10:11:12.5"'], "TIME", [time(10, 11, 12, 500000)]),
        (['"2024-01-02T03:04:05"'], "TIMESTAMP", [datetime(2024, 1, 2, 3, 4, 5)]),
        (['"2024-01-02T03:04:05.1234567"'], "VARCHAR", ["2024-01-02T03:04:05.1234567"]),
        (
            ['"2024-01-02T03:00:00Z"', '"2024-01-02 05:00:00+0200"'],
            "TIMESTAMP WITH TIME ZONE",
            [datetime(2024, 1, 2, 3, tzinfo=UTC)] * 2,
        ),
        ([f'"{UUID(int=10)}"'], "UUID", [UUID(int=10)]),
        (["null"], "VARCHAR", [None]),
        (["[]", '["2024-01-01", null]', "null"], "DATE[]", [[], [date(2024, 1, 1), None], None]),
        (['{"a": 1}', '{"A": 2}', "null"], "STRUCT(a BIGINT, A_1 BIGINT)",
         [{"a": 1, "A_1": None}, {"a": None, "A_1": 2}, None]),
        (["{}"], "MAP(VARCHAR, VARCHAR)", [{}]),
        ([f'{{"k{n}": {n}}}' for n in range(300)], "MAP(VARCHAR, BIGINT)",
         [{f"k{n}": n} for n in range(300)]),
    ],
)  # fmt: skip
def test_a_guessed_type_keeps_every_value(con, values, type_, expected):
    assert [value for (value,) in read(con, column(*values)).fetchall()] == expected
    assert type_read(con) == type_


@pytest.mark.parametrize(
    ("early", "late"),
    [
        ("1", "1.5"),
        ("1", '"1"'),
        ("1", "true"),
        ("1", "9223372036854775808"),
        ("0.5", "9007199254740993"),
        ("0.5", "1e999"),
        ("9007199254740993.5", "0.25"),
        ('"x"', "1"),
        ("null", "[1]"),
        ('"2024-01-01"', '"2024-01-01 10:00:00"'),
        ('"2024-01-01 10:00:00"', '"2024-01-01 10:00:00+02"'),
        ('"2024-01-01 10:00:00"', '"2024-01-01 10:00:00.0000001"'),
        ('"14/03/2025"', '"3/14/2025"'),
        ("[1]", "[1, 2.5]"),
        ('{"a": 1}', '{"a": 1, "b": 2}'),
        ('{"a": 1}', '{"A": 1}'),
        ("1", '1, "w": 2'),
    ],
)
def test_a_late_value_is_refused_or_sampled(con, small_blocks, early, late):
    text = column(*[early] * 60, late)
    with pytest.raises(olap.DataError, match=r't\.json", line 61: .*sample_size = -1'):
        read(con, text, "sample_size = 1").fetchall()
    assert len(read(con, text, "sample_size = -1").fetchall()) == 61


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        (LINES + '{"id": 1, "note": "cut\n' + LINES, "line 41: the record is not valid JSON"),
        (LINES + "\n\npage 2\n", "line 43: .* at 'page 2'"),
        ('[\n{"a": 1,\n "b": oops}]', "line 2: .* at 'oops}]' on line 3"),
        ('[{"a": 1}\n{"a": 2}]', "line 1: the record is not valid JSON"),
        (json.dumps(RECORDS)[:-1], "ends before its array does"),
        ('[{"a": 1}] x', "at 'x'"),
        ("012", "not valid JSON"),
        (LINES + '{"id": 1, "id": 2}', 'line 41: the key "id" is given twice'),
        (column('{"a": 1, "\\u0061": 2}'), 'in "v" is given twice'),
        ("[" * 2000, "nested more than"),
        (LINES.encode() + b'{"note": "caf\xe9"}', "line 41: the text is not UTF-8"),
        (LINES.encode("utf-16"), "is in UTF-16"),
    ],
    ids=range(12),
)
def test_a_bad_record_is_named(con, small_blocks, text, complaint):
    with pytest.raises(olap.DataError, match=rf't\.json".*{complaint}'):
        read(con, text).fetchall()


def test_a_record_that_is_too_long(con, small_blocks):
    with pytest.raises(olap.DataError, match=r"line 2: .*maximum_object_size"):
        read(con, column("1", '"' + "x" * 5000 + '"'), "maximum_object_size = 200")


def test_ignore_errors_makes_a_malformed_line_null(con):
    text = '{"a": 1}\n{"a": \n{"a": 3}\n'
    assert read(con, text, "ignore_errors = true").fetchall() == [(1,), (None,), (3,)]
    pretty = json.dumps({"a": 1}, indent=1)
    assert read(con, pretty, "ignore_errors = true").fetchall() == [(1,)]


def test_declared_columns(con):
    text = '{"N": "12", "m": {"1": 2.5}, "j": "x", "t": [1], "a": [1, 2.0], "more": 0}\n{}'
    types = "n: 'INT', m: 'MAP(INT, DECIMAL(4, 1))', j: 'JSON', t: 'TEXT', a: 'TINYINT[2]'"
    assert read(con, text, f"columns = {{{types}}}").fetchall() == [
        (12, {1: Decimal("2.5")}, '"x"', "[1]", (1, 2)),
        (None,) * 5,
    ]


@pytest.mark.parametrize(
    ("type_", "good", "bad"),
    [
        ("INTEGER", "1", "1.5"),
        ("INTEGER", "1", '"1.5"'),
        ("TINYINT[]", "[1]", "[2, 300]"),
        ("DECIMAL(9,2)", "1.250", "1.255"),
        ("DATE", '"2024-01-01"', '"soon"'),
        ("INTEGER[2]", "[1, 2]", "[1]"),
        ("STRUCT(a INT)", "{}", "7"),
    ],
)
def test_a_value_that_does_not_fit_its_declared_type(con, type_, good, bad):
    with pytest.raises(olap.DataError, match=r'line 3: .* in "v.*" does not fit'):
        read(con, column(good, "null", bad, good), f"columns = {{v: '{type_}'}}")


def test_date_formats(con):
    text = '{"d": "01.02.2024", "s": {"at": "3/4/2024 05:06"}, "t": "text"}'
    formats = "dateformat = '%d.%m.%Y', timestampformat = '%d/%m/%Y %H:%M'"
    expected = (date(2024, 2, 1), {"at": datetime(2024, 4, 3, 5, 6)}, "text")
    assert read(con, text, formats).fetchall() == [expected]


def test_values_that_are_not_records(con):
    assert read(con, "[1, 2]").fetchall() == [(1,), (2,)]
    assert read(con, "[1, 2]\n[3]\n").fetchall() == [([1, 2],), ([3],)]
    assert read(con, '{"a": 1}', "records = false").fetchall() == [({"a": 1},)]
    assert read(con, '{"a": {"b": 1}}', "maximum_depth = 1").fetchall() == [('{"b":1}',)]
    assert con.execute("FROM read_json_objects('t.json')").fetchall() == [('{"a":{"b":1}}',)]
    for nothing in "", " \n", "[]":
        assert read(con, nothing).fetchall() == []


def test_the_keys_and_types_of_several_files_are_united(con):
    Path("a.json").write_text('{"n": 9007199254740993}')
    Path("b.json").write_text("")
    Path("c.json").write_text('[{"s": "x", "n": 0.5}]')
    assert con.execute("FROM '*.json'").fetchall() == [(2**53 + 1, None), (Decimal("0.5"), "x")]


def test_damaged_text_reads_as_python_reads_it_or_is_refused(con, small_blocks):
    rng, whole = random.Random(6), json.dumps(RECORDS[:8], ensure_ascii=False).encode()
    for _ in range(150):
        damaged = bytearray(whole)
        damaged[rng.randrange(1, len(whole))] = rng.choice(b'"\\{}[],:0e-. \xff')
        Path("t.json").write_bytes(damaged)
        try:
            expected = json.loads(damaged)
        except ValueError:
            expected = None
        try:
            texts = con.execute("FROM read_json_objects('t.json')").fetchall()
        except olap.DataError:
            assert expected is None
        else:
            is_lax = expected is None and any(
                b",%c" % end in damaged.replace(b" ", b"") for end in b"]}"
            )
            assert is_lax or [json.loads(text) for (text,) in texts] == expected
