"""Plan hash joins.

The right side is a MetaPipeline of its own, which the probe waits for. A join that returns
unmatched right rows adds a pipeline that emits them after the probe.
"""

from collections.abc import Collection, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from olap._kernels import join_probe
from olap._kernels.join_probe import PairColumns, PairTest, TableRowScan
from olap._kernels.join_table import JoinBuild, JoinTable
from olap._kernels.rows import RowLayout
from olap.execution import packing
from olap.execution.flows import (
    RUNTIME_FILTERS,
    BuildKey,
    Context,
    Flow,
    RuntimeFilter,
    integer_source,
)
from olap.execution.pipelines import Feed, MetaPipeline, Pipeline, Sink, Stage, Supply, Task
from olap.functions import is_volatile
from olap.plan.expressions import (
    TRUE,
    Call,
    Column,
    Expression,
    columns_in,
    conjunction,
    conjuncts,
    substitute,
)
from olap.plan.nodes import Join, JoinKind
from olap.plan.printing import format_expression, format_node

_FEWEST_TASK_ROWS = 1 << 15  # fewer are linked sooner than another thread wakes
_MOST_TASK_ROWS = 1 << 20  # an interrupt takes effect between tasks
_FILTER_SHARE = 0.5  # keys for more of a scan's rows than this are not worth a filter

_PROBES: dict[JoinKind, type[join_probe.Probe]] = {
    JoinKind.INNER: join_probe.Probe,
    JoinKind.RIGHT: join_probe.Probe,
    JoinKind.LEFT: join_probe.OuterProbe,
    JoinKind.FULL: join_probe.OuterProbe,
    JoinKind.SINGLE: join_probe.SingleProbe,
    JoinKind.SEMI: join_probe.SemiProbe,
    JoinKind.ANTI: join_probe.AntiProbe,
    JoinKind.RIGHT_SEMI: join_probe.FlagProbe,
    JoinKind.RIGHT_ANTI: join_probe.FlagProbe,
}
_ONLY_RIGHT = {JoinKind.RIGHT_SEMI, JoinKind.RIGHT_ANTI}
_ONLY_LEFT = {JoinKind.SEMI, JoinKind.ANTI, JoinKind.MARK}
_PADS_LEFT = {JoinKind.RIGHT, JoinKind.FULL}
_PADS_RIGHT = {JoinKind.LEFT, JoinKind.FULL, JoinKind.SINGLE}
_DROPS_UNMATCHED_LEFT = {JoinKind.INNER, JoinKind.SEMI, JoinKind.RIGHT, *_ONLY_RIGHT}


class _Key(NamedTuple):
    left: Expression
    right: Expression
    nulls_match: bool


def plan_join(
    context: Context, join: Join, needed: Collection[Column], filters: Sequence[RuntimeFilter]
) -> Flow:
    return _JoinPlanner(context, join, needed).plan(filters)


