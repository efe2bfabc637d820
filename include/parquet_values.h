// Parquet's plain values as the engine's. These loops too may read the padding after their input.
#pragma once

#include <limits>

#include "arrow.h"
#include "parquet_encodings.h"

namespace olap::parquet {

enum Storage { TRUTHS, LITTLE_ENDIAN_NUMBERS, BIG_ENDIAN_NUMBERS, JULIAN_TIMES, BYTE_STRINGS };

struct Conversion {
    Storage storage;
    size_t stored_width;  // 0 for truths and strings
    Physical physical;
    size_t width;
    int64_t factor;       // from the file's unit of time to the type's, which is 64 bits wide
};

// out[i] = value(i), which returns a type wide enough to show whether it fits.
template <class T, class Value>
bool narrow_each(void* out, size_t count, Value value) {
    T* __restrict to = static_cast<T*>(out);
    unsigned is_lost = 0;
    for (size_t i = 0; i < count; i++) {
        const auto wide = value(i);
        to[i] = T(wide);
        is_lost |= decltype(wide)(T(wide)) != wide;
    }
    return !is_lost;
}

inline bool convert_loop(void* out, const uint8_t* in, size_t count, Conversion how) {
    const size_t width = how.stored_width;
    const auto big_endian = [=](size_t at) { return __builtin_bswap64(load<uint64_t>(in + at)); };
    if (how.storage == JULIAN_TIMES)
        return narrow_each<int64_t>(out, count, [=](size_t i) {
            constexpr int64_t UNIX_DAY = 2440588, DAY = 86400000000;
            return (load<int32_t>(in + 12 * i + 8) - UNIX_DAY) * int128(DAY)
                + load<int64_t>(in + 12 * i) / 1000;
        });
    if (how.storage == BIG_ENDIAN_NUMBERS) {
        if (width <= 8 && how.width == 8)
            return narrow_each<int64_t>(out, count, [=](size_t i) {
                return int64_t(big_endian(width * i)) >> (64 - 8 * width);
            });
        const auto wide = [=](size_t i) {
            const uint128 both = uint128(big_endian(width * i)) << 64 | big_endian(width * i + 8);
            return int128(both) >> (128 - 8 * width);
        };
        if (how.width == 8) return narrow_each<int64_t>(out, count, wide);
        return narrow_each<__int128>(out, count, wide);
    }
    if (how.factor != 1)
        return narrow_each<int64_t>(out, count, [=](size_t i) {
            const int64_t ticks = width == 4 ? load<int32_t>(in + 4 * i) : load<int64_t>(in + 8 * i);
            return int128(ticks) * how.factor;
        });
    if (width == how.width) return std::memcpy(out, in, count * width), true;
    return by_integer(how.physical, [=](auto type) {
        return narrow_each<decltype(type)>(out, count,
                                           [=](size_t i) { return load<int32_t>(in + 4 * i); });
    });
}

// Returns whether all `count` numbers fit.
inline bool convert(void* out, const uint8_t* in, size_t count, Conversion how) {
    return best<convert_loop>()(out, in, count, how);
}

// Views of strings that each follow their length, or with no `out` a skip over them. The lengths
// are overwritten with zeros, so that the text of all can be checked in one pass.
inline bool view_plain_strings(String* __restrict out, Bytes* in, size_t count) {
    uint8_t* at = in->at;
    const uint8_t* const end = in->end;
    for (size_t i = 0; i < count; i++) {
        const uint64_t length = load<uint32_t>(at);
        if (length + 4 > size_t(end - at)) return false;
        if (out) {
            const uint64_t* masks = INLINE_MASKS.of[length < 13 ? length : 13];
            const uint64_t is_long = -uint64_t(length > INLINE_LENGTH);
            const uint64_t tail = load<uint64_t>(at + 8) & masks[1];
            store(out + i, length | (load<uint32_t>(at + 4) & masks[0]) << 32);
            store(&out[i].pointer, tail ^ ((tail ^ reinterpret_cast<uint64_t>(at + 4)) & is_long));
            store(at, uint32_t{0});
        }
        at += 4 + length;
    }
    return in->at = at, true;
}

// Each byte is judged by the three before it, with no branch, so that the loop is vectorised.
inline bool text_loop(const uint8_t* start, const uint8_t* end) {
    constexpr size_t BLOCK = 512;
    uint8_t is_wrong = 0;
    for (const uint8_t* at = start + 3; at < end; at += BLOCK) {
        const ptrdiff_t size = std::min<size_t>(BLOCK, end - at);
        uint8_t bits = at[-3] | at[-2] | at[-1];
        for (ptrdiff_t i = 0; i < size; i++) bits |= at[i];
        if (bits < 0x80) continue;
        for (ptrdiff_t i = 0; i < size; i++) {
            const uint8_t byte = at[i], last = at[i - 1];
            const uint8_t must_go_on = (last >= 0xc0) | (at[i - 2] >= 0xe0) | (at[i - 3] >= 0xf0);
            is_wrong |= (must_go_on ^ (int8_t(byte) < -0x40)) | ((byte & 0xfe) == 0xc0)
                | (byte > 0xf4)
                | ((last == 0xe0) & (byte < 0xa0)) | ((last == 0xed) & (byte >= 0xa0))
                | ((last == 0xf0) & (byte < 0x90)) | ((last == 0xf4) & (byte >= 0x90));
        }
    }
    return !is_wrong && end[-1] < 0xc0 && end[-2] < 0xe0 && end[-3] < 0xf0;
}

// Whether the strings that `view_plain_strings` went over are all UTF-8.
inline bool are_text(const uint8_t* start, const uint8_t* end) {
    return start == end || best<text_loop>()(start, end);
}

// Move the first `present` values to the rows that are valid, and put zeros in the others.
inline void spread_over_nulls(void* values, size_t width, const uint8_t* valid, size_t count,
                              size_t present) {
    if (present == count) return;
    by_width(width, [=](auto type) mutable {
        constexpr size_t words = sizeof(type) == 16 ? 2 : 1;
        using Word = std::conditional_t<words == 2, uint64_t, decltype(type)>;
        Word* rows = static_cast<Word*>(values);
        for (size_t row = count; row--;) {
            const Word kept = Word(0) - Word(valid[row]);
            present -= valid[row];
            for (size_t w = 0; w < words; w++)
                rows[row * words + w] = rows[present * words + w] & kept;
        }
    });
}

}  // namespace olap::parquet
