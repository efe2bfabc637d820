// The scalar functions of bitmaps. Numbers come as 64 bits, and so do the elements of lists.
#pragma once

#include "bitmap_algebra.h"
#include "scalar.h"

namespace olap::bitmaps {

// What is asked about the values that two bitmaps share. The first four are the Operations' counts.
enum Question : uint8_t { AND_COUNT, OR_COUNT, XOR_COUNT, ANDNOT_COUNT, HAS_ANY, HAS_ALL };

// The parameters of each kernel: two numbers of its own, and the format of its bitmaps.
struct Options {
    uint64_t first, second;
    StateFormat format;
};

// A status beyond those of states: the declaration words the error.
constexpr int REJECTED = 1 << 16;

struct Row {
    Call* call;
    size_t row;

    const Options& options() const { return *static_cast<const Options*>(call->parameters); }
    uint64_t limit() const { return UINT64_MAX >> (64 - 8 * options().format.width); }

    template <class T>
    T& result() const { return static_cast<T*>(call->out->data)[row]; }
    Output output() const { return {&options().format, call->heap, &result<String>()}; }

    template <class T>
    const T& argument(size_t position) const {
        return static_cast<const T*>(call->arguments[position].data)[row];
    }
    uint64_t number(size_t position) const { return argument<uint64_t>(position); }
    int open(Bitmap& out, size_t position) const {
        return out.open(&argument<String>(position), &options().format);
    }

