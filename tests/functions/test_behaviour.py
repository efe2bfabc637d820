"""What the optimizer is promised about failures and NULLs, and calls that were not folded."""

import pytest

from olap.functions import (
    bind_call,
    bind_in,
    can_fail,
    explicit_cast,
    implement,
    is_volatile,
    may_be_null,
    propagates_nulls,
)
from olap.functions.resolution import call
from olap.plan.expressions import Call, Coalesce, Column, Expression, Literal, Or
from olap.types import BIGINT, DATE, DOUBLE, INTEGER, NULL, VARCHAR, decimal

number, price, text = Column("n", INTEGER), Column("p", decimal(15, 2)), Column("t", VARCHAR)
optional = Column("o", INTEGER)
one, zero, null = Literal(1, INTEGER), Literal(0, INTEGER), Literal(None, NULL)


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        (call("+", number, one), True),
        (call("+", price, price), False),
        (call("*", price, price), True),
        (call("/", number, zero), False),
        (call("%", number, Literal(7, INTEGER)), False),
        (call("%", number, zero), True),
        (call("//", number, Literal(-1, INTEGER)), True),
        (call("<", call("+", number, one), one), True),
        (call("like", text, Literal("a%", VARCHAR)), False),
        (call("year", Column("d", DATE)), False),
        (explicit_cast(number, BIGINT), False),
        (explicit_cast(number, decimal(5, 2)), True),
        (explicit_cast(text, DOUBLE), True),
        (explicit_cast(text, DOUBLE, lenient=True), False),
    ],
    ids=str,
)
def test_can_fail(expression: Expression, expected: bool) -> None:
    assert can_fail(expression) is expected


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        (call("+", number, one), False),
        (call("+", number, optional), True),
        (call("is_null", optional), False),
        (call("nullif", number, one), True),
        (call("list_extract", call("list_value", number), number), True),
        (Coalesce((optional, number), INTEGER), False),
        (bind_in(number, [one, zero]), False),
        (bind_in(number, [one, null]), True),
        (explicit_cast(text, INTEGER, lenient=True), True),
    ],
    ids=str,
)
def test_may_be_null(expression: Expression, expected: bool) -> None:
    assert may_be_null(expression, lambda column: column == optional) is expected


@pytest.mark.parametrize(
    ("name", "arguments", "expected"),
    [
        ("=", [number, one], True),
        ("in", [number, one, zero], True),
        ("in", [number, one, null], False),
        ("is_distinct_from", [number, one], False),
        ("greatest", [number, one], False),
        ("concat", [text, text], False),
    ],
)
def test_propagates_nulls(name: str, arguments: list[Expression], expected: bool) -> None:
    bound = bind_call(name, arguments)
    assert isinstance(bound, Call)
    assert propagates_nulls(bound) is expected


def test_a_call_with_an_effect_is_volatile() -> None:
    assert is_volatile(call("is_null", call("error", text)))
    assert not is_volatile(call("is_null", text))


def test_in_is_a_chain_of_equalities_until_its_items_are_folded() -> None:
    bound = bind_in(number, [Literal("1", VARCHAR), zero])
    assert isinstance(bound, Call)
    chain = implement(bound)
    assert isinstance(chain, Or)
    assert chain.operands[1] == call("=", number, zero)
