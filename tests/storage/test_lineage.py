"""Rows are followed through a merge that a few lines of Python did."""

import random

import pytest
from pyroaring import BitMap

from olap.storage.merges.lineage import Lineage, RowOrder
from olap.storage.schema import Layout, PartData, PartEntry

ROWS = 300


def source(number, dropped):
    data = PartData(f"{number:032x}", Layout.INLINE, ROWS, 0, (), 0, 0, "")
    mask = BitMap(dropped).serialize() if dropped else b""
    return PartEntry(data, deleted=mask, deleted_count=len(dropped))


def shuffled(numbers, rng):
    rng.shuffle(numbers)
    order = RowOrder()
    for start in range(0, len(numbers), 64):
        order.append(bytes(numbers[start : start + 64]))
    return order


@pytest.mark.parametrize("arrange", [shuffled, lambda *_: RowOrder()], ids=["merged", "in turn"])
def test_rows_are_found_where_the_merge_put_them(arrange):
    rng = random.Random(0)
    dropped = [rng.sample(range(ROWS), count) for count in (0, 100, 299, 1)]
    kept = [sorted(set(range(ROWS)) - set(rows)) for rows in dropped]
    sources = [source(number, rows) for number, rows in enumerate(dropped)]
    numbers = [number for number, rows in enumerate(kept) for _ in rows]
    lineage = Lineage.from_bytes(Lineage.of(sources, arrange(numbers, rng)).to_bytes())

    streams = [iter(rows) for rows in kept]
    places = {(number, next(streams[number])): at for at, number in enumerate(numbers)}
    for number, rows in enumerate(kept):
        for chosen in (rows, rows[:1], rows[-1:], rng.sample(rows, len(rows) // 2)):
            found = lineage.follow(sources[number].data.id, BitMap(chosen))
            assert found == BitMap(places[number, row] for row in chosen)


def test_a_dropped_row_or_another_part_cannot_be_followed():
    lineage = Lineage.of([source(0, [5])], RowOrder())
    assert lineage.follow(f"{0:032x}", BitMap([4, 5])) is None
    assert lineage.follow(f"{1:032x}", BitMap([4])) is None


def test_a_later_version_is_not_guessed_at():
    data = Lineage.of([source(0, [])], RowOrder()).to_bytes()
    assert Lineage.from_bytes(b"\x02" + data[1:]) is None
