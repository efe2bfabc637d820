// The few atomic operations that workers share. All are relaxed: the scheduler orders the phases.
#pragma once

namespace olap {

template <class T, class U>
inline T fetch_add(T* target, U amount) {
    return __atomic_fetch_add(target, amount, __ATOMIC_RELAXED);
}

template <class T>
inline T load_shared(const T* source) {
    return __atomic_load_n(source, __ATOMIC_RELAXED);
}

template <class T>
inline void fetch_or(T* target, T bits) {
    __atomic_fetch_or(target, bits, __ATOMIC_RELAXED);
}

// On failure, `expected` becomes what the target holds.
template <class T>
inline bool compare_exchange(T* target, T* expected, T desired) {
    return __atomic_compare_exchange_n(target, expected, desired, true, __ATOMIC_RELAXED,
                                       __ATOMIC_RELAXED);
}

}  // namespace olap
