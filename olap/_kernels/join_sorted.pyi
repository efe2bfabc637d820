from collections.abc import Sequence
from typing import final

from olap._kernels.join_probe import Search
from olap._kernels.join_table import JoinTable

class MergeSearch(Search):
    def __init__(
        self, table: JoinTable, inequalities: Sequence[tuple[int, bool, bool]]
    ) -> None: ...
    def prepare(self) -> None: ...

@final
class IESearch(MergeSearch): ...

@final
class AsofSearch(MergeSearch): ...
