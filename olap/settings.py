"""The settings of a database: what `config=` and `SET` may change."""

from enum import StrEnum

from olap.records import record


class JoinAlgorithm(StrEnum):
    """For the joins that have an equality."""

    AUTO = "auto"
    HASH = "hash"
    SORT_MERGE = "sort_merge"


class JitMode(StrEnum):
    """What is compiled to native code, if the extra `jit` is installed."""

    AUTO = "auto"  # what is expected to repay it, while the query goes on
    OFF = "off"
    ALWAYS = "always"  # all that can be, and the query waits


@record
class Settings:
    threads: int
    memory_limit: int  # bytes
    temp_directory: str = ""
    vector_size: int = 2048  # rows; a few 8-byte vectors of this size fit the L1 and L2 caches
    disabled_optimizers: frozenset[str] = frozenset()
    join_algorithm: JoinAlgorithm = JoinAlgorithm.AUTO
    jit: JitMode = JitMode.AUTO
