"""Take URLs apart as ClickHouse does: by looking for a few marks, and without validating them."""

from libc.stdint cimport int64_t, uint8_t, uint16_t
from libc.string cimport memchr, memcmp

from olap._kernels.functions.drafts cimport Draft, put, text_at, write_rows
from olap._kernels.functions.operands cimport int64s, parameter
from olap._kernels.functions.pieces cimport add_piece, list_pieces, one_piece
from olap._kernels.functions.scanning cimport at_digit, is_letter, take_byte
from olap._kernels.functions.spans cimport Span, find_bytes, find_span, size_of
from olap._kernels.scalar cimport Call, kernel
from olap._kernels.vector cimport String

ctypedef Span (*Part)(Span url) noexcept nogil

# The classes of bytes, as bits.
cdef enum:
    SLASH = 1
    QUESTION = 2
    HASH = 4
    COLON = 8
    DOT = 16
    AT = 32
    AMPERSAND = 64
    EQUALS = 128
    FORBIDDEN = 256  # in a host
    NEVER_IN_USER = 512
    SCHEME = 1024
    SEPARATOR = SLASH | QUESTION | HASH

cdef enum:
    LONGEST_SCHEME = 16  # with its ://

cdef uint16_t[256] CLASSES
for _byte in range(256):
    _members = [*(bytes([mark]) for mark in b"/?#:.@&="), b" \t<>%{}|\\^~[];=&"]
    _members.append(b" \t<>{}|\\^~[];")
    CLASSES[_byte] = sum([1 << bit for bit, each in enumerate(_members) if _byte in each])
    CLASSES[_byte] |= SCHEME * (bytes([_byte]).isalnum() or _byte in b"+-.")


cdef inline bint is_a(char byte, int classes) noexcept nogil:
    return CLASSES[<uint8_t>byte] & classes


cdef inline const char* first_of(const char* at, const char* end, int classes) noexcept nogil:
    """Or else the end."""
    while at < end and not is_a(at[0], classes):
        at += 1
    return at


cdef inline const char* past_all(const char* at, const char* end, int classes) noexcept nogil:
    while at < end and is_a(at[0], classes):
        at += 1
    return at


cdef inline const char* first(const char* at, const char* end, char byte) noexcept nogil:
    cdef const char* found = <const char*>memchr(at, byte, end - at)
    return end if found == NULL else found


cdef inline const char* after_last_dot(Span host) noexcept nogil:
    """Or else the start."""
    while host.end > host.at and (host.end - 1)[0] != c".":
        host.end -= 1
    return host.end


cdef inline bint begins(const char* at, const char* end, const char* word, int size) noexcept nogil:
    return end - at >= size and memcmp(at, word, size) == 0


cdef inline const char* sooner(const char* one, const char* other) noexcept nogil:
    return one if one < other else other


cdef inline Span nothing(Span url) noexcept nogil:
    return Span(url.end, url.end)


cdef inline Span unmarked(Span part) noexcept nogil:
    return Span(part.at + (part.at < part.end), part.end)


cdef Span protocol(Span url) noexcept nogil:
    cdef const char* end = past_all(url.at, url.end, SCHEME)
    if url.end - end < 4 or end[0] != c":" or not is_letter(url.at[0]):
        return nothing(url)
    return Span(url.at, end)


cdef inline const char* authority(Span url) noexcept nogil:
    """What follows the scheme, if there is one. NULL if that has a byte that none may have."""
    if begins(url.at, url.end, "//", 2):
        return url.at + 2
    cdef const char* limit = url.at + min(size_of(url), <size_t>LONGEST_SCHEME)
    cdef const char* end = past_all(url.at + (url.at < limit), limit, SCHEME)
    if end < limit and is_a(end[0], FORBIDDEN):
        return NULL
    return end + 3 if begins(end, limit, "://", 3) else url.at


cdef Span domain(Span url) noexcept nogil:
    cdef const char* start = authority(url)
    cdef const char* at = start
    cdef const char* dot = NULL
    if start == NULL:
        return nothing(url)
    while True:
        at = first_of(at, url.end, SEPARATOR | COLON | DOT | AT | FORBIDDEN)
        if at == url.end or is_a(at[0], SEPARATOR | COLON):
            if dot == NULL or at - dot == 1 or start == at or start[0] == c".":
                return nothing(url)
            return Span(start, at)
        if at[0] == c".":
            dot = at
        elif at[0] == c"@":
            start = at + 1
        else:
            return nothing(url)
        at += 1


cdef Span domain_without_www(Span url) noexcept nogil:
    cdef Span host = domain(url)
    host.at += 4 * (size_of(host) > 4 and begins(host.at, host.end, "www.", 4))
    return host


cdef Span top_level_domain(Span url) noexcept nogil:
    cdef Span host = domain(url)
    cdef const char* start = after_last_dot(host)
    if start == host.at or start == host.end or <uint8_t>start[0] <= c"9":
        return nothing(url)
    return Span(start, host.end)


