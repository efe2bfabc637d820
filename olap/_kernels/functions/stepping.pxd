# Steps through the calendar, by weeks and by months.
from libc.stdint cimport int32_t, int64_t

from olap._kernels.functions.gregorian cimport (
    Civil, civil_of, days_in_month, days_of, floor_divide, floor_modulo,
)


cdef inline int64_t since_monday(int64_t days) noexcept nogil:
    return floor_modulo(days + 3, 7)


cdef inline int64_t thursday_of(int64_t days) noexcept nogil:
    """An ISO week belongs to the year of its Thursday."""
    return days - since_monday(days) + 3


cdef inline int64_t month_of(int32_t days) noexcept nogil:
    """Counted from January of the year 0."""
    cdef Civil civil = civil_of(days)
    return <int64_t>civil.year * 12 + civil.month - 1


cdef inline int64_t days_in_months(int32_t start, int64_t months) noexcept nogil:
    """The days from a date to the same day, or else the last, of the month so many later."""
    cdef Civil civil = civil_of(start)
    cdef int64_t total = <int64_t>civil.year * 12 + civil.month - 1 + months
    cdef int64_t year = floor_divide(total, 12), month = floor_modulo(total, 12) + 1
    return days_of(year, month, min(civil.day, days_in_month(year, month))) - start
