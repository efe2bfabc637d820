// The states that keep all their rows in order: lists, joined strings, and the rows of any other
// aggregate that must see them sorted or without duplicates.
#pragma once

#include "records.h"

namespace olap::accumulators {

// Write a value and then a byte for its validity. Returns null without memory.
inline char* put_field(char* to, const Vector& input, size_t row, Heap* heap) {
    const bool valid = is_valid(&input, row);
    Cell cell = valid ? cell_at(input, row) : Cell{};
    if (keep(cell, input, heap)) return nullptr;
    store_cell(to, input.width, cell), to[input.width] = valid;
    return to + input.width + 1;
}

struct ValueList {
    static constexpr bool GROWS = true;
    Records records;

    int add(const Vector* inputs, size_t row, const Scope& scope) {
        char* record = records.append(inputs->width + 1, scope.morsel, scope.heap);
        return record && put_field(record, inputs[0], row, scope.heap) ? FINE : -1;
    }
    int merge(const ValueList& other, const Scope& scope) {
        return records.merge(other.records, scope.heap);
    }

    template <class Visit>
    int visit(size_t width, Heap* heap, Visit visit) const {
        return records.visit_in_order(heap, [&](const char* at, const char* end) {
            for (; at < end; at += width + 1) visit(load_cell(at, width), at[width]);
        });
    }
    int finish(Results& out, const Scope& scope) const {
        const size_t width = out.values().width, count = records.bytes() / (width + 1);
        if (!count) return FINE;
        OLAP_TRY(out.begin_list(count));
        return visit(width, scope.heap, [&](Cell cell, bool valid) { out.append(cell, valid); });
    }

    template <class Out>
    int write(Out& out, const Scope& scope) const {
        out.put(uint32_t(records.bytes() / (out.format->width + 1)));
        return visit(out.format->width, scope.heap, [&](Cell cell, uint8_t valid) {
            out.put(valid);
            if (valid) write_cell(out, out.format, cell);
        });
    }
    static int read(ValueList* state, Reader& in, const Scope& scope) {
        return read_rows(state, in, scope, &StoredValue::read_nullable);
    }
};

// The first or the last few values that are not NULL.
struct PresentValues {
    static constexpr bool GROWS = true;
    struct Options {
        uint64_t limit;
        bool takes_last;
    };
    ValueList list;
    uint64_t count;

    // A worker takes its morsels in order, so past the limit none of its rows can be a first one.
    int add(const Vector* inputs, size_t row, const Scope& scope) {
        const auto [limit, takes_last] = scope.options<Options>();
        if (!is_valid(inputs, row) || (count >= limit && !takes_last)) return FINE;
        return count++, list.add(inputs, row, scope);
    }
    int merge(const PresentValues& other, const Scope& scope) {
        return count += other.count, list.merge(other.list, scope);
    }
    int finish(Results& out, const Scope& scope) const {
        if (!count) return FINE;
        OLAP_TRY(out.begin_list(length(scope)));
        return visit(out.values().width, scope, [&](Cell cell) { out.append(cell); });
    }

    template <class Out>
    int write(Out& out, const Scope& scope) const {
        out.put(uint32_t(length(scope)));
        return visit(out.format->width, scope,
                     [&](Cell cell) { write_cell(out, out.format, cell); });
    }
    static int read(PresentValues* state, Reader& in, const Scope& scope) {
        return read_rows(state, in, scope, &StoredValue::read);
    }

private:
    uint64_t length(const Scope& scope) const {
        return std::min(count, scope.options<Options>().limit);
    }
    template <class Visit>
    int visit(size_t width, const Scope& scope, Visit visit) const {
        const uint64_t kept = length(scope);
        uint64_t place = scope.options<Options>().takes_last ? kept - count : 0;  // wraps around
        return list.visit(width, scope.heap, [&](Cell cell, bool) {
            if (place++ < kept) visit(cell);
        });
    }
};

struct JoinedText {
    static constexpr bool GROWS = true;
    struct Separator {
        uint64_t length;
        char bytes[];
    };
    Records records;

