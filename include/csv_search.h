// The search that splitting CSV text spends its time in.
#pragma once

#ifdef __SSE2__
#include <emmintrin.h>
#endif

namespace olap {

// The first of any of four bytes in [at, end), or `end`.
inline const char* find_any(const char* at, const char* end, char a, char b, char c, char d) {
#ifdef __SSE2__
    for (; end - at >= 16; at += 16) {
        const __m128i bytes = _mm_loadu_si128(reinterpret_cast<const __m128i*>(at));
        const auto is = [bytes](char byte) { return _mm_cmpeq_epi8(bytes, _mm_set1_epi8(byte)); };
        if (const int found = _mm_movemask_epi8(is(a) | is(b) | is(c) | is(d))) {
            return at + __builtin_ctz(found);
        }
    }
#endif
    while (at < end && *at != a && *at != b && *at != c && *at != d) ++at;
    return at;
}

}  // namespace olap
