from collections.abc import Callable
from typing import final

from olap.types import Physical

MOST_LANES: int

@final
class Site:
    next_review: int
    @property
    def waiting_rows(self) -> int: ...
    @property
    def compiled_rows(self) -> int: ...
    @property
    def declined_rows(self) -> int: ...
    def __init__(
        self,
        width: int,
        review: Callable[[Site, tuple[tuple[Physical, bool], ...]], None],
        next_review: int,
    ) -> None: ...
    def install(self, owner: object, address: int, nullable: bytes, parameters: bytes) -> None: ...
