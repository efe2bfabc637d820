"""The accumulators whose states summarise their rows: statistics and sketches.

A `measure` or an `operation` is a number of the state's enum in `include/statistic_states.h`.
"""

import struct

from olap._kernels.accumulators cimport AccumulatorLoops, accumulator


cdef extern from "statistic_states.h" namespace "olap::accumulators":
    AccumulatorLoops moment_loops()
    AccumulatorLoops regression_loops()
    AccumulatorLoops compensated_sum_loops()
    AccumulatorLoops product_loops()
    AccumulatorLoops bit_loops()
    AccumulatorLoops rounded_mean_loops()
    AccumulatorLoops interval_mean_loops()


cdef extern from "sketch_states.h" namespace "olap::accumulators":
    AccumulatorLoops distinct_sketch_loops()
    AccumulatorLoops digest_loops()


def moment(measure):
    return accumulator(moment_loops(), bytes([measure]))


def regression(measure):
    return accumulator(regression_loops(), bytes([measure]))


def compensated_sum():
    return accumulator(compensated_sum_loops(), bytes([False]))


def compensated_mean():
    return accumulator(compensated_sum_loops(), bytes([True]))


def product():
    return accumulator(product_loops(), b"")


def bits(operation):
    return accumulator(bit_loops(), bytes([operation]))


def decimal_mean():
    return accumulator(rounded_mean_loops(), bytes([False]))


def tick_mean():
    return accumulator(rounded_mean_loops(), bytes([True]))


def interval_mean():
    return accumulator(interval_mean_loops(), b"")


def distinct_estimate():
    return accumulator(distinct_sketch_loops(), b"")


def estimated_quantiles(shares, bytes bounds not None):
    """`bounds` are the least and the greatest integer of the values' type, as two int128."""
    options = bounds + struct.pack(f"Q{len(shares)}d", len(shares), *shares)
    return accumulator(digest_loops(), options)
