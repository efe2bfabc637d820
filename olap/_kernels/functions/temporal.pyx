"""Arithmetic on dates, times and intervals, and the casts among them.

The parameters of an operator are the sign of its second operand, and the ticks in a second of its
result. An infinite date or timestamp stays infinite.
"""

from libc.math cimport fabs, nearbyint, trunc
from libc.stdint cimport INT32_MAX, INT64_MAX, int32_t, int64_t

from olap._kernels.functions.gregorian cimport (
    MICROS_PER_DAY, MICROS_PER_SECOND, SECONDS_PER_DAY, coarser_ticks, fits_int32, floor_divide,
    floor_modulo, is_finite_date, is_finite_timestamp,
)
from olap._kernels.functions.operands cimport int32s, int64s, intervals, parameter
from olap._kernels.functions.stepping cimport days_in_months
from olap._kernels.scalar cimport Call, kernel, reject
from olap._kernels.vector cimport Interval, int128


cdef inline int64_t infinite_like(int64_t sign) noexcept nogil:
    return INT64_MAX if sign > 0 else -INT64_MAX


cdef inline bint set_interval(
    Interval* out, int128 months, int128 days, int128 micros
) noexcept nogil:
    out.months, out.days, out.micros = months, days, micros
    return fits_int32(months) and fits_int32(days) and micros == <int64_t>micros


cdef int64_t shift_dates(Call* call) except -1 nogil:
    cdef const int32_t* dates = int32s(call, 0)
    cdef const int32_t* days = int32s(call, 1)
    cdef int32_t* out = <int32_t*>call.out.data
    cdef int64_t shifted, sign = parameter(call, 0)
    cdef size_t row
    for row in range(call.count):
        out[row] = dates[row]
        if is_finite_date(dates[row]):
            out[row] = shifted = dates[row] + sign * days[row]
            if not is_finite_date(shifted) and reject(call, row):
                return row + 1
    return 0


cdef int64_t shift_times(Call* call) except -1 nogil:
    cdef const int64_t* times = int64s(call, 0)
    cdef const Interval* by = intervals(call, 1)
    cdef int64_t* out = <int64_t*>call.out.data
    cdef int64_t sign = parameter(call, 0)
    cdef size_t row
    for row in range(call.count):
        out[row] = floor_modulo(
            times[row] % MICROS_PER_DAY + sign * (by[row].micros % MICROS_PER_DAY), MICROS_PER_DAY
        )
    return 0


cdef int64_t shift_timestamps(Call* call) except -1 nogil:
    """Months go first."""
    cdef const int64_t* ticks = int64s(call, 0)
    cdef const Interval* by = intervals(call, 1)
    cdef int64_t* out = <int64_t*>call.out.data
    cdef int64_t days, sign = parameter(call, 0)
    cdef int64_t per_micro = parameter(call, 1) // MICROS_PER_SECOND
    cdef int64_t per_day = per_micro * MICROS_PER_DAY
    cdef int128 shifted
    cdef size_t row
    for row in range(call.count):
        out[row] = ticks[row]
        if not is_finite_timestamp(ticks[row]):
            continue
        shifted = ticks[row] + <int128>by[row].micros * (sign * per_micro)
        days = sign * by[row].days
        if by[row].months:
            days += days_in_months(floor_divide(ticks[row], per_day), sign * by[row].months)
        shifted += <int128>days * per_day
        out[row] = shifted
        if not is_finite_timestamp(shifted) and reject(call, row):
            return row + 1
    return 0


cdef int64_t join_date_and_time(Call* call) except -1 nogil:
    cdef const int32_t* dates = int32s(call, 0)
    cdef const int64_t* times = int64s(call, 1)
    cdef int64_t* out = <int64_t*>call.out.data
    cdef int128 micros
    cdef size_t row
    for row in range(call.count):
        out[row] = micros = <int128>dates[row] * MICROS_PER_DAY + times[row]
        if not is_finite_date(dates[row]):
            out[row] = infinite_like(dates[row])
        elif not is_finite_timestamp(micros) and reject(call, row):
            return row + 1
    return 0


