"""Turn values of JSON texts into a vector of any type, one level of the type at a time."""

from libc.math cimport fabs, ldexp, nearbyint
from libc.stdint cimport int64_t, uint8_t, uint64_t
from libc.string cimport memcpy, memset

from olap._kernels.functions.drafts cimport Draft, empty_draft, extend, finish
from olap._kernels.functions.json_nodes cimport (
    CLICKHOUSE, DUCKDB, JSON_ARRAY, JSON_FALSE, JSON_HUGE, JSON_NULL, JSON_OBJECT, JSON_REAL,
    JSON_SIGNED, JSON_STRING, JSON_TRUE, JSON_UNBOUNDED, JSON_UNSIGNED, Node, child_at, first_child,
    is_container, member, next_child, put_node, put_real, put_unescaped, put_word, read_real,
    real_of, text_of, unescape, write_in, SCIENTIFIC,
)
from olap._kernels.functions.json_shapes cimport (
    ARRAY_LENGTH, CAST_TEXT, ELEMENTS, ENTRIES, FIELDS, KEY, KEYS, LENGTH, NUMBER, NUMERAL,
    PRESENCE, SCALAR_SOURCE, SORT, SOURCE, SUITED_ENTRIES, TEXT, TRUTH, TRUTH_NUMERAL,
    WHOLE_NUMERAL, inner_shape, is_nullable, name_of, next_shape,
)
from olap._kernels.functions.results cimport check_size
from olap._kernels.functions.scanning cimport at_digit, at_end, take_byte
from olap._kernels.functions.spans cimport Span, size_of
from olap._kernels.vector cimport (
    BOOL, FLOAT32, FLOAT64, LIST, STRING, STRUCT, UINT8, Heap, ListEntry, String, Vector, allocate,
    int128, restrict_validity, take,
)

# For each manner, the name of each sort of node.
cdef const char* SORT_NAMES[2][11]
SORT_NAMES[DUCKDB][:] = [
    "NULL", "BOOLEAN", "BOOLEAN", "BIGINT", "UBIGINT", "DOUBLE", "DOUBLE", "DOUBLE", "VARCHAR",
    "ARRAY", "OBJECT",
]
SORT_NAMES[CLICKHOUSE][:] = [
    "Null", "Bool", "Bool", "Int64", "UInt64", "String", "Double", "Double", "String", "Array",
    "Object",
]


cdef struct Reader:
    Draft draft
    Draft scratch
    int64_t manner
    Heap* heap


cdef inline bint is_truth(const Node* node) noexcept nogil:
    return node.sort == JSON_FALSE or node.sort == JSON_TRUE


cdef inline bint is_number(const Node* node) noexcept nogil:
    return JSON_SIGNED <= node.sort <= JSON_UNBOUNDED


cdef inline bint is_cast_with_exponent(double value) noexcept nogil:
    return value != 0 and not 1e-4 <= fabs(value) < 1e16


cdef bint write_text(Reader* reader, const Node* node, int64_t form) except -1 nogil:
    cdef Draft* draft = &reader.draft
    cdef char* start
    cdef bint is_clickhouse = reader.manner == CLICKHOUSE
    if form == SORT:
        if not is_clickhouse and node.sort == JSON_SIGNED and node.at[0] != c"-":
            return put_word(draft, "UBIGINT") == 0
        return put_word(draft, SORT_NAMES[reader.manner][<int>node.sort]) == 0
    if form == KEY:
        return (node - 1).sort == JSON_STRING and put_unescaped(draft, text_of(node - 1))
    if form != SOURCE and node.sort == JSON_NULL:
        return False
    if form == SCALAR_SOURCE and is_container(node):
        return False
    if form >= TEXT and (node.sort == JSON_STRING or node.sort == JSON_HUGE):
        return put_unescaped(draft, text_of(node))
    if form >= NUMERAL and is_truth(node):
        put_word(draft, "1" if node.sort == JSON_TRUE else "0")
    elif form == TRUTH_NUMERAL and is_number(node):
        put_word(draft, "1" if real_of(node) else "0")
    elif form == CAST_TEXT and node.sort == JSON_REAL and is_cast_with_exponent(real_of(node)):
        start = extend(draft, 32)
        draft.at = write_in(start, start + 32, real_of(node), SCIENTIFIC).ptr
    elif form == WHOLE_NUMERAL and node.sort == JSON_REAL:
        put_real(draft, nearbyint(real_of(node)), reader.manner)
    else:
        put_node(draft, &reader.scratch, node, reader.manner)
    return True


