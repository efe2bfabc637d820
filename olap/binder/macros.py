"""Expand macros: put the syntax of a call's arguments in the place of the parameters.

A name in an argument that means something where the call stands keeps that meaning, whatever
tables and lambdas the body has. Any other name is looked up in the body, so that a macro can be
given the name of a column of a table that only it reads.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TypeVar

from olap import functions
from olap.binder import expressions, literals, names
from olap.binder.catalog import Environment, Macro
from olap.binder.scope import Context, Scope
from olap.dialects import Dialect
from olap.errors import ProgrammingError
from olap.functions.surroundings import dialect
from olap.sql import syntax
from olap.sql.walking import map_parts, nodes_in, own_nodes

MAX_DEPTH = 64

N = TypeVar("N", bound=syntax.Node)


def expand(
    overloads: Sequence[Macro], call: syntax.Call | syntax.TableFunction, scope: Scope
) -> tuple[syntax.Expression | syntax.Query, Context, Dialect]:
    """The body for this call, and the context and dialect in which to bind it."""
    context = scope.context
    if context.macro_depth >= MAX_DEPTH:
        raise ProgrammingError(f'"{call.name}" is inside more than {MAX_DEPTH} other macros')
    given = [_pinned(argument, frozenset(), scope) for argument in call.arguments]
    fitting = [(m, found) for m in overloads if (found := _arguments(m, given, call)) is not None]
    macro, arguments = _best(fitting, overloads, scope)
    if macro.dialect is not dialect():
        arguments = {n: syntax.InDialect(e.span, dialect(), e) for n, e in arguments.items()}
    for parameter in macro.parameters:
        if parameter.type is not None:
            name = parameter.name.lower()
            arguments[name] = syntax.Cast(call.span, arguments[name], _moved(parameter.type, call))
    body = _substituted(_moved(macro.body, call), arguments)
    inner = context.within(macro.home)._replace(macro_depth=context.macro_depth + 1)
    return body, inner, macro.dialect


def _moved(node: N, call: syntax.Node) -> N:
    """Errors in the node then point at the call, since its own text is not the statement's."""
    return replace(map_parts(node, lambda part: _moved(part, call)), span=call.span)


def _pinned(node: N, hidden: frozenset[str], scope: Scope) -> N | syntax.Resolved:
    if isinstance(node, syntax.Name):
        return node if node.parts[0].lower() in hidden else names.pin(node, scope) or node
    if isinstance(node, syntax.Query | syntax.Star):
        return node
    if isinstance(node, syntax.Lambda):
        hidden = hidden.union(map(str.lower, node.parameters))
    return map_parts(node, lambda part: _pinned(part, hidden, scope))


def _arguments(
    macro: Macro, given: Sequence[syntax.Expression], call: syntax.Node
) -> dict[str, syntax.Expression] | None:
    """By the names of the parameters. None if the call does not fit the macro."""
    wanted = [parameter.name.lower() for parameter in macro.parameters]
    arguments: dict[str, syntax.Expression] = {}
    has_named = False
    for place, argument in enumerate(given[: len(wanted)]):
        name = wanted[place]
        if isinstance(argument, syntax.NamedArgument):
            name, argument, has_named = argument.name.lower(), argument.value, True
        elif has_named:
            raise ProgrammingError("an argument without a name cannot follow one with a name")
        if name in arguments or name not in wanted:
            return None
        arguments[name] = argument
    for parameter in macro.parameters:
        if parameter.default is not None:
            arguments.setdefault(parameter.name.lower(), _moved(parameter.default, call))
    return arguments if len(given) <= len(arguments) == len(wanted) else None


def _best(
    fitting: Sequence[tuple[Macro, dict[str, syntax.Expression]]],
    overloads: Sequence[Macro],
    scope: Scope,
) -> tuple[Macro, dict[str, syntax.Expression]]:
    priced = [(cost, each) for each in fitting if (cost := _cost(*each, scope)) is not None]
    least = min([cost for cost, _ in priced], default=0)
    best = [each for cost, each in priced if cost == least]
    if len(best) == 1:
        return best[0]
    forms = [f"{m.name}({', '.join([p.name for p in m.parameters])})" for m in overloads]
    trouble = "fit several" if best else "fit none"
    raise ProgrammingError(f"the arguments {trouble} of the macro's forms: {', '.join(forms)}")


def _cost(macro: Macro, arguments: Mapping[str, syntax.Expression], scope: Scope) -> int | None:
    total = 0
    for parameter in macro.parameters:
        if parameter.type is None:
            total += 1 << 20  # above any casts
            continue
        wanted = literals.bind_type(parameter.type, scope.context.environment.catalog)
        value = expressions.bind(arguments[parameter.name.lower()], scope)
        cost = functions.implicit_cost(functions.operand(value), wanted.kind)
        if cost is None:
            return None
        total += cost + (value.type != wanted)
    return total


def _substituted(node: N, arguments: Mapping[str, syntax.Expression]) -> N | syntax.Expression:
    def inside(part: N) -> N:
        return map_parts(part, lambda each: _substituted(each, arguments))

    match node:
        case syntax.Name(parts=(first, *fields)) if first.lower() in arguments:
            value = arguments[first.lower()]
            for field in fields:
                value = syntax.FieldAccess(node.span, value, field)
            return value
        case syntax.Call(qualifier=(first, *_)) if first.lower() in arguments:
            receiver = syntax.Name(node.span, node.qualifier)
            return inside(replace(node, qualifier=(), arguments=(receiver, *node.arguments)))
        case syntax.Lambda():
            hidden = set(map(str.lower, node.parameters))
            arguments = {name: each for name, each in arguments.items() if name not in hidden}
        # In these a name is no expression.
        case syntax.Join() if node.using:
            left, right = (_substituted(side, arguments) for side in (node.left, node.right))
            return replace(node, left=left, right=right)  # type: ignore[arg-type]
        case syntax.Star():
            values = [(name, _substituted(value, arguments)) for name, value in node.replace]
            return replace(node, replace=tuple(values))
    return inside(node)


def check_macro(macro: Macro, environment: Environment) -> None:
    """Refuse a body that no arguments could make valid."""
    context = Context(macro.source, environment, definitions=[], common_tables={})
    known = {parameter.name.lower() for parameter in macro.parameters} | names.BARE_FUNCTIONS
    for part in nodes_in(macro.body):
        if isinstance(part, syntax.Parameter):
            raise context.error("a macro cannot hold a parameter of a statement", part)
        if isinstance(part, syntax.Lambda):
            known.update(map(str.lower, part.parameters))
    for part in own_nodes(macro.body):
        if isinstance(part, syntax.Name) and part.parts[0].lower() not in known:
            raise context.error(f'the macro has no parameter "{part.parts[0]}"', part)
        if isinstance(part, syntax.Star):
            raise context.error("* needs a FROM clause", part)
