"""The formats over HTTP. Expected texts are those that ClickHouse writes."""

import io
import json
import random
from itertools import count

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from http_asking import ask, run

from olap.formats.native.columns import WireColumn
from olap.server.http.formats import splitting
from olap.server.http.formats.interface import Options
from olap.server.http.formats.text_values import reading_of, shape_of
from olap.server.limits import Limits

EVERY_TYPE = """
    k UInt8, i Int64, u UInt64, h Int128, f Float32, g Nullable(Float64), d Decimal(20, 3), b Bool,
    s String, n Nullable(String), l LowCardinality(String), x FixedString(3), id UUID,
    e Enum8('a\\'b' = -1, 'c' = 5), day Date, t DateTime, z DateTime64(3, 'Asia/Tokyo'),
    a Array(Nullable(String)), aa Array(Array(DateTime)), tu Tuple(Int8, Tuple(String, Date)),
    nt Tuple(p Int64, q Nullable(String)), m Map(String, Array(Decimal(5, 2))), im Map(Int8, Bool)
"""
ROWS = r"""
    (1, -9223372036854775808, 18446744073709551615, '-10000000000000000000000000000000000001', 0.1,
     1e100, '-12345678901234567.89', true, 'a\'b"c\\d/\t\n\r\0\b\f,é', '\\N', ' x ', 'ab',
     '00112233-4455-6677-8899-aabbccddeeff', 'a\'b', '2149-06-06', '2024-01-02 03:04:05',
     '2024-01-02 03:04:05.120', ['', NULL, 'NULL', '\'"\t]'], [[], ['2001-02-03 04:05:06']],
     (-1, (',)', '2020-02-29')), (7, NULL), map('k:', [1.5], '', []), map(-1, true)),
    (2, 0, 0, 0, -0.0, NULL, 0, false, '', NULL, '', '', '00000000-0000-0000-0000-000000000000',
     'c', '1970-01-01', '1970-01-01 00:00:00', '1960-01-01 00:00:00', [], [],
     (0, ('', '1970-01-01')), (0, ''), map(), map())
"""
HEADED = ["TabSeparated", "CSV", "JSONCompactEachRow", "RowBinary"]
READABLE = [
    *(name + suffix for name in HEADED for suffix in ("", "WithNames", "WithNamesAndTypes")),
    *("JSON", "JSONCompact", "JSONEachRow", "Values", "Native", "Arrow", "ArrowStream", "Parquet"),
]
SPELLED = r"""
    SELECT -5::Int64 AS `i"/`, 1.50::Decimal(9, 3) AS d, -inf AS f, 'a\'b"\\/\t\0\x01' AS s,
    'ab'::FixedString(3) AS x, NULL::Nullable(String) AS n, true AS b, 1 = 1 AS c,
    '2024-01-02 03:04:05.12'::DateTime64(3, 'Asia/Tokyo') AS z, ['\'"\t', NULL] AS a,
    (1, 'x')::Tuple(p Int64, q String) AS t, map(1, [toDate('2024-01-01')]) AS m
"""
TOTALS = "SELECT number % 2 AS k, count() AS c FROM numbers(3) GROUP BY k WITH TOTALS ORDER BY k"
_numbers = count()


def new_table(server, columns: str) -> str:
    name = f"t{next(_numbers)}"
    run(server, f"CREATE TABLE {name} ({columns}) ENGINE = MergeTree ORDER BY tuple()")
    return name


def loaded(server, columns: str, format_: str, data: bytes | str, **settings) -> str:
    table = new_table(server, columns)
    run(server, data, query=f"INSERT INTO {table} FORMAT {format_}", **settings)
    return run(server, f"SELECT * FROM {table} FORMAT Values")


def as_arrow(table: pa.Table, new_writer=pa.ipc.new_stream, **options) -> bytes:
    sink = io.BytesIO()
    with new_writer(sink, table.schema, options=pa.ipc.IpcWriteOptions(**options)) as writer:
        writer.write_table(table)
    return sink.getvalue()


@pytest.fixture(scope="module")
def every(server) -> str:
    table = new_table(server, EVERY_TYPE)
    run(server, f"INSERT INTO {table} VALUES {ROWS}")
    return table


