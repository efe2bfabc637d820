// What the loops over bitmaps ask of `bitmaps.pyx`: counted scratch memory, errors, and pyroaring.
#pragma once

#include "bitmap_reading.h"

namespace olap::bitmaps {

enum Operation : uint8_t { AND, OR, XOR, ANDNOT };

struct Output;

// Each `int` is a Status, or -1 with a Python exception set. A heap only names its memory budget.
// The bitmaps have been checked.
struct Host {
    char* (*borrow)(Heap*, size_t size);
    void (*give_back)(Heap*, char* data, size_t size);
    int (*raise_for)(int status);
    int (*combine)(Operation, const Bitmap* left, const Bitmap* right, Output*);
    int (*count_shared)(const Bitmap* left, const Bitmap* right, Heap*, uint64_t* out);
};

static Host host;

// An array that is freed at the end of its scope, which a heap could not do.
template <class T>
class Scratch {
public:
    explicit Scratch(Heap* heap) : heap(heap) {}
    Scratch(const Scratch&) = delete;
    ~Scratch() { release(); }

    // Null without memory. What the array held is lost.
    T* room_for(size_t count) {
        if (count * sizeof(T) <= sizeof(nearby)) return reinterpret_cast<T*>(nearby);
        release();
        size = size_t{2} << (63 - __builtin_clzll(count * sizeof(T) - 1));  // as the pool's sizes
        return reinterpret_cast<T*>(borrowed = host.borrow(heap, size));
    }

private:
    void release() {
        if (borrowed) host.give_back(heap, borrowed, size);
        borrowed = nullptr;
    }

    Heap* heap;
    char* borrowed = nullptr;
    size_t size = 0;
    alignas(16) char nearby[2048];
};

// The most memory that CRoaring takes for these values, in whatever containers it puts them.
inline size_t unpacked_size(const Bitmap* bitmap) {
    constexpr size_t OVERHEAD = 80;  // a container's two allocations, and its place in the index
    if (bitmap->tag == LISTED) return OVERHEAD * bitmap->count;
    size_t size = 0;
    bitmap->each_container([&](const Container& each) {
        const size_t plain = std::min(2 * size_t{each.count}, BITSET_BYTES);
        return size += OVERHEAD + std::max(each.size(), plain);
    });
    return size;
}

}  // namespace olap::bitmaps