    int add(const Vector* inputs, size_t row, const Scope& scope) {
        if (!is_valid(inputs, row)) return FINE;
        Cell text = cell_at(inputs[0], row);
        OLAP_TRY(keep(text, inputs[0], scope.heap));
        char* record = records.append(sizeof(Cell), scope.morsel, scope.heap);
        return record ? (store(record, text), FINE) : -1;
    }
    int merge(const JoinedText& other, const Scope& scope) {
        return records.merge(other.records, scope.heap);
    }

    template <class Visit>
    static auto each_text(Visit visit) {
        return [visit](const char* at, const char* end) {
            for (; at < end; at += sizeof(String)) visit(load<String>(at));
        };
    }
    int finish(Results& out, const Scope& scope) const {
        const Separator& separator = scope.options<Separator>();
        size_t size = 0;
        if (!records.bytes()) return FINE;
        records.visit(
            each_text([&](const String& text) { size += text.length + separator.length; }));
        if (size > Writer::LARGEST) return TOO_LARGE;
        char* const start = take_bytes(scope.heap, size);
        char* at = start;
        if (!start) return -1;
        OLAP_TRY(records.visit_in_order(scope.heap, each_text([&](const String& text) {
            at = std::copy_n(string_bytes(&text), text.length, at);
            at = std::copy_n(separator.bytes, separator.length, at);
        })));
        return out.put_text(make_string(start, size - separator.length));
    }

    template <class Out>
    int write(Out& out, const Scope& scope) const {
        out.put(uint32_t(records.bytes() / sizeof(String)));
        return records.visit_in_order(scope.heap, each_text([&](String text) { out.put(text); }));
    }
    static int read(JoinedText* state, Reader& in, const Scope& scope) {
        return read_rows(state, in, scope, &StoredValue::read);
    }
};

// Holds back the rows of another aggregate, and hands them over when it finishes. The last inputs
// are strings of its own: one that tells duplicates if they are dropped, then one to sort by.
struct Arranged {
    static constexpr bool GROWS = true;
    static constexpr size_t MOST_INPUTS = 6;
    struct Options {
        AccumulatorLoops inner;
        uint8_t input_count;  // of the inner aggregate
        bool drops_duplicates;
        bool sorts;
        Physical physicals[MOST_INPUTS];
        uint8_t widths[MOST_INPUTS];
        alignas(8) char inner_parameters[];

        size_t inner_size() const {
            size_t size = 0;
            for (size_t i = 0; i < input_count; i++) size += widths[i] + 1;
            return size;
        }
        size_t record_size() const { return inner_size() + (drops_duplicates + sorts) * KEY_SIZE; }
    };
    Records records;

    int add(const Vector* inputs, size_t row, const Scope& scope) {
        const Options& options = scope.options<Options>();
        const size_t count = options.input_count + options.drops_duplicates + options.sorts;
        char* at = records.append(options.record_size(), scope.morsel, scope.heap);
        for (size_t i = 0; at && i < count; i++) at = put_field(at, inputs[i], row, scope.heap);
        return at ? FINE : -1;
    }
    int merge(const Arranged& other, const Scope& scope) {
        return records.merge(other.records, scope.heap);
    }
    int finish(Results&, const Scope&) const { return FINE; }  // `finish_all` does it

    static int finish_all(const States* states, Vector* out, Heap* heap, const Setup* setup) {
        const Options& options = *static_cast<const Options*>(setup->parameters);
        const Setup inner_setup{options.inner_parameters};
        const size_t count = states->count, state_size = options.inner.state_size;
        char** inner = take_array<char*>(heap, count);
        char* zeros = take_array<char>(heap, count * state_size);
        char* batch = static_cast<char*>(take(heap, options.input_count * COLUMN_SIZE));
        if (!inner || !zeros || !batch) return -1;
        std::memset(zeros, 0, count * state_size);
        Entry* entries = nullptr;
        size_t capacity = 0;
        for (size_t i = 0; i < count; i++) {
            const Records& records = state_at<Arranged>(states->rows[i], states->offset).records;
            size_t rows = records.bytes() / options.record_size();
            if (rows > UINT32_MAX) return TOO_LARGE;
            if (rows > capacity) OLAP_TRY(relocate(entries, 0, capacity = rows + capacity, heap));
            OLAP_TRY(arrange(entries, rows, records, options, heap, setup->cancelled));
            inner[i] = zeros + i * state_size;
            for (size_t start = 0; start < rows; start += BATCH) {
                const size_t size = std::min(BATCH, rows - start);
                Vector inputs[MOST_INPUTS] = {};
                load_inputs(inputs, batch, entries + start, size, options);
                OLAP_TRY(options.inner.add_to_one(inner[i], inputs, size, heap, &inner_setup));
            }
        }
        const States finished{inner, 0, count};
        return options.inner.finish(&finished, out, heap, &inner_setup);
    }

private:
    static constexpr size_t KEY_SIZE = sizeof(String) + 1;
    static constexpr size_t BATCH = 256, COLUMN_SIZE = BATCH * (sizeof(Cell) + 1);

