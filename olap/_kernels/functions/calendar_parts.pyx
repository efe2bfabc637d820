"""The parts of dates, times and intervals. The parameter of a kernel is a `part_code`.

Any part of an infinite date or timestamp is NULL.
"""

from libc.stdint cimport int32_t, int64_t

from olap._kernels.functions.gregorian cimport (
    MICROS_PER_DAY, MICROS_PER_HOUR, MICROS_PER_MINUTE, MICROS_PER_SECOND, Civil, civil_of,
    days_in_month, days_of, floor_divide, floor_modulo, is_finite_date, is_finite_timestamp,
)
from olap._kernels.functions.operands cimport int32s, int64s, intervals, parameter, set_null
from olap._kernels.functions.stepping cimport since_monday, thursday_of
from olap._kernels.scalar cimport Call, kernel, reject
from olap._kernels.vector cimport Interval, int128

cdef enum Part:
    MILLENNIUM, CENTURY, DECADE, YEAR, ISOYEAR, QUARTER, MONTH, WEEK, YEARWEEK, ERA
    DAY, DAYOFWEEK, ISODOW, DAYOFYEAR, HOUR, MINUTE, SECOND, EPOCH, MILLISECOND, MICROSECOND

cdef list PART_NAMES = """
    millennium century decade year isoyear quarter month week yearweek era
    day dayofweek isodow dayofyear hour minute second epoch millisecond microsecond
""".split()


def part_code(str name):
    return PART_NAMES.index(name).to_bytes(8, "little")


cdef inline int64_t ordinal_period(int64_t year, int64_t length) noexcept nogil:
    """There is no century 0: the year 1 begins century 1, and 1 BC ends century -1."""
    return (year - 1) // length + 1 if year > 0 else year // length - 1


cdef int64_t rare_date_part(int32_t days, Part part) noexcept nogil:
    cdef Civil civil = civil_of(days)
    cdef int64_t year = civil.year, week
    if part == QUARTER:
        return (civil.month + 2) // 3
    if part == DAYOFWEEK:
        return (since_monday(days) + 1) % 7
    if part == ISODOW:
        return since_monday(days) + 1
    if part == DAYOFYEAR:
        return days - days_of(year, 1, 1) + 1
    if part == DECADE:
        return year // 10
    if part == CENTURY or part == MILLENNIUM:
        return ordinal_period(year, 100 if part == CENTURY else 1000)
    if part == ERA:
        return year > 0
    if part >= HOUR:
        return 0
    year = civil_of(thursday_of(days)).year
    week = (thursday_of(days) - days_of(year, 1, 1)) // 7 + 1
    if part == YEARWEEK:
        return year * 100 + (week if year > 0 else -week)
    return week if part == WEEK else year


cdef int64_t parts_of_dates(Call* call) except -1 nogil:
    cdef const int32_t* dates = int32s(call, 0)
    cdef int64_t* out = <int64_t*>call.out.data
    cdef Part part = <Part>parameter(call, 0)
    cdef size_t row, count = call.count
    cdef Civil civil
    if part == YEAR:
        for row in range(count):
            out[row] = civil_of(dates[row]).year
    elif part == MONTH or part == DAY:
        for row in range(count):
            civil = civil_of(dates[row])
            out[row] = civil.month if part == MONTH else civil.day
    else:
        for row in range(count):
            out[row] = rare_date_part(dates[row], part)
    for row in range(count):
        if not is_finite_date(dates[row]):
            set_null(call, row)
    return 0


cdef inline int64_t clock_part(int64_t micros, Part part) noexcept nogil:
    if part == HOUR:
        return micros // MICROS_PER_HOUR
    if part == MINUTE:
        return micros % MICROS_PER_HOUR // MICROS_PER_MINUTE
    micros %= MICROS_PER_MINUTE
    if part == SECOND:
        return micros // MICROS_PER_SECOND
    return micros // 1000 if part == MILLISECOND else micros


cdef int64_t parts_of_timestamps(Call* call) except -1 nogil:
    """Only the parts of the time of day."""
    cdef const int64_t* micros = int64s(call, 0)
    cdef int64_t* out = <int64_t*>call.out.data
    cdef Part part = <Part>parameter(call, 0)
    cdef size_t row, count = call.count
    for row in range(count):
        out[row] = clock_part(floor_modulo(micros[row], MICROS_PER_DAY), part)
        if not is_finite_timestamp(micros[row]):
            set_null(call, row)
    return 0


cdef int64_t nanoseconds_of_minutes(Call* call) except -1 nogil:
    cdef const int64_t* nanos = int64s(call, 0)
    cdef int64_t* out = <int64_t*>call.out.data
    cdef size_t row, count = call.count
    for row in range(count):
        out[row] = floor_modulo(nanos[row], 1000 * MICROS_PER_MINUTE)
        if not is_finite_timestamp(nanos[row]):
            set_null(call, row)
    return 0


