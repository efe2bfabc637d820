"""How alike two strings are, character by character."""

from libc.stdint cimport int64_t, uint8_t, uint32_t
from libc.string cimport memset
from libcpp.algorithm cimport sort, unique

from olap._kernels.functions.characters cimport take_character
from olap._kernels.functions.drafts cimport text_at
from olap._kernels.functions.operands cimport strings
from olap._kernels.functions.spans cimport Span, size_of
from olap._kernels.scalar cimport Call, is_valid, kernel, reject
from olap._kernels.vector cimport FLOAT64, take


cdef struct Word:
    uint32_t* codes
    int64_t size


# Negative if there is no result. `room` has four numbers for each character of both, and 16 more.
ctypedef double (*Measure)(Word a, Word b, int64_t* room) noexcept nogil

# The most pairs of characters that one row may compare, which takes some seconds.
MOST_PAIRS = 1 << 32
cdef int64_t most_pairs = MOST_PAIRS


cdef inline Word spell(Span text, uint32_t* codes) noexcept nogil:
    cdef Word word = Word(codes, 0)
    while text.at < text.end:
        codes[word.size] = take_character(&text)
        word.size += 1
    return word


cdef inline int64_t measure_rows(Call* call, Measure measure) except -1 nogil:
    cdef size_t longest = 0, row
    cdef double result
    cdef Word a
    for row in range(call.count):
        if is_valid(call.out, row):
            longest = max(longest, size_of(text_at(call, 0, row)) + strings(call, 1)[row].length)
    cdef uint32_t* codes = <uint32_t*>take(call.heap, longest * sizeof(uint32_t))
    cdef int64_t* room = <int64_t*>take(call.heap, (4 * longest + 16) * sizeof(int64_t))
    for row in range(call.count):
        result = 0
        if is_valid(call.out, row):
            a = spell(text_at(call, 0, row), codes)
            result = measure(a, spell(text_at(call, 1, row), codes + a.size), room)
        if result < 0 and reject(call, row):
            return row + 1
        if call.out.physical == FLOAT64:
            (<double*>call.out.data)[row] = result
        else:
            (<int64_t*>call.out.data)[row] = <int64_t>result
    return 0


cdef inline bint takes_too_long(Word a, Word b) noexcept nogil:
    return a.size and b.size > most_pairs // a.size


cdef double mismatches(Word a, Word b, int64_t* room) noexcept nogil:
    cdef int64_t count = 0, index
    if a.size != b.size or a.size == 0:
        return -1
    for index in range(a.size):
        count += a.codes[index] != b.codes[index]
    return count


cdef double edits(Word a, Word b, int64_t* costs) noexcept nogil:
    cdef int64_t i, j, diagonal, cost
    if takes_too_long(a, b):
        return -1
    for j in range(b.size + 1):
        costs[j] = j
    for i in range(a.size):
        diagonal, costs[0] = costs[0], i + 1
        for j in range(b.size):
            cost = min(diagonal + (a.codes[i] != b.codes[j]), min(costs[j], costs[j + 1]) + 1)
            diagonal, costs[j + 1] = costs[j + 1], cost
    return costs[b.size]


cdef double edits_or_swaps(Word a, Word b, int64_t* room) noexcept nogil:
    """No character is both swapped and edited, so three rows of costs are enough."""
    cdef int64_t* costs = room
    cdef int64_t* above = costs + b.size + 1
    cdef int64_t* two_above = above + b.size + 1
    cdef int64_t i, j
    if takes_too_long(a, b):
        return -1
    for j in range(b.size + 1):
        costs[j] = j
    for i in range(a.size):
        two_above, above, costs = above, costs, two_above
        costs[0] = i + 1
        for j in range(b.size):
            costs[j + 1] = min(costs[j], above[j + 1]) + 1
            costs[j + 1] = min(costs[j + 1], above[j] + (a.codes[i] != b.codes[j]))
            if i and j and a.codes[i] == b.codes[j - 1] and a.codes[i - 1] == b.codes[j]:
                costs[j + 1] = min(costs[j + 1], two_above[j - 1] + 1)
    return costs[b.size]


cdef double edits_with_swaps(Word a, Word b, int64_t* room) noexcept nogil:
    """In linear space, as Zhao and Sahni showed: a swap pays only if it has edits on one side."""
    cdef int64_t width = b.size + 2, far = a.size + b.size + 1, i, j, cost
    # Each is indexed from -1.
    cdef int64_t* costs = room + 1  # until it is overwritten, of the row before `above`
    cdef int64_t* above = costs + width
    cdef int64_t* since_match = above + width  # the cost of a swap there, less the present row
    cdef int64_t swap_in_row, two_above
    if takes_too_long(a, b):
        return -1
    for j in range(-1, b.size + 1):
        costs[j], above[j], since_match[j] = far, j, far
    (above - 1)[0] = far
    for i in range(1, a.size + 1):
        two_above, costs[0], swap_in_row = costs[0], i, far
        for j in range(1, b.size + 1):
            cost = min(above[j], costs[j - 1]) + 1
            if a.codes[i - 1] == b.codes[j - 1]:
                cost = min(cost, above[j - 1])
                since_match[j], swap_in_row = above[j - 2] - i, two_above - j
            else:
                cost = min(cost, above[j - 1] + 1)
                if j > 1 and a.codes[i - 1] == b.codes[j - 2]:
                    cost = min(cost, since_match[j] + i)
                if i > 1 and a.codes[i - 2] == b.codes[j - 1]:
                    cost = min(cost, swap_in_row + j)
            two_above, costs[j] = costs[j], cost
        costs, above = above, costs
    return above[b.size]


