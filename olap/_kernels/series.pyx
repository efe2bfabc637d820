"""Encode series of 64-bit words by Delta, DoubleDelta and Gorilla.

Invariant: all arithmetic is on bits, modulo 2^64, so every integer and every NaN comes back as it
was. The last two give each value a code of its own length, so an outlier widens no other.
"""

from libc.stdint cimport uint32_t, uint64_t
from libc.string cimport memset

from olap._kernels.sequences cimport (
    Spread, codes_of, get_bytes, get_sequence, put_sequence, report_damage, spread_of,
)
from olap._kernels.vector cimport load, store, take


cdef extern from * nogil:
    int leading_zeros "__builtin_clzll"(uint64_t value) noexcept
    int trailing_zeros "__builtin_ctzll"(uint64_t value) noexcept


cdef enum:
    CLASSES = 7

cdef int[CLASSES] CLASS_BITS = [0, 3, 7, 12, 20, 32, 64]  # of a change of the difference


# Bits from the lowest of each byte on, after a `u32` that counts their bytes.
cdef struct BitWriter:
    uint8_t* data
    size_t position


cdef struct BitReader:
    const uint8_t* data
    size_t position
    size_t end


cdef inline uint64_t lowest(uint64_t value, int bits) noexcept nogil:
    return value & ((<uint64_t>1 << bits) - 1)


cdef inline BitWriter start_bits(uint8_t* out) noexcept nogil:
    out[4] = 0
    return BitWriter(out + 4, 0)


cdef inline void put_short(BitWriter* writer, uint64_t value, int bits) noexcept nogil:
    cdef uint8_t* at = writer.data + writer.position // 8
    store[uint64_t](at, at[0] | lowest(value, bits) << writer.position % 8)
    writer.position += bits


cdef inline void put_bits(BitWriter* writer, uint64_t value, int bits) noexcept nogil:
    if bits > 32:
        put_short(writer, value, 32)
        value, bits = value >> 32, bits - 32
    put_short(writer, value, bits)


cdef inline uint8_t* end_bits(BitWriter* writer) noexcept nogil:
    cdef size_t size = (writer.position + 7) // 8
    store[uint32_t](writer.data - 4, size)
    return writer.data + size


cdef int open_bits(BitReader* out, Reader* reader) except -1 nogil:
    cdef size_t size = load[uint32_t](get_bytes(reader, 4))
    out.data, out.position, out.end = get_bytes(reader, size), 0, 8 * size
    return 0


