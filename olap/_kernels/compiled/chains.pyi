from collections.abc import Sequence
from typing import final

from olap._kernels.compiled.sites import Site
from olap._kernels.program import Step
from olap.types import Type

@final
class Postponed(Step): ...

@final
class Chain(Step):
    def __init__(
        self,
        site: Site,
        steps: dict[int, Step],
        inputs: Sequence[int],
        constants: list[Step],
        outputs: dict[int, Type],
    ) -> None: ...
