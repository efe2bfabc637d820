"""Write the live rows of several parts as one part.

Invariant: rows with equal keys come in the order of their parts, and so of their insertion. Only
some granules of each source are in memory, and the compressed order of at most `_MOST_TRACED` rows.
"""

from collections.abc import Callable, Iterator, Sequence
from enum import StrEnum
from functools import partial
from itertools import pairwise

import numpy as np
import pyarrow as pa

from olap._kernels.merging import KeyMerge, interleave
from olap.errors import InternalError
from olap.formats.arrow_types import arrow_type
from olap.formats.buffers import table_of
from olap.storage.merges import lineage
from olap.storage.merges.lineage import Lineage, RowOrder
from olap.storage.merges.reading import Cursor, Reader
from olap.storage.merges.streams import Stream
from olap.storage.parts.files import Staging
from olap.storage.parts.writer import PartWriter
from olap.storage.schema import PartData, PartEntry

# Only OPTIMIZE FINAL merges more rows. It then keeps no order, and so leaves no lineage.
_MOST_TRACED = 1 << 26
_STEP_GRANULES = 4  # the output moves so many at a time
_STEP_SHARE = 64  # of the memory limit, where that is less
_LEAST_STEP, _GREATEST_STEP = 1 << 6, 1 << 16  # rows


class Algorithm(StrEnum):
    CONCATENATION = "concatenation"  # no key, or parts that do not overlap
    HORIZONTAL = "horizontal"  # all columns together
    VERTICAL = "vertical"  # the keys first, and then one column at a time


class PartMerge:
    """One merge, of sources that each have a live row."""

    def __init__(
        self, reader: Reader, sources: Sequence[PartEntry], staging: Staging, threads: int
    ) -> None:
        table = reader.table
        self._reader, self._sources, self._schema = reader, sources, table.entry.schema
        self._parts = [table.cache.open(source.data, table.files) for source in sources]
        self._rows = sum(source.data.rows - source.deleted_count for source in sources)
        self._all = range(len(self._schema.columns))
        ids = [column.id for column in self._schema.columns]
        self._keys = [ids.index(id_) for id_ in dict.fromkeys(self._schema.order_by)]
        granule_rows = min(part.granule_rows for part in self._parts)
        self._is_tiny = sum(part.rows for part in self._parts) <= granule_rows
        affordable = reader.budget.limit // _STEP_SHARE // max(map(reader.granule_bytes, sources))
        step = min(max(affordable, 1), _STEP_GRANULES) * granule_rows
        self._step = min(max(step, _LEAST_STEP), _GREATEST_STEP)
        self._new_writer = partial(
            PartWriter, self._schema, staging, reader.budget, threads, self._row_bytes()
        )

    @property
    def algorithm(self) -> Algorithm:
        if self._disjoint_order() is not None:
            return Algorithm.CONCATENATION
        setting = self._schema.setting
        is_vertical = (
            setting("enable_vertical_merge_algorithm")
            and setting("vertical_merge_algorithm_min_rows_to_activate") <= self._rows
            and self._rows <= _MOST_TRACED
            and len(self._all) - len(self._keys)
            >= setting("vertical_merge_algorithm_min_columns_to_activate")
        )
        return Algorithm.VERTICAL if is_vertical else Algorithm.HORIZONTAL

    def keeping_rows(self, sections: dict[str, bytes]) -> PartData:
        """The part, with its lineage."""
        writer, order = self._new_writer(), RowOrder()
        disjoint = self._disjoint_order()
        if disjoint is not None and self._is_tiny:
            writer.append(self._reader.at_once(disjoint, self._all))
        elif disjoint is not None:
            for source in disjoint:
                for table in self._reader.columns(source, self._all):
                    writer.append(table)
        elif self.algorithm is Algorithm.VERTICAL:
            self._write_vertically(writer, order)
        else:
            for piece, table in self._merged(self._all):
                writer.append(table)
                if self._rows <= _MOST_TRACED:
                    order.append(piece)
        if disjoint or order.pieces:
            traced = Lineage.of(disjoint or self._sources, order)
            sections = {**sections, lineage.SECTION: traced.to_bytes()}
        part = _finished(writer, sections)
        if part.rows != self._rows:
            raise InternalError(f"a merge of {self._rows} rows wrote {part.rows}")
        return part

    def changing_rows(
        self, change: Callable[[Stream], Stream], sections: dict[str, bytes]
    ) -> PartData | None:
        """The part with what `change` makes of the merged rows, if that is anything."""
        writer = None
        for table in change(table for _, table in self._merged(self._all)):
            writer = writer or self._new_writer()
            writer.append(table)
        return None if writer is None else _finished(writer, sections)

    def _row_bytes(self) -> float:
        """What the sources' granules imply. A writer's first rows are too few to tell."""
        most_bytes = self._schema.setting("index_granularity_bytes")
        # Weighted, so that one tiny part of long rows does not shrink every granule of a large one.
        granules = sum(part.rows / part.granule_rows for part in self._parts)
        mean_rows = round(sum(part.rows for part in self._parts) / granules)
        return most_bytes / (mean_rows + 0.5)

    def _disjoint_order(self) -> Sequence[PartEntry] | None:
        """The sources in an order in which their rows are sorted as they are, if marks show one."""
        if not self._keys or len(self._sources) == 1:
            return self._sources
        summaries = [part.summary(self._schema.order_by[0]) for part in self._parts]
        ranked = sorted(zip(summaries, self._sources, strict=True), key=lambda pair: pair[0].low)
        # Ranks are rough, so only a strictly higher one proves a higher value.
        if any(a.has_nulls or a.high >= b.low for (a, _), (b, _) in pairwise(ranked)):
            return None
        return [source for _, source in ranked]

    def _write_vertically(self, writer: PartWriter, order: RowOrder) -> None:
        columns = self._schema.columns
        for piece, keys in self._merged(self._keys):
            writer.append(keys, [columns[place].id for place in self._keys])
            order.append(piece)
        writer.end_columns(self._schema.order_by)
        for place in self._all:
            if place not in self._keys:
                cursors = self._cursors([place])
                for piece in order:
                    writer.append(self._moved(cursors, piece, [place]), [columns[place].id])
                writer.end_columns([columns[place].id])

    def _merged(self, places: Sequence[int]) -> Iterator[tuple[bytes, pa.Table]]:
        """Some columns, the keys among them, in the merged order: with each row's source."""
        cursors = self._cursors(places)
        key_places = [places.index(key) for key in self._keys]
        key_types = [self._schema.columns[key].type for key in self._keys]
        streams = [cursor.ahead(key_places) for cursor in cursors]
        merge = KeyMerge(streams, key_types, self._reader.budget)
        while piece := merge.next_order(self._step):
            yield piece, self._moved(cursors, piece, places)

    def _cursors(self, places: Sequence[int]) -> list[Cursor]:
        return [Cursor(self._reader.columns(source, places)) for source in self._sources]

    def _moved(self, cursors: list[Cursor], order: bytes, places: Sequence[int]) -> pa.Table:
        counts = np.bincount(np.frombuffer(order, np.uint8), minlength=len(cursors)).tolist()
        taken = [t for cursor, n in zip(cursors, counts, strict=True) for t in cursor.take(n)]
        types = [self._schema.columns[place].type for place in places]
        arrays = interleave(taken, order, types, [*map(arrow_type, types)], self._reader.budget)
        return table_of(arrays, len(order))


def _finished(writer: PartWriter, sections: dict[str, bytes]) -> PartData:
    for name, data in sections.items():
        writer.add_section(name, data)
    return writer.finish()
