from collections.abc import Sequence
from typing import final

from olap._kernels.join_table import JoinTable
from olap._kernels.pipeline import Operator, Source
from olap._kernels.program import Program
from olap.types import Type

@final
class PairColumns:
    def __init__(self, probe: Sequence[int], build: Sequence[int]) -> None: ...

@final
class PairTest:
    def __init__(self, columns: PairColumns, program: Program) -> None: ...

class Search: ...

class Probe(Operator):
    def __init__(
        self,
        table: JoinTable,
        search: Search | None,
        keys: Program,
        residual: PairTest | None,
        outputs: PairColumns,
    ) -> None: ...

@final
class OuterProbe(Probe): ...

@final
class SingleProbe(Probe): ...

class ExistenceProbe(Probe): ...

@final
class SemiProbe(ExistenceProbe): ...

@final
class AntiProbe(ExistenceProbe): ...

class MarkProbe(ExistenceProbe):
    def __init__(
        self,
        table: JoinTable,
        search: Search | None,
        keys: Program,
        residual: PairTest | None,
        outputs: PairColumns,
        test: PairTest | None = None,
    ) -> None: ...

@final
class InProbe(MarkProbe): ...

@final
class FlagProbe(Probe): ...

@final
class TableRowScan(Source):
    def __init__(
        self, table: JoinTable, null_types: Sequence[Type], fields: Sequence[int], *, matched: bool
    ) -> None: ...
