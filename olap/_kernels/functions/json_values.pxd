# Turn values of JSON texts into a vector. `olap/functions/json/shapes.py` describes the shapes.
from libc.stdint cimport int64_t, uint8_t

from olap._kernels.functions.json_nodes cimport Node
from olap._kernels.vector cimport Heap, Vector


# Fill `out`, which has room for `count` rows, from nodes that are NULL where there is no value.
# Returns a byte a row: whether the value suited the shape.
cdef uint8_t* read_values(
    Vector* out, const Node** nodes, size_t count, const int64_t* shape, int64_t manner, Heap* heap
) except NULL nogil
