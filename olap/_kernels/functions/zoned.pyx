"""Instants and times of day in a time zone: conversions, steps and series.

A function's zone is its last argument, and may differ from row to row. A cast's is a parameter.
An infinite timestamp stays infinite.
"""

from libc.stdint cimport INT64_MAX, int64_t, uint64_t

from olap._kernels.functions.gregorian cimport (
    MICROS_PER_DAY, MICROS_PER_MINUTE, MICROS_PER_SECOND, floor_divide, floor_modulo,
    is_finite_date, is_finite_timestamp,
)
from olap._kernels.functions.operands cimport int32s, int64s, intervals, parameter, set_null
from olap._kernels.functions.results cimport check_size
from olap._kernels.functions.zoned_steps cimport after_interval
from olap._kernels.functions.zones cimport (
    GREATEST_OFFSET, Zone, fixed_zone, offset_at, offset_now, offset_of_timetz, offset_on_wall,
    pack_timetz, require_zone, time_of_timetz, zone_in_row, text_parameter,
)
from olap._kernels.scalar cimport Call, Kernel, ScalarLoop, is_valid, kernel, reject
from olap._kernels.vector cimport Interval, ListEntry, Vector, allocate, int128, take

# Adds to a count of ticks what turns an instant into its wall time, or the other way round.
ctypedef int128 (*Move)(Zone* zone, int64_t ticks, int64_t per_second) noexcept nogil


cdef inline int64_t whole_seconds(int64_t ticks, int64_t per_second) noexcept nogil:
    if per_second == MICROS_PER_SECOND:  # spelled out to be a constant to divide by
        return floor_divide(ticks, MICROS_PER_SECOND)
    return floor_divide(ticks, per_second)


cdef inline int128 to_wall(Zone* zone, int64_t ticks, int64_t per_second) noexcept nogil:
    return <int128>ticks + offset_at(zone, whole_seconds(ticks, per_second)) * per_second


cdef inline int128 to_instant(Zone* zone, int64_t ticks, int64_t per_second) noexcept nogil:
    return <int128>ticks - offset_on_wall(zone, whole_seconds(ticks, per_second)) * per_second


cdef inline bint move_one(
    int64_t* out, Move move, Zone* zone, int64_t ticks, int64_t per_second
) noexcept nogil:
    out[0] = ticks
    if not is_finite_timestamp(ticks):
        return True
    cdef int128 moved = move(zone, ticks, per_second)
    out[0] = moved
    return is_finite_timestamp(moved)


cdef inline int64_t move_rows(Call* call, Move move) except -1 nogil:
    """The parameter is the ticks in a second."""
    cdef const int64_t* ticks = int64s(call, 0)
    cdef int64_t* out = <int64_t*>call.out.data
    cdef int64_t per_second = parameter(call, 0)
    cdef Zone zone = fixed_zone(0)
    cdef size_t row
    for row in range(call.count):
        zone_in_row(&zone, call, row)
        if not move_one(&out[row], move, &zone, ticks[row], per_second) and reject(call, row):
            return row + 1
    return 0


cdef int64_t walls_of_instants(Call* call) except -1 nogil:
    return move_rows(call, to_wall)


cdef int64_t instants_of_walls(Call* call) except -1 nogil:
    return move_rows(call, to_instant)


# A cast between an instant and a wall time is a move, and a cast that knows no zones. The
# parameters are one for that cast, its loop, the instant's ticks in a second, and the zone.
def loop_address(Kernel cast):
    return <size_t>cast.loop


cdef inline int64_t move_for_cast(
    Call* call, Move move, const int64_t* ticks, int64_t* out
) except -1 nogil:
    cdef int64_t per_second = parameter(call, 2)
    cdef Zone zone
    cdef size_t row
    require_zone(&zone, text_parameter(call, 3))
    for row in range(call.count):
        if not move_one(&out[row], move, &zone, ticks[row], per_second) and reject(call, row):
            return row + 1
    return 0


cdef int64_t cast_instants(Call* call) except -1 nogil:
    cdef Vector walls = call.arguments[0]
    walls.data = take(call.heap, call.count * sizeof(int64_t))
    cdef int64_t failed = move_for_cast(call, to_wall, int64s(call, 0), <int64_t*>walls.data)
    cdef Call rest = call[0]
    rest.arguments = &walls
    return failed or (<ScalarLoop><size_t>parameter(call, 1))(&rest)


cdef int64_t cast_walls(Call* call) except -1 nogil:
    cdef int64_t failed = (<ScalarLoop><size_t>parameter(call, 1))(call)
    cdef int64_t* out = <int64_t*>call.out.data
    return failed or move_for_cast(call, to_instant, out, out)


