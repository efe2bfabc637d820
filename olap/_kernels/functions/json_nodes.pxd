# The values that `include/json.h` finds in a text, and how each is written again.
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t
from libc.string cimport memchr, memcmp, strlen

from olap._kernels.functions.drafts cimport Draft, extend, put, put_bytes, put_character, text_at
from olap._kernels.functions.spans cimport Span, size_of
from olap._kernels.scalar cimport Call
from olap._kernels.vector cimport take


cdef extern from "json.h" namespace "olap::json" nogil:
    enum Sort:
        JSON_NULL, JSON_FALSE, JSON_TRUE, JSON_SIGNED, JSON_UNSIGNED, JSON_HUGE, JSON_REAL
        JSON_UNBOUNDED, JSON_STRING, JSON_ARRAY, JSON_OBJECT

    enum Verdict:
        WELL_FORMED, MALFORMED, TOO_DEEP

    ctypedef struct Node:
        const char* at
        uint32_t size
        uint32_t extent
        uint32_t count
        Sort sort
        bint has_escapes

    size_t most_nodes(size_t size) noexcept
    Verdict scan(const char* text, const char* end, bint is_lax, Node* nodes) noexcept
    int32_t take_escape(const char** place, const char* end) noexcept
    const char* plain_end(const char* at, const char* end) noexcept
    const char* read_real(const char* at, const char* end, double* value) noexcept
    char* write_real(char* to, double value) noexcept

cdef extern from "<charconv>" namespace "std" nogil:
    ctypedef struct Written "std::to_chars_result":
        char* ptr
    ctypedef int Notation "std::chars_format"
    const Notation SCIENTIFIC "std::chars_format::scientific"
    Written write_shortest "std::to_chars"(char* first, char* last, double value)
    Written write_in "std::to_chars"(char* first, char* last, double value, Notation notation)

# Whose conventions a kernel follows. It is the first parameter of each.
cdef enum:
    DUCKDB
    CLICKHOUSE
    CLICKHOUSE_PATHS


cdef inline Node* room_for_nodes(Call* call, size_t argument) except NULL nogil:
    """Enough for any one of the argument's texts."""
    cdef size_t longest = 0, row
    for row in range(call.count):
        longest = max(longest, size_of(text_at(call, argument, row)))
    return <Node*>take(call.heap, most_nodes(longest) * sizeof(Node))


cdef inline Span text_of(const Node* node) noexcept nogil:
    return Span(node.at, node.at + node.size)


cdef inline bint is_zero(const Node* node) noexcept nogil:
    """The integer 0, which may be written -0."""
    return node.sort == JSON_SIGNED and node.at[node.at[0] == c"-"] == c"0"


cdef inline bint is_container(const Node* node) noexcept nogil:
    return node.sort == JSON_ARRAY or node.sort == JSON_OBJECT


cdef inline const Node* first_child(const Node* parent) noexcept nogil:
    """An array's element or an object's value, whose key is the node before it."""
    return parent + 1 + (parent.sort == JSON_OBJECT)


cdef inline const Node* next_child(const Node* parent, const Node* child) noexcept nogil:
    return child + child.extent + (parent.sort == JSON_OBJECT)


cdef inline double real_of(const Node* node) noexcept nogil:
    cdef double value
    read_real(node.at, node.at + node.size, &value)
    return value


cdef inline int put_word(Draft* draft, const char* word) except -1 nogil:
    return put(draft, Span(word, word + strlen(word)))


cdef inline bint put_unescaped(Draft* draft, Span text) except -1 nogil:
    """False if an escape is malformed."""
    cdef const char* backslash
    cdef int32_t code
    while True:
        backslash = <const char*>memchr(text.at, c"\\", size_of(text))
        if backslash == NULL:
            return put(draft, text) == 0
        put(draft, Span(text.at, backslash))
        text.at = backslash + 1
        code = take_escape(&text.at, text.end)
        if code < 0:
            return False
        put_character(draft, code)


cdef inline int unescape(Span* out, Draft* scratch, const Node* node) except -1 nogil:
    """The node's text, which lasts until the scratch is next used."""
    out[0] = text_of(node)
    if node.has_escapes:
        scratch.at = scratch.start
        put_unescaped(scratch, text_of(node))
        out[0] = Span(scratch.start, scratch.at)
    return 0


