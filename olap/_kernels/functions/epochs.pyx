"""Dates, times and intervals as numbers, and the other way round.

The number of an infinite date or timestamp is NULL.
"""

from libc.math cimport fabs, llround, nearbyint
from libc.stdint cimport int32_t, int64_t

from olap._kernels.functions.gregorian cimport (
    MICROS_PER_DAY, MICROS_PER_HOUR, MICROS_PER_MINUTE, SECONDS_PER_DAY, days_of, floor_divide,
    floor_modulo, is_date, is_finite_date, is_finite_timestamp,
)
from olap._kernels.functions.operands cimport int32s, int64s, intervals, parameter, set_null
from olap._kernels.scalar cimport Call, kernel, reject
from olap._kernels.vector cimport Interval, int128

cdef enum:
    JULIAN_DAY_OF_EPOCH = 2_440_588


cdef int64_t seconds_of_micros(Call* call) except -1 nogil:
    cdef const int64_t* micros = int64s(call, 0)
    cdef double* out = <double*>call.out.data
    cdef size_t row
    for row in range(call.count):
        out[row] = micros[row] / 1e6
        if not is_finite_timestamp(micros[row]):
            set_null(call, row)
    return 0


cdef inline int64_t scale_dates(Call* call, double per_day, double first) noexcept nogil:
    cdef const int32_t* dates = int32s(call, 0)
    cdef double* out = <double*>call.out.data
    cdef size_t row
    for row in range(call.count):
        out[row] = dates[row] * per_day + first
        if not is_finite_date(dates[row]):
            set_null(call, row)
    return 0


cdef int64_t seconds_of_dates(Call* call) except -1 nogil:
    return scale_dates(call, SECONDS_PER_DAY, 0)


cdef int64_t julian_days_of_dates(Call* call) except -1 nogil:
    return scale_dates(call, 1, JULIAN_DAY_OF_EPOCH)


cdef int64_t julian_days_of_micros(Call* call) except -1 nogil:
    cdef const int64_t* micros = int64s(call, 0)
    cdef double* out = <double*>call.out.data
    cdef size_t row
    for row in range(call.count):
        out[row] = floor_divide(micros[row], MICROS_PER_DAY) + JULIAN_DAY_OF_EPOCH
        out[row] += floor_modulo(micros[row], MICROS_PER_DAY) / <double>MICROS_PER_DAY
        if not is_finite_timestamp(micros[row]):
            set_null(call, row)
    return 0


cdef int64_t seconds_of_intervals(Call* call) except -1 nogil:
    """A year counts as 365.25 days, and a month that is left over as 30."""
    cdef const Interval* spans = intervals(call, 0)
    cdef double* out = <double*>call.out.data
    cdef double days
    cdef size_t row
    for row in range(call.count):
        days = spans[row].months // 12 * 365.25 + spans[row].months % 12 * 30 + spans[row].days
        out[row] = days * SECONDS_PER_DAY + spans[row].micros / 1e6
    return 0


cdef int64_t count_ticks(Call* call) except -1 nogil:
    """Here and below, the parameters are a factor and a divisor, of which one is 1."""
    cdef const int64_t* ticks = int64s(call, 0)
    cdef int64_t* out = <int64_t*>call.out.data
    cdef int64_t factor = parameter(call, 0), divisor = parameter(call, 1)
    cdef int128 count
    cdef size_t row
    for row in range(call.count):
        count = <int128>ticks[row] * factor if divisor == 1 else floor_divide(ticks[row], divisor)
        out[row] = count
        if not is_finite_timestamp(ticks[row]):
            set_null(call, row)
        elif count != out[row] and reject(call, row):
            return row + 1
    return 0


cdef int64_t count_ticks_of_intervals(Call* call) except -1 nogil:
    """Every month counts as 30 days."""
    cdef const Interval* spans = intervals(call, 0)
    cdef int64_t* out = <int64_t*>call.out.data
    cdef int64_t factor = parameter(call, 0), divisor = parameter(call, 1)
    cdef int128 count
    cdef size_t row
    for row in range(call.count):
        count = (<int128>spans[row].months * 30 + spans[row].days) * (MICROS_PER_DAY // divisor)
        out[row] = count = (count + spans[row].micros // divisor) * factor
        if count != out[row] and reject(call, row):
            return row + 1
    return 0


cdef int64_t timestamps_of_counts(Call* call) except -1 nogil:
    cdef const int64_t* counts = int64s(call, 0)
    cdef int64_t* out = <int64_t*>call.out.data
    cdef int64_t factor = parameter(call, 0)
    cdef int128 ticks
    cdef size_t row
    for row in range(call.count):
        out[row] = ticks = <int128>counts[row] * factor
        if not is_finite_timestamp(ticks) and reject(call, row):
            return row + 1
    return 0


cdef int64_t timestamps_of_seconds(Call* call) except -1 nogil:
    cdef const double* seconds = <const double*>call.arguments[0].data
    cdef int64_t* out = <int64_t*>call.out.data
    cdef size_t row
    for row in range(call.count):
        out[row] = 0
        if fabs(seconds[row] * 1e6) < 9223372036854775808.0:
            out[row] = <int64_t>nearbyint(seconds[row] * 1e6)
        elif reject(call, row):
            return row + 1
    return 0


cdef int64_t make_dates(Call* call) except -1 nogil:
    cdef const int64_t* years = int64s(call, 0)
    cdef const int64_t* months = int64s(call, 1)
    cdef const int64_t* days = int64s(call, 2)
    cdef int32_t* out = <int32_t*>call.out.data
    cdef size_t row
    for row in range(call.count):
        out[row] = 0
        if is_date(years[row], months[row], days[row]):
            out[row] = days_of(years[row], months[row], days[row])
        elif reject(call, row):
            return row + 1
    return 0


cdef int64_t make_times(Call* call) except -1 nogil:
    """A leap second runs into the next minute."""
    cdef const int64_t* hours = int64s(call, 0)
    cdef const int64_t* minutes = int64s(call, 1)
    cdef const double* seconds = <const double*>call.arguments[2].data
    cdef int64_t* out = <int64_t*>call.out.data
    cdef size_t row
    for row in range(call.count):
        out[row] = -1
        if 0 <= hours[row] <= 24 and 0 <= minutes[row] < 60 and 0 <= seconds[row] < 61:
            out[row] = hours[row] * MICROS_PER_HOUR + minutes[row] * MICROS_PER_MINUTE
            out[row] += llround(seconds[row] * 1e6)
        if not 0 <= out[row] <= MICROS_PER_DAY and reject(call, row):
            return row + 1
    return 0


seconds_of_date = kernel(seconds_of_dates)
seconds_of_ticks = kernel(seconds_of_micros)
seconds_of_interval = kernel(seconds_of_intervals)
julian_day_of_date = kernel(julian_days_of_dates)
julian_day_of_timestamp = kernel(julian_days_of_micros)
ticks_of_moment = kernel(count_ticks)
ticks_of_interval = kernel(count_ticks_of_intervals)
timestamp_of_count = kernel(timestamps_of_counts)
timestamp_of_seconds = kernel(timestamps_of_seconds)
make_date = kernel(make_dates)
make_time = kernel(make_times)
