"""Encode a column as blocks, and take the statistics that a part keeps about it."""

from libc.stdint cimport UINT64_MAX, int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memchr, memcpy, memset

from olap._kernels.arrow_reader cimport Chunks, read_array, rows_of, widen_integers
from olap._kernels.blocks cimport CODED_STRINGS, NUMBERS, STRINGS, WIDE_NUMBERS
from olap._kernels.memory cimport Arena, Budget
from olap._kernels.ordering cimport Direction, pack_values, rank_roughly
from olap._kernels.rows cimport hash_strings, hash_words
from olap._kernels.scalar cimport is_valid
from olap._kernels.sequences cimport put_sequence, sequence_bound
from olap._kernels.series cimport AUTOMATIC, DELTA, DOUBLE_DELTA, GORILLA, put_series, series_bound
from olap._kernels.vector cimport (
    FLOAT32, LIST, STRING, UINT32, Heap, String, Vector, make_string, store, string_bytes,
    strings_equal, take,
)

import pyarrow as pa


cdef extern from * nogil:
    int trailing_zeros "__builtin_ctzll"(uint64_t value) noexcept


_ENCODINGS = {"": AUTOMATIC, "Delta": DELTA, "DoubleDelta": DOUBLE_DELTA, "Gorilla": GORILLA}


cdef void add_to_sketch(uint8_t* sketch, const uint64_t* hashes, size_t count) noexcept nogil:
    cdef size_t index
    cdef uint8_t rarity
    for index in range(count):
        rarity = 1 + trailing_zeros(hashes[index] | <uint64_t>1 << 55)
        if rarity > sketch[hashes[index] >> 56]:
            sketch[hashes[index] >> 56] = rarity


cdef int measure(Encoded* out, const Vector* values, size_t count, Heap* heap) except -1 nogil:
    cdef uint64_t* ranks = <uint64_t*>take(heap, 8 * count)
    cdef uint64_t low = UINT64_MAX, high = 0
    cdef size_t nulls = 0, row
    rank_roughly(ranks, values, Direction(False, False, True), count)
    for row in range(count):
        if is_valid(values, row):
            low, high = min(low, ranks[row]), max(high, ranks[row])
        else:
            nulls += 1
    out.low, out.high, out.nulls = low, high, nulls
    return 0


