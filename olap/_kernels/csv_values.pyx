"""Read the cells of a CSV column as numbers, booleans, dates and times.

Unlike a cast, a reader never rounds or drops anything: such a cell is a misfit. One that `is_guess`
also refuses text that is likely a code, such as 007, and digits that the type would not give back.
"""

cimport cython
from libc.stdint cimport INT32_MAX, INT64_MAX, int32_t, int64_t, uint8_t, uint64_t
from libc.string cimport memcmp, memcpy, strlen
from libcpp.string cimport string

from olap._kernels.functions.gregorian cimport (
    SECONDS_PER_DAY, days_of, is_date, is_finite_timestamp,
)
from olap._kernels.functions.month_names cimport MONTH_NAMES
from olap._kernels.functions.scanning cimport (
    at_digit, at_end, is_letter, is_word, stripped, take_byte, take_digits, take_spaces, take_word,
)
from olap._kernels.functions.spans cimport Span, size_of
from olap._kernels.vector cimport int128, uint128

import numpy as np


cdef extern from "<charconv>" namespace "std" nogil:
    ctypedef struct from_chars_result:
        int error "ec"
    ctypedef struct to_chars_result:
        char* ptr
    ctypedef enum chars_format:
        SCIENTIFIC "std::chars_format::scientific"
    from_chars_result float_from_chars "std::from_chars"(const char*, const char*, float&)
    from_chars_result double_from_chars "std::from_chars"(const char*, const char*, double&)
    to_chars_result integer_to_chars "std::to_chars"(char*, char*, int64_t)
    to_chars_result shortest_to_chars "std::to_chars"(char*, char*, double, chars_format)
    to_chars_result rounded_to_chars "std::to_chars"(char*, char*, double, chars_format, int)


cdef extern from "csv_digits.h" namespace "olap::csv" nogil:
    int64_t plain_integer(const char* at, size_t size) noexcept


cdef enum:
    MOST_DIGITS = 800  # the longest double, written out, has 767
    SAFE_DIGITS = 15  # a double gives back so many
    LONGEST_TYPED = 96  # bytes, of a number that `retyped` takes
    NANOS_PER_SECOND = 1000000000

cdef double[23] POWERS_OF_TEN
POWERS_OF_TEN[:] = [float(10**int(power)) for power in np.arange(23)]


cdef class Reader:
    cdef size_t width  # of a value
    cdef bint is_guess

    cdef bint read(self, Span text, void* out) noexcept nogil:
        """`text` is not empty, and has no spaces around it."""
        return False

    def convert(self, const uint8_t[::1] data, const int32_t[::1] offsets):
        """The bytes of the values, which of them are valid, and which are misfits.

        A cell of nothing but spaces is neither.
        """
        cdef Py_ssize_t row, count = max(offsets.shape[0] - 1, 0)
        for row in range(count):
            if not 0 <= offsets[row] <= offsets[row + 1] <= data.shape[0]:
                raise ValueError(f"cell {row} lies outside the text")
        if not self.width:
            raise ValueError("the reader has no type")
        arrays = [np.zeros(size, np.uint8) for size in (count * self.width, count, count)]
        cdef uint8_t[::1] values = arrays[0], valid = arrays[1], misfits = arrays[2]
        cdef const char* first = <const char*>&data[0] if data.shape[0] else NULL
        cdef Span text
        with nogil:
            for row in range(count):
                text.at, text.end = first + offsets[row], first + offsets[row + 1]
                text = stripped(text)
                if not at_end(&text):
                    valid[row] = self.read(text, &values[row * self.width])
                    misfits[row] = not valid[row]
        return arrays[0], arrays[1].view(np.bool_), arrays[2].view(np.bool_)


