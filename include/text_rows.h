// Split the rows of ClickHouse's text formats into columns of texts.
//
// Any bytes are safe here. A block is shorter than 2 GiB.
#pragma once

#include "text_columns.h"

namespace olap::text_rows {

// As in `olap/server/http/formats/splitting.py`.
enum Syntax { ESCAPED, RAW, CSV, VALUES, JSON };

// One row of TabSeparated or CSV.
class Cells {
    const char *at, *const end;
    const bool is_last;
    const Syntax syntax;
    const char delimiter;
    bool has_more = true;  // cells in this row
    std::string unquoted;

    bool is_blank(char byte) const { return (byte == ' ' || byte == '\t') && byte != delimiter; }

    void skip_blanks() {
        while (at < end && is_blank(*at)) at++;
    }

    std::string_view take_bare() {
        const char* const start = at;
        while (at < end && *at != delimiter && *at != '\n')
            at += 1 + (syntax == ESCAPED && *at == '\\' && at + 1 < end);
        if (at == end && !is_last) throw Cut{};
        const char* last = at;
        if (syntax != RAW && at < end && *at == '\n' && last > start && last[-1] == '\r') last--;
        while (syntax == CSV && last > start && is_blank(last[-1])) last--;
        return {start, size_t(last - start)};
    }

    std::string_view take_quoted() {
        const char* const start = at++;
        for (unquoted.clear();; unquoted += *at++) {
            const char* quote = std::find(at, end, '"');
            if (quote == end && !is_last) throw Cut{};
            if (quote == end) throw Fault{"a quote is left open", start};
            unquoted.append(at, quote);
            if ((at = quote + 1) == end || *at != '"') break;
        }
        if (!take_bare().empty()) throw Fault{"a quote does not end with its cell", start};
        return unquoted;
    }

    static void append_unescaped(std::string& out, const char* at, const char* end) {
        for (const char* backslash; (backslash = std::find(at, end, '\\')) < end;) {
            out.append(at, backslash);
            at = take_escape(out, backslash, end);
        }
        out.append(at, end);
    }

    void append(Column& column, std::string_view text) const {
        const char *start = text.data(), *stop = start + text.size();
        if (column.is_leaf()) {
            if (syntax == ESCAPED) append_unescaped(column.data, start, stop);
            else column.data += text;
            return column.end_value();
        }
        Literals literals(start, stop, true);
        literals.take(column);
        if (json::after_spaces(literals.place(), stop) < stop)
            throw Fault{"there is more after the value", start};
    }

    void take_cell(Column& column) {
        if (!has_more) throw Fault{"the row has too few cells", nullptr};
        if (syntax == CSV) skip_blanks();
        const char* const start = at;
        const bool is_quoted = syntax == CSV && at < end && *at == '"';
        const std::string_view text = is_quoted ? take_quoted() : take_bare();
        has_more = at < end && *at == delimiter;
        at += at < end;
        if (!is_quoted && text == "\\N") return column.add_none(IS_NULL);
        if (!is_quoted && text.empty() && syntax == CSV) return column.add_none(OMITTED);
        try {
            append(column, text);
        } catch (const Fault& fault) {
            throw Fault{fault.complaint, start};
        }
    }

    void take(Column& column) {
        if (column.form == SPREAD) {
            for (Column& field : column.children) take(field);
        } else if (column.form == HEADER) {
            while (has_more) take_cell(column.children[0]);
        } else {
            return take_cell(column);
        }
        column.end_value();
    }

  public:
    Cells(const char* at, const char* end, bool is_last, Syntax syntax, char delimiter)
        : at(at), end(end), is_last(is_last), syntax(syntax), delimiter(delimiter) {}

    // Returns where the next row starts. A row of CSV may end with a delimiter.
    const char* take_row(Column& row) {
        const char* const start = at;
        take(row);
        if (!has_more) return at;
        if (syntax != CSV || !take_bare().empty() || (at < end && *at != '\n'))
            throw Fault{"the row has too many cells", start};
        return at += at < end;
    }
};

// Rows that are objects or arrays of JSON.
class Records {
    using Node = json::Node;

    const bool skips_unknown;
    const std::unique_ptr<Node[]> nodes;  // not initialised, so touched only as far as needed
    std::string scratch;

    static size_t place_of(const Column& column, std::string_view name, size_t expected) {
        const auto& names = column.keys.names;
        const size_t exact = column.keys.find(name, expected);
        for (size_t at = 0; exact == names.size() && at < names.size(); at++)
            if (names[at].size() == name.size() &&
                !strncasecmp(names[at].data(), name.data(), name.size()))
                return at;
        return exact;
    }

