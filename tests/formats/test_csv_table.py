"""CSV files as people save them: what is guessed, and that no value changes silently."""

import csv
import gzip
import io
import random
from datetime import UTC, date, datetime, time
from decimal import Decimal
from pathlib import Path

import pytest
from scanning import described, pieces, rows

from olap import types
from olap.errors import DataError, NotSupportedError
from olap.formats import csv_blocks
from olap.formats.csv import CsvTable
from olap.formats.csv_options import CsvOptions
from olap.formats.files import find_files


@pytest.fixture(autouse=True)
def _in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(csv_blocks, "_BLOCK_BYTES", 100)


def table(content: str | bytes, **options) -> CsvTable:
    Path("t.csv").write_bytes(content.encode() if isinstance(content, str) else content)
    return CsvTable(find_files(["t.csv"]), CsvOptions(**options))


@pytest.mark.parametrize(
    "content",
    [
        "id,name\n1,a b\n2,\n",
        "id;name\r\n1;a b\r\n2;",
        "\ufeffid\tname\r1\ta b\r2\t\r",
        '"id"|"name"\n"1"|"a b"\n"2"|""\n',
        "\n \nid, name\n\n 1 ,a b\n  \n2,\n\n",
        "Sales\nMarch 2024\n\nid,name\n1,a b\n2,\n",
        "Sales,\n,\nid,name\n1,a b\n2,\n",
        "sep=;\nid;name\n1;a b\n2;\n",
    ],
)
def test_layouts(content):
    found = table(content)
    assert (described(found), rows(found)) == ("id BIGINT, name VARCHAR", [(1, "a b"), (2, None)])


@pytest.mark.parametrize(
    ("cells", "type_", "values"),
    [
        ("1|-20|0", "BIGINT", [1, -20, 0]),
        ("1|99999999999999999999", "HUGEINT", [1, 10**20 - 1]),
        ("1|0.5|-2e3|inf", "DOUBLE", [1, 0.5, -2000, float("inf")]),
        ("TRUE|false|yes", "BOOLEAN", [True, False, True]),
        ("2024-02-29", "DATE", [date(2024, 2, 29)]),
        ("31.01.2024|1.2.2024", "DATE", [date(2024, 1, 31), date(2024, 2, 1)]),
        ("01/31/2024 10:00:00", "TIMESTAMP", [datetime(2024, 1, 31, 10)]),
        ("12:30|23:59:59.5", "TIME", [time(12, 30), time(23, 59, 59, 500_000)]),
        ("2024-01-01|2024-01-01T10:00", "TIMESTAMP", [datetime(2024, 1, 1, h) for h in (0, 10)]),
        ("2024-01-01 01:00:00+01", "TIMESTAMP WITH TIME ZONE", [datetime(2024, 1, 1, tzinfo=UTC)]),
    ],
)
def test_guessed_types(cells, type_, values):
    found = table("v,w\n" + "".join(f"{cell},x\n" for cell in [" ", *cells.split("|")]))
    assert str(found.fields[0].type) == type_
    assert [value for value, _ in rows(found)] == [None, *values]


@pytest.mark.parametrize(
    "cells",
    [
        *("1|007", "+4930123", "0x10", "1e999", "9" * 40, "12345678901234567.89", "F|F", "NO"),
        *("01/02/2024", "2023-02-29", "30/02/2024", "31/01/24", "1|NULL"),
    ],
)
def test_what_a_type_would_change_stays_text(cells):
    found = table("v,w\n" + "".join(f"{cell},x\n" for cell in cells.split("|")))
    assert [value for value, _ in rows(found)] == cells.split("|")


