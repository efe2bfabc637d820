# The process's free pages. The caller of each function holds the mutex of `memory.lock_pool`.
from libc.stdint cimport int64_t


cdef enum:
    PAGE = 4096  # all sizes are multiples of it


# NULL if the system has no more. At most `headroom` bytes stay free if new pages are needed.
cdef char* take_pages(size_t size, size_t headroom) noexcept nogil
# Any part of what was taken may come back on its own.
cdef void return_pages(char* data, size_t size) noexcept nogil
# Give free pages to the system, until at most `allowance` bytes are left.
cdef void shrink_pool(size_t allowance) noexcept nogil
# Give back half of the pages that have stayed free since the last call.
cdef void drop_idle_pages() noexcept nogil
# Count long-lived memory from elsewhere, to which free pages give way as well.
cdef void count_outside(int64_t size) noexcept nogil
