// More states of fixed size: higher moments, regressions, careful sums and means, products and
// bits.
#pragma once

#include "row_states.h"

namespace olap::accumulators {

// Gives a state that is nothing but a count and some numbers its stored form: its own bytes.
template <class State>
struct StoredAsItIs {
    static constexpr bool GROWS = false;

    template <class Out>
    int write(Out& out, const Scope&) const {
        return out.put(static_cast<const State&>(*this)), FINE;
    }
    static int read(State* state, Reader& in, const Scope& scope) {
        State stored;
        if (!in.get(stored) || stored.count < 0 || !stored.is_possible(in.format->shape))
            return MALFORMED;
        if (state && stored.count > INT64_MAX - state->count) return SUM_OVERFLOW;
        return state ? state->merge(stored, scope) : FINE;
    }
    bool is_possible(const Shape&) const { return true; }
};

inline double real_at(const Vector& input, size_t row) {
    return static_cast<const double*>(input.data)[row];
}

// The sums of the second, third and fourth powers of the deviations from the mean.
struct Moments : StoredAsItIs<Moments> {
    // The last four are a mean power over that of the deviation, of a population or of a sample.
    enum Measure : uint8_t {
        SKEWNESS, SAMPLE_KURTOSIS, POPULATION_KURTOSIS, THIRD_OF_POPULATION, THIRD_OF_SAMPLE,
        FOURTH_OF_POPULATION, FOURTH_OF_SAMPLE,
    };
    int64_t count;
    double mean, second, third, fourth;

    int add(const Vector* inputs, size_t row, const Scope& scope) {
        return is_valid(inputs, row) ? merge({{}, 1, real_at(inputs[0], row)}, scope) : FINE;
    }
    int merge(const Moments& other, const Scope&) {
        if (!count || !other.count) return *this = count ? *this : other, FINE;
        const double a = count, b = other.count, gap = other.mean - mean, step = gap / (a + b);
        const double spread = gap * step * a * b;
        fourth += other.fourth + spread * step * step * (a * a - a * b + b * b) +
                  6 * step * step * (a * a * other.second + b * b * second) +
                  4 * step * (a * other.third - b * third);
        third += other.third + spread * step * (a - b) + 3 * step * (a * other.second - b * second);
        second += other.second + spread;
        return mean += step * b, count += other.count, FINE;
    }
    int finish(Results& out, const Scope& scope) const {
        const Measure measure = scope.options<Measure>();
        if (measure >= THIRD_OF_POPULATION) return count ? out.put_number(ratio(measure)) : FINE;
        const double n = count, variance = second / n;
        if (count < (measure == SKEWNESS ? 3 : measure == SAMPLE_KURTOSIS ? 4 : 2) || variance <= 0)
            return FINE;
        double result = fourth / n / variance / variance - 3;
        if (measure == SKEWNESS)
            result = std::sqrt(n * (n - 1)) / (n - 2) * third / n / variance / std::sqrt(variance);
        if (measure == SAMPLE_KURTOSIS)
            result = (n - 1) * ((n + 1) * result + 6) / ((n - 2) * (n - 3));
        return std::isfinite(result) ? out.put_number(result) : OUT_OF_RANGE;
    }

private:
    double ratio(Measure measure) const {
        const bool is_sample = measure == THIRD_OF_SAMPLE || measure == FOURTH_OF_SAMPLE;
        const double variance = second / (count - is_sample);
        if (measure >= FOURTH_OF_POPULATION) return fourth / count / variance / variance;
        return third / count / variance / std::sqrt(variance);
    }
};

// Of the rows in which neither y nor x is NULL: the means, and the sums of products of deviations.
struct Regression : StoredAsItIs<Regression> {
    enum Measure : uint8_t {
        PAIRS, MEAN_X, MEAN_Y, SQUARES_X, SQUARES_Y, PRODUCTS, POPULATION_COVARIANCE,
        SAMPLE_COVARIANCE, CORRELATION, SLOPE, INTERCEPT, DETERMINATION, SAMPLE_COVARIANCE_OR_NAN,
        LINE,
    };
    int64_t count;
    double mean_y, mean_x, yy, xx, xy;

