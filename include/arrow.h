// The structs of Arrow's C Data Interface, and the loops that read Arrow's layouts into vectors.
#pragma once

#include <type_traits>

#include "cpu.h"
#include "selection.h"
#include "vector.h"

struct ArrowSchema {
    const char* format;
    const char* name;
    const char* metadata;
    int64_t flags;
    int64_t n_children;
    ArrowSchema** children;
    ArrowSchema* dictionary;
    void (*release)(ArrowSchema*);
    void* private_data;
};

struct ArrowArray {
    int64_t length;
    int64_t null_count;
    int64_t offset;
    int64_t n_buffers;
    int64_t n_children;
    const void** buffers;
    ArrowArray** children;
    ArrowArray* dictionary;
    void (*release)(ArrowArray*);
    void* private_data;
};

struct ArrowArrayStream {
    int (*get_schema)(ArrowArrayStream*, ArrowSchema*);
    int (*get_next)(ArrowArrayStream*, ArrowArray*);
    const char* (*get_last_error)(ArrowArrayStream*);
    void (*release)(ArrowArrayStream*);
    void* private_data;
};

namespace olap {

// Which rows of an array to read: `count` from `start` on, or else `start` + each of `rows`.
struct Rows {
    size_t start;
    const uint32_t* rows;
    size_t count;
};

// Call `visit(i, row)` for the i-th of the rows, in a loop of its own for each of the two cases.
template <class Visit>
inline void for_rows(Rows which, Visit visit) {
    if (which.rows)
        for (size_t i = 0; i < which.count; i++) visit(i, which.start + which.rows[i]);
    else
        for (size_t i = 0; i < which.count; i++) visit(i, which.start + i);
}

// One byte for each bit.
inline void unpack_bits(uint8_t* __restrict out, const uint8_t* bits, Rows which) {
    size_t done = 0;
    if (!which.rows) {
        // The last byte is left to the tail, because two are loaded at a time.
        for (; done + 16 <= which.count; done += 8) {
            const size_t row = which.start + done;
            const uint64_t byte = load<uint16_t>(bits + row / 8) >> row % 8 & 0xff;
            const uint64_t apart = byte * 0x0101010101010101ull & 0x8040201008040201ull;
            store(out + done, (apart + 0x7f7f7f7f7f7f7f7full) >> 7 & 0x0101010101010101ull);
        }
        which.start += done, which.count -= done;
    }
    for_rows(which, [=](size_t i, size_t row) { out[done + i] = bits[row / 8] >> row % 8 & 1; });
}

inline bool narrow_loop(int64_t* __restrict out, const int64_t* __restrict halves, Rows which) {
    uint64_t lost = 0;
    for_rows(which, [&](size_t i, size_t row) {
        out[i] = halves[2 * row];
        lost |= halves[2 * row + 1] + (uint64_t(halves[2 * row]) >> 63);
    });
    return lost;
}

// 128-bit decimals as 64-bit ones. Returns whether any, NULL or not, does not fit.
inline bool narrow_decimals(int64_t* out, const void* data, Rows which) {
    return best<narrow_loop>()(out, static_cast<const int64_t*>(data), which);
}

inline void widen_loop(int64_t* __restrict out, const void* data, Physical physical, Rows which) {
    by_integer(physical, [=](auto type) {
        const auto* __restrict values = static_cast<const decltype(type)*>(data);
        for_rows(which, [=](size_t i, size_t row) { out[i] = int64_t(values[row]); });
    });
}

inline void widen_integers(int64_t* out, const void* data, Physical physical, Rows which) {
    best<widen_loop>()(out, data, physical, which);
}

inline void codes_loop(uint32_t* __restrict out, const void* data, Physical physical, Rows which) {
    by_integer(physical, [=](auto type) {
        const auto* __restrict values = static_cast<const decltype(type)*>(data);
        for_rows(which, [=](size_t i, size_t row) { out[i] = uint32_t(values[row]); });
    });
}

inline void widen_codes(uint32_t* out, const void* data, Physical physical, Rows which) {
    best<codes_loop>()(out, data, physical, which);
}

// Integers held as `base + step * code`, with codes that are narrower than the values.
struct Frame {
    uint64_t base, step;
    size_t code_width;
};

inline void frame_loop(void* out, size_t width, const void* data, Frame frame, Rows which) {
    by_width(width, [=](auto value_type) {
        by_width(frame.code_width, [=](auto code_type) {
            // In terms of both, or clang would check the discarded branch for the outer type.
            using Value = std::conditional_t<bool(sizeof code_type), decltype(value_type), void>;
            if constexpr (sizeof(code_type) < sizeof(Value) && sizeof(Value) <= 8) {
                Value* __restrict values = static_cast<Value*>(out);
                const auto* __restrict codes = static_cast<const decltype(code_type)*>(data);
                const Value base = Value(frame.base), step = Value(frame.step);
                if (step == 1)
                    for_rows(which, [=](size_t i, size_t row) { values[i] = base + codes[row]; });
                else
                    for_rows(which,
                             [=](size_t i, size_t row) { values[i] = base + step * codes[row]; });
            }
        });
    });
}

inline void read_frame(void* out, size_t width, const void* data, Frame frame, Rows which) {
    best<frame_loop>()(out, width, data, frame, which);
}

// For each length up to 13, which bits of a view's prefix and of its second word hold the string.
struct InlineMasks {
    uint64_t of[14][2] = {};
    constexpr InlineMasks() {
        for (int length = 0; length < 14; length++)
            for (int byte = 0; byte < length && byte < 12; byte++)
                of[length][byte >= 4] |= 0xffull << 8 * (byte >= 4 ? byte - 4 : byte);
    }
};
static constexpr InlineMasks INLINE_MASKS;

// Views of the strings between offsets. No branch depends on a length, as those mispredict.
template <class Offset>
inline void view_strings(String* __restrict out, const Offset* offsets, const char* data,
                         size_t data_size, Rows which) {
    for_rows(which, [=](size_t i, size_t row) {
        const uint64_t start = offsets[row], length = offsets[row + 1] - start;
        const char* bytes = data + start;
        if (__builtin_expect(start + INLINE_LENGTH > data_size, 0)) {
            out[i] = make_string(bytes, length);
            return;
        }
        const uint64_t* masks = INLINE_MASKS.of[length < 13 ? length : 13];
        const uint64_t is_long = -uint64_t(length > INLINE_LENGTH);
        const uint64_t tail = load<uint64_t>(bytes + 4) & masks[1];
        store(out + i, length | (load<uint32_t>(bytes) & masks[0]) << 32);
        store(&out[i].pointer, tail ^ ((tail ^ reinterpret_cast<uint64_t>(bytes)) & is_long));
    });
}

}  // namespace olap
