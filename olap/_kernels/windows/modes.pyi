from typing import final

from olap._kernels.windows.evaluation import Evaluator

@final
class Mode(Evaluator): ...