cdef int64_t subtract_dates(Call* call) except -1 nogil:
    cdef const int32_t* later = int32s(call, 0)
    cdef const int32_t* earlier = int32s(call, 1)
    cdef int64_t* out = <int64_t*>call.out.data
    cdef size_t row, count = call.count
    for row in range(count):
        out[row] = <int64_t>later[row] - earlier[row]
    return 0


cdef int64_t subtract_timestamps(Call* call) except -1 nogil:
    cdef const int64_t* later = int64s(call, 0)
    cdef const int64_t* earlier = int64s(call, 1)
    cdef Interval* out = <Interval*>call.out.data
    cdef int128 micros
    cdef size_t row
    for row in range(call.count):
        micros = <int128>later[row] - earlier[row]
        out[row].months, out[row].days = 0, <int64_t>micros // MICROS_PER_DAY
        out[row].micros = <int64_t>micros % MICROS_PER_DAY
        if not (
            is_finite_timestamp(later[row])
            and is_finite_timestamp(earlier[row])
            and micros == <int64_t>micros
        ) and reject(call, row):
            return row + 1
    return 0


cdef int64_t sum_intervals(Call* call) except -1 nogil:
    cdef const Interval* a = intervals(call, 0)
    cdef const Interval* b = intervals(call, 1)
    cdef Interval* out = <Interval*>call.out.data
    cdef int128 sign = parameter(call, 0)
    cdef size_t row
    for row in range(call.count):
        if not set_interval(
            &out[row],
            a[row].months + sign * b[row].months,
            a[row].days + sign * b[row].days,
            a[row].micros + sign * b[row].micros,
        ) and reject(call, row):
            return row + 1
    return 0


cdef inline bint set_multiple(Interval* out, const Interval* unit, int128 times) noexcept nogil:
    return set_interval(out, unit.months * times, unit.days * times, unit.micros * times)


cdef int64_t negate_intervals(Call* call) except -1 nogil:
    cdef Interval* out = <Interval*>call.out.data
    cdef size_t row
    for row in range(call.count):
        if not set_multiple(&out[row], &intervals(call, 0)[row], -1) and reject(call, row):
            return row + 1
    return 0


cdef int64_t repeat_intervals(Call* call) except -1 nogil:
    cdef const Interval* units = intervals(call, 0)
    cdef const int64_t* times = int64s(call, 1)
    cdef Interval* out = <Interval*>call.out.data
    cdef size_t row
    for row in range(call.count):
        if not set_multiple(&out[row], &units[row], times[row]) and reject(call, row):
            return row + 1
    return 0


cdef int64_t normalize_intervals(Call* call) except -1 nogil:
    """A month is 30 days here. Only the months can be left negative."""
    cdef const Interval* spans = intervals(call, 0)
    cdef Interval* out = <Interval*>call.out.data
    cdef int64_t days
    cdef size_t row
    for row in range(call.count):
        days = spans[row].days + floor_divide(spans[row].micros, MICROS_PER_DAY)
        if not set_interval(
            &out[row],
            spans[row].months + floor_divide(days, 30),
            floor_modulo(days, 30),
            floor_modulo(spans[row].micros, MICROS_PER_DAY),
        ) and reject(call, row):
            return row + 1
    return 0


cdef inline double to_millionths(double value) noexcept nogil:
    return nearbyint(value * 1e6) / 1e6


