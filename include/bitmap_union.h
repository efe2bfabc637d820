// The state of `groupBitmap`: a set that changes its form as it grows.
//
// It is 16 bytes, because with very many groups nearly every row gets a state of its own. A value
// or two lie in the state. More go to a log, which drops repeats only when it is full or is read.
// Then comes a hash table, and at last the chunks of a Roaring bitmap, once those would hold
// several values each.
#pragma once

#include "bitmap_chunks.h"

namespace olap::bitmaps {

template <class Key>
struct Union {
    enum Form : uint8_t { INLINE, LOG, TABLE, CHUNKS };
    static constexpr size_t FEW = 8 / sizeof(Key);
    static constexpr size_t SHORT_LOG_BITS = 5, LONG_LOG_BITS = 7, LONG_LOG = 1 << LONG_LOG_BITS;
    static constexpr size_t VALUES_A_CHUNK = 8;  // from which chunks are the smaller

    uint32_t used;  // a table does not count zero, which marks a free slot
    Form form;
    uint8_t bits;  // a log or a table has 2^bits slots
    bool has_zero;
    union {
        Key few[FEW];
        Key* slots;
        Chunks<OR>* chunks;
    };

    __attribute__((always_inline)) int add(Key value, Heap* heap) {
        if (form == LOG) {
            slots[used++] = value;
            return used == size() ? settle_log(heap) : FINE;
        }
        if (form == CHUNKS) return chunks->add(value, heap);
        if (form == TABLE) return add_to_table(value, heap);
        if (used && (few[0] == value || few[used - 1] == value)) return FINE;
        return used < FEW ? (few[used++] = value, FINE) : start_log(value, heap);
    }

    int add(const Bitmap& bitmap, const StateFormat*, Heap* heap) {
        if (!bitmap.check()) return MALFORMED;
        if (form != CHUNKS && bitmap.tag == ROARING &&
            bitmap.count >= VALUES_A_CHUNK * bitmap.container_count() && move_to_chunks(heap))
            return -1;
        if (form == CHUNKS) return chunks->add(bitmap, heap);
        int status = FINE;
        bitmap.each_value([&](uint64_t value) { status = status ? status : add(value, heap); });
        return status;
    }

    int merge(const Union& other, const StateFormat*, Heap* heap) {
        if (other.form > LOG) return merge_large(other, heap);
        const Key* values = other.entries();
        for (size_t i = 0, count = other.used; i < count; i++)
            if (add(values[i], heap)) return -1;
        return FINE;
    }

    int count(const StateFormat*, uint64_t& out) const {
        Key distinct[LONG_LOG];
        out = form == CHUNKS ? chunks->count() : form == LOG ? settle(distinct) : used + has_zero;
        return FINE;
    }

    int write(const Output& out) const {
        if (form == CHUNKS) return chunks->write(out);
        Scratch<uint64_t> room(out.heap);
        uint64_t *values = room.room_for(used + has_zero), *next = values;
        if (!values) return -1;
        each_value([&](Key value) { return *next++ = value, FINE; });
        return out.write_unsorted(values, next - values);
    }

    // Start to fetch the end of a log.
    OLAP_PREFETCHES void prefetch() const { __builtin_prefetch(form == LOG ? slots + used : few); }

    // The same for wherever adding the value would look.
    OLAP_PREFETCHES void prefetch(Key value) const {
        if (form == CHUNKS) chunks->prefetch(value);
        else if (form == TABLE) __builtin_prefetch(slots + (value * SCATTER >> (64 - bits)));
        else prefetch();
    }

private:
    size_t size() const { return size_t{1} << bits; }
    const Key* entries() const { return form == INLINE ? few : slots; }

    // Not of chunks. A log's values may repeat.
    template <class Visit>
    int each_value(Visit visit) const {
        if (has_zero && visit(0)) return -1;
        const Key* values = entries();
        for (size_t i = 0, count = form == TABLE ? size() : used; i < count; i++)
            if ((form != TABLE || values[i]) && visit(values[i])) return -1;
        return FINE;
    }

