"""The kernels that AND, OR, CASE and COALESCE are put together from. All of them see NULLs."""

from libc.stdint cimport int64_t, uint8_t, uint32_t
from libc.string cimport memchr, memcpy, memset

from olap._kernels.functions.elements cimport stack_vectors
from olap._kernels.scalar cimport Call, kernel
from olap._kernels.selection cimport blend_values
from olap._kernels.vector cimport Vector, gather, take


cdef inline void forget_full_validity(Vector* vector, size_t count) noexcept nogil:
    if memchr(vector.valid, 0, count) == NULL:
        vector.valid = NULL


cdef inline int64_t connect(Call* call, uint8_t neutral) noexcept nogil:
    """One operand that is not `neutral` decides the row. Failing that, one NULL makes it NULL."""
    cdef size_t count = call.count, index, row
    cdef uint8_t* decided = <uint8_t*>memset(call.out.data, 0, count)
    cdef uint8_t* known = <uint8_t*>memset(call.spare_valid, 1, count)
    cdef const uint8_t* values
    cdef const uint8_t* valid
    for index in range(call.argument_count):
        values, valid = <const uint8_t*>call.arguments[index].data, call.arguments[index].valid
        if valid == NULL:
            for row in range(count):
                decided[row] |= values[row] ^ neutral
        else:
            for row in range(count):
                decided[row] |= (values[row] ^ neutral) & valid[row]
                known[row] &= valid[row]
    for row in range(count):
        known[row] |= decided[row]
        decided[row] ^= neutral
    call.out.valid = known
    forget_full_validity(call.out, count)
    return 0


cdef int64_t connect_with_and(Call* call) except -1 nogil:
    return connect(call, 1)


cdef int64_t connect_with_or(Call* call) except -1 nogil:
    return connect(call, 0)


cdef int64_t test_truth(Call* call) except -1 nogil:
    cdef const uint8_t* outcomes = <const uint8_t*>call.parameters
    cdef uint8_t if_true = outcomes[0], if_false = outcomes[1], if_null = outcomes[2]
    cdef const uint8_t* values = <const uint8_t*>call.arguments.data
    cdef const uint8_t* valid = call.arguments.valid
    cdef uint8_t* out = <uint8_t*>call.out.data
    cdef size_t count = call.count, row
    for row in range(count):
        out[row] = (values[row] & if_true) | (~values[row] & if_false)
    if valid != NULL:
        for row in range(count):
            out[row] = (valid[row] & out[row]) | (~valid[row] & if_null)
    return 0


cdef int64_t copy_validity(Call* call) except -1 nogil:
    if call.arguments.valid == NULL:
        memset(call.out.data, 1, call.count)
    else:
        call.out.data = call.arguments.valid
    return 0


cdef int64_t choose_nested_values(Call* call) except -1 nogil:
    cdef size_t count = call.count, last = call.argument_count // 2, index, row
    cdef Vector* values = <Vector*>take(call.heap, (last + 1) * sizeof(Vector))
    cdef uint32_t* rows = <uint32_t*>take(call.heap, count * sizeof(uint32_t))
    cdef const uint8_t* mask
    cdef Vector stacked
    values[last] = call.arguments[2 * last]
    for row in range(count):
        rows[row] = last * count + row
    for index in reversed(range(last)):
        mask = <const uint8_t*>call.arguments[2 * index].data
        values[index] = call.arguments[2 * index + 1]
        for row in range(count):
            rows[row] = index * count + row if mask[row] else rows[row]
    stack_vectors(&stacked, values, last + 1, count, call.heap)
    return gather(call.out, &stacked, rows, count, call.heap)


cdef int64_t choose_values(Call* call) except -1 nogil:
    cdef size_t count = call.count, index = call.argument_count - 1
    cdef const Vector* value = &call.arguments[index]
    cdef const uint8_t* ones = <uint8_t*>memset(take(call.heap, count), 1, count)
    cdef const uint8_t* mask
    cdef Vector* out = call.out
    memcpy(out.data, value.data, count * out.width)
    out.valid = <uint8_t*>memcpy(
        call.spare_valid, ones if value.valid == NULL else value.valid, count
    )
    out.lasting = value.lasting
    # Last to first, so that the first mask that is set wins.
    while index > 0:
        index -= 2
        mask, value = <const uint8_t*>call.arguments[index].data, &call.arguments[index + 1]
        blend_values(out.data, value.data, out.width, mask, count)
        blend_values(out.valid, ones if value.valid == NULL else value.valid, 1, mask, count)
        out.lasting = out.lasting and value.lasting
    forget_full_validity(out, count)
    return 0


def conjunction():
    return kernel(connect_with_and)


def disjunction():
    return kernel(connect_with_or)


def truth_test():
    """A mask from a BOOLEAN. The parameters are its three bytes for true, false and NULL."""
    return kernel(test_truth)


def has_value():
    """A mask of the rows that are not NULL."""
    return kernel(copy_validity)


def choose():
    """(mask, value, ..., mask, value, otherwise), for values that are not nested."""
    return kernel(choose_values)


def choose_nested():
    """The same for lists and structs, which cannot be blended."""
    return kernel(choose_nested_values)
