"""Arithmetic on lists of numbers: distances, products and running sums."""

from libc.math cimport sqrt
from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memchr

from olap._kernels.functions.elements cimport copy_deeply, needed_entry
from olap._kernels.functions.nested_casts cimport compact
from olap._kernels.functions.operands cimport set_null
from olap._kernels.scalar cimport Call, is_valid, kernel
from olap._kernels.vector cimport (
    FLOAT32, FLOAT64, INT64, UINT64, ListEntry, Vector, allocate, int128,
)

ctypedef fused real_t:
    float
    double

ctypedef fused summed_t:
    int64_t
    uint64_t
    int128
    double

cdef extern from * nogil:
    bint add_overflows "__builtin_add_overflow"(...) noexcept

cdef enum:
    LANES = 16  # separate sums, because the compiler may not reorder the additions of one

cdef enum Measure:
    DISTANCE, PRODUCT, SIMILARITY


cdef inline real_t term(real_t a, real_t b, Measure measure) noexcept nogil:
    return (a - b) * (a - b) if measure == DISTANCE else a * b


cdef inline real_t sum_terms(
    const real_t* a, const real_t* b, size_t length, Measure measure
) noexcept nogil:
    cdef real_t[LANES] sums
    cdef real_t total = 0
    cdef size_t lane, index = 0
    if length >= LANES:
        for lane in range(<size_t>LANES):
            sums[lane] = 0
        while index + LANES <= length:
            for lane in range(<size_t>LANES):
                sums[lane] += term(a[index + lane], b[index + lane], measure)
            index += LANES
        for lane in range(<size_t>LANES):
            total += sums[lane]
    for index in range(index, length):
        total += term(a[index], b[index], measure)
    return total


cdef inline real_t measured(
    const real_t* a, const real_t* b, size_t length, Measure measure
) noexcept nogil:
    if measure == DISTANCE:
        return <real_t>sqrt(sum_terms(a, b, length, DISTANCE))
    cdef real_t product = sum_terms(a, b, length, PRODUCT)
    if measure == PRODUCT:
        return product
    product /= <real_t>sqrt(sum_terms(a, a, length, PRODUCT) * sum_terms(b, b, length, PRODUCT))
    return 1 if product > 1 else -1 if product < -1 else product


cdef inline bint has_null(const Vector* elements, ListEntry entry) noexcept nogil:
    return elements.valid != NULL and memchr(elements.valid + entry.offset, 0, entry.length) != NULL


cdef inline bint are_comparable(const Call* call, ListEntry left, ListEntry right) noexcept nogil:
    return left.length == right.length and not (
        has_null(call.arguments[0].children, left) or has_null(call.arguments[1].children, right)
    )


cdef int64_t measure_rows(real_t* out, Call* call, Measure measure) noexcept nogil:
    cdef const real_t* a = <const real_t*>call.arguments[0].children.data
    cdef const real_t* b = <const real_t*>call.arguments[1].children.data
    cdef ListEntry left, right
    cdef size_t row
    for row in range(call.count):
        left, right = needed_entry(call, 0, row), needed_entry(call, 1, row)
        if not are_comparable(call, left, right):
            return row + 1
        out[row] = measured(a + left.offset, b + right.offset, left.length, measure)
        if measure == SIMILARITY and left.length == 0:
            set_null(call, row)
    return 0


cdef inline int64_t measure_lists(Call* call, Measure measure) noexcept nogil:
    if call.out.physical == FLOAT32:
        return measure_rows(<float*>call.out.data, call, measure)
    return measure_rows(<double*>call.out.data, call, measure)


cdef int64_t measure_distances(Call* call) except -1 nogil:
    return measure_lists(call, DISTANCE)


cdef int64_t measure_products(Call* call) except -1 nogil:
    return measure_lists(call, PRODUCT)


cdef int64_t measure_similarities(Call* call) except -1 nogil:
    return measure_lists(call, SIMILARITY)


cdef int64_t cross_rows(real_t* out, Call* call) noexcept nogil:
    cdef const real_t* a
    cdef const real_t* b
    cdef ListEntry left, right
    cdef size_t row, axis, second, third
    for row in range(call.count):
        left, right = needed_entry(call, 0, row), needed_entry(call, 1, row)
        if not are_comparable(call, left, right):
            return row + 1
        a = <const real_t*>call.arguments[0].children.data + left.offset
        b = <const real_t*>call.arguments[1].children.data + right.offset
        (<ListEntry*>call.out.data)[row] = ListEntry(3 * row, 3)
        for axis in range(3):
            second, third = (axis + 1) % 3, (axis + 2) % 3
            out[3 * row + axis] = a[second] * b[third] - a[third] * b[second] if left.length else 0
    return 0


cdef int64_t cross_arrays(Call* call) except -1 nogil:
    cdef Vector* elements = call.out.children
    call.out.element_count = 3 * call.count
    allocate(elements, elements, 3 * call.count, call.heap)
    if elements.physical == FLOAT32:
        return cross_rows(<float*>elements.data, call)
    return cross_rows(<double*>elements.data, call)


cdef int64_t accumulate(summed_t* values, const Vector* lists, const Call* call) noexcept nogil:
    """In place. The parameters, of 128 bits, are the greatest magnitude of an exact sum, and
    whether a sum that falls below 0 starts anew.
    """
    cdef ListEntry entry
    cdef int128 most = (<const int128*>call.parameters)[0]
    cdef bint stops_at_zero = (<const int128*>call.parameters)[1] != 0
    cdef summed_t total
    cdef size_t row, index
    for row in range(call.count):
        entry, total = (<const ListEntry*>lists.data)[row], 0
        for index in range(entry.offset, entry.offset + entry.length):
            if not is_valid(lists.children, index):
                continue
            if summed_t is double:
                total += values[index]
            elif add_overflows(total, values[index], &total):
                return row + 1
            elif summed_t is int128 and not -most <= total <= most:
                return row + 1
            if stops_at_zero and total <= 0:
                total = 0
            values[index] = total
    return 0


cdef int64_t accumulate_lists(Call* call) except -1 nogil:
    cdef Vector* out = call.out
    compact(out, call.arguments, out.valid, call.count, call.heap)
    copy_deeply(out.children, out.children, out.element_count, call.heap)
    if out.children.physical == FLOAT64:
        return accumulate(<double*>out.children.data, out, call)
    if out.children.physical == INT64:
        return accumulate(<int64_t*>out.children.data, out, call)
    if out.children.physical == UINT64:
        return accumulate(<uint64_t*>out.children.data, out, call)
    return accumulate(<int128*>out.children.data, out, call)


distance = kernel(measure_distances)
inner_product = kernel(measure_products)
cosine_similarity = kernel(measure_similarities)
cross_product = kernel(cross_arrays)
running_sum = kernel(accumulate_lists)
