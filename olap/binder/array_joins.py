"""Bind ARRAY JOIN and `arrayJoin`, which repeat a row for each element of an array.

The arrays of one ARRAY JOIN run side by side, and two calls of `arrayJoin` multiply.
"""

from collections.abc import Iterator, Sequence

from olap import functions, types
from olap.binder import expressions, selects, sources, subqueries, unnesting
from olap.binder.namespace import BoundSource, Entry, Namespace
from olap.binder.scope import Clause, Context, Scope, Subquery
from olap.errors import ProgrammingError
from olap.functions.nullability import column_for_element, default_element
from olap.functions.surroundings import speaks_clickhouse
from olap.plan.expressions import TRUE, Case, Column, Expression, Literal
from olap.plan.nodes import Filter, Plan, Unnest
from olap.sql import syntax
from olap.sql.unparse import column_name
from olap.types import Kind

_ARRAY_JOIN = Clause("ARRAY JOIN")


def bind_call(node: syntax.Call, scope: Scope) -> Expression:
    if len(node.arguments) != 1 or scope.parameters:
        raise ProgrammingError("arrayJoin takes one array, and cannot be inside a lambda")
    return spread(_as_array(expressions.bind(node.arguments[0], scope)), scope)


def spread(values: Expression, scope: Scope) -> Column:
    """Like a subquery, it joins the rows just below the first clause that reads it."""
    if values not in scope.array_joins or functions.is_volatile(values):
        element = scope.array_joins[values] = column_for_element("element", values)
        plan = Unnest(selects.one_row(), {element: values})
        scope.subqueries[element] = Subquery(plan, None, (values,), spreads=True)
    return scope.array_joins[values]


def bind_source(node: syntax.ArrayJoin, context: Context) -> BoundSource:
    plan, namespace = sources.bind_source(node.source, context)
    scope = Scope(context, namespace, _ARRAY_JOIN)
    arrays = [each for item in node.items for each in _arrays(item, scope)]
    lists = [_as_array(entry.expression) for entry, _ in arrays]
    plan = _of_one_length(subqueries.attach(plan, lists, scope), lists)
    elements = [
        column_for_element(e.name, each) for (e, _), each in zip(arrays, lists, strict=True)
    ]
    if node.keeps_empty:
        lists = list(map(_never_empty, lists))
    for (entry, alias), element in zip(arrays, elements, strict=True):
        namespace = _with_element(namespace, entry, alias, element)
    return BoundSource(Unnest(plan, dict(zip(elements, lists, strict=True))), namespace)


def _arrays(item: syntax.SelectItem, scope: Scope) -> Iterator[tuple[Entry, str | None]]:
    """Each with the name of its elements, unless they take the array's. A Nested has several."""
    node, entries = item.expression, scope.namespace.entries
    if isinstance(node, syntax.Name):
        prefix = f"{node.parts[-1].lower()}."
        if nested := [entry for entry in entries if entry.name.lower().startswith(prefix)]:
            for entry in nested:
                yield entry, item.alias and f"{item.alias}.{entry.name[len(prefix) :]}"
            return
    value = expressions.bind(node, scope)
    column = next((entry for entry in entries if entry.expression == value), None)
    if column is None and item.alias is None and not isinstance(node, syntax.Name):
        raise scope.context.error("an expression in ARRAY JOIN needs an alias", node)
    name = item.alias or column_name(node)
    yield column or Entry(name, value, ""), item.alias if column else name


def _as_array(value: Expression) -> Expression:
    if value.type.kind is Kind.MAP:
        entries = functions.bind_call("map_entries", [value])
        key, held = [field.type for field in value.type.element.fields]
        return functions.cast_to(entries, types.list_of(types.struct_of([("", key), ("", held)])))
    if value.type.kind not in (Kind.LIST, Kind.ARRAY):
        raise ProgrammingError(f"only an array or a map can be joined so, and this is {value.type}")
    return value if value.type.kind is Kind.LIST else unnesting.as_list(value)


def _of_one_length(plan: Plan, lists: Sequence[Expression]) -> Plan:
    first, *others = [functions.bind_call("len", [each]) for each in lists]
    complaint = Literal("the arrays of one ARRAY JOIN must have the same length", types.VARCHAR)
    failure = functions.cast_to(functions.bind_call("error", [complaint]), types.BOOLEAN)
    unequal = [functions.bind_call("<>", [first, other]) for other in others]
    return (
        Filter(plan, (Case(tuple([(e, failure) for e in unequal]), TRUE, TRUE.type),))
        if others
        else plan
    )


def _never_empty(values: Expression) -> Expression:
    missing = default_element(values) if speaks_clickhouse() else Literal(None, values.type.element)
    count = functions.bind_call("len", [values])
    has_some = functions.bind_call(">", [count, Literal(0, count.type)])
    return Case(((has_some, values),), Literal((missing.value,), values.type), values.type)


def _with_element(
    namespace: Namespace, array: Entry, alias: str | None, element: Column
) -> Namespace:
    if alias is not None and namespace.find(alias) is None:
        return Namespace(
            (*namespace.entries, Entry(alias, element, "", False)), namespace.relations
        )
    hidden = array if alias is None else namespace.find(alias)
    return namespace.changed(lambda e: e._replace(expression=element) if e == hidden else e)
