"""The blocks of a subcolumn, which are made from those of its column when they are first read.

Nothing more is stored for them, so every part that was ever written has all its subcolumns.
"""

import struct
from collections.abc import Callable

from olap._kernels.block_subcolumns import field_block, presence_block, size_block
from olap._kernels.memory import Budget
from olap.plan.table import Aspect, Subcolumn
from olap.storage.parts.reader import Part
from olap.storage.schema import ColumnSchema

_KERNELS = {Aspect.VALUE: field_block, Aspect.SIZE: size_block, Aspect.PRESENCE: presence_block}
_NUMBERS = b"\0"  # the kind of a block's body
_ALL_TRUE = struct.pack("<BQQB", 0, 1, 1, 0)  # a packed sequence whose codes have no bits


def subcolumn_block(
    part: Part,
    column: ColumnSchema,
    subcolumn: Subcolumn,
    granule: int,
    load: Callable[[], bytes | memoryview],
    budget: Budget,
) -> bytes:
    """`load` gives the column's own block of the granule."""
    rows = min(part.granule_rows, part.rows - granule * part.granule_rows)
    if subcolumn.path or subcolumn.aspect is not Aspect.PRESENCE:
        return _KERNELS[subcolumn.aspect](load(), rows, column.type, subcolumn.path, budget)
    marks = part.marks(column.id)
    has_nulls = marks is not None and marks["nulls"][granule] > 0
    validity = bytes(load()[1 : 2 + (rows + 7) // 8]) if has_nulls else b"\0"
    return _NUMBERS + validity + _ALL_TRUE
