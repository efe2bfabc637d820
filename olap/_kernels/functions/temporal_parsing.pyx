"""Cast VARCHAR to dates, times, timestamps and intervals."""

from libc.math cimport llround
from libc.stdint cimport INT32_MAX, INT64_MAX, int32_t, int64_t

from olap._kernels.functions.gregorian cimport (
    MICROS_PER_DAY, MICROS_PER_HOUR, MICROS_PER_MINUTE, MICROS_PER_SECOND, SECONDS_PER_DAY,
    coarser_ticks, days_of, fits_int32, is_date, is_finite_date, is_finite_timestamp,
)
from olap._kernels.functions.operands cimport parameter, strings
from olap._kernels.functions.scanning cimport (
    at_digit, at_end, is_letter, is_space, is_word, read_rows, stripped, take_byte, take_digits,
    take_spaces, take_word,
)
from olap._kernels.functions.spans cimport Span, span_of
from olap._kernels.functions.zones cimport (
    GREATEST_OFFSET, Zone, find_zone, offset_now, offset_on_wall, pack_timetz, require_zone,
    take_offset, text_parameter,
)
from olap._kernels.scalar cimport Call, is_valid, kernel, reject
from olap._kernels.vector cimport Interval, int128

cdef enum:
    BILLION = 1_000_000_000


# A time of day, or the clock part of an interval.
cdef struct Clock:
    int64_t seconds
    int64_t nanos


cdef struct Moment:
    int32_t days
    Clock clock
    int64_t offset  # seconds east of Greenwich
    bint has_offset
    bint has_named_zone  # other than UTC
    Span zone


cdef inline int64_t take_fraction(Span* text, int digits) noexcept nogil:
    """A point and the digits after it, if there is one. Only so many digits count."""
    cdef int64_t value = 0, _
    if take_byte(text, c"."):
        for _ in range(digits):
            value = 10 * value + max(take_digits(text, 1), 0)
        while at_digit(text):
            text.at += 1
    return value


cdef bint take_date(Span* text, int32_t* days) noexcept nogil:
    cdef bint negative = take_byte(text, c"-")
    cdef int64_t year = take_digits(text, 9), month, day
    if year < 0:
        if take_word(text, "infinity") or take_word(text, "inf"):
            days[0] = -INT32_MAX if negative else INT32_MAX
        elif not negative and take_word(text, "epoch"):
            days[0] = 0
        else:
            return False
        return at_end(text)
    if at_end(text) or text.at[0] not in b"-/\\ ":
        return False
    cdef char separator = text.at[0]
    text.at += 1
    month = take_digits(text, 2)
    day = take_digits(text, 2) if take_byte(text, separator) else -1
    if take_word(text, " (bc)"):
        if negative or year == 0:
            return False
        year = 1 - year
    elif negative:
        year = -year
    if not is_date(year, month, day):
        return False
    days[0] = days_of(year, month, day)
    return True


cdef bint take_clock(Span* text, Clock* clock) noexcept nogil:
    """H:M:S.F with any number of hours. The text may end after either colon."""
    cdef int64_t hours = take_digits(text, 10), minutes = 0, seconds = 0
    clock.nanos = 0
    if hours < 0 or not take_byte(text, c":"):
        return False
    if not at_end(text):
        minutes = take_digits(text, 2)
        if take_byte(text, c":") and not at_end(text):
            seconds = take_digits(text, 2)
            clock.nanos = take_fraction(text, 9)
    clock.seconds = 3600 * hours + 60 * minutes + seconds
    return 0 <= minutes < 60 and 0 <= seconds < 60


cdef bint read_zone(Span text, Moment* moment) noexcept nogil:
    """Nothing, Z, an offset, or a space and a name."""
    cdef bint spaced = not at_end(&text) and is_space(text.at[0])
    take_spaces(&text)
    if at_end(&text):
        return True
    if is_word(text, "z") or is_word(text, "utc") or is_word(text, "gmt"):
        moment.has_offset = True
        return True
    if is_letter(text.at[0]):
        moment.has_named_zone, moment.zone = True, text
        while not at_end(&text) and not is_space(text.at[0]):
            text.at += 1
        return spaced and at_end(&text)
    moment.has_offset = True
    return take_offset(&text, &moment.offset) and at_end(&text)


cdef bint read_time_of_day(Span text, Moment* moment) noexcept nogil:
    return (
        take_clock(&text, &moment.clock)
        and moment.clock.seconds + (moment.clock.nanos >= 1000) <= SECONDS_PER_DAY
        and read_zone(text, moment)
    )


cdef inline void clear(Moment* moment) noexcept nogil:
    moment.days = moment.clock.seconds = moment.clock.nanos = moment.offset = 0
    moment.has_offset = moment.has_named_zone = False


