"""Run an accumulator as a scalar function, with a state for each row."""

from libc.stdint cimport int64_t, uint8_t
from libc.string cimport memset

from olap._kernels.accumulators cimport (
    Accumulator, AccumulatorLoops, Setup, StateFormat, States, checked,
)
from olap._kernels.scalar cimport Call, kernel
from olap._kernels.vector cimport Vector, allocate, restrict_validity, take


# Followed by the accumulator's parameters and its format.
cdef struct Plan:
    AccumulatorLoops loops
    size_t format_offset


cdef int64_t aggregate_each(Call* call) except -1 nogil:
    cdef const Plan* plan = <const Plan*>call.parameters
    cdef size_t size = plan.loops.state_size, row
    cdef char* zeros = <char*>memset(take(call.heap, call.count * size), 0, call.count * size)
    cdef char** rows = <char**>take(call.heap, call.count * sizeof(char*))
    cdef States states = States(rows, 0, call.count)
    cdef Setup setup
    cdef Vector results
    memset(&setup, 0, sizeof(Setup))
    setup.parameters = plan + 1
    setup.format = <const StateFormat*>(<const char*>plan + plan.format_offset)
    for row in range(call.count):
        rows[row] = zeros + row * size
    checked(plan.loops.add(&states, call.arguments, call.heap, &setup))
    allocate(&results, call.out, call.count, call.heap)
    results.valid = <uint8_t*>take(call.heap, call.count)
    checked(plan.loops.finish(&states, &results, call.heap, &setup))
    call.out[0] = results
    return restrict_validity(call.out, call.arguments.valid, call.count, call.heap)


# Its arguments are the accumulator's inputs. It gives NULL where the first is NULL.
aggregate_rows = kernel(aggregate_each)


def parameters(Accumulator accumulator not None):
    """Those of `aggregate_rows`."""
    cdef Plan plan
    cdef bytes own = accumulator.parameters + bytes(-len(accumulator.parameters) & 7)
    memset(&plan, 0, sizeof(Plan))
    plan.loops, plan.format_offset = accumulator.loops, sizeof(Plan) + len(own)
    return (<char*>&plan)[:sizeof(Plan)] + own + (accumulator.format or b"")