    // The first twelve bytes of a key decide most comparisons without a look at the record.
    struct Entry {
        uint64_t head;
        uint32_t tail, arrival;
        const char* record;
    };

    __attribute__((noinline)) static bool sort_by_key(Entry* entries, size_t count, size_t offset,
                                                      const int64_t* cancelled) {
        bool any_long = false;
        for (Entry* entry = entries; entry < entries + count; entry++) {
            const String key = load<String>(entry->record + offset);
            entry->head = __builtin_bswap64(load<uint64_t>(string_bytes(&key)));
            entry->tail = __builtin_bswap32(load<uint32_t>(string_bytes(&key) + 8));
            any_long |= key.length > INLINE_LENGTH;
        }
        // No key is a prefix of another, so padding cannot make two of them equal.
        const auto earlier = [=](const Entry& a, const Entry& b) {
            if (a.head != b.head) return a.head < b.head;
            if (a.tail != b.tail) return a.tail < b.tail;
            if (!any_long) return a.arrival < b.arrival;
            const String left = load<String>(a.record + offset),
                         right = load<String>(b.record + offset);
            const int order = compare_strings(&left, &right);
            return order ? order < 0 : a.arrival < b.arrival;
        };
        return sort_unless(cancelled, entries, entries + count, earlier);
    }

    // No row is left if the query is cancelled.
    static int arrange(Entry* entries, size_t& count, const Records& records,
                       const Options& options, Heap* heap, const int64_t* cancelled) {
        const size_t size = options.record_size(), offset = options.inner_size();
        uint32_t arrival = 0;
        OLAP_TRY(records.visit_in_order(heap, [&](const char* at, const char* end) {
            for (; at < end; at += size, arrival++) entries[arrival] = {0, 0, arrival, at};
        }));
        if (options.drops_duplicates) {
            if (!sort_by_key(entries, count, offset, cancelled)) return count = 0, FINE;
            count = std::unique(entries, entries + count, [=](const Entry& a, const Entry& b) {
                return load<TextKey>(a.record + offset) == load<TextKey>(b.record + offset);
            }) - entries;
        }
        const auto came_first = [](auto& a, auto& b) { return a.arrival < b.arrival; };
        const bool is_sorted = options.sorts
                                   ? sort_by_key(entries, count, size - KEY_SIZE, cancelled)
                                   : sort_unless(cancelled, entries, entries + count, came_first);
        return count = is_sorted ? count : 0, FINE;
    }

    static void load_inputs(Vector* inputs, char* room, const Entry* entries, size_t count,
                            const Options& options) {
        for (size_t i = 0, offset = 0; i < options.input_count; offset += options.widths[i++] + 1) {
            Vector& input = inputs[i];
            input.data = room + i * COLUMN_SIZE;
            input.valid = static_cast<uint8_t*>(input.data) + BATCH * sizeof(Cell);
            input.physical = options.physicals[i], input.width = options.widths[i];
            input.lasting = true;
            for (size_t row = 0; row < count; row++) {
                const char* field = entries[row].record + offset;
                set_cell(input, row, load_cell(field, input.width));
                input.valid[row] = field[input.width];
            }
        }
    }
};

using Arrangement = Arranged::Options;

inline AccumulatorLoops list_loops() { return RowLoops<ValueList>::all(); }
inline AccumulatorLoops present_value_loops() { return RowLoops<PresentValues>::all(); }
inline AccumulatorLoops joined_text_loops() { return RowLoops<JoinedText>::all(); }
inline AccumulatorLoops arranged_loops() {
    AccumulatorLoops loops = RowLoops<Arranged>::all();
    return loops.finish = Arranged::finish_all, loops;
}

}  // namespace olap::accumulators
