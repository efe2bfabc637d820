"""A call of a table function: its constants, and what it may ask of the layers above."""

from collections.abc import Callable, Mapping, Sequence
from typing import TypeAlias

import pyarrow as pa

from olap.formats.file_systems import FileAccess
from olap.plan.expressions import Column, Expression, Literal
from olap.plan.table import Table
from olap.records import record
from olap.types import Type

# An expression's value for each row of some columns. Any thread may call it.
Compute: TypeAlias = Callable[[Expression, Mapping[Column, pa.Array | pa.ChunkedArray]], pa.Array]


@record
class TableCall:
    name: str
    arguments: Sequence[Literal]
    options: Mapping[str, Literal]
    parse_type: Callable[[str], Type]  # for the options that name SQL types
    as_array: Callable[[Expression], pa.Array]  # of the one value of a constant
    compute: Compute
    access: FileAccess
    piece_size: int  # the most bytes of a file that one thread should hold
    # The connection's table of this one's name. If it has none, it gets this one.
    publish: Callable[[Table], Table]