@pytest.mark.parametrize("format_", READABLE)
def test_every_type_is_read_back_as_it_was_written(server, every, format_):
    copy = new_table(server, EVERY_TYPE)
    written = ask(server, f"SELECT * FROM {every} FORMAT {format_}")
    assert written.headers["X-ClickHouse-Format"] == format_, written.body
    run(server, written.body, query=f"INSERT INTO {copy} FORMAT {format_}")
    both = [ask(server, f"SELECT * FROM {each} FORMAT RowBinary").body for each in (every, copy)]
    assert both[0] == both[1] != b""


@pytest.mark.parametrize("format_", READABLE)
def test_no_rows_are_read_back_too(server, format_):
    written = ask(server, f"SELECT 1 AS a, 'x' AS b WHERE 0 FORMAT {format_}")
    assert written.status == 200
    assert loaded(server, "a UInt8, b String", format_, written.body) == ""


@pytest.mark.parametrize(
    ("format_", "expected"),
    [
        (
            "TSVWithNames",
            'i"/\td\tf\ts\tx\tn\tb\tc\tz\ta\tt\tm\n'
            "-5\t1.5\t-inf\ta\\'b\"\\\\/\\t\\0\x01\tab\\0\t\\N\ttrue\t1\t2024-01-02 03:04:05.120\t"
            "['\\'\"\\t',NULL]\t(1,'x')\t{1:['2024-01-01']}\n",
        ),
        (
            "TSVRaw",
            "-5\t1.5\t-inf\ta'b\"\\/\t\0\x01\tab\0\t\\N\ttrue\t1\t2024-01-02 03:04:05.120\t"
            "['\\'\"\\t',NULL]\t(1,'x')\t{1:['2024-01-01']}\n",
        ),
        (
            "CSVWithNames",
            '"i""/","d","f","s","x","n","b","c","z","a","t.p","t.q","m"\n'
            '-5,1.5,-inf,"a\'b""\\/\t\0\x01","ab\0",\\N,true,1,"2024-01-02 03:04:05.120",'
            '"[\'\\\'""\\t\',NULL]",1,"x","{1:[\'2024-01-01\']}"\n',
        ),
        (
            "JSONEachRow",
            r"""{"i\"\/":"-5","d":1.5,"f":null,"s":"a'b\"\\\/\t\u0000\u0001","x":"ab\u0000","""
            r""""n":null,"b":true,"c":1,"z":"2024-01-02 03:04:05.120","a":["'\"\t",null],"""
            r""""t":{"p":"1","q":"x"},"m":{"1":["2024-01-01"]}}""" + "\n",
        ),
        (
            "Values",
            "(-5,1.5,-inf,'a\\'b\"\\\\/\\t\\0\x01','ab\\0',NULL,true,1,'2024-01-02 03:04:05.120',"
            "['\\'\"\\t',NULL],(1,'x'),{1:['2024-01-01']})",
        ),
        ("Null", ""),
    ],
    ids=lambda each: each if each.isalpha() else "",
)
def test_values_are_spelled_as_clickhouse_does(server, format_, expected):
    assert run(server, f"{SPELLED} FORMAT {format_}") == expected


def test_parquet_tells_columns_of_one_name_apart(server):
    written = ask(server, "SELECT 1, 1 FORMAT Parquet").body
    assert pq.read_schema(io.BytesIO(written)).names == ["1", "1_1"]


def test_totals_stand_apart(server):
    assert run(server, TOTALS) == "0\t2\n1\t1\n\n\\N\t3\n"
    assert run(server, f"{TOTALS} FORMAT JSONCompactEachRow") == '[0, "2"]\n[1, "1"]\n'
    document = json.loads(run(server, f"{TOTALS} FORMAT JSON"))
    assert document.pop("statistics").keys() == {"elapsed", "rows_read", "bytes_read"}
    assert [each["name"] for each in document.pop("meta")] == ["k", "c"]
    assert document == {
        "data": [{"k": 0, "c": "2"}, {"k": 1, "c": "1"}],
        "totals": {"k": None, "c": "3"},
        "rows": 2,
    }
    assert json.loads(run(server, f"{TOTALS} FORMAT JSONCompact"))["totals"] == [None, "3"]


