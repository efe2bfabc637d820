"""A most-significant-byte radix sort that ends in comparison sort.

It works on eight bytes of the keys at a time, held beside the row pointers, and reads the rows
again only for entries that tie on all eight.
"""

from libc.string cimport memcpy, memset

from olap._kernels.atomics cimport load_shared, prefetch
from olap._kernels.vector cimport load, string_bytes


cdef extern from * nogil:
    uint64_t swap_bytes "__builtin_bswap64"(uint64_t value) noexcept
    int leading_zeros "__builtin_clzll"(uint64_t value) noexcept


cdef enum:
    COMPARE_BELOW = 32
    LOOKAHEAD = 8


cdef struct Job:
    Entry* spare
    const int64_t* cancelled
    size_t unwritten


cdef uint64_t key_word(const String* key, size_t depth) noexcept nogil:
    cdef uint64_t word = 0
    if depth + 8 <= key.length or depth == 0:
        word = load[uint64_t](string_bytes(key) + depth)
    elif depth < key.length:
        word = load[uint64_t](string_bytes(key) + key.length - 8) >> 8 * (depth + 8 - key.length)
    return swap_bytes(word)


cdef void insertion_sort(Entry* entries, size_t count) noexcept nogil:
    """By the prefixes alone."""
    cdef size_t index, place
    cdef Entry entry
    for index in range(1, count):
        entry, place = entries[index], index
        while place > 0 and entry.prefix < entries[place - 1].prefix:
            entries[place] = entries[place - 1]
            place -= 1
        entries[place] = entry


cdef uint64_t differing_bits(const Entry* entries, size_t count) noexcept nogil:
    cdef uint64_t first = entries[0].prefix, bits = 0
    cdef size_t index
    for index in range(count):
        bits |= entries[index].prefix ^ first
    return bits


cdef void load_prefixes(Entry* entries, size_t count, size_t depth) noexcept nogil:
    cdef size_t index
    for index in range(min(count, <size_t>2 * LOOKAHEAD)):
        prefetch(key_of(entries[index].row))
    for index in range(count):
        if index + 2 * LOOKAHEAD < count:
            prefetch(key_of(entries[index + 2 * LOOKAHEAD].row))
            prefetch(key_of(entries[index + LOOKAHEAD].row).pointer)
        entries[index].prefix = key_word(key_of(entries[index].row), depth)


cdef void partition(
    Entry* entries, Entry* spare, size_t count, int shift, size_t* ends
) noexcept nogil:
    cdef size_t start = 0, index, digit
    memset(ends, 0, 256 * sizeof(size_t))
    for index in range(count):
        ends[entries[index].prefix >> shift & 255] += 1
    for digit in range(256):
        ends[digit], start = start, start + ends[digit]
    for index in range(count):
        digit = entries[index].prefix >> shift & 255
        spare[ends[digit]] = entries[index]
        ends[digit] += 1
    memcpy(entries, spare, count * sizeof(Entry))


cdef void sort_from(Entry* entries, size_t count, size_t depth, const Job* job) noexcept nogil:
    """Recurses into all parts but the largest, which bounds the stack for keys of any length."""
    cdef size_t ends[256]
    cdef size_t digit, start, size, largest_start, largest_size
    cdef uint64_t differing
    while count > 1:
        if load_shared(job.cancelled):
            return
        differing = differing_bits(entries, count)
        if differing == 0:
            depth += 8
            # No key begins another, so all of these end here or none does.
            if key_of(entries[0].row).length + job.unwritten <= depth:
                return
            load_prefixes(entries, count, depth)
            continue
        if count < COMPARE_BELOW:
            sort_few(entries, count, depth, job)
            return
        partition(entries, job.spare, count, max(56 - leading_zeros(differing), 0), ends)
        start = largest_start = largest_size = 0
        for digit in range(256):
            size = ends[digit] - start
            if size > largest_size:
                largest_start, start = start, largest_start
                largest_size, size = size, largest_size
            if size > 1:
                sort_from(entries + start, size, depth, job)
            start = ends[digit]
        entries, count = entries + largest_start, largest_size


cdef void sort_few(Entry* entries, size_t count, size_t depth, const Job* job) noexcept nogil:
    """Reading the next bytes of all ties at once lets their cache misses overlap."""
    cdef size_t start = 0, end
    insertion_sort(entries, count)
    for end in range(1, count + 1):
        if end == count or entries[end].prefix != entries[start].prefix:
            if end - start > 1:
                sort_from(entries + start, end - start, depth, job)
            start = end


cdef void sort_entries(
    Entry* entries, Entry* spare, size_t count, const int64_t* cancelled, size_t unwritten
) noexcept nogil:
    cdef Job job = Job(spare, cancelled, unwritten)
    cdef size_t index
    cdef bint is_long = False
    for index in range(count):
        is_long |= key_of(entries[index].row).length + unwritten > 8
    sort_from(entries, count, 0, &job)
    if is_long:
        load_prefixes(entries, count, 0)
