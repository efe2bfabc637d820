"""Which parts are merged, from their sizes alone."""

import math
import random

import pytest

from olap.storage.merges.selector import CROWDED, MOST_SOURCES, select_all, select_merge, small_tail

KB, MB, GB = 1 << 10, 1 << 20, 1 << 30


def test_a_few_parts_are_left_alone():
    assert select_merge((), GB) is None
    assert select_merge((MB,) * 7, GB) is None


def test_many_small_parts_go_before_larger_ones():
    sizes = (4 * MB,) * 8 + (KB,) * 10
    assert select_merge(sizes, GB) == slice(8, 18)


def test_a_large_part_is_not_rewritten_for_small_ones():
    assert select_merge((10 * MB, *[KB] * 7), GB) is None
    assert select_merge((10 * MB, *[KB] * 8), GB) == slice(1, 9)


def test_a_bulk_load_of_large_parts_starts_no_merge():
    assert select_merge((50 * MB,) * CROWDED, 100 * GB) is None
    assert select_merge((50 * MB,) * (CROWDED + 1), 100 * GB) is not None


def test_a_merge_stays_within_the_limit():
    assert select_merge((MB,) * 20, 9 * MB) == slice(0, 9)
    assert select_merge((MB,) * 20, 7 * MB) is None


@pytest.mark.parametrize(
    "size_of",
    [
        lambda rng, n: 100 * KB,
        lambda rng, n: int(40 * KB * rng.lognormvariate(1, 1.5)),
        lambda rng, n: 5 * MB if n % 2 else 40 * KB,
        lambda rng, n: 40 * KB * (1500 - n),
    ],
    ids=["equal", "skewed", "alternating", "shrinking"],
)
def test_parts_stay_few_and_rows_are_rewritten_few_times(size_of):
    rng, sizes, inserted, written, most = random.Random(0), [], 0, 0, 0
    for n in range(1500):
        sizes.append(size_of(rng, n))
        inserted += sizes[-1]
        while chosen := select_merge(tuple(sizes), 1000 * GB):
            sizes[chosen] = [sum(sizes[chosen])]
            written += sizes[chosen.start]
        most = max(most, len(sizes))
    assert most <= CROWDED
    assert written / inserted <= math.log2(1500)


def test_the_small_tail_ends_at_the_last_larger_part():
    assert small_tail((KB, MB, KB, KB)) == 2
    assert small_tail((KB, MB)) == 2
    assert small_tail((KB,)) == 0


def test_selecting_all_covers_every_part_once():
    assert select_all((), math.inf) == []
    assert select_all((5, 1, 1, 9, 2), 4) == [slice(0, 1), slice(1, 3), slice(3, 4), slice(4, 5)]
    assert select_all((1,) * 70, math.inf) == [slice(0, MOST_SOURCES), slice(MOST_SOURCES, 70)]
