// The state that keeps events in time, and finds funnels and sequences among them.
//
// Its inputs are a time, which is any integer of up to 64 bits, and a `u32` with a bit for each
// condition that the row meets.
#pragma once

#include <functional>

#include "records.h"

namespace olap::accumulators {

struct EventOptions {
    enum Search : uint8_t { FUNNEL, FUNNEL_OF_DISTINCT_ROWS, ANY_MATCH, MATCHES };
    // One part of a pattern. Those from AT_MOST on limit the time since the last event matched.
    struct Part {
        enum Kind : uint64_t { EVENT, ANY_EVENT, ANY_EVENTS, AT_MOST, LESS, AT_LEAST, MORE, EQUAL };
        Kind kind;
        uint64_t operand;  // a condition's bit, or a length of time
    };
    Search search;
    bool strict_order;    // any other event ends a funnel
    bool ends_at_repeat;  // so does a step that comes again
    bool strict_increase; // each step must be later than the one before
    uint32_t count;       // of the funnel's steps, or of the parts
    uint64_t window;
    Part parts[];
};

struct Event {
    uint64_t time;
    uint32_t what;   // the bits; in a funnel, one step from 1, or 0 for none
    uint32_t order;  // among the events of one time

    bool operator<(const Event& other) const {
        return time != other.time ? time < other.time : order < other.order;
    }
};

// How many steps the longest chain takes. Each step remembers the latest chain that reached it.
inline uint32_t funnel_level(const Event* events, size_t count, const EventOptions& options) {
    struct Chain {
        uint64_t started, reached;
    } chains[33];
    uint32_t level = 0;
    for (size_t i = 0; i < count; i++) {
        const uint64_t time = events[i].time;
        const uint32_t step = events[i].what;
        if (step == 1) {
            chains[1] = {time, time}, level = std::max(level, 1u);
        } else if (step && step <= level && options.ends_at_repeat) {
            break;
        } else if (!step || step > level + 1) {
            if (level && options.strict_order) break;
        } else if (const Chain before = chains[step - 1];
                   time - before.started <= options.window &&
                   (time > before.reached || !options.strict_increase)) {
            chains[step] = {before.started, time}, level = std::max(level, step);
            if (level == options.count) break;
        }
    }
    return level;
}

// Gives each of some steps a row of its own, among the rows of one time.
class StepRows {
public:
    StepRows(const Event* begin, const Event* end) : begin(begin), end(end) {}

    // If need be, other steps move to other rows. Steps count from 0 here.
    bool add(uint32_t step) { return moved = 0, place(step); }

private:
    const Event *begin, *end;
    const Event* rows[32] = {};
    uint32_t moved;

    bool place(uint32_t step) {
        moved |= 1u << step;
        for (const Event* row = begin; row < end; row++) {
            if (!(row->what >> step & 1)) continue;
            const uint32_t owner = std::find(rows, rows + 32, row) - rows;
            if (owner == 32 || (!(moved >> owner & 1) && place(owner)))
                return rows[step] = row, true;
        }
        return false;
    }
};

// The same where no row may be two steps of a chain. Its events are rows.
inline uint32_t level_of_distinct_rows(const Event* at, const Event* end,
                                       const EventOptions& options) {
    uint64_t started[33] = {};
    uint32_t level = 0;
    for (const Event* next = at; at < end && level < options.count; at = next) {
        uint32_t met = 0;
        while (next < end && next->time == at->time) met |= next++->what;
        started[0] = at->time;
        for (uint32_t from = level + 1; from--;) {  // longest first, which leaves the others as is
            if (!(met >> from & 1) || at->time - started[from] > options.window) continue;
            StepRows rows(at, next);
            for (uint32_t step = from; step < options.count && rows.add(step); step++) {
                started[step + 1] = std::max(started[step + 1], started[from]);
                level = std::max(level, step + 1);
            }
        }
    }
    return level;
}

// Seeks a pattern by backtracking. Each choice is tried with as few events skipped as possible.
class SequenceSearch {
public:
    static constexpr size_t MOST_PARTS = 256, MOST_STEPS = 1'000'000;
    const Event* next;  // the first event that no match has used

    SequenceSearch(const Event* begin, const Event* end, const EventOptions& options)
        : next(begin), end(end), parts(options.parts), part_count(options.count) {}

    bool has_events() const { return next < end; }

    int find(bool& found) {
        Place at{0, next, next};
        choice_count = 0;
        size_t steps_left = MOST_STEPS + 4 * (end - next);
        for (; at.part < part_count && at.event < end; steps_left--) {
            if (!steps_left) return SEARCH_TOO_LONG;
            if (!advance(at) && !go_back(at)) break;
        }
        while (at.part < part_count && needs_no_event(parts[at.part])) at.part++;
        next = std::max(at.event, next + 1);
        return found = at.part == part_count, FINE;
    }

private:
    using Part = EventOptions::Part;
    struct Place {
        size_t part;
        const Event* event;
        const Event* since;  // from which time is measured
    };
    const Event* end;
    const Part* parts;
    size_t part_count, choice_count;
    Place choices[MOST_PARTS];  // at most one for each part

    static bool needs_no_event(const Part& part) {
        return part.kind == Part::ANY_EVENTS || part.kind == Part::AT_MOST ||
               part.kind == Part::LESS || (part.kind == Part::AT_LEAST && !part.operand);
    }

