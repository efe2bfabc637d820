// The records of a JSON file: where a block of them may end, and what their values are like.
//
// Any bytes are safe here. A block is shorter than 2 GiB.
#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

#include "json.h"

namespace olap::json {

// The enums are those of `olap/formats/json_blocks.py` and `json_types.py`.
enum Framing { LINES, LAX_LINES, VALUES, ELEMENTS, LAST_ELEMENTS };
enum Problem { NO_PROBLEM, BAD_SYNTAX, DEEP_NESTING, OPEN_ARRAY, MISFIT, NEW_KEY, REPEATED_KEY };

enum Trait : uint32_t {
    TRUTH = 1 << 0,
    SHORT_INTEGER = 1 << 1,  // a double holds it
    LONG_INTEGER = 1 << 2,
    HUGE_INTEGER = 1 << 3,  // up to 38 digits
    FRACTION = 1 << 4,
    PRECISE_NUMBER = 1 << 5,  // a double would lose digits of it
    NOT_FINITE = 1 << 6,
    TEXT = 1 << 7,  // any string but the following
    DATE = 1 << 8,
    TIME = 1 << 9,
    TIMESTAMP = 1 << 10,
    NANO_TIMESTAMP = 1 << 11,
    INSTANT = 1 << 12,
    NANO_INSTANT = 1 << 13,
    UUID = 1 << 14,
    PLAIN_DAY = 1 << 15,      // a date that reads in one way: 2025/03/14 or 14 Mar 2025
    DAY_FIRST = 1 << 16,      // 14.03.2025
    MONTH_FIRST = 1 << 17,    // 3/14/2025
    EITHER_FIRST = 1 << 18,  // 01/02/2025
    ARRAY = 1 << 19,
    OBJECT = 1 << 20,
};

// Thrown at the first thing that is wrong with a block.
struct Fault {
    Problem problem;
    const char *start, *end;
    size_t column;
};

inline std::string_view text_of(const Node* node) { return {node->at, node->size}; }
inline bool is_digit(char byte) { return uint8_t(byte - '0') < 10; }
inline bool is_space(char byte) {
    return byte == ' ' || byte == '\n' || byte == '\t' || byte == '\r';
}

inline const char* after_spaces(const char* at, const char* end) {
    while (at < end && is_space(*at)) at++;
    return at;
}

// The size of the whole records at the front, each of which ends in `separator`.
inline size_t whole_records(const char* text, const char* end, char separator) {
    size_t whole = 0;
    int64_t depth = 0;
    for (const char* at = text; at < end && depth >= 0;) {
        const char byte = *at++;
        if (byte == '"') {
            while ((at = plain_end(at, end)) < end && *at++ != '"')
                if (at[-1] == '\\' && at < end) at++;
            continue;
        }
        const bool closes = (byte | 0x20) == '}';
        depth += ((byte | 0x20) == '{') - closes;
        if (!depth && (byte == separator || (closes && separator == '\n'))) whole = at - text;
    }
    return whole;
}

// Calls `visit` with the first node of each record. In LAX_LINES, a malformed line is a null.
template <class Visit>
void each_record(const char* at, const char* end, Framing framing, Visit visit) {
    // Not initialised, so only as much is touched as the largest record needs.
    const std::unique_ptr<Node[]> nodes(new Node[most_nodes(end - at)]);
    while ((at = after_spaces(at, end)) < end) {
        if (framing == LAST_ELEMENTS && *at == ']') {
            at = after_spaces(at + 1, end);
            if (at < end) throw Fault{BAD_SYNTAX, at, at, 0};
            return;
        }
        const char* limit = framing <= LAX_LINES ? std::find(at, end, '\n') : end;
        Scanner scanner(at, limit, true, nodes.get());
        const Verdict verdict = scanner.take_value();
        const char* next = scanner.place();
        bool is_whole = verdict == WELL_FORMED;
        if (is_whole && next < limit) {
            if (framing <= LAX_LINES) is_whole = false;
            else if (framing == VALUES)  // 012 is not two numbers
                is_whole = nodes[0].sort >= JSON_STRING || is_space(next[-1]);
            else if (*next == ',') next++;
            else is_whole = *next == ']';
        }
        if (!is_whole) {
            if (framing != LAX_LINES)
                throw Fault{verdict == TOO_DEEP ? DEEP_NESTING : BAD_SYNTAX, at, next, 0};
            nodes[0] = {at, 0, 1, 0, JSON_NULL, false};
            next = limit;
        }
        visit(nodes.get());
        at = next;
    }
    if (framing == LAST_ELEMENTS) throw Fault{OPEN_ARRAY, end, end, 0};
}

inline void append_character(std::string& out, uint32_t code) {
    const int more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    out += char(more ? 0xFF80 >> more | code >> 6 * more : code);
    for (int left = more; left--;) out += char(0x80 | (code >> 6 * left & 0x3F));
}

// What a string says. It may lie in `scratch`.
inline std::string_view content_of(const Node* node, std::string& scratch) {
    if (!node->has_escapes) return text_of(node);
    scratch.clear();
    for (const char *at = node->at, *end = at + node->size;;) {
        const char* backslash = plain_end(at, end);
        scratch.append(at, backslash);
        if (backslash == end) return scratch;
        at = backslash + 1;
        append_character(scratch, take_escape(&at, end));
    }
}

// Of a numeral, without its outer zeros: 0.0120 has -1 whole digits and 3 decimals.
struct Digits {
    int64_t whole = 0, decimals = 0;
    const char* first = nullptr;
    bool has_exponent = false;

