# The proleptic Gregorian calendar, in which the year 0 is 1 BC. A date is days since 1970-01-01.
# The greatest value of a DATE or a TIMESTAMP stands for infinity, and its negation for -infinity.
from libc.stdint cimport INT32_MAX, INT64_MAX, int32_t, int64_t, uint32_t, uint64_t

from olap._kernels.vector cimport int128


cdef extern from *:
    # Literals, so that dividing by them compiles to a multiplication.
    const int64_t MICROS_PER_SECOND "1000000LL"
    const int64_t MICROS_PER_MINUTE "60000000LL"
    const int64_t MICROS_PER_HOUR "3600000000LL"
    const int64_t MICROS_PER_DAY "86400000000LL"
    const int64_t SECONDS_PER_DAY "86400LL"

    # Days are counted from a March 1 that lies whole 400-year eras before the earliest date.
    # Then no number is negative, and a leap day is the last of its year.
    const int64_t DAYS_PER_ERA "146097LL"
    const int64_t YEARS_BEFORE_ZERO "(400 * 15000LL)"
    const int64_t DAYS_BEFORE_EPOCH "(146097 * 15000LL + 719468)"


cdef struct Civil:
    int32_t year
    int32_t month
    int32_t day


cdef inline bint is_finite_date(int128 days) noexcept nogil:
    return -INT32_MAX < days < INT32_MAX


cdef inline bint is_finite_timestamp(int128 ticks) noexcept nogil:
    return -INT64_MAX < ticks < INT64_MAX


cdef inline bint fits_int32(int128 value) noexcept nogil:
    return value == <int32_t>value


cdef inline int64_t floor_divide(int64_t value, int64_t divisor) noexcept nogil:
    return value // divisor - (value % divisor < 0)


cdef inline int64_t floor_modulo(int64_t value, int64_t divisor) noexcept nogil:
    cdef int64_t rest = value % divisor
    return rest + (divisor if rest < 0 else 0)


cdef inline int64_t coarser_ticks(int64_t ticks, int64_t factor) noexcept nogil:
    """The nearest tick of a unit that is `factor` times as long, with halves away from 1970."""
    cdef int64_t rest = ticks % factor
    return ticks // factor + (2 * rest >= factor) - (2 * rest <= -factor)


cdef inline Civil civil_of(int32_t days) noexcept nogil:
    """With no branch and no division by a variable, after Neri and Schneider."""
    cdef uint64_t quarters = 4 * <uint64_t>(days + DAYS_BEFORE_EPOCH) + 3
    cdef uint32_t centuries = quarters // <uint64_t>DAYS_PER_ERA
    cdef uint32_t in_century = (quarters - centuries * <uint64_t>DAYS_PER_ERA) | 3
    cdef uint32_t years = in_century // 1461
    cdef uint32_t since_march = in_century % 1461 // 4
    cdef uint32_t month_and_day = 2141 * since_march + 197913
    cdef uint32_t past_december = since_march >= 306
    cdef Civil civil
    civil.year = 100 * centuries + years + past_december - YEARS_BEFORE_ZERO
    civil.month = (month_and_day >> 16) - 12 * past_december
    civil.day = (month_and_day & 0xFFFF) // 2141 + 1
    return civil


cdef inline int64_t days_of(int64_t year, int64_t month, int64_t day) noexcept nogil:
    """The year must fit in 32 bits. The result need not be a finite date."""
    cdef int64_t early = month <= 2
    cdef int64_t years = year - early + YEARS_BEFORE_ZERO
    cdef int64_t since_march = (153 * (month - 3 + 12 * early) + 2) // 5 + day - 1
    return 365 * years + years // 4 - years // 100 + years // 400 + since_march - DAYS_BEFORE_EPOCH


cdef inline int32_t days_in_month(int64_t year, int64_t month) noexcept nogil:
    if month == 2:
        return 28 + (year % 4 == 0 and (year % 100 != 0 or year % 400 == 0))
    return 30 + ((month + month // 8) & 1)


cdef inline bint is_date(int64_t year, int64_t month, int64_t day) noexcept nogil:
    return (
        fits_int32(year)
        and 1 <= month <= 12
        and 1 <= day <= days_in_month(year, month)
        and is_finite_date(days_of(year, month, day))
    )
