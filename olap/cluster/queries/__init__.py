"""Queries on a cluster: `planner.py` cuts a plan into fragments, and `running.py` has them run."""

from olap.cluster.queries.running import Distributor

__all__ = ["Distributor"]