def test_settings_choose_what_json_quotes(server):
    query = "SELECT 1::UInt64, 1.5::Decimal(3, 1), [nan] FORMAT JSONCompactEachRow"
    flags = {"64bit_integers": 0, "decimals": 1, "denormals": 1}
    settings = {f"output_format_json_quote_{name}": value for name, value in flags.items()}
    assert run(server, query, **settings) == '[1, "1.5", ["nan"]]\n'


def test_a_document_of_many_batches_is_whole(server):
    document = json.loads(
        run(server, "SELECT toInt32(number) FROM numbers(150000) FORMAT JSONCompact")
    )
    assert (document["rows"], document["data"]) == (150000, [[n] for n in range(150000)])


def test_bytes_cross_as_they_are_but_a_document_stays_json(server):
    with server.connect("duckdb") as con:
        con.execute("CREATE TABLE blobs (b BLOB)")
    run(server, b"\xff\\\\x41\\x00\n", query="INSERT INTO blobs FORMAT TSV")
    run(server, as_arrow(pa.table({"b": ["\\x41"]})), query="INSERT INTO blobs FORMAT ArrowStream")
    query = "SELECT b FROM blobs ORDER BY b DESC FORMAT"
    assert ask(server, f"{query} TSVRaw").body == b"\xff\\x41\0\n\\x41\n"
    assert json.loads(run(server, f"{query} JSONCompact"))["data"][0] == ["\ufffd\\x41\0"]
    assert "\\xFF" in run(server, f"{query} Pretty")


def test_pretty_aligns_and_shows_no_control_character(server):
    query = r"SELECT number * 50 AS n, ['日本', 'a\n\e', NULL][number + 1] AS s FROM numbers(4)"
    assert run(server, f"{query} FORMAT PrettyCompact", output_format_pretty_max_rows=3) == (
        "   ┌───n─┬─s────┐\n"
        "1. │   0 │ 日本 │\n"
        "2. │  50 │ a↴\ufffd  │\n"
        "3. │ 100 │ ᴺᵁᴸᴸ │\n"
        "   └─────┴──────┘\n"
        "\nShowed 3 out of 4 rows.\n"
    )
    assert run(server, f"{TOTALS} FORMAT Pretty").startswith(
        "   ┏━━━┳━━━┓\n   ┃ k ┃ c ┃\n   ┡━━━╇━━━┩\n1. │ 0 │ 2 │\n   ├───┼───┤\n2. │ 1 │ 1 │\n"
        "   └───┴───┘\n\nTotals:\n"
    )


@pytest.mark.parametrize(
    ("columns", "format_", "data", "expected"),
    [
        ("a String", "TSV", "a\\x41\\q\\/\\\n\r\n\n\\N", r"('aA\\q/\n'),(''),('')"),
        ("a String, b Array(String)", "TSVRaw", "\\n\t['\\n']\n", r"('\\n',['\n'])"),
        ("a Int8, b Int8", "TSV", "\ufeffb\ta\r\n1\t2\r\n\r\n", "(2,1)"),
        ("a Int8 DEFAULT 7, B Int8", "TSVWithNames", "x\tb\n1\t2\n", "(7,2)"),
        ("a Enum8('x' = 5), t DateTime", "TSV", "5\t1700000000", "('x','2023-11-14 22:13:20')"),
        ("a Array(Int8), t Tuple(Int8)", "TSV", "[1, NULL,2,]\t(1,)", "([1,0,2],(1))"),
        ("a String, b String", "CSV", ' a b , " c\n""" ,\r\n', "('a b',' c\\n\"')"),
        (
            "a Nullable(String), b Int8 DEFAULT 7",
            "CSV",
            ',\n"",\\N\n"\\N",1',
            r"(NULL,7),('',7),('\\N',1)",
        ),
        ("t Tuple(Int8, String)", "CSVWithNames", "t\n\"(1,'x')\"\n", "((1,'x'))"),
        (
            "a Nullable(Int8) DEFAULT 7",
            "JSONEachRow",
            '{"a":null},{} {"A":"1","z":[]}',
            "(NULL),(7),(1)",
        ),
        ("a Int8, s String", "JSONEachRow", '[{"a":true,"s":{"x": 1.0}}]\n', "(1,'{\"x\":1.0}')"),
        ("a Int8, b Int8", "JSONCompact", '{"meta":[{"name":"b"}],"data":[[1]]}', "(0,1)"),
    ],
)
def test_what_people_write_is_read(server, columns, format_, data, expected):
    assert loaded(server, columns, format_, data) == expected


