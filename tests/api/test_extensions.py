"""Python functions in SQL, and extensions found by their entry points."""

import datetime as dt
import sys
import tomllib
from decimal import Decimal
from pathlib import Path

import pyarrow.compute as pc
import pytest

import olap

EXAMPLE = Path(__file__).parents[2] / "examples" / "olap_geo"


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Does what pip would: a folder of metadata on the path."""

    def install_points(points):
        metadata = tmp_path / "example-1.0.dist-info"
        metadata.mkdir()
        (metadata / "METADATA").write_text("Name: example\nVersion: 1.0\n")
        lines = [f"{name} = {target}" for name, target in points.items()]
        (metadata / "entry_points.txt").write_text("\n".join(["[olap.extensions]", *lines]))
        monkeypatch.syspath_prepend(tmp_path)

    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    return install_points


def test_the_example_extension(con, install, monkeypatch):
    project = tomllib.loads((EXAMPLE / "pyproject.toml").read_text())["project"]
    install(project["entry-points"]["olap.extensions"])
    monkeypatch.syspath_prepend(EXAMPLE)
    with pytest.raises(olap.ProgrammingError, match="distance_km"):
        con.execute("SELECT distance_km(0, 0, 0, 0)")
    con.execute("INSTALL geo; LOAD geo; LOAD 'GEO'")
    rows = con.cursor().execute(
        "SELECT hemisphere(latitude), round(distance_km(0, 0, latitude, longitude))"
        " FROM grid(step := 90) WHERE longitude = 0 ORDER BY latitude"
    )
    assert rows.fetchall() == [("south", 10008), ("north", 0), ("north", 10008)]
    with pytest.raises(olap.ProgrammingError, match="wrong arguments for grid"):
        con.execute("FROM grid(width := 1)")
    with pytest.raises(olap.ProgrammingError, match="grid"):
        olap.connect().execute("FROM grid()")


def test_a_failed_load_registers_nothing(con, install, tmp_path):
    (tmp_path / "halfway.py").write_text(
        "def register(r):\n    r.create_function('first_half', abs, [int], int)\n    1 / 0\n"
    )
    install({"halfway": "halfway:register"})
    with pytest.raises(olap.ProgrammingError, match="failed to load: division by zero"):
        con.execute("LOAD halfway")
    with pytest.raises(olap.ProgrammingError, match="first_half"):
        con.execute("SELECT first_half(1)")
    with pytest.raises(olap.NotSupportedError, match="not installed"):
        con.execute("LOAD absent")


def test_a_function_of_rows_is_not_called_for_null(con):
    def later(day: dt.date, days: int) -> dt.date | None:
        return day + dt.timedelta(days) if days else None

    con.create_function("later", later)
    rows = con.execute("SELECT later('2024-02-28', n) FROM (VALUES (1), (NULL), (0), (2)) v(n)")
    assert rows.fetchall() == [(dt.date(2024, 2, 29),), (None,), (None,), (dt.date(2024, 3, 1),)]


def test_a_function_of_batches_as_a_group_key(con):
    con.create_function("shout", pc.utf8_upper, ["VARCHAR"], "VARCHAR", type="arrow")
    rows = con.execute(
        "SELECT shout(s), count(*) FROM (SELECT ['a', 'A', NULL][i % 3 + 1] AS s"
        " FROM range(300000) t(i)) GROUP BY shout(s) ORDER BY 1"
    )
    assert rows.fetchall() == [("A", 200_000), (None, 100_000)]


@pytest.mark.parametrize(
    ("value", "type_"),
    [
        (2**100, "HUGEINT"),
        (Decimal("1.50"), "DECIMAL(9, 2)"),
        (float("inf"), "DOUBLE"),
        ([1, None], list[int]),
        ({"a": "x"}, "STRUCT(a VARCHAR)"),
        ("b", "ENUM('a', 'b')"),
        (dt.timedelta(1, 2), dt.timedelta),
    ],
)
def test_values_come_through_unchanged(con, value, type_):
    con.create_function("made", lambda: value, [], type_)
    con.create_function("same", lambda given: given, [type_], type_)
    assert con.execute("SELECT same(made()) FROM range(2)").fetchall() == [(value,)] * 2


def test_a_function_with_effects_runs_for_each_row(con):
    con.create_function("tick", iter(range(9)).__next__, [], int, side_effects=True)
    assert con.execute("SELECT tick() FROM range(3)").fetchall() == [(0,), (1,), (2,)]


@pytest.mark.parametrize(
    ("function", "kind", "complaint"),
    [
        (lambda n: 1 // 0, "native", "ZeroDivisionError"),
        (lambda n: 300, "native", "300"),
        (lambda n: object(), "native", "object"),
        (lambda n: n[:1], "arrow", "returned 1 values for 2 rows"),
        (lambda n: 5, "arrow", "in the function wrong"),
    ],
)
def test_a_wrong_result_is_an_error(con, function, kind, complaint):
    con.create_function("wrong", function, ["BIGINT"], "TINYINT", type=kind)
    with pytest.raises(olap.DataError, match=complaint):
        con.execute("SELECT wrong(i) FROM range(2) t(i)")


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (("upper", str.upper, [str], str), "already exists"),
        (("sum", sum, [int], int), "already exists"),
        (("f", lambda x: x), "give the types"),
        (("f", abs, ["NUMBERS"], int), "no type 'NUMBERS'"),
        (("f", "abs", [int], int), "and then the function"),
    ],
)
def test_a_wrong_declaration_is_an_error(con, arguments, complaint):
    with pytest.raises(olap.ProgrammingError, match=complaint):
        con.create_function(*arguments)


@pytest.mark.parametrize("kind", ["native", "arrow"])
@pytest.mark.parametrize(
    ("returned", "type_", "expected"),
    [
        ([1, "a"], "VARCHAR", ["1", "a"]),
        ([2.0, 2**60 + 1], "BIGINT", [2, 2**60 + 1]),
        ([dt.date(2020, 1, 1), dt.datetime(2020, 1, 1, 5)], "TIMESTAMP", None),
        ([(1, "x"), {"A": 2}], "STRUCT(a INT, b TEXT)", [{"a": 1, "b": "x"}, {"a": 2, "b": None}]),
    ],
)
def test_results_of_several_classes(con, returned, type_, expected, kind):
    function = returned.__getitem__ if kind == "native" else lambda _: returned
    con.create_function("f", function, [int], type_, type=kind)
    expected = expected or [dt.datetime(2020, 1, 1), returned[1]]
    assert [value for (value,) in con.execute("SELECT f(range) FROM range(2)")] == expected


@pytest.mark.parametrize(
    ("returned", "type_"),
    [
        (1.5, "BIGINT"),
        ([Decimal("0.5")], "INT[]"),
        (dt.datetime(2020, 1, 1, 5), "DATE"),
        ({"a": 1, "c": 2}, "STRUCT(a INT)"),
    ],
)
def test_no_part_of_a_result_is_dropped(con, returned, type_):
    con.create_function("f", lambda: returned, [], type_)
    with pytest.raises(olap.DataError, match=r"would round|no field"):
        con.execute("SELECT f()")


def test_an_argument_is_not_rounded(con):
    con.create_function("f", abs, [int], int)
    with pytest.raises(olap.ProgrammingError, match="would round"):
        con.execute("SELECT f(1.5)")
