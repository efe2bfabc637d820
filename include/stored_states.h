// Write and read the bytes of a stored aggregate state.
//
// `docs/aggregates.md` has the layouts, which every later release must still read.
// The bytes may come from anywhere, so a Reader never leaves them, and accepts only values that the
// rest of the engine can handle.
#pragma once

#include "vector.h"

static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "states are stored as they lie in memory");

namespace olap {

// What a loop over states returns, unless it is -1 with a Python exception set.
enum Status {
    FINE, SUM_OVERFLOW, TOO_LARGE, MALFORMED, NEWER_VERSION, OTHER_FUNCTION, OUT_OF_RANGE, NULL_BIN,
    DIFFERENT_BINS, BIN_OF_OTHERS, UNEQUAL_LENGTHS, SEARCH_TOO_LONG,
};

// One node of a type, followed by those of its children. `state_formats.py` packs them.
struct Shape {
    enum Form : uint8_t { SIGNED, UNSIGNED, OPAQUE, TEXT, BYTES, ELEMENTS, FIELDS };
    int128 low, high;  // of an integer
    uint32_t size;     // a packed value's bytes; or how many FIELDS, or ELEMENTS if that is fixed
    uint16_t nodes;    // this one and all below it
    Form form;
    bool required;     // never NULL

    bool holds(int128 value) const { return low <= value && value <= high; }
};

// What the states of one function have in common, and the type of one of its inputs.
struct StateFormat {
    static constexpr size_t HEADER_SIZE = 5;  // the version, and a checksum of the type's name
    uint8_t header[HEADER_SIZE];
    bool packed;  // the accumulator is given its values as the bytes of `ordering.pyx`
    Physical physical;  // of the values as it is given them
    uint8_t width;
    alignas(8) Shape shape;

    const StateFormat* of_next_input() const {
        return reinterpret_cast<const StateFormat*>(&shape + shape.nodes);
    }
};

inline bool is_utf8(const uint8_t* at, const uint8_t* end) {
    while (at < end) {
        const uint8_t lead = *at++;
        if (lead < 0x80) continue;
        const int more = lead >= 0xf0 ? 3 : lead >= 0xe0 ? 2 : 1;
        if (lead < 0xc2 || lead > 0xf4 || end - at < more) return false;
        uint32_t point = lead & (0x3f >> more);
        for (int i = 0; i < more; i++, at++) {
            if ((*at & 0xc0) != 0x80) return false;
            point = point << 6 | (*at & 0x3f);
        }
        constexpr uint32_t least[] = {0, 0x80, 0x800, 0x10000};
        if (point < least[more] || point > 0x10ffff || point >> 11 == 0xd800 >> 11) return false;
    }
    return true;
}

// Writes one state into a vector.
struct Writer {
    static constexpr size_t LARGEST = INT32_MAX;  // what Arrow's binary type holds
    const StateFormat* format;
    Heap* heap;
    char* start = nullptr;
    char* at = nullptr;

    // Make room for exactly `size` bytes after the header.
    int begin(size_t size) {
        size += StateFormat::HEADER_SIZE;
        if (size > LARGEST) return TOO_LARGE;
        if (!(start = at = take_bytes(heap, size))) return -1;
        return put_bytes(format->header, StateFormat::HEADER_SIZE), FINE;
    }
    void put_bytes(const void* bytes, size_t size) { std::memcpy(at, bytes, size), at += size; }

    template <class T>
    static size_t size_of(const T&) { return sizeof(T); }
    static size_t size_of(const String& value) { return sizeof(uint32_t) + value.length; }

    template <class T>
    void put(const T& value) { put_bytes(&value, sizeof(T)); }
    void put(const String& value) {
        put(value.length), put_bytes(string_bytes(&value), value.length);
    }

    // A whole state that consists of these.
    template <class... T>
    int write(T... fields) {
        if (const int status = begin((size_of(fields) + ...))) return status;
        return (put(fields), ...), FINE;
    }
};

// Each method says whether what it was asked for is there.
struct Reader {
    const StateFormat* format;
    const uint8_t* at;
    const uint8_t* end;

    size_t left() const { return end - at; }

    template <class T>
    bool get(T& out) {
        if (left() < sizeof(T)) return false;
        return out = load<T>(at), at += sizeof(T), true;
    }
    bool get(String& out) {
        uint32_t length;
        if (!get(length) || left() < length) return false;
        return out = make_string(reinterpret_cast<const char*>(at), length), at += length, true;
    }

    // A value of the aggregate's argument type.
    template <class T>
    bool get_value(T& out) {
        const Shape& shape = format->shape;
        return get(out) && (shape.form == Shape::OPAQUE || shape.holds(int128(out)));
    }
    bool get_value(String& out) {
        if (!get(out)) return false;
        Reader value{format, at - out.length, at};
        if (format->packed) return value.skip_packed(&format->shape) && !value.left();
        return format->shape.form != Shape::TEXT || is_utf8(value.at, value.end);
    }

private:
    enum Mark : uint8_t { END, PRESENT, ABSENT };

    bool skip_packed(const Shape* shape) {
        switch (shape->form) {
            case Shape::TEXT:
            case Shape::BYTES: return skip_packed_string(shape);
            case Shape::ELEMENTS: {
                size_t count = 0;
                for (; left() && *at != END; count++)
                    if (!skip_packed_part(shape + 1)) return false;
                return left() && (at++, !shape->size || count == shape->size);
            }
            case Shape::FIELDS: {
                const Shape* field = shape + 1;
                for (uint32_t i = 0; i < shape->size; i++, field += field->nodes)
                    if (!skip_packed_part(field)) return false;
                return true;
            }
            default: return skip_packed_number(shape);
        }
    }
    bool skip_packed_part(const Shape* shape) {
        uint8_t mark;
        if (!get(mark)) return false;
        return mark == PRESENT ? skip_packed(shape) : mark == ABSENT && !shape->required;
    }
    bool skip_packed_string(const Shape* shape) {
        const uint8_t* start = at;
        for (; left() && *at != END; at++)
            if (*at == 1 && (++at == end || (*at != 1 && *at != 2))) return false;
        if (!left() || (shape->form == Shape::TEXT && !is_utf8(start, at))) return false;
        return at++, true;
    }
    bool skip_packed_number(const Shape* shape) {
        if (left() < shape->size) return false;
        uint128 bits = 0;
        for (uint32_t i = 0; i < shape->size; i++) bits = bits << 8 | *at++;
        if (shape->form == Shape::OPAQUE) return true;
        if (shape->form == Shape::SIGNED) bits -= uint128(1) << (8 * shape->size - 1);
        return shape->holds(int128(bits));
    }
};

// Check a state's header, and leave `reader` at what follows it.
inline Status open_state(Reader& reader, const String* state, const StateFormat* format) {
    const auto* bytes = reinterpret_cast<const uint8_t*>(string_bytes(state));
    if (state->length < StateFormat::HEADER_SIZE || bytes[0] == 0) return MALFORMED;
    if (std::memcmp(bytes + 1, format->header + 1, StateFormat::HEADER_SIZE - 1))
        return OTHER_FUNCTION;
    if (bytes[0] > format->header[0]) return NEWER_VERSION;
    reader = {format, bytes + StateFormat::HEADER_SIZE, bytes + state->length};
    return FINE;
}

}  // namespace olap