@pytest.mark.parametrize("late", ["1.5", "007", "9" * 20, "n/a"])
def test_a_late_value_names_its_place_and_the_fix(small_blocks, late):
    content = 'id,qty\n"a\nb",2\n\n' + "x,2\n" * 100 + f"y,{late}\n"
    found = table(content, sample_size=5)
    assert sum(piece.num_rows for piece in pieces(found, [0])) == 102
    with pytest.raises(DataError, match=rf'line 105: \'{late}\' in column "qty".*sample_size = -1'):
        rows(found)
    assert str(rows(table(content, sample_size=-1))[-1][1]) == late


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_blocks_are_never_cut_inside_quotes(small_blocks, ending):
    rng = random.Random(ending)
    text = io.StringIO()
    writer = csv.writer(text, lineterminator=ending, quoting=csv.QUOTE_NONNUMERIC)
    expected = []
    for n in range(300):
        expected.append((n, "".join(rng.choices('a",\n\r', k=rng.choice([1, 4, 150])))))
        writer.writerow(expected[-1])
        expected.append((n, 'a 5" disk'))
        text.write(f'{n},a 5" disk{ending}')
    assert rows(table(text.getvalue(), delim=",", header=False)) == expected


@pytest.mark.parametrize(
    ("content", "expected", "count"),
    [
        ("1.5,x\n2,y\n", "column0 DOUBLE, column1 VARCHAR", 2),
        ("a,b\nx,y\n", "a VARCHAR, b VARCHAR", 1),
        ("a,b", "a VARCHAR, b VARCHAR", 0),
        (",a,A\n0,1,2\n", "column0 BIGINT, a BIGINT, A_1 BIGINT", 1),
        ("n\n1\n\n2\n", "n BIGINT", 3),
    ],
)
def test_headers(content, expected, count):
    found = table(content)
    assert (described(found), len(rows(found))) == (expected, count)


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        ("a,b,c\n1,2,3\npage break\n4,5,6\n", "line 3: 'page break' has 1 cells"),
        ("name\nSmith, J\nDoe, J\n", "line 2.*Give delim"),
        ('a,b\n1,"open\n2,x\n', "line 2.*quote"),
        ("a,b\n1,é\n".encode("latin-1"), "line 2.*encoding"),
        ("a,b\n1,2\n".encode("utf-16"), "encoding"),
        ("", "is empty"),
    ],
)
def test_what_cannot_be_read_says_why(content, complaint):
    with pytest.raises(DataError, match=complaint):
        rows(table(content))


def test_options():
    found = table(
        "x;y\nTag;Preis;Ort\n01.02.2024;1,50;Köln\nstray\nn/a;n/a;\n".encode("latin-1"),
        encoding="latin-1",
        skip=1,
        nullstr=("n/a",),
        decimal_separator=",",
        dateformat="%d.%m.%Y",
        names=("day",),
        types=(("preis", types.decimal(6, 2)),),
        ignore_errors=True,
    )
    assert described(found) == "day DATE, Preis DECIMAL(6,2), Ort VARCHAR"
    assert rows(found) == [(date(2024, 2, 1), Decimal("1.5"), "Köln"), (None, None, "")]


def test_several_files_with_their_own_order_and_compression():
    Path("1.csv").write_text("a,b\n1,x\n")
    Path("2.csv").write_text("")
    Path("3.csv.gz").write_bytes(gzip.compress(b"B;A\ny;2.5\n"))
    assert rows(CsvTable(find_files(["*.csv*"]), CsvOptions())) == [(1, "x"), (2.5, "y")]
    Path("4.csv").write_text("a,c\n1,x\n")
    with pytest.raises(DataError, match=r'4\.csv" lacks the column "b"'):
        CsvTable(find_files(["*.csv*"]), CsvOptions())


def test_a_quote_after_a_backslash_ends_its_cell_or_is_refused():
    assert rows(table('path,n\n"C:\\",1\n"\\""x",2\n')) == [("C:\\", 1), ('\\"x', 2)]
    with pytest.raises(NotSupportedError, match=r"line 3: a quote that is escaped"):
        table('said,n\nhello,1\n"a \\"b\\" c",2\n')