cdef inline bint are_equal(Span one, Span other) noexcept nogil:
    return size_of(one) == size_of(other) and memcmp(one.at, other.at, size_of(one)) == 0


cdef inline const Node* member(Draft* scratch, const Node* parent, Span key) except <Node*>1 nogil:
    """The first value with the key, or NULL."""
    cdef const Node* value = parent + 2
    cdef Span name
    cdef size_t _
    if parent.sort == JSON_OBJECT:
        for _ in range(parent.count):
            unescape(&name, scratch, value - 1)
            if are_equal(name, key):
                return value
            value += value.extent + 1
    return NULL


cdef inline const Node* child_at(const Node* parent, int64_t index) noexcept nogil:
    """From 0; or from the end, if negative. NULL if there is none."""
    cdef const Node* child = first_child(parent)
    cdef int64_t _
    if index < 0:
        index += parent.count
    if not 0 <= index < parent.count:
        return NULL
    for _ in range(index):
        child = next_child(parent, child)
    return child


cdef inline int put_escape(Draft* draft, uint32_t code, int64_t manner) except -1 nogil:
    cdef const char* named = '"\\/\b\f\n\r\t'
    cdef const char* letters = '"\\/bfnrt'
    cdef const char* digits = "0123456789ABCDEF"
    cdef int index
    if manner == CLICKHOUSE_PATHS:
        digits = "0123456789abcdef"
    put_bytes(draft, c"\\", 1)
    for index in range(8):
        if code == <uint8_t>named[index]:
            return put_bytes(draft, letters[index], 1)
    put_bytes(draft, c"u", 1)
    for index in range(4):
        put_bytes(draft, digits[code >> (12 - 4 * index) & 15], 1)
    return 0


cdef inline int put_plain(Draft* draft, Span text, int64_t manner) except -1 nogil:
    """ClickHouse escapes Unicode's separators of lines and paragraphs."""
    cdef const char* found = text.at
    while manner == CLICKHOUSE:
        found = <const char*>memchr(found, 0xE2, text.end - found)
        if found == NULL or text.end - found < 3:
            break
        if <uint8_t>found[1] == 0x80 and <uint8_t>found[2] | 1 == 0xA9:
            put(draft, Span(text.at, found))
            put_escape(draft, 0x2000 | found[2] & 0x3F, manner)
            text.at = found + 3
        found += 3
    return put(draft, text)


cdef inline int put_escaped(Draft* draft, Span text, int64_t manner) except -1 nogil:
    cdef const char* special
    while True:
        special = plain_end(text.at, text.end)
        put_plain(draft, Span(text.at, special), manner)
        if special == text.end:
            return 0
        put_escape(draft, special[0], manner)
        text.at = special + 1


cdef inline int put_real(Draft* draft, double value, int64_t manner) except -1 nogil:
    """A finite one. DuckDB shows that it is no integer."""
    cdef char* start = extend(draft, 32)
    if manner == CLICKHOUSE_PATHS:
        draft.at = write_shortest(start, start + 32, value).ptr
        return 0
    draft.at = write_real(start, value)
    if manner == DUCKDB and not (
        memchr(start, c".", draft.at - start) or memchr(start, c"e", draft.at - start)
    ):
        put_word(draft, ".0")
    return 0


cdef inline int put_node(
    Draft* draft, Draft* scratch, const Node* node, int64_t manner
) except -1 nogil:
    """Without spaces, and with each number and string in its one shortest spelling."""
    cdef const Node* child = first_child(node)
    cdef Span text
    cdef size_t index
    if node.sort == JSON_STRING or (node.sort == JSON_HUGE and manner != DUCKDB):
        put_bytes(draft, c'"', 1)
        unescape(&text, scratch, node)
        put_escaped(draft, text, manner)
        return put_bytes(draft, c'"', 1)
    if node.sort == JSON_REAL:
        return put_real(draft, real_of(node), manner)
    if is_zero(node):
        return put_word(draft, "0")
    if not is_container(node):
        return put(draft, text_of(node))
    put_bytes(draft, node.at[0], 1)
    for index in range(node.count):
        put_bytes(draft, c",", index > 0)
        if node.sort == JSON_OBJECT:
            put_node(draft, scratch, child - 1, manner)
            put_bytes(draft, c":", 1)
        put_node(draft, scratch, child, manner)
        child = next_child(node, child)
    return put_bytes(draft, node.at[node.size - 1], 1)
