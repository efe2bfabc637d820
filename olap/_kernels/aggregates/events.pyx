"""The accumulators over events: a time, and a UINTEGER with a bit for each condition met."""

import struct

from olap._kernels.accumulators cimport Accumulator, AccumulatorLoops, accumulator


cdef extern from "event_states.h" namespace "olap::accumulators":
    const size_t SEARCHED_PARTS "olap::accumulators::SequenceSearch::MOST_PARTS"

    AccumulatorLoops event_loops()


cdef extern from "event_states.h" namespace "olap::accumulators::EventOptions":
    cdef enum:
        FUNNEL, FUNNEL_OF_DISTINCT_ROWS, ANY_MATCH, MATCHES


MOST_PARTS = SEARCHED_PARTS


def funnel(steps, window, strictness):
    """`strictness` is the three flags of `EventOptions`."""
    return accumulator(event_loops(), struct.pack("B???IQ", FUNNEL, *strictness, steps, window))


def funnel_of_distinct_rows(steps, window):
    return accumulator(event_loops(), struct.pack("B3xIQ", FUNNEL_OF_DISTINCT_ROWS, steps, window))


cdef Accumulator search(kind, parts):
    """Each part is the kind and the operand of an `EventOptions::Part`."""
    if len(parts) > MOST_PARTS:
        raise ValueError("the pattern has too many parts")
    packed = b"".join([struct.pack("QQ", *part) for part in parts])
    return accumulator(event_loops(), struct.pack("B3xI8x", kind, len(parts)) + packed)


def any_match(parts):
    return search(ANY_MATCH, parts)


def match_count(parts):
    return search(MATCHES, parts)
