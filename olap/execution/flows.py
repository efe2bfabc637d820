"""What the physical planner works with: open pipelines, and the columns that flow through them."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, NamedTuple, Protocol

from olap._kernels.cutoff import Cutoff
from olap._kernels.key_set import KeySet
from olap._kernels.memory import Budget
from olap._kernels.part_scan import KeptBlocks
from olap._kernels.spill import SpillFile
from olap._kernels.streaming import Compute
from olap.execution import packing
from olap.execution.pipelines import Feed, Label, MetaPipeline, Pipeline, Sink, Stage
from olap.execution.programs import Compiled, Compiler
from olap.functions import may_be_null
from olap.jit import USES
from olap.plan.expressions import Cast, Column, Expression
from olap.plan.nodes import Filter, Plan, Project, Scan
from olap.plan.table import Table
from olap.settings import Settings
from olap.types import INTEGER_RANGES, Type

if TYPE_CHECKING:
    from olap.execution.joins.building import BuildSide

# The physical planner's own choices, by the names under which they can be switched off.
_CHOICES = RUNTIME_FILTERS, INDEX_JOIN, READ_IN_ORDER, AGGREGATE_IN_ORDER = (
    "runtime_filters",
    "index_join",
    "read_in_order",
    "aggregate_in_order",
)
PHYSICAL_RULES = (*_CHOICES, *USES)


@dataclass
class Flow:
    """Pipelines that have no sink yet. Their batches all have `columns`, in that order."""

    pipelines: list[Pipeline]
    columns: list[Column]

    @staticmethod
    def of(feed: Feed, columns: Iterable[Column], waits_for: Iterable[MetaPipeline] = ()) -> Flow:
        return Flow([Pipeline(feed, waits_for=list(waits_for))], list(columns))

    def add(self, stage: Stage, columns: Iterable[Column]) -> Flow:
        for pipeline in self.pipelines:
            pipeline.stages.append(stage)
        self.columns = list(columns)
        return self

    def into(self, sink: Sink) -> MetaPipeline:
        return MetaPipeline(self.pipelines, sink)


@dataclass(eq=False)
class BuildKey:
    """An integer key of a join's build side. Probe rows without one of its values are of no use."""

    build: MetaPipeline
    values: KeySet
    scan_sizes: list[float]  # the rows of each table that it is offered to


class RuntimeFilter(NamedTuple):
    """Leave to drop rows whose `column` is not among the keys of a join above."""

    column: Column
    keys: BuildKey


def carry(
    filters: Iterable[RuntimeFilter], sources: Mapping[Column, Expression]
) -> list[RuntimeFilter]:
    """The filters for a node's input, given how it computes its outputs."""
    found = [(integer_source(sources[c]), keys) for c, keys in filters if c in sources]
    return [RuntimeFilter(column, keys) for column, keys in found if column is not None]


def integer_source(expression: Expression) -> Column | None:
    """The column that has the same values as the expression, if any."""
    while isinstance(expression, Cast) and _widens(expression.argument.type, expression.type):
        expression = expression.argument
    return expression if isinstance(expression, Column) else None


def _widens(source: Type, target: Type) -> bool:
    if not (source.is_integer and target.is_integer):
        return False
    (low, high), (least, most) = INTEGER_RANGES[source.kind], INTEGER_RANGES[target.kind]
    return least <= low and high <= most


class SharedRows(Protocol):
    """What a SharedScan reads."""

    @property
    def filled(self) -> MetaPipeline: ...

    def read(
        self, context: Context, sources: dict[Column, Column], filters: Sequence[RuntimeFilter]
    ) -> Flow:
        """A flow with a column for each of `sources`, which are the definition's."""
        ...


class BestFirst(NamedTuple):
    """A scan's rows go to a top-N, of all or of each partition, whose first key is `column`."""

    column: Column
    cutoff: Cutoff
    stops_early: bool = True


class ByRanges(NamedTuple):
    """A scan must put all rows with one value of `column` in one morsel."""

    column: Column


