"""Bind UNNEST, which makes rows of a list and columns of a struct.

The lists of one level run side by side. An UNNEST inside another is one level deeper, and runs
before it.
"""

from collections.abc import Callable, Iterable

from olap import functions, types
from olap.binder import expressions, literals, subqueries
from olap.binder.namespace import Entry
from olap.binder.scope import Scope, Unnested
from olap.errors import ProgrammingError
from olap.plan.expressions import Column, Expression, Literal, columns_in
from olap.plan.nodes import Plan, Unnest
from olap.sql import syntax
from olap.sql.unparse import unparse
from olap.types import Kind

NAMES = frozenset(["unnest", "unlist"])
_UNLIMITED = 1 << 30


def bind_unnest(node: syntax.Call, scope: Scope) -> Expression:
    """An UNNEST that is part of an expression."""
    value, depth, _ = _elements(node, scope)
    if depth and value.type.kind is Kind.STRUCT:
        raise ProgrammingError("UNNEST of a struct can only be a whole item of a select list")
    return value


def bind_unnest_item(node: syntax.Call, alias: str | None, scope: Scope) -> list[Entry]:
    value, depth, keeps_parents = _elements(node, scope)
    if not depth or value.type.kind is not Kind.STRUCT:
        return [Entry(alias or unparse(node), value, "")]
    fields = _fields(value, depth)
    return [Entry(".".join(path) if keeps_parents else path[-1], each, "") for path, each in fields]


def bind_untuple(node: syntax.Call, alias: str | None, scope: Scope) -> list[Entry]:
    values = expressions.bind_all(node.arguments, scope)
    if [each.type.kind for each in values] != [Kind.STRUCT]:
        raise ProgrammingError("untuple takes one tuple")
    names = [name or str(place) for place, (name, _) in enumerate(values[0].type.fields, 1)]
    fields = [each for _, each in _fields(values[0], 1)]
    return [
        Entry(f"{alias or 'tuple'}.{n}", each, "") for n, each in zip(names, fields, strict=True)
    ]


def _fields(value: Expression, depth: int) -> list[tuple[tuple[str, ...], Expression]]:
    if not depth or value.type.kind is not Kind.STRUCT:
        return [((), value)]
    found = []
    for number, (name, _) in enumerate(value.type.fields, 1):
        if name:
            field = functions.bind_field(value, name)
        else:
            field = functions.bind_call(
                "struct_extract", [value, literals.bind_number(str(number))]
            )
        for path, each in _fields(field, depth - 1):
            found.append(((name, *path) if name else path or (f"element{number}",), each))
    return found


def _elements(node: syntax.Call, scope: Scope) -> tuple[Expression, int, bool]:
    """The value inside the lists, how many structs deep to go on, and keep_parent_names."""
    clause = scope.clause
    if not clause.allows_unnest or scope.parameters:
        place = "a lambda" if scope.parameters else clause.name
        raise ProgrammingError(f"UNNEST cannot be used in {place}")
    if not node.arguments or node.distinct or node.filter or node.order_by or node.over:
        raise ProgrammingError(
            "UNNEST takes a list or a struct, and no DISTINCT, FILTER or ORDER BY"
        )
    depth, keeps_parents = _options(node.arguments[1:], scope)
    level = scope.unnest_level
    scope.unnest_level += 1
    value = expressions.bind(node.arguments[0], scope)
    scope.unnest_level = level
    if value.type == types.NULL:
        value = Literal(None, types.list_of(types.NULL))
    lists, inner = 0, value.type
    while lists < depth and inner.kind in (Kind.LIST, Kind.ARRAY):
        lists, inner = lists + 1, inner.fields[0].type
    if not lists and inner.kind is not Kind.STRUCT:
        raise ProgrammingError(f"UNNEST takes a list or a struct, and this is {value.type}")
    for step in reversed(range(lists)):
        value = _element(Unnested(as_list(value), level + step), scope)
    return value, depth - lists, keeps_parents


def as_list(value: Expression) -> Expression:
    element = value.type.fields[0].type if value.type.fields else types.NULL
    return functions.cast_to(value, types.list_of(element))


def _element(unnested: Unnested, scope: Scope) -> Column:
    for column, known in scope.unnests.items():
        if known == unnested and not functions.is_volatile(known.values):
            return column
    # An UNNEST that this one reads runs before it, also if it was named by an alias.
    for column in columns_in(unnested.values):
        if (read := scope.unnests.get(column)) and read.level <= unnested.level:
            unnested = Unnested(unnested.values, read.level - 1)
    column = Column("unnest", unnested.values.type.fields[0].type)
    scope.unnests[column] = unnested
    return column


def _options(arguments: Iterable[syntax.Expression], scope: Scope) -> tuple[int, bool]:
    given = {}
    for argument in arguments:
        if not isinstance(argument, syntax.NamedArgument):
            raise ProgrammingError("UNNEST takes one list, and then options such as max_depth := 2")
        name = argument.name.lower()
        if name not in ("recursive", "max_depth", "keep_parent_names"):
            raise ProgrammingError(f'UNNEST has no option "{argument.name}"')
        value = expressions.evaluate(argument.value, scope.context, "an option of UNNEST")
        cast = functions.explicit_cast(
            value, types.BIGINT if name == "max_depth" else types.BOOLEAN
        )
        given[name] = expressions.fold(cast, argument, scope.context).value
        if given[name] is None:
            raise ProgrammingError(f"{name} cannot be NULL")
    depth = given.get("max_depth", _UNLIMITED if given.get("recursive") else 1)
    if depth < 1:
        raise ProgrammingError("max_depth must be at least 1")
    return depth, given.get("keep_parent_names", False)


def stack(
    plan: Plan, columns: Iterable[Column], carry: Callable[[Expression], Expression], scope: Scope
) -> Plan:
    """The plan with the UNNESTs that give these columns. `carry` rewrites their lists."""
    waiting = {column: scope.unnests.pop(column) for column in list(columns)}
    for level in sorted({each.level for each in waiting.values()}, reverse=True):
        lists = {c: carry(each.values) for c, each in waiting.items() if each.level == level}
        plan = Unnest(subqueries.attach(plan, lists.values(), scope), lists)
    return plan
