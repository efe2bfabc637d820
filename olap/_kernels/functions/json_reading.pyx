"""Find values in JSON texts by their paths.

The parameters are a manner and a shape. Each text is scanned into the same nodes, and only those of
the values that were found are kept until `json_values.pyx` reads them.
"""

from libc.stdint cimport int64_t, uint8_t
from libc.string cimport memcmp, memcpy, memset

from olap._kernels.functions.drafts cimport Draft, empty_draft, put_bytes, text_at
from olap._kernels.functions.json_nodes cimport (
    DUCKDB, JSON_ARRAY, JSON_NULL, JSON_OBJECT, JSON_REAL, TOO_DEEP, WELL_FORMED, Node,
    Verdict, are_equal, child_at, first_child, is_container, is_zero, member, next_child, real_of,
    room_for_nodes, scan, unescape,
)
from olap._kernels.functions.json_values cimport read_values
from olap._kernels.functions.operands cimport entries, int64s, parameter
from olap._kernels.functions.results cimport check_size
from olap._kernels.functions.scanning cimport at_end, take_byte, take_digits
from olap._kernels.functions.spans cimport Span, size_of, span_of
from olap._kernels.scalar cimport Call, is_valid, kernel, reject
from olap._kernels.vector cimport (
    LIST, STRING, Heap, ListEntry, String, Vector, allocate, take, take_bytes,
)


cdef struct Finder:
    const Node** found
    size_t count
    size_t capacity
    Draft key
    Draft scratch
    Heap* heap


# Adds what it finds under `root`, which is NULL for a malformed text. False if a path is malformed.
ctypedef bint (*Search)(Finder* finder, const Node* root, Call* call, size_t row) except -1 nogil


cdef int add(Finder* finder, const Node* node, const Node* parent) except -1 nogil:
    """Keeps a copy, after a node that is its key if it has one."""
    cdef Node* copy = NULL
    if finder.count == finder.capacity:
        finder.capacity *= 2
        finder.found = <const Node**>memcpy(
            take(finder.heap, finder.capacity * sizeof(Node*)),
            finder.found,
            finder.count * sizeof(Node*),
        )
    if node != NULL:
        copy = <Node*>((<size_t>take_bytes(finder.heap, (node.extent + 2) * sizeof(Node)) + 7) & ~7)
        if parent != NULL and parent.sort == JSON_OBJECT:
            copy[0] = (node - 1)[0]
        else:
            copy.sort = JSON_NULL
        copy = <Node*>memcpy(copy + 1, node, node.extent * sizeof(Node))
    finder.found[finder.count] = copy
    finder.count += 1
    return 0


cdef bint follow_keys(Finder* finder, const Node* node, Call* call, size_t row) except -1 nogil:
    """Each further argument is a key; or a position from 1, or from the end if it is negative."""
    cdef const Node* parent = NULL
    cdef int64_t position
    cdef size_t index
    for index in range(1, call.argument_count):
        if node == NULL:
            break
        parent = node
        if call.arguments[index].physical == STRING:
            node = member(&finder.scratch, parent, text_at(call, index, row))
        else:
            position = int64s(call, index)[row]
            node = child_at(parent, position - (position > 0)) if position else NULL
    return add(finder, node, parent) == 0


cdef const Node* follow_pointer(Finder* finder, const Node* node, Span path) except <Node*>1 nogil:
    """RFC 6901."""
    cdef Span token
    cdef int64_t index
    while node != NULL and take_byte(&path, c"/"):
        finder.key.at = finder.key.start
        while not at_end(&path) and path.at[0] != c"/":
            if not take_byte(&path, c"~"):
                put_bytes(&finder.key, path.at[0], 1)
            elif not at_end(&path) and path.at[0] | 1 == c"1":
                put_bytes(&finder.key, c"/" if path.at[0] == c"1" else c"~", 1)
            else:
                return NULL
            path.at += 1
        token = Span(finder.key.start, finder.key.at)
        if node.sort != JSON_ARRAY:
            node = member(&finder.scratch, node, token)
            continue
        index = 0 if take_byte(&token, c"0") else take_digits(&token, 18)
        node = child_at(node, index) if index >= 0 and at_end(&token) else NULL
    return node


cdef bint take_key(Finder* finder, Span* path, Span* key) except -1 nogil:
    key.at = path.at
    if not take_byte(path, c'"'):
        while not at_end(path) and path.at[0] != c"." and path.at[0] != c"[":
            path.at += 1
        key.end = path.at
        return key.at < key.end
    finder.key.at = finder.key.start
    while not at_end(path) and path.at[0] != c'"':
        if size_of(path[0]) > 1 and path.at[0] == c"\\":
            path.at += path.at[1] == c'"' or path.at[1] == c"\\"
        put_bytes(&finder.key, path.at[0], 1)
        path.at += 1
    key[0] = Span(finder.key.start, finder.key.at)
    return take_byte(path, c'"') and key.at < key.end


