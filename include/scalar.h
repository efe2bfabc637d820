// The one signature of every scalar kernel.
#pragma once

#include "vector.h"

namespace olap {

// On entry `out->data` has room for `count` values, as have a STRUCT's fields, and `out->valid`
// marks the rows where an argument is NULL (no row, for a kernel that is declared to see NULLs).
// It may be shared with an argument, so it is written only through `own_validity`. A kernel writes
// a value to every row, NULL or not, and never fails on a NULL row. It may instead point
// `out->data` at an argument's, and its strings may point into an argument's long strings.
struct Call {
    const Vector* arguments;
    size_t argument_count;
    Vector* out;
    size_t count;
    const void* parameters;  // what the declaration prepared; read-only and 8-byte aligned
    Heap* heap;              // lives until the next batch
    uint8_t* spare_valid;    // room for `count` bytes
    bool lenient;            // a value that does not fit becomes NULL
};

// Returns 0; or 1 + the first row that it failed on; or -1 with a Python exception set.
typedef int64_t (*ScalarLoop)(Call* call);

inline bool is_valid(const Vector* vector, size_t row) {
    return !vector->valid || vector->valid[row];
}

// The result's validity, made writable.
inline uint8_t* own_validity(Call* call) {
    Vector* out = call->out;
    if (out->valid != call->spare_valid) {
        if (out->valid) std::memcpy(call->spare_valid, out->valid, call->count);
        else std::memset(call->spare_valid, 1, call->count);
        out->valid = call->spare_valid;
    }
    return out->valid;
}

// Report that `row` has no result. Nonzero is the status to return; on zero, go on.
inline int64_t reject(Call* call, size_t row) {
    if (!is_valid(call->out, row)) return 0;
    if (!call->lenient) return int64_t(row) + 1;
    own_validity(call)[row] = 0;
    return 0;
}

}  // namespace olap
