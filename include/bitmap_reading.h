// Read a stored bitmap in place: a short sorted list, or the portable Roaring format.
//
// `docs/bitmaps.md` has the layout. A value is its bits, without a sign. The bytes may come from
// anywhere: no method leaves them, but only after `check` are counts and order what they claim.
#pragma once

#include <algorithm>

#include "cpu.h"
#include "stored_states.h"

namespace olap::bitmaps {

enum Tag : uint8_t { LISTED, ROARING };

constexpr size_t MOST_LISTED = 64;
constexpr size_t WORDS = 1024;  // of a bitset
constexpr size_t BITSET_BYTES = 8 * WORDS;
constexpr size_t LONGEST_ARRAY = 4096;
constexpr uint32_t PLAIN_COOKIE = 12346, RUN_COOKIE = 12347;

// Memory that need not be aligned.
template <class T>
T element(const void* array, size_t index) {
    return load<T>(static_cast<const char*>(array) + index * sizeof(T));
}

// The first place below `count` whose value is at least `wanted`, or `count`.
template <class ValueAt>
size_t first_from(uint64_t wanted, size_t count, ValueAt value_at) {
    size_t first = 0;
    for (; count > 1; count -= count / 2)
        first += value_at(first + count / 2 - 1) < wanted ? count / 2 : 0;
    return first + (count && value_at(first) < wanted);
}

inline uint32_t count_bits(const void* words) {
    uint32_t count = 0;
    for (size_t i = 0; i < WORDS; i++) count += __builtin_popcountll(element<uint64_t>(words, i));
    return count;
}

inline bool lows_ascend(const void* lows, size_t count) {
    uint16_t falls = 0;
    for (size_t i = 1; i < count; i++)
        falls |= element<uint16_t>(lows, i) <= element<uint16_t>(lows, i - 1);
    return !falls;
}

// The low 16 bits of the values that share the rest, which is the key.
struct Container {
    enum Kind : uint8_t { ARRAY, BITSET, RUNS };
    uint64_t key;
    const void* data;
    uint32_t count;
    uint16_t runs;
    Kind kind;

    uint32_t low(size_t index) const { return element<uint16_t>(data, index); }
    uint64_t word(size_t index) const { return element<uint64_t>(data, index); }
    uint32_t run_start(size_t run) const { return low(2 * run); }
    uint32_t run_last(size_t run) const { return low(2 * run) + low(2 * run + 1); }
    size_t size() const {
        return kind == ARRAY ? 2 * count : kind == BITSET ? BITSET_BYTES : 4 * size_t{runs};
    }

    bool contains(uint16_t wanted) const {
        if (kind == BITSET) return word(wanted >> 6) >> (wanted & 63) & 1;
        if (kind == ARRAY) {
            const size_t place = first_from(wanted, count, [&](size_t i) { return low(i); });
            return place < count && low(place) == wanted;
        }
        const size_t run = first_from(wanted, runs, [&](size_t i) { return run_last(i); });
        return run < runs && run_start(run) <= wanted;
    }

    template <class Visit>
    void each_low(Visit visit) const {
        if (kind == ARRAY)
            for (size_t i = 0; i < count; i++) visit(low(i));
        else if (kind == BITSET)
            for (size_t i = 0; i < WORDS; i++)
                for (uint64_t bits = word(i); bits; bits &= bits - 1)
                    visit(uint32_t(64 * i + __builtin_ctzll(bits)));
        else
            for (size_t run = 0; run < runs; run++)
                for (uint32_t each = run_start(run); each <= run_last(run); each++) visit(each);
    }

    uint32_t greatest() const {
        if (kind != BITSET) return kind == ARRAY ? low(count - 1) : run_last(runs - 1);
        size_t last = WORDS - 1;
        while (last && !word(last)) last--;
        return 64 * last + 63 - __builtin_clzll(word(last) | 1);
    }

    bool check() const {
        if (kind == BITSET) return best<count_bits>()(data) == count;
        if (kind == ARRAY) return lows_ascend(data, count);
        uint32_t total = 0, earliest = 0;
        for (size_t run = 0; run < runs; run++) {
            if (run_start(run) < earliest || run_last(run) > UINT16_MAX) return false;
            total += run_last(run) - run_start(run) + 1, earliest = run_last(run) + 2;
        }
        return total == count;
    }
};

// One 32-bit Roaring bitmap, of the values that share their upper half.
struct Part {
    const uint8_t *start, *end, *run_flags, *descriptions, *offsets, *first;
    uint64_t upper;
    size_t count;  // of containers