cdef int64_t offsets_of_instants(Call* call) except -1 nogil:
    cdef const int64_t* micros = int64s(call, 0)
    cdef int64_t* out = <int64_t*>call.out.data
    cdef Zone zone = fixed_zone(0)
    cdef size_t row
    for row in range(call.count):
        zone_in_row(&zone, call, row)
        out[row] = offset_at(&zone, floor_divide(micros[row], MICROS_PER_SECOND))
        if not is_finite_timestamp(micros[row]):
            set_null(call, row)
    return 0


cdef inline int128 to_minute(Zone* zone, int64_t micros, int64_t per_second) noexcept nogil:
    cdef int64_t offset = offset_at(zone, floor_divide(micros, MICROS_PER_SECOND))
    cdef int64_t past = micros % MICROS_PER_MINUTE + offset * MICROS_PER_SECOND
    return <int128>micros - floor_modulo(past, MICROS_PER_MINUTE)


cdef int64_t starts_of_minutes(Call* call) except -1 nogil:
    """Before standard time, offsets were not whole minutes."""
    return move_rows(call, to_minute)


cdef int64_t shift_instants(Call* call) except -1 nogil:
    """The parameter is the ticks in a second."""
    cdef const int64_t* ticks = int64s(call, 0)
    cdef const Interval* by = intervals(call, 1)
    cdef int64_t* out = <int64_t*>call.out.data
    cdef int64_t micros, per_micro = parameter(call, 0) // MICROS_PER_SECOND
    cdef Zone zone = fixed_zone(0)
    cdef int128 moved
    cdef size_t row
    for row in range(call.count):
        out[row] = ticks[row]
        if is_finite_timestamp(ticks[row]):
            zone_in_row(&zone, call, row)
            micros = ticks[row] if per_micro == 1 else floor_divide(ticks[row], 1000)
            moved = ticks[row] + (after_interval(&zone, micros, by[row]) - micros) * per_micro
            out[row] = moved
            if not is_finite_timestamp(moved) and reject(call, row):
                return row + 1
    return 0


cdef inline int direction_of(Interval step) noexcept nogil:
    """1 or -1; 0 for no step at all; and 2 if its parts disagree."""
    cdef bint back = step.months < 0 or step.days < 0 or step.micros < 0
    cdef bint forth = step.months > 0 or step.days > 0 or step.micros > 0
    return 2 if back and forth else forth - back


cdef uint64_t walk(
    int64_t* out, Zone* zone, int64_t start, int128 stop, Interval step
) noexcept nogil:
    """Counts the instants short of `stop`, and writes them unless `out` is NULL."""
    cdef int sign = direction_of(step)
    cdef int128 at = start, length = (<int128>step.days * MICROS_PER_DAY + step.micros) * sign
    cdef uint64_t count = 0
    if sign * (stop - at) <= 0:
        return 0
    if out == NULL and not step.months and not (step.days and zone.rules != NULL):
        return (sign * (stop - at) - 1) // length + 1
    cdef int128 before
    while sign * (stop - at) > 0:
        if out != NULL:
            out[count] = at
        count += 1
        before, at = at, after_interval(zone, at, step)
        if at == before:  # a step back into a day that the zone skipped
            at += sign * length
    return count


cdef int64_t series(Call* call) except -1 nogil:
    """The parameter is 1 if the end belongs to the series."""
    cdef const int64_t* starts = int64s(call, 0)
    cdef const int64_t* ends = int64s(call, 1)
    cdef const Interval* steps = intervals(call, 2)
    cdef ListEntry* out = <ListEntry*>call.out.data
    cdef int128* stops = <int128*>take(call.heap, call.count * sizeof(int128))
    cdef Zone zone = fixed_zone(0)
    cdef size_t row, length, total = 0
    for row in range(call.count):
        out[row].offset, out[row].length = total, 0
        if direction_of(steps[row]) == 2 or not (
            is_finite_timestamp(starts[row]) and is_finite_timestamp(ends[row])
        ):
            if reject(call, row):
                return row + 1
        elif is_valid(call.out, row):
            zone_in_row(&zone, call, row)
            stops[row] = <int128>ends[row] + direction_of(steps[row]) * parameter(call, 0)
            out[row].length = length = walk(NULL, &zone, starts[row], stops[row], steps[row])
            check_size(length)
            total += length
            check_size(total)

    cdef Vector like = call.out.children[0]
    allocate(call.out.children, &like, total, call.heap)
    call.out.element_count = total
    cdef int64_t* elements = <int64_t*>call.out.children.data
    for row in range(call.count):
        if out[row].length:
            zone_in_row(&zone, call, row)
            walk(elements + out[row].offset, &zone, starts[row], stops[row], steps[row])
    return 0


cdef int64_t times_with_offsets(Call* call) except -1 nogil:
    """The cast from TIME, whose parameter is the zone."""
    cdef int64_t* out = <int64_t*>call.out.data
    cdef Zone zone
    require_zone(&zone, text_parameter(call, 0))
    cdef int64_t offset = offset_now(&zone)
    cdef size_t row
    for row in range(call.count):
        out[row] = pack_timetz(int64s(call, 0)[row], offset)
    return 0


