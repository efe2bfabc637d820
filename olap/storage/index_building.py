"""The indexes that a part gets as it is written."""

from typing import Protocol

import pyarrow as pa

from olap.storage.schema import TableSchema


class IndexBuilder(Protocol):
    """Sees each granule of one column, in order, and makes one of the part's sections."""

    @property
    def column(self) -> int: ...

    @property
    def section(self) -> str: ...

    def add(self, granule: pa.Array) -> None: ...

    def finish(self) -> bytes: ...


def index_builders(schema: TableSchema) -> list[IndexBuilder]:
    return []