@cython.final
cdef class Booleans(Reader):
    def __init__(self, *, bint is_guess):
        self.width, self.is_guess = 1, is_guess

    cdef bint read(self, Span text, void* out) noexcept nogil:
        cdef char letter = text.at[0] | 0x20 if size_of(text) == 1 else 0
        cdef bint is_true = letter == c"t" or is_word(text, "true") or is_word(text, "yes")
        cdef bint is_false = letter == c"f" or is_word(text, "false") or is_word(text, "no")
        if not self.is_guess:
            is_true = is_true or letter == c"y" or is_word(text, "1")
            is_false = is_false or letter == c"n" or is_word(text, "0")
        (<uint8_t*>out)[0] = is_true
        return is_true or is_false


# The number `digits` times ten to the `exponent`. The digits have no zeros in front.
cdef struct Numeral:
    bint is_negative
    bint is_whole  # written with no point and no exponent
    int64_t exponent
    size_t count
    char[MOST_DIGITS + 32] digits


cdef inline bint take_bytes(Span* text, const char* wanted, size_t size) noexcept nogil:
    if size == 0 or size_of(text[0]) < size or memcmp(text.at, wanted, size):
        return False
    text.at += size
    return True


cdef inline size_t take_run(Span* text, Numeral* numeral) noexcept nogil:
    cdef const char* start = text.at
    cdef const char* at = start
    cdef const char* end = text.end
    cdef size_t count = numeral.count
    while at < end and c"0" <= at[0] <= c"9" and count < MOST_DIGITS:
        numeral.digits[count] = at[0]
        count += count > 0 or at[0] != c"0"
        at += 1
    text.at, numeral.count = at, count
    return at - start


cdef size_t retyped(Span text, char* out) noexcept nogil:
    """Writes (4) and 4- as -4, and full-width characters as ASCII. The size, or 0 if too long."""
    cdef size_t size = 0
    if size_of(text) >= LONGEST_TYPED:
        return 0
    if (text.end - 1)[0] == c"-" or (text.end - 1)[0] == c")" and take_byte(&text, c"("):
        text.end -= 1
        text = stripped(text)
        out[0], size = c"-", 1
    while not at_end(&text):
        out[size] = text.at[0]
        if size_of(text) > 2 and take_bytes(&text, b"\xef\xbc", 2):
            out[size] = <uint8_t>text.at[0] - 0x60 if 0x8B <= <uint8_t>text.at[0] <= 0x99 else 0
        size += 1
        text.at += 1
    return size


cdef class Numbers(Reader):
    cdef char point
    cdef string thousands

    def __init__(self, size_t width, bytes point, bytes thousands, *, bint is_guess):
        if width not in (1, 2, 4, 8, 16):
            raise ValueError(f"no number has {width} bytes")
        self.width, self.is_guess = width, is_guess
        self.point, self.thousands = point[0], thousands

    @cython.final
    cdef inline bint take_thousands(self, Span* text) noexcept nogil:
        if self.thousands.empty():
            return False
        if take_bytes(text, self.thousands.data(), self.thousands.size()):
            return True
        return self.thousands[0] == c" " and (  # spreadsheets write no-break spaces
            take_bytes(text, b"\xc2\xa0", 2) or take_bytes(text, b"\xe2\x80\xaf", 3)
        )

    @cython.final
    cdef bint read_numeral(self, Span text, Numeral* numeral) noexcept nogil:
        cdef char[LONGEST_TYPED] copy
        cdef char* start = &copy[0]
        if self.read_ascii(text, numeral):
            return True
        return not self.is_guess and self.read_ascii(
            Span(start, start + retyped(text, start)), numeral
        )

    @cython.final
    cdef bint read_ascii(self, Span text, Numeral* numeral) noexcept nogil:
        cdef bint has_plus = take_byte(&text, c"+"), has_point
        cdef size_t whole, group, fraction = 0
        numeral.is_negative = not has_plus and (
            take_byte(&text, c"-") or take_bytes(&text, b"\xe2\x88\x92", 3)
        )
        numeral.count = 0
        whole = take_run(&text, numeral)
        if self.is_guess and whole > max(numeral.count, <size_t>1):
            return False
        if numeral.count and whole <= 3 and self.take_thousands(&text):
            group = take_run(&text, numeral)
            # India has groups of two before the last.
            while 2 + <size_t>self.is_guess <= group <= 3 and self.take_thousands(&text):
                group = take_run(&text, numeral)
            if group != 3:
                return False
        has_point = take_byte(&text, self.point)
        if has_point:
            fraction = take_run(&text, numeral)
        if whole + fraction == 0 or self.is_guess and has_plus and not has_point:
            return False
        numeral.exponent = -<int64_t>fraction
        numeral.is_whole = not has_point and at_end(&text)
        return at_end(&text) or self.read_exponent(text, numeral, has_point or numeral.count == 1)

    @cython.final
    cdef bint read_exponent(self, Span text, Numeral* numeral, bint is_usual) noexcept nogil:
        if not take_word(&text, "e"):
            return False
        cdef bint is_negative = take_byte(&text, c"-")
        if not (is_negative or take_byte(&text, c"+") or is_usual) and self.is_guess:
            return False  # such as the gene 2310009E13
        cdef int64_t power = take_digits(&text, 4)
        numeral.exponent += -power if is_negative else power
        return power >= 0 and at_end(&text)


