"""Find the rows that a table's TTL has let go.

Invariant: one moment decides for all rows, and a row whose TTL is NULL never expires.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from olap.formats.buffers import integers_of
from olap.functions import bind_call
from olap.plan.expressions import FALSE, Coalesce, Column, Expression, Literal, columns_in
from olap.plan.nodes import Filter, Query, Scan
from olap.storage.merges.final import Rows
from olap.storage.merges.lineage import bitmap_of_rows
from olap.storage.merges.reading import Reader
from olap.storage.schema import PartEntry
from olap.storage.table import MergeTreeTable
from olap.storage.transactions.changes import deleted_rows
from olap.types import BOOLEAN, TIMESTAMP, TIMESTAMPTZ


@dataclass(frozen=True, slots=True)
class Expiry:
    reader: Reader
    ttl: Callable[[Sequence[Column]], Expression]  # over the visible columns
    now: int  # microseconds since the epoch

    def takes_all(self, source: PartEntry) -> bool:
        """Reads only as far as the first row that stays."""
        staying = self.reader.answers(source, lambda table: _row_ids(table, self._stays))
        return next(staying, None) is None

    def masked(self, source: PartEntry) -> PartEntry:
        """The part as if its expired rows had been deleted."""
        mask = deleted_rows(source)
        for answer in self.reader.answers(source, lambda table: _row_ids(table, self._goes)):
            for chunk in answer.column(0).chunks:
                mask |= bitmap_of_rows(integers_of(chunk))
            mask.run_optimize()
        if len(mask) == source.deleted_count:
            return source
        return replace(source, deleted=mask.serialize(), deleted_count=len(mask))

    def survivors(self, rows: Rows) -> Rows:
        stays = self._stays(rows.visible(self.reader.table.entry.schema))
        return Rows(Filter(rows.plan, (stays,)), rows.columns)

    def _goes(self, visible: Sequence[Column]) -> Expression:
        ttl = self.ttl(visible)
        now = Literal(self.now, TIMESTAMPTZ if ttl.type == TIMESTAMPTZ else TIMESTAMP)
        return bind_call("<=", [ttl, now])

    def _stays(self, visible: Sequence[Column]) -> Expression:
        return bind_call("not", [Coalesce((self._goes(visible), FALSE), BOOLEAN)])


def _row_ids(table: MergeTreeTable, test: Callable[[Sequence[Column]], Expression]) -> Query:
    """The table has one part, so the ids are its row numbers."""
    columns = [Column(*field) for field in table.fields]
    condition = test(columns[: sum(each.computed is None for each in table.stored_columns)])
    read = (*columns_in(condition), columns[-1])
    scan = Scan(table, read, {column: columns.index(column) for column in read})
    return Query(Filter(scan, (condition,)), read[-1:], ("row",))
