"""Dates as ClickHouse reads them from text, and as it numbers their weeks."""

from libc.stdint cimport int32_t, int64_t
from libc.string cimport memset

from olap._kernels.functions.gregorian cimport (
    SECONDS_PER_DAY, civil_of, days_of, is_date, is_finite_timestamp,
)
from olap._kernels.functions.operands cimport int32s, int64s, parameter, strings
from olap._kernels.functions.scanning cimport (
    at_digit, at_end, read_rows, stripped, take_byte, take_digits, take_spaces, take_word,
)
from olap._kernels.functions.spans cimport Span, size_of, span_of
from olap._kernels.functions.stepping cimport since_monday
from olap._kernels.functions.zones cimport (
    Zone, offset_at, offset_on_wall, require_zone, take_offset, text_parameter,
)
from olap._kernels.scalar cimport Call, is_valid, kernel, reject
from olap._kernels.vector cimport int128

cdef enum:
    BILLION = 1_000_000_000


cdef struct Moment:
    int64_t seconds
    int64_t nanos
    bint is_instant  # and not a wall time


ctypedef bint (*MomentReader)(Span text, Moment* moment, const Call* call) noexcept nogil


cdef inline size_t leading_digits(Span text) noexcept nogil:
    cdef const char* start = text.at
    while at_digit(&text):
        text.at += 1
    return text.at - start


cdef inline int64_t take_field(Span* text) noexcept nogil:
    """One or two digits, after a separator if there is one."""
    if not at_end(text) and text.at[0] in b"-/.:":
        text.at += 1
    return take_digits(text, 2)


cdef bint take_day(Span* text, int64_t* days) noexcept nogil:
    if leading_digits(text[0]) not in (4, 8, 14):
        return False
    cdef int64_t year = take_digits(text, 4), month = take_field(text), day = take_field(text)
    if year == month == day == 0:  # how MySQL writes no date
        year, month, day = 1970, 1, 1
    days[0] = days_of(year, month, day)
    return is_date(year, month, day)


cdef int64_t take_nanos(Span* text) noexcept nogil:
    cdef int64_t nanos = 0, unit = BILLION
    if take_byte(text, c"."):
        while at_digit(text):
            unit //= 10
            nanos += unit * take_digits(text, 1)
    return nanos


cdef bint take_clock(Span* text, Moment* moment) noexcept nogil:
    cdef int64_t hour = take_digits(text, 2), minute = take_field(text), second = 0
    if at_digit(text) or take_byte(text, c":"):
        second = take_digits(text, 2)
    moment.seconds += 3600 * hour + 60 * minute + second
    moment.nanos = take_nanos(text)
    return 0 <= hour < 24 and 0 <= minute < 60 and 0 <= second < 60


cdef bint take_wall_time(Span* text, Moment* moment) noexcept nogil:
    if not take_day(text, &moment.seconds):
        return False
    moment.seconds *= SECONDS_PER_DAY
    if at_digit(text) or take_byte(text, c" ") or take_byte(text, c"T"):
        return take_clock(text, moment)
    return True


