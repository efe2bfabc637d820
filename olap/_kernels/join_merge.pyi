from typing import final

from olap._kernels.join_partitions import Partition
from olap._kernels.join_probe import Search
from olap._kernels.join_table import JoinTable

@final
class SortMergeSearch(Search):
    def __init__(self, table: JoinTable) -> None: ...
    def distribute(self) -> None: ...
    def sort(self, part: int, parts: int) -> None: ...

@final
class PagedSearch(Search):
    def __init__(self, rows: Partition, page: JoinTable, search: Search) -> None: ...