cdef Span net_location(Span url) noexcept nogil:
    """ClickHouse looks on for an @, as a password may have a slash, and ends at the last one."""
    cdef const char* start = authority(url)
    cdef const char* at = start
    cdef const char* slash = url.end
    cdef const char* question = url.end
    cdef bint has_user = False, has_ended
    if start == NULL:
        return nothing(url)
    while True:
        at = first_of(at, url.end, SEPARATOR | AT | NEVER_IN_USER)
        if at == url.end:
            has_ended = has_user
        else:
            has_ended = is_a(at[0], SEPARATOR if has_user else HASH)
        if has_ended:
            return Span(start, at)
        if at == url.end or is_a(at[0], NEVER_IN_USER):
            at -= start < at < url.end
            return Span(start, sooner(at, sooner(slash, question)))
        if at[0] == c"/":
            slash = at
        elif at[0] == c"?":
            question = at
        has_user |= at[0] == c"@"
        at += 1


cdef Span full_path(Span url) noexcept nogil:
    cdef const char* slash = first(url.at, url.end, c"/")
    if begins(slash, url.end, "//", 2):
        slash = first(slash + 2, url.end, c"/")
    return Span(slash, url.end)


cdef Span path(Span url) noexcept nogil:
    url = full_path(url)
    return Span(url.at, first_of(url.at, url.end, QUESTION | HASH))


cdef Span marked_query(Span url) noexcept nogil:
    url.at = first(url.at, url.end, c"?")
    return Span(url.at, first(url.at, url.end, c"#"))


cdef Span marked_fragment(Span url) noexcept nogil:
    return Span(first(url.at, url.end, c"#"), url.end)


cdef Span marked_query_and_fragment(Span url) noexcept nogil:
    cdef const char* question = first(url.at, url.end, c"?")
    return Span(question, url.end) if question < url.end else marked_fragment(url)


cdef Span query(Span url) noexcept nogil:
    return unmarked(marked_query(url))


cdef Span fragment(Span url) noexcept nogil:
    return unmarked(marked_fragment(url))


cdef Span query_and_fragment(Span url) noexcept nogil:
    url = marked_query_and_fragment(url)
    take_byte(&url, c"?")
    return url


cdef Span www(Span url) noexcept nogil:
    cdef const char* slash = first(url.at, url.end, c"/")
    if not begins(slash, url.end, "//", 2):
        return nothing(url)
    if slash > url.at and past_all(url.at, slash - 1, SCHEME) != slash - 1:
        return nothing(url)
    cdef const char* start = slash + 2
    cdef const char* at = first_of(start, url.end, SEPARATOR | COLON | AT)
    while at < url.end and at[0] == c"@":
        start = at + 1
        at = first_of(start, url.end, SEPARATOR | COLON | AT)
    if url.end - start > 4 and begins(start, url.end, "www.", 4):
        return Span(start, start + 4)
    return nothing(url)


# A kernel's parameter is a place in both.
PART_NAMES = []
cdef Part[16] PARTS


cdef void offer(str name, Part part):
    PARTS[len(PART_NAMES)] = part
    PART_NAMES.append(name)


offer("protocol", protocol)
offer("domain", domain)
offer("domain_without_www", domain_without_www)
offer("top_level_domain", top_level_domain)
offer("net_location", net_location)
offer("full_path", full_path)
offer("path", path)
offer("marked_query", marked_query)
offer("marked_fragment", marked_fragment)
offer("marked_query_and_fragment", marked_query_and_fragment)
offer("query", query)
offer("fragment", fragment)
offer("query_and_fragment", query_and_fragment)
offer("www", www)


cdef Span chosen_part(const Call* call, size_t row) noexcept nogil:
    return PARTS[parameter(call, 0)](text_at(call, 0, row))


cdef inline bint put_without(Draft* draft, Span url, Span part) except -1 nogil:
    put(draft, Span(url.at, part.at))
    put(draft, Span(part.end, url.end))
    return True


cdef bint write_without_part(Draft* draft, Call* call, size_t row) except -1 nogil:
    return put_without(draft, text_at(call, 0, row), chosen_part(call, row))


cdef int64_t read_ports(Call* call) except -1 nogil:
    """The second argument is for a URL that has none."""
    cdef Span rest
    cdef int64_t port
    cdef size_t row
    for row in range(call.count):
        rest, port = text_at(call, 0, row), -1
        rest.at = domain(rest).end
        if take_byte(&rest, c":"):
            port = 0
            while at_digit(&rest) and port <= 0xFFFF:
                port = 10 * port + (rest.at[0] - c"0")
                rest.at += 1
            if port > 0xFFFF or (rest.at < rest.end and not is_a(rest.at[0], SEPARATOR)):
                port = -1
        (<uint16_t*>call.out.data)[row] = port if port >= 0 else int64s(call, 1)[row]
    return 0


