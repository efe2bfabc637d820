"""Conditions on keys, and the primary index, as pure functions: no table and no disk."""

import itertools
import random
from datetime import date

import numpy as np
import pytest

from olap import types
from olap.plan.expressions import Column
from olap.statements.hidden_columns import hidden_expression
from olap.storage.indexes.key_conditions import ANY_ROW, NO_ROW, Among, condition_of, leaves
from olap.storage.indexes.primary import PrimaryIndex
from olap.storage.indexes.value_sets import ValueSet, intersection, union
from olap.storage.schema import Sql

COLUMNS = [
    *(Column(name, types.INTEGER) for name in "abc"),
    Column("s", types.VARCHAR),
    Column("d", types.DATE),
    Column("t", types.TIMESTAMP),
]
IDS = {column: id_ for id_, column in enumerate(COLUMNS)}
DAY = 86_400 * 10**6


def condition(sql, columns=IDS):
    return condition_of([hidden_expression(Sql(sql), COLUMNS)], columns)


def days(*written):
    return (date(*written) - date(1970, 1, 1)).days


def test_value_sets_agree_with_python_sets():
    draw = random.Random(1)
    domain = [None, *range(-1, 9)]
    ends = [None, *range(8)]

    def members(values):
        return {each for each in domain if values.holds(each)}

    for _ in range(500):
        ranges = [(draw.choice(ends), draw.choice(ends)) for _ in range(draw.randrange(4))]
        one = ValueSet.of_ranges(ranges)
        assert members(one) == {
            each for a, b in ranges for each in range(-1 if a is None else a, 9 if b is None else b)
        }
        other = ValueSet.of_points(draw.sample(range(8), 3)).with_null()
        assert members(one.complement()) == set(domain) - members(one)
        assert members(union([one, other])) == members(one) | members(other)
        assert members(intersection([one, other])) == members(one) & members(other)


@pytest.mark.parametrize(
    ("sql", "ranges", "has_null"),
    [
        ("a = 3", [(3, 4)], False),
        ("3 > a", [(None, 3)], False),
        ("a <> 3", [(None, 3), (4, None)], False),
        ("NOT (a < 3 OR a > 5)", [(3, 6)], False),
        ("a IN (7, 1, 2)", [(1, 3), (7, 8)], False),
        ("a NOT IN (1, 2)", [(None, 1), (3, None)], False),
        ("a IS NULL OR a >= 5", [(5, None)], True),
        ("a IS DISTINCT FROM 3", [(None, 3), (4, None)], True),
        ("a = 1 AND b % 2 = 0", [(1, 2)], False),
        ("s LIKE 'ab%'", [(b"ab", b"ac")], False),
        ("s LIKE 'ab_d'", [(b"ab", b"ac")], False),
        ("s NOT LIKE 'ab%'", [(None, b"ab"), (b"ac", None)], False),
        ("s NOT LIKE 'ab%d'", [(None, None)], False),
        ("s LIKE 'a!%%' ESCAPE '!'", [(b"a", b"b")], False),
        ("left(s, 2) = 'ab'", [(b"ab", b"ac")], False),
        ("10 - a * 2 > 3", [(None, 4)], False),
        ("a // 10 = 0", [(-9, 10)], False),
        ("year(d) = 2024", [(days(2024, 1, 1), days(2025, 1, 1))], False),
        ("toYYYYMM(d) = 202412", [(days(2024, 12, 1), days(2025, 1, 1))], False),
        ("toYYYYMM(t) BETWEEN 196913 AND 197002", [(0, 59 * DAY)], False),
        ("toYYYYMMDD(d) >= 20230230", [(days(2023, 3, 1), None)], False),
        ("toYYYYMMDD(t) = 19700103", [(2 * DAY, 3 * DAY)], False),
        ("isoyear(d) = 2025", [(days(2024, 12, 30), days(2025, 12, 29))], False),
        ("year(d) IS NULL", [(None, 2 - 2**31), (2**31 - 1, None)], True),
        ("t::DATE = DATE '1970-01-03'", [(2 * DAY, 3 * DAY)], False),
        ("date_trunc('month', t) = TIMESTAMP '1970-02-01'", [(31 * DAY, 59 * DAY)], False),
        ("date_trunc('week', t) < TIMESTAMP '1970-01-06'", [(None, 11 * DAY)], False),
    ],
)
def test_a_filter_restricts_its_column(sql, ranges, has_null):
    found = condition(sql)
    assert (found.values.ranges(), found.values.has_null) == (ranges, has_null)


