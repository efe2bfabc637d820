"""The aggregates that give back some or all of their values."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from olap._kernels import accumulators
from olap._kernels.accumulators import Accumulator
from olap._kernels.aggregates import holding
from olap.functions.aggregate_declarations.declaring import (
    AggregateFunction,
    Constant,
    Holding,
    Input,
    Order,
    Variant,
    declare,
    length_named,
    list_of_same_type,
    same_type,
)
from olap.functions.registry import Signature
from olap.plan.expressions import Literal
from olap.types import NULL, VARCHAR, Physical, list_of

_PACKED = (Holding.PACKED, Holding.PACKED)


class Ranking(NamedTuple):
    """How rows of a value and a key are ranked. A NULL key ranks last, if it is taken at all."""

    greatest: bool = False
    takes_null_values: bool = False
    takes_null_keys: bool = False
    last_of_ties: bool = False


# For the aggregates that pick one row by its place: how ORDER BY's keys pick the same one.
RANKINGS_BY_ORDER = {
    "first": Ranking(takes_null_values=True),
    "last": Ranking(greatest=True, takes_null_values=True, last_of_ties=True),
    "any_value": Ranking(),
}


def _declare_extreme(
    name: str,
    extreme: Callable[[Physical], Accumulator],
    ranking: Ranking,
    examples: Mapping[str, object],
) -> None:
    one = Variant(same_type, lambda values: extreme(values.physical), holdings=_PACKED)
    several = Variant(
        list_of_same_type,
        lambda values: holding.best_values(values.physical, ranking, values.constants[0]),
        constants=[length_named("n")],
        holdings=_PACKED,
    )
    end = "last" if ranking.greatest else "first"
    doc = f"The value that sorts {end}, or a list of the n that do."
    declare(AggregateFunction(name, [one, several], doc, examples, one_is_enough=True))


def _declare_by_key(
    name: str,
    ranking: Ranking,
    doc: str,
    examples: Mapping[str, object],
    aliases: Sequence[str] = (),
) -> None:
    one = Variant(
        lambda value, key: Signature((value, key), value),
        lambda rows: holding.best_row(rows.types[1].physical, ranking),
        values=("x", "key"),
        holdings=_PACKED,
    )
    several = one._replace(
        signature=lambda value, key, _: Signature((value, key), list_of(value)),
        accumulator=lambda rows: holding.best_rows(
            rows.types[1].physical, ranking, *rows.constants
        ),
        constants=[length_named("n")],
    )
    declare(AggregateFunction(name, [one, several], doc, examples, aliases, order=Order.ALWAYS))


def _declare_by_place(
    name: str,
    accumulator: Callable[[], Accumulator],
    doc: str,
    examples: Mapping[str, object],
    aliases: Sequence[str] = (),
) -> None:
    variant = Variant(same_type, lambda _: accumulator(), holdings=_PACKED)
    declare(
        AggregateFunction(
            name,
            [variant],
            doc,
            examples,
            aliases,
            one_is_enough=True,
            ignores_duplicates=name != "last",
            order=Order.ALWAYS,
        )
    )


def _joined_text(values: Input) -> Accumulator:
    return holding.joined_text(values.constants[0].encode("utf-8", "surrogatepass"))


_declare_extreme("min", accumulators.minimum, Ranking(), {"min(x)": 1, "min([x])": [1]})
_declare_extreme(
    "max", accumulators.maximum, Ranking(greatest=True), {"max(x)": 5, "max(x, 2)": [5, 2]}
)
_declare_by_key(
    "arg_min",
    Ranking(),
    "The x of the least key, or a list of those of the n least. Rows with a NULL are skipped, "
    "and of equal keys the earlier counts as less.",
    {"arg_min(10 * x, x)": 10, "arg_min(x, -x, 2)": [5, 2]},
    aliases=["argmin", "min_by"],
)
_declare_by_key(
    "arg_max",
    Ranking(greatest=True),
    "Like `arg_min`, for the greatest keys.",
    {"arg_max(10 * x, x)": 50},
    aliases=["argmax", "max_by"],
)
_declare_by_key(
    "arg_min_null",
    Ranking(takes_null_values=True),
    "Like `arg_min`, but x may be NULL.",
    {"arg_min_null(nullif(x, 1), x)": None},
)
_declare_by_key(
    "arg_max_null",
    Ranking(greatest=True, takes_null_values=True),
    "Like `arg_max`, but x may be NULL.",
    {"arg_max_null(nullif(x, 5), x)": None},
)
_declare_by_key(
    "arg_min_nulls_last",
    Ranking(takes_null_values=True, takes_null_keys=True),
    "Like `arg_min`, but no row is skipped: NULL keys come last.",
    {"arg_min_nulls_last(x, x, 5)": [1, 2, 2, 5, None]},
)
_declare_by_key(
    "arg_max_nulls_last",
    Ranking(greatest=True, takes_null_values=True, takes_null_keys=True),
    "Like `arg_max`, but no row is skipped: NULL keys come last.",
    {"arg_max_nulls_last(x, x, 5)": [5, 2, 2, 1, None]},
)
_declare_by_place(
    "first",
    holding.first_row,
    "The value of the first row, even if it is NULL.",
    {"first(x)": 1, "first(x ORDER BY x NULLS FIRST)": None},
    aliases=["arbitrary"],
)
_declare_by_place(
    "last", holding.last_row, "The value of the last row, even if it is NULL.", {"last(x)": 5}
)
_declare_by_place(
    "any_value",
    holding.first_value,
    "The first value that is not NULL.",
    {"any_value(x) FILTER (WHERE x > 2)": 5},
)
declare(
    AggregateFunction(
        "list",
        [Variant(list_of_same_type, lambda _: holding.value_list(), holdings=_PACKED)],
        aliases=["array_agg"],
        doc="The values, NULLs included, in the order of their rows.",
        examples={
            "list(x)": [1, 2, 2, None, 5],
            "list(DISTINCT x ORDER BY x DESC)": [5, 2, 1, None],
        },
        one_is_enough=True,
        order=Order.ALWAYS,
    )
)
declare(
    AggregateFunction(
        "string_agg",
        [
            Variant(
                lambda *_: same_type(VARCHAR),
                _joined_text,
                constants=[
                    Constant(
                        "separator",
                        lambda type_: VARCHAR if type_ in (VARCHAR, NULL) else None,
                        lambda _: None,
                        Literal(",", VARCHAR),
                    )
                ],
            )
        ],
        aliases=["group_concat", "listagg"],
        doc="The values as text, in the order of their rows, with a separator or a comma between.",
        examples={"string_agg(x)": "1,2,2,5", "string_agg(x, ' ' ORDER BY -x)": "5 2 2 1"},
        one_is_enough=True,
        order=Order.ALWAYS,
    )
)
