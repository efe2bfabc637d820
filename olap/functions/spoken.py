"""What the name of a function or an operator means in the dialect of the text being bound.

Most of ClickHouse's functions have names of their own, and so are known in both dialects. One
whose name DuckDB uses for something else is declared as `clickhouse.name`. Only a call that the
user wrote is looked up so: a declaration that calls another always gets the one that it names.
"""

from collections.abc import Sequence

from olap.functions.registry import CLICKHOUSE_PREFIX
from olap.functions.resolution import bind_call, has_overload
from olap.functions.surroundings import speaks_clickhouse
from olap.plan.expressions import Expression


def own_spelling(name: str) -> str | None:
    """The name under which the dialect would declare its own meaning, if it has such names."""
    return CLICKHOUSE_PREFIX + name if speaks_clickhouse() else None


def bind_written_call(name: str, arguments: Sequence[Expression]) -> Expression:
    """The dialect's own overloads go first. If none takes the arguments, the common ones do."""
    own = own_spelling(name)
    return bind_call(own if own and has_overload(own, arguments) else name, arguments)
