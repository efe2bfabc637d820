"""Read timestamps by the formats of `strptime`, which have been checked before they come here."""

from libc.stdint cimport INT64_MAX, int64_t
from libc.string cimport memset

from olap._kernels.functions.gregorian cimport (
    SECONDS_PER_DAY, days_in_month, days_of, is_finite_timestamp,
)
from olap._kernels.functions.month_names cimport DAY_NAMES, MONTH_NAMES
from olap._kernels.functions.operands cimport parameter, strings
from olap._kernels.functions.scanning cimport (
    at_digit, at_end, is_letter, is_space, is_word, stripped, take_byte, take_digits, take_spaces,
    take_word,
)
from olap._kernels.functions.spans cimport Span, span_of
from olap._kernels.functions.stepping cimport since_monday
from olap._kernels.functions.zones cimport (
    Zone, find_zone, fixed_zone, offset_on_wall, take_offset, text_parameter, zone_in_row,
)
from olap._kernels.scalar cimport Call, is_valid, kernel, reject
from olap._kernels.vector cimport int128

# What settles the day. A format can hold several ways to name it, of which only some agree.
cdef enum Basis:
    NOTHING, YEAR, MONTH_AND_DAY, DAY_OF_YEAR, WEEK_FROM_SUNDAY, WEEK_FROM_MONDAY, ISO_WEEK

cdef enum Half:
    WHOLE_DAY, MORNING, AFTERNOON

cdef struct Fields:
    Basis basis
    Half half
    int year, month, day, day_of_year, week, iso_year
    int weekday  # from Monday as 1, and 0 if there is none
    int hour, minute, second, nanos
    bint has_offset
    int64_t offset
    Span zone


cdef inline bint take_number(Span* text, int digits, int low, int high, int* out) noexcept nogil:
    out[0] = take_digits(text, digits)
    return low <= out[0] <= high


cdef bint take_fraction(Span* text, int digits, int* nanos) noexcept nogil:
    cdef int place
    if not at_digit(text):
        return False
    nanos[0] = 0
    for place in range(9):
        nanos[0] = 10 * nanos[0] + (max(take_digits(text, 1), 0) if place < digits else 0)
    return True


cdef int take_name(Span* text, const char* const* names, int count, int letters) noexcept nogil:
    """Which name, from 1, has its first letters here. 0 if none has."""
    cdef int index, size
    cdef const char* name
    for index in range(count):
        name, size = names[index], 0
        while size < letters and name[size] and text.at + size < text.end and (
            text.at[size] | 0x20 == name[size] | 0x20
        ):
            size += 1
        if size == letters or not name[size]:
            text.at += size
            return index + 1
    return 0


cdef bint take_zone(Span* text, Span* zone) noexcept nogil:
    take_spaces(text)
    zone.at = text.at
    while not at_end(text) and (is_letter(text.at[0]) or at_digit(text) or text.at[0] in b"_/+-:"):
        text.at += 1
    zone.end = text.at
    return zone.end > zone.at


cdef inline bint count_from_new_year(Fields* fields, Basis basis) noexcept nogil:
    """A month or a day of one wins over it, and any other way to name the day clashes."""
    if fields.basis <= YEAR:
        fields.basis = basis
        return True
    return fields.basis == MONTH_AND_DAY


cdef inline void use_calendar_year(Fields* fields) noexcept nogil:
    if fields.basis == NOTHING or fields.basis == ISO_WEEK:
        fields.basis = YEAR


cdef bint take_rare_field(Span* text, char code, Fields* fields) noexcept nogil:
    if code == c"y":
        use_calendar_year(fields)
        if not take_number(text, 2, 0, 99, &fields.year):
            return False
        fields.year += 1900 if fields.year >= 69 else 2000
        return True
    if code == c"b" or code == c"B":
        fields.month = take_name(text, MONTH_NAMES, 12, 3 if code == c"b" else 9)
        return fields.month
    if code == c"a" or code == c"A":
        return take_name(text, DAY_NAMES, 7, 3 if code == c"a" else 9)
    if code == c"I":
        return take_number(text, 2, 1, 12, &fields.hour)
    if code == c"p":
        fields.half = MORNING if take_word(text, "am") else AFTERNOON
        return fields.half == MORNING or take_word(text, "pm")
    if code == c"g" or code == c"f" or code == c"n":
        return take_fraction(text, 3 if code == c"g" else 6 if code == c"f" else 9, &fields.nanos)
    if code == c"z":
        fields.has_offset = True
        return take_offset(text, &fields.offset)
    if code == c"Z":
        return take_zone(text, &fields.zone)
    if code == c"j":
        return count_from_new_year(fields, DAY_OF_YEAR) and take_number(
            text, 3, 1, 366, &fields.day_of_year
        )
    if code == c"U" or code == c"W":
        return count_from_new_year(
            fields, WEEK_FROM_SUNDAY if code == c"U" else WEEK_FROM_MONDAY
        ) and take_number(text, 2, 0, 53, &fields.week)
    if code == c"u":
        return take_number(text, 1, 1, 7, &fields.weekday)
    if code == c"w":
        if not take_number(text, 1, 0, 6, &fields.weekday):
            return False
        fields.weekday = fields.weekday or 7
        return True
    if code == c"%":
        return take_byte(text, c"%")
    if fields.basis == NOTHING:
        fields.basis = ISO_WEEK
    if code == c"G":
        return (fields.basis == ISO_WEEK or fields.basis == YEAR) and take_number(
            text, 4, 0, 9999, &fields.iso_year
        )
    return (fields.basis == ISO_WEEK or fields.basis == MONTH_AND_DAY) and take_number(
        text, 2, 1, 53, &fields.week
    )


