from typing import Self, final

from olap._kernels.memory import Budget

@final
class Reservation:
    def __new__(cls, budget: Budget) -> Self: ...
    def grow(self, size: int) -> None: ...
