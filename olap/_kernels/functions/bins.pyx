"""Cut a range into bins of one width. The arguments are low, high, a count and a "round" flag.

The result lists the upper ends. They are found from the top, so that the last one holds `high`.
"""

from libc.math cimport ceil, isfinite, log10, pow, round
from libc.stdint cimport INT64_MAX, int64_t, uint8_t
from libcpp.algorithm cimport reverse

from olap._kernels.functions.operands cimport int64s, parameter
from olap._kernels.functions.results cimport check_size
from olap._kernels.scalar cimport Call, is_valid, kernel
from olap._kernels.vector cimport FLOAT64, ListEntry, allocate, int128

cdef enum:
    PARTS = 1000  # of a whole number, in which a width between integers is measured


cdef inline double power_below(double width) noexcept nogil:
    return pow(10, ceil(log10(width)) - 1)


cdef double round_width(double width) noexcept nogil:
    """The nearest of 1, 2, 5 and 10 times a power of ten."""
    cdef double unit = power_below(width), leading = width / unit
    return unit * (1 if leading < 1.5 else 2 if leading < 3.5 else 5 if leading < 7.5 else 10)


cdef size_t cut_floats(
    double* ends, double low, double high, size_t bins, bint rounded
) noexcept nogil:
    """Writes the ends from the greatest down, and returns how many."""
    cdef double width = high / bins - low / bins, grain = 0, end
    cdef size_t count = 0, step
    if isfinite(high - low):
        width = (high - low) / bins
    if rounded and width > 0:
        grain, width = 10 / power_below(width), round_width(width)
        high, bins = ceil(high / width) * width, 2 * bins
    for step in range(bins):
        end = high - step * width
        if grain:
            end = round(end * grain) / grain
        if count and end <= low:
            break
        if not count or end != ends[count - 1]:
            ends[count] = end
            count += 1
    return count


cdef size_t cut_integers(
    int64_t* ends, int128 low, int128 high, size_t bins, bint rounded
) noexcept nogil:
    cdef int128 top = high * PARTS, width = (high - low) * PARTS // <int128>bins, end
    cdef size_t count = 0, step
    if rounded and width > 1:
        width, bins = <int128>round(round_width(width)), 2 * bins
        top += (width - top % width) % width
    for step in range(bins):
        end = top - <int128>step * width
        if count and end <= low * PARTS:
            break
        end = min(end // PARTS, <int128>INT64_MAX)
        if not count or end != ends[count - 1]:
            ends[count] = end
            count += 1
    return count


cdef bint is_a_range(const Call* call, size_t row) noexcept nogil:
    cdef double low, high
    if call.arguments.physical != FLOAT64:
        return int64s(call, 0)[row] <= int64s(call, 1)[row]
    low = (<const double*>call.arguments[0].data)[row]
    high = (<const double*>call.arguments[1].data)[row]
    return isfinite(low) and isfinite(high) and low <= high


cdef int64_t cut_ranges(Call* call) except -1 nogil:
    """The parameter is the most bins that a row may ask for."""
    cdef const int64_t* bins = int64s(call, 2)
    cdef const uint8_t* rounded = <const uint8_t*>call.arguments[3].data
    cdef size_t row, count, total = 0
    for row in range(call.count):
        if is_valid(call.out, row):
            if not (0 < bins[row] <= parameter(call, 0) and is_a_range(call, row)):
                return row + 1
            total += bins[row] << rounded[row]
    check_size(total)
    allocate(call.out.children, call.out.children, total, call.heap)
    cdef int64_t* ends = <int64_t*>call.out.children.data
    total = 0
    for row in range(call.count):
        if not is_valid(call.out, row):
            count = 0
        elif call.arguments.physical == FLOAT64:
            count = cut_floats(
                <double*>ends, (<const double*>call.arguments[0].data)[row],
                (<const double*>call.arguments[1].data)[row], bins[row], rounded[row],
            )
        else:
            count = cut_integers(
                ends, int64s(call, 0)[row], int64s(call, 1)[row], bins[row], rounded[row]
            )
        if call.arguments.physical == FLOAT64:
            reverse(<double*>ends, <double*>ends + count)
        else:
            reverse(ends, ends + count)
        (<ListEntry*>call.out.data)[row] = ListEntry(total, count)
        ends, total = ends + count, total + count
    call.out.element_count = total
    return 0


equal_widths = kernel(cut_ranges)
