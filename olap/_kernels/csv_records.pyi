from collections.abc import Sequence
from typing import Any, Self, final

import numpy as np
from numpy.typing import NDArray

RECORD: np.dtype[Any]

@final
class Syntax:
    def __init__(
        self, delimiter: bytes, quote: bytes, escape: bytes, comment: bytes, *, is_spaced: bool
    ) -> None: ...
    def whole_records(self, text: bytes) -> int: ...

@final
class Records:
    def __new__(cls, text: bytes, syntax: Syntax, most_rows: int, most_cells: int) -> Self: ...
    @property
    def rows(self) -> NDArray[Any]: ...
    def row_cells(self, row: int) -> list[bytes]: ...
    def is_all_quoted(self, rows: NDArray[np.int64], column: int) -> bool: ...
    def column(
        self,
        rows: NDArray[np.int64],
        column: int,
        plain_nulls: Sequence[bytes],
        quoted_nulls: Sequence[bytes],
    ) -> tuple[NDArray[np.bool_], NDArray[np.int32], NDArray[np.uint8]]: ...

def count_lines(text: bytes, start: int, stop: int) -> int: ...