    explicit Digits(std::string_view numeral) {
        const char *at = numeral.data(), *end = at + numeral.size();
        const char *last = nullptr, *point = nullptr;
        for (; at < end && (*at | 0x20) != 'e'; at++) {
            if (*at == '.') point = at;
            if (*at < '1' || *at > '9') continue;
            last = at;
            if (!first) first = at;
        }
        if (!first) return;
        if (!point) point = at;
        int64_t exponent = 0;
        has_exponent = at + 1 < end;
        for (const char* digit = at; digit < end && exponent < 1 << 30; digit++)
            if (is_digit(*digit)) exponent = 10 * exponent + (*digit - '0');
        if (has_exponent && at[1] == '-') exponent = -exponent;
        whole = point - first + (first > point) + exponent;
        decimals = last - point + (last < point) - exponent;
    }

    int64_t significant() const { return whole + decimals; }
};

// Whether a numeral is what some program would print for a double.
inline bool suits_double(std::string_view numeral) {
    const Digits digits(numeral);
    const int64_t count = digits.significant();
    const bool is_usual = count <= 17 && (digits.has_exponent || digits.whole <= 15);
    if (std::abs(digits.whole) < 300 && (count <= 15 || is_usual)) return true;
    char printed[800];
    double value;
    read_real(numeral.data(), numeral.data() + numeral.size(), &value);
    if (count > 780 || value == 0 || !std::isfinite(value)) return false;
    std::to_chars(printed, printed + 800, std::fabs(value), std::chars_format::scientific,
                  count - 1);
    const char *given = digits.first, *own = printed;
    for (int64_t place = 0; place < count; place++) {
        given += *given == '.', own += *own == '.';
        if (*given++ != *own++) return false;
    }
    return true;
}

// Moves past text of a form such as "00:00", in which 0 is any digit and f any of hexadecimal.
inline bool take_form(std::string_view& text, std::string_view form) {
    if (text.size() < form.size()) return false;
    for (size_t i = 0; i < form.size(); i++) {
        const bool is_letter = form[i] == 'f' && text[i] >= 'a' && text[i] <= 'f';
        const bool is_open = form[i] == '0' || form[i] == 'f';
        if (is_open ? !is_digit(text[i]) && !is_letter : text[i] != form[i]) return false;
    }
    text.remove_prefix(form.size());
    return true;
}

inline int two_digits(const char* at) { return 10 * (at[0] - '0') + (at[1] - '0'); }

// The number of up to `most` digits at the front, or 0.
inline int take_count(std::string_view& text, int most) {
    int count = 0;
    for (; most-- && !text.empty() && is_digit(text[0]); text.remove_prefix(1))
        count = 10 * count + (text[0] - '0');
    return count;
}

inline bool is_date(int year, int month, int day) {
    const bool is_leap = year % 4 == 0 && (year % 100 || year % 400 == 0);
    const int days = month == 2 ? 28 + is_leap : 30 + (month + month / 8) % 2;
    return year && month >= 1 && month <= 12 && day >= 1 && day <= days;
}

inline bool take_date(std::string_view& text) {
    const char* at = text.data();
    if (!take_form(text, "0000-00-00")) return false;
    const int year = 100 * two_digits(at) + two_digits(at + 2);
    return is_date(year, two_digits(at + 5), two_digits(at + 8));
}

// Of three parts with the same mark between them, the first or last a year of four digits.
inline Trait spelled_date_trait(std::string_view text) {
    constexpr std::string_view MONTHS = "JanFebMarAprMayJunJulAugSepOctNovDec";
    const size_t size = text.size();
    const int first = take_count(text, 4);
    const size_t first_digits = size - text.size();
    if (!first || first_digits == 3 || text.size() < 4) return TEXT;
    const std::string_view mark = text.substr(0, 1);
    const size_t named = MONTHS.find(text.substr(1, 3));
    const bool has_name = named != MONTHS.npos && named % 3 == 0;
    if (std::string_view(has_name ? " -" : "/.-").find(mark) == mark.npos) return TEXT;
    text.remove_prefix(has_name ? 4 : 1);
    const int second = has_name ? named / 3 + 1 : take_count(text, 2);
    if (!take_form(text, mark) || (first_digits < 4 && text.size() != 4)) return TEXT;
    const int third = take_count(text, first_digits < 4 ? 4 : 2);
    if (!text.empty()) return TEXT;
    // With dots, a year first is rather the number of a version.
    if (first_digits == 4) return mark == "/" && is_date(first, second, third) ? PLAIN_DAY : TEXT;
    const bool by_day = third >= 1000 && is_date(third, second, first);
    const bool by_month = third >= 1000 && is_date(third, first, second);
    if (has_name) return by_day ? PLAIN_DAY : TEXT;
    return by_day && by_month ? EITHER_FIRST : by_day ? DAY_FIRST : by_month ? MONTH_FIRST : TEXT;
}

// The digits that the fraction of its second needs, or -1 if there is no time.
inline int64_t take_time(std::string_view& text) {
    const char* at = text.data();
    if (!take_form(text, "00:00:00")) return -1;
    if (two_digits(at) > 23 || at[3] > '5' || at[6] > '5') return -1;
    if (!take_form(text, ".0")) return 0;
    while (take_form(text, "0")) {}
    return std::max<int64_t>(0, Digits({at + 8, size_t(text.data() - at - 8)}).decimals);
}

inline bool is_zone(std::string_view text) {
    if (text == "Z") return true;
    const char* at = text.data();
    if (!(take_form(text, "+00") || take_form(text, "-00"))) return false;
    if (two_digits(at + 1) > 15) return false;
    const bool has_minutes = take_form(text, ":00") || take_form(text, "00");
    return text.empty() && !(has_minutes && text.data()[-2] > '5');
}

inline Trait string_trait(std::string_view text) {
    if (auto rest = text; take_form(rest, "ffffffff-ffff-ffff-ffff-ffffffffffff"))
        return rest.empty() ? UUID : TEXT;
    if (auto rest = text; uint64_t(take_time(rest)) <= 6) return rest.empty() ? TIME : TEXT;
    if (const auto whole = text; !take_date(text)) return spelled_date_trait(whole);
    if (text.empty()) return DATE;
    if (!take_form(text, "T") && !take_form(text, " ")) return TEXT;
    const uint64_t decimals = take_time(text);
    if (decimals > 9) return TEXT;
    if (text.empty()) return decimals > 6 ? NANO_TIMESTAMP : TIMESTAMP;
    return !is_zone(text) ? TEXT : decimals > 6 ? NANO_INSTANT : INSTANT;
}

inline int64_t integer_of(const Node* node) {
    int64_t value = 0;
    std::from_chars(node->at, node->at + node->size, value);
    return value;
}

// 0 for a null.
inline uint32_t trait_of(const Node* node, std::string& scratch) {
    constexpr int64_t EXACT = int64_t(1) << 53;
    switch (node->sort) {
        case JSON_NULL: return 0;
        case JSON_FALSE:
        case JSON_TRUE: return TRUTH;
        case JSON_SIGNED: {
            const int64_t value = node->size < 16 ? 0 : integer_of(node);
            return -EXACT <= value && value <= EXACT ? SHORT_INTEGER : LONG_INTEGER;
        }
        case JSON_UNSIGNED:
        case JSON_HUGE:
            return node->size - (*node->at == '-') <= 38 ? HUGE_INTEGER : PRECISE_NUMBER;
        case JSON_REAL: return suits_double(text_of(node)) ? FRACTION : PRECISE_NUMBER;
        case JSON_UNBOUNDED:
            return is_digit(node->at[node->size - 1]) ? PRECISE_NUMBER : NOT_FINITE;
        case JSON_STRING: return string_trait(content_of(node, scratch));
        case JSON_ARRAY: return ARRAY;
        default: return OBJECT;
    }
}

// The keys of some objects, which mostly come in the same order.
struct Keys {
    std::vector<std::string> names;
    std::unordered_map<std::string, size_t> places;

