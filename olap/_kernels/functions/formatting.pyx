"""Cast flat values to VARCHAR. Each `write_` function returns the end of what it wrote."""

from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t
from libc.string cimport memchr, memcpy, memmove, memset, strlen

from olap._kernels.functions.gregorian cimport (
    MICROS_PER_SECOND, SECONDS_PER_DAY, Civil, civil_of, floor_divide, floor_modulo,
    is_finite_date, is_finite_timestamp,
)
from olap._kernels.functions.operands cimport int32s, int64s, intervals, parameter, strings
from olap._kernels.functions.results cimport take_text
from olap._kernels.functions.spans cimport Span, size_of, span_of, view_of
from olap._kernels.scalar cimport Call, kernel
from olap._kernels.vector cimport (
    FLOAT32, INT128, UINT8, Interval, String, Vector, int128, keep_string, uint128,
)


cdef extern from "<charconv>" namespace "std" nogil:
    ctypedef struct to_chars_result:
        char* ptr
    ctypedef enum chars_format:
        scientific "std::chars_format::scientific"
    to_chars_result integer_to_chars "std::to_chars"(char* first, char* last, uint64_t value)
    to_chars_result float_to_chars "std::to_chars"(char*, char*, float, chars_format)
    to_chars_result double_to_chars "std::to_chars"(char*, char*, double, chars_format)

cdef enum:
    LONGEST = 96  # an interval with every part at its most negative takes 70 bytes

ctypedef char* (*Writer)(char* to, const Call* call, size_t row) noexcept nogil


cdef inline int64_t write_rows(Call* call, Writer write) except -1 nogil:
    cdef String* out = <String*>call.out.data
    cdef char[LONGEST] text
    cdef size_t row
    for row in range(call.count):
        out[row] = view_of(text, write(text, call, row))
        keep_string(&out[row], call.heap)
    return 0


cdef inline char* write_text(char* to, const char* text) noexcept nogil:
    memcpy(to, text, strlen(text))
    return to + strlen(text)


cdef inline char* write_digits(char* to, uint64_t value, int least) noexcept nogil:
    """With zeros in front, up to `least` digits."""
    cdef int size = integer_to_chars(to, to + 20, value).ptr - to
    if size >= least:
        return to + size
    memmove(to + least - size, to, size)
    memset(to, c"0", least - size)
    return to + least


cdef inline char* write_pair(char* to, char separator, int value) noexcept nogil:
    to[0], to[1], to[2] = separator, c"0" + value // 10, c"0" + value % 10
    return to + 3


