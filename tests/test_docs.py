"""The examples of the guides run, and the links between the pages lead somewhere.

A page's blocks run in their order, in an empty folder, and share their variables and `con`.
"""

import os
import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

import olap

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
GUIDES = [
    "README",
    "clickhouse",
    "csv",
    "export",
    "files",
    "memory",
    "native",
    "python",
    "rollups",
    "shell",
]


@pytest.fixture(autouse=True)
def _in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("name", GUIDES)
def test_the_examples_run(name, con):
    (page,) = [each for each in PAGES if each.stem == name]
    blocks = re.findall(r"^```(python|sql|sh)\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)
    assert blocks
    variables = {"olap": olap, "con": con}
    for language, code in blocks:
        if language == "python":
            exec(compile(code, str(page), "exec"), variables)
        elif language == "sql":
            variables["con"].execute(code)
        else:
            script = f'olap() {{ "$PYTHON" -m olap "$@"; }}\n{code}'
            environment = os.environ | {"PYTHON": sys.executable}
            subprocess.run(["bash", "-eo", "pipefail", "-c", script], check=True, env=environment)


def test_the_nightly_job_can_run_twice(capsys):
    job = runpy.run_path(str(ROOT / "examples" / "nightly.py"))
    job["make_sample_files"](Path("inbox"))
    for _ in range(2):
        job["run"](Path("inbox"), Path("warehouse"), Path("outbox"))
    exported = "SELECT count(*), sum(orders), sum(revenue) FROM 'outbox/*/*.parquet'"
    assert olap.sql(exported).fetchall() == [(2, 3, 42.5)]
    assert "customers" in capsys.readouterr().out


def anchors(page: Path) -> set[str]:
    titles = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.M)
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_the_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text("utf-8"), flags=re.S)
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"
