"""The accumulators that aggregate functions are declared with, and their stored states."""

import struct

cimport cython
from libc.stdint cimport int64_t, uint8_t, uintptr_t
from libc.string cimport memset

from olap._kernels.memory cimport Arena, Budget
from olap._kernels.scalar cimport Call, is_valid, kernel, physical_code, reject
from olap._kernels.vector cimport Physical, load, make_string, string_bytes, take

from olap.errors import DataError, InternalError


cdef extern from "stored_states.h" namespace "olap":
    cdef enum Status:
        FINE, SUM_OVERFLOW, TOO_LARGE, MALFORMED, NEWER_VERSION, OTHER_FUNCTION, OUT_OF_RANGE
        NULL_BIN, DIFFERENT_BINS, BIN_OF_OTHERS, UNEQUAL_LENGTHS, SEARCH_TOO_LONG


cdef extern from "fixed_states.h" namespace "olap::accumulators":
    AccumulatorLoops count_loops()
    AccumulatorLoops variance_loops()
    AccumulatorLoops total_loops(Physical physical)
    AccumulatorLoops sum_loops(Physical physical)
    AccumulatorLoops average_loops(Physical physical)
    AccumulatorLoops minimum_loops(Physical physical)
    AccumulatorLoops maximum_loops(Physical physical)


cdef extern from "fixed_states.h" namespace "olap::accumulators::Variance":
    cdef enum:
        VARIANCE, DEVIATION, ERROR_OF_MEAN


cdef extern from "state_layouts.h" namespace "olap::accumulators":
    ctypedef struct StateField:
        const char* name
        size_t offset
        size_t size

    ctypedef struct StateLayout:
        const char* update
        size_t field_count
        StateField* fields

    StateLayout layout_of(AddLoop add)


cdef extern from "value_set.h" namespace "olap::accumulators":
    AccumulatorLoops value_set_loops(Physical physical)


cdef int64_t EMPTY_STATE_BUDGET = 1 << 20

cdef dict PROBLEMS = {
    SUM_OVERFLOW: "a sum overflows: it does not fit in 38 digits. Cast the values to DOUBLE.",
    TOO_LARGE: "an aggregate's state is too large: the limit is 2 GiB",
    MALFORMED: "an aggregate's state is damaged",
    NEWER_VERSION: "an aggregate's state was written by a newer version of olap",
    OTHER_FUNCTION: "these bytes are not a state of this aggregate and argument type",
    OUT_OF_RANGE: "an aggregate's result is out of range for its type",
    NULL_BIN: "the bins of a histogram cannot be NULL",
    DIFFERENT_BINS: "all rows of a histogram must have the same bins",
    BIN_OF_OTHERS: "a bin of a histogram equals the key under which the other values are counted",
    UNEQUAL_LENGTHS: "the arrays that one row gives an aggregate must have the same length",
    SEARCH_TOO_LONG: "matching a sequence took too many steps. Make the pattern simpler",
}


cdef int report(int status) except -1 with gil:
    raise DataError(PROBLEMS[status])


cdef int checked(int status) except -1 nogil:
    return report(status) if status else 0


