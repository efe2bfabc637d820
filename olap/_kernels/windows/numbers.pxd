# Read a value of any fixed-width type as one kind of number.
from libc.math cimport isnan
from libc.stdint cimport (
    INT64_MAX, int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t,
)

from olap._kernels.vector cimport (
    FLOAT32, FLOAT64, INT8, INT16, INT32, INT64, INT128, INTERVAL, UINT16, UINT32, UINT64, Interval,
    Vector, int128, load,
)


cdef inline int64_t float_ordinal(double value) noexcept nogil:
    value += 0.0  # -0.0 becomes 0.0
    cdef int64_t bits = load[int64_t](&value)
    return INT64_MAX if isnan(value) else bits ^ INT64_MAX if bits < 0 else bits


cdef inline int128 ordinal(const Vector* column, size_t row) noexcept nogil:
    """A number that orders as the value does. An integer is its own."""
    cdef const Interval* interval
    if column.physical == INT64:
        return (<const int64_t*>column.data)[row]
    elif column.physical == INT32:
        return (<const int32_t*>column.data)[row]
    elif column.physical == FLOAT64:
        return float_ordinal((<const double*>column.data)[row])
    elif column.physical == FLOAT32:
        return float_ordinal((<const float*>column.data)[row])
    elif column.physical == INT128:
        return (<const int128*>column.data)[row]
    elif column.physical == INT16:
        return (<const int16_t*>column.data)[row]
    elif column.physical == INT8:
        return (<const int8_t*>column.data)[row]
    elif column.physical == UINT64:
        return (<const uint64_t*>column.data)[row]
    elif column.physical == UINT32:
        return (<const uint32_t*>column.data)[row]
    elif column.physical == UINT16:
        return (<const uint16_t*>column.data)[row]
    elif column.physical == INTERVAL:
        interval = <const Interval*>column.data + row
        return <int128>(30 * <int64_t>interval.months + interval.days) * 86_400_000_000LL + (
            interval.micros
        )
    return (<const uint8_t*>column.data)[row]
