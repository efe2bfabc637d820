// Validate a JSON text in one pass, and list its values in the order in which they begin.
//
// Nothing is converted or copied: a node points into the text, which must be valid UTF-8. Nodes
// refer to each other only by distance, so that any value's nodes can be moved as one block.
#pragma once

#include <charconv>
#include <cmath>
#include <cstdlib>
#include <string_view>

#include "search.h"

namespace olap::json {

constexpr size_t MAX_DEPTH = 1024;

enum Sort : uint8_t {
    JSON_NULL, JSON_FALSE, JSON_TRUE,
    JSON_SIGNED,    // an integer that fits in an int64_t
    JSON_UNSIGNED,  // one that fits only in a uint64_t
    JSON_HUGE,      // one that fits in neither
    JSON_REAL,
    JSON_UNBOUNDED,  // infinite or NaN
    JSON_STRING, JSON_ARRAY, JSON_OBJECT,
};

// An array's elements follow it. An object's members do too, each as a key and then a value.
struct Node {
    const char* at;  // a string's text is without its quotes
    uint32_t size;
    uint32_t extent;  // the nodes of the value, this one included
    uint32_t count;   // elements or members
    Sort sort;
    bool has_escapes;
};

inline size_t most_nodes(size_t size) { return size / 2 + MAX_DEPTH + 2; }

// The code that the four digits of a \u spell, or -1.
inline int32_t escaped_code(const char* at, const char* end) {
    uint16_t code = 0;
    return end - at >= 4 && std::from_chars(at, at + 4, code, 16).ptr == at + 4 ? code : -1;
}

// Moves past the escape that begins after a backslash, and gives its character, or -1.
inline int32_t take_escape(const char** place, const char* end) {
    if (*place == end) return -1;
    const char letter = *(*place)++;
    if (letter != 'u') {
        const size_t index = std::string_view("\"\\/bfnrt").find(letter);
        return index == std::string_view::npos ? -1 : "\"\\/\b\f\n\r\t"[index];
    }
    const int32_t code = escaped_code(*place, end);
    if (code < 0 || code >> 10 == 0xDC00 >> 10) return -1;
    const char* at = *place += 4;
    if (code >> 10 != 0xD800 >> 10) return code;
    const bool is_paired = end - at >= 2 && at[0] == '\\' && at[1] == 'u';
    const int32_t low = is_paired ? escaped_code(at + 2, end) : -1;
    if (low >> 10 != 0xDC00 >> 10) return -1;
    *place += 6;
    return 0x10000 + ((code & 0x3FF) << 10 | (low & 0x3FF));
}

// The first quote, backslash or control character, or else the end.
inline const char* plain_end(const char* at, const char* end) {
#if defined(__x86_64__)
    for (; end - at >= 16; at += 16) {
        const __m128i bytes = _mm_loadu_si128(reinterpret_cast<const __m128i*>(at));
        const __m128i special = _mm_cmpeq_epi8(bytes, _mm_set1_epi8('"')) |
                                _mm_cmpeq_epi8(bytes, _mm_set1_epi8('\\')) |
                                _mm_cmpeq_epi8(bytes, _mm_min_epu8(bytes, _mm_set1_epi8(0x1F)));
        if (const uint32_t places = _mm_movemask_epi8(special)) return at + __builtin_ctz(places);
    }
#endif
    while (at < end && *at != '"' && *at != '\\' && uint8_t(*at) >= 0x20) at++;
    return at;
}

// Reads the number at the front, and returns its end: `at` itself if there is none.
inline const char* read_real(const char* at, const char* end, double* value) {
    *value = 0;
    const auto [stop, error] = std::from_chars(at, end, *value);
    if (error == std::errc::result_out_of_range) {
        const std::string_view text(at, stop - at);
        const size_t exponent = text.find_first_of("eE");
        const bool is_tiny =
            exponent == text.npos ? text[*at == '-'] == '0' : text[exponent + 1] == '-';
        *value = std::copysign(is_tiny ? 0.0 : HUGE_VAL, *at == '-' ? -1.0 : 1.0);
    }
    return stop;
}

// The shortest digits of a finite number, with an exponent only below 1e-6 and from 1e21 on.
// Needs room for 32 bytes, and returns the end.
inline char* write_real(char* to, double value) {
    char text[32];
    if (std::signbit(value)) *to++ = '-';
    char* end = std::to_chars(text, text + 31, std::fabs(value), std::chars_format::scientific).ptr;
    *end = 0;
    const char* mark = std::strchr(text, 'e');
    const int exponent = std::atoi(mark + 1);
    if (exponent < -6 || exponent > 20) {
        std::memcpy(to, text, mark + 1 - text);
        to += mark + 1 - text;
        return std::to_chars(to, to + 5, exponent).ptr;
    }
    text[1] = text[0];
    const int count = mark - text > 1 ? mark - text - 1 : 1;
    for (int place = exponent < 0 ? exponent : 0; place < count || place <= exponent; place++) {
        if (place == exponent + 1) *to++ = '.';
        *to++ = place >= 0 && place < count ? text[1 + place] : '0';
    }
    return to;
}

enum Verdict { WELL_FORMED, MALFORMED, TOO_DEEP };

class Scanner {
    const char *at, *const end;
    const bool is_lax;
    Node* next;

