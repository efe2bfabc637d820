// Compile a loop once for each instruction set, and choose a build when the module is imported.
#pragma once

#include <cstdlib>
#include <cstring>

namespace olap {

#if defined(__x86_64__)
#define OLAP_TARGET_AVX2 __attribute__((target("avx2,bmi,bmi2,popcnt")))
inline bool cpu_has_avx2() {
    __builtin_cpu_init();
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2");
}
#else
#define OLAP_TARGET_AVX2
inline bool cpu_has_avx2() { return false; }
#endif

// OLAP_ISA=sse2 forces the baseline build, so that tests and benchmarks can run both.
inline bool detect_avx2() {
    const char* forced = std::getenv("OLAP_ISA");
    return cpu_has_avx2() && !(forced && std::strcmp(forced, "sse2") == 0);
}

static const bool use_avx2 = detect_avx2();

// `flatten` inlines the loop, and all that it calls, into a body compiled for the target.
template <auto loop>
struct Builds;

template <class Result, class... Arguments, Result (*loop)(Arguments...)>
struct Builds<loop> {
    __attribute__((flatten)) static Result baseline(Arguments... arguments) {
        return loop(arguments...);
    }
    OLAP_TARGET_AVX2 __attribute__((flatten)) static Result avx2(Arguments... arguments) {
        return loop(arguments...);
    }
};

// The build of `loop` for this CPU, as a function pointer.
template <auto loop>
auto best() {
    return use_avx2 ? Builds<loop>::avx2 : Builds<loop>::baseline;
}

}  // namespace olap
