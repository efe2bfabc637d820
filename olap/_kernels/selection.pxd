# `include/selection.h` documents these loops.
from libc.stdint cimport uint8_t, uint32_t, uint64_t


cdef extern from "selection.h" namespace "olap" nogil:
    uint8_t pack_eight(uint64_t flags) noexcept
    size_t select_rows(const uint8_t* mask, size_t count, uint32_t first, uint32_t* rows) noexcept
    void and_masks(uint8_t* out, const uint8_t* a, const uint8_t* b, size_t count) noexcept
    void gather_values(
        void* out, const void* source, size_t width, const uint32_t* rows, size_t count
    ) noexcept
    void scatter_values(
        void* out, const void* source, size_t width, const uint32_t* rows, size_t count
    ) noexcept
    void blend_values(
        void* out, const void* source, size_t width, const uint8_t* mask, size_t count
    ) noexcept
