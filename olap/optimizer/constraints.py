"""Rules that use a table's CHECK and ASSUME constraints.

Invariant: such a fact is false for no row, but may be NULL. So `a > 0` does not say that `a` has a
value. The rules look only at a scan and the node right above it, where no outer join adds NULLs.
"""

import math
import operator
from collections.abc import Iterator, Mapping, Sequence
from functools import partial

from olap.functions import is_volatile
from olap.optimizer.booleans import apply_identities, merge_equalities, negation
from olap.optimizer.comparisons import (
    MIRRORED,
    is_exact,
    narrow_comparison,
    restricted_column,
    widening_factor,
)
from olap.optimizer.properties import equal_means_identical, is_nullable
from olap.plan.expressions import (
    FALSE,
    TRUE,
    And,
    Call,
    Cast,
    Column,
    Expression,
    Literal,
    Or,
    conjunction,
    conjuncts,
    map_operands,
)
from olap.plan.nodes import Aggregate, Plan, Project, Scan
from olap.plan.table import facts_of
from olap.plan.traversal import expressions_of, map_expressions
from olap.types import BOOLEAN, Kind, Physical

_TESTS = {
    "=": operator.eq,
    "<>": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
# Besides numbers: the kinds whose constants Python orders as SQL does.
_ORDERED = (Kind.VARCHAR, Kind.DATE, Kind.TIMESTAMP_S, Kind.TIMESTAMP_MS, Kind.TIMESTAMP)


def settle_by_constraints(scan: Scan) -> Plan:
    """With CHECK (a > 0):  WHERE a >= 0  ->  WHERE a IS NOT NULL;  WHERE a < 0  ->  WHERE false

    A constraint holds for each row unless it is NULL, and then a comparison of the same operands
    is NULL too. In a filter, and not under a NOT, that counts as false. An ASSUME is believed.
    """
    facts = _facts(scan) if scan.filters else ()
    if not facts:
        return scan
    return map_expressions(scan, partial(_settled, facts, _unfiltered(scan)))


def _settled(facts: Sequence[Expression], rows: Scan, condition: Expression) -> Expression:
    if isinstance(condition, And | Or):
        settled = map_operands(condition, partial(_settled, facts, rows))
        assert isinstance(settled, And | Or)
        return condition if settled is condition else apply_identities(settled)
    if isinstance(condition, Call) and (outcomes := _outcomes(condition, facts)) is not None:
        if True not in outcomes:
            return FALSE
        if False not in outcomes:
            nullable = [each for each in condition.arguments if is_nullable(each, rows)]
            return conjunction(tuple([Call("is_not_null", (e,), BOOLEAN) for e in nullable]))
    if negation(condition) in facts:
        return FALSE
    return TRUE if condition in facts and not is_nullable(condition, rows) else condition


def _outcomes(condition: Call, facts: Sequence[Expression]) -> set[bool] | None:
    """What a comparison can give where no operand is NULL, if the facts compare the same value.

    The things that the value is compared with cut its range into places: each of them is at an odd
    one, and what lies between them at the even ones.
    """
    if condition.name not in _TESTS and condition.name != "in":
        return None
    value, *bounds = condition.arguments
    related = [
        fact
        for fact in facts
        if isinstance(fact, Call) and (fact.name in _TESTS or fact.name == "in")
        if fact.arguments[0] == value
    ]
    if all(map(_is_ordered, bounds)):
        related = [fact for fact in related if all(map(_is_ordered, fact.arguments[1:]))]
        ranks, places = _places_of([b for c in (condition, *related) for b in c.arguments[1:]])
    elif condition.name != "in" and not isinstance(bounds[0], Literal):
        related = [fact for fact in related if fact.arguments == condition.arguments]
        ranks, places = {bounds[0]: 1}, {0, 1, 2}
    else:
        return None
    if not related or value.type.is_nested:
        return None
    for fact in related:
        places = _passing(fact, ranks, places)
    passing = _passing(condition, ranks, places)
    return {place in passing for place in places}


def _is_ordered(bound: Expression) -> bool:
    if not isinstance(bound, Literal) or bound.value is None:
        return False
    return not math.isnan(bound.value) if bound.type.is_numeric else bound.type.kind in _ORDERED


def _places_of(bounds: Sequence[Expression]) -> tuple[dict[Expression, int], set[int]]:
    """The place of each constant, and the places at which a value can be."""
    constants = [bound for bound in bounds if isinstance(bound, Literal)]
    by_value = {value: 2 * at + 1 for at, value in enumerate(sorted({c.value for c in constants}))}
    places = set(range(2 * len(by_value) + 1))
    if is_exact(constants[0].type):
        places -= {place + 1 for value, place in by_value.items() if value + 1 in by_value}
    return {constant: by_value[constant.value] for constant in constants}, places


def _passing(comparison: Call, ranks: Mapping[Expression, int], places: set[int]) -> set[int]:
    bounds = [ranks[bound] for bound in comparison.arguments[1:]]
    if comparison.name == "in":
        return places.intersection(bounds)
    return {place for place in places if _TESTS[comparison.name](place, bounds[0])}


def read_equal_columns(plan: Scan | Project | Aggregate) -> Plan:
    """With ASSUME size = length(s):  length(s)  ->  size

    Only if neither side holds a NULL, for which the constraint would say nothing, and only to a
    column of fixed width whose equal values are identical.
    """
    scan = plan if isinstance(plan, Scan) else plan.child
    if type(scan) is not Scan or all(map(_is_plain, expressions_of(plan))):
        return plan
    stored = dict(_stored_values(facts, _unfiltered(scan))) if (facts := _facts(scan)) else {}
    return map_expressions(plan, partial(_reading, stored)) if stored else plan


def _is_plain(expression: Expression) -> bool:
    return type(expression) is Column or restricted_column(expression) is not None


def _stored_values(
    facts: Sequence[Expression], rows: Scan
) -> Iterator[tuple[Expression, Expression]]:
    """Computed values, each with the way to read it from a column."""
    for fact in facts:
        if not isinstance(fact, Call) or fact.name != "=" or is_nullable(fact, rows):
            continue
        computed, column = map(_unwidened, fact.arguments)
        bare = computed.argument if isinstance(computed, Cast) else computed
        if not isinstance(column, Column) or isinstance(bare, Column | Literal):
            continue
        if equal_means_identical(column.type) and column.type.physical is not Physical.STRING:
            yield computed, column if column.type == computed.type else Cast(column, computed.type)


def _unwidened(value: Expression) -> Expression:
    while isinstance(value, Cast) and value.type.is_integer and value.argument.type.is_integer:
        if widening_factor(value.argument.type, value.type) is None:
            break
        value = value.argument
    return value


def _reading(stored: Mapping[Expression, Expression], expression: Expression) -> Expression:
    return stored.get(expression) or map_operands(expression, partial(_reading, stored))


def _facts(scan: Scan) -> list[Expression]:
    """In the form that other rules give conditions, with each comparison both ways round."""
    if len(scan.columns) != len(scan.table.fields):
        return []
    facts: list[Expression] = []
    for whole in facts_of(scan.table, scan.columns):
        for fact in () if is_volatile(whole) else conjuncts(whole):
            if isinstance(fact, Call) and fact.name in MIRRORED:
                mirrored = Call(MIRRORED[fact.name], fact.arguments[::-1], BOOLEAN)
                facts += map(narrow_comparison, (fact, mirrored))
            else:
                facts.append(_narrowed(fact))
    return facts


def _narrowed(fact: Expression) -> Expression:
    if isinstance(fact, Or):
        return merge_equalities(Or(tuple(map(_narrowed, fact.operands))))
    return narrow_comparison(fact) if isinstance(fact, Call) else fact


def _unfiltered(scan: Scan) -> Scan:
    return Scan(scan.table, scan.columns, scan.positions)
