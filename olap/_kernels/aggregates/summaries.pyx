"""The accumulators whose states summarise their rows: statistics and sketches.

A `measure` or an `operation` is a number of the state's enum in `include/statistic_states.h`.
"""

import struct

from olap._kernels.accumulators cimport AccumulatorLoops, accumulator


cdef extern from "statistic_states.h" namespace "olap::accumulators":
    AccumulatorLoops moment_loops()
    AccumulatorLoops regression_loops()
    AccumulatorLoops compensated_sum_loops()
    AccumulatorLoops weighted_mean_loops()
    AccumulatorLoops product_loops()
    AccumulatorLoops bit_loops()
    AccumulatorLoops rounded_mean_loops()
    AccumulatorLoops interval_mean_loops()


cdef extern from "sketch_states.h" namespace "olap::accumulators":
    AccumulatorLoops small_sketch_loops()
    AccumulatorLoops large_sketch_loops()
    AccumulatorLoops reservoir_loops()
    AccumulatorLoops digest_loops()


def moment(measure):
    return accumulator(moment_loops(), bytes([measure]))


def regression(measure):
    return accumulator(regression_loops(), bytes([measure]))


def compensated_sum():
    return accumulator(compensated_sum_loops(), bytes([False]))


def compensated_mean():
    return accumulator(compensated_sum_loops(), bytes([True]))


def weighted_mean():
    return accumulator(weighted_mean_loops(), b"")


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
    return accumulator(small_sketch_loops(), b"")


def fine_distinct_estimate():
    return accumulator(large_sketch_loops(), b"")


# In all of these, `bounds` are the least and the greatest integer of the result, as two int128.
cdef bytes estimate_options(shares, bytes bounds, is_weighted, takes_steps):
    count = len(shares)
    return bounds + struct.pack(f"I??2x{count}d", count, is_weighted, takes_steps, *shares)


def estimated_quantiles(shares, bytes bounds not None):
    return accumulator(digest_loops(), estimate_options(shares, bounds, False, False))


def stepped_quantiles(shares, bytes bounds not None):
    """Its second input is a BIGINT, which says how often the first counts."""
    return accumulator(digest_loops(), estimate_options(shares, bounds, True, True))


def reservoir_quantiles(shares, bytes bounds not None):
    return accumulator(reservoir_loops(), estimate_options(shares, bounds, False, True))
