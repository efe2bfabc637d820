"""What an OPTIMIZE TABLE asks of the merges."""

from typing import NamedTuple


class Optimization(NamedTuple):
    final: bool = False
    partition: str | None = None  # as in `PartEntry`; None for all
    deduplicate_by: tuple[int, ...] | None = None  # ids of columns, among them all of the keys
    cleanup: bool = False  # whether the rows that a ReplacingMergeTree marks as deleted go too
