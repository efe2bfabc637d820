"""How far apart two moments are, and the bucket of time in which one lies.

The distance to an infinite moment is NULL.
"""

from libc.stdint cimport int32_t, int64_t

from olap._kernels.functions.gregorian cimport (
    MICROS_PER_DAY, Civil, civil_of, days_in_month, days_of, floor_divide, floor_modulo,
    is_finite_date, is_finite_timestamp,
)
from olap._kernels.functions.operands cimport int32s, int64s, intervals, parameter, set_null
from olap._kernels.functions.stepping cimport month_of
from olap._kernels.functions.zoned_steps cimport after_days, after_months, day_of
from olap._kernels.functions.zones cimport Zone, fixed_zone, wall_of, zone_in_row
from olap._kernels.scalar cimport Call, kernel, reject
from olap._kernels.vector cimport Interval, int128

# From one instant to another, in whole units of so many microseconds, days or months.
ctypedef int128 (*Measure)(Zone* zone, int64_t start, int64_t end, int64_t unit) noexcept nogil


cdef int64_t count_days(Call* call) except -1 nogil:
    cdef const int32_t* starts = int32s(call, 0)
    cdef const int32_t* ends = int32s(call, 1)
    cdef int64_t* out = <int64_t*>call.out.data
    cdef size_t row, count = call.count
    cdef int infinite = 0
    for row in range(count):
        out[row] = <int64_t>ends[row] - starts[row]
        infinite |= (not is_finite_date(starts[row])) | (not is_finite_date(ends[row]))
    for row in range(count if infinite else 0):
        if not (is_finite_date(starts[row]) and is_finite_date(ends[row])):
            set_null(call, row)
    return 0


cdef int64_t count_boundaries(Call* call) except -1 nogil:
    """The parameter is the microseconds in a unit."""
    cdef const int64_t* starts = int64s(call, 0)
    cdef const int64_t* ends = int64s(call, 1)
    cdef int64_t* out = <int64_t*>call.out.data
    cdef int64_t unit = parameter(call, 0)
    cdef int128 count
    cdef size_t row
    for row in range(call.count):
        out[row] = count = <int128>floor_divide(ends[row], unit) - floor_divide(starts[row], unit)
        if not (is_finite_timestamp(starts[row]) and is_finite_timestamp(ends[row])):
            set_null(call, row)
        elif count != out[row] and reject(call, row):
            return row + 1
    return 0


cdef int128 in_micros(Zone* zone, int64_t start, int64_t end, int64_t unit) noexcept nogil:
    cdef int128 distance = <int128>end - start
    return <int64_t>distance // unit if distance == <int64_t>distance else distance // unit


cdef int128 in_days(Zone* zone, int64_t start, int64_t end, int64_t unit) noexcept nogil:
    cdef int64_t sign = 1 if start <= end else -1
    cdef int64_t days = max(sign * (day_of(wall_of(zone, end)) - day_of(wall_of(zone, start))), 0)
    while sign * (after_days(zone, start, sign * days) - end) > 0:
        days -= 1
    return sign * days // unit


cdef int128 in_months(Zone* zone, int64_t start, int64_t end, int64_t unit) noexcept nogil:
    cdef int64_t sign = 1 if start <= end else -1, months = month_of(day_of(wall_of(zone, end)))
    months = max(sign * (months - month_of(day_of(wall_of(zone, start)))), 0)
    while sign * (after_months(zone, start, sign * months) - end) > 0:
        months -= 1
    return sign * months // unit


cdef inline int64_t count_whole(Call* call, Measure measure) except -1 nogil:
    """As in DuckDB, instants, which have a zone, are counted from the start even if that is later.

    Wall times are always counted from the earlier one.
    """
    cdef const int64_t* starts = int64s(call, 0)
    cdef const int64_t* ends = int64s(call, 1)
    cdef int64_t* out = <int64_t*>call.out.data
    cdef int64_t start, end, unit = parameter(call, 0)
    cdef Zone zone = fixed_zone(0)
    cdef int128 count
    cdef size_t row
    for row in range(call.count):
        start, end, out[row] = starts[row], ends[row], 0
        if not (is_finite_timestamp(start) and is_finite_timestamp(end)):
            set_null(call, row)
            continue
        if call.argument_count == 3:
            zone_in_row(&zone, call, row)
        if call.argument_count == 3 or start <= end:
            out[row] = count = measure(&zone, start, end, unit)
        else:
            out[row] = count = -measure(&zone, end, start, unit)
        if count != out[row] and reject(call, row):
            return row + 1
    return 0


cdef int64_t count_whole_micros(Call* call) except -1 nogil:
    return count_whole(call, in_micros)


cdef int64_t count_whole_days(Call* call) except -1 nogil:
    return count_whole(call, in_days)


