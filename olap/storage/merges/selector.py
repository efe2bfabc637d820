"""Choose the parts of a partition to merge next, from their sizes alone.

Every part costs each query a little, and every merge writes its rows again. Merging eagerly keeps
parts few but rewrites a large part for each small one that arrives; merging lazily does the
reverse. So a merge must be balanced: its result is several times the size of its largest source.
Each rewrite then multiplies the size of a row's part, and a row is rewritten a logarithmic number
of times, while each size has only a few parts waiting. Of the balanced merges, the one that
removes parts most cheaply goes first, which is one of many small parts.

Invariant: the chosen parts are adjacent, so that rows with equal keys stay in order of insertion.
"""

from functools import lru_cache

MOST_SOURCES = 64  # a sorted merge holds some rows of each
CROWDED = 32  # with more parts than this, fewer parts are worth more rewriting

_GROWTH = 8
_CROWDED_GROWTH = 2
# Below this, opening a part costs more than its rows do, so all such parts count as equal.
_LEAST_SIZE = 32 << 10
_SMALL_SIZE = 128 << 10  # a merge of such parts takes as long as a few commits
# A query gains next to nothing from merging parts of this size, such as a bulk load leaves.
_LARGE_SIZE = 16 << 20


# Every commit asks about every partition of its table, and has changed few of them.
@lru_cache(maxsize=4096)
def select_merge(sizes: tuple[int, ...], limit: int) -> slice | None:
    """The best merge whose sizes add up to at most `limit`, if any is worth its cost."""
    is_crowded = len(sizes) > CROWDED
    growth = _CROWDED_GROWTH if is_crowded else _GROWTH
    best, least_cost = None, float("inf")
    for start in range(len(sizes)):
        total = largest = 0
        for stop in range(start + 1, min(start + MOST_SOURCES, len(sizes)) + 1):
            size = max(sizes[stop - 1], _LEAST_SIZE)
            total, largest = total + size, max(largest, size)
            if total > limit or (size >= _LARGE_SIZE and not is_crowded):
                break
            if total >= growth * largest and (cost := total / (stop - start - 1)) < least_cost:
                best, least_cost = slice(start, stop), cost
    return best


def small_tail(sizes: tuple[int, ...]) -> int:
    """Where the run of small parts at the end starts.

    These are merged apart from the rest, so that they need not wait for a long merge to end.
    """
    start = len(sizes)
    while start and sizes[start - 1] < _SMALL_SIZE:
        start -= 1
    return start


def select_all(sizes: tuple[int, ...], limit: float) -> list[slice]:
    """Cut all the parts into merges of at most `limit`, balanced or not. Some may be one part."""
    merges, start, total = [], 0, 0
    for at, size in enumerate(sizes):
        if at > start and (total + size > limit or at - start == MOST_SOURCES):
            merges.append(slice(start, at))
            start, total = at, 0
        total += size
    return [*merges, slice(start, len(sizes))] if sizes else []
