// A Roaring bitmap that is being built, in a heap.
//
// It differs from the stored one where that would make adding slow. A hash table finds a chunk,
// which is the values that share all but their low 16 bits. A sparse chunk is a log: values are
// appended, and repeats are settled only when it is full or is read.
#pragma once

#include "bitmap_writing.h"

// GCC takes a function that only prefetches to have no effect, and drops it unless it is inlined.
#define OLAP_PREFETCHES __attribute__((always_inline))

namespace olap::bitmaps {

constexpr uint64_t SCATTER = 0x9e3779b97f4a7c15;  // its top bits spread consecutive keys evenly

template <class T>
T* take_aligned(Heap* heap, size_t count) {
    const char* taken = take_bytes(heap, count * sizeof(T) + 7);
    return reinterpret_cast<T*>((reinterpret_cast<uintptr_t>(taken) + 7) & ~uintptr_t{7});
}

template <class T>
T* take_zeros(Heap* heap, size_t count) {
    T* taken = take_aligned<T>(heap, count);
    return taken ? static_cast<T*>(std::memset(taken, 0, count * sizeof(T))) : nullptr;
}

// All zeros between uses.
static thread_local uint64_t marks[WORDS];

// With XOR, adding a value that is there takes it out.
template <Operation operation>
struct Chunk {
    static constexpr uint32_t FEW = 4, LONGEST_LOG = 1024, AS_BITSET = UINT32_MAX;
    uint64_t key;
    uint32_t length;    // of the log
    uint32_t capacity;  // 0 in a free slot
    union {
        uint16_t few[FEW];
        uint16_t* lows;
        uint64_t* words;
    };

    bool is_bitset() const { return capacity == AS_BITSET; }
    const uint16_t* log() const { return capacity == FEW ? few : lows; }
    uint16_t* log() { return capacity == FEW ? few : lows; }

    int add(uint16_t low, Heap* heap) {
        if (length == capacity && make_room(1, heap)) return -1;
        if (is_bitset()) put(words[low >> 6], bit(low));
        else log()[length++] = low;
        return FINE;
    }

    // An ARRAY may be a log.
    int add(const Container& other, Heap* heap) {
        if (!is_bitset() && length + other.count > capacity && make_room(other.count, heap))
            return -1;
        if (!is_bitset()) {
            uint16_t* next = log() + length;
            other.each_low([&](uint32_t low) { *next++ = low; });
            length += other.count;
        } else if (other.kind == Container::BITSET) {
            put_words(words, other.data);
        } else {
            uint64_t* target = words;
            other.each_low([target](uint32_t low) { put(target[low >> 6], bit(low)); });
        }
        return FINE;
    }

    // To be added to another: a bitset claims to be full, which spares counting it.
    Container unsettled() const {
        if (is_bitset()) return {key, words, 1 << 16, 0, Container::BITSET};
        return {key, log(), length, 0, Container::ARRAY};
    }

    // Write the values that the log leaves to `out`, which may be the log, and return how many.
    uint32_t settle(uint16_t* out) const {
        const uint16_t* entries = log();
        uint64_t* seen = marks;
        uint32_t kept = 0;
        const uint32_t count = length;
        for (size_t i = 0; i < count; i++) put(seen[entries[i] >> 6], bit(entries[i]));
        for (size_t i = 0; i < count; i++) {
            const uint16_t low = out[kept] = entries[i];
            kept += seen[low >> 6] >> (low & 63) & 1, seen[low >> 6] &= ~bit(low);
        }
        return kept;
    }

    uint32_t count() const {
        uint16_t settled[LONGEST_LOG];
        return is_bitset() ? best<count_bits>()(words) : settle(settled);
    }

    // `room` has space for the log.
    Container sorted(uint16_t* room) const {
        constexpr uint32_t SCAN_FROM = 64;  // values, from which a pass over the marks is quicker
        if (is_bitset()) return {key, words, count(), 0, Container::BITSET};
        const Container result{key, room, settle(room), 0, Container::ARRAY};
        if (result.count < SCAN_FROM) return std::sort(room, room + result.count), result;
        uint64_t* seen = marks;
        for (size_t i = 0; i < result.count; i++) seen[room[i] >> 6] |= bit(room[i]);
        const Container marked{key, seen, result.count, 0, Container::BITSET};
        marked.each_low([&](uint32_t low) { *room++ = low; });
        return std::memset(seen, 0, BITSET_BYTES), result;
    }

private:
    static uint64_t bit(uint32_t low) { return uint64_t{1} << (low & 63); }
    static void put(uint64_t& word, uint64_t bits) {
        word = operation == XOR ? word ^ bits : word | bits;
    }
    static void put_words(uint64_t* __restrict target, const void* __restrict source) {
        for (size_t i = 0; i < WORDS; i++) put(target[i], element<uint64_t>(source, i));
    }