cdef inline bint read_integer(Span text, int128* value) noexcept nogil:
    cdef bint is_negative = take_byte(&text, c"-")
    value[0] = 0
    if not 0 < size_of(text) < 30:
        return False
    while at_digit(&text):
        value[0] = 10 * value[0] + (text.at[0] - c"0")
        text.at += 1
    if is_negative:
        value[0] = -value[0]
    return at_end(&text)


cdef bint write_number(
    Reader* reader, Vector* out, size_t row, const Node* node, int64_t form
) except -1 nogil:
    """As ClickHouse converts: from a string too, towards zero, and only if it fits."""
    cdef Span text
    cdef bint is_signed = BOOL < out.physical < UINT8
    cdef int bits = 8 * out.width - is_signed
    cdef int128 whole
    cdef double real
    unescape(&text, &reader.scratch, node)
    if is_truth(node) and form != NUMBER:
        text.at = "1" if node.sort == JSON_TRUE else "0"
        text.end = text.at + 1
    elif not is_number(node) and node.sort != JSON_STRING:
        return False
    take_byte(&text, c"+")
    if out.physical == FLOAT32 or out.physical == FLOAT64 or not read_integer(text, &whole):
        if at_end(&text) or read_real(text.at, text.end, &real) != text.end:
            return False
        if out.physical == FLOAT64:
            (<double*>out.data)[row] = real
            return True
        if out.physical == FLOAT32:
            (<float*>out.data)[row] = <float>real
            return True
        if not (-ldexp(is_signed, bits) <= real <= ldexp(1, bits) - 1):
            return False
        whole = <int128>real
    if not -(<int128>is_signed << bits) <= whole < <int128>1 << bits:
        return False
    if out.physical == BOOL:
        whole = whole != 0
    memcpy(<char*>out.data + row * out.width, &whole, out.width)
    return True


cdef bint write_fixed(
    Reader* reader, Vector* out, size_t row, const Node* node, int64_t form
) except -1 nogil:
    if form == PRESENCE:
        (<uint8_t*>out.data)[row] = True
    elif form == LENGTH:
        (<uint64_t*>out.data)[row] = node.count
    elif form == ARRAY_LENGTH:
        if node.sort != JSON_ARRAY:
            return reader.manner == DUCKDB
        (<uint64_t*>out.data)[row] = node.count
    elif form == TRUTH:
        if node.sort == JSON_SIGNED or node.sort == JSON_UNSIGNED:
            (<uint8_t*>out.data)[row] = real_of(node) != 0
        else:
            (<uint8_t*>out.data)[row] = node.sort == JSON_TRUE
    else:
        return write_number(reader, out, row, node, form)
    return True


cdef int read_scalars(
    Reader* reader, Vector* out, const Node** nodes, size_t count, int64_t form, uint8_t* suited
) except -1 nogil:
    cdef size_t row
    memset(out.data, 0, count * out.width)
    for row in range(count):
        if nodes[row] == NULL:
            continue
        if out.physical == STRING:
            suited[row] = write_text(reader, nodes[row], form)
            check_size(reader.draft.at - reader.draft.start)
            (<String*>out.data)[row] = finish(&reader.draft)
        else:
            suited[row] = write_fixed(reader, out, row, nodes[row], form)
    return 0


cdef int read_fields(
    Reader* reader, Vector* out, const Node** nodes, size_t count, const int64_t* shape,
    uint8_t* suited,
) except -1 nogil:
    """ClickHouse also takes fields by position, and wants at least one to suit."""
    cdef const Node** values = <const Node**>take(reader.heap, count * sizeof(Node*))
    cdef const int64_t* field = inner_shape(shape)
    cdef bint is_clickhouse = reader.manner == CLICKHOUSE
    cdef uint8_t* field_suited
    cdef size_t index, row
    for index in range(out.child_count):
        for row in range(count):
            if nodes[row] == NULL:
                values[row] = NULL
            elif is_clickhouse and (shape[0] != FIELDS or nodes[row].sort == JSON_ARRAY):
                values[row] = child_at(nodes[row], index)
            else:
                values[row] = member(&reader.scratch, nodes[row], name_of(field))
        field_suited = read_column(reader, &out.children[index], values, count, field)
        for row in range(count):
            suited[row] |= field_suited[row]
            if not is_clickhouse and nodes[row] != NULL:
                suited[row] = nodes[row].sort != JSON_NULL
        field = next_shape(field)
    return 0


