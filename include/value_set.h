// The state that is the exact set of its values.
//
// A few values lie in the state itself, so that many small groups take no memory of their own.
// More go to a hash table in the heap. Stored, the values are sorted: equal sets have equal bytes.
#pragma once

#include <algorithm>
#include <limits>

#include "accumulators.h"
#include "hashing.h"

namespace olap::accumulators {

template <size_t width> struct BitsOf;
template <> struct BitsOf<1> { using type = uint8_t; };
template <> struct BitsOf<2> { using type = uint16_t; };
template <> struct BitsOf<4> { using type = uint32_t; };
template <> struct BitsOf<8> { using type = uint64_t; };
template <> struct BitsOf<16> { using type = uint128; };

// A number is known by its bits. The blank key, all zeros, marks a free slot.
template <class T>
struct NumberKeys {
    using Key = typename BitsOf<sizeof(T)>::type;

    static Key key_of(const void* from) {
        T value = load<T>(from);
        if constexpr (std::is_floating_point_v<T>)  // one NaN and one zero
            value = value == value ? value + T(0) : std::numeric_limits<T>::quiet_NaN();
        return load<Key>(&value);
    }
    static uint64_t hash(const Key& key) {
        if constexpr (sizeof(Key) == 16) return hash_word(hash_word(key >> 64) + uint64_t(key));
        else return hash_word(key);
    }
    static bool is_blank(const Key& key) { return key == 0; }
    static bool equal(const Key& a, const Key& b) { return a == b; }
    static bool less(const Key& a, const Key& b) { return a < b; }
    static int keep(Key&, Room) { return FINE; }

    // Returns where the sorted keys lie, or null without memory.
    static Key* sort(Key* keys, size_t count, Heap* heap) {
        constexpr size_t RADIX_FROM = 64 * sizeof(Key);
        if (count < RADIX_FROM) return std::sort(keys, keys + count), keys;
        Key* spare = static_cast<Key*>(take(heap, count * sizeof(Key)));
        if (!spare) return nullptr;
        Key varying = 0;
        for (size_t i = 0; i < count; i++) varying |= keys[i] ^ keys[0];
        for (size_t shift = 0; shift < 8 * sizeof(Key); shift += 8) {
            if (!uint8_t(varying >> shift)) continue;
            uint32_t places[257] = {};
            for (size_t i = 0; i < count; i++) places[uint8_t(keys[i] >> shift) + 1]++;
            for (size_t digit = 1; digit < 256; digit++) places[digit] += places[digit - 1];
            for (size_t i = 0; i < count; i++) spare[places[uint8_t(keys[i] >> shift)]++] = keys[i];
            std::swap(keys, spare);
        }
        return keys;
    }
};

struct StringKeys {
    using Key = String;

    static Key key_of(const void* from) { return load<String>(from); }
    static uint64_t hash(const Key& key) { return hash_string(&key, 0); }
    static bool is_blank(const Key& key) { return key.length == 0; }
    static bool equal(const Key& a, const Key& b) { return strings_equal(&a, &b); }
    static bool less(const Key& a, const Key& b) { return compare_strings(&a, &b) < 0; }
    static int keep(Key& key, Room room) {
        return room.lasting ? FINE : keep_string(&key, room.heap);
    }
    static Key* sort(Key* keys, size_t count, Heap*) {
        std::sort(keys, keys + count, [](const Key& a, const Key& b) { return less(a, b); });
        return keys;
    }
};

template <class T, class Keys>
struct ValueSet {
    using Value = T;
    using Result = int64_t;
    using Key = typename Keys::Key;
    static constexpr size_t FEW = 32 / sizeof(Key) < 8 ? 32 / sizeof(Key) : 8;
    static constexpr size_t BATCH = 64;  // keys whose slots are fetched together
    static constexpr size_t MOST_BITS = 32;

    struct Stored {
        Reader keys;
        uint32_t count;
    };

    uint32_t count;  // without the blank key
    uint8_t bits;    // the table has 2^bits slots; 0 while there is none
    bool has_blank;
    union {
        Key few[FEW];
        Key* slots;
    };

    int add(const Value& value, Room room) { return insert(Keys::key_of(&value), room); }

    int add_all(const Value* values, size_t size, Room room) {
        return insert_all(size, room, [&] { return Keys::key_of(values++); });
    }

    int merge(const ValueSet& other, Room room) {
        has_blank |= other.has_blank;
        // Keys come in the order of their hashes, which would pile up in a table that still grows.
        if (other.bits)
            if (const int status = reserve(size_t{count} + other.count, room.heap)) return status;
        const Key* next = other.keys();
        return insert_all(other.count, room, [&] {
            while (Keys::is_blank(*next)) next++;
            return *next++;
        });
    }

    int merge(Stored stored, Room room) {
        if (const int status = reserve(stored.count, room.heap)) return status;
        return insert_all(stored.count, room, [&] {
            alignas(16) Key key{};
            return stored.keys.get(key), key;
        });
    }

    Outcome finish(Result& out, const void*) const {
        return out = int64_t{count} + has_blank, HAS_VALUE;
    }