cdef bint read_moment(Span text, Moment* moment) noexcept nogil:
    clear(moment)
    text = stripped(text)
    moment.has_offset = is_word(text, "epoch")
    if not take_date(&text, &moment.days):
        return False
    if at_end(&text):
        return True
    if not (take_byte(&text, c"T") or is_space(text.at[0])):
        return False
    return read_time_of_day(stripped(text), moment)


cdef inline int128 micros_of(Clock clock) noexcept nogil:
    return <int128>clock.seconds * MICROS_PER_SECOND + clock.nanos // 1000


cdef int read_date(Span text, void* out, const Call* call) except -1 nogil:
    cdef Moment moment
    if not read_moment(text, &moment):
        return False
    (<int32_t*>out)[0] = moment.days
    return True


cdef bint read_any_time(Span text, Moment* moment) noexcept nogil:
    """A time of day, alone or after a date."""
    clear(moment)
    if read_time_of_day(stripped(text), moment) and not moment.has_named_zone:
        return True
    return read_moment(text, moment) and is_finite_date(moment.days)


cdef int read_time(Span text, void* out, const Call* call) except -1 nogil:
    cdef Moment moment
    if not read_any_time(text, &moment):
        return False
    (<int64_t*>out)[0] = micros_of(moment.clock)
    return True


cdef int read_precise_time(Span text, void* out, const Call* call) except -1 nogil:
    cdef Moment moment
    if not read_any_time(text, &moment):
        return False
    (<int64_t*>out)[0] = moment.clock.seconds * BILLION + moment.clock.nanos
    return (<int64_t*>out)[0] <= SECONDS_PER_DAY * BILLION


cdef int read_zoned_time(Span text, void* out, const Call* call) except -1 nogil:
    cdef Moment moment
    if not read_any_time(text, &moment) or moment.has_named_zone:
        return False
    cdef int64_t offset = moment.offset if moment.has_offset else parameter(call, 0)
    (<int64_t*>out)[0] = pack_timetz(micros_of(moment.clock), offset)
    return -GREATEST_OFFSET <= offset <= GREATEST_OFFSET