cdef Span named_parameter(Span url, Span name) noexcept nogil:
    """The first `name=value` after a mark."""
    cdef const char* at = first_of(url.at, url.end, QUESTION | HASH)
    cdef const char* sign
    while at < url.end:
        at = find_span(Span(at + 1, url.end), name)
        if at == NULL:
            break
        sign = at + size_of(name)
        if is_a((at - 1)[0], QUESTION | HASH | AMPERSAND) and begins(sign, url.end, "=", 1):
            return Span(at, first_of(sign, url.end, AMPERSAND | HASH))
    return nothing(url)


cdef Span parameter_value(const Call* call, size_t row) noexcept nogil:
    cdef Span name = text_at(call, 1, row), found = named_parameter(text_at(call, 0, row), name)
    return Span(found.at + size_of(name) + 1, found.end) if size_of(found) else found


cdef bint write_without_parameter(Draft* draft, Call* call, size_t row) except -1 nogil:
    cdef Span url = text_at(call, 0, row), found = named_parameter(url, text_at(call, 1, row))
    if begins(found.end, url.end, "&", 1):
        found.end += 1
    elif size_of(found) and (found.at - 1)[0] == c"&":
        found.at -= 1
    return put_without(draft, url, found)


cdef size_t split_parameters(String* out, const Call* call, size_t row) noexcept nogil:
    """The parameter is 1 for the names alone. A last name without a value does not count."""
    cdef Span url = text_at(call, 0, row)
    cdef const char* mark = first_of(url.at, url.end, QUESTION | HASH)
    cdef const char* start
    cdef const char* name_end
    cdef size_t count = 0
    while mark < url.end:
        start = mark + 1
        mark = name_end = first_of(start, url.end, EQUALS | AMPERSAND | HASH | QUESTION)
        if mark == url.end or mark[0] == c"?":
            continue
        mark = first_of(mark, url.end, AMPERSAND | HASH)
        count = add_piece(out, count, start, name_end if parameter(call, 0) else mark)
    return count


cdef size_t split_hierarchy(String* out, const Call* call, size_t row) noexcept nogil:
    """The URL up to each separator. The parameter is 1 to leave out the protocol and the host."""
    cdef Span url = text_at(call, 0, row)
    cdef bint is_whole = not parameter(call, 0)
    cdef const char* at = url.at
    cdef size_t count = 0
    while at < url.end and (c"a" <= at[0] <= c"z" or c"0" <= at[0] <= c"9"):
        at += 1
    if at == url.at or url.end - at < 4 or not begins(at, url.end, "://", 3):
        return add_piece(out, 0, url.at, url.end) if is_whole and size_of(url) else 0
    at = first_of(at + 3, url.end, SEPARATOR)
    if not is_whole:
        url.at = at
    at += at < url.end
    if is_whole:
        count = add_piece(out, count, url.at, at)
    while past_all(at, url.end, SEPARATOR) < url.end:
        at = first_of(past_all(at, url.end, SEPARATOR), url.end, SEPARATOR)
        at += at < url.end
        count = add_piece(out, count, url.at, at)
    return count


cdef Span significant_suffix(const Call* call, size_t row) noexcept nogil:
    """A host's last two labels; or three, if the two are among those of the second argument.

    That has a space before and after each.
    """
    cdef Span host = text_at(call, 0, row), listed = text_at(call, 1, row)
    cdef const char* start = after_last_dot(host)
    cdef const char* found
    if start > host.at:
        start = after_last_dot(Span(host.at, start - 1))
    while start > host.at:
        found = find_bytes(listed.at, listed.end, start, host.end - start)
        if found == NULL:
            break
        if (found - 1)[0] == c" " and found[host.end - start] == c" ":
            return Span(after_last_dot(Span(host.at, start - 1)), host.end)
        listed.at = found + 1
    return Span(start, host.end)


cdef int64_t pick_parts(Call* call) except -1 nogil:
    return one_piece(call, chosen_part)


cdef int64_t cut_parts(Call* call) except -1 nogil:
    return write_rows(call, write_without_part)


cdef int64_t pick_parameters(Call* call) except -1 nogil:
    return one_piece(call, parameter_value)


cdef int64_t cut_parameters(Call* call) except -1 nogil:
    return write_rows(call, write_without_parameter)


cdef int64_t list_parameters(Call* call) except -1 nogil:
    return list_pieces(call, split_parameters)


cdef int64_t list_hierarchies(Call* call) except -1 nogil:
    return list_pieces(call, split_hierarchy)


cdef int64_t pick_significant_suffixes(Call* call) except -1 nogil:
    return one_piece(call, significant_suffix)


part = kernel(pick_parts)
without_part = kernel(cut_parts)
port = kernel(read_ports)
parameter_named = kernel(pick_parameters)
without_parameter = kernel(cut_parameters)
parameters = kernel(list_parameters)
hierarchy = kernel(list_hierarchies)
registered_domain = kernel(pick_significant_suffixes)
