"""Where a file can be read in two ways, nothing is lost, and a warning names the option."""

import random
import re
import warnings
from datetime import date, datetime
from decimal import Decimal
from pathlib import Path

import pytest

import olap

pytestmark = pytest.mark.filterwarnings("error::olap.Warning")


@pytest.fixture
def con(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with olap.connect() as connection:
        yield connection


def read(con, content: str, options: str = "", format_: str = "csv") -> list:
    Path(f"t.{format_}").write_bytes(content.encode())
    return con.execute(f"FROM read_{format_}('t.{format_}'{options and ', '}{options})").fetchall()


@pytest.mark.parametrize("options", ["", r"(NEW_LINE '\r\n')", "(DELIMITER ';')"])
def test_an_export_reads_back_whole(con, options):
    rng = random.Random(options)
    names = ["a", "Full name", "#", "# of", "2024", "1.5", "true", "null", "x;y"]
    cells = [None] * 8 + ["", " ", "n", "# x", "a,b", "a;b", "a|b", 'x"', "l\nm", "-", "A1"]
    for _ in range(25):
        chosen = [rng.choice(names[:4]), *rng.sample(names[4:], rng.choice([0, 0, 1, 2]))]
        pools = [rng.choice([cells, [None, None, 1, 20]]) for _ in chosen]
        rows = [tuple(map(rng.choice, pools)) for _ in range(rng.randrange(1, 6))]
        rows += [(None,) * len(chosen)] * rng.randrange(3)
        values = ", ".join([f"({', '.join('?' * len(chosen))})"] * len(rows))
        aliases = ", ".join(f'"{name}"' for name in chosen)
        export = f"COPY (FROM (VALUES {values}) AS v({aliases})) TO 't.csv' {options}"
        con.execute(export, [cell for row in rows for cell in row])
        with warnings.catch_warnings(action="ignore"):
            found = con.execute("FROM 't.csv'")
            seen = [name for name, *_ in found.description], found.fetchall()
        assert seen == (chosen, rows), Path("t.csv").read_bytes()


def test_an_empty_string_stays_one_though_every_cell_is_quoted(con):
    con.execute("COPY (SELECT '' AS a, 'x' AS b) TO 't.csv' (FORCE_QUOTE *)")
    assert con.execute("FROM 't.csv'").fetchall() == [("", "x")]


@pytest.mark.parametrize(
    ("content", "is_skipped"),
    [
        ("a,b\n1,x\n,\n,\n", False),
        ('"a","b"\r\n1,x\r\n,\r\n,\r\n', False),
        ("a;b\r\n1;x\r\n;\r\n;\r\n", True),
        ("\ufeffa,b\n1,x\n,\n,\n", True),
        ("Sales,\n,\na,b\n1,x\n,\n,\n", True),
    ],
)
def test_rows_of_bare_delimiters(con, content, is_skipped):
    skipped, kept = [(1, "x")], [(1, "x"), (None, None), (None, None)]
    with pytest.warns(olap.Warning, match=r"line [35]: .*skip_blank_rows"):
        assert read(con, content) == (skipped if is_skipped else kept)
    assert read(con, content, "skip_blank_rows = true") == skipped
    assert read(con, content, "skip_blank_rows = false") == kept


def test_blank_lines_of_a_single_column(con):
    assert read(con, "n\n\n1\n\n\n") == [(None,), (1,), (None,), (None,)]
    assert read(con, "n\n\n1\n\n\n", "skip_blank_rows = true") == [(1,)]


@pytest.mark.parametrize(
    ("cells", "option", "values"),
    [
        ("$12.50|$-3|-$1|($2)", "units = {'v': '$'}", [12.5, -3, -1, -2]),
        ("12.4 mm|7 mm", "units = {'v': 'mm'}", [12.4, 7]),
        ("1.234,50\xa0€|7 €", "units = {'v': '€'}", [1234.5, 7]),
        ("5%|10.5%", "units = {'v': '%'}", [5, 10.5]),
        ("(4)|12|3-", "types = {'v': 'DOUBLE'}", [-4, 12, -3]),
        ("\uff11\uff12\uff0e\uff14|3", "types = {'v': 'DOUBLE'}", [12.4, 3]),
        ("#DIV/0!|2|3", "nullstr = ['', '#DIV/0!']", [None, 2, 3]),
        ("n/a|2024-01-31", "nullstr = ['', 'n/a']", [None, date(2024, 1, 31)]),
        ("about 1|2|3", "types = {'v': 'DOUBLE'} with store_rejects = true", [2, 3]),
        ("12,000|7", "thousands|thousands = ','", [12000, 7]),
        ("31/01/24", "dateformat|dateformat = '%d/%m/%y'", [date(2024, 1, 31)]),
    ],
)
def test_numbers_that_stay_text_name_their_option(con, cells, option, values):
    content = "v\tw\n" + "".join(f"{cell}\tx\n" for cell in cells.split("|"))
    as_text = [(cell, "x") for cell in cells.split("|")]
    named, given = option.split("|") if "|" in option else (option, option)
    with pytest.warns(olap.Warning, match=f'line 2: .* column "v" text.*{re.escape(named)}'):
        assert read(con, content) == as_text
    assert con.execute("SELECT max(w) FROM 't.csv'").fetchall() == [("x",)]
    assert read(con, content, "types = {'v': 'VARCHAR'}") == as_text
    assert [row[0] for row in read(con, content, given.replace(" with ", ", "))] == values


@pytest.mark.parametrize(
    "cells", ["007|12|13", "+4930123|+4930124", "1.2.3|1.2.4", "10.0.0.1", "12 Elm|3 Oak", "A1|7"]
)
def test_codes_stay_text_with_no_warning(con, cells):
    assert read(con, "v\n" + cells.replace("|", "\n")) == [(cell,) for cell in cells.split("|")]


def test_a_unit_is_taken_only_beside_the_digits(con):
    options = "units = {'v': '$'}, types = {'v': 'DECIMAL(9,2)'}"
    assert read(con, 'v,w\n"$1,234.50",x\n', options) == [(Decimal("1234.5"), "x")]
    for cell in ("€5", "1$2", "$", "$5$"):
        with pytest.raises(olap.DataError, match=r"line 3.*does not fit"):
            read(con, f"v,w\n$1,x\n{cell},x\n", options)


def test_millions_show_the_thousands_separator(con):
    assert read(con, 'v,w\n"1,234,567",x\n"12,000",y\n') == [(1234567, "x"), (12000, "y")]


def test_a_warning_can_be_made_an_error(con):
    with pytest.raises(olap.Warning, match="units"):
        read(con, "v\n$5\n")


@pytest.mark.parametrize(
    ("content", "option", "values"),
    [
        ('{"v": "n/a"}{"v": 2}', "columns", ['"n/a"', "2"]),
        ('{"v": "01/02/2024"}', "dateformat", ["01/02/2024"]),
    ],
)
def test_json_that_stays_text_names_its_option(con, content, option, values):
    with pytest.warns(olap.Warning, match=f'"v" is text.*{option}'):
        assert read(con, content, format_="json") == [(value,) for value in values]


@pytest.mark.parametrize("format_", ["csv", "json"])
@pytest.mark.parametrize(
    ("value", "type_", "options"),
    [
        ("2024-01-01 10:00:00", "DATE", ""),
        ("2024-01-01 10:00", "DATE", ", dateformat = '%Y-%m-%d %H:%M'"),
        ("01/02/24", "DATE", ", dateformat = '%d/%m/%Y'"),
        ("2024-01-01 10:00:00+02", "TIMESTAMP", ""),
        ("2024-01-01 10:00:00.123456789", "TIMESTAMP", ""),
        ("2024-01-01 10:00:00.123456789Z", "TIMESTAMPTZ", ""),
        ("2024-01-01 10:00:00.5", "TIMESTAMP_S", ""),
        ("2024-01-01 10:00:00", "TIME", ""),
        ("1e39", "FLOAT", ""),
        ("[1.5]", "INTEGER", ""),
    ],
)
def test_a_declared_type_drops_nothing_in_either_format(con, format_, value, type_, options):
    content = f"v\n{value}\n" if format_ == "csv" else f'\n{{"v": "{value}"}}'
    with pytest.raises(olap.DataError, match=r"line 2.*does not fit"):
        read(con, content, f"columns = {{'v': '{type_}'}}{options}", format_)


@pytest.mark.parametrize("format_", ["csv", "json", "parquet", "arrow"])
@pytest.mark.parametrize(
    ("exact", "rounded", "type_"),
    [
        ("2.0::DOUBLE", "1.5::DOUBLE", "INTEGER"),
        ("'007'", "'1.5'", "INTEGER"),
        ("[{a: 2.0}]", "[{a: 1.5}]", "STRUCT(a INTEGER)[]"),
        ("862.5::DOUBLE", "1e-30", "DECIMAL(38, 20)"),
        ("19.99::DOUBLE", "0.125", "DECIMAL(9, 2)"),
        ("TIMESTAMP '2024-01-01'", "TIMESTAMP '2024-01-01 10:00:00'", "DATE"),
        ("TIMESTAMP_NS '2024-01-01'", "TIMESTAMP_NS '2024-01-01 00:00:00.000000001'", "TIMESTAMP"),
    ],
)
def test_a_load_rounds_nothing_in_any_format(con, format_, exact, rounded, type_):
    con.execute(f"CREATE TABLE t (n INTEGER, v {type_})")
    load = f"COPY (SELECT 1 AS n, {{}} AS v) TO 't.{format_}'; COPY t FROM 't.{format_}'"
    con.execute(load.format(exact))
    with pytest.raises(olap.DataError, match=r'"v.*" does not fit'):
        con.execute(load.format(rounded))
    assert con.execute(
        f"SELECT v = ({exact})::{'VARCHAR::' * ('DOUBLE' in exact)}{type_} FROM t"
    ).fetchall() == [(True,)]


def test_a_dateformat_with_a_clock_gives_timestamps_in_json(con):
    found = read(con, '{"v": "01/02/2024 10:00"}', "dateformat = '%d/%m/%Y %H:%M'", "json")
    assert found == [(datetime(2024, 2, 1, 10),)]


@pytest.mark.parametrize(
    ("content", "format_", "cause"),
    [
        ("```csv\na,b\n1,2\n```\n", "csv", "line 4: .*Markdown"),
        ('```json\n{"a": 1}\n```\n', "json", "line 1: .*Markdown"),
        ('// today\n{"a": 1}\n', "json", "line 1: .*no comments"),
        ('{"a": 1}\n{"a": 2},\n', "json", "line 2: .*A comma"),
    ],
)
def test_what_was_pasted_with_a_file_is_named(con, content, format_, cause):
    with pytest.raises(olap.DataError, match=cause):
        read(con, content, format_=format_)
