"""Plan joins.

The right side is a MetaPipeline of its own, which the probe waits for. A join that returns
unmatched right rows adds a pipeline that emits them after the probe.
"""

from collections.abc import Collection, Sequence

from olap.execution.flows import Context, Flow, RuntimeFilter, integer_source
from olap.execution.joins.building import BuildSide, plan_build
from olap.execution.joins.lookups import offer_lookup
from olap.execution.joins.matching import AnyJoin, Matching, Method, oriented
from olap.execution.joins.probing import plan_probe
from olap.plan.expressions import Column, columns_in
from olap.plan.nodes import JoinKind
from olap.plan.traversal import expressions_of

__all__ = ["build_once", "plan_join"]


def plan_join(
    context: Context, join: AnyJoin, needed: Collection[Column], filters: Sequence[RuntimeFilter]
) -> Flow:
    build = context.builds.get(join.right)
    matching = Matching(oriented(join)) if build is None else build.matching
    join = matching.join if build is None else join
    outputs = [column for column in join.columns if column in needed]
    read = matching.left.intersection([*outputs, *columns_in(*expressions_of(join))])
    on_left, on_right = _split(matching, filters)
    if build is not None:
        context.nullable |= build.nullable
        left = context.plan(join.left, read, on_left)
    elif join.kind is JoinKind.MARK:
        # The keys depend on which columns may be NULL, so the left side comes first.
        left = context.plan(join.left, read, on_left)
        build = plan_build(context, matching, outputs, on_right)
    else:
        build = plan_build(context, matching, outputs, on_right)
        offer_lookup(context, build)
        left = context.plan(join.left, read, on_left + build.runtime_filters(context))
    for pipeline in left.pipelines:
        pipeline.waits_for.append(build.filled)
    return plan_probe(context, build, left, outputs)


def build_once(context: Context, join: AnyJoin) -> BuildSide:
    """The build side for a join that is planned many times. Its kind flags no right rows."""
    context.nullable.update(join.left.columns)
    return plan_build(context, Matching(join), join.columns, ())


def _split(
    matching: Matching, filters: Sequence[RuntimeFilter]
) -> tuple[list[RuntimeFilter], list[RuntimeFilter]]:
    """The filters for each side. A row can pair only with rows of the same key, so a filter on
    one side's key holds for the other's too."""
    spread, keyed = list(filters), set()
    for key in matching.keys:
        a, b = integer_source(key.left), integer_source(key.right)
        keyed.add(b)
        if a is not None and b is not None:
            spread += [RuntimeFilter(b, keys) for column, keys in filters if column == a]
            spread += [RuntimeFilter(a, keys) for column, keys in filters if column == b]
    on_right = [each for each in spread if each.column in matching.right]
    if matching.join.kind is JoinKind.SINGLE:
        on_right = []  # dropping a scalar subquery's rows could hide that it has too many
    elif matching.method is Method.ASOF:
        on_right = [each for each in on_right if each.column in keyed]  # or another row is nearest
    return [each for each in spread if each.column in matching.left], on_right
