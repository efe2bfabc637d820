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

}  // namespace olap
