"""Compiled chains against the interpreter.

Under TRY, and with vectors of one row, each row is compiled or declined by itself, so one query
shows for many extremes whether the code fails where the kernels do.
"""

import itertools
import random

import pytest
from extremes import (
    INTEGER_BITS,
    NUMBERS,
    assert_same,
    compiled_sites,
    create,
    extremes,
    literal,
    sample,
)

import olap

TYPES = [*NUMBERS, "BOOLEAN"]
COLUMNS = {f"c{number}": type_ for number, type_ in enumerate(NUMBERS)}
TESTS = ["=", "<>", "<", "<=", ">", ">=", "IS NOT DISTINCT FROM", "IS DISTINCT FROM"]


@pytest.mark.parametrize("type_", TYPES)
def test_each_operation_on_pairs_of_extremes(type_):
    values = extremes(type_)
    pairs = list(itertools.product(values, repeat=2))
    pairs = random.Random(0).sample(pairs, min(len(pairs), 700))
    listed = ", ".join(literal(each, type_) for each in values[1::5] + values[-1:])
    safe = [*(f"a {test} b" for test in TESTS), "least(a, b)", "greatest(a, b)", "coalesce(a, b)"]
    safe += [f"a IN ({listed})", "a IS NULL"]
    failing = [] if type_ == "BOOLEAN" else ["a + b", "a - b", "a * b", "-a", "abs(a)", "a // b"]
    if type_ in INTEGER_BITS:
        safe += ["a & b", "a | b", "xor(a, b)", "~a", "a >> b"]
        failing += ["a % b", "a << b"]
    with olap.connect(config={"vector_size": 1}) as con:
        create(con, "t", {"a": (type_, [a for a, _ in pairs]), "b": (type_, [b for _, b in pairs])})
        sql = f"SELECT {', '.join([*safe, *(f'TRY({each})' for each in failing)])} FROM t"
        assert len(assert_same(con, sql)) == len(pairs)
        assert all(rows for rows, _ in compiled_sites(con, sql).values())


@pytest.mark.parametrize("source", TYPES)
def test_each_cast_of_extremes(source):
    with olap.connect(config={"vector_size": 1}) as con:
        create(con, "t", {"a": (source, extremes(source))})
        sql = f"SELECT {', '.join(f'TRY(a::{target})' for target in TYPES)} FROM t"
        assert len(assert_same(con, sql)) == len(extremes(source))
        assert any(rows for rows, _ in compiled_sites(con, sql).values())


def random_number(chance, depth):
    if depth == 0:
        type_ = chance.choice(NUMBERS)
        constant = literal(sample(chance, type_, 1, wild=0.1)[0], type_)
        return constant if chance.random() < 0.2 else chance.choice([*COLUMNS])
    a, b = (random_number(chance, chance.randrange(depth)) for _ in range(2))
    return chance.choice(
        [
            *(f"({a} {operator} {b})" for operator in ["+", "-", "*", "/", "//", "%"]),
            f"CASE WHEN {random_condition(chance, depth - 1)} THEN {a} ELSE {b} END",
            f"CASE WHEN {b} <> 0 THEN {a} // {b} WHEN {a} > 1 THEN -{b} END",
            f"coalesce({a}, {b})",
            f"greatest({a}, {b})",
            f"CAST({a} AS {chance.choice(NUMBERS)})",
            f"TRY_CAST({a} AS {chance.choice(NUMBERS)})",
            f"(length({a}::VARCHAR) + {b})",
            f"(sqrt({a}) * {b})",
        ]
    )


def random_condition(chance, depth):
    a, b = (random_number(chance, chance.randint(0, depth)) for _ in range(2))
    options = [f"({a} {chance.choice(TESTS)} {b})", f"({a} IS NULL)", f"({a} IN (1, 2, 7))"]
    if depth:
        p, q = (random_condition(chance, depth - 1) for _ in range(2))
        options += [f"({p} AND {q})", f"({p} OR {q})", f"(NOT {p} OR {q})"]
    return chance.choice(options)


@pytest.mark.parametrize("seed", range(4))
def test_random_expressions_give_the_same_values_and_errors(seed):
    chance, failures, answers = random.Random(seed), 0, 0
    with olap.connect(config={"threads": 1, "vector_size": [5, 16, 37, 2048][seed]}) as con:
        for name, wild in (("tame", 0), ("wild", 0.03)):
            create(con, name, {c: (t, sample(chance, t, 75, wild)) for c, t in COLUMNS.items()})
        for _ in range(12):
            number, condition = random_number(chance, 3), random_condition(chance, 2)
            for table in ("tame", "wild"):
                for sql in (
                    f"{number}, {condition} FROM {table}",
                    f"id FROM {table} WHERE {condition}",
                ):
                    rows = assert_same(con, f"SELECT {sql}")
                    is_error = len(rows) == 1 and not rows[0].startswith("(")
                    failures, answers = failures + is_error, answers + (not is_error)
    assert failures and answers


def test_a_branch_that_would_overflow_is_not_declined_for_rows_that_miss_it(con):
    con.execute("SET jit = 'always'")
    con.execute("CREATE TABLE t AS SELECT (range * 1000000)::INTEGER AS n FROM range(2000)")
    sql = "SELECT CASE WHEN n < 1000000000 THEN n + n ELSE n END FROM t"
    assert list(compiled_sites(con, sql).values()) == [(2000, 0)]


def test_of_two_errors_in_a_batch_the_interpreter_s_comes_first(con):
    con.execute("CREATE TABLE t AS FROM (VALUES (1, 'x'), (2147483647, '1')) AS v(n, s)")
    assert "overflow" in assert_same(con, "SELECT n + 1, s::INTEGER, n - 1 FROM t")[0]
    assert "cannot cast" in assert_same(con, "SELECT n > 1, s::INTEGER, n + 1 FROM t")[0]


def test_code_that_keeps_declining_is_left_out(con):
    con.execute("CREATE TABLE t AS SELECT range::HUGEINT << 70 AS n FROM range(1, 200001)")
    assert_same(con, "SELECT sum(n + n - 1) FROM t")
    ((rows, declined),) = compiled_sites(con, "SELECT sum(n + n - 1) FROM t").values()
    assert rows == 0 < declined < 100_000