cdef int begin(
    Encoded* out, uint8_t body, const Vector* values, size_t count, size_t room, Heap* heap
) except -1 nogil:
    cdef size_t size = (count + 7) // 8 if out.nulls else 0, row
    out.data = <uint8_t*>take(heap, 2 + size + room)
    out.data[0], out.data[1] = body, out.nulls > 0
    memset(out.data + 2, 0, size)
    for row in range(count if out.nulls else 0):
        out.data[2 + row // 8] |= values.valid[row] << row % 8
    out.end = out.data + 2 + size
    return 0


cdef void cover_nulls(int64_t* words, const uint8_t* valid, size_t count) noexcept nogil:
    """Repeat a neighbour under each NULL, where it widens no range and breaks no run."""
    cdef const uint8_t* first = <const uint8_t*>memchr(valid, 1, count)
    cdef int64_t last = 0 if first == NULL else words[first - valid]
    cdef size_t row
    for row in range(count):
        last = words[row] if valid[row] else last
        words[row] = last


cdef int put_numbers(
    Encoded* out, const Vector* values, size_t count, Encoding encoding, uint8_t* sketch,
    Heap* heap,
) except -1 nogil:
    cdef size_t halves = 2 if values.width == 16 else 1, half, row
    cdef const uint64_t* pairs = <const uint64_t*>values.data
    cdef int64_t* words = <int64_t*>take(heap, 8 * count)
    cdef uint64_t* hashes = <uint64_t*>take(heap, 8 * count)
    begin(
        out, WIDE_NUMBERS if halves == 2 else NUMBERS, values, count,
        halves * series_bound(count), heap,
    )
    for half in range(halves):
        if halves == 1:
            widen_integers(
                words, values.data, UINT32 if values.physical == FLOAT32 else values.physical,
                rows_of(0, NULL, count),
            )
        else:
            # With the low half's sign added, the high half is 0 for all that fit 64 bits.
            for row in range(count):
                words[row] = pairs[2 * row + half] + half * (pairs[2 * row] >> 63)
        if out.nulls:
            cover_nulls(words, values.valid, count)
        hash_words(hashes, hashes if half else <uint64_t*>NULL, <uint64_t*>words, count)
        out.end = put_series(out.end, words, count, encoding, heap)
    add_to_sketch(sketch, hashes, count)
    return 0


cdef int64_t find_distinct(
    String* distinct, int64_t* codes, const String* strings, const uint64_t* hashes, size_t count,
    Heap* heap,
) except -1 nogil:
    cdef size_t mask = 63, size = 0, row, place
    while mask < 2 * count:
        mask = 2 * mask + 1
    cdef uint32_t* slots = <uint32_t*>memset(take(heap, 4 * (mask + 1)), 0, 4 * (mask + 1))
    for row in range(count):
        place = hashes[row] & mask
        while slots[place] and not strings_equal(&distinct[slots[place] - 1], &strings[row]):
            place = (place + 1) & mask
        if slots[place] == 0:
            distinct[size] = strings[row]
            size += 1
            slots[place] = size
        codes[row] = slots[place] - 1
    return size


cdef int put_strings(
    Encoded* out, const Vector* values, size_t count, uint8_t* sketch, Heap* heap
) except -1 nogil:
    cdef String* strings = <String*>memcpy(take(heap, 16 * count), values.data, 16 * count)
    cdef String* distinct = <String*>take(heap, 16 * count)
    cdef int64_t* codes = <int64_t*>take(heap, 8 * count)
    cdef int64_t* lengths = <int64_t*>take(heap, 8 * count)
    cdef uint64_t* hashes = <uint64_t*>take(heap, 8 * count)
    cdef size_t text_size = 0, row
    for row in range(count if out.nulls else 0):
        if not values.valid[row]:
            strings[row] = make_string(NULL, 0)
    hash_strings(hashes, NULL, strings, count)
    add_to_sketch(sketch, hashes, count)
    cdef size_t size = find_distinct(distinct, codes, strings, hashes, count, heap)
    cdef bint is_coded = 8 * size <= 7 * count
    if not is_coded:
        distinct, size = strings, count
    for row in range(size):
        lengths[row] = distinct[row].length
        text_size += distinct[row].length
    begin(
        out, CODED_STRINGS if is_coded else STRINGS, values, count,
        2 * sequence_bound(count) + text_size, heap,
    )
    if is_coded:
        store[uint32_t](out.end, size)
        out.end = put_sequence(out.end + 4, codes, count, heap)
    out.end = put_sequence(out.end, lengths, size, heap)
    for row in range(size):
        memcpy(out.end, string_bytes(&distinct[row]), distinct[row].length)
        out.end += distinct[row].length
    return 0


cdef int encode(
    Encoded* out, Vector values, size_t count, Encoding encoding, uint8_t* sketch, Heap* heap
) except -1 nogil:
    cdef Vector nested = values
    measure(out, &values, count, heap)
    if values.physical >= LIST:
        pack_values(&values, &nested, count, heap)
    if values.physical == STRING:
        return put_strings(out, &values, count, sketch, heap)
    return put_numbers(out, &values, count, encoding, sketch, heap)


cdef tuple encode_column(Chunks chunks, size_t column, Encoding method, Arena arena, keep):
    cdef uint8_t sketch[REGISTERS]
    cdef Encoded encoded
    cdef Vector values
    cdef size_t index, count
    memset(sketch, 0, REGISTERS)
    blocks = []
    for index in range(chunks.batches.size()):
        with nogil:
            arena.reset()
            count = chunks.batches[index].length
            read_array(
                &values, &chunks.formats[column], chunks.batches[index].children[column],
                rows_of(0, NULL, count), &arena.heap,
            )
            encode(&encoded, values, count, method, sketch, &arena.heap)
        raw = encoded.data[:encoded.end - encoded.data]
        blocks.append(keep(raw, encoded.low, encoded.high, encoded.nulls))
    return blocks, sketch[:REGISTERS]


def encode_blocks(granules, sql_type, Budget budget not None, keep, str encoding=""):
    """Encode Arrow arrays, none of them empty. Numbers take the codec that `encoding` names.

    Returns `keep(bytes, low rank, high rank, NULL count)` for each, which is called while the
    bytes are in the cache, and a sketch of all their values.
    """
    cdef Chunks chunks = Chunks(pa.table([pa.chunked_array(granules)], [""]), [sql_type], budget)
    return encode_column(chunks, 0, _ENCODINGS[encoding], Arena(budget), keep)


def encode_granule(table, sql_types, Budget budget not None, keeps):
    """What `encode_blocks` gives for each column of a table that has one batch."""
    cdef Chunks chunks = Chunks(table, sql_types, budget)
    cdef Arena arena = Arena(budget)
    return [encode_column(chunks, at, AUTOMATIC, arena, keep) for at, keep in enumerate(keeps)]