cdef bint read_unix_time(Span text, Moment* moment) noexcept nogil:
    cdef int64_t unit = 1000 if leading_digits(text) == 13 else 1
    cdef int64_t count = take_digits(&text, 13)
    moment.seconds, moment.is_instant = count // unit, True
    moment.nanos = count % unit * (BILLION // unit) if unit > 1 else take_nanos(&text)
    return at_end(&text)


cdef bint read_any_moment(Span text, Moment* moment, const Call* call) noexcept nogil:
    cdef int64_t offset = 0
    text = stripped(text)
    if leading_digits(text) in (9, 10, 13):
        return read_unix_time(text, moment)
    if not take_wall_time(&text, moment):
        return False
    take_spaces(&text)
    if take_word(&text, "z") or take_word(&text, "utc") or take_word(&text, "gmt"):
        moment.is_instant = True
    elif not at_end(&text):
        moment.is_instant = take_offset(&text, &offset)
        if not moment.is_instant:
            return False
    moment.seconds -= offset
    return at_end(&text)


cdef bint read_plain_moment(Span text, Moment* moment, const Call* call) noexcept nogil:
    """No zone, and no field left out. Only a type that keeps a fraction can have one."""
    cdef size_t digits = leading_digits(text), size = size_of(text)
    if 4 < digits <= 13:
        return read_unix_time(text, moment)
    if size != 10 and (size < 19 or (size > 19 and parameter(call, 0) == 1)):
        return False
    return take_wall_time(&text, moment) and at_end(&text)


cdef inline int64_t earlier_offset(Zone* zone, int64_t wall) noexcept nogil:
    """For a time that comes twice or is skipped, the offset that makes it the earlier instant."""
    cdef int64_t offset = offset_on_wall(zone, wall), actual = offset_at(zone, wall - offset)
    if actual != offset:
        return max(actual, offset)
    cdef int64_t before = offset_at(zone, wall - offset - SECONDS_PER_DAY)
    return before if before > offset and offset_at(zone, wall - before) == before else offset


cdef inline int64_t read_moments(Call* call, MomentReader read) except -1 nogil:
    """The parameters are the ticks in a second, the nanoseconds to round down to, and the zone."""
    cdef int64_t* out = <int64_t*>memset(call.out.data, 0, call.count * sizeof(int64_t))
    cdef int64_t per_second = parameter(call, 0), step = parameter(call, 1)
    cdef int128 ticks
    cdef Moment moment
    cdef Zone zone
    cdef size_t row
    require_zone(&zone, text_parameter(call, 2))
    for row in range(call.count):
        if not is_valid(call.out, row):
            continue
        moment = Moment(0, 0, False)
        if read(span_of(&strings(call, 0)[row]), &moment, call):
            if not moment.is_instant:
                moment.seconds -= earlier_offset(&zone, moment.seconds)
            ticks = <int128>moment.seconds * per_second
            if moment.nanos:
                ticks += (moment.nanos - moment.nanos % step) * per_second // BILLION
            if is_finite_timestamp(ticks):
                out[row] = ticks
                continue
        if reject(call, row):
            return row + 1
    return 0


cdef int read_day(Span text, void* out, const Call* call) except -1 nogil:
    cdef Moment moment = Moment(0, 0, False)
    cdef int64_t days = 0
    if not take_day(&text, &days):
        return False
    (<int32_t*>out)[0] = days
    if take_byte(&text, c" ") or take_byte(&text, c"T"):
        return take_clock(&text, &moment) and at_end(&text)
    return at_end(&text)


cdef inline int64_t first_week(int64_t year, int64_t mode) noexcept nogil:
    """The day on which week 1 begins."""
    cdef int64_t last = 7  # the day of January that it must have
    if mode >= 8:
        last = 1
    elif mode in (1, 3, 4, 6):
        last = 4
    cdef int64_t day = days_of(year, 1, last)
    return day - since_monday(day + 1 - mode % 2)


cdef int64_t number_weeks(Call* call) except -1 nogil:
    """100 times the year, plus the week. The second argument is MySQL's mode, from 0 to 9."""
    cdef int64_t* out = <int64_t*>call.out.data
    cdef int64_t day, mode, year
    cdef size_t row
    for row in range(call.count):
        day, mode = int32s(call, 0)[row], int64s(call, 1)[row]
        if not 0 <= mode <= 9 and reject(call, row):
            return row + 1
        year = civil_of(day).year
        if mode >= 8 or mode & 2:  # a week is then never 0, and lies in one year as a whole
            year += (day >= first_week(year + 1, mode)) - (day < first_week(year, mode))
        out[row] = 100 * year + (day - first_week(year, mode) + 7) // 7
    return 0


cdef int64_t parse_any_moments(Call* call) except -1 nogil:
    return read_moments(call, read_any_moment)


cdef int64_t parse_plain_moments(Call* call) except -1 nogil:
    return read_moments(call, read_plain_moment)


cdef int64_t parse_days(Call* call) except -1 nogil:
    return read_rows(call, read_day)


any_moment = kernel(parse_any_moments)
plain_moment = kernel(parse_plain_moments)
day = kernel(parse_days)
year_and_week = kernel(number_weeks)