@pytest.mark.parametrize(
    "sql",
    [
        "month(d) = 2",
        "year(d) * 100 + day(d) = 202402",
        "year(d) * 10 + month(d) = 20242",
        "year(d) * 100 + month(t) = 202402",
        "hour(t) < 3",
        "t::TIME < TIME '12:00'",
        "a::VARCHAR < '5'",
        "s::INTEGER < 5",
        "a::BOOLEAN = true",
        "TRY_CAST(a AS TINYINT) IS NULL",
        "abs(a) < 3",
        "a < b",
        "a = 1 OR b % 2 = 0",
        "NOT (a = 1 AND b % 2 = 0)",
    ],
)
def test_what_is_not_monotonic_restricts_nothing(sql):
    assert condition(sql) is ANY_ROW


@pytest.mark.parametrize("sql", ["a = NULL", "NOT a = NULL", "a NOT IN (1, NULL)"])
def test_a_comparison_with_null_passes_no_row(sql):
    assert condition(sql) is NO_ROW


def test_an_expression_matches_its_hidden_column_and_its_operand():
    hidden = {
        hidden_expression(Sql("a % 4"), COLUMNS): 8,
        hidden_expression(Sql("year(d)"), COLUMNS): 9,
    }
    found = condition("a % 4 + 1 = 3 AND year(d) = 1970", IDS | hidden)
    assert {leaf.column: leaf.values.ranges() for leaf in leaves(found)} == {
        8: [(2, 3)],
        9: [(1970, 1971)],
        4: [(0, 365)],
    }


@pytest.mark.parametrize(
    ("sql", "granules"),
    [
        ("a = 1", [0, 1, 2]),
        ("a = 1 AND b = 5", [1]),
        ("a = 1 AND b = 4", [0, 1]),
        ("b = 5", [1, 3, 4]),
        ("a = 3 AND b = 100", [3]),
        ("a = 2 AND b IS NULL", [3]),
        ("a IS NULL", [4]),
        ("a < 1", []),
    ],
)
def test_a_compound_key_narrows_by_every_column(sql, granules):
    index = PrimaryIndex({0: [1, 1, 1, 2, 9, None], 1: [0, 4, 8, 3, 0, 0]})
    assert np.flatnonzero(index.granules(condition(sql))).tolist() == granules


def test_the_primary_index_keeps_just_the_granules_that_can_hold_a_key():
    """Marks take few values, so that all the keys between two of them can be listed."""
    draw = random.Random(2)
    keys = list(itertools.product([-1, 0, 1, 2, 3, 4, None], repeat=3))  # in their order
    marked = [place for place, key in enumerate(keys) if set(key) <= {0, 1, 3, None}]
    for _ in range(60):
        places = sorted(draw.choices(marked, k=8))
        index = PrimaryIndex(dict(enumerate(zip(*(keys[place] for place in places), strict=True))))
        for _ in range(10):
            wanted = {
                column: draw.choice([0, 1, 2, 3, None]) for column in draw.sample(range(3), 2)
            }
            tests = [
                f"{'abc'[column]} IS NULL" if value is None else f"{'abc'[column]} = {value}"
                for column, value in wanted.items()
            ]
            assert index.granules(condition(" AND ".join(tests))).tolist() == [
                any(all(key[c] == v for c, v in wanted.items()) for key in keys[first : last + 1])
                for first, last in itertools.pairwise(places)
            ]


def test_no_granule_holds_an_empty_set():
    assert not PrimaryIndex({0: [1, 5, None]}).granules(Among(0, ValueSet())).any()
