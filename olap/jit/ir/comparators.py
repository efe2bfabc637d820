"""Whether each row may come before one given row, by several keys and in the order of ORDER BY."""

from typing import NamedTuple

from olap.jit.ir.lanes import Loop, Operand
from olap.jit.ir.writer import Value
from olap.jit.shapes import ComparatorShape
from olap.types import Physical

_INLINE_LENGTH = 12  # as in include/vector.h


class _View(NamedTuple):
    """A string's parts, as numbers that order as it does."""

    prefix: Value
    rest: Value  # unless it is long
    length: Value


def write_comparator(shape: ComparatorShape) -> str:
    loop, width = Loop({physical for physical, _ in shape.inputs}), len(shape.directions)
    precedes = loop.true if shape.keeps_ties else loop.false
    for key, (descending, nulls_first) in reversed([*enumerate(shape.directions)]):
        row, last = (_read(loop, shape, number) for number in (key, width + key))
        less, equal = _compare(loop, *((last[0], row[0]) if descending else (row[0], last[0])))
        both = loop.all(row[1], last[1])
        valid, absent = (last[1], row[1]) if nulls_first else (row[1], last[1])
        ties = loop.any(loop.all(both, equal), loop.opposite(loop.any(valid, absent)))
        precedes = loop.any(
            loop.all(both, less), loop.all(valid, loop.opposite(absent)), loop.all(ties, precedes)
        )
    loop.output(2 * width, Physical.BOOL, Operand(precedes, loop.true))
    return loop.text()


def _read(loop: Loop, shape: ComparatorShape, number: int) -> tuple[Value | _View, Value]:
    """A key, and where it is valid."""
    (physical, nullable), is_last = shape.inputs[number], number >= len(shape.directions)
    if physical is not Physical.STRING:
        return loop.input(number, physical, nullable, is_constant=is_last)
    head, tail = loop.read_pair(2 * number, is_constant=is_last)
    view = _View(
        loop.apply("and", loop.intrinsic("bswap", head), 0xFFFFFFFF),
        loop.intrinsic("bswap", tail),
        loop.apply("and", head, 0xFFFFFFFF),
    )
    return view, loop.validity(number, nullable, is_constant=is_last)


def _compare(loop: Loop, left: Value | _View, right: Value | _View) -> tuple[Value, Value]:
    """Where the left one may be less, and where else the two are equal."""
    if isinstance(left, Value) and isinstance(right, Value):
        return loop.less(left, right), loop.equal(left, right)
    assert isinstance(left, _View) and isinstance(right, _View)
    less, equal = (
        [test(*pair) for pair in zip(left, right, strict=True)] for test in (loop.less, loop.equal)
    )
    # Past its prefix, a long string's view says nothing.
    is_long = [loop.test("gt", each.length, _INLINE_LENGTH) for each in (left, right)]
    later = loop.any(*is_long, less[1], loop.all(equal[1], less[2]))
    return loop.any(less[0], loop.all(equal[0], later)), loop.all(*equal)