@cython.final
cdef class Exact(Numbers):
    """Integers and decimals: from `low` to `high` units of the `scale`'s last place."""

    cdef int scale
    cdef uint128 most_below, most_above

    def within(self, low, high, int scale):
        self.most_below = <uint128><uint64_t>(-low >> 64) << 64 | <uint64_t>(-low & (2**64 - 1))
        self.most_above = <uint128><uint64_t>(high >> 64) << 64 | <uint64_t>(high & (2**64 - 1))
        self.scale = scale
        return self

    cdef bint read(self, Span text, void* out) noexcept nogil:
        cdef bint is_negative = text.at[0] == c"-"
        cdef const char* first = text.at + is_negative
        cdef int64_t plain = -1 if self.scale else plain_integer(first, text.end - first)
        if plain >= 0 and (first[0] != c"0" or first + 1 == text.end):
            return self.store(plain, is_negative, out)
        return self.read_any(text, out)

    cdef bint read_any(self, Span text, void* out) noexcept nogil:
        cdef Numeral numeral
        cdef int64_t shift
        cdef uint128 size
        cdef size_t index
        if not self.read_numeral(text, &numeral):
            return False
        if self.is_guess and self.scale == 0 and not numeral.is_whole:
            return False
        shift = numeral.exponent + self.scale if numeral.count else 0
        while shift < 0 and numeral.digits[numeral.count - 1] == c"0":
            numeral.count -= 1
            shift += 1
        if shift < 0:
            return False
        size = 0
        for index in range(numeral.count + shift):
            if size >> 124:
                return False
            size = 10 * size + (numeral.digits[index] - c"0" if index < numeral.count else 0)
        return self.store(size, numeral.is_negative, out)

    cdef inline bint store(self, uint128 size, bint is_negative, void* out) noexcept nogil:
        if size > (self.most_below if is_negative else self.most_above):
            return False
        if is_negative:
            size = -size
        if self.width == 8:
            (<uint64_t*>out)[0] = <uint64_t>size
        else:
            memcpy(out, &size, self.width)
        return True


cdef bint has_digits(const Numeral* numeral, char* printed, char* end) noexcept nogil:
    """Whether `printed`, as in 1.25e+07, has just the numeral's digits."""
    return (
        <size_t>(end - printed) > numeral.count + 1
        and printed[numeral.count + 1] == c"e"
        and printed[0] == numeral.digits[0]
        and memcmp(printed + 2, &numeral.digits[1], numeral.count - 1) == 0
    )


