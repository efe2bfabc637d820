"""Hold the compiled code of one place in a query, and count the rows that go without it.

Invariant: a site keeps all code that it was ever given, and an operator keeps its site, so no code
is freed while a worker may be in it.
"""

cimport cython
from libc.stdint cimport uint32_t, uintptr_t
from libc.string cimport memchr, memset

from olap._kernels.atomics cimport fetch_add, load_shared
from olap._kernels.vector cimport allocate, gather, take

from olap.types import Physical


cdef extern from * nogil:
    const int ACQUIRE "__ATOMIC_ACQUIRE"
    const int RELEASE "__ATOMIC_RELEASE"
    Code* load_code "__atomic_load_n"(Code** source, int order) noexcept
    void store_code "__atomic_store_n"(Code** target, Code* code, int order) noexcept


cdef enum:
    LANES = 16
    PATIENCE = 1 << 15  # rows that code may decline before it has done any

# The most rows that compiled code may take at a time. It is never given fewer.
MOST_LANES = LANES
cdef tuple PHYSICALS = tuple(Physical)


@cython.final
@cython.internal
cdef class Installed:
    cdef Code code
    cdef object owners


cdef inline bint takes(const Code* code, const Vector* inputs, size_t width) noexcept nogil:
    cdef size_t index
    for index in range(width):
        if inputs[index].valid != NULL and not code.nullable[index]:
            return False
    return True


@cython.final
cdef class Site:
    """Once `waiting_rows` reach `next_review`, a worker calls `review(site, inputs)`.

    `inputs` tells of each of the `width` its physical type, and whether it has had NULLs.
    """

    def __init__(self, size_t width, review, int64_t next_review):
        self.had_nulls.resize(width)
        self.review, self.next_review, self.installed = review, next_review, []

    def install(self, owner, uintptr_t address, bytes nullable not None, bytes parameters not None):
        """From any thread. The function at `address` lasts as long as `owner`."""
        if <size_t>len(nullable) != self.had_nulls.size():
            raise ValueError("the code was compiled for other inputs")
        cdef Installed new = Installed()
        new.code = Code(<Function>address, parameters, nullable)
        new.owners = owner, nullable, parameters
        self.installed.append(new)
        store_code(&self.code, &new.code, RELEASE)

    cdef const Code* code_for(self, const Vector* inputs, size_t rows) except <Code*>1 nogil:
        cdef size_t width = self.had_nulls.size(), index
        cdef Code* code = load_code(&self.code, ACQUIRE)
        if code != NULL and takes(code, inputs, width):
            if load_shared(&self.declined_rows) <= PATIENCE + load_shared(&self.compiled_rows) // 8:
                return code
            return NULL
        for index in range(width):
            if inputs[index].valid != NULL and not self.had_nulls[index]:
                self.had_nulls[index] = True
        if fetch_add(&self.waiting_rows, rows) + <int64_t>rows < load_shared(&self.next_review):
            return NULL
        self.ask_for_review(inputs)
        code = load_code(&self.code, ACQUIRE)
        return code if code != NULL and takes(code, inputs, width) else NULL

    cdef int ask_for_review(self, const Vector* inputs) except -1 nogil:
        cdef size_t index
        with gil:
            if self.waiting_rows >= self.next_review:  # else another worker was first
                seen = []
                for index in range(self.had_nulls.size()):
                    seen.append(
                        (PHYSICALS[<int>inputs[index].physical], self.had_nulls[index] != 0)
                    )
                self.review(self, tuple(seen))
        return 0

    cdef void** bind(
        self, const Code* code, const Vector* inputs, size_t count, size_t extra, Heap* heap
    ) except NULL nogil:
        cdef size_t width = self.had_nulls.size(), index
        cdef void** slots = <void**>take(heap, (2 * width + extra) * sizeof(void*))
        cdef void* ones = NULL
        for index in range(width):
            slots[2 * index], slots[2 * index + 1] = inputs[index].data, inputs[index].valid
            if code.nullable[index] and inputs[index].valid == NULL:
                if ones == NULL:
                    ones = memset(take(heap, count), 1, count)
                slots[2 * index + 1] = ones
        return slots

    cdef bint compute(
        self, const Code* code, Vector* inputs, size_t varying, Vector* outputs, size_t width,
        size_t count, Heap* heap,
    ) except -1 nogil:
        cdef size_t size = max(count, <size_t>LANES), index
        cdef uint32_t rows[LANES]
        if count < size:
            for index in range(size):
                rows[index] = min(index, count - 1)
            for index in range(varying):
                gather(&inputs[index], &inputs[index], rows, size, heap)
        cdef void** slots = self.bind(code, inputs, size, 2 * width, heap)
        cdef void** results = slots + 2 * self.had_nulls.size()
        for index in range(width):
            allocate(&outputs[index], &outputs[index], size, heap)
            results[2 * index], results[2 * index + 1] = outputs[index].data, take(heap, size)
        if not code.function(slots, size, code.parameters):
            self.note(0, count)
            return False
        # The function clears the slot of a validity that it had no need to write.
        for index in range(width):
            if results[2 * index + 1] != NULL and memchr(results[2 * index + 1], 0, count) != NULL:
                outputs[index].valid = <uint8_t*>results[2 * index + 1]
        self.note(count, count)
        return True

    cdef void note(self, size_t done, size_t count) noexcept nogil:
        fetch_add(&self.compiled_rows, done)
        if done < count:
            fetch_add(&self.declined_rows, count - done)
