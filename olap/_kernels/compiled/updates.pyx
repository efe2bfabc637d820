"""The compiled updates of states. They stop before a row that would make a sum overflow, so the
interpreter goes on from there and raises the error that it always would."""

cimport cython

from olap._kernels.compiled.sites cimport Code
from olap._kernels.vector cimport skip_rows, take

MOST_FEEDS = 64


@cython.final
cdef class Updates:
    """Serves the `feeds` of these numbers. The site's inputs are the columns `inputs`, ascending."""

    def __init__(self, Site site not None, feeds, inputs):
        self.site, self.inputs = site, inputs
        self.feeds = sum([1 << feed for feed in feeds])

    cdef int add(
        self, Added* out, char** rows, const Vector* columns, size_t count, Heap* heap
    ) except -1 nogil:
        cdef size_t width = self.inputs.size(), index
        cdef Vector* inputs = <Vector*>take(heap, width * sizeof(Vector))
        for index in range(width):
            inputs[index] = columns[self.inputs[index]]
        cdef const Code* code = self.site.code_for(inputs, count) if count else NULL
        if code == NULL:
            out.feeds = 0
            return 0
        cdef void** slots = self.site.bind(code, inputs, count, 1, heap)
        slots[2 * width] = rows
        out.feeds, out.count = self.feeds, code.function(slots, count, code.parameters)
        self.site.note(out.count, count)
        if out.count == count:
            return 0
        cdef Vector* rest = <Vector*>take(heap, (self.inputs.back() + 1) * sizeof(Vector))
        for index in range(width):
            rest[self.inputs[index]] = inputs[index]
            skip_rows(&rest[self.inputs[index]], out.count, heap)
        out.rest = rest
        return 0