cdef bint take_step(Finder* finder, const Node** node, Span* path) except -1 nogil:
    """`.key`, `[index]` or `[#-index]`. The node may be NULL, so that the whole path is checked."""
    cdef Span key
    if take_byte(path, c"."):
        if not take_key(finder, path, &key):
            return False
        node[0] = member(&finder.scratch, node[0], key) if node[0] != NULL else NULL
        return True
    if not take_byte(path, c"["):
        return False
    cdef bint is_from_end = take_byte(path, c"#")
    if is_from_end and take_byte(path, c"]"):
        node[0] = NULL
        return True
    cdef bint is_negative = take_byte(path, c"-")
    cdef int64_t index = take_digits(path, 18)
    if node[0] != NULL and node[0].sort == JSON_ARRAY:
        node[0] = child_at(node[0], -index if is_negative else index)
    else:
        node[0] = NULL
    return index >= 0 and is_negative >= is_from_end and take_byte(path, c"]")


cdef inline bint take_text(Span* path, const char* text, size_t size) noexcept nogil:
    if size_of(path[0]) < size or memcmp(path.at, text, size) != 0:
        return False
    path.at += size
    return True


cdef bint follow_one(Finder* finder, const Node* node, Span path) except -1 nogil:
    """A JSONPath without wildcards, a pointer, or else just a key."""
    if take_byte(&path, c"$"):
        while not at_end(&path):
            if take_text(&path, ".*", 2) or not take_step(finder, &node, &path):
                return False
    elif at_end(&path) or path.at[0] == c"/":
        node = follow_pointer(finder, node, path)
    elif node != NULL:
        node = member(&finder.scratch, node, path)
    return add(finder, node, NULL) == 0


cdef bint follow_descendants(Finder* finder, const Node* top, Span path) except -1 nogil:
    """From all below the value, level by level; and from itself, if the path goes on."""
    cdef const Node** queue = <const Node**>take(finder.heap, top.extent * sizeof(Node*))
    cdef const Node* child
    cdef size_t done = 0, count = 1, _
    queue[0] = top
    while done < count:
        child = first_child(queue[done])
        for _ in range(queue[done].count):
            queue[count], count = child, count + 1
            child = next_child(queue[done], child)
        if (done or not at_end(&path)) and not follow_all(finder, queue[done], path):
            return False
        done += 1
    return True


cdef bint follow_all(Finder* finder, const Node* node, Span path) except -1 nogil:
    """A JSONPath after its `$`, which may have `.*`, `[*]` and `.**`."""
    cdef const Node* child
    cdef int wanted
    cdef size_t _
    while node != NULL and not at_end(&path):
        if take_text(&path, ".**", 3):
            return follow_descendants(finder, node, path)
        wanted = JSON_OBJECT if path.at[0] == c"." else JSON_ARRAY
        if take_text(&path, ".*", 2) or take_text(&path, "[*]", 3):
            child = first_child(node)
            if node.sort != wanted:
                return True
            for _ in range(node.count):
                if not follow_all(finder, child, path):
                    return False
                child = next_child(node, child)
            return True
        if not take_step(finder, &node, &path):
            return False
    return node == NULL or add(finder, node, NULL) == 0


cdef bint follow_path(Finder* finder, const Node* root, Call* call, size_t row) except -1 nogil:
    return follow_one(finder, root, text_at(call, 1, row))


cdef bint follow_paths(Finder* finder, const Node* root, Call* call, size_t row) except -1 nogil:
    """The second argument is a list of paths, or one path with wildcards."""
    cdef Span path
    if call.arguments[1].physical != LIST:
        path = text_at(call, 1, row)
        return take_byte(&path, c"$") and follow_all(finder, root, path)
    cdef const String* paths = <const String*>call.arguments[1].children.data
    cdef ListEntry entry = entries(call, 1)[row]
    cdef size_t index
    for index in range(entry.offset, entry.offset + entry.length):
        if not follow_one(finder, root, span_of(paths + index)):
            return False
    return True


cdef inline Verdict scan_row(
    const Call* call, size_t argument, size_t row, Node* nodes
) noexcept nogil:
    cdef Span text = text_at(call, argument, row)
    return scan(text.at, text.end, parameter(call, 0) == DUCKDB, nodes)


