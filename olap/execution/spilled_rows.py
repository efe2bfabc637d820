"""The form in which a streaming operator's batches wait on disk. It is made only when they must."""

from collections.abc import Sequence
from typing import NamedTuple

from olap._kernels.memory import Budget
from olap._kernels.program import Program
from olap._kernels.rows import RowLayout
from olap.execution import packing
from olap.execution.programs import Compiler
from olap.plan.expressions import Column, Expression
from olap.types import Type


class RowFormat(NamedTuple):
    layout: RowLayout
    packer: Program  # from a batch to the layout's payload
    unpacker: Program  # from all of the layout's fields to that batch


def row_format(
    keys: Sequence[tuple[Type, bool]],
    values: Sequence[Expression],
    budget: Budget,
    vector_size: int,
) -> RowFormat:
    """For batches that have the keys, as a RowLayout takes them, and then the values."""
    key_columns = [Column("key", type_) for type_, _ in keys]
    columns = [each if isinstance(each, Column) else Column("value", each.type) for each in values]
    held = {column: packing.stand_in(column) for column in columns}
    unpacked = [packing.unpack(held[column], column.type) for column in columns]
    # A compiler of its own, since other threads are reading the query's constants.
    compiler = Compiler(budget)
    packer = compiler.compile([*map(packing.as_payload, held)], [*key_columns, *columns])
    unpacker = compiler.compile([*key_columns, *unpacked], [*key_columns, *held.values()])
    compiler.repeat_constants(vector_size)
    layout = RowLayout(keys, [(each.type, True) for each in held.values()], budget)
    return RowFormat(layout, packer.program, unpacker.program)
