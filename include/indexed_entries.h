// Entries with distinct keys, in the order of their arrival, followed by a hash index once they
// are many.
#pragma once

#include "hashing.h"
#include "row_states.h"

namespace olap::accumulators {

inline uint64_t hash_of(const NarrowKey& key) { return hash_word(key.rank); }
inline uint64_t hash_of(const WideKey& key) {
    return hash_word(hash_word(key.value >> 64) + key.value);
}
inline uint64_t hash_of(const TextKey& key) { return hash_string(&key.text, 0); }

template <class Entry>
struct IndexedEntries {
    using Key = decltype(Entry::key);
    Entry* entries;
    uint32_t size, capacity;

    Entry* find(const Key& key) const {
        if (capacity > UNINDEXED) {
            const uint32_t slot = slot_of(key);
            return slot ? entries + slot - 1 : nullptr;
        }
        for (Entry* entry = entries; entry < entries + size; entry++)
            if (entry->key == key) return entry;
        return nullptr;
    }

    // For a key that is not there yet.
    int append(const Entry& entry, Heap* heap) {
        if (size == capacity) OLAP_TRY(grow(heap));
        entries[size++] = entry;
        if (capacity > UNINDEXED) slot_of(entry.key) = size;
        return FINE;
    }

    // After entries were moved or removed.
    void reindex() {
        if (capacity <= UNINDEXED) return;
        std::memset(static_cast<void*>(entries + capacity), 0, index_size());
        for (size_t i = 0; i < size; i++) slot_of(entries[i].key) = i + 1;
    }

    // The entries in an order, in room that the next call of `scratch` takes back. Null without
    // memory.
    template <class Earlier>
    const Entry** sorted(Results& out, const int64_t* cancelled, Earlier earlier) const {
        const Entry** order = out.scratch<const Entry*>(size);
        if (!order) return nullptr;
        for (size_t i = 0; i < size; i++) order[i] = entries + i;
        return sort_unless(cancelled, order, order + size, earlier), order;
    }

private:
    static constexpr size_t UNINDEXED = 4, SLOTS_AN_ENTRY = 4;

    size_t index_size() const {
        return capacity > UNINDEXED ? SLOTS_AN_ENTRY * sizeof(uint32_t) * capacity : 0;
    }

    // One more than the place of the key's entry, or the 0 where that belongs.
    uint32_t& slot_of(const Key& key) const {
        uint32_t* slots = reinterpret_cast<uint32_t*>(entries + capacity);
        const size_t mask = SLOTS_AN_ENTRY * capacity - 1;
        size_t place = hash_of(key) & mask;
        while (slots[place] && !(entries[slots[place] - 1].key == key)) place = (place + 1) & mask;
        return slots[place];
    }

    int grow(Heap* heap) {
        if (capacity >> 30) return TOO_LARGE;
        capacity = std::max(2 * capacity, 1u);
        const size_t for_index = (index_size() + sizeof(Entry) - 1) / sizeof(Entry);
        OLAP_TRY(relocate(entries, size, capacity + for_index, heap));
        return reindex(), FINE;
    }
};

}  // namespace olap::accumulators
