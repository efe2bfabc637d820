"""Parse a text, unless it or one of its shape was parsed lately."""

from collections.abc import Callable, Sequence

from olap.dialects import Dialect
from olap.sql.parser import parse
from olap.sql.shapes import Shape, outline, shape_of
from olap.sql.syntax_statements import Statement
from olap.statements.depth import with_room
from olap.statements.recent import Recent

_LONGEST_SHAPE = 4096  # characters


class ParsedTexts:
    """The same text gives the same objects, by which a query's plan is found."""

    def __init__(self, parser: Callable[[str, Dialect], Sequence[Statement]] = parse) -> None:
        self._parser = parser
        self._by_text: Recent[Sequence[Statement]] = Recent()
        # The latest text of each outline, until a second one shows that it has a shape.
        self._by_outline: Recent[Shape | str] = Recent()

    def parse(self, text: str, dialect: Dialect) -> Sequence[Statement]:
        if (statements := self._by_text.get((text, dialect))) is not None:
            return statements
        key = (outline(text), dialect) if len(text) <= _LONGEST_SHAPE else None
        known = self._by_outline.get(key)
        if isinstance(known, Shape) and (statement := known.statement_for(text)):
            self._by_text.put((text, dialect), [statement], len(text))
            return [statement]
        statements = with_room(lambda: self._parser(text, dialect))
        self._by_text.put((text, dialect), statements, len(text))
        if key and len(statements) == 1:
            shape = shape_of(statements[0]) if isinstance(known, str) else None
            is_shared = shape and shape.statement_for(str(known))
            self._by_outline.put(key, shape if shape and is_shared else text, len(text))
        return statements