    // A log is left at least a quarter free, so that settling costs a few steps for each value.
    __attribute__((noinline)) int make_room(uint32_t extra, Heap* heap) {
        length = settle(log());
        uint32_t wanted = capacity;
        while (length + extra > wanted - wanted / 4) wanted *= 4;
        if (wanted == capacity) return FINE;
        const Chunk old = *this;
        const bool as_bitset = wanted > LONGEST_LOG;
        uint64_t* taken = take_zeros<uint64_t>(heap, as_bitset ? WORDS : wanted / 4);
        if (!taken) return -1;
        words = taken, capacity = as_bitset ? AS_BITSET : wanted, length = 0;
        return add(old.unsettled(), heap);
    }
};

// Starts as all zeros. Outgrown tables and logs stay in the heap, and are less than the new ones.
template <Operation operation>
struct Chunks {
    using Slot = Chunk<operation>;
    Slot* slots;
    uint32_t used;
    uint8_t bits;  // the table has 2^bits slots; 0 while there is none

    int add(uint64_t value, Heap* heap) {
        Slot* chunk = chunk_for(value >> 16, heap);
        return chunk ? chunk->add(uint16_t(value), heap) : -1;
    }

    int add(const Bitmap& bitmap, Heap* heap) {
        int status = FINE;
        if (bitmap.tag == LISTED)
            for (size_t i = 0; i < bitmap.count && !status; i++)
                status = add(bitmap.listed(i), heap);
        else
            bitmap.each_container([&](auto& each) { return !(status = add(each, heap)); });
        return status;
    }

    int add(const Chunks& other, Heap* heap) {
        // Keys come in the order of their hashes, which would pile up in a table that still grows.
        if (other.bits > bits && grow(other.bits, heap)) return -1;
        if (other.used > 64 && used + other.used > limit() && grow(bits + 1, heap)) return -1;
        for (const Slot& each : other)
            if (each.capacity && add(each.unsettled(), heap)) return -1;
        return FINE;
    }

    // Only a chunk in the first slot tried is followed.
    OLAP_PREFETCHES void prefetch(uint64_t value) const {
        if (!bits) return;
        const Slot& slot = slots[(value >> 16) * SCATTER >> (64 - bits)];
        __builtin_prefetch(slot.lows + (slot.is_bitset() ? uint16_t(value) >> 4 : slot.length));
    }

    uint64_t count() const {
        uint64_t total = 0;
        for (const Slot& each : *this) total += each.capacity ? each.count() : 0;
        return total;
    }

    int write(const Output& out) const {
        size_t logged = 0, kept = 0;
        for (const Slot& each : *this) logged += each.length;
        Scratch<Container> container_room(out.heap);
        Scratch<uint16_t> low_room(out.heap);
        Container* containers = container_room.room_for(used);
        uint16_t* lows = containers ? low_room.room_for(logged) : nullptr;
        if (!lows) return -1;
        for (const Slot& each : *this) {
            if (!each.capacity) continue;
            containers[kept] = each.sorted(lows), lows += each.length;
            kept += containers[kept].count > 0;
        }
        std::sort(containers, containers + kept, [](auto& a, auto& b) { return a.key < b.key; });
        return out.write_containers(containers, kept);
    }

    const Slot* begin() const { return slots; }
    const Slot* end() const { return slots + size(); }

private:
    size_t size() const { return bits ? size_t{1} << bits : 0; }
    size_t limit() const { return size() / 2; }

    int add(const Container& container, Heap* heap) {
        Slot* chunk = chunk_for(container.key, heap);
        return chunk ? chunk->add(container, heap) : -1;
    }

    Slot* find(uint64_t key) const {
        size_t place = key * SCATTER >> (64 - bits);
        while (slots[place].key != key && slots[place].capacity) place = (place + 1) & (size() - 1);
        return slots + place;
    }

    Slot* chunk_for(uint64_t key, Heap* heap) {
        Slot* slot = bits ? find(key) : nullptr;
        if (slot && slot->capacity) return slot;
        if (used >= limit()) {
            if (grow(bits + 1, heap)) return nullptr;
            slot = find(key);
        }
        return slot->key = key, slot->capacity = Slot::FEW, used++, slot;
    }

    __attribute__((noinline)) int grow(size_t new_bits, Heap* heap) {
        if (new_bits > 32) return host.raise_for(TOO_LARGE);
        const Chunks old = *this;
        Slot* taken = take_zeros<Slot>(heap, size_t{1} << new_bits);
        if (!taken) return -1;
        slots = taken, bits = new_bits;
        for (const Slot& each : old)
            if (each.capacity) *find(each.key) = each;
        return FINE;
    }
};

}  // namespace olap::bitmaps