    void append_members(Column& column, const Node* node) {
        const size_t row = column.presence.size();
        size_t place = -1;
        for (const Node* key = node + 1; key < node + node->extent; key += 1 + key[1].extent) {
            place = place_of(column, content_of(key, scratch), place + 1);
            if (place == column.children.size()) {
                if (skips_unknown) continue;
                throw Fault{"there is no column or field of this name", key->at - 1};
            }
            if (column.children[place].presence.size() > row)
                throw Fault{"a key is given twice", key->at - 1};
            append(column.children[place], key + 1);
        }
        for (Column& child : column.children)
            if (child.presence.size() == row) child.add_none(OMITTED);
    }

    void append_fields(Column& column, const Node* node) {
        if (node->sort == json::JSON_OBJECT && !column.keys.names.empty())
            return append_members(column, node);
        if (node->sort != json::JSON_ARRAY) throw Fault{"expected a tuple", node->at};
        if (node->count != column.children.size())
            throw Fault{"the array does not have one value for each column or field", node->at};
        const Node* value = node + 1;
        for (Column& field : column.children) append(field, value), value += value->extent;
    }

    void append_elements(Column& column, const Node* node) {
        const bool is_map = column.form == MAP;
        if (node->sort != (is_map ? json::JSON_OBJECT : json::JSON_ARRAY))
            throw Fault{is_map ? "expected an object" : "expected an array", node->at};
        Column& element = column.children[0];
        for (const Node* each = node + 1; each < node + node->extent; each += each->extent) {
            if (is_map) {
                append(element.children[0], each++);
                append(element.children[1], each);
                element.end_value();
            } else {
                append(element, each);
            }
        }
    }

    void append(Column& column, const Node* node) {
        if (node->sort == json::JSON_NULL) return column.add_none(IS_NULL);
        if (column.has_fields()) append_fields(column, node);
        else if (!column.is_leaf()) append_elements(column, node);
        else if (node->sort == json::JSON_STRING) column.data += content_of(node, scratch);
        else if (column.form == SCALAR && node->sort <= json::JSON_TRUE)
            column.data += node->sort == json::JSON_TRUE ? '1' : '0';
        else json::append_source(column.data, node, scratch);
        column.end_value();
    }

  public:
    Records(size_t size, bool skips_unknown)
        : skips_unknown(skips_unknown), nodes(new Node[json::most_nodes(size)]) {}

    const char* take_row(Column& row, const char* at, const char* end, bool is_last) {
        if (*at != '{' && *at != '[') throw Fault{"expected an object or an array", at};
        json::Scanner scanner(at, end, true, nodes.get());
        if (scanner.take_value() != json::WELL_FORMED) {
            if (!is_last && !json::whole_records(at, end, '\n')) throw Cut{};
            if (scanner.place() >= end) throw Fault{"the row breaks off", at};
            throw Fault{"the row is not valid JSON", scanner.place()};
        }
        append(row, nodes.get());
        return scanner.place();
    }
};

struct Options {
    Syntax syntax;
    char delimiter;
    bool skips_unknown, is_last;
    size_t most_rows;
};

struct Outcome {
    size_t rows = 0;
    const char* next;  // after the last whole row
    bool is_closed = false;  // `next` is at a bracket or semicolon that ends the rows
    Fault fault{};  // of the row at `next`
};

inline Outcome split(Column& row, const char* text, const char* end, Options options) {
    const auto [syntax, delimiter, skips_unknown, is_last, most_rows] = options;
    Outcome outcome{0, text};
    const char*& at = outcome.next;
    Records records(syntax == JSON ? end - text : 0, skips_unknown);
    try {
        for (; outcome.rows < most_rows; outcome.rows++) {
            if (syntax >= VALUES)
                while (at < end && (json::is_space(*at) || *at == ',')) at++;
            else if (row.children.size() > 1)  // so an empty line cannot be a row
                while (at < end && (*at == '\n' || (*at == '\r' && at + 1 < end && at[1] == '\n')))
                    at++;
            if (at == end) break;
            outcome.is_closed = syntax >= VALUES && *at == (syntax == JSON ? ']' : ';');
            if (outcome.is_closed) break;
            if (syntax == JSON) {
                at = records.take_row(row, at, end, is_last);
            } else if (syntax == VALUES) {
                if (*at != '(') throw Fault{"expected an opening parenthesis", at};
                Literals literals(at, end, is_last);
                literals.take(row);
                at = literals.place();
            } else {
                at = Cells(at, end, is_last, syntax, delimiter).take_row(row);
            }
        }
    } catch (const Cut&) {
    } catch (const Fault& fault) {
        outcome.fault = {fault.complaint, fault.at ? fault.at : at};
    }
    return outcome;
}

}  // namespace olap::text_rows
