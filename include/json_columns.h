// Append the values of JSON records to the buffers of Arrow arrays, in one pass over each record.
//
// Invariant: a value that a column does not accept is a `Fault`, never a NULL or another value.
#pragma once

#include <strings.h>

#include "json_records.h"

namespace olap::json {

// As in `olap/formats/json_types.py`.
enum Form { SKIPPED, TRUTHS, INTEGERS, REALS, TEXTS, SOURCES, LISTS, STRUCTS, MAPS };

inline void append_quoted(std::string& out, std::string_view text) {
    out += '"';
    for (const char byte : text) {
        const size_t named = std::string_view("\"\\\b\f\n\r\t").find(byte);
        if (named != std::string_view::npos) out += {'\\', "\"\\bfnrt"[named]};
        else if (uint8_t(byte) >= 0x20) out += byte;
        else out += {'\\', 'u', '0', '0', "01"[byte >> 4], "0123456789ABCDEF"[byte & 15]};
    }
    out += '"';
}

// A value's JSON, without spaces or needless escapes. Numbers keep their digits.
inline void append_source(std::string& out, const Node* node, std::string& scratch) {
    if (node->sort == JSON_STRING) return append_quoted(out, content_of(node, scratch));
    if (node->sort < JSON_STRING) return void(out += text_of(node));
    out += *node->at;
    size_t index = 0;
    for (const Node* child = node + 1; child < node + node->extent; child += child->extent) {
        if (index++) out += node->sort == JSON_OBJECT && index % 2 == 0 ? ':' : ',';
        append_source(out, child, scratch);
    }
    out += *node->at + 2;
}

struct Column {
    // What to read.
    Form form = SKIPPED;
    uint32_t accepted = 0;  // traits
    bool is_guess = false;  // then a STRUCTS knows every key, in its exact case
    size_t number = 0;
    Keys keys;
    std::vector<Column> children;  // a map's are its keys and its values

    // What was read. `places` has where each of the TEXTS or LISTS is in the block.
    size_t rows = 0;
    std::string valid, data;
    std::vector<int32_t> offsets{0};
    std::vector<uint32_t> places;
};

class ColumnFiller {
    const char* const block;
    std::string scratch;

    static Fault fault(Problem problem, const Node* node, const Column& column) {
        const bool quotes = node->sort == JSON_STRING;
        return {problem, node->at - quotes, node->at + node->size + quotes, column.number};
    }

    template <class Number>
    static void append_number(Column& column, Number value) {
        column.data.append(reinterpret_cast<const char*>(&value), sizeof value);
    }

    // An escape can triple, so a block's size does not rule this out.
    static void end_entry(Column& column, size_t end) {
        if (end > INT32_MAX) throw std::bad_alloc();
        column.offsets.push_back(end);
    }

    void append_null(Column& column) {
        column.rows++;
        if (column.form == SKIPPED) return;
        column.valid += '\0';
        if (column.form == TEXTS || column.form == LISTS) column.places.push_back(0);
        if (column.form <= REALS) column.data.append(column.form == TRUTHS ? 1 : 8, '\0');
        else if (column.form != STRUCTS) column.offsets.push_back(column.offsets.back());
        else for (Column& child : column.children) append_null(child);
    }

    void append_text(Column& column, const Node* node) {
        if (node->sort == JSON_STRING) column.data += content_of(node, scratch);
        else append_source(column.data, node, scratch);
        column.places.push_back(node->at - block);
    }

    void append_members(Column& column, const Node* node) {
        size_t place = -1, filled = 0;
        for (const Node* key = node + 1; key < node + node->extent; key += 1 + key[1].extent) {
            place = column.keys.find(content_of(key, scratch), place + 1);
            if (place == column.children.size()) {
                if (column.is_guess) throw fault(NEW_KEY, key, column);
                continue;
            }
            if (column.children[place].rows == column.rows) throw fault(REPEATED_KEY, key, column);
            append(column.children[place], key + 1);
            filled++;
        }
        if (filled == column.children.size()) return;
        for (place = 0; place < column.children.size(); place++) {
            Column& child = column.children[place];
            if (child.rows == column.rows) continue;
            const Node* value = filled < node->count ? in_other_case(column, place, node) : nullptr;
            value ? append(child, value) : append_null(child);
        }
    }

    // The value of a key that is no field's name, but is this field's in another letter case.
    const Node* in_other_case(const Column& column, size_t place, const Node* node) {
        const std::string& wanted = column.keys.names[place];
        const Node* value = nullptr;
        for (const Node* key = node + 1; key < node + node->extent; key += 1 + key[1].extent) {
            const std::string_view name = content_of(key, scratch);
            if (name.size() != wanted.size()) continue;
            if (strncasecmp(name.data(), wanted.data(), name.size())) continue;
            if (column.keys.find(name, 0) < column.children.size()) continue;
            if (value) throw fault(REPEATED_KEY, key, column);
            value = key + 1;
        }
        return value;
    }

    void append_entries(Column& column, const Node* node) {
        Column& keys = column.children[0];
        const size_t first = keys.rows;
        for (const Node* key = node + 1; key < node + node->extent; key += 1 + key[1].extent)
            append(keys, key), append(column.children[1], key + 1);
        std::vector<std::pair<std::string_view, const Node*>> names;
        const Node* key = node + 1;
        for (size_t row = first; row < keys.rows; row++, key += 1 + key[1].extent) {
            const size_t start = keys.offsets[row], size = keys.offsets[row + 1] - start;
            names.emplace_back(std::string_view(keys.data).substr(start, size), key);
        }
        std::sort(names.begin(), names.end());
        for (size_t i = 1; i < names.size(); i++)
            if (names[i].first == names[i - 1].first)
                throw fault(REPEATED_KEY, names[i].second, column);
    }

  public:
    explicit ColumnFiller(const char* block) : block(block) {}

    void append(Column& column, const Node* node) {
        if (node->sort == JSON_NULL || column.form == SKIPPED) return append_null(column);
        const bool takes_any =
            column.form == SOURCES || (node->sort == JSON_STRING && column.accepted & TEXT);
        if (!takes_any && !(column.accepted & trait_of(node, scratch)))
            throw fault(MISFIT, node, column);
        column.rows++;
        column.valid += '\1';
        switch (column.form) {
            case TRUTHS: column.data += node->sort == JSON_TRUE; return;
            case INTEGERS: return append_number(column, integer_of(node));
            case REALS: {
                double value;
                read_real(node->at, node->at + node->size, &value);
                return append_number(column, value);
            }
            case TEXTS: append_text(column, node); return end_entry(column, column.data.size());
            case SOURCES:
                append_source(column.data, node, scratch);
                return end_entry(column, column.data.size());
            case LISTS:
                column.places.push_back(node->at - block);
                for (const Node* each = node + 1; each < node + node->extent; each += each->extent)
                    append(column.children[0], each);
                return end_entry(column, column.children[0].rows);
            case MAPS:
                append_entries(column, node);
                return end_entry(column, column.children[0].rows);
            default: return append_members(column, node);
        }
    }
};

// Lists accept only arrays, and structs and maps only objects. A map's keys are TEXTS.
inline Fault read_records(Column& column, const char* at, const char* end, Framing framing) {
    ColumnFiller filler(at);
    try {
        each_record(at, end, framing, [&](const Node* node) { filler.append(column, node); });
    } catch (const Fault& fault) {
        return fault;
    }
    return {};
}

}  // namespace olap::json
