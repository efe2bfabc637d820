"""The interactive shell: when Enter runs a statement, what Tab offers, and its own commands."""

import pytest
from prompt_toolkit.application import create_app_session
from prompt_toolkit.completion import CompleteEvent
from prompt_toolkit.document import Document
from prompt_toolkit.input import create_pipe_input
from prompt_toolkit.output import DummyOutput

from olap.cli.completion import Names
from olap.cli.scripts import Scripts
from olap.cli.shell import Shell, is_complete
from olap.dialects import Dialect


@pytest.mark.parametrize(
    ("text", "runs"),
    [
        ("SELECT 1", False),
        ("SELECT 1;", True),
        ("SELECT 1; -- done", True),
        ("SELECT ';", False),
        ("SELECT 1 /* ;", False),
        ("SELECT 1 -- ;", False),
        (".tables", True),
    ],
)
def test_enter_runs_only_a_whole_statement(text, runs):
    assert is_complete(text, Dialect.DUCKDB) == runs


@pytest.mark.parametrize(
    ("text", "offered"),
    [
        ("FROM sa", ["sales"]),
        ("FROM sales SELECT sales.", ["amount", '"unit price"']),
        ("FROM shops SELECT amo", []),
        ("SELECT regexp_repl", ["regexp_replace"]),
        ("selec", ["SELECT"]),
    ],
)
def test_completion(con, text, offered):
    con.execute('CREATE TABLE sales (amount INT, "unit price" INT); CREATE TABLE shops (id INT)')
    found = Names(con).get_completions(Document(text), CompleteEvent())
    assert [each.text for each in found] == offered


def test_a_session_goes_on_after_an_error_and_keeps_its_history(con, capfd, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    with create_pipe_input() as keys, create_app_session(keys, DummyOutput()):
        keys.send_text(".format csv\rSELECT nothing;\rSELECT 6\r* 7 AS n;\r.quit\r")
        Shell(Scripts(con, "table")).run()
    out, err = capfd.readouterr()
    assert out.endswith("n\n42\n")
    assert 'no column "nothing"' in err and " s)" in err
    history = tmp_path / "olap" / "history"
    assert "+SELECT 6\n+* 7 AS n;" in history.read_text()
    assert history.stat().st_mode & 0o777 == 0o600
