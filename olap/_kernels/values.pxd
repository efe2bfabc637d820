# Single values, between vectors and the physical form of `olap.plan.expressions.Literal`.
# For constants and error messages, never for the rows of a table.
from olap._kernels.vector cimport Heap, Vector


cdef object read_value(const Vector* vector, size_t row, object sql_type)

# A vector with one row for each of `values`.
cdef int write_values(Vector* out, list values, object sql_type, Heap* heap) except -1
