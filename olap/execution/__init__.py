"""Run a logical plan: cut it into pipelines of compiled operators, and schedule those."""

from olap._kernels.memory import Budget, release_memory
from olap.execution.execution import Execution
from olap.execution.flows import PHYSICAL_RULES
from olap.execution.programs import fold

__all__ = ["PHYSICAL_RULES", "Budget", "Execution", "fold", "release_memory"]