class Lookup(NamedTuple):
    """A scan's rows go to an index join on `columns`. Once that is built, it knows what to read."""

    columns: list[Column]
    narrow: Callable[[], Table]


def scan_below(node: Plan, expression: Expression) -> tuple[Scan, Column] | None:
    """The scan and the column of it that an expression over `node` is, if only filters and
    projections lie between."""
    while isinstance(expression, Column):
        if isinstance(node, Scan):
            return node, expression
        if not isinstance(node, Filter | Project):
            break
        if isinstance(node, Project):
            expression = node.outputs[expression]
        node = node.child
    return None


@dataclass
class Context:
    """What the planning of one query shares."""

    settings: Settings
    budget: Budget
    kept_blocks: KeptBlocks
    compiler: Compiler
    planner: Callable[[Context, Plan, Collection[Column], Sequence[RuntimeFilter]], Flow]
    # The columns that may be NULL in the flows planned so far. An outer join adds to it.
    nullable: set[Column] = field(default_factory=set)
    # What the operators planned so far ask of scans that are yet to be planned.
    scan_orders: dict[Scan, BestFirst | ByRanges] = field(default_factory=dict)
    lookups: dict[Scan, Lookup] = field(default_factory=dict)
    # The tables that outlast a recursion's rounds, by the right side of their join.
    builds: dict[Plan, BuildSide] = field(default_factory=dict)
    # By the key of each With and Recursion around the node in hand.
    shared: dict[Column, SharedRows] = field(default_factory=dict)

    def plan(
        self, node: Plan, needed: Collection[Column], filters: Sequence[RuntimeFilter]
    ) -> Flow:
        """A flow of the node's rows that has at least the `needed` columns."""
        return self.planner(self, node, needed, filters)

    def fork(self, compiler: Compiler) -> Context:
        """A context that knows what this one does, and from now on learns apart from it."""
        return Context(
            self.settings,
            self.budget,
            self.kept_blocks,
            compiler,
            self.planner,
            set(self.nullable),
            builds=dict(self.builds),
            shared=dict(self.shared),
        )

    def spill_file(self, owner: str) -> SpillFile:
        """`owner` is the operator as a sentence begins with it, such as "a sort"."""
        return SpillFile(self.budget, self.settings.temp_directory, owner)

    def allows(self, rule: str) -> bool:
        return rule not in self.settings.disabled_optimizers

    def may_be_null(self, expression: Expression) -> bool:
        return may_be_null(expression, self.nullable.__contains__)

    def define(self, outputs: Mapping[Column, Expression]) -> None:
        """Note which of these new columns may be NULL."""
        self.nullable.update([c for c, source in outputs.items() if self.may_be_null(source)])

    def compile(self, expressions: Iterable[Expression], flow: Flow) -> Compiled:
        return self.compiler.compile(list(expressions), flow.columns)

    def compute(self, flow: Flow, outputs: Mapping[Column, Expression], label: Label) -> Flow:
        """The flow with exactly these columns."""
        if list(outputs.values()) == flow.columns:
            flow.columns = list(outputs)
            return flow
        program, _, calls_library = self.compile(outputs.values(), flow)
        return flow.add(Stage(label, partial(Compute, program), calls_library), outputs)

    def keep(self, flow: Flow, columns: Iterable[Column]) -> Flow:
        return self.compute(flow, {column: column for column in columns}, lambda: "Project")

    def restore(self, flow: Flow, columns: Sequence[Column]) -> Flow:
        """Unpack a flow whose columns stand in for `columns`, one for one."""
        pairs = zip(columns, flow.columns, strict=True)
        outputs = {column: packing.unpack(held, column.type) for column, held in pairs}
        return self.compute(flow, outputs, lambda: "Unpack nested values")

    def row_fields(self, columns: Iterable[Column]) -> list[tuple[Type, bool]]:
        """How a row holds these columns as its payload."""
        return [(packing.stand_in(each).type, each in self.nullable) for each in columns]
