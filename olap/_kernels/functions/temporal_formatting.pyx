"""Write dates, times and intervals as text: the casts to VARCHAR, and `strftime`."""

from libc.stdint cimport int32_t, int64_t, uint64_t
from libc.string cimport memcpy

from olap._kernels.functions.gregorian cimport (
    MICROS_PER_SECOND, SECONDS_PER_DAY, Civil, civil_of, days_of, floor_divide, floor_modulo,
    is_finite_date, is_finite_timestamp,
)
from olap._kernels.functions.month_names cimport DAY_NAMES, MONTH_NAMES
from olap._kernels.functions.operands cimport int32s, int64s, intervals, parameter, strings
from olap._kernels.functions.printing cimport LONGEST, write_digits, write_rows, write_text
from olap._kernels.functions.results cimport take_text
from olap._kernels.functions.spans cimport Span, size_of, span_of, view_of
from olap._kernels.functions.stepping cimport since_monday, thursday_of
from olap._kernels.functions.zones cimport (
    Zone, fixed_zone, offset_at, offset_of_timetz, require_zone, time_of_timetz, zone_in_row,
    text_parameter,
)
from olap._kernels.scalar cimport Call, is_valid, kernel
from olap._kernels.vector cimport Interval, String, keep_string

cdef enum:
    BILLION = 1_000_000_000
    WIDEST_FIELD = 40  # the name of a zone


# A finite moment as a clock shows it.
cdef struct Reading:
    int32_t days
    int32_t seconds
    int32_t nanos
    int32_t offset


