"""Encode integers by frame of reference, by differences, by runs or by a dictionary.

The last three are made of the first. Every size is worked out before any byte is written.
"""

from libc.stdint cimport INT64_MAX, INT64_MIN, uint32_t
from libc.string cimport memset

from olap._kernels.rows cimport Range, hash_word, span_of, widen_range
from olap._kernels.vector cimport load, store, take

from olap.errors import DataError


cdef extern from "bit_packing.h" namespace "olap" nogil:
    void pack_bits(uint8_t* out, const uint64_t* values, size_t count, int bits) noexcept
    int leading_zeros "__builtin_clzll"(uint64_t value) noexcept

    cdef cppclass Divisor:
        Divisor() noexcept
        Divisor(uint64_t value) noexcept
        bint divides(uint64_t value) noexcept


cdef enum Method:
    PACKED = 0
    DIFFERENCES = 1
    RUNS = 2
    DICTIONARY = 3

cdef enum:
    SHORT_RUN = 8

cdef size_t FRAME_HEADER = 17
cdef size_t DICTIONARY_TRIAL = 512  # values, after which a dictionary with few repeats is given up


# Values, with the frame that will hold them.
cdef struct Framed:
    const int64_t* values
    size_t count
    Spread spread


# An encoding that has been worked out: its method, and one or two frames.
cdef struct Choice:
    Method method
    Framed first
    Framed second
    size_t size


cdef uint64_t common_divisor(uint64_t a, uint64_t b) noexcept nogil:
    while b:
        a, b = b, a % b
    return a