cdef int64_t parts_of_times(Call* call) except -1 nogil:
    cdef const int64_t* micros = int64s(call, 0)
    cdef int64_t* out = <int64_t*>call.out.data
    cdef Part part = <Part>parameter(call, 0)
    cdef size_t row, count = call.count
    for row in range(count):
        out[row] = clock_part(micros[row], part)
    return 0


cdef inline int64_t months_in(Part part) noexcept nogil:
    """For the parts up to MONTH."""
    if part == MILLENNIUM:
        return 12_000
    if part == CENTURY:
        return 1200
    if part == DECADE:
        return 120
    if part == QUARTER:
        return 3
    return 1 if part == MONTH else 12


cdef inline int64_t micros_in(Part part) noexcept nogil:
    """For the parts from DAY on."""
    if part < HOUR:
        return MICROS_PER_DAY
    if part == HOUR:
        return MICROS_PER_HOUR
    if part == MINUTE:
        return MICROS_PER_MINUTE
    if part == MILLISECOND:
        return 1000
    return 1 if part == MICROSECOND else MICROS_PER_SECOND


cdef int64_t parts_of_intervals(Call* call) except -1 nogil:
    cdef const Interval* spans = intervals(call, 0)
    cdef int64_t* out = <int64_t*>call.out.data
    cdef Part part = <Part>parameter(call, 0)
    cdef size_t row
    for row in range(call.count):
        if part >= HOUR:
            out[row] = clock_part(spans[row].micros, part)
        elif part == DAY:
            out[row] = spans[row].days
        elif part == MONTH:
            out[row] = spans[row].months % 12
        elif part == QUARTER:
            out[row] = spans[row].months % 12 // 3 + 1
        else:
            out[row] = spans[row].months // months_in(part)
    return 0


cdef inline int64_t first_day(int32_t days, Part part) noexcept nogil:
    """For the parts before DAY."""
    cdef Civil civil
    cdef int64_t years
    if part == WEEK or part == YEARWEEK:
        return days - since_monday(days)
    if part == ISOYEAR:
        days = days_of(civil_of(thursday_of(days)).year, 1, 4)
        return days - since_monday(days)
    civil = civil_of(days)
    if part == MONTH:
        return days - civil.day + 1
    if part == QUARTER:
        return days_of(civil.year, civil.month - (civil.month - 1) % 3, 1)
    years = months_in(part) // 12
    return days_of(civil.year - civil.year % <int32_t>years, 1, 1)


cdef inline int128 start_of(int64_t micros, Part part) noexcept nogil:
    if part < DAY:
        return <int128>first_day(floor_divide(micros, MICROS_PER_DAY), part) * MICROS_PER_DAY
    # The common units are spelled out so that they are constants to divide by.
    if part == MINUTE:
        return <int128>micros - floor_modulo(micros, MICROS_PER_MINUTE)
    if part == HOUR:
        return <int128>micros - floor_modulo(micros, MICROS_PER_HOUR)
    if part == DAY:
        return <int128>micros - floor_modulo(micros, MICROS_PER_DAY)
    return <int128>micros - floor_modulo(micros, micros_in(part))


cdef int64_t truncate_timestamps(Call* call) except -1 nogil:
    cdef const int64_t* micros = int64s(call, 0)
    cdef int64_t* out = <int64_t*>call.out.data
    cdef Part part = <Part>parameter(call, 0)
    cdef int128 start
    cdef size_t row
    for row in range(call.count):
        out[row] = micros[row]
        if is_finite_timestamp(micros[row]):
            out[row] = start = start_of(micros[row], part)
            if not is_finite_timestamp(start) and reject(call, row):
                return row + 1
    return 0


cdef int64_t truncate_intervals(Call* call) except -1 nogil:
    cdef Interval* out = <Interval*>call.out.data
    cdef Part part = <Part>parameter(call, 0)
    cdef Interval span
    cdef size_t row
    for row in range(call.count):
        span = intervals(call, 0)[row]
        span.micros -= span.micros % micros_in(part) if part >= HOUR else span.micros
        if part <= MONTH:
            span.months -= span.months % months_in(part)
            span.days = 0
        elif part < DAY:
            span.days -= span.days % 7
        out[row] = span
    return 0


cdef int64_t last_days(Call* call) except -1 nogil:
    cdef const int32_t* dates = int32s(call, 0)
    cdef int32_t* out = <int32_t*>call.out.data
    cdef Civil civil
    cdef int64_t last
    cdef size_t row
    for row in range(call.count):
        civil = civil_of(dates[row])
        out[row] = last = <int64_t>dates[row] - civil.day + days_in_month(civil.year, civil.month)
        if not is_finite_date(dates[row]):
            set_null(call, row)
        elif not is_finite_date(last) and reject(call, row):
            return row + 1
    return 0


part_of_date = kernel(parts_of_dates)
part_of_timestamp = kernel(parts_of_timestamps)
nanosecond = kernel(nanoseconds_of_minutes)
part_of_time = kernel(parts_of_times)
part_of_interval = kernel(parts_of_intervals)
truncate_timestamp = kernel(truncate_timestamps)
truncate_interval = kernel(truncate_intervals)
last_day = kernel(last_days)
