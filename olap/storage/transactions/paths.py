"""Where things lie in a database's folder.

Invariant: every path is made from ids and numbers, and none from a user's text.
"""

from typing import NamedTuple


class Paths(NamedTuple):
    root: str  # absolute, so that changing the working directory does no harm

    @property
    def parts(self) -> str:
        """A folder for each committed part that is not inline."""
        return f"{self.root}/parts"

    @property
    def staging(self) -> str:
        """A locked folder for each transaction that is writing parts."""
        return f"{self.root}/staging"

    @property
    def pins(self) -> str:
        """An empty file for the newest version, and for each older one that is being read."""
        return f"{self.root}/pins"

    @property
    def locks(self) -> str:
        """An empty file for the writer, and one for each table that is being merged."""
        return f"{self.root}/locks"
