"""The accumulators that wrap another, and whose inputs are lists of that one's inputs."""

from libc.stdint cimport uint64_t
from libc.string cimport memset

from olap._kernels.accumulators cimport Accumulator, AccumulatorLoops, accumulator
from olap._kernels.scalar cimport physical_code
from olap._kernels.vector cimport Physical


cdef extern from "layered_states.h" namespace "olap::accumulators":
    ctypedef struct Layer:
        AccumulatorLoops inner
        uint64_t input_count

    const size_t MOST_INPUTS "olap::accumulators::Layer::MOST_INPUTS"

    AccumulatorLoops loops_over_elements(AccumulatorLoops inner)
    AccumulatorLoops loops_by_key(AccumulatorLoops inner, Physical key)


cdef Accumulator around(Accumulator inner, AccumulatorLoops loops, size_t input_count):
    cdef Layer layer
    if not 1 <= input_count <= MOST_INPUTS:
        raise ValueError(f"a layer cannot have {input_count} inputs")
    memset(&layer, 0, sizeof(Layer))
    layer.inner, layer.input_count = inner.loops, input_count
    return accumulator(loops, (<char*>&layer)[:sizeof(Layer)] + inner.parameters)


def over_elements(Accumulator inner not None, input_count):
    """Each element counts as a row."""
    cdef Accumulator made = around(inner, loops_over_elements(inner.loops), input_count)
    made.format, made.setup.format = inner.format, inner.setup.format
    return made


def by_key(Accumulator inner not None, key_physical, input_count):
    """A map from each key to the result for its elements. The keys are the first of the inputs."""
    cdef Physical key = <Physical>physical_code(key_physical)
    return around(inner, loops_by_key(inner.loops, key), input_count)
