"""Rules that leave an Aggregate fewer or cheaper keys.

Each puts a Project above it that computes the former keys once for each group.
"""

from dataclasses import replace

from olap.functions import is_volatile
from olap.optimizer.dependencies import in_terms_of, last_step, with_operand
from olap.optimizer.properties import equal_means_identical
from olap.plan.expressions import Call, Case, Cast, Column, Expression, Literal, walk
from olap.plan.nodes import Aggregate, Plan, Project
from olap.plan.traversal import passing_through
from olap.types import VARCHAR, enum_of


def drop_dependent_keys(plan: Aggregate) -> Plan:
    """GROUP BY x, x + 1, 'a'  ->  GROUP BY x

    A key that is constant, or a function of other keys, splits no group. Floats do not count,
    as a function can tell 0.0 from -0.0. One key remains, so that no rows still give no group.
    """
    keys = plan.groups
    if len(keys) < 2:
        return plan
    if all(type(key) is Column for key in keys.values()) and len(set(keys.values())) == len(keys):
        return plan
    known: dict[Expression, Column] = {}
    derived: dict[Column, Expression] = {}
    for column, key in sorted(keys.items(), key=lambda item: sum(1 for _ in walk(item[1]))):
        if is_volatile(key):
            continue
        if (value := in_terms_of(key, known)) is not None:
            derived[column] = value
        elif equal_means_identical(key.type):
            known[key] = column
    if len(derived) == len(keys):
        derived.popitem()
    return _regrouped(plan, derived, {})


def unwrap_injective_keys(plan: Aggregate) -> Plan:
    """GROUP BY CAST(x AS VARCHAR), (a, b)  ->  GROUP BY x, a, b

    Two rows agree in an injective function, or in a tuple, exactly if they agree in its operands.
    """
    derived: dict[Column, Expression] = {}
    added: dict[Column, Expression] = {}
    for column, key in plan.groups.items():
        if type(key) is Column:
            continue
        if isinstance(key, Call) and key.name == "struct_pack":
            fields = {Column("key", field.type): field for field in key.arguments}
            derived[column] = Call(key.name, tuple(fields), key.type)
            added |= fields
        elif (step := last_step(key)) and step.is_injective:
            operand = Column("key", step.operand.type)
            derived[column] = with_operand(key, operand)
            added[operand] = step.operand
    return _regrouped(plan, derived, added)


def code_string_keys(plan: Aggregate) -> Plan:
    """GROUP BY if(c, 'low', 'high')  ->  GROUP BY if(c, 1, 0), as the codes of an ENUM

    Each string has one code, so the groups are the same. DISTINCT counts use the codes too.
    """
    derived: dict[Column, Expression] = {}
    added: dict[Column, Expression] = {}
    for column, key in plan.groups.items():
        if type(key) is Case and (codes := coded(key)):
            code = Column("code", codes.type)
            derived[column], added[code] = Cast(code, VARCHAR), codes
    counts = {
        column: replace(call, arguments=(codes,))
        for column, call in plan.aggregates.items()
        if call.distinct and call.name == "count" and (codes := coded(call.arguments[0]))
    }
    if counts:
        plan = Aggregate(plan.child, plan.groups, plan.aggregates | counts)
    return _regrouped(plan, derived, added)


def coded(choice: Expression) -> Case | None:
    """A choice among constant strings, as one among the values of an ENUM in the same order."""
    if not isinstance(choice, Case) or choice.type != VARCHAR:
        return None
    whens, thens = zip(*choice.branches, strict=True)
    texts = [each.value for each in (*thens, choice.otherwise) if isinstance(each, Literal)]
    if len(texts) <= len(thens) or all(text is None for text in texts):
        return None
    enum = enum_of(sorted({text for text in texts if text is not None}))
    positions = {label: position for position, label in enumerate(enum.labels)}
    *codes, otherwise = (Literal(positions.get(text), enum) for text in texts)
    return Case(tuple(zip(whens, codes, strict=True)), otherwise, enum)


def _regrouped(
    plan: Aggregate, derived: dict[Column, Expression], added: dict[Column, Expression]
) -> Plan:
    """The plan with the `added` keys, and with the `derived` ones computed from the others."""
    if not derived:
        return plan
    kept = {column: key for column, key in plan.groups.items() if column not in derived}
    grouped = Aggregate(plan.child, kept | added, plan.aggregates)
    return Project(grouped, passing_through(plan.columns) | derived)