cdef inline bint set_ticks(int64_t* out, Moment* moment, int64_t per_second) noexcept nogil:
    if not is_finite_date(moment.days):
        out[0] = INT64_MAX if moment.days > 0 else -INT64_MAX
        return True
    moment.clock.seconds += moment.days * SECONDS_PER_DAY
    cdef int128 ticks = micros_of(moment.clock)
    if per_second == BILLION:
        ticks = ticks * 1000 + moment.clock.nanos % 1000
    if not is_finite_timestamp(ticks):
        return False
    if per_second < MICROS_PER_SECOND:
        ticks = coarser_ticks(ticks, MICROS_PER_SECOND // per_second)
    out[0] = ticks
    return True


cdef int read_timestamp(Span text, void* out, const Call* call) except -1 nogil:
    """The parameter is the ticks in a second. A zone in the text is ignored."""
    cdef Moment moment
    return read_moment(text, &moment) and set_ticks(<int64_t*>out, &moment, parameter(call, 0))


cdef int read_instant(Span text, int64_t* out, int64_t per_second, Zone* zone) except -1 nogil:
    cdef Moment moment
    cdef Zone named
    if not read_moment(text, &moment):
        return False
    if moment.has_named_zone:
        if not find_zone(&named, moment.zone):
            return False
        zone = &named
    if not moment.has_offset:
        moment.offset = offset_on_wall(zone, moment.days * SECONDS_PER_DAY + moment.clock.seconds)
    moment.clock.seconds -= moment.offset
    return set_ticks(out, &moment, per_second)


# An interval while it is summed up.
cdef struct Total:
    int128 months
    int128 days
    int128 micros


cdef bint is_listed(Span word, const char* spellings) noexcept nogil:
    """Whether the word is among lower-case spellings, each of which a space ends."""
    cdef const char* at
    while spellings[0]:
        at = word.at
        while at < word.end and at[0] | 0x20 == spellings[0]:
            at += 1
            spellings += 1
        if at == word.end and spellings[0] == c" ":
            return True
        while spellings[0] != c" ":
            spellings += 1
        spellings += 1
    return False


cdef int64_t months_in(Span unit) noexcept nogil:
    if is_listed(unit, "month months mon mons "):
        return 1
    if is_listed(unit, "year years y yr yrs "):
        return 12
    if is_listed(unit, "quarter quarters "):
        return 3
    if is_listed(unit, "decade decades dec decs "):
        return 120
    if is_listed(unit, "century centuries cent c "):
        return 1200
    return 12_000 if is_listed(unit, "millennium millennia millenniums millenium mil mils ") else 0


cdef int64_t micros_in(Span unit) noexcept nogil:
    if is_listed(unit, "day days d "):
        return MICROS_PER_DAY
    if is_listed(unit, "hour hours h hr hrs "):
        return MICROS_PER_HOUR
    if is_listed(unit, "minute minutes m min mins "):
        return MICROS_PER_MINUTE
    if is_listed(unit, "second seconds s sec secs "):
        return MICROS_PER_SECOND
    if is_listed(unit, "week weeks w "):
        return 7 * MICROS_PER_DAY
    if is_listed(unit, "millisecond milliseconds ms msec msecs msecond mseconds "):
        return 1000
    return is_listed(unit, "microsecond microseconds us usec usecs usecond useconds ")


cdef inline void add_days(Total* total, double days) noexcept nogil:
    total.days += <int64_t>days
    total.micros += llround((days - <int64_t>days) * MICROS_PER_DAY)


cdef bint add_amount(Total* total, int128 whole, double fraction, Span unit) noexcept nogil:
    """A fraction goes to the next smaller field, and one of a year or more to whole months."""
    cdef int64_t months = months_in(unit), micros = micros_in(unit)
    cdef double days
    if months >= 12:
        total.months += whole * months + llround(fraction * months)
    elif months:
        total.months += whole * months + <int64_t>(fraction * months)
        days = (fraction * months - <int64_t>(fraction * months)) * 30
        add_days(total, days if months == 1 else llround(days))
    elif micros >= MICROS_PER_DAY:
        total.days += whole * (micros // MICROS_PER_DAY)
        add_days(total, fraction * (micros // MICROS_PER_DAY))
    else:
        total.micros += whole * micros + (llround(fraction * micros) if micros > 1 else 0)
    return months or micros


cdef bint take_term(Span* text, Total* total, bint is_first) noexcept nogil:
    """An amount and its unit, or a clock. An amount that stands alone is seconds."""
    cdef int sign = -1 if take_byte(text, c"-") else 1
    cdef Span rest = text[0], unit
    cdef Clock clock
    if take_clock(&rest, &clock):
        total.micros += sign * micros_of(clock)
        text[0] = rest
        return True
    if not at_digit(text):
        return False
    cdef int128 whole = take_digits(text, 18)
    if at_digit(text):
        whole = whole * 10 + take_digits(text, 1)
    whole *= sign
    cdef double fraction = sign * take_fraction(text, 15) / 1e15
    if is_first and at_end(text):
        total.micros = whole * MICROS_PER_SECOND + llround(fraction * MICROS_PER_SECOND)
        return True
    take_spaces(text)
    unit.at = text.at
    while not at_end(text) and is_letter(text.at[0]):
        text.at += 1
    unit.end = text.at
    return add_amount(total, whole, fraction, unit)


cdef int read_interval(Span text, void* out, const Call* call) except -1 nogil:
    cdef Total total
    cdef bint is_first = True
    total.months = total.days = total.micros = 0
    text = stripped(text)
    take_byte(&text, c"@")
    while is_first or not at_end(&text):
        take_spaces(&text)
        if not is_first and is_word(text, "ago"):
            total.months, total.days, total.micros = -total.months, -total.days, -total.micros
            text.at = text.end
        elif not take_term(&text, &total, is_first):
            return False
        if not (fits_int32(total.months) and fits_int32(total.days)):
            return False
        if total.micros != <int64_t>total.micros:
            return False
        is_first = False
    cdef Interval* span = <Interval*>out
    span.months, span.days, span.micros = total.months, total.days, total.micros
    return True


cdef int64_t parse_dates(Call* call) except -1 nogil:
    return read_rows(call, read_date)


cdef int64_t parse_times(Call* call) except -1 nogil:
    return read_rows(call, read_time)


cdef int64_t parse_precise_times(Call* call) except -1 nogil:
    return read_rows(call, read_precise_time)


cdef int64_t parse_zoned_times(Call* call) except -1 nogil:
    """The parameter is the zone of a text that has no offset."""
    cdef Zone zone
    require_zone(&zone, text_parameter(call, 0))
    cdef int64_t offset = offset_now(&zone)
    cdef Call with_offset = call[0]
    with_offset.parameters = &offset
    return read_rows(&with_offset, read_zoned_time)


cdef int64_t parse_timestamps(Call* call) except -1 nogil:
    return read_rows(call, read_timestamp)


cdef int64_t parse_instants(Call* call) except -1 nogil:
    """The parameters are the ticks in a second, and the zone of a text that names none."""
    cdef int64_t* out = <int64_t*>call.out.data
    cdef Zone zone
    cdef Span text
    cdef size_t row
    require_zone(&zone, text_parameter(call, 1))
    for row in range(call.count):
        out[row] = 0
        if is_valid(call.out, row):
            text = span_of(&strings(call, 0)[row])
            if not read_instant(text, &out[row], parameter(call, 0), &zone) and reject(call, row):
                return row + 1
    return 0


cdef int64_t parse_intervals(Call* call) except -1 nogil:
    return read_rows(call, read_interval)


date = kernel(parse_dates)
time = kernel(parse_times)
precise_time = kernel(parse_precise_times)
zoned_time = kernel(parse_zoned_times)
timestamp = kernel(parse_timestamps)
instant = kernel(parse_instants)
interval = kernel(parse_intervals)