    // Whether no element of a list is NULL.
    bool is_whole(size_t position) const {
        const auto [offset, length] = argument<ListEntry>(position);
        const uint8_t* valid = call->arguments[position].children->valid;
        return !valid || !std::memchr(valid + offset, 0, length);
    }
    size_t length(size_t position) const { return argument<ListEntry>(position).length; }
    const uint64_t* elements(size_t position) const {
        const Vector* child = call->arguments[position].children;
        return static_cast<const uint64_t*>(child->data) + argument<ListEntry>(position).offset;
    }
};

template <int (*compute)(Row)>
int64_t each_row(Call* call) {
    std::memset(call->out->data, 0, call->count * call->out->width);
    call->out->lasting = false;
    for (size_t row = 0; row < call->count; row++) {
        const int status = is_valid(call->out, row) ? compute({call, row}) : FINE;
        if (status == REJECTED) {
            if (const int64_t failed = reject(call, row)) return failed;
        } else if (status) {
            return status < 0 ? -1 : host.raise_for(status);
        }
    }
    return 0;
}

// For a function whose first argument is a bitmap, which is opened but not checked.
template <int (*compute)(Row, const Bitmap&)>
int of_bitmap(Row row) {
    Bitmap bitmap;
    const int status = row.open(bitmap, 0);
    return status ? status : compute(row, bitmap);
}

inline int built(Row row) {
    if (!row.is_whole(0)) return REJECTED;
    Scratch<uint64_t> room(row.call->heap);
    const uint64_t *elements = row.elements(0), limit = row.limit();
    const size_t length = row.length(0);
    uint64_t* values = room.room_for(length);
    if (!values) return -1;
    for (size_t i = 0; i < length; i++) values[i] = elements[i] & limit;
    return row.output().write_unsorted(values, length);
}

inline int cardinality(Row row, const Bitmap& bitmap) {
    return row.result<uint64_t>() = bitmap.count, FINE;
}

inline int least(Row row, const Bitmap& bitmap) {
    uint64_t& out = row.result<uint64_t>() = bitmap.is_wide() ? UINT64_MAX : UINT32_MAX;
    return bitmap.count ? bitmap.least(out) : FINE;
}

inline int greatest(Row row, const Bitmap& bitmap) {
    return bitmap.count ? bitmap.greatest(row.result<uint64_t>()) : FINE;
}

// The options are the least number that can be there, and how far the greatest is above it.
inline int contains(Row row, const Bitmap& bitmap) {
    const uint64_t value = row.number(1);
    const bool can_be = value - row.options().first <= row.options().second;
    return row.result<uint8_t>() = can_be && bitmap.contains(value & bitmap.limit()), FINE;
}

// The first option is the Operation.
inline int combined(Row row, const Bitmap& left) {
    Bitmap right;
    const int status = row.open(right, 1);
    return status ? status : combine(Operation(row.options().first), left, right, row.output());
}

// The first option is the Question.
inline int compared(Row row, const Bitmap& left) {
    Bitmap right;
    uint64_t shared;
    if (const int status = row.open(right, 1)) return status;
    if (const int status = count_shared(left, right, row.call->heap, shared)) return status;
    const uint64_t both = left.count + right.count;
    switch (row.options().first) {
        case AND_COUNT: return row.result<uint64_t>() = shared, FINE;
        case OR_COUNT: return row.result<uint64_t>() = both - shared, FINE;
        case XOR_COUNT: return row.result<uint64_t>() = both - 2 * shared, FINE;
        case ANDNOT_COUNT: return row.result<uint64_t>() = left.count - shared, FINE;
        case HAS_ANY: return row.result<uint8_t>() = shared > 0, FINE;
        default: return row.result<uint8_t>() = shared == right.count, FINE;
    }
}

inline int write_subset(Row row, const Bitmap& bitmap, Subset subset) {
    return bitmap.check() ? subset.write(bitmap, row.output()) : MALFORMED;
}

inline int in_range(Row row, const Bitmap& bitmap) {
    const uint64_t start = row.number(1), end = row.number(2);
    return write_subset(row, bitmap, {start, end - 1, 0, start < end ? UINT64_MAX : 0});
}

inline int from_value(Row row, const Bitmap& bitmap) {
    return write_subset(row, bitmap, {row.number(1), UINT64_MAX, 0, row.number(2)});
}

inline int from_position(Row row, const Bitmap& bitmap) {
    return write_subset(row, bitmap, {0, UINT64_MAX, row.number(1), row.number(2)});
}

inline int transformed(Row row, const Bitmap& bitmap) {
    const size_t pairs = row.length(1);
    if (pairs != row.length(2) || !row.is_whole(1) || !row.is_whole(2)) return REJECTED;
    const uint64_t *from = row.elements(1), *to = row.elements(2);
    for (size_t i = 0; i < pairs; i++)
        if (to[i] > bitmap.limit() && to[i] != from[i]) return REJECTED;
    return transform(bitmap, from, to, pairs, row.output());
}

inline int measured_list(Row row, const Bitmap& bitmap) {
    if (!bitmap.check()) return MALFORMED;
    uint32_t& total = row.call->out->element_count;
    if (bitmap.count > UINT32_MAX - total) return REJECTED;
    return row.result<ListEntry>() = {total, uint32_t(bitmap.count)}, total += bitmap.count, FINE;
}

// In the order of their type: the negative ones are stored last.
template <class T>
void put_values(const Bitmap& bitmap, const Vector* elements, size_t offset) {
    T *first = static_cast<T*>(elements->data) + offset, *next = first;
    bitmap.each_value([&](uint64_t value) { *next++ = T(value); });
    if (elements->physical < UINT8)
        std::rotate(first, std::partition_point(first, next, [](T x) { return x >= 0; }), next);
}

inline int64_t listed_values(Call* call) {
    call->out->element_count = 0;
    if (const int64_t failed = each_row<of_bitmap<measured_list>>(call)) return failed;
    Vector* child = call->out->children;
    child->valid = nullptr, child->constant = false;
    if (!(child->data = take(call->heap, size_t{call->out->element_count} * child->width)))
        return -1;
    const auto put = child->width == 1   ? put_values<int8_t>
                     : child->width == 2 ? put_values<int16_t>
                     : child->width == 4 ? put_values<int32_t>
                                         : put_values<int64_t>;
    for (Row row{call, 0}; row.row < call->count; row.row++) {
        const auto [offset, length] = row.result<ListEntry>();
        Bitmap bitmap;
        if (length && !row.open(bitmap, 0)) put(bitmap, child, offset);
    }
    return 0;
}

constexpr ScalarLoop build_loop = each_row<built>;
constexpr ScalarLoop cardinality_loop = each_row<of_bitmap<cardinality>>;
constexpr ScalarLoop least_loop = each_row<of_bitmap<least>>;
constexpr ScalarLoop greatest_loop = each_row<of_bitmap<greatest>>;
constexpr ScalarLoop contains_loop = each_row<of_bitmap<contains>>;
constexpr ScalarLoop combine_loop = each_row<of_bitmap<combined>>;
constexpr ScalarLoop compare_loop = each_row<of_bitmap<compared>>;
constexpr ScalarLoop in_range_loop = each_row<of_bitmap<in_range>>;
constexpr ScalarLoop from_value_loop = each_row<of_bitmap<from_value>>;
constexpr ScalarLoop from_position_loop = each_row<of_bitmap<from_position>>;
constexpr ScalarLoop transform_loop = each_row<of_bitmap<transformed>>;
constexpr ScalarLoop to_list_loop = listed_values;

}  // namespace olap::bitmaps
