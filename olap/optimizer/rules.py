"""The optimizer's rules, in the order in which they run.

Invariant: every rule keeps the answer whichever others are switched off. It may spare a query an
error, as when it removes an expression that nothing reads, but never adds one.
"""

from collections.abc import Iterator
from functools import lru_cache, partial

from olap.optimizer import (
    aggregates,
    booleans,
    comparisons,
    conditions,
    indexes,
    inference,
    join_kinds,
    limits,
    projections,
)
from olap.optimizer.decorrelation import decorrelate
from olap.optimizer.emptiness import propagate_emptiness
from olap.optimizer.join_order import order_joins
from olap.optimizer.passes import (
    ExpressionRule,
    Fold,
    NodeRule,
    Pass,
    PlanRule,
    Rule,
    group_into_passes,
    run_passes,
)
from olap.optimizer.pruning import prune_columns
from olap.optimizer.pushdown import push_filters
from olap.optimizer.row_membership import split_row_membership
from olap.plan.expressions import And, Call, Case, Coalesce, Or
from olap.plan.nodes import (
    Aggregate,
    DependentJoin,
    Filter,
    Join,
    Limit,
    LimitBy,
    Project,
    Query,
    Scan,
    Sort,
    TopN,
    UnionAll,
    Unnest,
    Window,
)
from olap.plan.table import IndexKind
from olap.plan.traversal import passing_through

# Each walk over the expressions also folds constants, unless this name is switched off.
_CONSTANT_FOLDING = "constant_folding"
_DECORRELATION = "decorrelation"  # cannot be switched off: nothing executes a dependent join

_SIMPLIFICATION = (
    ExpressionRule("boolean_identities", (And, Or), booleans.apply_identities),
    ExpressionRule("negations", (Call,), booleans.push_negation),
    ExpressionRule("dead_branches", (Case, Coalesce), booleans.drop_dead_branches),
    ExpressionRule("constant_to_right", (Call,), comparisons.move_constant_right),
    ExpressionRule("narrow_comparisons", (Call,), comparisons.narrow_comparison),
    ExpressionRule("or_factoring", (Or,), booleans.factor_disjunction),
    ExpressionRule("or_to_in", (Or,), booleans.merge_equalities),
)
_FILTER_PUSHDOWN = PlanRule("filter_pushdown", (Filter, Join, DependentJoin), push_filters)
_CAN_BE_EMPTY = (Filter, Project, Aggregate, Sort, Limit, LimitBy, Window, Unnest, Join, UnionAll)

RULES: tuple[Rule, ...] = (
    *_SIMPLIFICATION,
    # Before decorrelation, so that the outer side of a subquery is small when it is shared.
    _FILTER_PUSHDOWN,
    NodeRule("mark_to_semi", (Filter,), join_kinds.mark_to_semi),
    PlanRule(_DECORRELATION, (DependentJoin,), decorrelate),
    NodeRule("row_membership", (Join,), split_row_membership),
    NodeRule("single_to_left", (Join,), join_kinds.single_to_left),
    NodeRule("plain_equality", (Join,), join_kinds.plain_equality),
    PlanRule("outer_to_inner", (Join,), join_kinds.outer_to_inner),
    _FILTER_PUSHDOWN,
    PlanRule("or_implications", (Join,), inference.split_disjunctions),
    PlanRule("equal_columns", (Join,), inference.transfer_restrictions),
    # Again, for the conditions that were derived or rewritten on their way down.
    *_SIMPLIFICATION,
    NodeRule("constant_conditions", (Scan, Filter, Join), conditions.settle_constant_conditions),
    NodeRule("empty_plans", _CAN_BE_EMPTY, propagate_emptiness),
    NodeRule("condition_order", (Filter,), conditions.order_conditions),
    NodeRule("merge_projections", (Project, Aggregate), projections.merge_projections),
    NodeRule("sum_of_constant", (Aggregate,), aggregates.lift_constants_from_sums),
    NodeRule("count_rows", (Aggregate,), aggregates.count_rows),
    NodeRule("duplicate_aggregates", (Aggregate,), aggregates.share_aggregates),
    NodeRule("dependent_keys", (Aggregate,), aggregates.drop_dependent_keys),
    NodeRule("common_subexpressions", (Project, Aggregate), projections.reuse_filtered_values),
    NodeRule("limit_pushdown", (Limit,), limits.push_limit),
    NodeRule("top_n", (Limit,), limits.fuse_top_n),
    NodeRule("late_projection", (TopN,), limits.project_after_top_n),
    PlanRule("column_pruning", (Project,), prune_columns),
    # Once the scans have all their filters, and before their sizes decide the order of joins.
    NodeRule("partition_pruning", (Scan,), partial(indexes.narrow_scan, IndexKind.PARTITION)),
    NodeRule("primary_key", (Scan,), partial(indexes.narrow_scan, IndexKind.PRIMARY_KEY)),
    NodeRule("column_ranges", (Scan,), partial(indexes.narrow_scan, IndexKind.COLUMN_RANGES)),
    NodeRule("skip_indexes", (Scan,), partial(indexes.narrow_scan, IndexKind.SKIP)),
    NodeRule("metadata_aggregates", (Aggregate,), indexes.answer_from_metadata),
    PlanRule("join_order", (Join,), order_joins),
)

# The names that `disabled` takes.
RULE_NAMES = (
    _CONSTANT_FOLDING,
    *dict.fromkeys(rule.name for rule in RULES if rule.name != _DECORRELATION),
)


def optimize(query: Query, fold: Fold, disabled: frozenset[str]) -> Query:
    """`fold` gives the value of an expression that reads no column."""
    for _, result in optimize_stepwise(query, fold, disabled):
        query = result
    return query


def optimize_stepwise(
    query: Query, fold: Fold, disabled: frozenset[str]
) -> Iterator[tuple[Pass, Query]]:
    """Each pass that changed the query, with the query after it."""
    # Rules keep the columns of the root, so the root says which ones the user gets.
    root = Project(query.plan, passing_through(query.outputs))
    folding = None if _CONSTANT_FOLDING in disabled else fold
    for each, plan in run_passes(root, _passes(disabled), folding):
        yield each, Query(plan, query.outputs, query.names)


@lru_cache(maxsize=8)
def _passes(disabled: frozenset[str]) -> tuple[Pass, ...]:
    return group_into_passes(RULES, disabled - {_DECORRELATION})