cdef inline Word as_set(Word word) noexcept nogil:
    sort(word.codes, word.codes + word.size)
    return Word(word.codes, unique(word.codes, word.codes + word.size) - word.codes)


cdef double shared_characters(Word a, Word b, int64_t* room) noexcept nogil:
    cdef int64_t shared = 0, i = 0, j = 0
    cdef uint32_t left, right
    if a.size == 0 or b.size == 0:
        return -1
    a, b = as_set(a), as_set(b)
    while i < a.size and j < b.size:
        left, right = a.codes[i], b.codes[j]
        shared += left == right
        i += left <= right
        j += right <= left
    return <double>shared / (a.size + b.size - shared)


cdef inline double jaro_with(Word a, Word b, int64_t* room, int64_t mask) noexcept nogil:
    """The mask is for the number of characters out of order: ~1 counts only whole swaps."""
    cdef int64_t reach = max(max(a.size, b.size) // 2 - 1, 0), matches = 0, unordered = 0, i, j
    cdef uint8_t* is_taken = <uint8_t*>memset(room + a.size, 0, b.size)
    if takes_too_long(a, b):
        return -1
    for i in range(a.size):
        for j in range(max(i - reach, 0), min(i + reach + 1, b.size)):
            if a.codes[i] == b.codes[j] and not is_taken[j]:
                is_taken[j], room[matches] = True, a.codes[i]
                matches += 1
                break
    if matches == 0:
        return 0
    i = 0
    for j in range(b.size):
        if is_taken[j]:
            unordered += room[i] != b.codes[j]
            i += 1
    cdef double found = matches
    return (found / a.size + found / b.size + (found - (unordered & mask) / 2.0) / found) / 3


cdef inline double with_prefix_bonus(double similarity, Word a, Word b) noexcept nogil:
    cdef int64_t prefix = 0
    while prefix < min(a.size, b.size, 4) and a.codes[prefix] == b.codes[prefix]:
        prefix += 1
    return similarity + prefix * 0.1 * (1 - similarity) if similarity > 0.7 else similarity


cdef double jaro(Word a, Word b, int64_t* room) noexcept nogil:
    return jaro_with(a, b, room, ~1)


cdef double jaro_by_halves(Word a, Word b, int64_t* room) noexcept nogil:
    return jaro_with(a, b, room, ~0)


cdef double jaro_winkler(Word a, Word b, int64_t* room) noexcept nogil:
    return with_prefix_bonus(jaro(a, b, room), a, b)


cdef double jaro_winkler_by_halves(Word a, Word b, int64_t* room) noexcept nogil:
    return with_prefix_bonus(jaro_by_halves(a, b, room), a, b)


cdef int64_t count_edits_or_swaps(Call* call) except -1 nogil:
    return measure_rows(call, edits_or_swaps)


cdef int64_t compare_by_jaro_halves(Call* call) except -1 nogil:
    return measure_rows(call, jaro_by_halves)


cdef int64_t compare_by_jaro_winkler_halves(Call* call) except -1 nogil:
    return measure_rows(call, jaro_winkler_by_halves)


cdef int64_t count_mismatches(Call* call) except -1 nogil:
    return measure_rows(call, mismatches)


cdef int64_t count_edits(Call* call) except -1 nogil:
    return measure_rows(call, edits)


cdef int64_t count_edits_with_swaps(Call* call) except -1 nogil:
    return measure_rows(call, edits_with_swaps)


cdef int64_t compare_sets(Call* call) except -1 nogil:
    return measure_rows(call, shared_characters)


cdef int64_t compare_by_jaro(Call* call) except -1 nogil:
    return measure_rows(call, jaro)


cdef int64_t compare_by_jaro_winkler(Call* call) except -1 nogil:
    return measure_rows(call, jaro_winkler)


hamming = kernel(count_mismatches)
optimal_alignment = kernel(count_edits_or_swaps)
levenshtein = kernel(count_edits)
damerau_levenshtein = kernel(count_edits_with_swaps)
jaccard = kernel(compare_sets)
jaro_similarity = kernel(compare_by_jaro)
jaro_winkler_similarity = kernel(compare_by_jaro_winkler)
jaro_with_half_swaps = kernel(compare_by_jaro_halves)
jaro_winkler_with_half_swaps = kernel(compare_by_jaro_winkler_halves)