class _JoinPlanner:
    def __init__(self, context: Context, join: Join, needed: Collection[Column]) -> None:
        self._context, self._join = context, join
        self._left, self._right = set(join.left.columns), set(join.right.columns)
        self._outputs = [column for column in join.columns if column in needed]
        self._keys: list[_Key] = []
        self._residual: list[Expression] = []
        for condition in join.conditions:
            self._add_condition(condition)
        # What is left of a mark's test once the keys are chosen. None is TRUE.
        self._test = None if join.mark is None or join.mark.test == TRUE else join.mark.test
        self._is_in_test = False
        self._scan_sizes: dict[int, list[float]] = {}  # for each key that filters scans

    def plan(self, filters: Sequence[RuntimeFilter]) -> Flow:
        context, join = self._context, self._join
        tests = [] if self._test is None else [self._test]
        read = {*self._outputs, *columns_in(*join.conditions, *tests)}
        filters = self._across_keys(filters)
        on_left = [each for each in filters if each.column in self._left]
        on_right = [each for each in filters if each.column in self._right]
        if join.kind is JoinKind.SINGLE:
            on_right = []  # dropping a scalar subquery's rows could hide that it has too many
        right = context.plan(join.right, read & self._right, on_right)
        if join.kind is JoinKind.MARK:
            # The keys depend on which columns may be NULL, so both sides come first.
            left = context.plan(join.left, read & self._left, on_left)
            self._choose_mark_keys()
            build = self._build(right)
        else:
            build = self._build(right)
            left = context.plan(join.left, read & self._left, on_left + self._own_filters(build))
        for pipeline in left.pipelines:
            pipeline.waits_for.append(build)
        return self._probe(left)

    def _add_condition(self, condition: Expression) -> None:
        key = self._as_key(condition)
        if key is None:
            self._residual.append(condition)
        else:
            self._keys.append(key)

    def _as_key(self, condition: Expression) -> _Key | None:
        match condition:
            case Call("=" | "is_not_distinct_from" as name, (a, b)) if not is_volatile(condition):
                for left, right in ((a, b), (b, a)):
                    reads_left, reads_right = set(columns_in(left)), set(columns_in(right))
                    if set() < reads_left <= self._left and set() < reads_right <= self._right:
                        return _Key(left, right, nulls_match=name != "=")
        return None

    def _choose_mark_keys(self) -> None:
        if self._test is None:
            return
        if not self._context.may_be_null(self._test):
            for condition in conjuncts(self._test):
                self._add_condition(condition)
            self._test = None
        elif not self._join.conditions and (key := self._as_key(self._test)) is not None:
            self._keys, self._test, self._is_in_test = [key], None, True

    def _across_keys(self, filters: Sequence[RuntimeFilter]) -> list[RuntimeFilter]:
        """A row can pair only with rows of the same key, so a filter on one side holds for both."""
        spread = list(filters)
        for key in self._keys:
            a, b = integer_source(key.left), integer_source(key.right)
            if a is not None and b is not None:
                spread += [RuntimeFilter(b, keys) for column, keys in filters if column == a]
                spread += [RuntimeFilter(a, keys) for column, keys in filters if column == b]
        return spread

    def _build(self, right: Flow) -> MetaPipeline:
        context, kind = self._context, self._join.kind
        keeps_unmatched = kind in _PADS_LEFT or kind in _ONLY_RIGHT
        key_fields = []
        # The field of the table's rows that holds each column.
        self._fields: dict[Column, int] = {}
        for number, key in enumerate(self._keys):
            has_nulls = context.may_be_null(key.right)
            key_fields.append((packing.as_key(key.right).type, has_nulls and key.nulls_match))
            loses_nulls = has_nulls and keeps_unmatched and not key.nulls_match
            if (
                isinstance(key.right, Column)
                and packing.is_own_key(key.right.type)
                and not loses_nulls
            ):
                self._fields[key.right] = number
        tests = [*self._residual, *([] if self._test is None else [self._test])]
        wanted = dict.fromkeys([*self._outputs, *columns_in(*tests)])
        payload = [c for c in wanted if c in self._right and c not in self._fields]
        self._fields |= {column: len(self._keys) + i for i, column in enumerate(payload)}

        layout = RowLayout(key_fields, context.row_fields(payload), context.budget)
        self._table = table = JoinTable(layout, context.budget, tracks_matches=keeps_unmatched)
        inputs = [packing.as_key(key.right) for key in self._keys]
        program, _, calls_library = context.compile(
            [*inputs, *map(packing.as_payload, payload)], right
        )
        finish = partial(_link, table, self._scan_sizes, kind not in _ONLY_LEFT or bool(tests))
        label = partial(_build_label, self._keys, payload)
        return right.into(Sink(label, lambda _: JoinBuild(table, program), finish, calls_library))

    def _own_filters(self, build: MetaPipeline) -> list[RuntimeFilter]:
        if (
            not self._context.allows(RUNTIME_FILTERS)
            or self._join.kind not in _DROPS_UNMATCHED_LEFT
        ):
            return []
        filters = []
        for number, key in enumerate(self._keys):
            column, values = integer_source(key.left), self._table.key_set(number)
            if column is not None and values is not None:
                keys = BuildKey(build, values, self._scan_sizes.setdefault(number, []))
                filters.append(RuntimeFilter(column, keys))
        return filters

    def _pair_columns(self, left: Flow, columns: Sequence[Column]) -> PairColumns:
        """`columns` are the left side's and then the right side's."""
        probe = [left.columns.index(column) for column in columns if column in self._left]
        return PairColumns(probe, [self._fields[c] for c in columns if c in self._right])

    def _pair_test(self, left: Flow, test: Expression | None) -> PairTest | None:
        if test is None:
            return None
        columns = sorted(columns_in(test), key=self._right.__contains__)
        held = [packing.stand_in(c) if c in self._right else c for c in columns]
        unpacked = {c: packing.unpack(h, c.type) for c, h in zip(columns, held, strict=True)}
        compiled = self._context.compiler.compile([substitute(test, unpacked)], held)
        return PairTest(self._pair_columns(left, columns), compiled.program)

    def _probe(self, left: Flow) -> Flow:
        context, join, table = self._context, self._join, self._table
        from_left = [column for column in self._outputs if column in self._left]
        from_right = [column for column in self._outputs if column in self._right]
        keys, _, calls_library = context.compile([packing.as_key(k.left) for k in self._keys], left)
        residual = conjunction(tuple(self._residual)) if self._residual else None
        pair = self._pair_columns(left, [] if join.kind in _ONLY_RIGHT else from_left + from_right)
        arguments = table, keys, self._pair_test(left, residual), pair
        label = partial(format_node, join)

        if join.mark is not None:
            if self._is_in_test or self._test is not None:
                context.nullable.add(join.mark.column)
            probe = join_probe.InProbe if self._is_in_test else join_probe.MarkProbe
            open_mark = partial(probe, *arguments, self._pair_test(left, self._test))
            return left.add(Stage(label, open_mark, calls_library), [*from_left, join.mark.column])

        open_probe = partial(_PROBES[join.kind], *arguments)
        held = [*from_left, *map(packing.stand_in, from_right)]
        if join.kind in _ONLY_RIGHT:
            probed = left.into(Sink(label, lambda _: open_probe(), calls_library=calls_library))
            flow = Flow([self._table_rows([], from_right, [probed])], held)
        else:
            flow = left.add(Stage(label, open_probe, calls_library), held)
        if join.kind in _PADS_LEFT:
            flow.pipelines.append(self._table_rows(from_left, from_right, flow.pipelines))
            context.nullable.update(self._left)
        if join.kind in _PADS_RIGHT:
            context.nullable.update(self._right)
        return context.restore(flow, from_left + from_right)

    def _table_rows(
        self, padded: list[Column], columns: list[Column], after: Sequence[MetaPipeline | Pipeline]
    ) -> Pipeline:
        matched = self._join.kind is JoinKind.RIGHT_SEMI
        types, fields = [c.type for c in padded], [self._fields[c] for c in columns]
        scan = partial(TableRowScan, self._table, types, fields, matched=matched)
        label = f"{'Matched' if matched else 'Unmatched'} rows of the join's table"
        return Pipeline(Feed(lambda: label, lambda _: Supply(scan, None)), waits_for=list(after))


def _build_label(keys: Sequence[_Key], payload: Sequence[Column]) -> str:
    on = ", ".join(format_expression(key.right) for key in keys) or "no key"
    return f"Build join table on {on} [{', '.join(column.name for column in payload)}]"


def _link(
    table: JoinTable, scan_sizes: dict[int, list[float]], needs_rows: bool, threads: int
) -> Iterator[list[Task]]:
    parts = max(1, min(threads, table.count // _FEWEST_TASK_ROWS), table.count // _MOST_TASK_ROWS)
    least_scan = table.count / _FILTER_SHARE
    table.allocate_key_sets(
        [key for key, sizes in scan_sizes.items() if any(size >= least_scan for size in sizes)]
    )
    yield [partial(table.fill_key_sets, part, parts) for part in range(parts)]
    if needs_rows or not table.is_dense:
        table.allocate_directory()
        yield [partial(table.link, part, parts) for part in range(parts)]
