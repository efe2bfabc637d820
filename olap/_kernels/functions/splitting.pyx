"""Cut strings at separators, and take paths apart. The pieces share the strings' bytes."""

from libc.stdint cimport int64_t, uint8_t
from libc.string cimport memchr, memcmp

from olap._kernels.functions.drafts cimport text_at
from olap._kernels.functions.operands cimport int64s
from olap._kernels.functions.pieces cimport Cutter, add_piece, list_pieces, one_piece
from olap._kernels.functions.spans cimport (
    Span, find_span, next_character, size_of, skip_characters,
)
from olap._kernels.scalar cimport Call, is_valid, kernel
from olap._kernels.vector cimport String


cdef inline bint take_piece(Span* piece, Span* rest, Span separator) noexcept nogil:
    """False if there are no more. An empty separator makes each character a piece."""
    cdef const char* found
    if rest.at == NULL or (size_of(separator) == 0 and rest.at == rest.end):
        return False
    if size_of(separator):
        found = find_span(rest[0], separator)
    else:
        found = next_character(rest.at, rest.end)
    piece.at, piece.end = rest.at, rest.end if found == NULL else found
    rest.at = found if found == NULL else found + size_of(separator)
    return True


cdef size_t split_at_separator(String* out, const Call* call, size_t row) noexcept nogil:
    cdef Span rest = text_at(call, 0, row), piece
    cdef size_t count = 0
    if not is_valid(&call.arguments[1], row):
        return add_piece(out, 0, rest.at, rest.end)
    while take_piece(&piece, &rest, text_at(call, 1, row)):
        count = add_piece(out, count, piece.at, piece.end)
    return count


cdef Span numbered_piece(const Call* call, size_t row) noexcept nogil:
    cdef Span rest = text_at(call, 0, row), piece
    cdef int64_t number = int64s(call, 2)[row]
    if number < 0:
        number += <int64_t>split_at_separator(NULL, call, row) + 1
    while number > 0 and take_piece(&piece, &rest, text_at(call, 1, row)):
        number -= 1
        if number == 0:
            return piece
    return Span(rest.end, rest.end)


cdef Span up_to_separator(const Call* call, size_t row) noexcept nogil:
    """The first so many pieces with their separators; or, for a negative number, the last."""
    cdef Span text = text_at(call, 0, row), rest = text, piece = Span(text.at, text.at)
    cdef int64_t wanted = int64s(call, 2)[row], number = wanted
    if wanted < 0:
        number += <int64_t>split_at_separator(NULL, call, row)
    while number > 0 and take_piece(&piece, &rest, text_at(call, 1, row)):
        number -= 1
    return Span(rest.at, text.end) if wanted < 0 else Span(text.at, piece.end)


cdef size_t split_into_tokens(String* out, const Call* call, size_t row) noexcept nogil:
    """The parameters say of each byte whether it belongs in a token."""
    cdef const uint8_t* belongs = <const uint8_t*>call.parameters
    cdef Span rest = text_at(call, 0, row)
    cdef const char* start
    cdef size_t count = 0
    while rest.at < rest.end:
        start = rest.at
        while rest.at < rest.end and belongs[<uint8_t>rest.at[0]]:
            rest.at += 1
        if rest.at > start:
            count = add_piece(out, count, start, rest.at)
        else:
            rest.at += 1
    return count


cdef size_t split_into_ngrams(String* out, const Call* call, size_t row) noexcept nogil:
    cdef Span rest = text_at(call, 0, row)
    cdef const char* end = skip_characters(rest.at, rest.end, int64s(call, 1)[row] - 1)
    cdef size_t count = 0
    while end < rest.end:
        end = next_character(end, rest.end)
        count = add_piece(out, count, rest.at, end)
        rest.at = next_character(rest.at, rest.end)
    return count


# The bytes that end a path's parts. They may be the same.
cdef struct Slashes:
    char one
    char other


cdef inline bint is_word(Span text, const char* word, size_t size) noexcept nogil:
    return size_of(text) == size and memcmp(text.at, word, size) == 0


