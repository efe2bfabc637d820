# Time zones. An instant is microseconds since 1970 in UTC; a wall time is what the zone's clocks
# show, counted in the same way. Offsets are in seconds east of Greenwich.
from libc.stdint cimport INT64_MAX, INT64_MIN, int64_t
from libc.time cimport time as current_second

from olap._kernels.functions.gregorian cimport MICROS_PER_SECOND, floor_divide, floor_modulo
from olap._kernels.functions.scanning cimport at_digit, take_byte, take_digits
from olap._kernels.functions.spans cimport Span
from olap._kernels.scalar cimport Call
from olap._kernels.vector cimport String, int128, strings_equal


cdef extern from *:
    const int64_t GREATEST_OFFSET "57599LL"  # of a TIMETZ: 15:59:59
    const int64_t OFFSET_CODES "(1LL << 17)"


# Made once for each zone, and never freed.
cdef struct Rules:
    size_t count
    int64_t* instants  # the second of each change of the offset
    int64_t* walls  # the same on the clock, once it has been put right
    int64_t* offsets  # before the first change, and after each
    int64_t cycle_start  # from then on the changes repeat every 400 years
    int64_t* shortcuts  # for each step of time from the first change, how many lie well before it
    int64_t shortcut_count


# The seconds over which the last offset that was looked up holds.
cdef struct Stretch:
    int64_t start
    int64_t stop
    int64_t offset


# One thread's view of a zone. With a fixed offset it has no rules, and endless stretches.
cdef struct Zone:
    const Rules* rules
    Stretch of_instants
    Stretch of_walls
    const String* name  # the argument that `zone_in_row` last read


# Names are matched in any case. Returns 0 if there is no such zone.
cdef int find_zone(Zone* zone, Span name) except -1 nogil
# The same, but a name that is unknown is a DataError.
cdef int require_zone(Zone* zone, Span name) except -1 nogil
cdef int read_zone_in_row(Zone* zone, const Call* call, size_t row) except -1 nogil
cdef Stretch stretch_around(
    const Rules* rules, const int64_t* changes, int64_t second
) noexcept nogil


cdef inline Zone fixed_zone(int64_t offset) noexcept nogil:
    cdef Zone zone
    zone.rules = NULL
    zone.name = NULL
    zone.of_instants.start, zone.of_instants.stop = INT64_MIN, INT64_MAX
    zone.of_instants.offset = offset
    zone.of_walls = zone.of_instants
    return zone


cdef inline int zone_in_row(Zone* zone, const Call* call, size_t row) except -1 nogil:
    """Turn a `fixed_zone`, or the zone of an earlier row, into that of the call's last argument."""
    cdef const String* names = <const String*>call.arguments[call.argument_count - 1].data
    if zone.name == NULL or not strings_equal(zone.name, &names[row]):
        read_zone_in_row(zone, call, row)
    return 0


cdef inline Span text_parameter(const Call* call, size_t index) noexcept nogil:
    """Its length is at `index`, and its bytes follow, padded to a multiple of eight."""
    cdef const int64_t* length = <const int64_t*>call.parameters + index
    cdef Span name
    name.at = <const char*>(length + 1)
    name.end = name.at + length[0]
    return name


cdef inline int64_t offset_at(Zone* zone, int64_t second) noexcept nogil:
    if not zone.of_instants.start <= second < zone.of_instants.stop:
        zone.of_instants = stretch_around(zone.rules, zone.rules.instants, second)
    return zone.of_instants.offset


cdef inline int64_t offset_on_wall(Zone* zone, int64_t second) noexcept nogil:
    """A time that comes twice is the later one. One that is skipped has the offset from before."""
    if not zone.of_walls.start <= second < zone.of_walls.stop:
        zone.of_walls = stretch_around(zone.rules, zone.rules.walls, second)
    return zone.of_walls.offset


cdef inline int64_t offset_now(Zone* zone) noexcept nogil:
    """For a time of day, which has no date to look up."""
    return offset_at(zone, current_second(NULL))


cdef inline bint take_offset(Span* text, int64_t* offset) noexcept nogil:
    """A sign, and two digits each for hours, minutes and seconds. Only the hours must be there."""
    cdef int64_t tens, unit = 3600, sign = take_byte(text, c"+") or -take_byte(text, c"-")
    offset[0] = 0
    while sign and unit:
        tens = take_digits(text, 1)
        if not at_digit(text):
            return False
        offset[0] += sign * (10 * tens + take_digits(text, 1)) * unit
        if not (at_digit(text) or take_byte(text, c":")):
            return True
        unit //= 60
    return False


cdef inline int64_t second_of(int128 micros) noexcept nogil:
    if micros == <int64_t>micros:
        return floor_divide(micros, MICROS_PER_SECOND)
    return micros // MICROS_PER_SECOND - (micros % MICROS_PER_SECOND < 0)


cdef inline int128 wall_of(Zone* zone, int128 instant) noexcept nogil:
    return instant + offset_at(zone, second_of(instant)) * MICROS_PER_SECOND


cdef inline int128 instant_of(Zone* zone, int128 wall) noexcept nogil:
    return wall - offset_on_wall(zone, second_of(wall)) * MICROS_PER_SECOND


# A TIMETZ is its time in UTC, and below that its offset, so that the integers sort as it does.
cdef inline int64_t pack_timetz(int64_t micros, int64_t offset) noexcept nogil:
    return (micros - offset * MICROS_PER_SECOND) * OFFSET_CODES + GREATEST_OFFSET - offset


cdef inline int64_t offset_of_timetz(int64_t packed) noexcept nogil:
    return GREATEST_OFFSET - floor_modulo(packed, OFFSET_CODES)


cdef inline int64_t time_of_timetz(int64_t packed) noexcept nogil:
    return floor_divide(packed, OFFSET_CODES) + offset_of_timetz(packed) * MICROS_PER_SECOND