    bool open(const uint8_t* at, const uint8_t* limit, uint64_t upper_half) {
        start = at, end = limit, upper = upper_half;
        if (end - at < 8) return false;
        const bool has_runs = load<uint16_t>(at) == RUN_COOKIE;
        if (!has_runs && load<uint32_t>(at) != PLAIN_COOKIE) return false;
        count = has_runs ? load<uint16_t>(at + 2) + 1 : load<uint32_t>(at + 4);
        const bool has_offsets = !has_runs || count >= 4;
        const size_t lead = has_runs ? 4 + (count + 7) / 8 : 8;
        const size_t header = lead + (has_offsets ? 8 : 4) * count;
        if (!count || header > size_t(end - at)) return false;
        run_flags = has_runs ? at + 4 : nullptr, descriptions = at + lead, first = at + header;
        offsets = has_offsets ? descriptions + 4 * count : nullptr;
        return true;
    }

    uint32_t key(size_t index) const { return element<uint16_t>(descriptions, 2 * index); }

    // Read the container that lies at `at`, and move past it.
    bool read(Container& out, size_t index, const uint8_t*& at) const {
        out.key = upper << 16 | key(index);
        out.count = element<uint16_t>(descriptions, 2 * index + 1) + 1;
        out.kind = out.count > LONGEST_ARRAY ? Container::BITSET : Container::ARRAY;
        out.runs = 0;
        if (run_flags && run_flags[index / 8] >> index % 8 & 1) {
            if (end - at < 2 || !(out.runs = load<uint16_t>(at))) return false;
            out.kind = Container::RUNS, at += 2;
        }
        if (size_t(end - at) < out.size()) return false;
        return out.data = at, at += out.size(), true;
    }

    bool fetch(Container& out, size_t index) const {
        const uint8_t* at = first;
        if (offsets) {
            const size_t offset = element<uint32_t>(offsets, index);
            return offset <= size_t(end - start) && read(out, index, at = start + offset);
        }
        for (size_t i = 0; i <= index; i++)
            if (!read(out, i, at)) return false;
        return true;
    }
};

struct Bitmap {
    const uint8_t* data;  // the listed values, or the portable bytes
    const uint8_t* end;
    const uint8_t* places;  // where in `data` each part of a 64-bit bitmap starts
    uint64_t count;
    uint8_t width;  // of a value
    Tag tag;

    // `values` ascend, and may be any number.
    static Bitmap listing(const uint64_t* values, size_t count) {
        const auto* bytes = reinterpret_cast<const uint8_t*>(values);
        return {bytes, bytes + 8 * count, nullptr, count, 8, LISTED};
    }

    // Bare portable bytes, which can be walked but not searched.
    static Bitmap portable(const uint8_t* bytes, size_t size, uint64_t count, uint8_t width) {
        return {bytes, bytes + size, nullptr, count, width, ROARING};
    }

    // Takes constant time.
    Status open(const String* state, const StateFormat* format) {
        Reader in;
        if (const Status status = open_state(in, state, format)) return status;
        width = format->width, places = nullptr;
        if (!in.get(tag)) return MALFORMED;
        if (tag == LISTED) {
            data = in.at, end = in.end, count = in.left() >> __builtin_ctz(width);
            return count * width == in.left() && count <= MOST_LISTED ? FINE : MALFORMED;
        }
        if (tag != ROARING || !in.get(count) || !count || in.left() < 8) return MALFORMED;
        data = in.at, end = in.end;
        if (!part_count() || part_count() > (in.left() - 8) / 4) return MALFORMED;
        if (is_wide()) places = end -= 4 * part_count();
        return FINE;
    }

    Status open_checked(const String* state, const StateFormat* format) {
        const Status status = open(state, format);
        return status ? status : check() ? FINE : MALFORMED;
    }

    bool is_wide() const { return width == 8; }
    size_t size() const { return end - data; }
    uint64_t limit() const { return UINT64_MAX >> (64 - 8 * width); }