cdef inline bint take_field(Span* text, char code, Fields* fields) noexcept nogil:
    if code == c"Y":
        use_calendar_year(fields)
        return take_number(text, 4, 0, 9999, &fields.year)
    if code == c"m":
        fields.basis = MONTH_AND_DAY
        return take_number(text, 2, 1, 12, &fields.month)
    if code == c"d":
        fields.basis = MONTH_AND_DAY
        return take_number(text, 2, 1, 31, &fields.day)
    if code == c"H":
        return take_number(text, 2, 0, 23, &fields.hour)
    if code == c"M":
        return take_number(text, 2, 0, 59, &fields.minute)
    if code == c"S":
        return take_number(text, 2, 0, 59, &fields.second)
    return take_rare_field(text, code, fields)


cdef bint read_fields(Span text, Span form, Fields* fields) noexcept nogil:
    """White space in the format stands for any amount of it, but not for none."""
    memset(fields, 0, sizeof(Fields))
    fields.year = fields.iso_year = 1900
    fields.month = fields.day = fields.week = 1
    take_spaces(&text)
    while not at_end(&form):
        if take_byte(&form, c"%"):
            take_byte(&form, c"-")
            if not take_field(&text, form.at[0], fields):
                return False
            form.at += 1
        elif is_space(form.at[0]):
            if at_end(&text) or not is_space(text.at[0]):
                return False
            take_spaces(&form)
            take_spaces(&text)
        elif take_byte(&text, form.at[0]):
            form.at += 1
        else:
            return False
    take_spaces(&text)
    return at_end(&text)


cdef bint find_day(const Fields* fields, int64_t* days) noexcept nogil:
    cdef int64_t first, sunday = fields.basis == WEEK_FROM_SUNDAY
    if fields.basis <= MONTH_AND_DAY:
        days[0] = days_of(fields.year, fields.month, fields.day)
        return fields.day <= days_in_month(fields.year, fields.month)
    if fields.basis == DAY_OF_YEAR:
        days[0] = days_of(fields.year, 1, fields.day_of_year)
        return days[0] < days_of(fields.year + 1, 1, 1)
    # Week 1 is the first to start within the year, or by ISO the first with four days in it.
    first = days_of(fields.year, 1, 7)
    if fields.basis == ISO_WEEK:
        first = days_of(fields.iso_year, 1, 4)
    days[0] = first - since_monday(first + sunday) + 7 * (fields.week - 1)
    if fields.weekday:
        days[0] += (fields.weekday - 1 + sunday) % 7
    return True


cdef int read_ticks(
    Span text, Span form, Zone* zone, int64_t per_second, int64_t* out
) except -1 nogil:
    cdef Fields fields
    cdef Zone named
    cdef int64_t second
    if not (read_fields(text, form, &fields) and find_day(&fields, &second)):
        return False
    if fields.half != WHOLE_DAY:
        if fields.hour > 12:
            return False
        fields.hour = fields.hour % 12 + (12 if fields.half == AFTERNOON else 0)
    second = second * SECONDS_PER_DAY + 3600 * fields.hour + 60 * fields.minute + fields.second
    if fields.zone.at != NULL:
        if not find_zone(&named, fields.zone):
            return False
        zone = &named
    second -= fields.offset if fields.has_offset else offset_on_wall(zone, second)
    cdef int128 ticks = <int128>second * per_second
    out[0] = ticks = ticks + (fields.nanos // 1000 if per_second == 1_000_000 else fields.nanos)
    return is_finite_timestamp(ticks)


cdef bint read_special(Span text, int64_t* out) noexcept nogil:
    text = stripped(text)
    out[0] = INT64_MAX * (is_word(text, "infinity") - is_word(text, "-infinity"))
    return out[0] != 0 or is_word(text, "epoch")


cdef int64_t parse_by_formats(Call* call) except -1 nogil:
    """The parameters are the ticks in a second, the number of formats, and then each of them.

    The second argument is the zone of a text that names none.
    """
    cdef int64_t* out = <int64_t*>call.out.data
    cdef int64_t _, per_second = parameter(call, 0)
    cdef Zone zone = fixed_zone(0)
    cdef Span text, form
    cdef size_t row, at
    for row in range(call.count):
        out[row] = 0
        if not is_valid(call.out, row):
            continue
        zone_in_row(&zone, call, row)
        text, at = span_of(&strings(call, 0)[row]), 2
        for _ in range(parameter(call, 1)):
            form = text_parameter(call, at)
            if read_ticks(text, form, &zone, per_second, &out[row]):
                break
            at += 1 + (parameter(call, at) + 7) // 8
        else:
            if not read_special(text, &out[row]) and reject(call, row):
                return row + 1
    return 0


by_formats = kernel(parse_by_formats)
