"""The accumulators whose states hold some or all of their rows.

A `physical` is that of the input whose values are compared. A `ranking` is the flags of the
`Ranking` in `include/picked_states.h`.
"""

import struct

from libc.stdint cimport UINT32_MAX, uint8_t
from libc.string cimport memset

from olap._kernels.accumulators cimport Accumulator, AccumulatorLoops, accumulator
from olap._kernels.scalar cimport physical_code
from olap._kernels.vector cimport Physical, Vector, describe


cdef extern from "picked_states.h" namespace "olap::accumulators":
    AccumulatorLoops first_row_loops()
    AccumulatorLoops last_row_loops()
    AccumulatorLoops first_value_loops()
    AccumulatorLoops last_value_loops()
    AccumulatorLoops best_row_loops(Physical key)
    AccumulatorLoops best_rows_loops(Physical key)
    AccumulatorLoops sample_loops(Physical physical)


cdef extern from "collected_states.h" namespace "olap::accumulators":
    ctypedef struct Arrangement:
        AccumulatorLoops inner
        uint8_t input_count
        bint drops_duplicates
        bint sorts
        Physical physicals[6]
        uint8_t widths[6]

    AccumulatorLoops list_loops()
    AccumulatorLoops present_value_loops()
    AccumulatorLoops joined_text_loops()
    AccumulatorLoops arranged_loops()


cdef extern from "quantile_states.h" namespace "olap::accumulators":
    AccumulatorLoops quantile_loops(Physical physical)


cdef extern from "tally_states.h" namespace "olap::accumulators":
    AccumulatorLoops tally_loops(Physical physical)
    AccumulatorLoops bin_loops(Physical physical)


cdef extern from "tally_states.h" namespace "olap::accumulators::TallyOptions":
    cdef enum:
        COMMONEST, ENTROPY, HISTOGRAM, COMMONEST_FEW, FIRST_FEW, QUANTILES, TIMING_QUANTILES


cdef Physical code_of(physical):
    return <Physical>physical_code(physical)


cdef bytes packed_ranking(ranking, limit, key_input):
    return struct.pack("II????", limit, key_input, *ranking)


def first_row():
    return accumulator(first_row_loops(), b"")


def last_row():
    return accumulator(last_row_loops(), b"")


def first_value():
    """The first that is not NULL."""
    return accumulator(first_value_loops(), b"")


def last_value():
    """The last that is not NULL."""
    return accumulator(last_value_loops(), b"")


def best_row(physical, ranking):
    """Its inputs are a value and a key. It gives the value of the best key."""
    return accumulator(best_row_loops(code_of(physical)), packed_ranking(ranking, 1, 1))


def best_rows(physical, ranking, limit):
    return accumulator(best_rows_loops(code_of(physical)), packed_ranking(ranking, limit, 1))


def best_values(physical, ranking, limit):
    """The same for one input, whose values are their own keys."""
    return accumulator(best_rows_loops(code_of(physical)), packed_ranking(ranking, limit, 0))


def sampled_quantiles(physical, shares, size):
    options = struct.pack(f"I12xQ{len(shares)}d", size, len(shares), *shares)
    return accumulator(sample_loops(code_of(physical)), options)


def value_list():
    return accumulator(list_loops(), b"")


def first_values(limit):
    """A list of at most so many values, without NULLs."""
    return accumulator(present_value_loops(), struct.pack("Q?7x", limit, False))


def last_values(limit):
    return accumulator(present_value_loops(), struct.pack("Q?7x", limit, True))


def joined_text(bytes separator not None):
    return accumulator(joined_text_loops(), struct.pack("Q", len(separator)) + separator)


def arranged(Accumulator inner not None, input_types, *, drops_duplicates, sorts):
    """`inner`, but each of the options adds a last input: a sort key that says how to do it."""
    cdef Arrangement options
    cdef Vector like
    cdef size_t index
    memset(&options, 0, sizeof(Arrangement))
    if len(input_types) > <int>sizeof(options.widths) or any([t.is_nested for t in input_types]):
        raise ValueError("these inputs cannot be held back")
    options.inner, options.input_count = inner.loops, len(input_types)
    options.drops_duplicates, options.sorts = drops_duplicates, sorts
    for index in range(options.input_count):
        describe(&like, input_types[index], NULL)
        options.physicals[index], options.widths[index] = like.physical, like.width
    return accumulator(arranged_loops(), (<char*>&options)[:sizeof(Arrangement)] + inner.parameters)


def quantiles(physical, method, shares):
    """`method` is a `QuantileOptions::Method`."""
    options = struct.pack(f"B?I{len(shares)}d", method, False, len(shares), *shares)
    return accumulator(quantile_loops(code_of(physical)), options)


def median_deviation(physical, method):
    return accumulator(quantile_loops(code_of(physical)), struct.pack("B?I", method, True, 0))


cdef Accumulator tally(physical, summary, few=0, most_values=0):
    options = struct.pack("B?II4x", summary, False, few, most_values)
    return accumulator(tally_loops(code_of(physical)), options)


cdef Accumulator weighted_tally(physical, summary, few, most_values, shares):
    """Its second input is a BIGINT, which says how often the first counts."""
    options = struct.pack(f"B?II4x{len(shares)}d", summary, True, few, most_values, *shares)
    return accumulator(tally_loops(code_of(physical)), options)


cdef size_t values_counted_for(few):
    """At least 1,024, and 16 times as many as are wanted."""
    return max(1024, 16 << few.bit_length())


def commonest(physical):
    return tally(physical, COMMONEST)


def entropy(physical):
    return tally(physical, ENTROPY)


def histogram(physical):
    return tally(physical, HISTOGRAM, UINT32_MAX)


def distinct_values(physical, limit):
    return tally(physical, FIRST_FEW, limit)


def commonest_few(physical, few):
    """An estimate. If its result is a map, that has the counts too."""
    return tally(physical, COMMONEST_FEW, few, values_counted_for(few))


def heaviest_few(physical, few):
    return weighted_tally(physical, COMMONEST_FEW, few, values_counted_for(few), ())


def weighted_quantiles(physical, shares):
    return weighted_tally(physical, QUANTILES, len(shares), 0, shares)


def timing_quantiles(physical, shares):
    return weighted_tally(physical, TIMING_QUANTILES, len(shares), 0, shares)


def range_bins(physical):
    return accumulator(bin_loops(code_of(physical)), bytes([False]))


def exact_bins(physical):
    return accumulator(bin_loops(code_of(physical)), bytes([True]))
