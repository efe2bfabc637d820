"""The accumulators and kernels of bitmaps, and their calls of pyroaring.

A `format` is the description of the bitmaps' states. An `operation` is an `Operation` of
`include/bitmap_host.h`; `include/bitmap_functions.h` has the parameters of the kernels.
"""

import operator
from array import array

from libc.stdint cimport int64_t, uint8_t, uint64_t

from olap._kernels.accumulators cimport AccumulatorLoops, accumulator, checked
from olap._kernels.memory cimport Arena, Budget
from olap._kernels.scalar cimport ScalarLoop, kernel
from olap._kernels.vector cimport Heap

from pyroaring import BitMap, BitMap64


cdef extern from "bitmap_functions.h" namespace "olap::bitmaps" nogil:
    cdef enum Operation:
        pass

    cdef enum Tag:
        LISTED

    cdef cppclass Bitmap:
        const uint8_t* data
        uint64_t count
        Tag tag
        bint is_wide() const
        size_t size() const
        uint64_t listed(size_t index) const

    cdef cppclass Output:
        Heap* heap
        int write_portable(const char* data, size_t size, uint64_t count) except -1

    ctypedef struct Host:
        char* (*borrow)(Heap*, size_t) except NULL nogil
        void (*give_back)(Heap*, char*, size_t) noexcept nogil
        int (*raise_for)(int) except -1 nogil
        int (*combine)(Operation, const Bitmap*, const Bitmap*, Output*) except -1 nogil
        int (*count_shared)(const Bitmap*, const Bitmap*, Heap*, uint64_t*) except -1 nogil

    Host host
    size_t unpacked_size(const Bitmap* bitmap) noexcept

    const ScalarLoop build_loop, cardinality_loop, least_loop, greatest_loop, contains_loop
    const ScalarLoop combine_loop, compare_loop, in_range_loop, from_value_loop, from_position_loop
    const ScalarLoop transform_loop, to_list_loop


cdef extern from "bitmap_states.h" namespace "olap::bitmaps":
    AccumulatorLoops value_loops(size_t width)
    AccumulatorLoops folding_loops(Operation operation, size_t width)


cdef tuple OPERATORS = (operator.iand, operator.ior, operator.ixor, operator.isub)


cdef char* borrow(Heap* heap, size_t size) except NULL nogil:
    return (<Arena>heap.arena).budget.acquire(size)


cdef void give_back(Heap* heap, char* data, size_t size) noexcept nogil:
    (<Arena>heap.arena).budget.give_back(data, size)


cdef object roaring(const Bitmap* bitmap, bint is_wide):
    kind = BitMap64 if is_wide else BitMap
    if bitmap.tag == LISTED:
        values = [bitmap.listed(index) for index in range(bitmap.count)]
        return kind(array("Q" if is_wide else "I", values))
    return kind.deserialize(bitmap.data[:bitmap.size()])


cdef int combine(
    Operation operation, const Bitmap* left, const Bitmap* right, Output* out
) except -1 with gil:
    cdef Budget budget = (<Arena>out.heap.arena).budget
    cdef bint is_wide = left.is_wide()  # the right one may be a list that is wider than its values
    # The operands, what the result adds to the left one, and its bytes.
    cdef int64_t held = 3 * (unpacked_size(left) + unpacked_size(right))
    cdef bytes serialized
    budget.charge(held)
    try:
        result = OPERATORS[<int>operation](roaring(left, is_wide), roaring(right, is_wide))
        serialized = result.serialize()
        return out.write_portable(serialized, len(serialized), len(result))
    finally:
        budget.refund(held)


cdef int count_shared(
    const Bitmap* left, const Bitmap* right, Heap* heap, uint64_t* out
) except -1 with gil:
    cdef Budget budget = (<Arena>heap.arena).budget
    cdef bint is_wide = left.is_wide()
    cdef int64_t held = 2 * (unpacked_size(left) + unpacked_size(right))
    budget.charge(held)
    try:
        out[0] = roaring(left, is_wide).intersection_cardinality(roaring(right, is_wide))
    finally:
        budget.refund(held)
    return 0


host.borrow, host.give_back, host.raise_for = borrow, give_back, checked
host.combine, host.count_shared = combine, count_shared

build = kernel(build_loop)
to_list = kernel(to_list_loop)
cardinality = kernel(cardinality_loop)
least = kernel(least_loop)
greatest = kernel(greatest_loop)
contains = kernel(contains_loop)
combined = kernel(combine_loop)
compared = kernel(compare_loop)
in_range = kernel(in_range_loop)
from_value = kernel(from_value_loop)
from_position = kernel(from_position_loop)
transformed = kernel(transform_loop)


def of_values(width):
    """Counts the distinct integers of `width` bytes. Its stored state is their bitmap."""
    return accumulator(value_loops(width), b"")


def folded_count(int operation, width, bytes format not None):
    """Folds bitmaps, and counts the values of the result."""
    cdef AccumulatorLoops loops = folding_loops(<Operation>operation, width)
    loops.serialize = NULL
    return accumulator(loops, format)


def folded_bitmap(int operation, width, bytes format not None):
    cdef AccumulatorLoops loops = folding_loops(<Operation>operation, width)
    loops.finish = loops.serialize
    loops.serialize = NULL
    return accumulator(loops, format)