cdef Spread spread_of(const int64_t* values, size_t count) noexcept nogil:
    cdef Range bounds
    bounds.low, bounds.high = INT64_MAX, INT64_MIN
    bounds = widen_range(bounds, values, count)
    if bounds.low >= bounds.high:
        return Spread(bounds.high, 1, 0)
    cdef uint64_t base = bounds.low, step = span_of(bounds)
    cdef Divisor divisor = Divisor(step)
    cdef size_t index = 0
    while index < count and step > 1:
        if not divisor.divides(values[index] - base):
            step = common_divisor(step, values[index] - base)
            divisor = Divisor(step)
        index += 1
    return Spread(base, step, span_of(bounds) // step)


cdef uint64_t* codes_of(
    const int64_t* values, size_t count, Spread spread, Heap* heap
) except NULL nogil:
    cdef uint64_t* codes = <uint64_t*>take(heap, 8 * count)
    write_codes(codes, 8, values, count, spread.base, spread.step)
    return codes


cdef inline int bits_for(uint64_t largest) noexcept nogil:
    cdef int bits = 64 - leading_zeros(largest) if largest else 0
    return bits if bits <= 56 else 64


cdef inline Framed framed(const int64_t* values, size_t count) noexcept nogil:
    return Framed(values, count, spread_of(values, count))


cdef inline size_t size_of(Framed frame) noexcept nogil:
    return FRAME_HEADER + (frame.count * bits_for(frame.spread.largest) + 7) // 8


cdef inline void consider(Choice* best, Method method, Framed first, Framed second) noexcept nogil:
    cdef size_t size = size_of(first) + size_of(second) + 4
    # Plain frames decode fastest, so another method must save an eighth.
    if size + size // 8 < best.size:
        best[0] = Choice(method, first, second, size)


cdef int try_differences(
    Choice* best, const int64_t* values, size_t count, Heap* heap
) except -1 nogil:
    cdef int64_t* gaps = <int64_t*>take(heap, 8 * count)
    cdef size_t index
    for index in range(1, count):
        gaps[index - 1] = <uint64_t>values[index] - <uint64_t>values[index - 1]
    consider(best, DIFFERENCES, framed(values, 1), framed(gaps, count - 1))
    return 0


cdef int try_runs(Choice* best, const int64_t* values, size_t count, Heap* heap) except -1 nogil:
    cdef size_t runs = 1, index
    for index in range(1, count):
        runs += values[index] != values[index - 1]
    if 2 * runs > count:
        return 0
    cdef int64_t* heads = <int64_t*>take(heap, 8 * runs)
    cdef int64_t* lengths = <int64_t*>take(heap, 8 * runs)
    runs = 0
    for index in range(count):
        runs += index > 0 and values[index] != values[index - 1]
        heads[runs], lengths[runs] = values[index], index + 1
    for index in range(runs, 0, -1):
        lengths[index] -= lengths[index - 1]
    consider(best, RUNS, framed(heads, runs + 1), framed(lengths, runs + 1))
    return 0


cdef int try_dictionary(
    Choice* best, const int64_t* values, size_t count, Heap* heap
) except -1 nogil:
    cdef size_t mask = (<size_t>4 << 63 - leading_zeros(count)) - 1, size = 0, index, place
    cdef uint32_t* slots = <uint32_t*>memset(take(heap, 4 * (mask + 1)), 0, 4 * (mask + 1))
    cdef int64_t* distinct = <int64_t*>take(heap, 8 * count)
    cdef int64_t* codes = <int64_t*>take(heap, 8 * count)
    for index in range(count):
        place = hash_word(values[index]) & mask
        while slots[place] and distinct[slots[place] - 1] != values[index]:
            place = (place + 1) & mask
        if slots[place] == 0:
            distinct[size] = values[index]
            size += 1
            slots[place] = size
        codes[index] = slots[place] - 1
        if index == DICTIONARY_TRIAL and 10 * size > 9 * index:
            return 0
    consider(best, DICTIONARY, framed(distinct, size), Framed(codes, count, Spread(0, 1, size - 1)))
    return 0


cdef uint8_t* put_frame(uint8_t* out, Framed frame, Heap* heap) except NULL nogil:
    cdef int bits = bits_for(frame.spread.largest)
    store[uint64_t](out, frame.spread.base)
    store[uint64_t](out + 8, frame.spread.step)
    out[16] = bits
    pack_bits(
        out + FRAME_HEADER, codes_of(frame.values, frame.count, frame.spread, heap), frame.count,
        bits,
    )
    return out + size_of(frame)


cdef uint8_t* put_sequence(
    uint8_t* out, const int64_t* values, size_t count, Heap* heap
) except NULL nogil:
    cdef Framed plain = framed(values, count)
    cdef Choice best = Choice(PACKED, plain, plain, size_of(plain))
    if plain.spread.largest > 0:
        try_differences(&best, values, count, heap)
        try_runs(&best, values, count, heap)
    if best.size > count:
        try_dictionary(&best, values, count, heap)
    out[0] = best.method
    if best.method == PACKED:
        return put_frame(out + 1, plain, heap)
    store[uint32_t](out + 1, best.first.count)
    return put_frame(put_frame(out + 5, best.first, heap), best.second, heap)


cdef int report_damage() except -1 nogil:
    with gil:
        raise DataError("a block cannot be decoded")


cdef const uint8_t* get_bytes(Reader* reader, size_t size) except NULL nogil:
    if size > <size_t>(reader.end - reader.at):
        report_damage()
    reader.at += size
    return reader.at - size


cdef int open_frame(Packed* out, Reader* reader, size_t count) except -1 nogil:
    cdef const uint8_t* header = get_bytes(reader, FRAME_HEADER)
    out.base, out.step, out.bits = load[uint64_t](header), load[uint64_t](header + 8), header[16]
    if out.step == 0 or (out.bits > 56 and out.bits != 64):
        report_damage()
    out.codes = get_bytes(reader, (count * out.bits + 7) // 8)
    return 0


cdef uint64_t* get_frame(Reader* reader, size_t count, Heap* heap) except NULL nogil:
    cdef Packed packed
    open_frame(&packed, reader, count)
    cdef uint64_t* values = <uint64_t*>take(heap, 8 * count)
    unpack_values(values, 8, packed, count)
    return values


cdef bint get_packed(Packed* out, Reader* reader, size_t count) except -1 nogil:
    if reader.at == reader.end or reader.at[0] != PACKED:
        return False
    reader.at += 1
    open_frame(out, reader, count)
    return True


cdef int64_t* get_sequence(Reader* reader, size_t count, Heap* heap) except NULL nogil:
    cdef uint8_t method = get_bytes(reader, 1)[0]
    if method == PACKED:
        return <int64_t*>get_frame(reader, count, heap)
    cdef size_t size = load[uint32_t](get_bytes(reader, 4)), filled = 0, index, repeat
    if not 0 < size <= count or method > DICTIONARY:
        report_damage()
    cdef uint64_t* first = get_frame(reader, size, heap)
    cdef uint64_t* second = get_frame(
        reader, size if method == RUNS else count - (method == DIFFERENCES), heap
    )
    cdef uint64_t* values = <uint64_t*>take(heap, 8 * (count + SHORT_RUN))
    cdef uint64_t value = first[0], length
    if method == DIFFERENCES:
        values[0] = value
        for index in range(1, count):
            value += second[index - 1]
            values[index] = value
    elif method == DICTIONARY:
        if largest_of(second, 8, count) >= size:
            report_damage()
        for index in range(count):
            values[index] = first[second[index]]
    else:
        for index in range(size):
            value, length = first[index], second[index]
            if length > count - filled:
                report_damage()
            # Writing past a short run spares a mispredicted branch, and the next one covers it.
            for repeat in range(<size_t>SHORT_RUN):
                values[filled + repeat] = value
            for repeat in range(SHORT_RUN, length):
                values[filled + repeat] = value
            filled += length
        if filled != count:
            report_damage()
    return <int64_t*>values
