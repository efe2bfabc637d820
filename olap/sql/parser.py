"""Parse statements."""

from olap.sql.syntax_statements import Statement


def parse(text: str) -> list[Statement]:
    """The statements of a script, which semicolons separate."""
    raise NotImplementedError
