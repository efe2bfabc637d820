"""ClickHouse's hashes of one or more values, which are strings or lie in a fixed width."""

from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy

from olap._kernels.functions.drafts cimport text_at
from olap._kernels.functions.spans cimport Span, size_of
from olap._kernels.scalar cimport Call, kernel
from olap._kernels.vector cimport STRING, Vector, load


cdef extern from "checksums.h" namespace "olap::checksums" nogil:
    uint64_t crc32(const char* at, size_t size) noexcept
    uint64_t xx32(const char* at, size_t size) noexcept
    uint64_t xx64(const char* at, size_t size) noexcept
    uint64_t sip64(const char* at, size_t size) noexcept
    uint64_t city64(const char* at, size_t size) noexcept
    uint64_t city_of_two "olap::checksums::city::of_two"(uint64_t, uint64_t) noexcept
    uint64_t of_integer32(uint64_t key) noexcept
    uint64_t of_integer64(uint64_t key) noexcept

cdef extern from "digests.h" nogil:
    size_t digest_md5 "olap::digests::digest<olap::digests::Md5>"(uint8_t*, const char*, size_t)
    uint64_t __builtin_bswap64(uint64_t)

ctypedef uint64_t (*Hash)(const char* at, size_t size) noexcept nogil
ctypedef uint64_t (*Combine)(uint64_t so_far, uint64_t next) noexcept nogil


cdef inline int64_t hash_rows(
    Call* call, Hash of_string, Hash of_number, Combine combine
) noexcept nogil:
    cdef const Vector* values
    cdef uint64_t* wide = <uint64_t*>call.out.data
    cdef uint32_t* narrow = <uint32_t*>call.out.data
    cdef bint is_wide = call.out.width == 8
    cdef uint64_t value
    cdef Span text
    cdef size_t index, row
    for index in range(call.argument_count):
        values = &call.arguments[index]
        for row in range(call.count):
            if values.physical == STRING:
                text = text_at(call, index, row)
                value = of_string(text.at, size_of(text))
            else:
                value = of_number(<const char*>values.data + row * values.width, values.width)
            if index:
                value = combine(wide[row] if is_wide else narrow[row], value)
            if is_wide:
                wide[row] = value
            else:
                narrow[row] = value
    return 0


cdef inline uint64_t widened(const char* at, size_t size) noexcept nogil:
    cdef uint64_t value = 0
    if size == 8:
        return load[uint64_t](at)
    memcpy(&value, at, size)
    return value


cdef inline uint64_t integer64(const char* at, size_t size) noexcept nogil:
    return of_integer64(widened(at, size))


cdef inline uint64_t integer32(const char* at, size_t size) noexcept nogil:
    return of_integer32(widened(at, size))


cdef uint64_t md5_front(const char* at, size_t size) noexcept nogil:
    cdef uint8_t[16] digest
    digest_md5(digest, at, size)
    return __builtin_bswap64(load[uint64_t](digest))


cdef uint64_t md5_of_two(uint64_t so_far, uint64_t next) noexcept nogil:
    cdef uint64_t[2] both = [so_far, next]
    return md5_front(<const char*>both, 16)


cdef uint64_t sip_of_two(uint64_t so_far, uint64_t next) noexcept nogil:
    cdef uint64_t[2] both = [so_far, next]
    return sip64(<const char*>both, 16)


cdef uint64_t xx32_of_two(uint64_t so_far, uint64_t next) noexcept nogil:
    return of_integer32(so_far) ^ next


cdef int64_t city_rows(Call* call) except -1 nogil:
    return hash_rows(call, city64, integer64, city_of_two)


cdef int64_t sip_rows(Call* call) except -1 nogil:
    return hash_rows(call, sip64, sip64, sip_of_two)


cdef int64_t xx32_rows(Call* call) except -1 nogil:
    return hash_rows(call, xx32, xx32, xx32_of_two)


cdef int64_t xx64_rows(Call* call) except -1 nogil:
    return hash_rows(call, xx64, xx64, city_of_two)


cdef int64_t md5_rows(Call* call) except -1 nogil:
    return hash_rows(call, md5_front, md5_front, md5_of_two)


cdef int64_t crc32_rows(Call* call) except -1 nogil:
    return hash_rows(call, crc32, crc32, xx32_of_two)


cdef int64_t integer32_rows(Call* call) except -1 nogil:
    return hash_rows(call, xx32, integer32, xx32_of_two)


city = kernel(city_rows)
sip = kernel(sip_rows)
xxhash32 = kernel(xx32_rows)
xxhash64 = kernel(xx64_rows)
half_md5 = kernel(md5_rows)
crc = kernel(crc32_rows)
integer_hash32 = kernel(integer32_rows)