cdef bint gives_back(double value, Numeral* numeral) noexcept nogil:
    """Whether the double prints as the numeral does, at its shortest or with as many digits."""
    cdef char[MOST_DIGITS + 32] printed
    cdef char* start = &printed[0]
    cdef char* end = start + sizeof(printed)
    if numeral.is_whole and value >= 1LL << 53:
        return False  # an id, whose neighbours would not fit
    while numeral.count and numeral.digits[numeral.count - 1] == c"0":
        numeral.count -= 1
    return (
        numeral.count <= SAFE_DIGITS
        or has_digits(numeral, start, shortest_to_chars(start, end, value, SCIENTIFIC).ptr)
        or has_digits(
            numeral, start, rounded_to_chars(start, end, value, SCIENTIFIC, numeral.count - 1).ptr
        )
    )


@cython.final
cdef class Floats(Numbers):
    cdef bint read(self, Span text, void* out) noexcept nogil:
        cdef Numeral numeral
        cdef double value = 0
        cdef uint64_t size = 0
        cdef size_t index
        if not self.read_numeral(text, &numeral):
            numeral.is_negative = not take_byte(&text, c"+") and take_byte(&text, c"-")
            if not (is_word(text, "nan") or is_word(text, "inf") or is_word(text, "infinity")):
                return False
            double_from_chars(text.at, text.end, value)
        elif self.width == 8 and numeral.count <= SAFE_DIGITS and -22 <= numeral.exponent <= 0:
            for index in range(numeral.count):
                size = 10 * size + (numeral.digits[index] - c"0")
            value = <int64_t>size / POWERS_OF_TEN[-numeral.exponent]  # both exact, so rounded once
        elif numeral.count and not self.read_nearest(&numeral, &value):
            return False
        if numeral.is_negative:
            value = -value
        if self.width == 4:
            (<float*>out)[0] = value
        elif self.width == 8:
            (<double*>out)[0] = value
        return True

    cdef bint read_nearest(self, Numeral* numeral, double* value) noexcept nogil:
        cdef char* start = &numeral.digits[0]
        cdef char* end = start + numeral.count + 1
        cdef float narrow = 0
        start[numeral.count] = c"e"
        end = integer_to_chars(end, end + 24, numeral.exponent).ptr
        if self.width == 4:
            if <int>float_from_chars(start, end, narrow).error:
                return False
            value[0] = narrow
        elif <int>double_from_chars(start, end, value[0]).error:
            return False
        return not self.is_guess or gives_back(value[0], numeral)


cdef struct Clock:
    int64_t seconds
    int64_t nanos
    bint has_offset
    int64_t offset


cdef inline int two_digits(const char* at) noexcept nogil:
    """Or a number so far below zero that any sum of a few stays there."""
    cdef uint8_t tens = at[0] - c"0", ones = at[1] - c"0"
    return 10 * tens + ones if (tens < 10) & (ones < 10) else -1000000


cdef inline int64_t take_exactly(Span* text, int digits) noexcept nogil:
    cdef const char* start = text.at
    cdef int64_t value = take_digits(text, digits)
    return value if text.at - start == digits else -1


cdef bint take_offset(Span* text, Clock* clock) noexcept nogil:
    if take_word(text, "z") or take_word(text, "utc") or take_word(text, "gmt"):
        return True
    cdef int sign = -1 if take_byte(text, c"-") else take_byte(text, c"+")
    cdef int64_t part, unit = 3600
    while unit and not at_end(text):
        part = take_exactly(text, 2)
        if not 0 <= part < (24 if unit == 3600 else 60):
            return False
        clock.offset += sign * part * unit
        unit //= 60
        if take_byte(text, c":") and at_end(text):
            return False
    return sign != 0 and unit < 3600


cdef inline bint read_clock(Span text, Clock* clock) noexcept nogil:
    cdef const char* at = text.at
    if size_of(text) != 8 or at[2] != c":" or at[5] != c":" or at[3] > c"5" or at[6] > c"5":
        return read_any_clock(text, clock)
    clock.seconds = 3600 * <int64_t>two_digits(at) + 60 * two_digits(at + 3) + two_digits(at + 6)
    return 0 <= clock.seconds <= SECONDS_PER_DAY


