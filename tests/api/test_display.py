"""What a person sees: tables, and the progress bar."""

import io
import os
import re
import shutil
import sys
import time
from types import SimpleNamespace

import pytest

import olap
from olap.api import display
from olap.statements import progress_bar
from olap.types import VARCHAR, Field

SLOW = "SELECT slow(range) AS n FROM range(600000)"


class Terminal(io.StringIO):
    def isatty(self):
        return True


class Cell(io.StringIO):
    __module__ = "ipykernel.iostream"


@pytest.mark.parametrize("width", [12, 30, 60, 200])
def test_a_table_fits_its_width(width):
    fields = [Field(f"c{n}", VARCHAR) for n in range(6)]
    lines = display.draw(fields, [["short", *["長い文字" * 9] * 5]], width).splitlines()
    drawn = {len(line) + len(re.findall("[長い文字]", line)) for line in lines[:6]}
    assert len(drawn) == 1 and drawn.pop() <= width
    hidden = 6 - len(re.findall(r"c\d", lines[1]))
    assert lines[7:] == ([f"{hidden} of 6 columns hidden"] if width < 200 else [])


def test_only_a_terminal_has_a_width(con, monkeypatch):
    wide = con.sql("SELECT " + ", ".join(f"{n} AS c{n}" for n in range(30)))
    monkeypatch.setattr(shutil, "get_terminal_size", lambda: os.terminal_size((40, 10)))
    monkeypatch.setattr(sys, "stdout", io.StringIO())
    assert "hidden" not in repr(wide)
    monkeypatch.setattr(sys, "stdout", Terminal())
    assert max(map(len, repr(wide).splitlines())) <= 40


def test_names_types_and_values_stay_text_in_a_page(con):
    page = con.sql("""SELECT '<i>'::ENUM('<i>') AS "<b>", ['<u>&'] FROM range(99)""")._repr_html_()
    tags = {"div", "table", "thead", "tbody", "tr", "th", "td", "p"}
    assert set(re.findall(r"<(\w+)", page)) == tags
    assert "&lt;u&gt;&amp;" in page and "the first 40 rows" in page


def test_a_notebook_runs_the_query_once(con, monkeypatch):
    calls, shown = [], []
    module = SimpleNamespace(display=lambda forms, raw: shown.extend(forms))
    monkeypatch.setitem(sys.modules, "IPython.display", module)
    con.create_function("noted", lambda: calls.append(1), [], int, side_effects=True)
    con.sql("SELECT noted()")._ipython_display_()
    assert (calls, shown) == ([1], ["text/plain", "text/html"])


@pytest.fixture
def watch(con, monkeypatch):
    """What a slow statement writes to the standard streams."""
    con.create_function("slow", lambda n: time.sleep(0.005) or n, [int], int, type="arrow")
    con.execute("SET progress_bar_time = 0; SET threads = 1")
    monkeypatch.setattr(progress_bar, "_REDRAW_SECONDS", 0)

    def run(sql, stdout=Terminal, stderr=Terminal):
        with monkeypatch.context() as patch:
            patch.setattr(sys, "stdout", stdout())
            patch.setattr(sys, "stderr", stderr())
            try:
                con.execute(sql)
            except olap.DataError:
                print("failed", file=sys.stderr)
            return sys.stdout.getvalue() + sys.stderr.getvalue()

    return run


@pytest.mark.parametrize("statement", ["{}", "CREATE TABLE t AS {}", "COPY ({}) TO 'out.parquet'"])
def test_the_bar_rises_and_is_wiped(watch, statement, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = watch(statement.format(SLOW))
    shares = list(map(int, re.findall(r"(\d+)%", text)))
    assert shares == sorted(shares) and shares[0] < shares[-1] < 100
    assert re.fullmatch(r"(\r[^\r]+ s)+\r +\r", text)


def test_the_bar_is_wiped_before_an_error(watch):
    assert watch(f"SELECT sum(n::SMALLINT) FROM ({SLOW})").endswith(" \rfailed\n")


def test_a_notebook_has_the_bar(watch):
    assert "%" in watch("SELECT 1", stdout=Cell, stderr=io.StringIO)


def test_the_bar_is_silent_in_a_pipe_or_if_it_is_not_wanted(watch, con):
    assert watch("SELECT 1", stdout=io.StringIO) == watch("SELECT 1", stderr=io.StringIO) == ""
    con.execute("SET enable_progress_bar = false")
    assert watch("SELECT 1") == ""
    con.execute("RESET enable_progress_bar; SET progress_bar_time = 60000")
    assert watch("SELECT 1") == ""
