"""Make, read and write UUIDs. A vector holds their 128 bits with the first one flipped."""

from libc.stdint cimport int64_t, uint32_t, uint64_t
from posix.time cimport CLOCK_REALTIME, clock_gettime, timespec

from olap._kernels.atomics cimport fetch_add
from olap._kernels.functions.operands cimport parameter
from olap._kernels.functions.randomness cimport split_mix
from olap._kernels.functions.scanning cimport at_end, read_rows, take_byte
from olap._kernels.functions.spans cimport Span, size_of
from olap._kernels.scalar cimport Call, kernel, reject
from olap._kernels.vector cimport String, load, make_string, store, take_bytes


cdef extern from * nogil:
    uint64_t swap_bytes "__builtin_bswap64"(uint64_t word) noexcept
    const uint64_t FIRST_BIT "(1ULL << 63)"


cdef struct Halves:
    uint64_t low
    uint64_t high


cdef enum:
    BYTES = 16
    DIGITS = 32
    CHARACTERS = 36

cdef int64_t made = 0


cdef inline Halves uuid_at(const Call* call, size_t row) noexcept nogil:
    cdef Halves bits = (<const Halves*>call.arguments.data)[row]
    bits.high ^= FIRST_BIT
    return bits


cdef inline void put_uuid(void* out, uint64_t high, uint64_t low) noexcept nogil:
    (<Halves*>out)[0] = Halves(low, high ^ FIRST_BIT)


cdef int read_text(Span text, void* out, const Call* call) except -1 nogil:
    """32 hexadecimal digits, with hyphens anywhere and perhaps in braces."""
    cdef uint64_t high = 0, low = 0, digit
    cdef int digits = 0
    cdef char byte
    if take_byte(&text, c"{"):
        if at_end(&text) or (text.end - 1)[0] != c"}":
            return False
        text.end -= 1
    while not at_end(&text):
        byte = text.at[0]
        text.at += 1
        if c"0" <= byte <= c"9":
            digit = byte - c"0"
        elif c"a" <= byte | 0x20 <= c"f":
            digit = (byte | 0x20) - c"a" + 10
        elif byte == c"-":
            continue
        else:
            return False
        high, low = high << 4 | low >> 60, low << 4 | digit
        digits += 1
        if digits > DIGITS:
            return False
    put_uuid(out, high, low)
    return digits == DIGITS


cdef int read_bytes(Span data, void* out, const Call* call) except -1 nogil:
    if size_of(data) != BYTES:
        return False
    put_uuid(out, swap_bytes(load[uint64_t](data.at)), swap_bytes(load[uint64_t](data.at + 8)))
    return True


cdef int64_t parse_texts(Call* call) except -1 nogil:
    return read_rows(call, read_text)


cdef int64_t parse_blobs(Call* call) except -1 nogil:
    return read_rows(call, read_bytes)


cdef inline void write_digits(char* to, uint64_t bits, int count) noexcept nogil:
    """The last `count` hexadecimal digits."""
    cdef const char* digits = "0123456789abcdef"
    cdef int index
    for index in range(count):
        to[index] = digits[bits >> 4 * (count - 1 - index) & 15]


cdef int64_t write_texts(Call* call) except -1 nogil:
    cdef char* to = take_bytes(call.heap, call.count * CHARACTERS)
    cdef Halves bits
    cdef size_t row
    for row in range(call.count):
        bits = uuid_at(call, row)
        to[8] = to[13] = to[18] = to[23] = c"-"
        write_digits(to, bits.high >> 32, 8)
        write_digits(to + 9, bits.high >> 16, 4)
        write_digits(to + 14, bits.high, 4)
        write_digits(to + 19, bits.low >> 48, 4)
        write_digits(to + 24, bits.low, 12)
        (<String*>call.out.data)[row] = make_string(to, CHARACTERS)
        to += CHARACTERS
    return 0


cdef int64_t write_blobs(Call* call) except -1 nogil:
    cdef char* to = take_bytes(call.heap, call.count * BYTES)
    cdef Halves bits
    cdef size_t row
    for row in range(call.count):
        bits = uuid_at(call, row)
        store[uint64_t](to, swap_bytes(bits.high))
        store[uint64_t](to + 8, swap_bytes(bits.low))
        (<String*>call.out.data)[row] = make_string(to, BYTES)
        to += BYTES
    return 0


cdef void draw(Call* call, uint64_t fixed, uint64_t free) noexcept nogil:
    """The high half is `fixed`, and random in its `free` bits. The parameters are two seeds."""
    cdef uint64_t first = fetch_add(&made, call.count), high, low
    cdef size_t row
    for row in range(call.count):
        high = fixed | split_mix(parameter(call, 0), first + row) & free
        low = FIRST_BIT | split_mix(parameter(call, 1), first + row) >> 2
        put_uuid(<Halves*>call.out.data + row, high, low)


cdef int64_t draw_version_4(Call* call) except -1 nogil:
    draw(call, 0x4000, ~<uint64_t>0xF000)
    return 0


cdef int64_t draw_version_7(Call* call) except -1 nogil:
    cdef timespec now
    clock_gettime(CLOCK_REALTIME, &now)
    draw(call, <uint64_t>(now.tv_sec * 1000 + now.tv_nsec // 1_000_000) << 16 | 0x7000, 0xFFF)
    return 0


cdef int64_t extract_versions(Call* call) except -1 nogil:
    cdef size_t row
    for row in range(call.count):
        (<uint32_t*>call.out.data)[row] = uuid_at(call, row).high >> 12 & 15
    return 0


cdef int64_t extract_timestamps(Call* call) except -1 nogil:
    cdef uint64_t high
    cdef size_t row
    for row in range(call.count):
        high = uuid_at(call, row).high
        (<int64_t*>call.out.data)[row] = (high >> 16) * 1000
        if high >> 12 & 15 != 7 and reject(call, row):
            return row + 1
    return 0


from_text = kernel(parse_texts)
from_blob = kernel(parse_blobs)
to_text = kernel(write_texts)
to_blob = kernel(write_blobs)
version_4 = kernel(draw_version_4)
version_7 = kernel(draw_version_7)
version = kernel(extract_versions)
timestamp = kernel(extract_timestamps)