cdef char* write_wide_digits(char* to, uint128 value, int least) noexcept nogil:
    cdef uint64_t unit = 10_000_000_000_000_000_000ULL
    if value >> 64 == 0:
        return write_digits(to, value, least)
    return write_digits(write_digits(to, value // unit, least - 19), value % unit, 19)


cdef inline int128 integer_at(const Vector* vector, size_t row) noexcept nogil:
    cdef const char* at = <const char*>vector.data + row * vector.width
    cdef uint64_t raw = 0
    cdef int spare = 64 - 8 * vector.width
    if vector.physical == INT128:
        return (<const int128*>at)[0]
    memcpy(&raw, at, vector.width)
    if vector.physical >= UINT8:
        return raw
    return <int64_t>(raw << spare) >> spare


cdef char* write_exact_number(char* to, const Call* call, size_t row) noexcept nogil:
    """The parameters are the scale and the precision. With no room for a digit, no 0 leads."""
    cdef int128 value = integer_at(call.arguments, row)
    cdef uint128 size = value
    cdef int scale = parameter(call, 0)
    if value < 0:
        to, size = write_text(to, "-"), -size
    to = write_wide_digits(to, size, scale + (parameter(call, 1) > scale))
    if not scale:
        return to
    memmove(to - scale + 1, to - scale, scale)
    (to - scale)[0] = c"."
    return to + 1


cdef char* write_float_number(char* to, const Call* call, size_t row) noexcept nogil:
    """The fewest digits that read back the same, with an exponent below 1e-4 and from 1e16."""
    cdef const void* values = call.arguments.data
    cdef char* end
    if call.arguments.physical == FLOAT32:
        end = float_to_chars(to, to + LONGEST, (<const float*>values)[row], scientific).ptr
    else:
        end = double_to_chars(to, to + LONGEST, (<const double*>values)[row], scientific).ptr
    cdef const char* mark = <const char*>memchr(to, c"e", end - to)
    if mark == NULL or end - mark > 4:
        return end
    cdef int exponent = (10 * (mark[2] - c"0") + mark[3] - c"0") * (-1 if mark[1] == c"-" else 1)
    if not -4 <= exponent < 16:
        return end

    cdef char[32] digits
    cdef int zeros = max(-exponent, 0), count = zeros, whole = max(exponent, 0) + 1
    to += to[0] == c"-"
    memset(digits, c"0", sizeof(digits))
    end = to
    while end < mark:
        if end[0] != c".":
            digits[count] = end[0]
            count += 1
        end += 1
    count = max(count, whole + 1)
    memcpy(to, digits, whole)
    to[whole] = c"."
    memcpy(to + whole + 1, digits + whole, count - whole)
    return to + count + 1


cdef char* write_boolean(char* to, const Call* call, size_t row) noexcept nogil:
    if (<const uint8_t*>call.arguments.data)[row]:
        return write_text(to, "true")
    return write_text(to, "false")


cdef inline char* write_infinity(char* to, int64_t sign) noexcept nogil:
    return write_text(write_text(to, "-") if sign < 0 else to, "infinity")


cdef char* write_day(char* to, int32_t days) noexcept nogil:
    cdef Civil civil = civil_of(days)
    to = write_digits(to, civil.year if civil.year > 0 else 1 - civil.year, 4)
    to = write_pair(write_pair(to, c"-", civil.month), c"-", civil.day)
    return to if civil.year > 0 else write_text(to, " (BC)")


cdef char* write_clock(char* to, uint64_t ticks, uint64_t per_second) noexcept nogil:
    cdef uint64_t seconds = ticks // per_second, rest = ticks % per_second
    to = write_digits(to, seconds // 3600, 2)
    to = write_pair(write_pair(to, c":", seconds // 60 % 60), c":", seconds % 60)
    if rest:
        to = write_digits(write_text(to, "."), rest * (1_000_000_000 // per_second), 9)
        while (to - 1)[0] == c"0":
            to -= 1
    return to


cdef char* write_date(char* to, const Call* call, size_t row) noexcept nogil:
    cdef int32_t days = int32s(call, 0)[row]
    return write_day(to, days) if is_finite_date(days) else write_infinity(to, days)


cdef char* write_time(char* to, const Call* call, size_t row) noexcept nogil:
    return write_clock(to, int64s(call, 0)[row], MICROS_PER_SECOND)


cdef char* write_timestamp(char* to, const Call* call, size_t row) noexcept nogil:
    """The parameters are the ticks in a second, and whether to show the zone."""
    cdef int64_t ticks = int64s(call, 0)[row], per_day = parameter(call, 0) * SECONDS_PER_DAY
    if not is_finite_timestamp(ticks):
        return write_infinity(to, ticks)
    to = write_text(write_day(to, floor_divide(ticks, per_day)), " ")
    to = write_clock(to, floor_modulo(ticks, per_day), parameter(call, 0))
    return write_text(to, "+00") if parameter(call, 1) else to


cdef char* write_amount(char* to, int64_t amount, const char* unit) noexcept nogil:
    """Such as `-2 days `, and nothing for zero."""
    if amount == 0:
        return to
    if amount < 0:
        to, amount = write_text(to, "-"), -amount
    to = write_text(write_digits(to, amount, 1), unit)
    return write_text(to if amount == 1 else write_text(to, "s"), " ")


cdef char* write_interval(char* start, const Call* call, size_t row) noexcept nogil:
    cdef Interval span = intervals(call, 0)[row]
    cdef char* to = write_amount(start, span.months // 12, " year")
    to = write_amount(write_amount(to, span.months % 12, " month"), span.days, " day")
    if span.micros < 0:
        return write_clock(write_text(to, "-"), -<uint64_t>span.micros, MICROS_PER_SECOND)
    if span.micros or to == start:
        return write_clock(to, span.micros, MICROS_PER_SECOND)
    return to - 1


cdef int64_t format_blobs(Call* call) except -1 nogil:
    cdef const char* hexadecimal = "0123456789ABCDEF"
    cdef String* out = <String*>call.out.data
    cdef Span blob
    cdef char* start
    cdef char* to
    cdef uint8_t byte
    cdef size_t row, index
    for row in range(call.count):
        blob = span_of(&strings(call, 0)[row])
        start = to = take_text(call.heap, 4 * size_of(blob))
        for index in range(size_of(blob)):
            byte = blob.at[index]
            if 32 <= byte < 127 and byte != c"\\" and byte != c"'" and byte != c'"':
                to[0] = byte
                to += 1
            else:
                to[0], to[1] = c"\\", c"x"
                to[2], to[3] = hexadecimal[byte >> 4], hexadecimal[byte & 15]
                to += 4
        out[row] = view_of(start, to)
    return 0


cdef int64_t format_exact_numbers(Call* call) except -1 nogil:
    return write_rows(call, write_exact_number)


cdef int64_t format_float_numbers(Call* call) except -1 nogil:
    return write_rows(call, write_float_number)


cdef int64_t format_booleans(Call* call) except -1 nogil:
    return write_rows(call, write_boolean)


cdef int64_t format_dates(Call* call) except -1 nogil:
    return write_rows(call, write_date)


cdef int64_t format_times(Call* call) except -1 nogil:
    return write_rows(call, write_time)


cdef int64_t format_timestamps(Call* call) except -1 nogil:
    return write_rows(call, write_timestamp)


cdef int64_t format_intervals(Call* call) except -1 nogil:
    return write_rows(call, write_interval)


blob = kernel(format_blobs)
exact_number = kernel(format_exact_numbers)
float_number = kernel(format_float_numbers)
boolean = kernel(format_booleans)
date = kernel(format_dates)
time = kernel(format_times)
timestamp = kernel(format_timestamps)
interval = kernel(format_intervals)
