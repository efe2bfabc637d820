"""Turns a logical plan into a cheaper one with the same answer."""

from olap.optimizer.rules import RULE_NAMES, optimize

__all__ = ["RULE_NAMES", "optimize"]
