"""Compute an expression over Arrow columns on the calling thread, for the readers of files."""

from collections.abc import Mapping

import pyarrow as pa

from olap._kernels.array_program import run_over
from olap._kernels.arrow_reader import Chunks
from olap._kernels.memory import Budget
from olap.execution.programs import Compiler
from olap.formats.arrow_types import arrow_type
from olap.formats.buffers import table_of
from olap.plan.expressions import Column, Expression

_VECTOR_SIZE = 4096
_NO_LIMIT = 1 << 62  # the caller's piece of a file sets the size


def compute(
    expression: Expression,
    values: Mapping[Column, pa.Array | pa.ChunkedArray],
    most_bytes: int = _NO_LIMIT,
) -> pa.Array:
    """The expression's value for each row of one or more columns."""
    budget, columns = Budget(most_bytes), list(values)
    table = table_of(list(values.values()), len(values[columns[0]]))
    compiler = Compiler(budget)
    program = compiler.compile([expression], columns).program
    compiler.repeat_constants(_VECTOR_SIZE)
    chunks = Chunks(table, [column.type for column in columns], budget)
    return run_over(
        program, chunks, len(columns), _VECTOR_SIZE, arrow_type(expression.type), budget
    )
