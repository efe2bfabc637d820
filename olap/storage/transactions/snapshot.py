"""One committed version of a database, and which removed parts older versions still need.

Invariant: a snapshot never changes, and what a commit left alone is the same object in the next
one. So identity tells the catalog what it need not write.
"""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import field
from typing import NamedTuple

from olap.records import record
from olap.storage.schema import Entry, PartEntry


class Counters(NamedTuple):
    """How far a table's writes have come. Merges move neither number."""

    next_block: int = 1
    deletes: int = 0


class Retired(NamedTuple):
    """A part that has left its table."""

    table: str
    entry: PartEntry  # with the last mask that it had
    removed: int  # the first version without it
    successor: str | None  # the part that it was merged into


@record
class Snapshot:
    version: int = 0
    entries: Mapping[str, Entry] = field(default_factory=dict)  # by lower-case name
    counters: Mapping[str, Counters] = field(default_factory=dict)  # by table id
    # The version that brought each part, whether it is in a table or retired.
    added: Mapping[str, int] = field(default_factory=dict)
    retired: Mapping[str, Retired] = field(default_factory=dict)
    # Short texts by which a node of a cluster knows what it has done. SQL does not see them.
    marks: Mapping[str, str] = field(default_factory=dict)

    def unneeded(self, pinned: Collection[int]) -> set[str]:
        """The retired parts that a transaction on any of these versions will never read.

        It reads the parts of its version and, to delete rows from one, all that it was merged into.
        """
        unneeded = set(self.retired)
        for part, retired in self.retired.items():
            if any(self.added[part] <= version < retired.removed for version in pinned):
                link: str | None = part
                while link is not None and link in unneeded:
                    unneeded.remove(link)
                    link = self.retired[link].successor
        return unneeded