    char peek() const { return at < end ? *at : 0; }
    bool take(char wanted) { return peek() == wanted && ++at; }

    void skip_spaces() {
        while (at < end && *at <= ' ' && (*at == ' ' || *at == '\n' || *at == '\t' || *at == '\r'))
            at++;
    }

    // `fold` is 0x20 to take either case.
    bool take_word(std::string_view word, char fold = 0) {
        if (size_t(end - at) < word.size()) return false;
        for (size_t i = 0; i < word.size(); i++)
            if ((at[i] | fold) != word[i]) return false;
        return at += word.size();
    }

    size_t take_digits() {
        const char* start = at;
        while (at < end && uint8_t(*at - '0') < 10) at++;
        return at - start;
    }

    bool add(const char* start, Sort sort, bool has_escapes = false) {
        *next++ = {start, uint32_t(at - start), 1, 0, sort, has_escapes};
        return true;
    }

    bool take_string() {
        if (!take('"')) return false;
        const char* start = at;
        for (bool has_escapes = false;; has_escapes = true) {
            at = plain_end(at, end);
            if (peek() == '"') return add(start, JSON_STRING, has_escapes) && ++at;
            if (!take('\\') || take_escape(&at, end) < 0) return false;
        }
    }

    bool take_number() {
        const char* start = at;
        take('-');
        const size_t digits = take('0') ? 1 : take_digits();
        if (!digits) {
            const bool is_named =
                take_word("infinity", 0x20) || take_word("inf", 0x20) || take_word("nan", 0x20);
            return is_lax && is_named && add(start, JSON_UNBOUNDED);
        }
        const char* whole_end = at;
        if (take('.') && !take_digits()) return false;
        const bool has_exponent = take('e') || take('E');
        if (has_exponent && !(take('+') || take('-'), take_digits())) return false;
        if (at == whole_end) {
            int64_t signed_value;
            uint64_t unsigned_value;
            if (digits < 19 || std::from_chars(start, at, signed_value).ec == std::errc())
                return add(start, JSON_SIGNED);
            const bool fits = std::from_chars(start, at, unsigned_value).ec == std::errc();
            return add(start, fits ? JSON_UNSIGNED : JSON_HUGE);
        }
        double value = 0;
        if (has_exponent || digits > 300) read_real(start, at, &value);
        return std::isfinite(value) ? add(start, JSON_REAL) : is_lax && add(start, JSON_UNBOUNDED);
    }

    bool take_scalar() {
        const char* start = at;
        if (peek() == '"') return take_string();
        if (peek() > '9') {
            if (take_word("true")) return add(start, JSON_TRUE);
            if (take_word("false")) return add(start, JSON_FALSE);
            if (take_word("null")) return add(start, JSON_NULL);
        }
        return take_number();
    }

  public:
    Scanner(const char* text, const char* end, bool is_lax, Node* nodes)
        : at(text), end(end), is_lax(is_lax), next(nodes) {}

    // After the value and its spaces, or where the text went wrong.
    const char* place() const { return at; }

    Verdict take_value() {
        Node* open[MAX_DEPTH];
        size_t depth = 0;
        for (;;) {
            skip_spaces();
            if (depth && open[depth - 1]->sort == JSON_OBJECT) {
                if (!take_string() || (skip_spaces(), !take(':'))) return MALFORMED;
                skip_spaces();
            }
            if (depth) open[depth - 1]->count++;
            if (const char first = peek(); first == '[' || first == '{') {
                if (depth == MAX_DEPTH) return TOO_DEEP;
                open[depth++] = next;
                add(at, first == '[' ? JSON_ARRAY : JSON_OBJECT);
                at++, skip_spaces();
                if (peek() != first + 2) continue;  // in ASCII, its closing bracket
            } else if (!take_scalar()) {
                return MALFORMED;
            }
            for (;; depth--) {
                skip_spaces();
                if (!depth) return WELL_FORMED;
                Node* parent = open[depth - 1];
                const char closing = *parent->at + 2;
                if (take(',') && !(is_lax && (skip_spaces(), peek() == closing))) break;
                if (!take(closing)) return MALFORMED;
                parent->size = at - parent->at, parent->extent = next - parent;
            }
        }
    }
};

// `nodes` has room for `most_nodes`. A lax text may have trailing commas, NaN and infinities.
inline Verdict scan(const char* text, const char* end, bool is_lax, Node* nodes) {
    Scanner scanner(text, end, is_lax, nodes);
    const Verdict verdict = scanner.take_value();
    return verdict == WELL_FORMED && scanner.place() != end ? MALFORMED : verdict;
}

}  // namespace olap::json