    int add(const Vector* inputs, size_t row, const Scope&) {
        if (!is_valid(inputs, row) || !is_valid(inputs + 1, row)) return FINE;
        const double y = real_at(inputs[0], row), x = real_at(inputs[1], row), n = ++count;
        const double dy = y - mean_y, dx = x - mean_x;
        mean_y += dy / n, mean_x += dx / n;
        return yy += dy * (y - mean_y), xx += dx * (x - mean_x), xy += dx * (y - mean_y), FINE;
    }
    int merge(const Regression& other, const Scope&) {
        if (!count || !other.count) return *this = count ? *this : other, FINE;
        const double dy = other.mean_y - mean_y, dx = other.mean_x - mean_x;
        const double share = double(other.count) / (count + other.count), weight = share * count;
        yy += other.yy + dy * dy * weight, xx += other.xx + dx * dx * weight;
        xy += other.xy + dx * dy * weight;
        return mean_y += dy * share, mean_x += dx * share, count += other.count, FINE;
    }
    int finish(Results& out, const Scope& scope) const {
        const Measure measure = scope.options<Measure>();
        if (measure == PAIRS) return count >> 32 ? OUT_OF_RANGE : out.put_number(count);
        if (!count) return FINE;
        const double n = count, covariance = xy / n;
        const double correlation = covariance / (std::sqrt(xx / n) * std::sqrt(yy / n));
        switch (measure) {
            case MEAN_X: return out.put_number(mean_x);
            case MEAN_Y: return out.put_number(mean_y);
            case SQUARES_X: return out.put_number(xx);
            case SQUARES_Y: return out.put_number(yy);
            case PRODUCTS: return out.put_number(xy);
            case POPULATION_COVARIANCE: return out.put_number(covariance);
            case SAMPLE_COVARIANCE: return count > 1 ? out.put_number(xy / (n - 1)) : FINE;
            case CORRELATION: return out.put_number(xx == 0 || yy == 0 ? double(NAN) : correlation);
            case SLOPE: return out.put_number(xx == 0 ? double(NAN) : xy / xx);
            case INTERCEPT: return xx == 0 ? FINE : out.put_number(mean_y - xy / xx * mean_x);
            case SAMPLE_COVARIANCE_OR_NAN: return out.put_number(xy / (n - 1));
            case LINE:
                OLAP_TRY(out.begin_list(2));
                for (const double term : {xy / xx, mean_y - xy / xx * mean_x})
                    out.append(load_cell(&term, sizeof(term)));
                return FINE;
            default:
                return xx == 0 ? FINE : out.put_number(yy == 0 ? 1 : correlation * correlation);
        }
    }
};

// Neumaier's sum, which keeps what each addition rounds off. The parameter asks for the mean.
struct CompensatedSum : StoredAsItIs<CompensatedSum> {
    int64_t count;
    double sum, lost;

    int add(const Vector* inputs, size_t row, const Scope& scope) {
        return is_valid(inputs, row) ? merge({{}, 1, real_at(inputs[0], row), 0}, scope) : FINE;
    }
    int merge(const CompensatedSum& other, const Scope&) {
        const double both = sum + other.sum, taken = both - sum;
        lost += other.lost + ((sum - (both - taken)) + (other.sum - taken));
        return sum = both, count += other.count, FINE;
    }
    int finish(Results& out, const Scope& scope) const {
        const double total = std::isfinite(lost) ? sum + lost : sum;
        return count ? out.put_number(scope.options<bool>() ? total / count : total) : FINE;
    }
};

struct WeightedMean : StoredAsItIs<WeightedMean> {
    int64_t count;
    double sum, weights;

    int add(const Vector* inputs, size_t row, const Scope& scope) {
        if (!is_valid(inputs, row) || !is_valid(inputs + 1, row)) return FINE;
        const double weight = real_at(inputs[1], row);
        return merge({{}, 1, real_at(inputs[0], row) * weight, weight}, scope);
    }
    int merge(const WeightedMean& other, const Scope&) {
        return count += other.count, sum += other.sum, weights += other.weights, FINE;
    }
    int finish(Results& out, const Scope&) const {
        return count ? out.put_number(sum / weights) : FINE;
    }
};

struct Product : StoredAsItIs<Product> {
    int64_t count;
    double product;

    int add(const Vector* inputs, size_t row, const Scope& scope) {
        return is_valid(inputs, row) ? merge({{}, 1, real_at(inputs[0], row)}, scope) : FINE;
    }
    int merge(const Product& other, const Scope&) {
        if (other.count) product = count ? product * other.product : other.product;
        return count += other.count, FINE;
    }
    int finish(Results& out, const Scope&) const { return count ? out.put_number(product) : FINE; }
};

struct Bits : StoredAsItIs<Bits> {
    enum Operation : uint8_t { AND, OR, XOR };
    int64_t count;
    uint128 bits;

