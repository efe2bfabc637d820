// Columns of texts, nested as their types are, and the constants of SQL that fill them.
#pragma once

#include "json_columns.h"

namespace olap::text_rows {

// The enums are those of `olap/server/http/formats/splitting.py`.
enum Form {
    STRING,
    SCALAR,  // any other value that is not nested
    LIST,
    MAP,  // its child is a TUPLE of a key and a value
    TUPLE,
    SPREAD,  // a tuple with a cell for each field, as a row has
    HEADER,  // a list with a cell for each element
};
enum Presence : char { IS_NULL, GIVEN, OMITTED };

struct Fault {
    const char* complaint;
    const char* at;
};

// Thrown where a row goes on past the end of a block that is not the last.
struct Cut {};

// A row that was cut or is bad leaves its first values behind, past those of the whole rows.
struct Column {
    Form form = STRING;
    json::Keys keys;
    std::vector<Column> children;
    std::string presence, data;
    std::vector<int32_t> offsets{0};

    bool is_leaf() const { return form <= SCALAR; }
    bool has_fields() const { return form == TUPLE || form == SPREAD; }

    void end_value(Presence how = GIVEN) {
        presence += how;
        if (has_fields()) return;
        const size_t end = is_leaf() ? data.size() : children[0].presence.size();
        if (end > INT32_MAX) throw std::bad_alloc();
        offsets.push_back(end);
    }

    void add_none(Presence how) {
        if (has_fields())
            for (Column& child : children) child.add_none(how);
        end_value(how);
    }
};

inline int hexadecimal(char byte) {
    if (json::is_digit(byte)) return byte - '0';
    return uint8_t((byte | 0x20) - 'a') < 6 ? (byte | 0x20) - 'a' + 10 : -1;
}

// Appends what the escape at `at` stands for. One that means nothing keeps its backslash.
inline const char* take_escape(std::string& out, const char* at, const char* end) {
    if (end - at < 2) throw Fault{"a backslash has nothing after it", at};
    const char byte = at[1];
    if (byte == 'x') {
        if (end - at < 4 || (hexadecimal(at[2]) | hexadecimal(at[3])) < 0)
            throw Fault{"\\x needs two hexadecimal digits", at};
        out += char(hexadecimal(at[2]) << 4 | hexadecimal(at[3]));
        return at + 4;
    }
    const size_t named = std::string_view("abefnrtv0").find(byte);
    if (named != std::string_view::npos) out += "\a\b\x1b\f\n\r\t\v"[named];
    else if (uint8_t(byte) < 0x20 || strchr("\\'\"`/=", byte)) out += byte;
    else if (byte != 'N') out.append(at, 2);
    return at + 2;
}

// Values as SQL writes constants: [1, NULL], ('a\n', 2) and {'k': 1}.
class Literals {
    const char *at, *const end;
    const bool is_last;

    char peek() {
        if ((at = json::after_spaces(at, end)) < end) return *at;
        if (!is_last) throw Cut{};
        throw Fault{"the value breaks off", at};
    }

    bool accept(char mark) { return peek() == mark && ++at; }

    void expect(char mark, const char* complaint) {
        if (!accept(mark)) throw Fault{complaint, at};
    }

    // A sign within a word would be arithmetic.
    std::string_view word() {
        const char* last = at + (*at == '-' || *at == '+');
        for (; last < end; last++) {
            const bool is_exponent = (*last == '-' || *last == '+') && (last[-1] | 0x20) == 'e';
            if (!isalnum(uint8_t(*last)) && *last != '.' && !is_exponent) break;
        }
        if (last == end && !is_last) throw Cut{};
        return {at, size_t(last - at)};
    }

    void take_quoted(std::string& out) {
        const char* const start = at++;
        for (;;) {
            const char* plain = at;
            while (at < end && *at != '\'' && *at != '\\') at++;
            out.append(plain, at);
            if (end - at < 4 && !is_last) throw Cut{};
            if (at == end) throw Fault{"a quote is left open", start};
            if (*at == '\\') at = take_escape(out, at, end);
            else if (++at < end && *at == '\'') out += *at++;
            else return;
        }
    }

    void take_bare(Column& column, std::string_view text) {
        const bool is_number = text.find_first_not_of("+-.0123456789") == std::string_view::npos;
        if (text.empty() || (column.form == STRING && !is_number))
            throw Fault{"expected a constant", at};
        column.data += text;
        at += text.size();
    }

    void take_elements(Column& column, char closing) {
        Column& element = column.children[0];
        while (!accept(closing)) {
            if (column.form == MAP) {
                take(element.children[0]);
                expect(':', "expected a colon");
                take(element.children[1]);
                element.end_value();
            } else {
                take(element);
            }
            if (peek() != closing) expect(',', "expected a comma or a closing bracket");
        }
    }

  public:
    Literals(const char* at, const char* end, bool is_last) : at(at), end(end), is_last(is_last) {}

    const char* place() const { return at; }

    void take(Column& column) {
        const char first = peek();
        const std::string_view text = word();
        if (text.size() == 4 && !strncasecmp(at, "NULL", 4))
            return at += 4, column.add_none(IS_NULL);
        if (text.size() == 7 && !strncasecmp(at, "DEFAULT", 7))
            return at += 7, column.add_none(OMITTED);
        if (column.is_leaf()) {
            first == '\'' ? take_quoted(column.data) : take_bare(column, text);
        } else if (column.has_fields()) {
            expect('(', "expected an opening parenthesis");
            for (Column& field : column.children) {
                if (peek() == ')') throw Fault{"there are too few values", at};
                take(field);
                if (peek() != ')') expect(',', "expected a comma or a closing parenthesis");
            }
            expect(')', "there are too many values");
        } else {
            const bool is_map = column.form == MAP;
            expect(is_map ? '{' : '[', is_map ? "expected a map" : "expected an array");
            take_elements(column, is_map ? '}' : ']');
        }
        column.end_value();
    }
};

}  // namespace olap::text_rows
