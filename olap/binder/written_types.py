"""Bind a type that the argument of a function names."""

from olap.binder.literals import bind_type
from olap.functions.surroundings import dialect
from olap.sql.syntax import TypeName
from olap.sql.type_text import parse_type_text
from olap.types import Type


def read_type(text: str) -> tuple[TypeName, Type]:
    node = parse_type_text(text, dialect())
    return node, bind_type(node)
