"""PREPARE and EXECUTE.

A prepared statement is kept as its syntax, and each run takes its arguments as literals. So it
gives what the same text with those values would.
"""

from collections.abc import Set
from dataclasses import replace

from olap.errors import ProgrammingError
from olap.formats.arguments import unknown
from olap.plan.expressions import Cast, Expression
from olap.sql import syntax
from olap.sql.syntax_statements import Execute, Explain, Prepare, Statement
from olap.sql.syntax_tables import holds_write
from olap.sql.walking import nodes_in
from olap.statements.running import Running


class PreparedStatements:
    def __init__(self) -> None:
        self._by_name: dict[str, Statement] = {}

    def add(self, command: Prepare, running: Running) -> None:
        """Checks what can be checked before the types of the parameters are known."""
        prepared = command.statement.command
        is_known = not command.statement.parameters
        if is_known and isinstance(prepared, syntax.Query) and not holds_write(prepared):
            running.bind(prepared)
        else:
            _require_tables(prepared, running)
        self._by_name[command.name.lower()] = command.statement

    def remove(self, name: str) -> None:
        self._by_name.pop(name.lower(), None)

    def resolve(
        self, command: Execute | Explain, running: Running
    ) -> tuple[Statement, dict[str, Expression]]:
        """The statement that stands for EXECUTE or EXPLAIN EXECUTE, and its parameters."""
        execute = command.command if isinstance(command, Explain) else command
        assert isinstance(execute, Execute)
        statement = self._by_name.get(execute.name.lower())
        if statement is None:
            raise unknown("there is no prepared statement", execute.name, self._by_name)
        arguments = dict(execute.arguments)
        require_keys(statement.parameters, arguments.keys())
        if isinstance(command, Explain):
            statement = replace(statement, command=replace(command, command=statement.command))
        return statement, {key: _argument(node, running) for key, node in arguments.items()}


def _argument(node: syntax.Expression, running: Running) -> Expression:
    """A bare integer takes on the type that it meets, and one that was cast keeps its own."""
    value = running.value(node)
    return Cast(value, value.type) if value.type.is_integer and type(node) is syntax.Cast else value


def require_keys(wanted: Set[str], given: Set[str]) -> None:
    if missing := wanted - given:
        raise ProgrammingError(f"no value was given for {_listed(missing)}")
    if spare := given - wanted:
        raise ProgrammingError(f"a value was given for {_listed(spare)}, which the SQL lacks")


def _listed(keys: Set[str]) -> str:
    return "parameter " + ", ".join(f"${key}" for key in sorted(keys, key=lambda k: (len(k), k)))


def _require_tables(command: syntax.Node, running: Running) -> None:
    nodes = list(nodes_in(command))
    common = {node.name.lower() for node in nodes if isinstance(node, syntax.CommonTable)}
    catalog = running.environment.catalog
    for node in nodes:
        match node:
            # A name with a dot in it may be that of a file.
            case syntax.NamedTable(parts=(name,)) if "." not in name:
                if name.lower() not in common and catalog.find(node.parts) is None:
                    error = unknown("there is no table", name, catalog.names())
                    raise error.at(running.source, *node.span)
