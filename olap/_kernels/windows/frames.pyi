from typing import final

from olap._kernels.windows.table import WindowTable

UNITS: tuple[str, ...]
EDGES: tuple[str, ...]
EXCLUSIONS: tuple[str, ...]

@final
class Framer:
    def __init__(
        self,
        table: WindowTable,
        unit: str,
        start: tuple[str, int, int],
        end: tuple[str, int, int],
        exclusion: str,
        key: tuple[int, bool],
    ) -> None: ...
