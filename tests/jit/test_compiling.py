"""When code is compiled, how long it is kept, and what becomes of it at a fork or an exit."""

import gc
import os
import subprocess
import sys
import threading
from collections import OrderedDict
from queue import SimpleQueue

import pytest
from extremes import compiled_sites

import olap
from olap.jit import cache, machine, sites

CHAIN = "SELECT sum((range * {} + 1) * 3 - range + 5) FROM range({})"


@pytest.fixture
def shapes(monkeypatch):
    """Those that are compiled into a new cache, each with whether its code has been freed."""
    seen, compile_shape = {}, machine.compile_shape

    def record(shape):
        address, free = compile_shape(shape)
        seen[shape] = False
        return address, lambda: (free(), seen.update({shape: True}))

    monkeypatch.setattr(machine, "compile_shape", record)
    for name, value in {
        "_codes": OrderedDict(),
        "_missed": OrderedDict(),
        "_missed_in_all": 0,
    }.items():
        monkeypatch.setattr(cache, name, value)
    return seen


@pytest.fixture
def jobs(monkeypatch):
    """What is given to the background, for the test to run when it likes."""
    given = []
    monkeypatch.setattr(sites, "run_in_background", given.append)
    return given


def run_python(program):
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout.split()


def test_constants_share_code(con, shapes):
    con.execute("SET jit = 'always'")
    assert con.sql(CHAIN.format(2, 10)).fetchall() == [(305,)]
    assert shapes
    shapes.clear()
    assert con.sql(CHAIN.format(7, 10)).fetchall() == [(980,)]
    assert not shapes


def test_a_query_goes_on_while_its_code_is_compiled_and_the_next_finds_it(
    con, shapes, jobs, monkeypatch
):
    monkeypatch.setattr(cache, "_LOADING_COST", 0)
    sql = CHAIN.format(2, 3_000_000)
    runs = 0
    while not jobs and runs < 50:
        assert compiled_sites(con, sql) == {}
        runs += 1
    assert 1 < runs < 50
    jobs[0]()
    ((rows, declined),) = compiled_sites(con, sql).values()
    assert rows > 500_000 and not declined


def test_a_long_query_takes_up_its_code_midway(con, shapes, monkeypatch):
    monkeypatch.setattr(cache, "_LOADING_COST", 0)
    monkeypatch.setattr(sites, "run_in_background", lambda job: job())
    ((rows, _),) = compiled_sites(con, CHAIN.format(2, 40_000_000)).values()
    assert 30_000_000 < rows < 40_000_000


@pytest.mark.parametrize(
    "setting",
    ["jit = 'off'", "memory_limit = '100MB'", "disabled_optimizers = 'compile_expressions'"],
)
def test_what_keeps_a_query_from_asking_for_code(con, monkeypatch, setting):
    asked = []
    monkeypatch.setattr(cache, "is_worth_compiling", lambda shape, *_: asked.append(shape))
    con.execute(CHAIN.format(2, 3_000_000)).fetchall()
    assert asked
    asked.clear()
    con.execute(f"SET {setting}")
    con.execute(CHAIN.format(2, 3_000_000)).fetchall()
    assert not asked


def test_code_is_compiled_again_when_nulls_turn_up(shapes):
    with olap.connect(config={"jit": "always", "threads": 1}) as con:
        sql = "SELECT count(nullif(range::VARCHAR, '9000')::BIGINT + 1) FROM range(20000)"
        assert con.sql(sql).fetchall() == [(19_999,)]
    nullable = [shape.inputs[0][1] for shape in shapes if shape.nodes[0].operation == "checked_add"]
    assert nullable == [False, True]