    static bool allows(const Part& part, uint64_t passed) {
        switch (part.kind) {
            case Part::AT_MOST: return passed <= part.operand;
            case Part::LESS: return passed < part.operand;
            case Part::AT_LEAST: return passed >= part.operand;
            case Part::MORE: return passed > part.operand;
            case Part::EQUAL: return passed == part.operand;
            default: return true;
        }
    }

    bool advance(Place& at) {
        const Part& part = parts[at.part];
        if (part.kind <= Part::ANY_EVENT) {
            if (part.kind == Part::EVENT && !(at.event->what & part.operand)) return false;
            return at = {at.part + 1, at.event + 1, at.event}, true;
        }
        if (!allows(part, at.event->time - at.since->time))
            return part.kind >= Part::AT_LEAST && ++at.event < end;  // a later one may do
        choices[choice_count++] = at;
        return at = {at.part + 1, at.event, at.event}, true;
    }

    bool go_back(Place& at) {
        while (choice_count)
            if (at = choices[--choice_count]; ++at.event < end) return true;
        return false;
    }
};

struct Events {
    static constexpr bool GROWS = true;
    static constexpr size_t RECORD_SIZE = sizeof(uint64_t) + sizeof(uint32_t);
    Records records;
    bool has_rows;

    int add(const Vector* inputs, size_t row, const Scope& scope) {
        if (!is_valid(inputs, row) || !is_valid(inputs + 1, row)) return FINE;
        const uint32_t bits = static_cast<const uint32_t*>(inputs[1].data)[row];
        has_rows = true;
        if (!bits && !scope.options<EventOptions>().strict_order) return FINE;
        return append(NarrowKey::at(inputs[0], row).rank, bits, scope);
    }
    int merge(const Events& other, const Scope& scope) {
        return has_rows |= other.has_rows, records.merge(other.records, scope.heap);
    }
    int finish(Results& out, const Scope& scope) const {
        if (!has_rows) return FINE;
        const EventOptions& options = scope.options<EventOptions>();
        return options.search == EventOptions::FUNNEL ? put_level(out, scope)
                                                      : search_rows(out, scope);
    }

    template <class Out>
    int write(Out& out, const Scope& scope) const {
        out.put(uint8_t(has_rows)), out.put(uint32_t(records.bytes() / RECORD_SIZE));
        return records.visit_in_order(
            scope.heap, [&](const char* at, const char* end) { out.put_bytes(at, end - at); });
    }
    static int read(Events* state, Reader& in, const Scope& scope) {
        uint8_t has_rows;
        uint32_t count, bits;
        if (!in.get(has_rows) || !in.get(count) || has_rows > 1) return MALFORMED;
        if (state) state->has_rows |= has_rows;
        for (uint64_t time; count--;) {
            if (!in.get(time) || !in.get(bits)) return MALFORMED;
            if (state) OLAP_TRY(state->append(time, bits, scope));
        }
        return FINE;
    }

private:
    int append(uint64_t time, uint32_t bits, const Scope& scope) {
        char* record = records.append(RECORD_SIZE, scope.morsel, scope.heap);
        return record ? (store(record, time), store(record + sizeof(time), bits), FINE) : -1;
    }

    template <class Visit>
    static auto each_record(Visit visit) {
        return [visit](const char* at, const char* end) {
            for (; at < end; at += RECORD_SIZE)
                visit(load<uint64_t>(at), load<uint32_t>(at + sizeof(uint64_t)));
        };
    }

    __attribute__((noinline)) static bool sort(Event* begin, Event* end, const Scope& scope) {
        return sort_unless(scope.cancelled, begin, end, std::less<Event>());
    }

    // A row that meets several conditions is an event for each.
    int put_level(Results& out, const Scope& scope) const {
        size_t count = 0;
        records.visit(each_record([&](uint64_t, uint32_t bits) {
            do count++;
            while (bits &= bits - 1);
        }));
        Event* const events = out.scratch<Event>(count);
        Event* filled = events;
        if (!events) return -1;
        records.visit(each_record([&](uint64_t time, uint32_t bits) {
            do {
                const uint32_t step = __builtin_ffs(bits);
                *filled++ = {time, step, step};
            } while (bits &= bits - 1);
        }));
        if (!sort(events, filled, scope)) return FINE;
        return out.put_number(funnel_level(events, count, scope.options<EventOptions>()));
    }

    int search_rows(Results& out, const Scope& scope) const {
        const EventOptions& options = scope.options<EventOptions>();
        Event* const events = out.scratch<Event>(records.bytes() / RECORD_SIZE);
        uint32_t count = 0;
        if (!events) return -1;
        OLAP_TRY(records.visit_in_order(scope.heap, each_record([&](uint64_t time, uint32_t bits) {
            events[count] = {time, bits, count}, count++;
        })));
        if (!sort(events, events + count, scope)) return FINE;
        if (options.search == EventOptions::FUNNEL_OF_DISTINCT_ROWS)
            return out.put_number(level_of_distinct_rows(events, events + count, options));
        SequenceSearch search(events, events + count, options);
        bool found = true;
        if (options.search == EventOptions::ANY_MATCH) {
            OLAP_TRY(search.find(found));
            return out.put_number(found);
        }
        uint64_t matches = 0;
        for (; found && search.has_events(); matches += found) OLAP_TRY(search.find(found));
        return out.put_number(matches);
    }
};

inline AccumulatorLoops event_loops() { return RowLoops<Events>::all(); }

}  // namespace olap::accumulators
