/* SPDX-License-Identifier: MIT */
/*
 * Accesses to shared memory, for C, C++ and CUDA. On a GPU they have system scope.
 *
 *   shared_load, shared_store   acquire and release
 *   settled_load                of a value that nobody is changing
 *   word_*, pair_*, bare_store  promise only that no word is torn. A CPU orders them all the same,
 *                               since that costs it next to nothing
 */
#ifndef LOWLAT_ORDERING_H
#define LOWLAT_ORDERING_H

#include <stdint.h>

#ifdef __CUDACC__
#define LOWLAT_INLINE static __forceinline__ __host__ __device__
#else
#define LOWLAT_INLINE static inline __attribute__((always_inline))
#endif

#ifdef __CUDA_ARCH__

/* An array stays in a GPU's registers only if every index is a constant. */
#define LOWLAT_UNROLL _Pragma("unroll")

LOWLAT_INLINE uint32_t lowlat_shared_load(const uint32_t *word) {
    uint32_t value;
    asm volatile("ld.acquire.sys.u32 %0, [%1];" : "=r"(value) : "l"(word) : "memory");
    return value;
}

LOWLAT_INLINE void lowlat_shared_store(uint32_t *word, uint32_t value) {
    asm volatile("st.release.sys.u32 [%0], %1;" : : "l"(word), "r"(value) : "memory");
}

LOWLAT_INLINE uint32_t lowlat_settled_load(const uint32_t *word) {
    uint32_t value;
    asm volatile("ld.relaxed.sys.u32 %0, [%1];" : "=r"(value) : "l"(word) : "memory");
    return value;
}

LOWLAT_INLINE void lowlat_bare_store(uint32_t *word, uint32_t value) {
    asm volatile("st.relaxed.sys.u32 [%0], %1;" : : "l"(word), "r"(value) : "memory");
}

LOWLAT_INLINE uint64_t lowlat_word_load(const uint64_t *word) {
    uint64_t value;
    asm volatile("ld.relaxed.sys.u64 %0, [%1];" : "=l"(value) : "l"(word) : "memory");
    return value;
}

LOWLAT_INLINE void lowlat_word_store(uint64_t *word, uint64_t value) {
    asm volatile("st.relaxed.sys.u64 [%0], %1;" : : "l"(word), "l"(value) : "memory");
}

LOWLAT_INLINE void lowlat_pair_load(const uint64_t *pair, uint64_t *values) {
    asm volatile("ld.relaxed.sys.v2.u64 {%0, %1}, [%2];"
                 : "=l"(values[0]), "=l"(values[1])
                 : "l"(pair)
                 : "memory");
}

LOWLAT_INLINE void lowlat_pair_store(uint64_t *pair, const uint64_t *values) {
    asm volatile("st.relaxed.sys.v2.u64 [%0], {%1, %2};"
                 :
                 : "l"(pair), "l"(values[0]), "l"(values[1])
                 : "memory");
}

LOWLAT_INLINE void lowlat_acquire_fence(void) { asm volatile("fence.acq_rel.sys;" ::: "memory"); }
LOWLAT_INLINE void lowlat_release_fence(void) { asm volatile("fence.acq_rel.sys;" ::: "memory"); }
LOWLAT_INLINE void lowlat_full_fence(void) { asm volatile("fence.sc.sys;" ::: "memory"); }

#else

#ifdef __CUDACC__
#define LOWLAT_UNROLL /* nvcc refuses the pragma in host code */
#else
#define LOWLAT_UNROLL _Pragma("GCC unroll 16")
#endif

/* NOLINTBEGIN(readability-non-const-parameter): the builtins write through them */
LOWLAT_INLINE uint32_t lowlat_shared_load(const uint32_t *word) {
    return __atomic_load_n(word, __ATOMIC_ACQUIRE);
}

LOWLAT_INLINE void lowlat_shared_store(uint32_t *word, uint32_t value) {
    __atomic_store_n(word, value, __ATOMIC_RELEASE);
}

LOWLAT_INLINE uint32_t lowlat_settled_load(const uint32_t *word) { return *word; }

LOWLAT_INLINE void lowlat_bare_store(uint32_t *word, uint32_t value) {
    lowlat_shared_store(word, value);
}

LOWLAT_INLINE uint64_t lowlat_word_load(const uint64_t *word) {
    return __atomic_load_n(word, __ATOMIC_ACQUIRE);
}

LOWLAT_INLINE void lowlat_word_store(uint64_t *word, uint64_t value) {
    __atomic_store_n(word, value, __ATOMIC_RELEASE);
}
/* NOLINTEND(readability-non-const-parameter) */

LOWLAT_INLINE void lowlat_pair_load(const uint64_t *pair, uint64_t *values) {
    values[0] = lowlat_word_load(&pair[0]);
    values[1] = lowlat_word_load(&pair[1]);
}

LOWLAT_INLINE void lowlat_pair_store(uint64_t *pair, const uint64_t *values) {
    lowlat_word_store(&pair[0], values[0]);
    lowlat_word_store(&pair[1], values[1]);
}

LOWLAT_INLINE void lowlat_acquire_fence(void) { __atomic_thread_fence(__ATOMIC_ACQUIRE); }
LOWLAT_INLINE void lowlat_release_fence(void) { __atomic_thread_fence(__ATOMIC_RELEASE); }
LOWLAT_INLINE void lowlat_full_fence(void) { __atomic_thread_fence(__ATOMIC_SEQ_CST); }

#endif

#endif