    int add(const Vector* inputs, size_t row, const Scope& scope) {
        const Cell cell = cell_at(inputs[0], row);
        return is_valid(inputs, row) ? merge({{}, 1, uint128(cell.high) << 64 | cell.low}, scope)
                                     : FINE;
    }
    int merge(const Bits& other, const Scope& scope) {
        const Operation operation = scope.options<Operation>();
        if (!count || !other.count) return *this = count ? *this : other, FINE;
        bits = operation == AND  ? bits & other.bits
               : operation == OR ? bits | other.bits
                                 : bits ^ other.bits;
        return count += other.count, FINE;
    }
    int finish(Results& out, const Scope&) const {
        return count ? out.put(load<Cell>(&bits)) : FINE;
    }
};

// The mean of integers, rounded to one of their own type. The sum is `high` * 2^64 + `low`.
// The parameter says that they are ticks, whose halves go towards zero and whose extremes are
// infinite; the halves of decimals go to the even neighbour.
struct RoundedMean : StoredAsItIs<RoundedMean> {
    int64_t count;
    int128 high;
    uint64_t low;
    uint64_t infinities;  // 1 for the positive one, 2 for the negative

    int add(const Vector* inputs, size_t row, const Scope& scope) {
        if (!is_valid(inputs, row)) return FINE;
        const int128 value = inputs->physical == INT128 ? WideKey::at(inputs[0], row).value
                                                        : NarrowKey::at(inputs[0], row).integer();
        const uint64_t infinite =
            scope.options<bool>() ? (value == INT64_MAX) + 2 * (value <= -INT64_MAX) : 0;
        return merge({{}, 1, value >> 64, uint64_t(value), infinite}, scope);
    }
    int merge(const RoundedMean& other, const Scope&) {
        high += other.high + __builtin_add_overflow(low, other.low, &low);
        return count += other.count, infinities |= other.infinities, FINE;
    }
    int finish(Results& out, const Scope& scope) const {
        const bool of_ticks = scope.options<bool>();
        if (!count) return FINE;
        if (infinities == 3) return OUT_OF_RANGE;
        if (infinities && of_ticks) return out.put_number(infinities == 1 ? INT64_MAX : -INT64_MAX);
        uint64_t rest;
        int128 mean = rounded_down(rest);
        const uint64_t short_by = count - rest;
        mean += rest > short_by || (rest == short_by && (of_ticks ? mean < 0 : mean & 1));
        return out.put(load<Cell>(&mean));
    }
    bool is_possible(const Shape& shape) const {
        if (!count) return !high && !low && !infinities;
        const int128 most = int128(count) << 63;
        if (infinities > 3 || high < -most || high >= most) return false;
        uint64_t rest;
        const int128 mean = rounded_down(rest);
        return shape.holds(mean) && (!rest || mean < shape.high);
    }

private:
    int128 rounded_down(uint64_t& rest) const {
        const int128 upper = high / count - (high % count < 0);
        const uint128 lower = uint128(high - upper * count) << 64 | low;
        return rest = lower % count, (uint128(upper) << 64) + lower / count;
    }
};

// What months leave over becomes days, and what days leave over microseconds.
struct IntervalMean : StoredAsItIs<IntervalMean> {
    int64_t count;
    int128 months, days, micros;

    int add(const Vector* inputs, size_t row, const Scope& scope) {
        const Interval value = static_cast<const Interval*>(inputs->data)[row];
        return is_valid(inputs, row) ? merge({{}, 1, value.months, value.days, value.micros}, scope)
                                     : FINE;
    }
    int merge(const IntervalMean& other, const Scope&) {
        months += other.months, days += other.days, micros += other.micros;
        return count += other.count, FINE;
    }
    int finish(Results& out, const Scope&) const {
        if (!count) return FINE;
        const int128 carried = months % count * 30, whole_days = days / count + carried / count;
        const int128 rest = (micros + (days % count + carried % count) * DAY_MICROS) / count;
        if (whole_days != int32_t(whole_days) || rest != int64_t(rest)) return OUT_OF_RANGE;
        return out.put_number(
            Interval{int32_t(months / count), int32_t(whole_days), int64_t(rest)});
    }
    bool is_possible(const Shape&) const {
        const auto fits = [&](int128 sum, int128 most) {
            return -(most + 1) * count <= sum && sum <= most * count;
        };
        return fits(months, INT32_MAX) && fits(days, INT32_MAX) && fits(micros, INT64_MAX);
    }
};

inline AccumulatorLoops moment_loops() { return RowLoops<Moments>::all(); }
inline AccumulatorLoops regression_loops() { return RowLoops<Regression>::all(); }
inline AccumulatorLoops compensated_sum_loops() { return RowLoops<CompensatedSum>::all(); }
inline AccumulatorLoops weighted_mean_loops() { return RowLoops<WeightedMean>::all(); }
inline AccumulatorLoops product_loops() { return RowLoops<Product>::all(); }
inline AccumulatorLoops bit_loops() { return RowLoops<Bits>::all(); }
inline AccumulatorLoops rounded_mean_loops() { return RowLoops<RoundedMean>::all(); }
inline AccumulatorLoops interval_mean_loops() { return RowLoops<IntervalMean>::all(); }

}  // namespace olap::accumulators
