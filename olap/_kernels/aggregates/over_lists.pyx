"""Run an accumulator over each list of a vector, with a state for each row."""

from libc.stdint cimport int64_t, uint8_t, uint32_t
from libc.string cimport memset

from olap._kernels.accumulators cimport (
    Accumulator, AccumulatorLoops, Setup, StateFormat, States, checked,
)
from olap._kernels.aggregates.conversions cimport repack_values
from olap._kernels.ordering cimport pack_values
from olap._kernels.scalar cimport Call, Kernel, ScalarLoop, is_valid, kernel
from olap._kernels.vector cimport (
    STRING, Heap, ListEntry, String, Vector, allocate, gather, restrict_validity, take,
)

from olap._kernels import ordering


cdef enum:
    MOST_INPUTS = 8


cdef enum Source:  # of an input
    CONSTANT
    ELEMENTS
    PACKED_ELEMENTS
    KEYS_OF_ELEMENTS


# Followed by the accumulator's parameters and its format.
cdef struct Plan:
    AccumulatorLoops loops
    uint8_t sources[MOST_INPUTS]
    int64_t packed_depth  # at which the first child of the result is held packed; -1 if nowhere
    size_t format_offset


cdef ScalarLoop order_key = (<Kernel>ordering.order_key()).loop


cdef int make_strings(Vector* vector, size_t count, Heap* heap) except -1 nogil:
    memset(vector, 0, sizeof(Vector))
    vector.physical, vector.width = STRING, sizeof(String)
    vector.data = take(heap, count * sizeof(String))
    return 0


cdef int elements_of(Vector* out, const Vector* lists, uint8_t source, Heap* heap) except -1 nogil:
    cdef Call call
    if source == ELEMENTS:
        out[0] = lists.children[0]
    elif source == PACKED_ELEMENTS:
        pack_values(out, lists.children, lists.element_count, heap)
    else:
        make_strings(out, lists.element_count, heap)
        call.arguments, call.out = lists.children, out
        call.count, call.heap = lists.element_count, heap
        order_key(&call)
    return 0


cdef int add_lists(Call* call, const Plan* plan, const Setup* setup, char** states) except -1 nogil:
    cdef const ListEntry* lists = <const ListEntry*>call.arguments.data
    cdef size_t longest = 0, row, index
    cdef Vector whole[MOST_INPUTS]
    cdef Vector inputs[MOST_INPUTS]
    cdef uint32_t* zeros
    for row in range(call.count):
        if is_valid(call.arguments, row):
            longest = max(longest, lists[row].length)
    for index in range(call.argument_count):
        if plan.sources[index] == CONSTANT:
            zeros = <uint32_t*>memset(take(call.heap, 4 * longest), 0, 4 * longest)
            gather(&whole[index], &call.arguments[index], zeros, longest, call.heap)
        else:
            elements_of(&whole[index], &call.arguments[index], plan.sources[index], call.heap)
        inputs[index] = whole[index]
        inputs[index].lasting = True  # as long as the states do
    for row in range(call.count):
        if not is_valid(call.arguments, row) or lists[row].length == 0:
            continue
        for index in range(call.argument_count):
            if plan.sources[index] != CONSTANT:
                start_at(&inputs[index], &whole[index], lists[row].offset)
        checked(plan.loops.add_to_one(states[row], inputs, lists[row].length, call.heap, setup))
    return 0


cdef inline void start_at(Vector* part, const Vector* whole, size_t offset) noexcept nogil:
    part.data = <char*>whole.data + offset * whole.width
    if whole.valid != NULL:
        part.valid = whole.valid + offset


cdef int finish(Call* call, const Plan* plan, const Setup* setup, char** rows) except -1 nogil:
    cdef const uint8_t* has_list = call.arguments.valid
    cdef States states = States(rows, 0, call.count)
    cdef Vector held
    cdef Vector* packed = &held
    allocate(&held, call.out, call.count, call.heap)
    for _ in range(plan.packed_depth):
        packed = packed.children
    if plan.packed_depth >= 0:
        make_strings(packed, call.count, call.heap)
    held.valid = <uint8_t*>take(call.heap, call.count)
    checked(plan.loops.finish(&states, &held, call.heap, setup))
    repack_values(call.out, call.out, &held, call.count, call.heap)
    return restrict_validity(call.out, has_list, call.count, call.heap)


cdef int64_t aggregate_each(Call* call) except -1 nogil:
    cdef const Plan* plan = <const Plan*>call.parameters
    cdef size_t size = plan.loops.state_size, row
    cdef char* zeros = <char*>memset(take(call.heap, call.count * size), 0, call.count * size)
    cdef char** states = <char**>take(call.heap, call.count * sizeof(char*))
    cdef Setup setup
    setup.parameters, setup.morsel = plan + 1, 0
    setup.format = <const StateFormat*>(<const char*>plan + plan.format_offset)
    for row in range(call.count):
        states[row] = zeros + row * size
    add_lists(call, plan, &setup, states)
    return finish(call, plan, &setup, states)


# Its arguments are the accumulator's inputs: first the list, then any constants.
aggregate_lists = kernel(aggregate_each)


def parameters(Accumulator accumulator not None, sources, packed_depth):
    """Those of `aggregate_lists`. `sources` has a `Source` for each input."""
    cdef Plan plan
    cdef bytes own = accumulator.parameters + bytes(-len(accumulator.parameters) & 7)
    memset(&plan, 0, sizeof(Plan))
    plan.loops, plan.format_offset = accumulator.loops, sizeof(Plan) + len(own)
    plan.packed_depth = -1 if packed_depth is None else packed_depth
    for index, source in zip(range(<int>MOST_INPUTS), sources):
        plan.sources[<int>index] = source
    return (<char*>&plan)[:sizeof(Plan)] + own + (accumulator.format or b"")