@cython.final
cdef class Accumulator:
    """How to add to, merge and finish the state of one aggregate."""

    @property
    def grows(self):
        """Whether a state takes memory in proportion to its rows."""
        return self.loops.grows

    @property
    def is_storable(self):
        return self.loops.serialize != NULL

    @property
    def layout(self):
        """If compiled code can add to the state: how, and each field's name, offset and size."""
        cdef StateLayout layout = layout_of(self.loops.add)
        if layout.update == NULL:
            return None
        return layout.update.decode(), tuple([
            (field.name.decode(), field.offset, field.size)
            for field in layout.fields[:layout.field_count]
        ])

    cdef int add(self, const States* states, const Vector* values, Heap* heap) except -1 nogil:
        return checked(self.loops.add(states, values, heap, &self.setup))

    cdef int add_to_one(
        self, char* state, const Vector* values, size_t count, Heap* heap
    ) except -1 nogil:
        return checked(self.loops.add_to_one(state, values, count, heap, &self.setup))

    cdef int merge(self, const States* states, char** others, Heap* heap) except -1 nogil:
        return checked(self.loops.merge(states, others, heap, &self.setup))

    cdef int finish(self, const States* states, Vector* out, Heap* heap) except -1 nogil:
        return checked(self.loops.finish(states, out, heap, &self.setup))

    def reading_states(self, bytes format not None):
        """The same, but its inputs are stored states, which it merges."""
        cdef Accumulator made = with_format(self, format)
        made.loops.add = self.loops.deserialize
        made.loops.add_to_one = self.loops.deserialize_to_one
        return made

    def writing_states(self, bytes format not None):
        """The same, but its result is its stored state."""
        cdef Accumulator made = with_format(self, format)
        made.loops.finish = self.loops.serialize
        return made

    def empty_state(self, bytes format not None):
        """The stored state of no values."""
        cdef Accumulator writer = self.writing_states(format)
        cdef Arena arena = Arena(Budget(EMPTY_STATE_BUDGET))
        cdef size_t size = self.loops.state_size
        cdef char* row = <char*>memset(take(&arena.heap, size), 0, size)
        cdef States states = States(&row, 0, 1)
        cdef String state
        cdef Vector out
        out.data = &state
        writer.finish(&states, &out, &arena.heap)
        return string_bytes(&state)[:state.length]

    def state_problem(self, bytes format not None, bytes state not None):
        """What keeps these bytes from being read as a state, if anything."""
        cdef Accumulator reader = with_format(self, format)
        cdef String view = make_string(state, len(state))
        return PROBLEMS.get(reader.loops.check(&view, reader.setup.format))

    def state_check(self, bytes format not None):
        """The parameters of the kernel `checked_states`."""
        return struct.pack("Q", <uintptr_t>with_format(self, format).loops.check) + format


cdef Accumulator accumulator(AccumulatorLoops loops, bytes parameters):
    if loops.state_size == 0:
        raise InternalError("no accumulator was compiled for this type")
    cdef Accumulator made = Accumulator.__new__(Accumulator)
    made.loops = loops
    made.parameters = parameters
    made.setup.parameters = <const char*>parameters
    return made


cdef Accumulator with_format(Accumulator plain, bytes format):
    """A copy that knows the bytes of a StateFormat."""
    if plain.loops.serialize == NULL:
        raise InternalError("this accumulator's state cannot be stored")
    cdef Accumulator made = accumulator(plain.loops, plain.parameters)
    made.format = format
    made.setup.format = <const StateFormat*><const char*>format
    return made


cdef int64_t check_states(Call* call) except -1 nogil:
    cdef StateCheck check = <StateCheck>load[uintptr_t](call.parameters)
    cdef const StateFormat* format = <const StateFormat*>(<const uint8_t*>call.parameters + 8)
    cdef const String* states = <const String*>call.arguments.data
    cdef size_t row
    cdef int64_t failed
    call.out.data = call.arguments.data
    for row in range(call.count):
        if is_valid(call.arguments, row) and check(&states[row], format) != FINE:
            failed = reject(call, row)
            if failed:
                return failed
    return 0


# Passes on the BLOBs that are states of one type, and fails on any other.
checked_states = kernel(check_states)


def count():
    return accumulator(count_loops(), b"")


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
    return accumulator(minimum_loops(<Physical>physical_code(physical)), b"")


def maximum(physical):
    return accumulator(maximum_loops(<Physical>physical_code(physical)), b"")


def variance(lost_degrees):
    return accumulator(variance_loops(), bytes([VARIANCE, lost_degrees, lost_degrees + 1]))


def standard_deviation(lost_degrees):
    return accumulator(variance_loops(), bytes([DEVIATION, lost_degrees, lost_degrees + 1]))


def sample_variance_or_nan():
    """Of one value it is NaN, and not NULL."""
    return accumulator(variance_loops(), bytes([VARIANCE, 1, 1]))


def standard_error():
    return accumulator(variance_loops(), bytes([ERROR_OF_MEAN, 0, 1]))


def value_set(physical):
    """Counts distinct values by keeping them all."""
    return accumulator(value_set_loops(<Physical>physical_code(physical)), b"")
