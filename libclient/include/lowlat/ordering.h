/* SPDX-License-Identifier: MIT */
/* Accesses to shared memory, for C, C++ and CUDA. On a GPU they have system scope. */
#ifndef LOWLAT_ORDERING_H
#define LOWLAT_ORDERING_H

#include <stdint.h>

#ifdef __CUDACC__
#define LOWLAT_INLINE static inline __host__ __device__
#else
#define LOWLAT_INLINE static inline __attribute__((always_inline))
#endif

#ifdef __CUDA_ARCH__

LOWLAT_INLINE uint32_t lowlat_shared_load(const uint32_t *word) {
    uint32_t value;
    asm volatile("ld.acquire.sys.u32 %0, [%1];" : "=r"(value) : "l"(word) : "memory");
    return value;
}

LOWLAT_INLINE void lowlat_shared_store(uint32_t *word, uint32_t value) {
    asm volatile("st.release.sys.u32 [%0], %1;" : : "l"(word), "r"(value) : "memory");
}

LOWLAT_INLINE void lowlat_acquire_fence(void) { asm volatile("fence.acq_rel.sys;" ::: "memory"); }
LOWLAT_INLINE void lowlat_full_fence(void) { asm volatile("fence.sc.sys;" ::: "memory"); }

#else

LOWLAT_INLINE uint32_t lowlat_shared_load(const uint32_t *word) {
    return __atomic_load_n(word, __ATOMIC_ACQUIRE);
}

/* NOLINTNEXTLINE(readability-non-const-parameter): the builtin writes through it */
LOWLAT_INLINE void lowlat_shared_store(uint32_t *word, uint32_t value) {
    __atomic_store_n(word, value, __ATOMIC_RELEASE);
}

LOWLAT_INLINE void lowlat_acquire_fence(void) { __atomic_thread_fence(__ATOMIC_ACQUIRE); }
LOWLAT_INLINE void lowlat_full_fence(void) { __atomic_thread_fence(__ATOMIC_SEQ_CST); }

#endif

#endif
