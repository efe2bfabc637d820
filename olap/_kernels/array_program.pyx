"""Run a program over Arrow columns, outside any pipeline: for the readers of files."""

from olap._kernels.arrow_reader cimport Chunks, read_array, rows_of
from olap._kernels.arrow_writer cimport ArrayWriter
from olap._kernels.memory cimport Arena, Budget
from olap._kernels.program cimport Program
from olap._kernels.vector cimport Heap, Vector, take


def run_over(
    Program program not None, Chunks chunks not None, size_t width, size_t vector_size,
    arrow_type, Budget budget not None,
):
    """The program's one output for all rows of the `width` columns, as an array."""
    cdef ArrayWriter writer = ArrayWriter(arrow_type, budget)
    cdef Arena arena = Arena(budget)
    cdef Heap* heap = &arena.heap
    cdef Vector* columns
    cdef size_t index, length, start, count, column
    with nogil:
        for index in range(chunks.batches.size()):
            length = chunks.batches[index].length
            start = 0
            while start < length:
                count = min(vector_size, length - start)
                arena.reset()
                columns = <Vector*>take(heap, (width + 1) * sizeof(Vector))
                for column in range(width):
                    read_array(
                        &columns[column], &chunks.formats[column],
                        chunks.batches[index].children[column], rows_of(start, NULL, count), heap,
                    )
                writer.append(program.run(columns, NULL, count, heap), count, heap)
                start += count
    return writer.seal([])
