"""CSV files as people save them: what is guessed, and that no value changes silently."""

import csv
import gzip
import io
import random
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from pathlib import Path
from uuid import UUID

import pyarrow as pa
import pytest

import olap
from olap.formats import csv_options

pytestmark = pytest.mark.filterwarnings("ignore::olap.Warning")  # they have tests of their own

SAMPLES = Path(__file__).with_name("csv_samples")
MANY = 300  # rows, which are more than one small block


@pytest.fixture
def con(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with olap.connect() as connection:
        yield connection


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(csv_options, "_BLOCK_BYTES", 100)


@pytest.fixture
def read(con):
    def read(content, options=""):
        name = f"t{len(list(Path().iterdir()))}.csv"
        Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
        return con.sql(f"FROM read_csv('{name}'{options and ', '}{options})")

    return read


def described(result) -> str:
    return ", ".join(f"{name} {type_}" for name, type_, *_ in result.description)


def column(cells: str, delimiter: str = ";") -> str:
    return f"v{delimiter}w\n" + "".join(f"{cell}{delimiter}x\n" for cell in cells.split("|"))


def firsts(result) -> list:
    return [row[0] for row in result.fetchall()]


def test_the_samples(con):
    orders, readings, contacts = (
        con.execute(f"FROM '{SAMPLES / name}'").fetchall()
        for name in ("orders.csv", "readings.tsv", "contacts.csv")
    )
    assert orders[2] == (
        *(3, "Bo Chen", date(2024, 3, 1), datetime(2024, 3, 4, 23, 59)),
        *(0.75, -4, True, "00100", 'say "hello"'),
    )
    assert readings[2] == ("Airfield", date(2023, 12, 2), 101.75, -11, 96)
    assert contacts[2] == ("Ruiz, Eva", "León", "+34987555010", 99999999999999999903)


@pytest.mark.parametrize(
    "content",
    [
        "id,name\n1,a b\n2,\n",
        "id;name\r\n1;a b\r\n2;",
        "\ufeffid\tname\r1\ta b\r2\t\r",
        '"id"|"name"\n"1"|"a b"\n"2"|""\n',
        "\n \nid ,name \n\n 1 ,a b\n  \n2,\n\n",
        'id, name\n1, "a b"\n2, \n',
        "Sales\nMarch 2024\n\nid,name\n1,a b\n2,\n",
        "Sales, March, all shops\n\nid;name\n1;a b\n2;\n",
        "Sales, March, all shops\nid,name\n1,a b\n2,\n",
        "Sales,\n,\nid,name\n1,a b\n,\n2,\n",
        "# by: Ann, sales\n# on: 2024-01-01\nid,name\n1,a b\n2,\n",
        "sep=:\nid:name\n1:a b\n2:\n",
        "id,name,\n1,a b,\n2,,\n",
        "id,name\n1,a b,\n2,,\n",
        "id;name\r\n1;a b\r\n;\r\n2;\r\n",
    ],
)
def test_layouts(read, content):
    found = read(content)
    assert described(found) == "id BIGINT, name VARCHAR"
    assert found.fetchall() == [(1, "a b"), (2, None)]


@pytest.mark.parametrize(
    ("cells", "type_", "values"),
    [
        ("1|-20|0|\u22123", "BIGINT", [1, -20, 0, -3]),
        ("1|99999999999999999999", "HUGEINT", [1, 10**20 - 1]),
        ("1|0.5|-2e3|inf|+.25", "DOUBLE", [1, 0.5, -2000, float("inf"), 0.25]),
        ("0.10000000000000001|1.000000000000000056e-01", "DOUBLE", [0.1, 0.1]),
        ("12345678901234567.89", "DECIMAL(38,2)", [Decimal("12345678901234567.89")]),
        ("0.5|9007199254740993", "DECIMAL(38,2)", [0.5, 2**53 + 1]),
        ("1,5|-2|1,234", "DOUBLE", [1.5, -2, 1.234]),
        ("1.234,5|12.000", "DOUBLE", [1234.5, 12000]),
        ("1\xa0234,5|7", "DOUBLE", [1234.5, 7]),
        ("12\u202f000", "BIGINT", [12000]),
        ("1,234,567.5", "DOUBLE", [1234567.5]),
        ("TRUE|false|yes", "BOOLEAN", [True, False, True]),
        ("2024-02-29|2024/3/1", "DATE", [date(2024, 2, 29), date(2024, 3, 1)]),
        ("31.01.2024|1.2.2024", "DATE", [date(2024, 1, 31), date(2024, 2, 1)]),
        ("2 Mar 2024|02-MAR-2024|March 2, 2024", "DATE", [date(2024, 3, 2)] * 3),
        ("01/01/2024|2/2/2024", "DATE", [date(2024, 1, 1), date(2024, 2, 2)]),
        ("1/31/2024 12:05 AM", "TIMESTAMP", [datetime(2024, 1, 31, 0, 5)]),
        ("12:30|23:59:59.5", "TIME", [time(12, 30), time(23, 59, 59, 500_000)]),
        ("2024-01-01|2024-01-01T10:00", "TIMESTAMP", [datetime(2024, 1, 1, h) for h in (0, 10)]),
        ("2024-01-01 01:00:00+01", "TIMESTAMP WITH TIME ZONE", [datetime(2024, 1, 1, tzinfo=UTC)]),
    ],
)
def test_guessed_types(read, cells, type_, values):
    found = read(column(f" |{cells}"))
    assert (described(found), firsts(found)) == (f"v {type_}, w VARCHAR", [None, *values])


@pytest.mark.parametrize(
    "cells",
    [
        *("1|007", "00.5", "+4930123", "0x10", "1_000", "2310009E13", "1e999", "1e-999", "9" * 40),
        *("F|F", "NO", "Nan", "1|NULL", "1:30", "192.168.100.200", "100,200", "1,2|3,4", "(4)"),
        *("2023-02-29", "30/02/2024", "31/01/24", "13/01/2024|01/13/2024", "2024-01-01 10:00:60"),
        *("2024-01-01 10:00|2024-01-01 10:00+02", "2024-01-01 10:00:00.0123456789"),
    ],
)
def test_what_a_type_would_change_stays_text(read, cells):
    assert firsts(read(column(cells, "\t"))) == cells.split("|")


def test_doubles_are_read_back_exactly(read):
    rng = random.Random(1)
    values = [rng.random() * 10 ** rng.randint(-300, 300) for _ in range(500)]
    values += [round(rng.uniform(-1e6, 1e6), rng.randint(0, 12)) for _ in range(500)]
    values += [2.0**power for power in range(-1074, 1024)]
    for spelled in (repr, "{:.17e}".format):
        assert firsts(read(column("|".join(map(spelled, values)), ","))) == values


@pytest.mark.parametrize("late", ["1.5", "007", "9" * 20, "n/a"])
def test_a_late_value_names_its_place_and_the_fix(con, read, small_blocks, late):
    content = 'id,qty\n"a\nb",2\n\n' + "x,2\n" * 100 + f"y,{late}\n"
    with pytest.raises(olap.DataError, match=rf"t0.csv\", line 105: '{late}' in column \"qty\""):
        read(content, "sample_size = 5").fetchall()
    assert con.execute("SELECT count(id) FROM read_csv('t0.csv', sample_size=5)").fetchone() == (
        102,
    )
    assert str(read(content, "sample_size = -1").fetchall()[-1][1]) == late


def test_ignore_errors_drops_a_bad_row_but_not_a_bad_guess(read, small_blocks):
    options = "sample_size = 5, ignore_errors = true"
    assert firsts(read(column("2|" * MANY + "oops"), options)) == [2] * MANY
    with pytest.raises(olap.DataError, match="sample_size = -1"):
        read(column("2|" * MANY + "1.5"), options).fetchall()


@pytest.mark.parametrize(
    ("cells", "option", "value"),
    [
        ("01/02/2024", "dateformat = '%m/%d/%Y'", date(2024, 1, 2)),
        ("1.2.2024 10:00", "dateformat = '%d.%m.%Y'", datetime(2024, 2, 1, 10)),
        ("1.234", "thousands = '.'", 1234),
        ("1,234", "decimal_separator = ','", 1.234),
    ],
)
def test_an_ambiguous_column_names_the_option(con, read, cells, option, value):
    with pytest.raises(olap.DataError, match=rf'line 2: .* "v" is ambiguous.*{option}'):
        read(column(cells)).fetchall()
    assert con.execute("SELECT w FROM 't0.csv'").fetchall() == [("x",)]
    assert firsts(read(column(cells), option)) == [value]


def test_a_late_row_or_another_column_settles_the_doubt(read, small_blocks):
    dates = read(column("01/02/2024|" * MANY + "01/13/2024"), "sample_size = 5")
    assert firsts(dates)[0] == date(2024, 1, 2)
    assert firsts(read("a,b\n01/02/2024,13/02/2024\n")) == [date(2024, 2, 1)]
    assert firsts(read("a;b\n12.000;1.234,5\n")) == [12000]
    assert firsts(read("a;b\n12.000;2.5\n")) == [12]


@pytest.mark.parametrize(
    ("type_", "cell", "value"),
    [
        ("INTEGER", "+007.0", 7),
        ("UBIGINT", str(2**64 - 1), 2**64 - 1),
        ("HUGEINT", str(-(2**127)), -(2**127)),
        ("DECIMAL(4,2)", "-1,5", Decimal("-1.5")),
        ("FLOAT", "0.5", 0.5),
        ("DECIMAL(6,2)", "(1.234,50)", Decimal("-1234.5")),
        ("DOUBLE", "20.25-", -20.25),
        ("DOUBLE", "\uff0d\uff11\uff12\uff0e\uff15", -12.5),
        ("BOOLEAN", "0", False),
        ("DATE", "31/01/2024 00:00:00", date(2024, 1, 31)),
        ("DATE", "20240131", date(2024, 1, 31)),
        ("TIMESTAMP_MS", "2024-01-31T10:00:00.5Z", datetime(2024, 1, 31, 10, 0, 0, 500_000)),
        ("TIMESTAMPTZ", "31.01.2024 10:00", datetime(2024, 1, 31, 9, tzinfo=UTC)),
        ("INTERVAL", "2 days", timedelta(2)),
        ("UUID", str(UUID(int=5)), UUID(int=5)),
        ("ENUM('a', 'b')", "b", "b"),
        ("BLOB", r"a\xFF", b"a\xff"),
        ("STRUCT(a INT[])", "{'a': [1, NULL]}", {"a": [1, None]}),
    ],
)
def test_declared_types(con, read, type_, cell, value):
    con.execute("SET TimeZone = 'Europe/Berlin'")
    assert firsts(read(column(f"{cell}|"), f"types = {{'v': $${type_}$$}}")) == [value, None]


@pytest.mark.parametrize(
    ("type_", "cell"),
    [
        *(("INTEGER", "1.5"), ("TINYINT", "128"), ("UINTEGER", "-1"), ("FLOAT", "1e39")),
        *(("DECIMAL(4,2)", "0.125"), ("DECIMAL(4,2)", "100"), ("DATE", "2024-01-01 10:00")),
        *(("TIMESTAMP", "2024-01-01 10:00+02"), ("TIMESTAMP_S", "2024-01-01 10:00:00.5")),
        *(("TIMESTAMPTZ", "2024-01-01 10:00:00.0000001+02"), ("TIMESTAMP_NS", "9999-01-01")),
        *(("INT", "(-4)"), ("INT", "-4-"), ("INT", "(4"), ("INT", "4)"), ("INT", "-")),
        *(("TIME", "25:00"), ("UUID", "5"), ("INT[]", "[x]"), ("ENUM('a')", "b")),
    ],
)
def test_a_declared_type_rounds_and_drops_nothing(read, type_, cell):
    with pytest.raises(olap.DataError, match=r'line 2: .* in column "v" does not fit'):
        read(column(cell), f"types = {{'v': $${type_}$$}}").fetchall()


@pytest.mark.parametrize(
    ("content", "options", "expected", "count"),
    [
        ("1.5,x\n2,y\n", "", "column0 DOUBLE, column1 VARCHAR", 2),
        ("007,x\n008,y\n", "", "column0 VARCHAR, column1 VARCHAR", 2),
        ("n/a,1\n2,3\n", "", "column0 VARCHAR, column1 BIGINT", 2),
        ("1,5;2,5\n3,5;4,5\n", "", "column0 DOUBLE, column1 DOUBLE", 2),
        ("a,b\nx,y\n", "", "a VARCHAR, b VARCHAR", 1),
        (
            "Größe (m²),2nd,From\n",
            "normalize_names = true",
            "groe_m2 VARCHAR, _2nd VARCHAR, _from VARCHAR",
            0,
        ),
        ("a,b", "", "a VARCHAR, b VARCHAR", 0),
        (",a,A\n0,1,2\n", "", "column0 BIGINT, a BIGINT, A_1 BIGINT", 1),
        ("id,2024\n1,2\n", "", "id BIGINT, 2024 BIGINT", 1),
        ("Who,,What,\na,b,c,d\nx,y,1,2\n", "", "a VARCHAR, b VARCHAR, c BIGINT, d BIGINT", 1),
        ("n\n1\n\n2\n", "", "n BIGINT", 3),
        ("Annual report\n\nn\n1\n2\n", "", "n BIGINT", 2),
        ("code\n\nA\n1\n2\n", "", "code VARCHAR", 4),
        ("name\nAnn\n\nBo\nCy\n", "", "name VARCHAR", 4),
        ("Staff\na,b,c\nx,y,z\n", "", "a VARCHAR, b VARCHAR, c VARCHAR", 1),
        ("land,2020,2021\nDE,1,2\n", "", "land VARCHAR, 2020 BIGINT, 2021 BIGINT", 1),
        ("a\tb\n1,05\t1,5\n", "", "a DOUBLE, b DOUBLE", 1),
        ("a,b\n1,x\n,\n,\n", "header = true", "a BIGINT, b VARCHAR", 3),
        ("a,b\n1,x\n,\n", "", "a BIGINT, b VARCHAR", 2),
        ("a,b\n1,2\n", "all_varchar = true, names = ['n']", "n VARCHAR, b VARCHAR", 1),
        ("a,b\nx,y\n", "columns = {'a': 'TEXT', 'b': 'TEXT'}", "a VARCHAR, b VARCHAR", 1),
        (",\nx,y\nz,w\n", "columns = {'a': 'TEXT', 'b': 'TEXT'}", "a VARCHAR, b VARCHAR", 3),
        ("x;y\n1;2\n", "columns = {'a': 'INT', 'b': 'INT'}", "a INTEGER, b INTEGER", 1),
        ("\n1\n", "columns = {'a': 'INT'}, header = false", "a INTEGER", 2),
        ("", "columns = {'a': 'INT'}", "a INTEGER", 0),
    ],
)
def test_headers(read, content, options, expected, count):
    found = read(content, options)
    assert (described(found), len(found.fetchall())) == (expected, count)


@pytest.mark.parametrize(
    ("content", "options", "expected"),
    [
        ('a,b\n"x \\"y\\", \\\\",1\n', "", [('x "y", \\', 1)]),
        ('a,b\n"C:\\",1\n"\\""x",2\n', "", [("C:\\", 1), ('\\"x', 2)]),
        ('a\tb\n"Big" Al\t1\n', "", [('"Big" Al', 1)]),
        ("a,b\n'x,''y',1\n", "quote = ''''", [("x,'y", 1)]),
        ('a,b\n"x,1\n', "quote = ''", [('"x', 1)]),
        ('a||b\n"x||"||1\n|y||2\n', "delim = '||'", [("x||", 1), ("|y", 2)]),
        ('a,b#c\n# it"s,"\n"#",1 # one\n', "comment = '#'", [("#", 1)]),
        (
            "a,b,c\n1\n2,x\n3,y,z\n",
            "null_padding = true",
            [(1, None, None), (2, "x", None), (3, "y", "z")],
        ),
        ('a,b\n"",""\n,1\n x ,2\n', "", [("", None), (None, 1), (" x ", 2)]),
        ('a,b\n"",1\n', "allow_quoted_nulls = true", [(None, 1)]),
        ('a,b\nNA,-\n"NA",1\n,2\n', "nullstr = ['NA', '-']", [(None, None), ("NA", 1), ("", 2)]),
        ("a,b\n,1\nx,2\n", "force_not_null = ['a']", [("", 1), ("x", 2)]),
        ('a,b\n"12,34,567",1\n', "thousands = ',', types = ['INT']", [(1234567, 1)]),
        ("a,b\n20240131,1\n", "dateformat = '%Y%m%d'", [(date(2024, 1, 31), 1)]),
        ("a\n1/2/24 3h\n", "timestampformat = '%d/%m/%y %Hh'", [(datetime(2024, 2, 1, 3),)]),
        ("a,b\né,1\n".encode("utf-16"), "encoding = 'utf-16'", [("é", 1)]),
        ("a,b\nx,1\nTotal,\n", "", [("x", 1), ("Total", None)]),
    ],
)
def test_options_and_quoting(read, content, options, expected):
    assert read(content, options).fetchall() == expected


def test_many_options_at_once(read):
    found = read(
        "x;y\nTag;Preis;Ort\n01.02.2024;1,50;Köln\nstray\nn/a;n/a;\n".encode("latin-1"),
        """encoding = 'latin-1', skip = 1, nullstr = 'n/a', decimal_separator = ',',
        names = ['day'], dateformat = '%d.%m.%Y',
        types = {'preis': 'DECIMAL(6,2)'}, ignore_errors = true""",
    )
    assert described(found) == "day DATE, Preis DECIMAL(6,2), Ort VARCHAR"
    assert found.fetchall() == [(date(2024, 2, 1), Decimal("1.5"), "Köln"), (None, None, "")]


@pytest.mark.parametrize(
    ("content", "options", "complaint"),
    [
        ("a,b,c\n1,2,3\npage break\n4,5,6\n", "", "line 3: 'page break' has 1 cells.*column \"b\""),
        ("a,b,c\n1,x,y\n2,Smith, J,\n", "", "line 3.*has 4 cells"),
        ("name\nSmith, J\nDoe, J\n", "", "line 2.*Give delim"),
        ('a,b\n1,"open\n2,x\n', "ignore_errors = true", "line 2.*quote"),
        ('a,b\n1,"open\n2,"x"\n', "store_rejects = true", "line 2.*quote"),
        ('a,b\n1,"5" disk\n', "", 'line 2.*quote.*column "b"'),
        ("a,b\n1,é\n".encode("latin-1"), "ignore_errors = true", "line 2.*encoding"),
        ("a,b\n1,2\n".encode("utf-16"), "", "encoding"),
        ("a,b\nx,1\n" + "y" * 50 + ",2\n", "max_line_size = 40", "line 3.*max_line_size"),
        ("a,b,c\nx,y,1\nz,w,2\nTotal,,3\n", "", "line 4.*totals.*header = true"),
        ("a,b\n,kg\nx,1\ny,2\n", "", "line 2.*units"),
        ("b,a\n1,2\n", "columns = {'a': 'INT', 'b': 'INT'}", "another order"),
        ("oops,1\n2,3\n", "columns = {'a': 'INT', 'b': 'INT'}", "line 1: 'oops'"),
        ("a\n31/01/24\n", "types = ['DATE'], dateformat = '%d/%m/%Y'", "written as"),
        ("a," * 40_000 + "\n" + "1," * 40_000, "", "columns. The most"),
        ("", "", "is empty"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_what_cannot_be_read_says_why(read, content, options, complaint):
    with pytest.raises(olap.DataError, match=complaint):
        read(content, options).fetchall()


def test_a_long_cell_is_read(read):
    assert read(f'a,b\n1,x\n2,"{"y" * 3_000_000}"\n').fetchall()[1] == (2, "y" * 3_000_000)


@pytest.mark.parametrize("start", ["", "a,b\n1,2\n", 'a,b\n1,"'])
def test_a_row_without_end_is_refused(read, start):
    with pytest.raises(olap.DataError, match="longer than max_line_size"):
        read(start + "x" * 5_000_000, "max_line_size = 1000").fetchall()


def test_rejects(con, read, small_blocks):
    content = b"a,b\n1,x\nno,y\n" + b"2,z\n" * MANY + b'3\n4,5,6\n5,\xff\n6,"a"b\n'
    assert len(read(content, "types = ['INT'], store_rejects = true").fetchall()) == MANY + 1
    rejects = "SELECT line, column_name, error_type, csv_line FROM reject_errors"
    assert con.execute(rejects).fetchall() == [
        (3, "a", "CAST", "no,y"),
        (MANY + 4, "b", "MISSING COLUMNS", "3"),
        (MANY + 5, None, "TOO MANY COLUMNS", "4,5,6"),
        (MANY + 6, None, "INVALID ENCODING", "5,\ufffd"),
        (MANY + 7, "b", "UNQUOTED VALUE", '6,"a"b'),
    ]
    files = (
        "SELECT DISTINCT file_path FROM reject_errors JOIN reject_scans USING (scan_id, file_id)"
    )
    assert [Path(path).name for path in firsts(con.execute(files))] == ["t0.csv"]
    options = "types = ['INT'], rejects_table = 'bad', rejects_limit = 2"
    counted = con.execute(f"SELECT count(*) FROM read_csv('t0.csv', {options})").fetchall()
    assert (counted, firsts(con.execute("SELECT line FROM bad"))) == ([(MANY + 1,)], [3, MANY + 4])


def test_rejects_add_up_until_their_table_is_dropped(con, read):
    counts = []
    for step in ("SELECT 1", "SELECT 1", "DROP TABLE reject_errors"):
        con.execute(step)
        read("a,b\n1,2\n3\n", "store_rejects = true").fetchall()
        counts += firsts(con.execute("SELECT count(*) FROM reject_errors"))
    assert counts == [1, 2, 1]


def test_rejects_do_not_hide_a_table(con, read):
    con.execute("CREATE TABLE kept (n INT)")
    with pytest.raises(olap.ProgrammingError, match='"kept" is taken'):
        read("a\n1\n", "rejects_table = 'kept'")


@pytest.mark.parametrize("options", ["", ", comment = '#'"])
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_blocks_are_never_cut_inside_quotes(read, small_blocks, ending, options):
    rng = random.Random(ending)
    text = io.StringIO()
    writer = csv.writer(text, lineterminator=ending, quoting=csv.QUOTE_NONNUMERIC)
    expected = []
    for n in range(MANY):
        expected.append((n, "".join(rng.choices('a"#,\n\r', k=rng.choice([1, 4, 150])))))
        writer.writerow(expected[-1])
        expected.append((n, 'a 5" disk'))
        text.write(f'{n},a 5" disk{ending}')
    assert read(text.getvalue(), f"header = false{options}").fetchall() == expected


def test_any_bytes_give_rows_or_a_data_error(read, small_blocks):
    rng = random.Random(2)
    parts = [*(bytes([byte]) for byte in b',,,;\t""\\ \n\n\r#01.-/:ex\0\xff'), b"2024", b"Jan"]
    options = ["", "ignore_errors = true", "null_padding = true, comment = '#'", "skip = 2"]
    outcomes = set()
    for _ in range(200):
        try:
            content = b"".join(rng.choices(parts, k=rng.choice([3, 12, 200])))
            outcomes.add(type(read(content, rng.choice(options)).fetchall()))
        except olap.DataError as error:
            outcomes.add(type(error))
    assert outcomes == {list, olap.DataError}


def test_several_files_with_their_own_order_and_compression(con):
    Path("1.csv").write_text("a,b\n1,x\n")
    Path("2.csv").write_text("")
    Path("3.csv.gz").write_bytes(gzip.compress(b"B;A\ny;2,5\n"))
    Path("4.csv.zst").write_bytes(pa.compress(b"a|b\n3|007\n", "zstd", asbytes=True))
    assert con.execute("FROM read_csv('*.csv*')").fetchall() == [(1, "x"), (2.5, "y"), (3, "007")]
