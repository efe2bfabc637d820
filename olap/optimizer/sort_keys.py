"""Rules that leave a Sort or a LimitBy fewer or cheaper keys.

Invariant: the new keys order any two rows as the old ones did, ties included, since sorts are
stable. The keys of a Sort are mostly columns of a Project below it, which these rules look through.
"""

from collections.abc import Sequence

from olap.functions import is_volatile
from olap.optimizer.dependencies import FALLING, RISING, follows_from, last_step
from olap.optimizer.group_keys import coded
from olap.optimizer.properties import equal_means_identical, is_unique
from olap.plan.expressions import Call, Column, Expression, Literal, SortKey, substitute
from olap.plan.nodes import LimitBy, Plan, Project, Sort
from olap.plan.traversal import passing_through


def unpack_tuples(plan: Sort) -> Plan:
    """ORDER BY (a, b) DESC  ->  ORDER BY a DESC NULLS FIRST, b DESC NULLS FIRST

    Tuples compare field by field, and a NULL field is above every value.
    """
    if _has_plain_keys(plan):
        return plan
    keys = []
    for key in _keys_of(plan):
        match key.expression:
            case Call("struct_pack", fields):
                keys += [SortKey(field, key.descending, key.descending) for field in fields]
            case _:
                keys.append(key)
    return _sorted_by(plan, keys)


def unwrap_monotonic_keys(plan: Sort) -> Plan:
    """ORDER BY -x  ->  ORDER BY x DESC;  ORDER BY CAST(ts AS DATE), ts  ->  ORDER BY ts

    A strictly monotonic function orders as its operand does. One that makes ties goes only if
    its operand breaks them next. Weeks and weekdays start again, and NaN stays last when negated.
    """
    if _has_plain_keys(plan):
        return plan
    keys = _keys_of(plan)
    for place, key in enumerate(keys):
        step = last_step(key.expression)
        if step is not None and step.direction and step.is_injective:
            descending = key.descending != (step.direction == FALLING)
            keys[place] = SortKey(step.operand, descending, key.nulls_first)
        elif place + 1 < len(keys) and _refines(finer := keys[place + 1], key):
            keys[place : place + 2] = [SortKey(finer.expression, finer.descending, key.nulls_first)]
    return _sorted_by(plan, keys)


def _refines(finer: SortKey, coarse: SortKey) -> bool:
    expression, direction = coarse.expression, RISING
    while step := last_step(expression):
        expression, direction = step.operand, direction * step.direction
        if expression == finer.expression:
            return direction == (RISING if finer.descending == coarse.descending else FALLING)
    return False


def code_sorted_strings(plan: Sort) -> Plan:
    """ORDER BY if(c, 'low', 'high')  ->  ORDER BY if(c, 1, 0), as the codes of an ENUM

    The codes are in the order of their strings.
    """
    if _has_plain_keys(plan):
        return plan
    keys = [
        SortKey(coded(key.expression) or key.expression, key.descending, key.nulls_first)
        for key in _keys_of(plan)
    ]
    return _sorted_by(plan, keys)


def drop_redundant_keys(plan: Sort) -> Plan:
    """ORDER BY x, x DESC, abs(x), 'a'  ->  ORDER BY x

    A key matters only among rows that tie in those before it. There a constant, a repeated key
    or a function of earlier ones ties too, and after all the keys of a grouping no rows tie.
    """
    if len(plan.keys) == 1 and _has_plain_keys(plan):
        return plan
    keys = _keys_of(plan)
    keys = [keys[place] for place in _deciding([key.expression for key in keys])]
    source = plan.child.child if isinstance(plan.child, Project) else plan.child
    while len(keys) > 1 and is_unique(source, _columns_among(keys[:-1])):
        keys.pop()
    return _sorted_by(plan, keys)


def _columns_among(keys: Sequence[SortKey]) -> set[Column]:
    return {key.expression for key in keys if isinstance(key.expression, Column)}


def drop_limit_by_keys(plan: LimitBy) -> Plan:
    """LIMIT 1 BY x, x, x + 1  ->  LIMIT 1 BY x, and so for DISTINCT ON

    A constant, a repeated key or a function of earlier ones splits no group.
    """
    if len(plan.keys) < 2:
        return plan
    below = plan.child.child if isinstance(plan.child, Sort) else plan.child
    keys = [_definition(key, below) for key in plan.keys]
    places = _deciding(keys) or [0]
    if len(places) == len(keys) or any(map(is_volatile, keys)):
        return plan
    return LimitBy(plan.child, tuple(plan.keys[at] for at in places), plan.count, plan.offset)


def _deciding(keys: Sequence[Expression]) -> list[int]:
    """The places of the keys that can tell apart two rows which agree in all keys before."""
    seen: set[Expression] = set()
    exact: dict[Expression, None] = {}
    places = []
    for place, key in enumerate(keys):
        if key not in seen and not follows_from(key, exact):
            places.append(place)
        seen.add(key)
        if equal_means_identical(key.type) and not isinstance(key, Literal):
            exact[key] = None
    return places


def _has_plain_keys(sort: Sort) -> bool:
    outputs = sort.child.outputs if type(sort.child) is Project else {}
    for key in sort.keys:
        column = key.expression
        if type(column) is not Column or type(outputs.get(column, column)) is not Column:
            return False
    return True


def _definition(key: Expression, below: Plan) -> Expression:
    return substitute(key, below.outputs) if isinstance(below, Project) else key


def _keys_of(sort: Sort) -> list[SortKey]:
    """The keys, over the input of the Project below if there is one."""
    return [
        SortKey(_definition(key.expression, sort.child), key.descending, key.nulls_first)
        for key in sort.keys
    ]


def _sorted_by(sort: Sort, keys: list[SortKey]) -> Plan:
    """The sort with other keys, which are given as `_keys_of` gives them."""
    former, below = _keys_of(sort), sort.child
    if keys == former or any(is_volatile(key.expression) for key in former):
        return sort
    if not keys:
        return below
    if not isinstance(below, Project):
        return Sort(below, tuple(keys))
    outputs = dict(below.outputs)
    columns = {expression: column for column, expression in outputs.items()}
    named = []
    for key in keys:
        value = key.expression
        if value not in columns:
            columns[value] = value if isinstance(value, Column) else Column("key", value.type)
            outputs[columns[value]] = value
        named.append(SortKey(columns[value], key.descending, key.nulls_first))
    return Project(Sort(Project(below.child, outputs), tuple(named)), passing_through(sort.columns))
