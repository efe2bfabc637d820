"""What a stored table and a cluster's table share: a definition in a catalog."""

from functools import cached_property

from olap.storage.schema import ColumnSchema, TableEntry


class DeclaredTable:
    entry: TableEntry
    shows_hidden: bool = False

    @property
    def name(self) -> str:
        return self.entry.name

    @cached_property
    def stored_columns(self) -> tuple[ColumnSchema, ...]:
        """The column behind each of `fields`, but for `_row_id` and the subcolumns."""
        columns = self.entry.schema.columns
        return columns if self.shows_hidden else tuple([c for c in columns if c.computed is None])
