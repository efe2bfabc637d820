"""The tables of `system` that list the words of the language, from which clients complete names."""

from collections.abc import Callable, Iterable
from functools import cache, partial

from olap.formats.table_functions import function_names as table_function_names
from olap.functions.aggregates import is_aggregate
from olap.functions.aggregates.names import Combinator
from olap.functions.reference import function_names
from olap.plan.table import Table
from olap.server.http.formats import FORMATS
from olap.sql.type_spelling import FLAT_NAMES, WRAPPERS
from olap.statements.listing import Listing, typed
from olap.storage.schema import Engine
from olap.types import BOOLEAN, VARCHAR

_TYPES = (
    *("AggregateFunction", "Array", "Date32", "DateTime", "DateTime64", "Decimal", "Enum8"),
    *("Enum16", "FixedString", "Map", "Nested", "Tuple", *FLAT_NAMES.values(), *WRAPPERS),
)
_REFUSED_COMBINATORS = {Combinator.RESAMPLE, Combinator.ARG_MIN, Combinator.ARG_MAX}


@cache
def _functions() -> Table:
    """Kept, as every module of functions must be loaded and gone through."""
    types = typed(VARCHAR, "name origin") | typed(BOOLEAN, "is_aggregate")
    rows = [(name, "System", is_aggregate(name.lower())) for name in sorted(function_names())]
    return Listing.of("system.functions", types, rows)


def _names(table: str, names: Iterable[str]) -> Table:
    return Listing.of(f"system.{table}", typed(VARCHAR, "name"), zip(sorted(set(names))))


VOCABULARY: dict[str, Callable[[], Table]] = {
    "functions": _functions,
    **{
        table: partial(_names, table, names)
        for table, names in {
            "aggregate_function_combinators": set(Combinator) - _REFUSED_COMBINATORS,
            "data_type_families": _TYPES,
            "formats": [each.name for each in FORMATS.values()],
            "table_engines": list(Engine),
            "table_functions": table_function_names(),
        }.items()
    },
}
