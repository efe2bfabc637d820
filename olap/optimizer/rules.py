"""The optimizer's rules, in the order in which they run.

Invariant: every rule keeps the answer whichever others are switched off. It may spare a query an
error, as when it removes an expression that nothing reads, but never adds one.
"""

from collections.abc import Iterator
from functools import lru_cache

from olap.optimizer import (
    aggregates,
    booleans,
    comparisons,
    conditions,
    constraints,
    group_keys,
    indexes,
    inference,
    join_kinds,
    limits,
    projections,
    searches,
    sharing,
    sort_keys,
    sorts,
    sums,
)
from olap.optimizer.decorrelation import check_subquery_once, decorrelate
from olap.optimizer.determined_keys import fetch_determined_keys
from olap.optimizer.duplicates import inner_to_semi
from olap.optimizer.early_grouping import group_before_joins
from olap.optimizer.emptiness import propagate_emptiness
from olap.optimizer.fusion import fuse_aggregates
from olap.optimizer.inlining import inline_shared_plans
from olap.optimizer.join_order import order_joins
from olap.optimizer.normal_form import split_into_clauses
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
from olap.optimizer.subcolumns import read_subcolumns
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
    With,
)
from olap.plan.traversal import passing_through

# Each walk over the expressions also folds constants, unless this name is switched off.
CONSTANT_FOLDING = "constant_folding"
DECORRELATION = "decorrelation"  # cannot be switched off: nothing executes a dependent join

_SIMPLIFICATION = (
    ExpressionRule("boolean_identities", (And, Or), booleans.apply_identities),
    ExpressionRule("negations", (Call,), booleans.push_negation),
    ExpressionRule("dead_branches", (Case, Coalesce), booleans.drop_dead_branches),
    ExpressionRule("if_chains", (Case,), booleans.flatten_choices),
    ExpressionRule("constant_to_right", (Call,), comparisons.move_constant_right),
    ExpressionRule("narrow_comparisons", (Call,), comparisons.narrow_comparison),
    ExpressionRule("or_factoring", (Or,), booleans.factor_disjunction),
    ExpressionRule("or_to_in", (Or,), booleans.merge_equalities),
    ExpressionRule("like_chains", (Or,), searches.merge_likes),
    ExpressionRule("exists_to_has", (Call,), searches.exists_to_contains),
)
_FILTER_PUSHDOWN = PlanRule("filter_pushdown", (Filter, Join, DependentJoin), push_filters)
_CAN_BE_EMPTY = (Filter, Project, Aggregate, Sort, Limit, LimitBy, Window, Unnest, Join, UnionAll)
_READ_A_SCAN = (Scan, Project, Aggregate)