cdef Slashes slashes_of(const Call* call, size_t row) noexcept nogil:
    """The second argument names them."""
    cdef Span name = text_at(call, 1, row)
    if is_valid(&call.arguments[1], row):
        if is_word(name, "forward_slash", 13) or is_word(name, "system", 6):
            return Slashes(c"/", c"/")
        if is_word(name, "backslash", 9):
            return Slashes(c"\\", c"\\")
    return Slashes(c"/", c"\\")


cdef inline const char* next_slash(Span path, Slashes slashes) noexcept nogil:
    """Or else the end."""
    while path.at < path.end and path.at[0] != slashes.one and path.at[0] != slashes.other:
        path.at += 1
    return path.at


cdef inline const char* after_last(Span path, Slashes slashes) noexcept nogil:
    """Or else the start."""
    while path.at < path.end:
        path.end -= 1
        if path.end[0] == slashes.one or path.end[0] == slashes.other:
            return path.end + 1
    return path.at


cdef size_t split_path(String* out, const Call* call, size_t row) noexcept nogil:
    cdef Span rest = text_at(call, 0, row)
    cdef Slashes slashes = slashes_of(call, row)
    cdef const char* end
    cdef size_t count = 0
    while rest.at < rest.end:
        end = next_slash(rest, slashes)
        if end > rest.at or count == 0:
            end += end == rest.at  # the root
            count = add_piece(out, count, rest.at, end)
        rest.at = max(end, rest.at + 1)
    return count


cdef Span top_folder(const Call* call, size_t row) noexcept nogil:
    cdef Span path = text_at(call, 0, row)
    cdef const char* slash = next_slash(path, slashes_of(call, row))
    path.end = path.at if slash == path.end else max(slash, path.at + 1)
    return path


cdef Span folder(const Call* call, size_t row) noexcept nogil:
    cdef Span path = text_at(call, 0, row)
    cdef const char* name = after_last(path, slashes_of(call, row))
    path.end = name if name == path.at or size_of(path) == 1 else name - 1
    return path


cdef Span file_name(const Call* call, size_t row) noexcept nogil:
    """The third argument says whether to drop the extension."""
    cdef Span name = text_at(call, 0, row)
    name.at = after_last(name, slashes_of(call, row))
    if is_valid(&call.arguments[2], row) and (<const uint8_t*>call.arguments[2].data)[row]:
        if memchr(name.at, c".", size_of(name)) != NULL:
            name.end = after_last(name, Slashes(c".", c".")) - 1
    return name


cdef inline int64_t path_piece(Call* call, Cutter cut) except -1 nogil:
    call.out.valid = call.arguments[0].valid
    return one_piece(call, cut)


cdef int64_t split_rows(Call* call) except -1 nogil:
    call.out.valid = call.arguments[0].valid
    return list_pieces(call, split_at_separator)


cdef int64_t pick_pieces(Call* call) except -1 nogil:
    return one_piece(call, numbered_piece)


cdef int64_t pick_outer_pieces(Call* call) except -1 nogil:
    return one_piece(call, up_to_separator)


cdef int64_t list_tokens(Call* call) except -1 nogil:
    return list_pieces(call, split_into_tokens)


cdef int64_t list_ngrams(Call* call) except -1 nogil:
    return list_pieces(call, split_into_ngrams)


cdef int64_t split_paths(Call* call) except -1 nogil:
    call.out.valid = call.arguments[0].valid
    return list_pieces(call, split_path)


cdef int64_t pick_top_folders(Call* call) except -1 nogil:
    return path_piece(call, top_folder)


cdef int64_t pick_folders(Call* call) except -1 nogil:
    return path_piece(call, folder)


cdef int64_t pick_file_names(Call* call) except -1 nogil:
    return path_piece(call, file_name)


split = kernel(split_rows)
split_part = kernel(pick_pieces)
outer_pieces = kernel(pick_outer_pieces)
tokens = kernel(list_tokens)
ngrams = kernel(list_ngrams)
parse_path = kernel(split_paths)
parse_dirname = kernel(pick_top_folders)
parse_dirpath = kernel(pick_folders)
parse_filename = kernel(pick_file_names)