cdef inline int64_t get_short(BitReader* reader, int bits) except -1 nogil:
    cdef size_t at = reader.position
    reader.position += bits
    if reader.position > reader.end:
        report_damage()
    return lowest(load[uint64_t](reader.data + at // 8) >> at % 8, bits)


cdef inline int get_bits(uint64_t* out, BitReader* reader, int bits) except -1 nogil:
    out[0] = get_short(reader, min(bits, 32))
    if bits > 32:
        out[0] |= <uint64_t>get_short(reader, bits - 32) << 32
    return 0


cdef inline uint8_t* put_spread(uint8_t* out, Spread spread) noexcept nogil:
    store[uint64_t](out, spread.base)
    store[uint64_t](out + 8, spread.step)
    return out + 16


cdef uint8_t* put_delta(
    uint8_t* out, const int64_t* values, size_t count, Heap* heap
) except NULL nogil:
    """In planes of bytes, in which a general compression finds what bit-packing would hide."""
    cdef int64_t* gaps = <int64_t*>take(heap, 8 * count)
    cdef size_t index, plane
    for index in range(1, count):
        gaps[index - 1] = <uint64_t>values[index] - <uint64_t>values[index - 1]
    cdef Spread spread = spread_of(gaps, count - 1)
    cdef const uint64_t* codes = codes_of(gaps, count - 1, spread, heap)
    cdef size_t planes = (71 - leading_zeros(spread.largest)) // 8 if spread.largest else 0
    store[uint64_t](out, values[0])
    out = put_spread(out + 8, spread)
    out[0] = planes
    out += 1
    for plane in range(planes):
        for index in range(count - 1):
            out[index] = <uint8_t>(codes[index] >> 8 * plane)
        out += count - 1
    return out


cdef int get_delta(uint64_t* values, Reader* reader, size_t count) except -1 nogil:
    cdef const uint8_t* header = get_bytes(reader, 25)
    cdef uint64_t base = load[uint64_t](header + 8), step = load[uint64_t](header + 16)
    cdef size_t planes = header[24], index, plane
    cdef const uint8_t* digits
    if planes > 8:
        report_damage()
    memset(values, 0, 8 * count)
    for plane in range(planes):
        digits = get_bytes(reader, count - 1)
        for index in range(1, count):
            values[index] |= <uint64_t>digits[index - 1] << 8 * plane
    values[0] = load[uint64_t](header)
    for index in range(1, count):
        values[index] = values[index - 1] + base + step * values[index]
    return 0


cdef uint8_t* put_double_delta(
    uint8_t* out, const int64_t* values, size_t count, Heap* heap
) except NULL nogil:
    # Of the codes, so that whole seconds cost no more when they are counted in microseconds.
    cdef Spread spread = spread_of(values, count)
    cdef const uint64_t* codes = codes_of(values, count, spread, heap)
    cdef BitWriter writer = start_bits(put_spread(out, spread))
    cdef uint64_t last = 0, gap = 0, change
    cdef size_t index
    cdef int size_class
    for index in range(count):
        change = codes[index] - last - gap
        gap, last = gap + change, codes[index]
        change = (change << 1) ^ (<uint64_t>0 - (change >> 63))
        size_class = 0
        while size_class < CLASSES - 1 and change >> CLASS_BITS[size_class]:
            size_class += 1
        put_short(&writer, (1 << size_class) - 1, size_class + 1)
        put_bits(&writer, change, CLASS_BITS[size_class])
    return end_bits(&writer)


cdef int get_double_delta(uint64_t* values, Reader* reader, size_t count) except -1 nogil:
    cdef const uint8_t* header = get_bytes(reader, 16)
    cdef uint64_t base = load[uint64_t](header), step = load[uint64_t](header + 8)
    cdef uint64_t code = 0, gap = 0, change
    cdef BitReader bits
    cdef size_t index
    cdef int size_class
    open_bits(&bits, reader)
    for index in range(count):
        size_class = 0
        while get_short(&bits, 1):
            size_class += 1
            if size_class == CLASSES:
                report_damage()
        get_bits(&change, &bits, CLASS_BITS[size_class])
        gap += (change >> 1) ^ (<uint64_t>0 - (change & 1))
        code += gap
        values[index] = base + step * code
    return 0


cdef uint8_t* put_gorilla(uint8_t* out, const int64_t* values, size_t count) noexcept nogil:
    cdef BitWriter writer = start_bits(out)
    cdef uint64_t last = 0, change
    cdef int shift = 0, width = 0, low, high
    cdef size_t index
    for index in range(count):
        change, last = <uint64_t>values[index] ^ last, values[index]
        if change == 0:
            put_short(&writer, 0, 1)
            continue
        low, high = trailing_zeros(change), 64 - leading_zeros(change)
        # A window that fits is kept only while that is cheaper than the 12 bits of a new one.
        if shift <= low and high <= shift + width and width <= high - low + 12:
            put_short(&writer, 0b01, 2)
        else:
            shift, width = low, high - low
            put_short(&writer, 0b11 | shift << 2 | (width - 1) << 8, 14)
        put_bits(&writer, change >> shift, width)
    return end_bits(&writer)


cdef int get_gorilla(uint64_t* values, Reader* reader, size_t count) except -1 nogil:
    cdef uint64_t last = 0, change
    cdef int shift = 0, width = 0
    cdef BitReader bits
    cdef size_t index
    open_bits(&bits, reader)
    for index in range(count):
        if get_short(&bits, 1):
            if get_short(&bits, 1):
                shift = get_short(&bits, 6)
                width = get_short(&bits, 6) + 1
            if not 0 < width <= 64 - shift:
                report_damage()
            get_bits(&change, &bits, width)
            last ^= change << shift
        values[index] = last
    return 0


cdef uint8_t* put_series(
    uint8_t* out, const int64_t* values, size_t count, Encoding encoding, Heap* heap
) except NULL nogil:
    out[0] = encoding
    if encoding == DELTA:
        return put_delta(out + 1, values, count, heap)
    if encoding == DOUBLE_DELTA:
        return put_double_delta(out + 1, values, count, heap)
    if encoding == GORILLA:
        return put_gorilla(out + 1, values, count)
    return put_sequence(out, values, count, heap)


cdef int64_t* get_series(Reader* reader, size_t count, Heap* heap) except NULL nogil:
    if reader.at == reader.end or not DELTA <= reader.at[0] <= GORILLA:
        return get_sequence(reader, count, heap)
    cdef uint8_t encoding = get_bytes(reader, 1)[0]
    cdef uint64_t* values = <uint64_t*>take(heap, 8 * count)
    if encoding == DELTA:
        get_delta(values, reader, count)
    elif encoding == DOUBLE_DELTA:
        get_double_delta(values, reader, count)
    else:
        get_gorilla(values, reader, count)
    return <int64_t*>values
