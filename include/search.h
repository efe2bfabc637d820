// Find bytes in strings, and with that match a LIKE pattern that has no `_`.
//
// A search tests two bytes of the needle at a register's worth of places at once, and compares the
// rest only where both agree. Its last load overlaps the one before, so none passes the text's end.
#pragma once

#include "cpu.h"
#include "scalar.h"

#if defined(__x86_64__)
#include <immintrin.h>
#endif

namespace olap::search {

// Lanes: `where` has a bit for each of `width` bytes that equals `wanted`.
struct OneLane {
    static constexpr size_t width = 1;
    static uint32_t where(const char* at, char wanted) { return *at == wanted; }
};

#if defined(__x86_64__)
struct HalfSse2Lanes {
    using Narrower = OneLane;
    static constexpr size_t width = 8;
    static uint32_t where(const char* at, char wanted) {
        const __m128i bytes = _mm_cvtsi64_si128(load<int64_t>(at));
        return _mm_movemask_epi8(_mm_cmpeq_epi8(bytes, _mm_set1_epi8(wanted))) & 0xFF;
    }
};
struct BaselineLanes {
    using Narrower = HalfSse2Lanes;
    static constexpr size_t width = 16;
    static uint32_t where(const char* at, char wanted) {
        const __m128i bytes = _mm_loadu_si128(reinterpret_cast<const __m128i*>(at));
        return _mm_movemask_epi8(_mm_cmpeq_epi8(bytes, _mm_set1_epi8(wanted)));
    }
};
struct Avx2Lanes {
    using Narrower = BaselineLanes;
    static constexpr size_t width = 32;
    OLAP_TARGET_AVX2 static uint32_t where(const char* at, char wanted) {
        const __m256i bytes = _mm256_loadu_si256(reinterpret_cast<const __m256i*>(at));
        return _mm256_movemask_epi8(_mm256_cmpeq_epi8(bytes, _mm256_set1_epi8(wanted)));
    }
};
#else
using BaselineLanes = OneLane;
using Avx2Lanes = OneLane;
#endif

// Some bytes, not none, and the positions of the two that are tested first.
struct Needle {
    const char* bytes;
    size_t length, first, second;
};

// The first place in [text, end) where the needle lies, or null.
template <class Lanes>
const char* find(const char* text, const char* end, const Needle& needle) {
    constexpr size_t width = Lanes::width;
    if (size_t(end - text) < needle.length + width - 1) {
        if constexpr (width > 1) return find<typename Lanes::Narrower>(text, end, needle);
        return nullptr;
    }
    const size_t first = needle.first, second = needle.second;
    const char first_byte = needle.bytes[first], second_byte = needle.bytes[second];
    const char* last = end - needle.length - (width - 1);
    for (const char* at = text;; at = size_t(last - at) > width ? at + width : last) {
        uint32_t places = Lanes::where(at + first, first_byte);
        places &= Lanes::where(at + second, second_byte);
        for (; __builtin_expect(places, 0); places &= places - 1) {
            const char* place = at + __builtin_ctz(places);
            if (std::memcmp(place, needle.bytes, needle.length) == 0) return place;
        }
        if (at == last) return nullptr;
    }
}

// For a needle that changes from row to row, and may be empty.
inline const char* find_bytes(const char* text, const char* end, const char* bytes, size_t length) {
    return length ? find<BaselineLanes>(text, end, {bytes, length, 0, length - 1}) : text;
}

// `prefix%needle%needle%suffix`. As parameters: the sizes of the prefix and of the suffix, and the
// number of needles; for each needle its offset, length, first and second; then all of the bytes.
struct Pattern {
    size_t prefix, suffix, count;
    const uint64_t* fields;
    const char* bytes;

    explicit Pattern(const void* parameters) {
        fields = static_cast<const uint64_t*>(parameters) + 3;
        prefix = fields[-3], suffix = fields[-2], count = fields[-1];
        bytes = reinterpret_cast<const char*>(fields + 4 * count);
    }

    Needle needle(size_t index) const {
        const uint64_t* field = fields + 4 * index;
        return {bytes + field[0], field[1], field[2], field[3]};
    }

    bool fits_ends(const String* string) const {
        const char* text = string_bytes(string);
        const size_t length = string->length;
        return length >= prefix + suffix &&
               (!prefix || std::memcmp(text, bytes, prefix) == 0) &&
               (!suffix || std::memcmp(text + length - suffix, bytes + prefix, suffix) == 0);
    }

    // Whether the needles from `index` on lie in order in [text, end).
    template <class Lanes>
    bool fits_needles(size_t index, const char* text, const char* end) const {
        for (; index < count; index++) {
            const Needle wanted = needle(index);
            if (!(text = find<Lanes>(text, end, wanted))) return false;
            text += wanted.length;
        }
        return true;
    }

    template <class Lanes>
    bool fits(const String* string) const {
        const char* text = string_bytes(string);
        return fits_ends(string) &&
               fits_needles<Lanes>(0, text + prefix, text + string->length - suffix);
    }
};

// For a pattern with no needles. The view's own four bytes rule most rows out.
inline int64_t has_ends(Call* call) {
    const Pattern pattern(call->parameters);
    const String* strings = static_cast<const String*>(call->arguments[0].data);
    uint8_t* out = static_cast<uint8_t*>(call->out->data);
    const size_t known = pattern.prefix < 4 ? pattern.prefix : 4;
    uint32_t head = 0, mask = 0;
    std::memcpy(&head, pattern.bytes, known);
    std::memset(&mask, 0xFF, known);
    for (size_t row = 0, count = call->count; row < count; row++) {
        const bool plausible = (load<uint32_t>(strings[row].prefix) & mask) == head;
        out[row] = plausible && pattern.fits_ends(&strings[row]);
    }
    return 0;
}

// Strings from a scan lie end to end in memory. One search for the first needle over such a run
// saves a mispredicted loop exit for each string, and only a row with a hit is looked at alone.
template <class Lanes>
int64_t has_segments(Call* call) {
    const Pattern pattern(call->parameters);
    const Needle needle = pattern.needle(0);
    const String* strings = static_cast<const String*>(call->arguments[0].data);
    const size_t count = call->count;
    uint8_t* out = static_cast<uint8_t*>(std::memset(call->out->data, 0, count));
    for (size_t row = 0, next; row < count; row = next) {
        next = row + 1;
        if (strings[row].length <= INLINE_LENGTH) {
            out[row] = pattern.fits<Lanes>(&strings[row]);
            continue;
        }
        const char *text = strings[row].pointer, *end = text + strings[row].length;
        for (; next < count; end += strings[next++].length) {
            const String& string = strings[next];
            if (string.length > INLINE_LENGTH ? string.pointer != end : string.length != 0) break;
        }
        for (const char* hit; (hit = find<Lanes>(text, end, needle)); row++) {
            while ((text += strings[row].length) <= hit) row++;
            // Now `text` is the end of the row in which the hit begins.
            const char* rest = hit + needle.length;
            out[row] = pattern.prefix + pattern.suffix
                           ? pattern.fits<Lanes>(&strings[row])
                           : rest <= text && pattern.fits_needles<Lanes>(1, rest, text);
        }
    }
    return 0;
}

inline ScalarLoop best_has_segments() {
    return use_avx2 ? Builds<has_segments<Avx2Lanes>>::avx2
                    : Builds<has_segments<BaselineLanes>>::baseline;
}

}  // namespace olap::search
