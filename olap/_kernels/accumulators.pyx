"""The accumulators that aggregate functions are declared with."""

import struct

cimport cython

from olap._kernels.scalar cimport physical_code
from olap._kernels.vector cimport Physical

from olap.errors import InternalError


cdef extern from "accumulators.h" namespace "olap::accumulators":
    AccumulatorLoops count_loops()
    AccumulatorLoops variance_loops()
    AccumulatorLoops total_loops(Physical physical)
    AccumulatorLoops sum_loops(Physical physical)
    AccumulatorLoops average_loops(Physical physical)
    AccumulatorLoops minimum_loops(Physical physical)
    AccumulatorLoops maximum_loops(Physical physical)
    AccumulatorLoops any_value_loops(Physical physical)


@cython.final
cdef class Accumulator:
    """How to add to, merge and finish the state of one aggregate. NULL inputs are skipped."""


cdef Accumulator accumulator(AccumulatorLoops loops, bytes parameters=b""):
    if loops.state_size == 0:
        raise InternalError("no accumulator was compiled for this type")
    cdef Accumulator made = Accumulator.__new__(Accumulator)
    made.loops = loops
    made.parameter_bytes = parameters
    made.parameters = parameters
    return made


def count():
    return accumulator(count_loops())


def nullable_sum(physical, greatest):
    """A sum that is NULL over no values, and overflows past the magnitude `greatest`."""
    return accumulator(
        sum_loops(<Physical>physical_code(physical)), greatest.to_bytes(16, "little")
    )


def plain_sum(physical, greatest):
    """The same with a smaller state, for groups that are sure to have a value."""
    return accumulator(
        total_loops(<Physical>physical_code(physical)), greatest.to_bytes(16, "little")
    )


def average(physical, scale):
    return accumulator(
        average_loops(<Physical>physical_code(physical)), struct.pack("d", 10**scale)
    )


def minimum(physical):
    return accumulator(minimum_loops(<Physical>physical_code(physical)))


def maximum(physical):
    return accumulator(maximum_loops(<Physical>physical_code(physical)))


def any_value(physical):
    return accumulator(any_value_loops(<Physical>physical_code(physical)))


def variance(lost_degrees):
    return accumulator(variance_loops(), struct.pack("dd", lost_degrees, False))


def standard_deviation(lost_degrees):
    return accumulator(variance_loops(), struct.pack("dd", lost_degrees, True))