    // The number of names, if it is none of them.
    size_t find(std::string_view name, size_t expected) const {
        if (expected < names.size() && names[expected] == name) return expected;
        const auto found = places.find(std::string(name));
        return found == places.end() ? names.size() : found->second;
    }

    void add(std::string_view name) {
        places.emplace(name, names.size());
        names.emplace_back(name);
    }
};

// What has been seen at one place of the records.
struct Survey {
    uint32_t traits = 0;
    uint64_t values = 0, objects = 0;
    int64_t whole = 0, decimals = 0;  // the most digits of any number
    std::string example;              // a short string that is not empty
    std::unique_ptr<Survey> element;
    Keys keys;
    std::vector<Survey> members;

    void add(const Node* node, size_t depth, std::string& scratch) {
        values++;
        traits |= node->sort == JSON_STRING && traits & TEXT ? TEXT : trait_of(node, scratch);
        if (node->sort >= JSON_SIGNED && node->sort <= JSON_UNBOUNDED) {
            const Digits digits(text_of(node));
            whole = std::max(whole, digits.whole), decimals = std::max(decimals, digits.decimals);
        } else if (node->sort == JSON_STRING) {
            if (example.empty() && node->size < 100) example = content_of(node, scratch);
        } else if (depth && node->sort == JSON_ARRAY) {
            if (!element) element = std::make_unique<Survey>();
            for (const Node* child = node + 1; child < node + node->extent; child += child->extent)
                element->add(child, depth - 1, scratch);
        } else if (depth && node->sort == JSON_OBJECT) {
            objects++;
            size_t place = -1;
            for (const Node* key = node + 1; key < node + node->extent; key += 1 + key[1].extent) {
                const std::string_view name = content_of(key, scratch);
                place = keys.find(name, place + 1);
                if (place == members.size()) keys.add(name), members.emplace_back();
                members[place].add(key + 1, depth - 1, scratch);
            }
        }
    }

    Fault add_records(const char* at, const char* end, Framing framing, size_t depth) {
        std::string scratch;
        try {
            each_record(at, end, framing, [&](const Node* node) { add(node, depth, scratch); });
        } catch (const Fault& fault) {
            return fault;
        }
        return {};
    }
};

}  // namespace olap::json
