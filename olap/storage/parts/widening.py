"""Give a part a column that has one value in all rows, without reading or writing the others.

The new part shares the old one's files. One more file has its index, and the column: a block that
serves for every full granule, and another for the last.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from olap.storage.indexes.building import index_builders
from olap.storage.parts.blocks import MARK, checksum
from olap.storage.parts.files import PartFiles, Staging
from olap.storage.parts.index import ColumnIndex, PartIndex, Section
from olap.storage.parts.reader import Part
from olap.storage.parts.writer import Stripe
from olap.storage.schema import PartData, TableSchema


def widened(
    part: Part,
    twin: PartData,
    schema: TableSchema,
    column_id: int,
    encode: Callable[[int], Stripe],
    files: PartFiles,
    staging: Staging,
) -> PartData:
    """`twin` has links to the part's files. `encode(n)` gives the block for `n` rows."""
    name, data = f"part{len(twin.files)}", bytearray()
    marks = np.empty(part.granule_count, MARK)
    last_rows = (part.rows - 1) % part.granule_rows + 1
    for first, rows in ((0, min(part.rows, part.granule_rows)), (-1, last_rows)):
        (block,), sketch = encode(rows)
        marks[first:] = (len(data), len(block.stored), *block[1:])
        data += block.stored
    sections = {}
    # Those that merges leave would not be true of the new part.
    for builder in index_builders(schema):
        if (stored := part.section(builder.section, files)) is not None:
            sections[builder.section] = Section(len(data), len(stored), checksum(stored))
            data += stored
    columns = {**part.columns, column_id: ColumnIndex(name, marks, sketch)}
    index = PartIndex(part.granule_rows, columns, sections).to_bytes()
    file = staging.create(twin.id, name)
    file.append(bytes(data + index))
    file.finish()
    return replace(
        twin,
        size=twin.size + len(data) + len(index),
        files=(*twin.files, name),
        index_offset=len(data),
        index_size=len(index),
        index_checksum=f"{checksum(index):016x}",
    )
