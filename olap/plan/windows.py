"""The calls of a Window node, and their frames."""

from enum import StrEnum

from olap.plan.expressions import AggregateCall, Expression
from olap.records import record


class FrameUnit(StrEnum):
    ROWS = "ROWS"
    RANGE = "RANGE"
    GROUPS = "GROUPS"


class Edge(StrEnum):
    UNBOUNDED_PRECEDING = "UNBOUNDED PRECEDING"
    PRECEDING = "PRECEDING"
    CURRENT_ROW = "CURRENT ROW"
    FOLLOWING = "FOLLOWING"
    UNBOUNDED_FOLLOWING = "UNBOUNDED FOLLOWING"


class Exclusion(StrEnum):
    NO_OTHERS = "NO OTHERS"
    CURRENT_ROW = "CURRENT ROW"
    GROUP = "GROUP"
    TIES = "TIES"


@record
class FrameBound:
    """PRECEDING and FOLLOWING have a value, which may differ from row to row.

    With ROWS and GROUPS it is a BIGINT distance. With RANGE it is the order key's value at the
    bound, such as `key - 3`, and has the type of the window's one order key.
    """

    edge: Edge
    value: Expression | None = None


@record
class Frame:
    unit: FrameUnit = FrameUnit.RANGE
    start: FrameBound = FrameBound(Edge.UNBOUNDED_PRECEDING)
    end: FrameBound = FrameBound(Edge.CURRENT_ROW)
    exclusion: Exclusion = Exclusion.NO_OTHERS


@record
class WindowCall:
    function: AggregateCall  # an aggregate, or a function such as `rank` or `lag`
    frame: Frame = Frame()
    ignores_nulls: bool = False
