"""Join strings into the lines of a text file, quoting or escaping those that need it.

The parameters are the quote and escape bytes, a manner for each argument, and then texts: the bytes
that call for quotes or a backslash, the word for NULL, what goes before each argument, and what
ends the line.
"""

from libc.stdint cimport int64_t, uint8_t
from libc.string cimport memchr, memcmp, memcpy, memset

from olap._kernels.functions.drafts cimport Draft, extend, put, text_at, write_rows
from olap._kernels.functions.operands cimport parameter
from olap._kernels.functions.spans cimport Span, size_of
from olap._kernels.scalar cimport Call, is_valid, kernel
from olap._kernels.vector cimport INLINE_LENGTH

import struct


# The bits of a manner.
cdef enum:
    IF_NEEDED = 1
    ALWAYS = 2
    DEFUSED = 4
    ESCAPED = 8

QUOTE_IF_NEEDED, QUOTE_ALWAYS, DEFUSE_FORMULA, ESCAPE = IF_NEEDED, ALWAYS, DEFUSED, ESCAPED


cdef struct Layout:
    char quote
    char escape
    uint8_t[256] is_special


def layout(bytes quote, bytes escape, bytes special, bytes null, manners, leads, bytes ending):
    """The parameters. Each text follows its size, and is padded so that a word can be copied."""
    flags = bytes([byte in special for byte in range(256)])
    texts = [
        struct.pack("<q", len(text)) + text + bytes(8 - len(text) % 8)
        for text in (null, *leads, ending)
    ]
    head = (quote + escape + flags).ljust(8 * LAYOUT_WORDS, b"\0")
    return b"".join([head, struct.pack(f"<{len(manners)}q", *manners), *texts])


cdef enum:
    LAYOUT_WORDS = 33


cdef inline Span next_text(const int64_t** at) noexcept nogil:
    cdef size_t size = at[0][0]
    cdef const char* start = <const char*>(at[0] + 1)
    at[0] += 2 + size // 8
    return Span(start, start + size)


cdef inline int put_padded(Draft* draft, Span text, size_t readable) except -1 nogil:
    """A copy of constant size is much faster than a call of memcpy."""
    if size_of(text) > readable:
        return put(draft, text)
    memcpy(extend(draft, readable), text.at, readable)
    draft.at -= readable - size_of(text)
    return 0


cdef inline bint needs_quotes(const Layout* layout, Span text, Span null) noexcept nogil:
    cdef uint8_t found = text.at < text.end and (text.at[0] == c" " or (text.end - 1)[0] == c" ")
    cdef size_t index
    for index in range(size_of(text)):
        found |= layout.is_special[<uint8_t>text.at[index]]
    return found or (size_of(text) == size_of(null) and not memcmp(text.at, null.at, size_of(null)))


cdef inline bint is_formula(Span text) noexcept nogil:
    """A spreadsheet skips blanks, and some take the full-width signs for the plain ones."""
    if text.at < text.end and memchr(b"\t\r\n", text.at[0], 3):
        return True
    while text.at < text.end and memchr(b" \t\r\n", text.at[0], 4):
        text.at += 1
    if size_of(text) >= 3 and not memcmp(text.at, b"\xef\xbc", 2):
        return memchr(b"\x9d\x8b\x8d\xa0", <uint8_t>text.at[2], 4) != NULL
    return text.at < text.end and memchr(b"=+-@", text.at[0], 4) != NULL


cdef int put_quoted(Draft* draft, const Layout* layout, Span text, size_t marks) except -1 nogil:
    cdef char* to = extend(draft, 2 * size_of(text) + 4)
    cdef char quote = layout.quote, escape = layout.escape, byte
    cdef size_t index
    to[0] = quote
    to += 1
    if marks and (quote == c"'" or escape == c"'"):
        to[0] = escape
        to += 1
    to = <char*>memset(to, c"'", marks) + marks
    for index in range(size_of(text)):
        byte = text.at[index]
        to[0] = escape
        to += byte == quote or byte == escape
        to[0] = byte
        to += 1
    to[0] = quote
    draft.at = to + 1
    return 0


cdef int put_escaped(Draft* draft, const Layout* layout, Span text) except -1 nogil:
    """A backslash goes before each special byte, and a control character becomes its letter."""
    cdef const char* letters = "0.......btn.fr"
    cdef char* to = extend(draft, 2 * size_of(text))
    cdef uint8_t byte
    cdef size_t index
    for index in range(size_of(text)):
        byte = text.at[index]
        if layout.is_special[byte]:
            to[0] = c"\\"
            to += 1
            byte = letters[byte] if byte <= c"\r" else byte
        to[0] = byte
        to += 1
    draft.at = to
    return 0


cdef bint write_line(Draft* draft, Call* call, size_t row) except -1 nogil:
    cdef const Layout* layout = <const Layout*>call.parameters
    cdef const int64_t* texts = <const int64_t*>call.parameters + LAYOUT_WORDS + call.argument_count
    cdef Span null = next_text(&texts), text
    cdef int64_t manner
    cdef size_t index
    for index in range(call.argument_count):
        put_padded(draft, next_text(&texts), 8)
        if not is_valid(call.arguments + index, row):
            put_padded(draft, null, 8)
            continue
        text, manner = text_at(call, index, row), parameter(call, LAYOUT_WORDS + index)
        if manner & DEFUSED and is_formula(text):
            put_quoted(draft, layout, text, 1)
        elif manner & ALWAYS or (manner & IF_NEEDED and needs_quotes(layout, text, null)):
            put_quoted(draft, layout, text, 0)
        elif manner & ESCAPED:
            put_escaped(draft, layout, text)
        else:
            put_padded(draft, text, INLINE_LENGTH)
    put_padded(draft, next_text(&texts), 8)
    return True


cdef int64_t write_lines(Call* call) except -1 nogil:
    return write_rows(call, write_line)


join = kernel(write_lines)