cdef bint read_any_clock(Span text, Clock* clock) noexcept nogil:
    cdef int64_t hours = take_digits(&text, 2), seconds = 0, unit = NANOS_PER_SECOND
    cdef int64_t minutes = take_exactly(&text, 2) if take_byte(&text, c":") else -1
    if take_byte(&text, c":"):
        seconds = take_exactly(&text, 2)
        if take_byte(&text, c"."):
            while at_digit(&text) and (unit > 1 or text.at[0] == c"0"):
                unit //= 10
                clock.nanos += unit * take_digits(&text, 1)
            if unit == NANOS_PER_SECOND:
                return False
    if hours < 0 or not 0 <= minutes < 60 or not 0 <= seconds < 60:
        return False
    take_spaces(&text)
    cdef bint is_afternoon = not at_end(&text) and take_word(&text, "pm")
    if is_afternoon or not at_end(&text) and take_word(&text, "am"):
        if not 1 <= hours <= 12:
            return False
        hours = hours % 12 + 12 * is_afternoon
        take_spaces(&text)
    clock.seconds = 3600 * hours + 60 * minutes + seconds
    clock.has_offset = not at_end(&text)
    if clock.has_offset and not take_offset(&text, clock):
        return False
    return at_end(&text) and clock.seconds + (clock.nanos > 0) <= SECONDS_PER_DAY


cdef inline bint store_ticks(
    int128 seconds, int64_t nanos, int64_t per_second, void* out
) noexcept nogil:
    cdef int128 ticks = seconds * per_second
    if nanos:
        if nanos * per_second % NANOS_PER_SECOND:
            return False
        ticks += nanos * per_second // NANOS_PER_SECOND
    (<int64_t*>out)[0] = <int64_t>ticks
    return is_finite_timestamp(ticks)


@cython.final
cdef class Times(Reader):
    cdef int32_t per_second

    def __init__(self, int32_t per_second, *, bint is_guess):
        self.width, self.is_guess, self.per_second = 8, is_guess, per_second

    cdef bint read(self, Span text, void* out) noexcept nogil:
        cdef Clock clock = Clock(0, 0, False, 0)
        if self.is_guess and size_of(text) < 5:
            return False  # 1:30 may as well be a ratio, or minutes
        if not read_clock(text, &clock) or clock.has_offset:
            return False
        return store_ticks(clock.seconds, clock.nanos, self.per_second, out)


cdef int64_t take_month_name(Span* text) noexcept nogil:
    """The month whose English name starts with the three or more letters here, or -1."""
    cdef const char* start = text.at
    cdef size_t month, matched, size
    while not at_end(text) and is_letter(text.at[0]):
        text.at += 1
    size = text.at - start
    for month in range(12):
        matched = 0
        while matched < min(size, strlen(MONTH_NAMES[month])):
            if start[matched] | 0x20 != MONTH_NAMES[month][matched] | 0x20:
                break
            matched += 1
        if matched == size >= 3:
            return month + 1
    return -1


cdef inline bint at_letter(const Span* text) noexcept nogil:
    return not at_end(text) and is_letter(text.at[0])


cdef inline void take_gap(Span* text) noexcept nogil:
    if not at_end(text) and text.at[0] in b"-/.,":
        text.at += 1
    take_spaces(text)