    uint64_t listed(size_t index) const {
        switch (width) {
            case 1: return data[index];
            case 2: return element<uint16_t>(data, index);
            case 4: return element<uint32_t>(data, index);
            default: return element<uint64_t>(data, index);
        }
    }

    // False as soon as `visit` is, or if the containers do not lie where they should.
    template <class Visit>
    bool each_container(Visit visit) const {
        const uint8_t* at = is_wide() ? data + 8 : data;
        for (size_t number = 0; number < part_count(); number++) {
            if (places && element<uint32_t>(places, number) != size_t(at - data)) return false;
            Part part;
            if (!open_part_at(part, at)) return false;
            at = part.first;
            for (size_t i = 0; i < part.count; i++) {
                if (part.offsets && element<uint32_t>(part.offsets, i) != size_t(at - part.start))
                    return false;
                Container container;
                if (!part.read(container, i, at) || !visit(container)) return false;
            }
        }
        return at == end;
    }

    template <class Visit>
    void each_value(Visit visit) const {
        if (tag == LISTED)
            for (size_t i = 0; i < count; i++) visit(listed(i));
        else
            each_container([&](const Container& each) {
                return each.each_low([&](uint32_t low) { visit(each.key << 16 | low); }), true;
            });
    }

    size_t container_count() const {
        size_t total = 0;
        return each_container([&](const Container&) { return ++total; }), total;
    }

    bool check() const {
        if (tag == LISTED) {
            for (size_t i = 1; i < count; i++)
                if (listed(i) <= listed(i - 1)) return false;
            return true;
        }
        uint64_t total = 0;
        Container last{};
        const bool is_sound = each_container([&](const Container& each) {
            if (total && each.key <= last.key) return false;
            return total += each.count, last = each, each.check();
        });
        if (!is_sound || total != count || (last.key << 16 | last.greatest()) > limit())
            return false;
        for (size_t number = 1; places && number < part_count(); number++)
            if (upper_half(number) <= upper_half(number - 1)) return false;
        return true;
    }

    bool contains(uint64_t value) const {
        if (tag == LISTED) {
            const size_t place = first_from(value, count, [&](size_t i) { return listed(i); });
            return place < count && listed(place) == value;
        }
        const auto upper = [&](size_t i) { return upper_half(i); };
        Part part;
        if (!open_part(part, places ? first_from(value >> 32, part_count(), upper) : 0))
            return false;
        const auto key = [&](size_t i) { return part.key(i); };
        const size_t index = first_from(uint16_t(value >> 16), part.count, key);
        Container container;
        return index < part.count && part.fetch(container, index) &&
               container.key == value >> 16 && container.contains(value);
    }

    // These two need a bitmap that is not empty.
    Status least(uint64_t& out) const {
        if (tag == LISTED) return out = listed(0), FINE;
        Part part;
        Container first;
        if (!open_part(part, 0) || !part.fetch(first, 0)) return MALFORMED;
        size_t word = 0;
        if (first.kind != Container::BITSET) return out = first.key << 16 | first.low(0), FINE;
        while (word < WORDS && !first.word(word)) word++;
        if (word == WORDS) return MALFORMED;
        return out = first.key << 16 | (64 * word + __builtin_ctzll(first.word(word))), FINE;
    }

    Status greatest(uint64_t& out) const {
        if (tag == LISTED) return out = listed(count - 1), FINE;
        Part part;
        Container last;
        if (!open_part(part, part_count() - 1) || !part.fetch(last, part.count - 1))
            return MALFORMED;
        return out = last.key << 16 | last.greatest(), FINE;
    }

private:
    size_t part_count() const { return is_wide() ? load<uint64_t>(data) : 1; }

    uint64_t upper_half(size_t number) const {
        const size_t place = element<uint32_t>(places, number);
        return place + 4 <= size() ? load<uint32_t>(data + place) : 0;
    }

    bool open_part_at(Part& out, const uint8_t* at) const {
        if (!is_wide()) return out.open(at, end, 0);
        return end - at >= 4 && out.open(at + 4, end, load<uint32_t>(at));
    }

    bool open_part(Part& out, size_t number) const {
        if (number >= part_count()) return false;
        const size_t place = places ? element<uint32_t>(places, number) : 0;
        return place <= size() && open_part_at(out, data + place);
    }
};

}  // namespace olap::bitmaps
