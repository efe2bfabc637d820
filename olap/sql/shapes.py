"""Queries that differ only in the constants that WHERE compares with the columns of one table.

A loop of look-ups is such a family, whether it writes the values into its text or passes them.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

from olap.sql import syntax
from olap.sql.syntax_statements import Delivery, Statement
from olap.sql.walking import map_parts, nodes_in

SUBJECT = "subject"  # the name of the column in a condition that was taken out of its query

_COMPARISONS = frozenset(["=", "==", "<>", "<", "<=", ">", ">="])
_PLAIN_STRING = re.compile(r"'[^'\\]*'")
_ZEROS = str.maketrans("123456789", "0" * 9)
_LONGEST_NUMBER = 30  # characters; any such is in the range of some type


def outline(text: str) -> str:
    """Equal for texts that differ only in digits and in strings, with every token in its place."""
    return _PLAIN_STRING.sub(lambda string: f"'{' ' * (len(string[0]) - 2)}'", text).translate(
        _ZEROS
    )


class Shape(NamedTuple):
    """A statement whose compared constants have become parameters."""

    command: syntax.Query
    source: str
    spans: tuple[syntax.Span, ...]  # of the constants, from left to right
    delivery: Delivery | None

    def statement_for(self, text: str) -> Statement | None:
        """What parsing the text would mean, if it differs from `source` only in those."""
        source, position, constants = self.source, 0, []
        for span in self.spans:
            start, end = span
            written = text[start:end]
            is_alike = outline(written) == outline(source[start:end])
            if not is_alike or text[position:start] != source[position:start]:
                return None
            is_string = written[0] == "'"
            constant = (
                syntax.Constant(span, written[1:-1]) if is_string else syntax.Number(span, written)
            )
            constants.append((_key_of(constant), constant))
            position = end
        if text[position:] != source[position:]:
            return None
        return Statement(self.command, text, frozenset(), tuple(constants), self.delivery)


def shape_of(statement: Statement) -> Shape | None:
    query, source, spans = statement.command, statement.source, []
    if statement.parameters or statement.settings or not isinstance(query, syntax.Query):
        return None

    def lifted(node: syntax.Node) -> syntax.Node:
        if isinstance(node, syntax.Cast):
            return map_parts(node, lifted)
        if not _is_plain(node, source[slice(*node.span)]):
            return node
        spans.append(node.span)
        return syntax.Parameter(node.span, _key_of(node))

    query = _with_comparisons(query, lambda comparison, _: map_parts(comparison, lifted))
    return Shape(query, source, tuple(sorted(spans)), statement.delivery) if spans else None


def with_blanks(query: syntax.Query) -> tuple[syntax.Query, Sequence[syntax.Expression]] | None:
    """The query with a `Blank` for each comparison with a parameter, and those, over `SUBJECT`.

    None if it has parameters elsewhere.
    """
    taken: list[syntax.Expression] = []

    def take(comparison: syntax.Expression, name: syntax.Name) -> syntax.Expression:
        if not _has_parameters(comparison):
            return comparison
        subject = syntax.Name(name.span, (SUBJECT,))
        taken.append(map_parts(comparison, lambda part: subject if part is name else part))
        return syntax.Blank(comparison.span, len(taken) - 1, name)

    query = _with_comparisons(query, take)
    return (query, taken) if taken and not _has_parameters(query) else None


def _with_comparisons(
    query: syntax.Query, change: Callable[[syntax.Expression, syntax.Name], syntax.Expression]
) -> syntax.Query:
    """Changes each condition of WHERE that compares a name with constants."""
    select = query.body
    if not isinstance(select, syntax.Select) or select.where is None or select.prewhere:
        return query
    source = select.source.source if isinstance(select.source, syntax.Aliased) else select.source
    if not isinstance(source, syntax.NamedTable) or query.common_tables or select.with_totals:
        return query

    def changed(part: syntax.Expression) -> syntax.Expression:
        return change(part, name) if (name := _compared_name(part)) else part

    where = select.where
    if isinstance(where, syntax.Logical) and where.word == "AND":
        where = replace(where, operands=tuple(map(changed, where.operands)))
    else:
        where = changed(where)
    return replace(query, body=replace(select, where=where))


def _compared_name(condition: syntax.Expression) -> syntax.Name | None:
    match condition:
        case syntax.Operator(symbol=symbol, operands=(first, second)) if symbol in _COMPARISONS:
            subject, *others = (second, first) if _is_constant(first) else (first, second)
        case syntax.Between():
            subject, others = condition.value, [condition.low, condition.high]
        case syntax.InList():
            subject, others = condition.value, list(condition.items)
        case _:
            return None
    return subject if isinstance(subject, syntax.Name) and all(map(_is_constant, others)) else None


def _is_constant(node: syntax.Expression) -> bool:
    value = node.value if isinstance(node, syntax.Cast) else node
    return isinstance(value, syntax.Number | syntax.Constant | syntax.Parameter)


def _is_plain(node: syntax.Node, written: str) -> bool:
    """Whether it is a constant that is written just as its value."""
    if isinstance(node, syntax.Number):
        return node.text == written and len(written) <= _LONGEST_NUMBER
    is_string = isinstance(node, syntax.Constant) and node.value == written[1:-1]
    return is_string and _PLAIN_STRING.fullmatch(written) is not None


def _has_parameters(node: syntax.Node) -> bool:
    return any(isinstance(each, syntax.Parameter) for each in nodes_in(node))


def _key_of(constant: syntax.Node) -> str:
    """One that SQL cannot spell."""
    return f"at {constant.span[0]}"
