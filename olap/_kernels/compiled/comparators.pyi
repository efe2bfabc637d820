from typing import final

from olap._kernels.compiled.sites import Site
from olap._kernels.memory import Budget

@final
class Comparator:
    def __init__(self, site: Site, width: int, budget: Budget) -> None: ...
