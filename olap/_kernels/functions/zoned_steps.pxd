# Move an instant by the calendar of a time zone, whose days need not have 24 hours.
# The instant that a step starts from must be within a few days of the range of a TIMESTAMP.
from libc.stdint cimport int64_t

from olap._kernels.functions.gregorian cimport MICROS_PER_DAY, SECONDS_PER_DAY, floor_divide
from olap._kernels.functions.stepping cimport days_in_months
from olap._kernels.functions.zones cimport Zone, instant_of, second_of, wall_of
from olap._kernels.vector cimport Interval, int128


cdef inline int64_t day_of(int128 micros) noexcept nogil:
    return floor_divide(second_of(micros), SECONDS_PER_DAY)


cdef inline int128 after_days(Zone* zone, int128 instant, int64_t days) noexcept nogil:
    """At the same wall time. If that comes twice, the one with the same offset."""
    cdef int128 distance = <int128>days * MICROS_PER_DAY, wall = wall_of(zone, instant) + distance
    if wall_of(zone, instant + distance) == wall:
        return instant + distance
    return instant_of(zone, wall)


cdef inline int128 after_months(Zone* zone, int128 instant, int64_t months) noexcept nogil:
    if months == 0:
        return instant
    cdef int128 wall = wall_of(zone, instant)
    return instant_of(zone, wall + <int128>days_in_months(day_of(wall), months) * MICROS_PER_DAY)


cdef inline int128 after_interval(Zone* zone, int64_t instant, Interval by) noexcept nogil:
    """Months, days and then the time. As in DuckDB, the time goes first if any part is negative."""
    cdef int64_t early = by.micros if by.months < 0 or by.days < 0 or by.micros < 0 else 0
    cdef int128 moved = after_months(zone, <int128>instant + early, by.months)
    return after_days(zone, moved, by.days) + (by.micros - early)