def test_csv_takes_another_delimiter(server):
    assert (
        loaded(server, "a String, b Int8", "CSV", "x,y;1", format_csv_delimiter=";") == "('x,y',1)"
    )
    assert run(server, "SELECT 1, 2 SETTINGS format_csv_delimiter = '|' FORMAT CSV") == "1|2\n"


@pytest.fixture(scope="module")
def strict(server) -> str:
    return new_table(server, "a UInt8, s String, m Map(Int8, Array(Date))")


@pytest.mark.parametrize(
    ("format_", "data", "complaint"),
    [
        ("TSV", "1\tx\t{}\n300\tx\t{}\n", "row 2, column \"a\": cannot read '300' as UInt8"),
        ("TSV", "1\tx\t{1:[]}\n2\tx\t{1:['2024-01-01','soon']}\n", 'row 2, column "m"'),
        ("TSV", "1\tx\t{}\n1\tx\t{1:[],1:[]}\n", 'row 2, column "m"'),
        ("TSV", b"1\tx\t{}\n2\t\xff\t{}\n", 'row 2, column "s": the text is not UTF-8'),
        ("TSV", "1\tx\t{}\n2\tx\n", "row 2: the row has too few cells"),
        ("TSV", "1\tx\t{}\t4\n", "row 1: the row has too many cells"),
        ("TSV", "1\tx\t{1:[}\n", "row 1: expected a constant"),
        ("TSVWithNames", "a\tA\n1\t2\n", 'the column "a" twice'),
        ("TSVWithNames", "1\tx\t{}\n", "which is none of a, s, m"),
        ("CSV", '1,x,{}\n2,"x,{}\n', "row 2: a quote is left open"),
        ("CSV", '1,"x"y,{}\n', "row 1: a quote does not end with its cell"),
        ("JSONEachRow", '{"a":1}\n{"a":1.5}', 'row 2, column "a"'),
        ("JSONEachRow", '{"a":1}\n{"a":2', "row 2: the row breaks off"),
        ("JSONEachRow", '{"a":1}\n{"a":x}', "row 2: the row is not valid JSON"),
        ("JSONEachRow", '{"a":1,"a":2}', "a key is given twice"),
        ("JSONEachRow", '[{"a":1}', "ends before its array does"),
        ("JSONEachRow", '{"a":1}]{"a":2}', "more after the last row"),
        ("JSONCompactEachRow", '[1,"x"]', "one value for each column"),
        ("JSON", '{"data":[{"a":1}]', "does not end properly"),
        ("JSON", '{"a":1}', 'the rows in "data"'),
        ("ArrowStream", as_arrow(pa.table({"a": [1, 2, 300]})), 'row 3, column "a"'),
        ("ArrowStream", as_arrow(pa.table({"a": [1, 2, 3]}))[:-20], "breaks off"),
        ("Arrow", as_arrow(pa.table({"a": [1]}), pa.ipc.new_file)[:-3], "does not end properly"),
        ("Parquet", b"PAR1 and no more", "not valid Parquet"),
        ("RowBinary", b"\1\0\0\1\5ab", "cut short"),
    ],
    ids=lambda each: each if isinstance(each, str) and each.isalpha() else "",
)
def test_bad_data_names_its_place_and_inserts_nothing(server, strict, format_, data, complaint):
    answer = ask(server, data, query=f"INSERT INTO {strict} FORMAT {format_}")
    assert (answer.status, answer.code) == (400, 117), answer.text
    assert complaint in answer.text
    assert run(server, f"SELECT count() FROM {strict}") == "0\n"


def test_unknown_columns_can_be_refused(server, strict):
    for format_, data in (("JSONEachRow", '{"z":1}'), ("CSVWithNames", "a,z\n1,2")):
        query = f"INSERT INTO {strict} FORMAT {format_}"
        answer = ask(server, data, query=query, input_format_skip_unknown_fields=0)
        assert (answer.code, '"z"' in answer.text) == (117, True)


