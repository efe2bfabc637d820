"""The `olap` command in scripts: its formats, its input and its exit codes."""

import io
import json
import subprocess
import sys

import pytest

from olap.cli.main import main

ROWS = "FROM (VALUES (1, 'a,b'), (2, NULL)) AS v(n, s)"


@pytest.fixture
def run(capfd, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(*arguments: str, piped: bytes = b"") -> tuple[int, str, str]:
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(piped)))
        return main(arguments), *capfd.readouterr()

    return run


@pytest.mark.parametrize(
    ("format_", "text"),
    [
        ("csv", 'n,s\n1,"a,b"\n2,\n'),
        ("tsv", "n\ts\n1\ta,b\n2\t\n"),
        ("jsonl", '{"n":1,"s":"a,b"}\n{"n":2,"s":null}\n'),
        ("markdown", "| n | s |\n| --- | --- |\n| 1 | a,b |\n| 2 | NULL |\n"),
    ],
)
def test_formats(run, format_, text):
    assert run("--format", format_, "-c", ROWS) == (0, text, "")


def test_json_is_one_array(run):
    _, out, _ = run("--format", "json", "-c", ROWS)
    assert json.loads(out) == [{"n": 1, "s": "a,b"}, {"n": 2, "s": None}]


def test_text_stays_text_in_markdown(run):
    _, out, _ = run("--format", "markdown", "-c", "SELECT E'<b>|*\\n\\x1b' AS \"a|b\"")
    assert out == "| a\\|b |\n| --- |\n| \\<b\\>\\|\\*<br>\ufffd |\n"


def test_a_table_in_a_pipe_is_whole(run):
    _, out, _ = run("-c", "SELECT range, repeat('x', 100) FROM range(500)")
    assert out.count("x" * 100) == 500


def test_scripts_run_in_their_order_and_writes_print_nothing(run, tmp_path):
    (tmp_path / "fill.sql").write_bytes("\ufeffINSERT INTO t\r\nVALUES ('é');\r\n".encode())
    arguments = "-c", "CREATE TABLE t (s TEXT)", "-f", "fill.sql", "-c", "FROM t"
    assert run("db", "--format", "csv", *arguments) == (0, "s\né\n", "")
    assert run("db", "--format", "csv", piped=b"SELECT count(*) AS n FROM t;")[1] == "n\n1\n"


def test_the_dialect_can_be_chosen(run):
    _, out, _ = run("--dialect", "clickhouse", "--format", "csv", "-c", "SELECT length('é') AS n")
    assert out == "n\n2\n"


def test_a_failure_names_its_place_and_stops_the_script(run, tmp_path):
    script = "CREATE TABLE t (n INT);\nINSERT INTO t VALUES ('x');\nINSERT INTO t VALUES (1);"
    (tmp_path / "load.sql").write_text(script)
    code, out, err = run("db", "-f", "load.sql")
    assert (code, out) == (1, "")
    assert err.startswith("olap: load.sql: ") and "line 2" in err
    assert run("db", "--format", "csv", "-c", "FROM t")[1] == "n\n"


def test_a_typing_mistake_at_the_end_runs_nothing(run):
    assert run("db", "-c", "CREATE TABLE t (n INT); SELEC 1")[0] == 1
    assert "no table" in run("db", "-c", "FROM t")[2]


def test_a_transaction_that_is_left_open_fails(run):
    code, _, err = run("db", "-c", "BEGIN; CREATE TABLE t (n INT)")
    assert code == 1 and "COMMIT" in err
    assert "no table" in run("db", "-c", "FROM t")[2]


@pytest.mark.parametrize(
    ("arguments", "piped", "complaint"),
    [
        (["-f", "missing.sql"], b"", "missing.sql"),
        ([], "SELECT 1".encode("utf-16"), "not UTF-8"),
        (["-c", "SELECT ?"], b"", "parameters"),
    ],
)
def test_bad_input_is_named(run, arguments, piped, complaint):
    code, _, err = run(*arguments, piped=piped)
    assert code == 1 and complaint in err


@pytest.mark.parametrize("arguments", [["--format", "xml"], ["a", "b"], ["serve"]])
def test_wrong_use_exits_with_2(run, arguments):
    with pytest.raises(SystemExit, match="2"):
        run(*arguments)


def test_a_reader_that_leaves_ends_the_query_quietly():
    command = [sys.executable, "-m", "olap", "--format", "csv", "-c", "FROM range(1e12::BIGINT)"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"range\n"
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 141)
