"""Run the statements of a script one by one, and write the rows of each that has some."""

import sys
from pathlib import Path

from olap.api.connection import Connection
from olap.cli import output
from olap.dialects import Dialect
from olap.errors import DataError, Error, ProgrammingError
from olap.statements.catalog import no_variables
from olap.statements.rows import StoredRows


class Scripts:
    def __init__(self, connection: Connection, format_: str) -> None:
        self.connection, self.format = connection, format_
        self._session = connection._session

    @property
    def dialect(self) -> Dialect:
        return self._session.namespace.dialect

    @property
    def in_transaction(self) -> bool:
        return self._session.namespace.in_transaction

    def run(self, text: str) -> None:
        """All of it is parsed first, so that a typing mistake leaves nothing half done."""
        statements = self.connection._parse(text)
        if any(statement.parameters for statement in statements):
            raise ProgrammingError("a script cannot have parameters")
        for statement in statements:
            try:
                rows = self._session.run(statement, {}, no_variables)
                is_count = isinstance(rows, StoredRows) and rows.changed is not None
                if rows.fields and not is_count:
                    output.write(rows, self._session.runner, self.format)
            except Error as error:
                raise error.at(text, *statement.command.span) from None

    def run_file(self, path: Path) -> None:
        """`-` is standard input."""
        is_piped = path == Path("-")
        name = "standard input" if is_piped else str(path)
        data = sys.stdin.buffer.read() if is_piped else path.read_bytes()
        try:
            self.run(data.decode("utf-8-sig"))
        except UnicodeDecodeError as error:
            raise DataError(f"{name} is not UTF-8 text: {error}") from None
        except Error as error:
            error.args = (f"{name}: {error}",)
            raise
