"""Digests of bytes."""

from libc.stdint cimport int64_t, uint8_t, uint64_t

from olap._kernels.functions.drafts cimport Draft, extend, text_at, write_rows
from olap._kernels.functions.operands cimport parameter
from olap._kernels.functions.spans cimport Span, size_of
from olap._kernels.scalar cimport Call, kernel
from olap._kernels.vector cimport load


cdef extern from "digests.h" nogil:
    size_t digest_md5 "olap::digests::digest<olap::digests::Md5>"(uint8_t*, const char*, size_t)
    size_t digest_sha1 "olap::digests::digest<olap::digests::Sha1>"(uint8_t*, const char*, size_t)
    size_t digest_sha256 "olap::digests::digest<olap::digests::Sha256>"(
        uint8_t*, const char*, size_t
    )
    size_t digest_sha224 "olap::digests::digest<olap::digests::Sha224>"(
        uint8_t*, const char*, size_t
    )
    void digest_sha512 "olap::digests::sha512"(uint8_t*, const char*, size_t, const uint64_t*)

cdef const char* DIGITS = "0123456789abcdef"


cdef bint write_digest(Draft* draft, Call* call, size_t row) except -1 nogil:
    """The parameter is the digest's size, which tells the algorithm. SHA-512's constants follow."""
    cdef Span data = text_at(call, 0, row)
    cdef size_t size = parameter(call, 0), index
    cdef uint8_t[64] digest
    if size == 16:
        digest_md5(digest, data.at, size_of(data))
    elif size == 20:
        digest_sha1(digest, data.at, size_of(data))
    elif size == 28:
        digest_sha224(digest, data.at, size_of(data))
    elif size == 32:
        digest_sha256(digest, data.at, size_of(data))
    else:
        digest_sha512(digest, data.at, size_of(data), <const uint64_t*>call.parameters + 1)
    cdef char* to = extend(draft, 2 * size)
    for index in range(size):
        to[2 * index], to[2 * index + 1] = DIGITS[digest[index] >> 4], DIGITS[digest[index] & 15]
    return True


cdef int64_t read_md5_halves(Call* call) except -1 nogil:
    """The parameter is the offset of the eight bytes to give."""
    cdef uint8_t[16] digest
    cdef Span data
    cdef size_t row
    for row in range(call.count):
        data = text_at(call, 0, row)
        digest_md5(digest, data.at, size_of(data))
        (<uint64_t*>call.out.data)[row] = load[uint64_t](&digest[parameter(call, 0)])
    return 0


cdef int64_t digest_rows(Call* call) except -1 nogil:
    return write_rows(call, write_digest)


digest = kernel(digest_rows)
md5_half = kernel(read_md5_halves)