RULES: tuple[Rule, ...] = (
    *_SIMPLIFICATION,
    PlanRule("inlined_ctes", (With,), inline_shared_plans),
    # Before decorrelation, so that the outer side of a subquery is small when it is shared.
    _FILTER_PUSHDOWN,
    NodeRule("mark_to_semi", (Filter,), join_kinds.mark_to_semi),
    NodeRule("conjunctive_form", (Filter,), split_into_clauses),
    PlanRule(DECORRELATION, (DependentJoin,), decorrelate),
    NodeRule(DECORRELATION, (Join,), check_subquery_once),
    NodeRule("row_membership", (Join,), split_row_membership),
    NodeRule("single_to_left", (Join,), join_kinds.single_to_left),
    NodeRule("plain_equality", (Join,), join_kinds.plain_equality),
    # Before any filter enters one of the copies.
    PlanRule("repeated_subqueries", (Join,), sharing.share_scalar_subqueries),
    PlanRule("outer_to_inner", (Join,), join_kinds.outer_to_inner),
    _FILTER_PUSHDOWN,
    PlanRule("shared_filters", (With,), sharing.filter_shared_plans),
    PlanRule("or_implications", (Join,), inference.split_disjunctions),
    PlanRule("equal_columns", (Join,), inference.transfer_restrictions),
    # Again, for the conditions that were derived or rewritten on their way down.
    *_SIMPLIFICATION,
    NodeRule("constraint_conditions", (Scan,), constraints.settle_by_constraints),
    NodeRule("constant_conditions", (Scan, Filter, Join), conditions.settle_constant_conditions),
    NodeRule("empty_plans", _CAN_BE_EMPTY, propagate_emptiness),
    NodeRule("condition_order", (Filter,), conditions.order_conditions),
    NodeRule("merge_projections", (Project, Aggregate), projections.merge_projections),
    NodeRule("constraint_columns", _READ_A_SCAN, constraints.read_equal_columns),
    NodeRule("unseen_sorts", (Aggregate, Join), sorts.drop_unseen_sorts),
    # Before the keys change, while an argument can still be found among them.
    NodeRule("aggregates_of_keys", (Aggregate,), aggregates.pick_keys),
    NodeRule("sum_to_count", (Aggregate,), sums.count_constants),
    NodeRule("sum_arithmetic", (Aggregate,), sums.lift_arithmetic),
    NodeRule("monotonic_extremes", (Aggregate,), aggregates.lift_from_extremes),
    NodeRule("picked_functions", (Aggregate,), aggregates.lift_from_picks),
    NodeRule("injective_counts", (Aggregate,), aggregates.drop_injective_functions),
    NodeRule("count_rows", (Aggregate,), aggregates.count_rows),
    NodeRule("duplicate_aggregates", (Aggregate,), aggregates.share_aggregates),
    NodeRule("dependent_keys", (Aggregate,), group_keys.drop_dependent_keys),
    NodeRule("injective_keys", (Aggregate,), group_keys.unwrap_injective_keys),
    NodeRule("string_group_codes", (Aggregate,), group_keys.code_string_keys),
    NodeRule("nested_sorts", (Sort,), sorts.merge_sorts),
    NodeRule("redundant_sort_keys", (Sort,), sort_keys.drop_redundant_keys),
    NodeRule("sort_tuples", (Sort,), sort_keys.unpack_tuples),
    NodeRule("monotonic_sort_keys", (Sort,), sort_keys.unwrap_monotonic_keys),
    NodeRule("string_sort_codes", (Sort,), sort_keys.code_sorted_strings),
    NodeRule("limit_by_keys", (LimitBy,), sort_keys.drop_limit_by_keys),
    NodeRule("common_subexpressions", (Project, Aggregate), projections.reuse_filtered_values),
    NodeRule("limit_pushdown", (Limit,), limits.push_limit),
    NodeRule("top_n", (Limit,), limits.fuse_top_n),
    NodeRule("late_projection", (TopN,), limits.project_after_top_n),
    # While scans of one table still have the same columns.
    PlanRule("fused_aggregates", (Join,), fuse_aggregates),
    PlanRule("column_pruning", (Project,), prune_columns),
    # Once the scans have all their filters, and before their sizes decide the order of joins.
    NodeRule("partition_pruning", (Scan,), indexes.prune_partitions),
    NodeRule("primary_key", (Scan,), indexes.use_primary_key),
    NodeRule("column_ranges", (Scan,), indexes.use_column_ranges),
    NodeRule("skip_indexes", (Scan,), indexes.use_skip_indexes),
    NodeRule("metadata_aggregates", (Aggregate,), indexes.answer_from_metadata),
    PlanRule("determined_keys", (Join,), fetch_determined_keys),
    PlanRule("join_order", (Join,), order_joins),
    # After it, because a semi join has fewer orders to choose from.
    PlanRule("inner_to_semi", (Join,), inner_to_semi),
    PlanRule("repeated_groupings", (Join, UnionAll), sharing.share_groupings),
    PlanRule("early_grouping", (Join,), group_before_joins),
    # Last, as the rules above know more of a column than of its subcolumns.
    PlanRule("subcolumns", (Scan,), read_subcolumns),
)

# The names that `disabled` takes.
RULE_NAMES = (
    CONSTANT_FOLDING,
    *dict.fromkeys(rule.name for rule in RULES if rule.name != DECORRELATION),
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
    folding = None if CONSTANT_FOLDING in disabled else fold
    for each, plan in run_passes(root, _passes(disabled), folding):
        yield each, Query(plan, query.outputs, query.names)


@lru_cache(maxsize=8)
def _passes(disabled: frozenset[str]) -> tuple[Pass, ...]:
    return group_into_passes(RULES, disabled - {DECORRELATION})