cdef bint set_fractional(Interval* out, double months, double days, double micros) noexcept nogil:
    """A fraction of a month becomes days, and one of a day becomes time. None is carried up."""
    cdef double spare_days = to_millionths((months - trunc(months)) * 30)
    cdef double seconds = to_millionths(
        (days - trunc(days) + spare_days - trunc(spare_days)) * SECONDS_PER_DAY
    )
    cdef double whole_days = trunc(seconds / SECONDS_PER_DAY)
    days = trunc(days) + trunc(spare_days) + whole_days
    micros = nearbyint(micros + (seconds - whole_days * SECONDS_PER_DAY) * MICROS_PER_SECOND)
    if not fabs(months) + fabs(days) + fabs(micros) < 1e30:  # also if any is NaN
        set_interval(out, 0, 0, 0)
        return False
    return set_interval(out, <int128>months, <int128>days, <int128>micros)


cdef int64_t stretch_intervals(Call* call) except -1 nogil:
    cdef const Interval* spans = intervals(call, 0)
    cdef const double* by = <const double*>call.arguments[1].data
    cdef Interval* out = <Interval*>call.out.data
    cdef size_t row
    for row in range(call.count):
        if not set_fractional(
            &out[row],
            spans[row].months * by[row],
            spans[row].days * by[row],
            spans[row].micros * by[row],
        ) and reject(call, row):
            return row + 1
    return 0


cdef int64_t divide_intervals(Call* call) except -1 nogil:
    cdef const Interval* spans = intervals(call, 0)
    cdef const double* by = <const double*>call.arguments[1].data
    cdef Interval* out = <Interval*>call.out.data
    cdef size_t row
    for row in range(call.count):
        if not set_fractional(
            &out[row],
            spans[row].months / by[row],
            spans[row].days / by[row],
            spans[row].micros / by[row],
        ) and reject(call, row):
            return row + 1
    return 0


cdef int64_t refine_timestamps(Call* call) except -1 nogil:
    """The parameter is the new ticks in an old one."""
    cdef const int64_t* ticks = int64s(call, 0)
    cdef int64_t* out = <int64_t*>call.out.data
    cdef int64_t factor = parameter(call, 0), limit = (INT64_MAX - 1) // factor
    cdef size_t row
    for row in range(call.count):
        if -limit <= ticks[row] <= limit:
            out[row] = ticks[row] * factor
        else:
            out[row] = infinite_like(ticks[row])
            if is_finite_timestamp(ticks[row]) and reject(call, row):
                return row + 1
    return 0


cdef int64_t coarsen_timestamps(Call* call) except -1 nogil:
    """The parameter is the old ticks in a new one."""
    cdef const int64_t* ticks = int64s(call, 0)
    cdef int64_t* out = <int64_t*>call.out.data
    cdef int64_t factor = parameter(call, 0)
    cdef size_t row
    for row in range(call.count):
        out[row] = ticks[row]
        if not is_finite_timestamp(ticks[row]):
            continue
        if factor == 1000:  # nanoseconds are common enough to spare them a division
            out[row] = coarser_ticks(ticks[row], 1000)
        else:
            out[row] = coarser_ticks(ticks[row], factor)
    return 0


cdef int64_t cut_off_nanoseconds(Call* call) except -1 nogil:
    cdef const int64_t* nanos = int64s(call, 0)
    cdef int64_t* out = <int64_t*>call.out.data
    cdef size_t row, count = call.count
    for row in range(count):
        out[row] = floor_divide(nanos[row], 1000) if is_finite_timestamp(nanos[row]) else nanos[row]
    return 0


