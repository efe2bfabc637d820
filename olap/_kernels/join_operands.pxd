# The two forms in which a join compares values of any type: as ranks, or as strings.
# A value of up to 64 bits has a rank. The planner turns any other into a string of the same order.
from libc.stdint cimport uint64_t

from olap._kernels.ordering cimport Direction, rank_roughly
from olap._kernels.vector cimport STRING, Heap, String, Vector, take

ctypedef fused Operand:
    uint64_t
    String


cdef inline size_t operand_size(const Vector* column) noexcept nogil:
    return sizeof(String) if column.physical == STRING else sizeof(uint64_t)


# The ranks of a `descending` column are flipped. Strings stay as they are.
cdef inline void* as_operands(
    const Vector* column, bint descending, size_t count, Heap* heap
) except NULL nogil:
    if column.physical == STRING:
        return column.data
    cdef uint64_t* ranks = <uint64_t*>take(heap, count * sizeof(uint64_t))
    rank_roughly(ranks, column, Direction(descending, False, True), count)
    return ranks
