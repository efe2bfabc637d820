"""`olap serve` as a process: its options, both ports with TLS and users, and SIGTERM."""

import io
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import clickhouse_connect
import clickhouse_driver
import pytest
from asking import ENDLESS, in_background, wait_for

import olap
from olap.cli.main import main


@contextmanager
def serving(*arguments):
    """The process, and its HTTP and TCP ports."""
    command = [sys.executable, "-m", "olap", "serve", "--http-port=0", "--tcp-port=0", *arguments]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        try:
            lines = [process.stdout.readline() for _ in range(2)]
            yield process, *[int(line.split()[2].rpartition(b":")[2]) for line in lines]
        finally:
            process.kill()


def test_users_and_tls_on_both_ports_until_sigterm(tmp_path, certificate, capsys, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.StringIO("sesame\n"))
    assert main(["serve", "--hash-password"]) == 0
    users = tmp_path / "users.toml"
    users.write_text(f'[users.ana]\npassword_hash = "{capsys.readouterr().out.strip()}"')
    options = f"--users={users}", "--tls-certificate", certificate[0], "--tls-key", certificate[1]
    login = {"host": "127.0.0.1", "user": "ana", "password": "sesame", "secure": True}
    with serving(tmp_path / "db", *options) as (process, http_port, tcp_port):
        http = clickhouse_connect.get_client(port=http_port, ca_cert=certificate[0], **login)
        writer, undone, reader = [
            clickhouse_driver.Client(port=tcp_port, ca_certs=certificate[0], **login)
            for _ in range(3)
        ]
        http.command("CREATE TABLE t (k UInt8) ENGINE = MergeTree ORDER BY k")
        undone.execute("BEGIN")
        undone.execute("INSERT INTO t VALUES (9)")
        query = in_background(lambda: reader.execute(ENDLESS))
        wait_for(lambda: http.command("SELECT count() FROM system.processes WHERE read_rows > 0"))

        def rows():
            yield (1,)
            process.send_signal(signal.SIGTERM)
            assert "stopping" in str(query.exception(60))
            yield (2,)

        assert writer.execute("INSERT INTO t VALUES", rows()) == 2
        assert (process.wait(60), process.stderr.read()) == (0, b"")
    with olap.connect(tmp_path / "db") as con:
        assert con.execute("SELECT k FROM t ORDER BY k").fetchall() == [(1,), (2,)]


def test_the_examples_of_the_guide_run(server):
    for tool in ("clickhouse-client", "curl"):
        if not shutil.which(tool):
            pytest.skip(f"{tool} is not installed")
    page = (Path(__file__).parents[2] / "docs/server.md").read_text("utf-8")
    ports = {"8123": server.http_port, "9000": server.tcp_port}
    page = re.sub("8123|9000", lambda port: str(ports[port[0]]), page)
    shell, python = re.findall(r"^```(?:sh|python)\n(.*?)^```", page, re.M | re.S)
    subprocess.run(["bash", "-eo", "pipefail", "-c", shell], check=True, stdin=subprocess.DEVNULL)
    exec(python, {})


def test_a_port_that_is_taken_is_named(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = str(taken.getsockname()[1])
        command = [sys.executable, "-m", "olap", "serve", tmp_path, "--http-port=0"]
        ended = subprocess.run([*command, "--tcp-port", port], capture_output=True, text=True)
    assert (ended.returncode, ended.stdout) == (1, "")
    assert port in ended.stderr and "Traceback" not in ended.stderr


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        (["--host", "0.0.0.0"], "needs --users"),
        (["--host", "::"], "needs --users"),
        (["--host", ""], "needs --users"),
        (["--users", "missing.toml"], "missing.toml"),
        (["--users", "files/users.toml", "--files", "files"], "which clients can use"),
        (["--tls-certificate", "missing", "--tls-key", "missing"], "cannot use the certificate"),
        (["--files", "."], "apart from the database"),
    ],
)
def test_an_unsafe_start_is_refused(tmp_path, monkeypatch, capsys, options, complaint):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("olap.cli.serve.serve", lambda *_: pytest.fail("it would have listened"))
    os.mkdir("files")
    hashed = f"scrypt:16384:8:5:{'1' * 32}:{'1' * 64}"
    Path("files/users.toml").write_text(f'[users.ana]\npassword_hash = "{hashed}"')
    assert main(["serve", "db", *options]) == 1
    assert complaint in capsys.readouterr().err and not os.path.exists("db")


@pytest.mark.parametrize(
    "option",
    [
        *("--tcp-port=65536", "--tls-key=key.pem", "--limit=conections=1"),
        *("--limit=connections=0", "--limit=idle_seconds=nan", "--limit=query_bytes=much"),
    ],
)
def test_a_wrong_option_exits_with_2(tmp_path, monkeypatch, option):
    monkeypatch.setattr("olap.cli.serve.serve", lambda *_: pytest.fail("it would have listened"))
    with pytest.raises(SystemExit, match="2"):
        main(["serve", str(tmp_path), option])


def test_the_missing_extra_is_named(tmp_path, monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "aiohttp", None)
    assert main(["serve", str(tmp_path)]) == 1
    assert 'pip install ".[server]"' in capsys.readouterr().err