def test_evicted_code_is_freed_but_not_while_a_query_has_it(shapes, monkeypatch):
    monkeypatch.setattr(cache, "CAPACITY", 1)
    with olap.connect(config={"jit": "always"}) as con:
        cursor = con.cursor()
        reader = cursor.sql("SELECT range + 1 FROM range(3000000)").to_arrow_reader(1000)
        rows = reader.read_next_batch().num_rows
        for operator in "-*":
            con.execute(f"SELECT range {operator} 2 FROM range(3)").fetchall()
        gc.collect()
        con.execute("SELECT range & 2 FROM range(3)").fetchall()
        assert list(shapes.values())[:2] == [False, True]
        assert rows + sum(batch.num_rows for batch in reader) == 3_000_000
        cursor.close()
        del reader, cursor
        gc.collect()
        con.execute("SELECT range | 2 FROM range(3)").fetchall()
        assert list(shapes.values())[:3] == [True] * 3


def test_a_failed_compile_is_logged_and_ends_compiling(con, shapes, jobs, monkeypatch, caplog):
    def refuse(_):
        raise OSError("no executable memory")

    monkeypatch.setattr(machine, "compile_shape", refuse)
    for name, value in {"_LOADING_COST": 0, "_COMPILING_COST": -1, "_is_closed": False}.items():
        monkeypatch.setattr(cache, name, value)
    expected = con.sql(CHAIN.format(2, 3_000_000)).fetchall()
    jobs[0]()
    jobs.clear()
    assert "no executable memory" in caplog.text
    assert con.sql(CHAIN.format(2, 3_000_000)).fetchall() == expected
    assert not jobs


@pytest.mark.filterwarnings("ignore:This process:DeprecationWarning")
def test_a_child_compiles_after_a_fork_during_a_compile(shapes, monkeypatch):
    record, entered, forking = machine.compile_shape, SimpleQueue(), threading.Event()

    def held(shape):
        entered.put(shape)
        forking.wait()
        return record(shape)

    def total(sql):
        return olap.connect(config={"jit": "always"}).sql(sql).fetchall()[0][0]

    monkeypatch.setattr(machine, "compile_shape", held)
    compiler = threading.Thread(target=total, args=(CHAIN.format(2, 10),))
    compiler.start()
    entered.get()
    forking.set()
    if (child := os.fork()) == 0:
        try:
            totals = total(CHAIN.format(2, 10)), total("SELECT sum(range | 1) FROM range(4)")
            os._exit(totals != (305, 8))
        finally:
            os._exit(2)
    compiler.join()
    assert os.waitpid(child, 0)[1] == 0


def test_short_queries_do_not_import_llvmlite_and_an_exit_waits_for_a_compile():
    program = f"""
import sys, threading, olap
olap.sql({CHAIN.format(2, 3_000_000)!r}).fetchall()
print("llvmlite" in sys.modules)
from olap.jit import cache, machine
compile_shape, entered = machine.compile_shape, threading.Event()
def noisy(shape):
    entered.set()
    return compile_shape(shape), print("compiled", flush=True)
machine.compile_shape = lambda shape: noisy(shape)[0]
cache._LOADING_COST, cache._COMPILING_COST = 0, -1
olap.sql({CHAIN.format(2, 3_000_000)!r}).fetchall()
assert entered.wait(60)
"""
    assert run_python(program) == ["False", "compiled"]


def test_without_the_extra():
    program = f"""
import sys
sys.modules["llvmlite"] = None
import olap
from olap.jit import cache
cache._LOADING_COST, cache._COMPILING_COST = 0, -1
print(olap.sql({CHAIN.format(0, 3_000_000)!r}).fetchall()[0][0])
try:
    olap.sql("SET jit = 'always'")
except olap.NotSupportedError as error:
    print('".[jit]"' in str(error))
"""
    assert run_python(program) == [str(24_000_000 - sum(range(3_000_000))), "True"]


def test_the_setting(con):
    assert con.sql("SELECT current_setting('jit')").fetchall() == [("auto",)]
    con.execute("SET jit = 'OFF'")
    assert con.sql("SELECT current_setting('jit')").fetchall() == [("off",)]
    with pytest.raises(olap.ProgrammingError, match="jit must be 'auto', 'off' or 'always'"):
        con.execute("SET jit = 'sometimes'")
