"""The values of `{name:Type}`, which clients send as text.

Invariant: a value becomes a literal, and is never read as SQL. An `Identifier` becomes one quoted
name.
"""

import re
from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Any

from olap import types
from olap.binder.declared_types import quoted_name
from olap.binder.literals import bind_type
from olap.dialects import Dialect
from olap.errors import Error, ProgrammingError
from olap.execution import fold
from olap.functions.clickhouse.casting import converted
from olap.functions.nullability import nullable_places, written_places
from olap.plan.expressions import Literal
from olap.server.error_codes import Code, Refusal
from olap.sql import syntax
from olap.sql.cursor import Cursor
from olap.sql.lexer import TokenKind, tokenize, unescape_as_clickhouse
from olap.sql.syntax_statements import Statement
from olap.sql.walking import nodes_in
from olap.types import Kind, Type

_MAYBE_IDENTIFIER = re.compile(r":\s*Identifier\s*}", re.IGNORECASE)


def with_identifiers(sql: str, given: Mapping[str, str]) -> str:
    """The text with a name in the place of each `{name:Identifier}`."""
    if not _MAYBE_IDENTIFIER.search(sql):
        return sql
    pieces, position = [], 0
    tokens = list(tokenize(sql, Dialect.CLICKHOUSE))
    for opener, name, *rest in zip(*[islice(tokens, at, None) for at in range(5)], strict=False):
        if opener.key == "{" and [each.key for each in rest] == [":", "IDENTIFIER", "}"]:
            pieces += [sql[position : opener.start], f" {quoted_name(_text(name.text, given))} "]
            position = rest[-1].end
    return "".join([*pieces, sql[position:]])


def bind_parameters(statement: Statement, given: Mapping[str, str]) -> dict[str, Literal]:
    """Literals whose leaves are text. The statement casts each to the type that it names."""
    values: dict[str, Literal] = {}
    for key, type_name in _uses(statement) if statement.parameters else ():
        text = _text(key, given)
        try:
            value = _value(text, type_name)
        except Error as error:
            reason = str(error).partition("\n")[0]
            raise Refusal(Code.BAD_QUERY_PARAMETER, f'parameter "{key}": {reason}') from None
        if values.setdefault(key, value) != value:
            raise Refusal(Code.BAD_QUERY_PARAMETER, f'parameter "{key}" has two unlike types')
    return values


def _uses(statement: Statement) -> Iterator[tuple[str, syntax.TypeName]]:
    for node in nodes_in(statement.command):
        match node:
            case syntax.Cast(value=syntax.Parameter(key=key)) if key in statement.parameters:
                yield key, node.type


def _text(key: str, given: Mapping[str, str]) -> str:
    """The parser's keys ignore case, so two that differ only in it cannot be told apart."""
    found = {text for name, text in given.items() if name.lower() == key.lower()}
    if not found:
        raise Refusal(Code.UNKNOWN_QUERY_PARAMETER, f'no value was given for parameter "{key}"')
    if len(found) > 1:
        raise Refusal(Code.BAD_QUERY_PARAMETER, f'parameters "{key}" differ only in their case')
    return found.pop()


def _value(text: str, type_name: syntax.TypeName) -> Literal:
    type_ = bind_type(type_name)
    is_text = type_.kind in (Kind.VARCHAR, Kind.ENUM)
    if text == "\\N" or (text == "NULL" and not is_text):
        value = Literal(None, types.NULL)
    elif type_.is_nested:
        cursor = Cursor(text, Dialect.CLICKHOUSE)
        value = Literal(_nested(cursor, type_), _with_text_leaves(type_))
        if cursor.token.kind is not TokenKind.END:
            raise cursor.unexpected("the end of the value")
    else:
        value = Literal(unescape_as_clickhouse(text), types.VARCHAR)
    if nullable_places(value) - written_places(type_name):
        raise ProgrammingError("only a Nullable type takes NULL")
    # Here, because the statement's cast to a Nullable type would make NULL of a bad value.
    fold(converted(value, type_))
    return value


def _nested(cursor: Cursor, type_: Type) -> Any:
    if cursor.accept("NULL"):
        return None
    if type_.kind is Kind.MAP:
        cursor.expect("{")
        return cursor.until("}", lambda _: _members(cursor, type_.element, ":"))
    if type_.kind is Kind.STRUCT:
        cursor.expect("(")
        members = _members(cursor, type_, ",")
        cursor.expect(")")
        return members
    if type_.is_nested:
        cursor.expect("[")
        return cursor.until("]", lambda _: _nested(cursor, type_.element))
    sign = "-" if cursor.accept("-") else ""
    is_literal = cursor.token.kind in (TokenKind.STRING, TokenKind.NUMBER)
    if not is_literal and cursor.token.key not in ("TRUE", "FALSE", "INF", "NAN"):
        raise cursor.unexpected("a value")
    return sign + cursor.advance().text


def _members(cursor: Cursor, struct: Type, separator: str) -> tuple[Any, ...]:
    members: list[Any] = []
    for field in struct.fields:
        if members:
            cursor.expect(separator)
        members.append(_nested(cursor, field.type))
    return tuple(members)


def _with_text_leaves(type_: Type) -> Type:
    fields = [each._replace(type=_with_text_leaves(each.type)) for each in type_.fields]
    return type_._replace(fields=tuple(fields)) if fields else types.VARCHAR
