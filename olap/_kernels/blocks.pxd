# A block is one granule of one column. `docs/part-format.md` describes its bytes.
from libc.stdint cimport uint8_t

from olap._kernels.arrow_reader cimport ArrowArray, Format
from olap._kernels.vector cimport Heap, Vector


cdef enum Body:
    NUMBERS = 0
    WIDE_NUMBERS = 1
    STRINGS = 2
    CODED_STRINGS = 3


# A decoded block, in a form that the Arrow reader can take any rows of. Its buffers follow it.
# The second of each pair is a dictionary's values.
cdef struct Decoded:
    Format formats[2]
    ArrowArray arrays[2]
    const void* buffers[2][2]


# Where a decoded block goes. Gives a Decoded with `size` more bytes after it, aligned to 16.
ctypedef Decoded* (*Allocate)(void* owner, size_t size) except NULL nogil

# `like` is not nested. Eight bytes after the block's may be loaded.
cdef Decoded* decode_block(
    const uint8_t* data, size_t size, size_t count, const Vector* like, Allocate allocate,
    void* owner, Heap* heap,
) except NULL nogil