    int serialize(Writer& out) const {
        const size_t total = size_t{count} + has_blank;
        alignas(16) Key nearby[BATCH];  // templates take a uint128 for fully aligned
        Key* sorted = nearby;
        if (total > BATCH) sorted = static_cast<Key*>(take(out.heap, total * sizeof(Key)));
        if (!sorted) return -1;
        size_t size = sizeof(uint32_t), listed = 0;
        if (has_blank) sorted[listed++] = Key{};
        for (const Key* key = keys(); listed < total; key++) {
            sorted[listed] = *key;
            listed += !Keys::is_blank(*key);
        }
        for (size_t i = 0; i < total; i++) size += Writer::size_of(sorted[i]);
        if (const int status = out.begin(size)) return status;
        if (!(sorted = Keys::sort(sorted, total, out.heap))) return -1;
        out.put(uint32_t(total));
        for (size_t i = 0; i < total; i++) out.put(sorted[i]);
        return FINE;
    }

    static bool deserialize(Stored& out, Reader& in) {
        if (!in.get(out.count)) return false;
        out.keys = in;
        alignas(16) Key key{}, previous{};
        for (uint32_t i = 0; i < out.count; i++, previous = key) {
            if (!in.get(key) || !Keys::equal(key, Keys::key_of(&key))) return false;
            if (i && !Keys::less(previous, key)) return false;
        }
        return true;
    }

private:
    const Key* keys() const { return bits ? slots : few; }
    size_t mask() const { return (size_t{1} << bits) - 1; }
    static size_t limit(size_t bits) { return bits ? size_t{3} << (bits - 2) : FEW; }

    // The slot that holds the key, or the free one where it belongs.
    Key& find(const Key& key, uint64_t hash) const {
        size_t place = hash & mask();
        while (!Keys::equal(slots[place], key) && !Keys::is_blank(slots[place]))
            place = (place + 1) & mask();
        return slots[place];
    }

    int fill(Key& slot, const Key& key, Room room) {
        return slot = key, count++, Keys::keep(slot, room);
    }

    int insert(const Key& key, Room room) {
        if (Keys::is_blank(key)) return has_blank = true, FINE;
        if (!bits) {
            for (size_t i = 0; i < count; i++)
                if (Keys::equal(few[i], key)) return FINE;
            if (count < FEW) return fill(few[count], key, room);
        }
        if (const int status = reserve(size_t{count} + 1, room.heap)) return status;
        Key& slot = find(key, Keys::hash(key));
        return Keys::is_blank(slot) ? fill(slot, key, room) : FINE;
    }

    template <class Next>
    int insert_all(size_t size, Room room, Next next) {
        for (; size && (size < BATCH || count < BATCH); size--)
            if (const int status = insert(next(), room)) return status;
        while (size) {
            const size_t taken = std::min(size, BATCH);
            Key batch[BATCH];
            uint64_t hashes[BATCH];
            if (const int status = reserve(count + taken, room.heap)) return status;
            for (size_t i = 0; i < taken; i++) {
                batch[i] = next(), hashes[i] = Keys::hash(batch[i]);
                __builtin_prefetch(slots + (hashes[i] & mask()));
            }
            for (size_t i = 0; i < taken; i++) {
                Key& slot = find(batch[i], hashes[i]);
                if (Keys::is_blank(batch[i])) has_blank = true;
                else if (Keys::is_blank(slot) && fill(slot, batch[i], room)) return -1;
            }
            size -= taken;
        }
        return FINE;
    }

    int reserve(size_t wanted, Heap* heap) {
        return wanted <= limit(bits) ? FINE : grow(wanted, heap);
    }

    // The old tables stay in the heap. Together they are smaller than the new one.
    __attribute__((noinline)) int grow(size_t wanted, Heap* heap) {
        const ValueSet old = *this;
        size_t new_bits = 4;
        while (limit(new_bits) < wanted) new_bits++;
        if (new_bits > MOST_BITS) return TOO_LARGE;
        const size_t size = sizeof(Key) << new_bits;
        char* taken = take_bytes(heap, size + 15);
        if (!taken) return -1;
        taken += -reinterpret_cast<uintptr_t>(taken) & 15;
        slots = static_cast<Key*>(std::memset(taken, 0, size)), bits = new_bits;
        const Key* key = old.keys();
        for (size_t left = count; left; key++)
            if (!Keys::is_blank(*key)) find(*key, Keys::hash(*key)) = *key, left--;
        return FINE;
    }
};

template <class T>
using NumberSet = ValueSet<T, NumberKeys<T>>;

inline AccumulatorLoops loops_of_sets(Physical input) {
    switch (input) {
        case BOOL: case INT8: case UINT8: return Loops<NumberSet<uint8_t>>::all();
        case INT16: case UINT16: return Loops<NumberSet<uint16_t>>::all();
        case INT32: case UINT32: return Loops<NumberSet<uint32_t>>::all();
        case INT64: case UINT64: return Loops<NumberSet<uint64_t>>::all();
        case INT128: return Loops<NumberSet<__int128>>::all();
        case FLOAT32: return Loops<NumberSet<float>>::all();
        case FLOAT64: return Loops<NumberSet<double>>::all();
        case STRING: return Loops<ValueSet<String, StringKeys>>::all();
        default: return {};
    }
}

inline AccumulatorLoops value_set_loops(Physical input) {
    AccumulatorLoops loops = loops_of_sets(input);
    return loops.grows = true, loops;
}

}  // namespace olap::accumulators
