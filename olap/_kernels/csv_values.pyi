from typing import Self, final

import numpy as np
from numpy.typing import NDArray

class Reader:
    def convert(
        self, data: NDArray[np.uint8], offsets: NDArray[np.int32]
    ) -> tuple[NDArray[np.uint8], NDArray[np.bool_], NDArray[np.bool_]]: ...

@final
class Booleans(Reader):
    def __init__(self, *, is_guess: bool) -> None: ...

class Numbers(Reader):
    def __init__(self, width: int, point: bytes, thousands: bytes, *, is_guess: bool) -> None: ...

@final
class Exact(Numbers):
    def within(self, low: int, high: int, scale: int) -> Self: ...

@final
class Floats(Numbers): ...

@final
class Times(Reader):
    def __init__(self, per_second: int, *, is_guess: bool) -> None: ...

class Dates(Reader):
    def __init__(self, order: str, *, is_guess: bool) -> None: ...

class Timestamps(Dates):
    def __init__(self, order: str, per_second: int, *, is_guess: bool) -> None: ...

@final
class Instants(Timestamps): ...