cdef inline Reading reading_of(int64_t ticks, int64_t per_second, Zone* zone) noexcept nogil:
    cdef int64_t second = floor_divide(ticks, per_second)
    cdef Reading reading
    reading.nanos = floor_modulo(ticks, per_second) * (BILLION // per_second)
    reading.offset = offset_at(zone, second)
    reading.days = floor_divide(second + reading.offset, SECONDS_PER_DAY)
    reading.seconds = floor_modulo(second + reading.offset, SECONDS_PER_DAY)
    return reading


cdef inline char* write_two(char* to, unsigned int value) noexcept nogil:
    to[0], to[1] = c"0" + value // 10, c"0" + value % 10
    return to + 2


cdef inline char* write_pair(char* to, char separator, int value) noexcept nogil:
    to[0] = separator
    return write_two(to + 1, value)


cdef inline char* write_infinity(char* to, int64_t sign) noexcept nogil:
    return write_text(write_text(to, "-") if sign < 0 else to, "infinity")


cdef char* write_day(char* to, int32_t days) noexcept nogil:
    cdef Civil civil = civil_of(days)
    to = write_digits(to, civil.year if civil.year > 0 else 1 - civil.year, 4)
    to = write_pair(write_pair(to, c"-", civil.month), c"-", civil.day)
    return to if civil.year > 0 else write_text(to, " (BC)")


cdef char* write_seconds(char* to, uint64_t seconds, uint64_t nanos) noexcept nogil:
    to = write_digits(to, seconds // 3600, 2)
    to = write_pair(write_pair(to, c":", seconds // 60 % 60), c":", seconds % 60)
    if nanos:
        to = write_digits(write_text(to, "."), nanos, 9)
        while (to - 1)[0] == c"0":
            to -= 1
    return to


cdef inline char* write_clock(char* to, uint64_t ticks, uint64_t per_second) noexcept nogil:
    return write_seconds(to, ticks // per_second, ticks % per_second * (BILLION // per_second))


cdef char* write_offset(char* to, int offset) noexcept nogil:
    cdef int size = -offset if offset < 0 else offset
    to = write_pair(to, c"-" if offset < 0 else c"+", size // 3600)
    if size % 3600:
        to = write_pair(to, c":", size // 60 % 60)
    return write_pair(to, c":", size % 60) if size % 60 else to


cdef inline char* write_reading(char* to, Reading reading) noexcept nogil:
    to = write_text(write_day(to, reading.days), " ")
    return write_seconds(to, reading.seconds, reading.nanos)


cdef char* write_date(char* to, const Call* call, size_t row) noexcept nogil:
    cdef int32_t days = int32s(call, 0)[row]
    return write_day(to, days) if is_finite_date(days) else write_infinity(to, days)


cdef char* write_time(char* to, const Call* call, size_t row) noexcept nogil:
    """Here and below, the first parameter is the ticks in a second."""
    return write_clock(to, int64s(call, 0)[row], parameter(call, 0))


cdef char* write_zoned_time(char* to, const Call* call, size_t row) noexcept nogil:
    cdef int64_t packed = int64s(call, 0)[row]
    to = write_clock(to, time_of_timetz(packed), MICROS_PER_SECOND)
    return write_offset(to, offset_of_timetz(packed))


cdef char* write_timestamp(char* to, const Call* call, size_t row) noexcept nogil:
    cdef int64_t ticks = int64s(call, 0)[row]
    cdef Zone utc = fixed_zone(0)
    if not is_finite_timestamp(ticks):
        return write_infinity(to, ticks)
    return write_reading(to, reading_of(ticks, parameter(call, 0), &utc))


cdef int64_t format_instants(Call* call) except -1 nogil:
    """The second parameter is the zone."""
    cdef const int64_t* ticks = int64s(call, 0)
    cdef String* out = <String*>call.out.data
    cdef char[LONGEST] text
    cdef Reading reading
    cdef Zone zone
    cdef size_t row
    require_zone(&zone, text_parameter(call, 1))
    for row in range(call.count):
        if is_finite_timestamp(ticks[row]):
            reading = reading_of(ticks[row], parameter(call, 0), &zone)
            out[row] = view_of(text, write_offset(write_reading(text, reading), reading.offset))
        else:
            out[row] = view_of(text, write_infinity(text, ticks[row]))
        keep_string(&out[row], call.heap)
    return 0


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


cdef inline char* write_year(char* to, int year) noexcept nogil:
    if 0 <= year < 10_000:
        return write_two(write_two(to, year // 100), year % 100)
    return write_digits(write_text(to, "-"), -year, 1) if year < 0 else write_digits(to, year, 1)


cdef inline char* write_short_name(char* to, const char* name) noexcept nogil:
    return <char*>memcpy(to, name, 3) + 3


cdef char* write_rare_field(char* to, char code, Reading reading, Civil civil) noexcept nogil:
    cdef int weekday = since_monday(reading.days), thursday = thursday_of(reading.days)
    cdef int day_of_year = reading.days - days_of(civil.year, 1, 1)
    if code == c"a":
        return write_short_name(to, DAY_NAMES[weekday])
    if code == c"A":
        return write_text(to, DAY_NAMES[weekday])
    if code == c"b":
        return write_short_name(to, MONTH_NAMES[civil.month - 1])
    if code == c"B":
        return write_text(to, MONTH_NAMES[civil.month - 1])
    if code == c"u" or code == c"w":
        return write_digits(to, weekday + 1 if code == c"u" else (weekday + 1) % 7, 1)
    if code == c"y":
        return write_two(to, max(civil.year, -civil.year) % 100)
    if code == c"j":
        return write_digits(to, day_of_year + 1, 3)
    if code == c"U" or code == c"W":
        return write_two(to, (day_of_year + 7 - (weekday + (code == c"U")) % 7) // 7)
    if code == c"G":
        return write_year(to, civil_of(thursday).year)
    if code == c"V":
        return write_two(to, (thursday - days_of(civil_of(thursday).year, 1, 1)) // 7 + 1)
    if code == c"I":
        return write_two(to, (reading.seconds // 3600 + 11) % 12 + 1)
    if code == c"p":
        return write_short_name(to, "AM " if reading.seconds < 12 * 3600 else "PM ") - 1
    if code == c"g":
        return write_digits(to, reading.nanos // 1_000_000, 3)
    if code == c"f":
        return write_digits(to, reading.nanos // 1000, 6)
    if code == c"n":
        return write_digits(to, reading.nanos, 9)
    return write_offset(to, reading.offset) if code == c"z" else write_text(to, "%")


cdef inline char* write_field(char* to, char code, Reading reading, Civil civil) noexcept nogil:
    if code == c"Y":
        return write_year(to, civil.year)
    if code == c"m":
        return write_two(to, civil.month)
    if code == c"d":
        return write_two(to, civil.day)
    if code == c"H":
        return write_two(to, reading.seconds // 3600)
    if code == c"M":
        return write_two(to, reading.seconds // 60 % 60)
    if code == c"S":
        return write_two(to, reading.seconds % 60)
    return write_rare_field(to, code, reading, civil)


cdef char* write_by_format(char* to, Span form, Reading reading, Span zone) noexcept nogil:
    cdef Civil civil = civil_of(reading.days)
    cdef char* start
    while form.at < form.end:
        if form.at[0] != c"%":
            to[0] = form.at[0]
            to, form.at = to + 1, form.at + 1
        elif form.at[1] == c"Z":
            to, form.at = <char*>memcpy(to, zone.at, size_of(zone)) + size_of(zone), form.at + 2
        elif form.at[1] == c"-":
            start, to = to, write_field(to, form.at[2], reading, civil)
            while to - start > 1 and start[0] == c"0":
                start[0], start[1] = start[1], start[2]
                to -= 1
            form.at += 3
        else:
            to, form.at = write_field(to, form.at[1], reading, civil), form.at + 2
    return to


cdef int64_t format_by_format(Call* call) except -1 nogil:
    """The parameters are the ticks in a second, or 0 for a date, and a checked format.

    An instant has its zone as the second argument.
    """
    cdef String* out = <String*>call.out.data
    cdef int64_t ticks, per_second = parameter(call, 0)
    cdef Span form = text_parameter(call, 1), name
    cdef char* text = take_text(call.heap, WIDEST_FIELD * size_of(form))
    cdef Zone zone = fixed_zone(0)
    cdef Reading reading
    cdef bint is_finite
    cdef size_t row
    name.at = name.end = text
    for row in range(call.count):
        if not is_valid(call.out, row):
            out[row] = view_of(text, text)
            continue
        if call.argument_count == 2:
            zone_in_row(&zone, call, row)
            name = span_of(&strings(call, 1)[row])
        ticks = int64s(call, 0)[row] if per_second else int32s(call, 0)[row]
        is_finite = is_finite_timestamp(ticks) if per_second else is_finite_date(ticks)
        if per_second == MICROS_PER_SECOND:
            reading = reading_of(ticks, MICROS_PER_SECOND, &zone)
        elif per_second:
            reading = reading_of(ticks, BILLION, &zone)
        else:
            reading = reading_of(ticks * SECONDS_PER_DAY, 1, &zone)
        if is_finite:
            out[row] = view_of(text, write_by_format(text, form, reading, name))
        else:
            out[row] = view_of(text, write_infinity(text, ticks))
        keep_string(&out[row], call.heap)
    return 0


cdef int64_t format_dates(Call* call) except -1 nogil:
    return write_rows(call, write_date)


cdef int64_t format_times(Call* call) except -1 nogil:
    return write_rows(call, write_time)


cdef int64_t format_zoned_times(Call* call) except -1 nogil:
    return write_rows(call, write_zoned_time)


cdef int64_t format_timestamps(Call* call) except -1 nogil:
    return write_rows(call, write_timestamp)


cdef int64_t format_intervals(Call* call) except -1 nogil:
    return write_rows(call, write_interval)


date = kernel(format_dates)
time = kernel(format_times)
zoned_time = kernel(format_zoned_times)
timestamp = kernel(format_timestamps)
instant = kernel(format_instants)
interval = kernel(format_intervals)
by_format = kernel(format_by_format)