cdef int64_t dates_to_timestamps(Call* call) except -1 nogil:
    """Here and below, the parameter is the timestamp's ticks in a second."""
    cdef const int32_t* dates = int32s(call, 0)
    cdef int64_t* out = <int64_t*>call.out.data
    cdef int64_t per_day = parameter(call, 0) * SECONDS_PER_DAY
    cdef int64_t limit = min(INT64_MAX // per_day, INT32_MAX - 1)
    cdef size_t row
    for row in range(call.count):
        if -limit <= dates[row] <= limit:
            out[row] = dates[row] * per_day
        else:
            out[row] = infinite_like(dates[row])
            if is_finite_date(dates[row]) and reject(call, row):
                return row + 1
    return 0


cdef inline int64_t write_dates(Call* call, int64_t per_second) noexcept nogil:
    """Nanoseconds are rounded first, so that the date and the time agree with a TIMESTAMP's."""
    cdef const int64_t* ticks = int64s(call, 0)
    cdef int32_t* out = <int32_t*>call.out.data
    cdef int64_t days
    cdef size_t row
    for row in range(call.count):
        if per_second > MICROS_PER_SECOND:
            days = floor_divide(coarser_ticks(ticks[row], 1000), MICROS_PER_DAY)
        else:
            days = floor_divide(ticks[row], per_second * SECONDS_PER_DAY)
        out[row] = days
        if not is_finite_timestamp(ticks[row]):
            out[row] = INT32_MAX if days > 0 else -INT32_MAX
        elif not is_finite_date(days) and reject(call, row):
            return row + 1
    return 0


cdef int64_t timestamps_to_dates(Call* call) except -1 nogil:
    if parameter(call, 0) == MICROS_PER_SECOND:
        return write_dates(call, MICROS_PER_SECOND)
    return write_dates(call, parameter(call, 0))


cdef int64_t nanoseconds_to_dates(Call* call) except -1 nogil:
    """With no rounding, as DuckDB has it for an instant."""
    cdef const int64_t* nanos = int64s(call, 0)
    cdef int32_t* out = <int32_t*>call.out.data
    cdef size_t row
    for row in range(call.count):
        out[row] = floor_divide(nanos[row], 1000 * MICROS_PER_DAY)
        if not is_finite_timestamp(nanos[row]):
            out[row] = INT32_MAX if nanos[row] > 0 else -INT32_MAX
    return 0


cdef int64_t timestamps_to_times(Call* call) except -1 nogil:
    cdef const int64_t* ticks = int64s(call, 0)
    cdef int64_t* out = <int64_t*>call.out.data
    cdef int64_t per_second = parameter(call, 0), nanos_per_tick = 1_000_000_000 // per_second
    cdef size_t row
    for row in range(call.count):
        out[row] = coarser_ticks(
            floor_modulo(ticks[row], per_second * SECONDS_PER_DAY) * nanos_per_tick, 1000
        ) % MICROS_PER_DAY
        if not is_finite_timestamp(ticks[row]) and reject(call, row):
            return row + 1
    return 0


cdef int64_t nanoseconds_to_times(Call* call) except -1 nogil:
    cdef const int64_t* nanos = int64s(call, 0)
    cdef int64_t* out = <int64_t*>call.out.data
    cdef size_t row
    for row in range(call.count):
        out[row] = floor_modulo(nanos[row], 1000 * MICROS_PER_DAY)
        if not is_finite_timestamp(nanos[row]) and reject(call, row):
            return row + 1
    return 0


shift_date = kernel(shift_dates)
shift_time = kernel(shift_times)
shift_timestamp = kernel(shift_timestamps)
date_at_time = kernel(join_date_and_time)
days_between = kernel(subtract_dates)
interval_between = kernel(subtract_timestamps)
add_intervals = kernel(sum_intervals)
negate_interval = kernel(negate_intervals)
repeat_interval = kernel(repeat_intervals)
normalize_interval = kernel(normalize_intervals)
stretch_interval = kernel(stretch_intervals)
divide_interval = kernel(divide_intervals)
refine_timestamp = kernel(refine_timestamps)
coarsen_timestamp = kernel(coarsen_timestamps)
whole_microseconds = kernel(cut_off_nanoseconds)
date_to_timestamp = kernel(dates_to_timestamps)
timestamp_to_date = kernel(timestamps_to_dates)
nanoseconds_to_date = kernel(nanoseconds_to_dates)
timestamp_to_time = kernel(timestamps_to_times)
nanoseconds_to_time = kernel(nanoseconds_to_times)
