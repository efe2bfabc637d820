# Typed access to a call's arguments, parameters and result.
from libc.stdint cimport int32_t, int64_t

from olap._kernels.scalar cimport Call, own_validity
from olap._kernels.vector cimport Interval, ListEntry, String


cdef inline const int32_t* int32s(const Call* call, size_t argument) noexcept nogil:
    return <const int32_t*>call.arguments[argument].data


cdef inline const int64_t* int64s(const Call* call, size_t argument) noexcept nogil:
    return <const int64_t*>call.arguments[argument].data


cdef inline const Interval* intervals(const Call* call, size_t argument) noexcept nogil:
    return <const Interval*>call.arguments[argument].data


cdef inline const String* strings(const Call* call, size_t argument) noexcept nogil:
    return <const String*>call.arguments[argument].data


cdef inline const ListEntry* entries(const Call* call, size_t argument) noexcept nogil:
    return <const ListEntry*>call.arguments[argument].data


cdef inline int64_t parameter(const Call* call, size_t index) noexcept nogil:
    return (<const int64_t*>call.parameters)[index]


cdef inline void set_null(Call* call, size_t row) noexcept nogil:
    own_validity(call)[row] = 0
