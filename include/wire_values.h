// Strings and rows as ClickHouse's binary formats lay them out. What is read is not trusted.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <string>
#include <vector>

namespace olap::wire {

// A short string is copied as so many bytes, which is quicker than its exact length.
constexpr size_t SHORT = 32;

inline char* put_length(char* out, uint32_t length) {
    for (; length >= 128; length >>= 7) *out++ = char(length | 128);
    *out++ = char(length);
    return out;
}

// False if the bytes end first. A number of over nine bytes is taken for the greatest of all.
inline bool take_length(const char*& at, const char* end, uint64_t& length) {
    length = 0;
    for (int shift = 0; shift < 63; shift += 7) {
        if (at == end) return false;
        const uint8_t byte = *at++;
        length |= uint64_t(byte & 127) << shift;
        if (byte < 128) return true;
    }
    length = UINT64_MAX;
    return true;
}

// `out` has room for SHORT more bytes than are written. Returns their end.
inline char* put_strings(const int32_t* offsets, size_t count, const char* text, char* out) {
    const size_t size = offsets[count];
    size_t start = offsets[0];
    for (size_t row = 0; row < count; row++) {
        const size_t end = offsets[row + 1], length = end - start;
        if (length <= SHORT && start + SHORT <= size) {
            *out++ = char(length);
            memcpy(out, text + start, SHORT);
        } else {
            out = put_length(out, length);
            if (length) memcpy(out, text + start, length);
        }
        out += length, start = end;
    }
    return out;
}

// Takes up to `count` strings that lie wholly before `end`, and returns how many. `offsets[0]` is
// where the first begins in the column. `text` has room for `end - at` bytes.
inline size_t take_strings(const char*& from, const char* end, size_t count, int32_t* offsets,
                           char* text) {
    const char* at = from;
    size_t row = 0;
    for (int32_t offset = offsets[0]; row < count; offsets[++row] = offset) {
        const char* bytes = at;
        uint64_t length;
        if (!take_length(bytes, end, length) || length > size_t(end - bytes)) break;
        if (length <= SHORT && size_t(end - bytes) >= SHORT) memcpy(text, bytes, SHORT);
        else memcpy(text, bytes, length);
        text += length, offset += length, at = bytes + length;
    }
    from = at;
    return row;
}

enum Shape { FIXED, STRING, NULLABLE, ARRAY, TUPLE };

// A column that rows are written from. The data of a NULLABLE is a byte a row, 1 for NULL.
struct Laid {
    Shape shape;
    size_t width;
    const char* data;
    const int32_t* offsets;
    std::vector<Laid> members;

    char* put(size_t row, char* out) const {
        switch (shape) {
            case FIXED:
                return std::copy_n(data + row * width, width, out);
            case STRING:
                out = put_length(out, offsets[row + 1] - offsets[row]);
                return std::copy(data + offsets[row], data + offsets[row + 1], out);
            case NULLABLE:
                *out++ = data[row];
                return data[row] ? out : members[0].put(row, out);
            case ARRAY:
                out = put_length(out, offsets[row + 1] - offsets[row]);
                for (int32_t each = offsets[row]; each < offsets[row + 1]; each++) {
                    out = members[0].put(each, out);
                }
                return out;
            case TUPLE:
                for (const Laid& member : members) out = member.put(row, out);
        }
        return out;
    }
};

enum Outcome { WHOLE, CUT, TOO_LARGE, BAD_FLAG };

// A column that rows are read into. A NULLABLE holds a FIXED or a STRING, blank for NULL.
struct Gathered {
    Shape shape;
    size_t width;
    std::string data;
    std::vector<int32_t> offsets = {0};
    std::vector<Gathered> members;

    // Every byte that is kept comes out of `room`, which is below 2^31, so offsets cannot wrap.
    Outcome take(const char*& at, const char* end, uint64_t& room) {
        uint64_t length = width;
        if (shape == STRING || shape == ARRAY) {
            if (!take_length(at, end, length)) return CUT;
            if (!spend(room, sizeof(int32_t)) || length > room) return TOO_LARGE;
            offsets.push_back(offsets.back() + length);
        }
        Outcome outcome = WHOLE;
        switch (shape) {
            case FIXED:
            case STRING:
                if (!spend(room, length)) return TOO_LARGE;
                if (length > size_t(end - at)) return CUT;
                data.append(at, length);
                at += length;
                break;
            case NULLABLE:
                if (at == end) return CUT;
                if (uint8_t(*at) > 1) return BAD_FLAG;
                if (!spend(room, 1)) return TOO_LARGE;
                data.push_back(*at);
                return *at++ ? members[0].add_blank(room) : members[0].take(at, end, room);
            case ARRAY:
                while (length-- && outcome == WHOLE) outcome = members[0].take(at, end, room);
                break;
            case TUPLE:
                for (size_t each = 0; each < members.size() && outcome == WHOLE; each++) {
                    outcome = members[each].take(at, end, room);
                }
        }
        return outcome;
    }

    // Forgets what came after so many values.
    void keep(size_t count) {
        if (shape == STRING || shape == ARRAY) offsets.resize(count + 1), count = offsets.back();
        if (shape != ARRAY && shape != TUPLE) data.resize(shape == FIXED ? count * width : count);
        for (Gathered& member : members) member.keep(count);
    }

  private:
    static bool spend(uint64_t& room, uint64_t size) {
        if (size > room) return false;
        room -= size;
        return true;
    }

    Outcome add_blank(uint64_t& room) {
        if (!spend(room, shape == STRING ? sizeof(int32_t) : width)) return TOO_LARGE;
        if (shape == STRING) offsets.push_back(offsets.back());
        else data.append(width, '\0');
        return WHOLE;
    }
};

}  // namespace olap::wire
