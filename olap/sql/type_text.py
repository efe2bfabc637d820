"""Parse a type that is given as a string, as in `CAST(x, 'Int32')`."""

from olap.dialects import Dialect
from olap.errors import ProgrammingError
from olap.sql.cursor import Cursor
from olap.sql.lexer import TokenKind
from olap.sql.syntax import TypeName
from olap.sql.type_names import parse_type


def parse_type_text(text: str, dialect: Dialect) -> TypeName:
    try:
        cursor = Cursor(text, dialect)
        node = parse_type(cursor)
        if cursor.token.kind is TokenKind.END:
            return node
    except ProgrammingError:
        pass
    raise ProgrammingError(f"there is no type '{text}'")
