from olap._kernels.vector cimport Heap, Vector


# The values as a vector of `like`'s type. Where just one of the two types has a string, however
# deep, that is the packed form of what the other has.
cdef int repack_values(
    Vector* out, const Vector* like, const Vector* values, size_t count, Heap* heap
) except -1 nogil