cdef int64_t count_whole_months(Call* call) except -1 nogil:
    return count_whole(call, in_months)


cdef int64_t subtract_instants(Call* call) except -1 nogil:
    """Whole days of the zone, and the time that is left."""
    cdef const int64_t* minuends = int64s(call, 0)
    cdef const int64_t* subtrahends = int64s(call, 1)
    cdef Interval* out = <Interval*>call.out.data
    cdef Zone zone = fixed_zone(0)
    cdef int64_t start, end, days, sign
    cdef size_t row
    for row in range(call.count):
        start, end = min(minuends[row], subtrahends[row]), max(minuends[row], subtrahends[row])
        sign = 1 if end == minuends[row] else -1
        zone_in_row(&zone, call, row)
        days = in_days(&zone, start, end, 1)
        out[row].months, out[row].days = 0, sign * days
        out[row].micros = sign * (end - after_days(&zone, start, days))
        if not (is_finite_timestamp(start) and is_finite_timestamp(end)) and reject(call, row):
            return row + 1
    return 0


cdef Interval age_between(int64_t start, int64_t end) noexcept nogil:
    """Field by field. A month that is borrowed from has the length of the start's."""
    cdef Civil first = civil_of(floor_divide(start, MICROS_PER_DAY))
    cdef Civil last = civil_of(floor_divide(end, MICROS_PER_DAY))
    cdef Interval age
    age.months = 12 * (last.year - first.year) + last.month - first.month
    age.days = last.day - first.day
    age.micros = floor_modulo(end, MICROS_PER_DAY) - floor_modulo(start, MICROS_PER_DAY)
    if age.micros < 0:
        age.days, age.micros = age.days - 1, age.micros + MICROS_PER_DAY
    if age.days < 0:
        age.months, age.days = age.months - 1, age.days + days_in_month(first.year, first.month)
    return age


cdef int64_t ages(Call* call) except -1 nogil:
    cdef const int64_t* ends = int64s(call, 0)
    cdef const int64_t* starts = int64s(call, 1)
    cdef Interval* out = <Interval*>call.out.data
    cdef Interval age
    cdef size_t row
    for row in range(call.count):
        age = age_between(min(starts[row], ends[row]), max(starts[row], ends[row]))
        if ends[row] < starts[row]:
            age.months, age.days, age.micros = -age.months, -age.days, -age.micros
        out[row] = age
        if not (is_finite_timestamp(starts[row]) and is_finite_timestamp(ends[row])):
            set_null(call, row)
    return 0


cdef inline int128 bucket_of_months(int64_t months, int64_t moment, int64_t origin) noexcept nogil:
    """Of the origin only the month counts."""
    cdef int64_t month = month_of(day_of(moment))
    month -= floor_modulo(month - month_of(day_of(origin)), months)
    return <int128>days_of(floor_divide(month, 12), floor_modulo(month, 12) + 1, 1) * MICROS_PER_DAY


cdef inline int128 bucket_of_micros(int64_t width, int64_t moment, int64_t origin) noexcept nogil:
    cdef int128 distance = <int128>moment - origin
    if distance != <int64_t>distance:
        distance %= width
    return <int128>moment - floor_modulo(distance, width)


cdef int64_t buckets(Call* call) except -1 nogil:
    """The arguments are a width, a timestamp and an origin. An infinite timestamp stays so."""
    cdef const Interval* widths = intervals(call, 0)
    cdef const int64_t* moments = int64s(call, 1)
    cdef const int64_t* origins = int64s(call, 2)
    cdef int64_t* out = <int64_t*>call.out.data
    cdef int128 start, micros
    cdef Interval width
    cdef size_t row
    for row in range(call.count):
        width, out[row] = widths[row], moments[row]
        micros = <int128>width.days * MICROS_PER_DAY + width.micros
        if not is_finite_timestamp(origins[row]):
            set_null(call, row)
            continue
        if width.months == 0 and micros > 0 and micros == <int64_t>micros:
            start = bucket_of_micros(micros, moments[row], origins[row])
        elif width.months > 0 and width.days == 0 and width.micros == 0:
            start = bucket_of_months(width.months, moments[row], origins[row])
        elif reject(call, row):
            return row + 1
        else:
            continue
        if is_finite_timestamp(moments[row]):
            out[row] = start
            if not is_finite_timestamp(start) and reject(call, row):
                return row + 1
    return 0


days_apart = kernel(count_days)
boundaries_apart = kernel(count_boundaries)
whole_micros = kernel(count_whole_micros)
whole_days = kernel(count_whole_days)
whole_months = kernel(count_whole_months)
interval_between_instants = kernel(subtract_instants)
age = kernel(ages)
bucket = kernel(buckets)