cdef int64_t zoned_times_of_instants(Call* call) except -1 nogil:
    """The parameters are the ticks in a second, and the zone."""
    cdef const int64_t* ticks = int64s(call, 0)
    cdef int64_t* out = <int64_t*>call.out.data
    cdef int64_t second, offset, micros, per_second = parameter(call, 0)
    cdef Zone zone
    cdef size_t row
    require_zone(&zone, text_parameter(call, 1))
    for row in range(call.count):
        second = whole_seconds(ticks[row], per_second)
        offset = offset_at(&zone, second)
        micros = floor_modulo(ticks[row], per_second) * MICROS_PER_SECOND // per_second
        out[row] = at_offset(second % 86_400 * MICROS_PER_SECOND + micros, offset)
        if not is_finite_timestamp(ticks[row]) and reject(call, row):
            return row + 1
    return 0


cdef inline int64_t in_utc(int64_t packed) noexcept nogil:
    return time_of_timetz(packed) - offset_of_timetz(packed) * MICROS_PER_SECOND


cdef inline int64_t at_offset(int64_t utc, int64_t offset) noexcept nogil:
    return pack_timetz(floor_modulo(utc + offset * MICROS_PER_SECOND, MICROS_PER_DAY), offset)


cdef int64_t clocks_of_zoned_times(Call* call) except -1 nogil:
    cdef int64_t* out = <int64_t*>call.out.data
    cdef size_t row
    for row in range(call.count):
        out[row] = time_of_timetz(int64s(call, 0)[row])
    return 0


cdef int64_t offsets_of_zoned_times(Call* call) except -1 nogil:
    cdef int64_t* out = <int64_t*>call.out.data
    cdef size_t row
    for row in range(call.count):
        out[row] = offset_of_timetz(int64s(call, 0)[row])
    return 0


cdef int64_t shift_zoned_times(Call* call) except -1 nogil:
    """The parameter is the sign of the interval."""
    cdef const int64_t* times = int64s(call, 0)
    cdef int64_t* out = <int64_t*>call.out.data
    cdef int64_t by
    cdef size_t row
    for row in range(call.count):
        by = parameter(call, 0) * (intervals(call, 1)[row].micros % MICROS_PER_DAY)
        out[row] = at_offset(in_utc(times[row]) + by, offset_of_timetz(times[row]))
    return 0


cdef int64_t times_in_zones(Call* call) except -1 nogil:
    cdef int64_t* out = <int64_t*>call.out.data
    cdef Zone zone = fixed_zone(0)
    cdef size_t row
    for row in range(call.count):
        zone_in_row(&zone, call, row)
        out[row] = at_offset(in_utc(int64s(call, 0)[row]), offset_now(&zone))
    return 0


cdef int64_t times_at_offsets(Call* call) except -1 nogil:
    cdef const Interval* offsets = intervals(call, 1)
    cdef int64_t* out = <int64_t*>call.out.data
    cdef int64_t offset
    cdef size_t row
    for row in range(call.count):
        offset, out[row] = offsets[row].micros // MICROS_PER_SECOND, 0
        if -GREATEST_OFFSET <= offset <= GREATEST_OFFSET and not (
            offsets[row].months or offsets[row].days
        ):
            out[row] = at_offset(in_utc(int64s(call, 0)[row]), offset)
        elif reject(call, row):
            return row + 1
    return 0


cdef int64_t join_dates_and_zoned_times(Call* call) except -1 nogil:
    cdef int64_t* out = <int64_t*>call.out.data
    cdef int64_t days
    cdef int128 micros
    cdef size_t row
    for row in range(call.count):
        days = int32s(call, 0)[row]
        out[row] = micros = <int128>days * MICROS_PER_DAY + in_utc(int64s(call, 1)[row])
        if not is_finite_date(days):
            out[row] = INT64_MAX if days > 0 else -INT64_MAX
        elif not is_finite_timestamp(micros) and reject(call, row):
            return row + 1
    return 0


wall_of_instant = kernel(walls_of_instants)
instant_of_wall = kernel(instants_of_walls)
cast_instant = kernel(cast_instants)
cast_wall = kernel(cast_walls)
offset_of_instant = kernel(offsets_of_instants)
start_of_minute = kernel(starts_of_minutes)
shift_instant = kernel(shift_instants)
series_of_instants = kernel(series)
time_with_offset = kernel(times_with_offsets)
zoned_time_of_instant = kernel(zoned_times_of_instants)
clock_of_zoned_time = kernel(clocks_of_zoned_times)
offset_of_zoned_time = kernel(offsets_of_zoned_times)
shift_zoned_time = kernel(shift_zoned_times)
time_in_zone = kernel(times_in_zones)
time_at_offset = kernel(times_at_offsets)
date_at_zoned_time = kernel(join_dates_and_zoned_times)
