"""Decode a block into the form in which the cache holds it and scans read it.

That form is not the stored one. Any row of it can be read alone, and its loops are simple enough
to vectorise: integers are whole bytes above a base, and strings are ready-made views.
"""

from libc.stdint cimport UINT32_MAX, int64_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

from olap._kernels.arrow_reader cimport DICTIONARY, FRAMED, PLAIN
from olap._kernels.sequences cimport (
    Packed, Reader, Spread, get_bytes, get_packed, get_sequence, largest_of, report_damage,
    spread_of, truncate_values, unpack_values, write_codes,
)
from olap._kernels.series cimport get_series
from olap._kernels.vector cimport STRING, UINT8, UINT16, UINT32, String, load, make_string, take


cdef struct Job:
    Reader reader
    size_t count
    const Vector* like
    const uint8_t* validity
    Allocate allocate
    void* owner
    Heap* heap


cdef inline size_t aligned(size_t size) noexcept nogil:
    return (size + 15) // 16 * 16


cdef inline size_t width_for(uint64_t largest) noexcept nogil:
    return 1 if largest < 256 else 2 if largest < 65536 else 4 if largest <= UINT32_MAX else 8


cdef Decoded* start(Job* job, size_t size) except NULL nogil:
    """A plain block with its validity in place, and `size` bytes for its values."""
    cdef size_t bitmap_size = 0 if job.validity == NULL else (job.count + 7) // 8, level
    cdef Decoded* block = job.allocate(job.owner, aligned(bitmap_size) + size)
    cdef char* room = <char*>block + aligned(sizeof(Decoded))
    memset(block, 0, sizeof(Decoded))
    for level in range(2):
        block.formats[level].layout = PLAIN
        block.formats[level].like = job.like[0]
        block.arrays[level].buffers = block.buffers[level]
    block.arrays[0].length = job.count
    if job.validity != NULL:
        block.arrays[0].null_count = -1
        block.buffers[0][0] = memcpy(room, job.validity, bitmap_size)
    block.buffers[0][1] = room + aligned(bitmap_size)
    return block


cdef Decoded* start_numbers(Job* job, Spread spread) except NULL nogil:
    """It is FRAMED if the codes are narrower than the values."""
    cdef size_t width = min(width_for(spread.largest), <size_t>job.like.width)
    cdef Decoded* block = start(job, job.count * width)
    if width < job.like.width:
        block.formats[0].layout = FRAMED
        block.formats[0].frame.base, block.formats[0].frame.step = spread.base, spread.step
        block.formats[0].frame.code_width = width
    return block


cdef Decoded* widen_codes(Job* job, Packed packed) except NULL nogil:
    cdef uint64_t largest = (<uint64_t>1 << min(packed.bits, 63)) - 1
    cdef Decoded* block = start_numbers(job, Spread(packed.base, packed.step, largest))
    cdef size_t width = job.like.width
    if block.formats[0].layout == FRAMED:
        packed.base, packed.step, width = 0, 1, block.formats[0].frame.code_width
    unpack_values(<void*>block.buffers[0][1], width, packed, job.count)
    return block


cdef Decoded* get_numbers(Job* job) except NULL nogil:
    cdef Packed packed
    if get_packed(&packed, &job.reader, job.count):
        return widen_codes(job, packed)
    cdef int64_t* values = get_series(&job.reader, job.count, job.heap)
    cdef Spread spread = spread_of(values, job.count)
    cdef Decoded* block = start_numbers(job, spread)
    cdef void* out = <void*>block.buffers[0][1]
    if block.formats[0].layout == FRAMED:
        write_codes(
            out, block.formats[0].frame.code_width, values, job.count, spread.base, spread.step
        )
    else:
        truncate_values(out, <uint64_t*>values, job.like.width, job.count)
    return block


