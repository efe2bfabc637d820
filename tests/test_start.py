"""A process imports only what its statements need, and each part can be the first to be needed."""

import ast
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType

import olap
from olap.late import Late, resolved

_NOT_FOR_SELECT_1 = """
    olap.api.extensions olap.api.frames olap.binder.sources olap.execution.grouping
    olap.execution.joins olap.execution.windows olap.formats.table_functions
    olap.functions.aggregates olap.functions.casts olap.functions.clickhouse olap.functions.dates
    olap.statements.changing olap.statements.information_schema olap.statements.merge_rounds
    olap.storage.table difflib pandas pyarrow.compute pyarrow.fs pyarrow.parquet sqlite3 zoneinfo
"""
_EACH_FIRST = """
import os, sys, olap
from olap.functions.families import FAMILIES
for module in [*sys.argv[1:], *(f"olap.functions.{family}" for family in FAMILIES)]:
    if module not in sys.modules and not os.fork():
        __import__(module)
        os._exit(0)
    assert module in sys.modules or not os.wait()[1], module
"""


def _run(script: str, *arguments: str) -> str:
    command = [sys.executable, "-W", "ignore", "-c", script, *arguments]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def _late_names() -> Iterator[tuple[ast.Module, str, str]]:
    for path in Path(olap.__file__).parent.rglob("*.py"):
        if "\nwith on_first_use():" in (text := path.read_text("utf-8")):
            tree = ast.parse(text)
            (block,) = [node for node in tree.body if isinstance(node, ast.With)]
            for line in block.body:
                assert isinstance(line, ast.ImportFrom)
                yield from ((tree, line.module, each.name) for each in line.names)


def _imported(module: str, name: str) -> object:
    value = getattr(__import__(module, fromlist=[name]), name)
    return resolved(value) if type(value) is Late else value


def test_select_1_imports_little() -> None:
    script = "import olap, sys; olap.connect().execute('SELECT 1').fetchone(); print(*sys.modules)"
    assert set(_run(f"import os; os.environ['TZ'] = 'UTC'; {script}").split()).isdisjoint(
        _NOT_FOR_SELECT_1.split()
    )


def test_any_late_module_can_be_imported_first() -> None:
    modules = set()
    for _, module, name in _late_names():
        value = _imported(module, name)
        modules.add(value.__name__ if isinstance(value, ModuleType) else module)
    _run(_EACH_FIRST, *sorted(modules))


def _parents_of(name: str, node: ast.AST) -> Iterator[ast.AST]:
    """Of each mention outside annotations."""
    notes = getattr(node, "annotation", None), getattr(node, "returns", None)
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.Name) and child.id == name and child not in notes:
            yield node
        elif child not in notes:
            yield from _parents_of(name, child)


def test_late_names_are_used_only_as_a_stand_in_allows() -> None:
    for tree, module, name in _late_names():
        value = _imported(module, name)
        is_function = callable(value) and not isinstance(value, type)
        for parent in () if is_function else _parents_of(name, tree):
            is_called = callable(value) and isinstance(parent, ast.Call)
            assert is_called or isinstance(parent, ast.Attribute), (name, parent.lineno)


def test_threads_can_be_the_first_to_call_functions() -> None:
    script = """
import olap
from concurrent.futures import ThreadPoolExecutor
calls = ["len('abc')", "[1, 2][1] + 2", "sum(3)", "toUInt8(3)", "day(DATE '2020-01-03')"] * 2
con = olap.connect()
with ThreadPoolExecutor(10) as pool:
    print(*pool.map(lambda call: con.cursor().execute(f"SELECT {call}").fetchone()[0], calls))
"""
    assert _run(script).split() == ["3"] * 10


def test_embedded_use_imports_nothing_of_the_cluster(tmp_path: Path) -> None:
    script = """
import sys, olap, olap.cli.main
con = olap.connect(sys.argv[1])
con.execute("CREATE TABLE t ORDER BY k AS SELECT 1 AS k; OPTIMIZE TABLE t; FROM system.tables")
try:
    con.execute("DROP TABLE t ON CLUSTER default")
except olap.NotSupportedError:
    print(*sys.modules)
"""
    modules = set(_run(script, str(tmp_path)).split())
    assert modules and modules.isdisjoint(["olap.cluster", "dask", "distributed", "kazoo"])
