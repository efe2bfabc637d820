"""Plan INTERPOLATE: a row that WITH FILL added computes some columns from the row before it.

An original row and the added ones after it are a run. Each run is folded as one list.
"""

from collections.abc import Mapping, Sequence

from olap import functions, types
from olap.binder.filling import Filled, missing_value
from olap.functions.aggregates import Modifiers
from olap.functions.resolution import call
from olap.plan.expressions import (
    AggregateCall,
    Case,
    Column,
    Expression,
    Literal,
    SortKey,
    substitute,
)
from olap.plan.nodes import Aggregate, Project, Unnest, Window
from olap.plan.windows import Frame, FrameUnit, WindowCall


def interpolate(
    filled: Filled, order: Sequence[SortKey], formulas: Mapping[Column, Expression]
) -> Filled:
    """`order` reads the columns of `filled`, and `formulas` those that they stand for."""
    rows, columns, is_added = filled
    counted = functions.bind_aggregate("count", [], filter=call("not", is_added))
    numbered = functions.bind_window("row_number", [], Modifiers())
    run, place = Column("run", counted.type), Column("place", numbered.type)
    calls = {run: WindowCall(counted, Frame(FrameUnit.ROWS)), place: WindowCall(numbered)}

    def packed(values: Sequence[Expression]) -> Expression:
        return functions.bind_struct([f"c{at}" for at in range(len(values))], values)

    def unpacked(row: Expression) -> list[Expression]:
        return [functions.bind_field(row, name) for name, _ in row.type.fields]

    def following(parameters: Sequence[Expression]) -> Expression:
        before = dict(zip(columns, unpacked(parameters[0]), strict=False))
        *own, added = unpacked(parameters[1])
        computed = [
            substitute(formulas[column], before) if column in formulas else value
            for column, value in zip(columns, own, strict=True)
        ]
        return Case(((added, packed([*computed, added])),), parameters[1], parameters[1].type)

    row = packed([*columns.values(), is_added])
    lists: dict[Column, AggregateCall] = {}
    gathered = functions.aggregate_expression(
        "list",
        [row],
        Modifiers(order_by=(SortKey(place),)),
        lambda bound: _placed(bound, lists),
    )
    runs = Aggregate(Window(rows, (), tuple(order), calls), {run.fresh(): run}, lists)
    start = packed([*map(missing_value, columns), Literal(True, types.BOOLEAN)])
    folded = functions.bind_higher_order("list_accumulate", [gathered, start], 2, following)
    element = Column("row", row.type)
    outputs = {column: column.fresh() for column in columns}
    added = is_added.fresh()
    values = dict(zip((*outputs.values(), added), unpacked(element), strict=True))
    return Filled(Project(Unnest(runs, {element: folded}), values), outputs, added)


def _placed(bound: AggregateCall, calls: dict[Column, AggregateCall]) -> Column:
    column = Column("rows", bound.type)
    calls[column] = bound
    return column
