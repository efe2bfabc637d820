"""`olap cluster up`, and the guide's examples on the cluster that it starts."""

import os
import re
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import psutil
import pytest

import olap
from olap.cli.main import main
from olap.cluster import local_cluster

GUIDE = Path(__file__).parents[2] / "docs" / "cluster.md"


@contextmanager
def up(stop, *flags):
    """Gives the scheduler's address. Afterwards no process is left, and nothing was logged."""
    command = [sys.executable, "-m", "olap", "cluster", "up", "--port", "0", *flags]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, text=True, start_new_session=True, **pipes) as process:
        try:
            printed = "".join(process.stdout.readline() for _ in range(5))
            found = re.search(r'cluster="(.*)"', printed)
            assert found, process.stderr.read()
            family = [psutil.Process(process.pid), *psutil.Process(process.pid).children(True)]
            sockets = [each for member in family for each in member.net_connections()]
            listening = {each.laddr.ip for each in sockets if each.status == psutil.CONN_LISTEN}
            assert listening <= {"127.0.0.1", "::ffff:127.0.0.1"}
            yield found[1]
            stop(process.pid)
            logged = process.communicate(timeout=60)[1]
            assert (logged, process.returncode) == ("", 0), logged
            ended, left = psutil.wait_procs(family[1:], timeout=2)
            assert ended and all(each.status() == psutil.STATUS_ZOMBIE for each in left)
        except BaseException:
            os.killpg(process.pid, signal.SIGKILL)
            raise


def test_the_guide_runs_and_its_tables_outlast_a_restart(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    blocks = re.findall(r"^```(python|sql)\n(.*?)^```", GUIDE.read_text("utf-8"), re.M | re.S)
    with up(lambda pid: os.killpg(pid, signal.SIGINT), "--workers", "2") as address:
        variables = {}
        for language, code in blocks:
            if language == "python":
                exec(code.replace("tcp://127.0.0.1:8786", address), variables)
            else:
                variables["con"].execute(code)
        before = variables["con"].execute("SELECT count(*), sum(amount) FROM sales").fetchall()
        variables["con"].close()
    with (
        up(lambda pid: os.kill(pid, signal.SIGTERM)) as address,
        olap.connect(cluster=address) as con,
    ):
        assert con.execute("SELECT count(*), sum(amount) FROM sales").fetchall() == before
        assert before[0][0] > 0


def test_a_folder_keeps_its_shape(tmp_path):
    (tmp_path / "cluster.json").write_text('{"shards": 2, "replicas": 1, "zookeeper": false}')
    (other := tmp_path / "other").mkdir()
    (other / "notes").touch()
    for folder, workers, replicas, message in [
        (tmp_path, 3, None, "--workers 2 --replicas 1"),
        (tmp_path / "new", 3, 2, "do not make shards"),
        (other, 2, None, "not empty"),
    ]:
        with (
            pytest.raises(olap.Error, match=message),
            local_cluster.up(str(folder), workers, replicas, 0),
        ):
            pass
    assert not (tmp_path / "new").exists()


def test_without_the_extra_the_message_says_how_to_install_it(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(olap.NotSupportedError, match=re.escape('pip install ".[cluster]"')):
        olap.connect(cluster="tcp://127.0.0.1:0")
    assert main(["cluster", "up"]) == 1
    assert 'pip install ".[cluster]"' in capsys.readouterr().err