cdef int64_t search_rows(
    Finder* finder, Call* call, Search search, ListEntry* lists
) except -1 nogil:
    """Without `lists` for each row's share, it leaves one node for each row.

    A malformed text fails in DuckDB's manner, and has no values in ClickHouse's.
    """
    cdef Node* nodes = room_for_nodes(call, 0)
    cdef size_t row, start
    cdef bint has_failed
    finder.count, finder.capacity, finder.heap = 0, call.count + 1, call.heap
    finder.found = <const Node**>take(call.heap, finder.capacity * sizeof(Node*))
    finder.key, finder.scratch = empty_draft(call.heap), empty_draft(call.heap)
    for row in range(call.count):
        start, has_failed = finder.count, False
        if is_valid(call.out, row):
            if scan_row(call, 0, row, nodes) == WELL_FORMED:
                has_failed = not search(finder, nodes, call, row)
            else:
                has_failed = parameter(call, 0) == DUCKDB
        if has_failed and reject(call, row):
            return row + 1
        if lists != NULL:
            check_size(finder.count)
            lists[row] = ListEntry(start, finder.count - start)
        elif finder.count == start:
            add(finder, NULL, NULL)
    return 0


cdef int read_found(Vector* out, const Finder* finder, Call* call) except -1 nogil:
    cdef const int64_t* shape = <const int64_t*>call.parameters + 1
    read_values(out, finder.found, finder.count, shape, parameter(call, 0), call.heap)
    return 0


cdef int64_t extract_one(Call* call, Search search) except -1 nogil:
    cdef Finder finder
    cdef int64_t failed = search_rows(&finder, call, search, NULL)
    if not failed:
        read_found(call.out, &finder, call)
    return failed


cdef int64_t extract_by_arguments(Call* call) except -1 nogil:
    return extract_one(call, follow_keys)


cdef int64_t extract_by_path(Call* call) except -1 nogil:
    return extract_one(call, follow_path)


cdef int64_t extract_by_paths(Call* call) except -1 nogil:
    cdef Finder finder
    cdef int64_t failed = search_rows(&finder, call, follow_paths, <ListEntry*>call.out.data)
    if not failed:
        allocate(call.out.children, call.out.children, finder.count, call.heap)
        call.out.element_count = finder.count
        read_found(call.out.children, &finder, call)
    return failed


cdef int64_t validate(Call* call) except -1 nogil:
    """DuckDB has no limit to the depth, so in its manner a text that passes ours fails."""
    cdef Node* nodes = room_for_nodes(call, 0)
    cdef Verdict verdict
    cdef size_t row
    for row in range(call.count):
        verdict = scan_row(call, 0, row, nodes)
        (<uint8_t*>call.out.data)[row] = verdict == WELL_FORMED
        if verdict == TOO_DEEP and parameter(call, 0) == DUCKDB and reject(call, row):
            return row + 1
    return 0


cdef bint covers(Draft* scratches, const Node* whole, const Node* part) except -1 nogil:
    """Whether each element or member of the part is covered by one of the whole's."""
    cdef const Node* wanted = first_child(part)
    cdef const Node* child
    cdef Span one, other
    cdef size_t _, left
    if whole.sort != part.sort:
        return False
    if part.sort == JSON_REAL or is_zero(part):
        return real_of(whole) == real_of(part)
    if not is_container(part):
        unescape(&one, scratches, whole)
        unescape(&other, scratches + 1, part)
        return are_equal(one, other)
    for _ in range(part.count):
        if part.sort == JSON_OBJECT:
            unescape(&other, scratches + 1, wanted - 1)
            child = member(scratches, whole, other)
            left = child != NULL
        else:
            child, left = first_child(whole), whole.count
        while left and not covers(scratches, child, wanted):
            child, left = next_child(whole, child), left - 1
        if not left:
            return False
        wanted = next_child(part, wanted)
    return True


cdef bint contains(Draft* scratches, const Node* whole, const Node* part) except -1 nogil:
    cdef const Node* child = first_child(whole)
    cdef size_t _
    for _ in range(whole.count):
        if contains(scratches, child, part):
            return True
        child = next_child(whole, child)
    return covers(scratches, whole, part)


cdef int64_t test_containment(Call* call) except -1 nogil:
    cdef Node* whole = room_for_nodes(call, 0)
    cdef Node* part = room_for_nodes(call, 1)
    cdef uint8_t* out = <uint8_t*>memset(call.out.data, 0, call.count)
    cdef Draft[2] scratches
    cdef size_t row
    scratches[0], scratches[1] = empty_draft(call.heap), empty_draft(call.heap)
    for row in range(call.count):
        if scan_row(call, 0, row, whole) == scan_row(call, 1, row, part) == WELL_FORMED:
            out[row] = contains(scratches, whole, part)
        elif reject(call, row):
            return row + 1
    return 0


by_arguments = kernel(extract_by_arguments)
by_path = kernel(extract_by_path)
by_paths = kernel(extract_by_paths)
is_well_formed = kernel(validate)
has_inside = kernel(test_containment)
