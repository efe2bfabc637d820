"""Keep freed huge pages for the next query, as faulting them in costs more than most operators do.

Free neighbours join, so a page serves requests of any size. Invariant: keeping pages hardly raises
the process's peak. Once the bytes in use and the free ones pass the most that was ever in use, free
pages go for each new one that comes.
"""

from cython.operator cimport dereference, predecrement
from libc.stdint cimport uintptr_t
from libcpp.map cimport map
from libcpp.pair cimport pair
from libcpp.set cimport set
from posix.mman cimport MAP_ANONYMOUS, MAP_FAILED, MAP_PRIVATE, PROT_READ, PROT_WRITE, mmap, munmap


cdef extern from * nogil:
    """
    #include <sys/mman.h>
    #ifdef MADV_HUGEPAGE
    #define prefer_huge_pages(data, size) madvise(data, size, MADV_HUGEPAGE)
    #else
    #define prefer_huge_pages(data, size)
    #endif
    """
    void prefer_huge_pages(void* data, size_t size)


cdef enum:
    HUGE_PAGE = 2 << 20
    SLACK = 24 << 20  # above the peak, or a query that sets it would fault again on every run

ctypedef pair[size_t, uintptr_t] Stretch  # its size and its start

cdef map[uintptr_t, size_t] by_start
cdef set[Stretch] by_size
cdef size_t free_bytes = 0
cdef size_t idle_bytes = 0  # the fewest that were free since `drop_idle_pages`
cdef size_t used_bytes = 0
cdef size_t peak_bytes = 0


cdef void add_stretch(uintptr_t start, size_t size) noexcept nogil:
    global free_bytes
    if size:
        by_start[start] = size
        by_size.insert(Stretch(size, start))
        free_bytes += size


cdef void remove_stretch(uintptr_t start, size_t size) noexcept nogil:
    global free_bytes
    by_start.erase(start)
    by_size.erase(Stretch(size, start))
    free_bytes -= size


cdef void join_stretch(uintptr_t start, size_t size) noexcept nogil:
    cdef map[uintptr_t, size_t].iterator place = by_start.find(start + size)
    cdef pair[uintptr_t, size_t] other
    if place != by_start.end():
        other = dereference(place)
        remove_stretch(other.first, other.second)
        size += other.second
    place = by_start.lower_bound(start)
    if place != by_start.begin():
        other = dereference(predecrement(place))
        if other.first + other.second == start:
            remove_stretch(other.first, other.second)
            start, size = other.first, size + other.second
    add_stretch(start, size)


cdef uintptr_t map_huge_pages(size_t size) noexcept nogil:
    """Mappings grow downwards, so the highest aligned place is next to the one before."""
    cdef char* mapped = <char*>mmap(
        NULL, size + HUGE_PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0
    )
    if mapped == MAP_FAILED:
        return 0
    cdef size_t tail = <uintptr_t>mapped % HUGE_PAGE, lead = HUGE_PAGE - tail
    munmap(mapped, lead)
    if tail:
        munmap(mapped + lead + size, tail)
    prefer_huge_pages(mapped + lead, size)
    return <uintptr_t>mapped + lead


cdef size_t room_below_peak() noexcept nogil:
    global peak_bytes
    peak_bytes = max(peak_bytes, used_bytes)
    return peak_bytes - used_bytes + SLACK


cdef char* take_pages(size_t size, size_t headroom) noexcept nogil:
    global idle_bytes, used_bytes
    cdef set[Stretch].iterator fitting = by_size.lower_bound(Stretch(size, 0))
    cdef Stretch found
    used_bytes += size
    cdef size_t room = room_below_peak()
    if fitting != by_size.end():
        found = dereference(fitting)
        remove_stretch(found.second, found.first)
    else:
        shrink_pool(min(headroom, room))
        found.first = (size + HUGE_PAGE - 1) // HUGE_PAGE * HUGE_PAGE
        found.second = map_huge_pages(found.first)
        if found.second == 0:
            used_bytes -= size
            return NULL
    if found.first > size:
        join_stretch(found.second + size, found.first - size)
    idle_bytes = min(idle_bytes, free_bytes)
    return <char*>found.second


cdef void return_pages(char* data, size_t size) noexcept nogil:
    global used_bytes
    used_bytes -= size
    join_stretch(<uintptr_t>data, size)


cdef void shrink_pool(size_t allowance) noexcept nogil:
    cdef Stretch largest
    cdef uintptr_t start, end, cut
    while free_bytes > allowance:
        largest = dereference(by_size.rbegin())
        start, end = largest.second, largest.second + largest.first
        cut = end - min(free_bytes - allowance, largest.first)
        cut = max(cut // HUGE_PAGE * HUGE_PAGE, start)
        remove_stretch(start, end - start)
        add_stretch(start, cut - start)
        munmap(<void*>cut, end - cut)


cdef void drop_idle_pages() noexcept nogil:
    global idle_bytes
    shrink_pool(max(free_bytes - min(idle_bytes, free_bytes) // 2, <size_t>SLACK))
    idle_bytes = free_bytes


cdef void count_outside(int64_t size) noexcept nogil:
    global used_bytes
    used_bytes += size
    if size > 0:
        shrink_pool(room_below_peak())