    // Write the log's distinct values to `out`, which may be the log, and return how many. Each
    // hash remembers its first value, so only a collision needs a search.
    size_t settle(Key* out) const {
        uint8_t firsts[1024] = {};  // one more than the place in `out`
        size_t kept = 0;
        for (size_t i = 0, count = used; i < count; i++) {
            const Key value = slots[i];
            uint8_t& first = firsts[value * SCATTER >> 54];
            if (!first) first = kept + 1;
            else if (std::find(out + first - 1, out + kept, value) < out + kept) continue;
            out[kept++] = value;
        }
        return kept;
    }

    __attribute__((noinline)) int start_log(Key value, Heap* heap) {
        return lengthen_log(SHORT_LOG_BITS, heap) ? -1 : (slots[used++] = value, FINE);
    }

    int lengthen_log(size_t new_bits, Heap* heap) {
        Key* taken = take_aligned<Key>(heap, size_t{1} << new_bits);
        if (!taken) return -1;
        if (form == INLINE) std::memcpy(taken, few, sizeof(few));
        else std::copy_n(slots, used, taken);
        return slots = taken, form = LOG, bits = new_bits, FINE;
    }

    __attribute__((noinline)) int settle_log(Heap* heap) {
        if ((used = settle(slots)) <= size() - size() / 4) return FINE;
        return bits < LONG_LOG_BITS ? lengthen_log(LONG_LOG_BITS, heap) : rehash(bits + 2, heap);
    }

    int add_to_table(Key value, Heap* heap) {
        put_in_table(value);
        return used > size() / 2 ? rehash(bits + 1, heap) : FINE;
    }

    void put_in_table(Key value) {
        size_t place = value * SCATTER >> (64 - bits);
        while (slots[place] && slots[place] != value) place = (place + 1) & (size() - 1);
        if (value) used += !slots[place], slots[place] = value;
        else has_zero = true;
    }

    // A bit for each hashed chunk stands in for a set of them. That counts at most 65,536, so a
    // table never gets far past half a million values.
    bool suits_chunks() const {
        uint64_t* seen = marks;
        size_t chunk_count = 0;
        each_value([&](Key value) {
            const size_t place = (uint64_t{value} >> 16) * SCATTER >> 48;
            chunk_count += ~seen[place >> 6] >> (place & 63) & 1;
            return seen[place >> 6] |= uint64_t{1} << (place & 63), FINE;
        });
        std::memset(seen, 0, BITSET_BYTES);
        return used >= VALUES_A_CHUNK * chunk_count;
    }

    __attribute__((noinline)) int rehash(size_t new_bits, Heap* heap) {
        if (used > MOST_LISTED && suits_chunks()) return move_to_chunks(heap);
        const Union old = *this;
        Key* taken = take_zeros<Key>(heap, size_t{1} << new_bits);
        if (!taken) return -1;
        slots = taken, form = TABLE, bits = new_bits, used = 0;
        return old.each_value([&](Key value) { return put_in_table(value), FINE; });
    }

    __attribute__((noinline)) int move_to_chunks(Heap* heap) {
        if (form == CHUNKS) return FINE;
        auto* made = take_zeros<Chunks<OR>>(heap, 1);
        if (!made || each_value([&](Key value) { return made->add(value, heap); })) return -1;
        return chunks = made, form = CHUNKS, FINE;
    }

    __attribute__((noinline)) int merge_large(const Union& other, Heap* heap) {
        if (other.form == CHUNKS)
            return move_to_chunks(heap) ? -1 : chunks->add(*other.chunks, heap);
        // Values come in the order of their hashes, which would pile up in a growing table.
        if (form < TABLE || (form == TABLE && used + other.used > size() / 2))
            if (rehash(std::max(bits, other.bits) + (used > 0), heap)) return -1;
        return other.each_value([&](Key value) { return add(value, heap); });
    }
};

}  // namespace olap::bitmaps
