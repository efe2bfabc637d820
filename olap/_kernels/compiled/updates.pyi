from collections.abc import Iterable, Sequence
from typing import final

from olap._kernels.compiled.sites import Site

MOST_FEEDS: int

@final
class Updates:
    def __init__(self, site: Site, feeds: Iterable[int], inputs: Sequence[int]) -> None: ...