cdef size_t drop_unsuited(
    ListEntry* lists, size_t count, const Node** children, const uint8_t* suited
) noexcept nogil:
    cdef size_t kept = 0, row, start, child
    for row in range(count):
        start = kept
        for child in range(lists[row].offset, lists[row].offset + lists[row].length):
            children[kept] = children[child]
            kept += suited[child]
        lists[row] = ListEntry(start, kept - start)
    return kept


cdef int read_lists(
    Reader* reader, Vector* out, const Node** nodes, size_t count, const int64_t* shape,
    uint8_t* suited,
) except -1 nogil:
    cdef ListEntry* lists = <ListEntry*>out.data
    cdef int64_t form = shape[0]
    cdef int wanted = JSON_ARRAY if form == ELEMENTS else JSON_OBJECT
    cdef size_t total = 0, row, index
    for row in range(count):
        suited[row] = nodes[row] != NULL and nodes[row].sort == wanted
        lists[row] = ListEntry(total, nodes[row].count if suited[row] else 0)
        total += lists[row].length
        suited[row] |= form == KEYS and nodes[row] != NULL
    check_size(total)
    cdef const Node** children = <const Node**>take(reader.heap, total * sizeof(Node*))
    cdef const Node* child
    for row in range(count):
        for index in range(lists[row].length):
            child = next_child(nodes[row], child) if index else first_child(nodes[row])
            children[lists[row].offset + index] = child

    cdef Vector* elements = out.children
    cdef uint8_t* each_suited
    shape = inner_shape(shape)
    allocate(elements, elements, total, reader.heap)
    if form == SUITED_ENTRIES:
        each_suited = read_column(reader, &elements.children[1], children, total, next_shape(shape))
        total = drop_unsuited(lists, count, children, each_suited)
        allocate(elements, elements, total, reader.heap)
    out.element_count = total
    if form == ENTRIES or form == SUITED_ENTRIES:
        read_column(reader, &elements.children[0], children, total, shape)
        read_column(reader, &elements.children[1], children, total, next_shape(shape))
        return 0
    each_suited = read_column(reader, elements, children, total, shape)
    for row in range(count if reader.manner == CLICKHOUSE else 0):
        # ClickHouse has no use for an array of which no element suits.
        if lists[row].length:
            suited[row] = False
            for index in range(lists[row].length):
                suited[row] |= each_suited[lists[row].offset + index]
            lists[row].length *= suited[row]
    return 0


cdef uint8_t* read_column(
    Reader* reader, Vector* out, const Node** nodes, size_t count, const int64_t* shape
) except NULL nogil:
    cdef uint8_t* suited = <uint8_t*>memset(take(reader.heap, count), 0, count)
    cdef uint8_t* valid
    cdef size_t row
    if out.physical == STRUCT:
        read_fields(reader, out, nodes, count, shape, suited)
    elif out.physical == LIST:
        read_lists(reader, out, nodes, count, shape, suited)
    else:
        read_scalars(reader, out, nodes, count, shape[0], suited)
    if is_nullable(shape):
        valid = <uint8_t*>memcpy(take(reader.heap, count), suited, count)
        restrict_validity(out, valid, count, reader.heap)
        for row in range(count):
            suited[row] |= nodes[row] != NULL and nodes[row].sort == JSON_NULL
    return suited


cdef uint8_t* read_values(
    Vector* out, const Node** nodes, size_t count, const int64_t* shape, int64_t manner, Heap* heap
) except NULL nogil:
    cdef Reader reader = Reader(empty_draft(heap), empty_draft(heap), manner, heap)
    return read_column(&reader, out, nodes, count, shape)
