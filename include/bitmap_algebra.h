// Set operations on stored bitmaps.
//
// Two large bitmaps go to pyroaring, in one call. That call holds the GIL and copies both, so it is
// spared where there are few values, or where one side has few to look up in the other.
#pragma once

#include "bitmap_writing.h"

namespace olap::bitmaps {

// Up to so many values in all, merging them here costs less than a call of pyroaring.
constexpr size_t MOST_MERGED = 4096;
// Looking up a value costs as much as pyroaring's passes over so many bytes.
constexpr size_t BYTES_A_LOOKUP = 32;

inline bool is_quicker_to_look_up(const Bitmap& few, const Bitmap& many) {
    return few.count <= std::max(MOST_LISTED, many.size() / BYTES_A_LOOKUP);
}

inline bool are_few(const Bitmap& left, const Bitmap& right) {
    return left.count <= MOST_MERGED && right.count <= MOST_MERGED - left.count;
}

// The values of two checked bitmaps that an operation keeps.
class Merged {
public:
    explicit Merged(Heap* heap) : room(heap) {}
    uint64_t* values;
    size_t count = 0;

    int merge(Operation operation, const Bitmap& left, const Bitmap& right) {
        const size_t total = left.count + right.count;
        if (!(values = room.room_for(2 * total))) return -1;
        uint64_t *a = values + total, *b = a + left.count, *next = a;
        const uint64_t *a_end = b, *b_end = b + right.count;
        left.each_value([&](uint64_t value) { *next++ = value; });
        right.each_value([&](uint64_t value) { *next++ = value; });
        const bool left_only = operation != AND, right_only = operation == OR || operation == XOR;
        const bool both = operation == AND || operation == OR;
        for (next = values; a < a_end && b < b_end;) {
            const uint64_t x = *a, y = *b;
            *next = std::min(x, y);
            next += ((x < y) & left_only) | ((y < x) & right_only) | ((x == y) & both);
            a += x <= y, b += y <= x;
        }
        while (left_only && a < a_end) *next++ = *a++;
        while (right_only && b < b_end) *next++ = *b++;
        return count = next - values, FINE;
    }

    // AND or ANDNOT, for which `many` need not be checked.
    int look_up(Operation operation, const Bitmap& few, const Bitmap& many) {
        if (!(values = room.room_for(few.count))) return -1;
        few.each_value([&](uint64_t value) {
            values[count] = value, count += many.contains(value) == (operation == AND);
        });
        return FINE;
    }

private:
    Scratch<uint64_t> room;
};

inline int combine(Operation operation, Bitmap left, Bitmap right, Output out) {
    if (operation == AND && right.count < left.count) std::swap(left, right);
    const bool narrows = operation == AND || operation == ANDNOT;
    const bool looks_up = narrows && right.tag == ROARING && is_quicker_to_look_up(left, right);
    if (!left.check() || (!looks_up && !right.check())) return MALFORMED;
    if (!looks_up && !are_few(left, right)) return host.combine(operation, &left, &right, &out);
    Merged kept(out.heap);
    if (looks_up ? kept.look_up(operation, left, right) : kept.merge(operation, left, right))
        return -1;
    return out.write_values(kept.values, kept.count);
}

inline int count_shared(Bitmap left, Bitmap right, Heap* heap, uint64_t& out) {
    if (right.count < left.count) std::swap(left, right);
    if (!left.check()) return MALFORMED;
    out = 0;
    if (right.tag == ROARING && is_quicker_to_look_up(left, right))
        return left.each_value([&](uint64_t value) { out += right.contains(value); }), FINE;
    if (!right.check()) return MALFORMED;
    if (!are_few(left, right)) return host.count_shared(&left, &right, heap, &out);
    Merged shared(heap);
    const int status = shared.merge(AND, left, right);
    return out = shared.count, status;
}

// Of the values from `least` to `greatest`, those that follow `skipped` others, up to `wanted`.
struct Subset {
    uint64_t least, greatest, skipped, wanted;

    // The bitmap has been checked. Only the first and the last container can be cut.
    int write(const Bitmap& bitmap, const Output& out) {
        if (bitmap.tag == LISTED) {
            uint64_t values[MOST_LISTED], *next = values;
            bitmap.each_value([&](uint64_t value) { if (takes(value)) *next++ = value; });
            return out.write_values(values, next - values);
        }
        Scratch<Container> container_room(out.heap);
        Scratch<uint16_t> low_room(out.heap);
        Container* containers = container_room.room_for(bitmap.container_count());
        Container* next = containers;
        const size_t most_cut = std::min({bitmap.count, wanted, uint64_t{2} << 16});
        uint16_t* lows = containers ? low_room.room_for(most_cut) : nullptr;
        if (!lows) return -1;
        bitmap.each_container([&](const Container& each) {
            const uint64_t first = each.key << 16, last = first | UINT16_MAX;
            const bool is_inside = least <= first && last <= greatest;
            if (is_inside && skipped >= each.count) skipped -= each.count;
            else if (is_inside && !skipped && wanted >= each.count)
                wanted -= each.count, *next++ = each;
            else if (least <= last) {
                *next = {each.key, lows, 0, 0, Container::ARRAY};
                each.each_low([&](uint32_t low) {
                    if (takes(first | low)) *lows++ = low, next->count++;
                });
                next += next->count > 0;
            }
            return wanted && last < greatest;
        });
        return out.write_containers(containers, next - containers);
    }

private:
    bool takes(uint64_t value) {
        if (value < least || value > greatest || !wanted) return false;
        return skipped ? (skipped--, false) : (wanted--, true);
    }
};

// Replace each of `from` that is there by its `to`, one pair after the other.
inline int transform(const Bitmap& bitmap, const uint64_t* from, const uint64_t* to, size_t pairs,
                     const Output& out) {
    Scratch<uint64_t> value_room(out.heap);
    Scratch<bool> flag_room(out.heap);
    uint64_t* named = value_room.room_for(2 * pairs);
    bool* is_there = named ? flag_room.room_for(2 * pairs) : nullptr;
    if (!is_there) return -1;
    std::sort(named, std::copy_n(to, pairs, std::copy_n(from, pairs, named)));
    const size_t count = std::unique(named, named + 2 * pairs) - named;
    const auto flag = [&](uint64_t value) -> bool& {
        return is_there[std::lower_bound(named, named + count, value) - named];
    };
    for (size_t i = 0; i < count; i++) is_there[i] = bitmap.contains(named[i]);
    for (size_t i = 0; i < pairs; i++)
        if (flag(from[i])) flag(from[i]) = false, flag(to[i]) = true;
    size_t changes = 0;
    for (size_t i = 0; i < count; i++)
        if (is_there[i] != bitmap.contains(named[i])) named[changes++] = named[i];
    return combine(XOR, bitmap, Bitmap::listing(named, changes), out);
}

}  // namespace olap::bitmaps