def test_a_bad_row_in_a_late_block_takes_the_others_back(server):
    table, rows = new_table(server, "n UInt32"), "1234567\n" * 500_000
    answer = ask(server, f"INSERT INTO {table} FORMAT TSV\n{rows}x\n")
    assert 'row 500,001, column "n"' in answer.text
    assert run(server, f"SELECT count() FROM {table}") == "0\n"


@pytest.mark.parametrize("syntax", list(splitting.Syntax), ids=lambda syntax: syntax.name)
def test_a_row_may_be_cut_by_a_block_at_any_byte(server, monkeypatch, syntax):
    format_ = ["TSV", "TSVRaw", "CSV", "Values", "JSONEachRow"][syntax]
    text = r"'\'\\x,é'" if format_ == "TSVRaw" else r"""'\'"\\\t\n,é'"""
    columns = "n UInt64, s Nullable(String), a Array(Nullable(String))"
    query = f"SELECT number AS n, if(n, {text}, NULL) AS s, [s, ''] AS a FROM numbers(3)"
    data = ask(server, f"{query} FORMAT {format_}").body
    expected = run(server, f"{query} FORMAT Values")
    assert loaded(server, columns, format_, data) == expected
    options = Options("UTC", 100, 1000, spool=lambda stream: stream)
    wire = WireColumn.parse("", f"Tuple({columns})").wire
    is_nested = syntax >= splitting.Syntax.VALUES
    shape = shape_of(wire, splitting.Form.TUPLE if is_nested else splitting.Form.SPREAD)
    read = reading_of(wire, options)

    def rows(block_bytes: int) -> list:
        monkeypatch.setattr(splitting, "_BLOCK_BYTES", block_bytes)
        blocks = splitting.Splitter(io.BytesIO(data), syntax, options).blocks(shape)
        return [row for texts in blocks for row in read(texts).to_pylist()]

    whole = rows(1000)
    assert len(whole) == 3
    assert all(rows(size) == whole for size in range(1, len(data) + 1))


@pytest.mark.parametrize("format_", ["TSV", "CSV", "JSONEachRow", "JSON", "Arrow", "Parquet"])
def test_garbled_data_is_the_clients_fault(server, every, format_):
    table, chance = new_table(server, EVERY_TYPE), random.Random(8)
    good = ask(server, f"SELECT * FROM {every} FORMAT {format_}").body
    for _ in range(12):
        data = bytearray(good)
        for _ in range(3):
            data[chance.randrange(len(data))] = chance.choice(b"\0\xff\\'\"[]{}(),:\t\n9")
        answer = ask(server, bytes(data), query=f"INSERT INTO {table} FORMAT {format_}")
        assert answer.status in (200, 400, 501), answer.text


def test_what_must_be_held_whole_has_a_limit(start_server):
    small = start_server(limits=Limits(block_bytes=10_000, query_bytes=1000))
    table, texts = new_table(small, "s String"), pa.table({"s": ["x" * 20_000]})
    pq.write_table(texts, parquet := io.BytesIO())
    for format_, data in (
        ("CSV", '"' + "x" * 20_000),
        ("ArrowStream", as_arrow(texts)),
        ("ArrowStream", as_arrow(texts, compression="zstd")),
        ("Parquet", parquet.getvalue()),
    ):
        assert "10,000" in ask(small, data, query=f"INSERT INTO {table} FORMAT {format_}").text
    repeated = pa.DictionaryArray.from_arrays([0] * 50_000, ["x" * 5000])
    pq.write_table(pa.table({"s": repeated}), parquet := io.BytesIO(), store_schema=False)
    assert ask(small, parquet.getvalue(), query=f"INSERT INTO {table} FORMAT Parquet").status == 413
    many = ",".join(f"('it''s {n}')" for n in range(1000))
    run(small, f"INSERT INTO {table} VALUES {many}, (DEFAULT);")
    assert run(small, f"SELECT count(), max(s) FROM {table}") == "1001\tit\\'s 999\n"
    assert (
        "row 1,001: expected a constant"
        in ask(small, f"INSERT INTO {table} VALUES {many}, (now())").text
    )