cdef Decoded* get_wide_numbers(Job* job) except NULL nogil:
    cdef uint64_t* low = <uint64_t*>get_series(&job.reader, job.count, job.heap)
    cdef uint64_t* high = <uint64_t*>get_series(&job.reader, job.count, job.heap)
    cdef Decoded* block = start(job, 16 * job.count)
    cdef uint64_t* pairs = <uint64_t*>block.buffers[0][1]
    cdef size_t row
    for row in range(job.count):
        pairs[2 * row], pairs[2 * row + 1] = low[row], high[row] - (low[row] >> 63)
    return block


cdef int view_text(
    char* room, const int64_t* lengths, size_t count, Reader* reader
) except -1 nogil:
    """Lay out the views, and after them the long strings end to end, as a search likes them."""
    cdef String* views = <String*>room
    cdef char* text = room + 16 * count
    cdef const char* source
    cdef size_t index, length
    for index in range(count):
        length = lengths[index]
        source = <const char*>get_bytes(reader, length)
        if length > 12:
            source = <char*>memcpy(text, source, length)
            text += length
        views[index] = make_string(source, length)
    return 0


cdef size_t text_room(const Reader* reader, const int64_t* lengths, size_t count) noexcept nogil:
    """Damaged lengths get no more than the block's bytes, which is all that will be copied."""
    cdef size_t left = reader.end - reader.at, size = 0, index, length
    for index in range(count):
        length = min(<size_t>lengths[index], left)
        size += length if length > 12 else 0
    return 16 * count + min(size, left)


cdef Decoded* get_strings(Job* job) except NULL nogil:
    cdef int64_t* lengths = get_sequence(&job.reader, job.count, job.heap)
    cdef Decoded* block = start(job, text_room(&job.reader, lengths, job.count))
    view_text(<char*>block.buffers[0][1], lengths, job.count, &job.reader)
    return block


cdef Decoded* get_coded_strings(Job* job) except NULL nogil:
    cdef size_t size = load[uint32_t](get_bytes(&job.reader, 4))
    if not 0 < size <= job.count:
        report_damage()
    cdef size_t width = width_for(size - 1), codes_size = aligned(job.count * width)
    cdef void* codes = take(job.heap, codes_size)
    cdef Packed packed
    if get_packed(&packed, &job.reader, job.count):
        unpack_values(codes, width, packed, job.count)
    else:
        truncate_values(
            codes, <uint64_t*>get_sequence(&job.reader, job.count, job.heap), width, job.count
        )
    if largest_of(codes, width, job.count) >= size:
        report_damage()
    cdef int64_t* lengths = get_sequence(&job.reader, size, job.heap)
    cdef Decoded* block = start(job, codes_size + text_room(&job.reader, lengths, size))
    cdef char* room = <char*>block.buffers[0][1]
    memcpy(room, codes, job.count * width)
    view_text(room + codes_size, lengths, size, &job.reader)
    block.formats[0].layout, block.formats[0].children = DICTIONARY, &block.formats[1]
    block.formats[0].codes = UINT8 if width == 1 else UINT16 if width == 2 else UINT32
    block.arrays[0].dictionary = &block.arrays[1]
    block.arrays[1].length = size
    block.buffers[1][1] = room + codes_size
    return block


cdef Decoded* decode_block(
    const uint8_t* data, size_t size, size_t count, const Vector* like, Allocate allocate,
    void* owner, Heap* heap,
) except NULL nogil:
    cdef Job job = Job(Reader(data, data + size), count, like, NULL, allocate, owner, heap)
    cdef const uint8_t* header = get_bytes(&job.reader, 2)
    if header[1]:
        job.validity = get_bytes(&job.reader, (count + 7) // 8)
    if like.physical == STRING and header[0] == STRINGS:
        return get_strings(&job)
    if like.physical == STRING and header[0] == CODED_STRINGS:
        return get_coded_strings(&job)
    if like.physical != STRING and header[0] == (WIDE_NUMBERS if like.width == 16 else NUMBERS):
        return get_wide_numbers(&job) if like.width == 16 else get_numbers(&job)
    report_damage()
    return NULL
