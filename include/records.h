// Records of one size that a state collects, in a chain of chunks.
//
// A record is never moved or changed, so merging shares the other chain's records and copies only
// the headers. Each chunk has the rows of one morsel, by which they are read back in the order of
// the source, whichever worker had them.
#pragma once

#include "row_states.h"

namespace olap::accumulators {

class Records {
public:
    // Room for one more record. Null without memory.
    char* append(size_t size, uint64_t morsel, Heap* heap) {
        if (size_t(end - next) < size || morsel != last_morsel)
            if (begin_chunk(size, morsel, heap)) return nullptr;
        return next += size, next - size;
    }

    int merge(const Records& other, Heap* heap) {
        if (!other.last) return FINE;
        if (const size_t size = other.size_of(other.last);
            size <= COPIED && !other.last->previous) {
            char* copy = append(size, other.last_morsel, heap);
            return copy ? (std::memcpy(copy, other.last->data, size), FINE) : -1;
        }
        const size_t count = other.chunk_count();
        Chunk* chunks = take_array<Chunk>(heap, count);
        if (!chunks) return -1;
        other.copy_headers(chunks, count);
        if (last) last->size = size_of(last);
        for (Chunk* chunk = chunks; chunk < chunks + count; last = chunk++) chunk->previous = last;
        next = end = last->data + last->size, last_morsel = last->morsel;
        return FINE;
    }

    size_t bytes() const {
        size_t total = 0;
        for (const Chunk* chunk = last; chunk; chunk = chunk->previous) total += size_of(chunk);
        return total;
    }

    // Call `visit(begin, end)` for each stretch of records, in no particular order.
    template <class Visit>
    void visit(Visit visit) const {
        for (const Chunk* chunk = last; chunk; chunk = chunk->previous)
            visit(chunk->data, chunk->data + size_of(chunk));
    }

    template <class Visit>
    int visit_in_order(Heap* heap, Visit visit) const {
        constexpr size_t FEW = 32;
        const size_t count = chunk_count();
        Chunk nearby[FEW];
        Chunk* chunks = count <= FEW ? nearby : take_array<Chunk>(heap, count);
        if (!chunks) return -1;
        copy_headers(chunks, count), sort_by_morsel(chunks, count);
        for (size_t i = 0; i < count; i++) visit(chunks[i].data, chunks[i].data + chunks[i].size);
        return FINE;
    }

private:
    static constexpr size_t COPIED = 64;  // bytes that are cheaper to copy than to share
    static constexpr int MOST_DOUBLINGS = 11;

    struct Chunk {
        Chunk* previous;
        char* data;
        size_t size;  // set once it is no longer the last
        uint64_t morsel;
    };

    char* next;
    char* end;
    Chunk* last;
    uint64_t last_morsel : 60;
    uint64_t doublings : 4;  // of the room that is taken next

    size_t size_of(const Chunk* chunk) const {
        return chunk == last ? next - chunk->data : chunk->size;
    }
    size_t chunk_count() const {
        size_t count = 0;
        for (const Chunk* chunk = last; chunk; chunk = chunk->previous) count++;
        return count;
    }
    void copy_headers(Chunk* out, size_t count) const {
        for (const Chunk* chunk = last; chunk; chunk = chunk->previous)
            out[--count] = {nullptr, chunk->data, size_of(chunk), chunk->morsel};
    }

    __attribute__((noinline)) static void sort_by_morsel(Chunk* chunks, size_t count) {
        for (size_t i = 0; i < count; i++) chunks[i].previous = chunks + i;  // breaks ties
        const auto earlier = [](const Chunk& a, const Chunk& b) {
            return a.morsel != b.morsel ? a.morsel < b.morsel : a.previous < b.previous;
        };
        if (!std::is_sorted(chunks, chunks + count, earlier))
            std::sort(chunks, chunks + count, earlier);
    }

    // A header lies right before its records, so that a chain is read from few cache lines.
    __attribute__((noinline)) int begin_chunk(size_t size, uint64_t morsel, Heap* heap) {
        if (last) last->size = size_of(last);
        char* place = next + (-reinterpret_cast<uintptr_t>(next) & 7);
        if (end - place < ptrdiff_t(sizeof(Chunk) + size)) {
            const size_t room = sizeof(Chunk) + std::max(size_t{16} << doublings, size);
            if (!(place = take_array<char>(heap, room))) return -1;
            end = place + room, doublings += (doublings < 4) + (doublings < MOST_DOUBLINGS);
        }
        Chunk* chunk = reinterpret_cast<Chunk*>(place);
        next = place + sizeof(Chunk), *chunk = {last, next, 0, morsel};
        return last = chunk, last_morsel = morsel, FINE;
    }
};

}  // namespace olap::accumulators