cdef class Dates(Reader):
    """Reads the year first, or a month's name; and the year last if `order` is "dm" or "md"."""

    cdef bint is_day_first, is_month_first

    def __init__(self, str order, *, bint is_guess):
        self.width, self.is_guess = 4, is_guess
        self.is_day_first, self.is_month_first = order == "dm", order == "md"

    cdef bint read(self, Span text, void* out) noexcept nogil:
        cdef int64_t days = self.infinite_sign(text) * INT32_MAX
        cdef Clock clock = Clock(0, 0, False, 0)
        if not days:
            if not self.take_date(&text, &days):
                return False
            if not at_end(&text) and (self.is_guess or not read_time_of_day(text, &clock)):
                return False
        (<int32_t*>out)[0] = days
        return not (clock.seconds or clock.nanos or clock.offset)

    @cython.final
    cdef inline int infinite_sign(self, Span text) noexcept nogil:
        if self.is_guess or at_digit(&text):
            return 0
        return is_word(text, "infinity") - is_word(text, "-infinity")

    @cython.final
    cdef inline bint take_date(self, Span* text, int64_t* days) noexcept nogil:
        cdef const char* at = text.at
        cdef int year, month, day
        if size_of(text[0]) == 10 or size_of(text[0]) > 11 and at[11] != c"(":
            year = 100 * two_digits(at) + two_digits(at + 2)
            month, day = two_digits(at + 5), two_digits(at + 8)
            if at[4] == at[7] == c"-" and year >= 0 and is_date(year, month, day):
                days[0] = days_of(year, month, day)
                text.at += 10
                return True
        return self.take_any_date(text, days)

    @cython.final
    cdef bint take_any_date(self, Span* text, int64_t* days) noexcept nogil:
        cdef const char* start = text.at
        cdef int64_t year, month, day, first = take_digits(text, 8)
        cdef size_t digits = text.at - start
        cdef char mark = 0 if at_end(text) else text.at[0]
        if digits == 8 and not self.is_guess:
            year, month, day = first // 10000, first // 100 % 100, first % 100
        elif digits == 4 or digits > 4 and not self.is_guess:
            if mark not in b"-/.":
                return False
            text.at += 1
            year, month = first, take_month_name(text) if at_letter(text) else take_digits(text, 2)
            day = take_digits(text, 2) if take_byte(text, mark) else -1
            if take_word(text, " (bc)"):
                year = 1 - year
        else:
            if digits == 0:
                month = take_month_name(text)
                take_gap(text)
                day = take_digits(text, 2)
                if at_digit(text):
                    return False
                take_gap(text)
            else:
                take_gap(text)
                if at_letter(text):
                    day, month = first, take_month_name(text)
                    take_gap(text)
                elif mark in b"-/." and (self.is_day_first or self.is_month_first):
                    day, month = first, take_digits(text, 2)
                    if self.is_month_first:
                        day, month = month, day
                    if not take_byte(text, mark):
                        return False
                else:
                    return False
            year = take_exactly(text, 4)
            if year < 0:
                return False
        if not is_date(year, month, day):
            return False
        days[0] = days_of(year, month, day)
        return True


cdef inline bint read_time_of_day(Span text, Clock* clock) noexcept nogil:
    """What follows a date."""
    if not (take_byte(&text, c" ") or take_word(&text, "t") or take_word(&text, ", ")):
        return False
    take_spaces(&text)
    return read_clock(text, clock)


cdef class Timestamps(Dates):
    cdef int32_t per_second

    def __init__(self, str order, int32_t per_second, *, bint is_guess):
        Dates.__init__(self, order, is_guess=is_guess)
        self.width, self.per_second = 8, per_second

    cdef bint suits(self, const Clock* clock) noexcept nogil:
        return not (clock.has_offset if self.is_guess else clock.offset != 0)

    cdef bint read(self, Span text, void* out) noexcept nogil:
        cdef Clock clock = Clock(0, 0, False, 0)
        cdef int64_t days
        (<int64_t*>out)[0] = self.infinite_sign(text) * INT64_MAX
        if (<int64_t*>out)[0]:
            return True
        if not self.take_date(&text, &days):
            return False
        if not (at_end(&text) or read_time_of_day(text, &clock)) or not self.suits(&clock):
            return False
        return store_ticks(
            days * SECONDS_PER_DAY + clock.seconds - clock.offset, clock.nanos, self.per_second, out
        )


@cython.final
cdef class Instants(Timestamps):
    """Timestamps that give their offset from UTC."""

    cdef bint suits(self, const Clock* clock) noexcept nogil:
        return clock.has_offset
