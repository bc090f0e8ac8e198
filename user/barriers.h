/* SPDX-License-Identifier: MIT */
/* The part of a port, as core/engine.h describes one, that is the same for all of user space. */
#ifndef LOWLAT_USER_BARRIERS_H
#define LOWLAT_USER_BARRIERS_H

#include <lowlat/abi/channel.h>
#include <stdbool.h>
#include <stddef.h>
#include <string.h>

#define likely(condition) __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)

#define lowlat_load(p) __atomic_load_n(p, __ATOMIC_RELAXED)
#define lowlat_store(p, v) __atomic_store_n(p, v, __ATOMIC_RELAXED)
#define lowlat_load_acquire(p) __atomic_load_n(p, __ATOMIC_ACQUIRE)
#define lowlat_store_release(p, v) __atomic_store_n(p, v, __ATOMIC_RELEASE)
#define lowlat_full_barrier() __atomic_thread_fence(__ATOMIC_SEQ_CST)

/* A compiler will not fuse an atomic load and store; unlocked, one instruction is both. */
#if defined(__x86_64__) && !defined(__SANITIZE_THREAD__)
#define lowlat_add(p, n) __asm__("addq %1, %0" : "+m"(*(p)) : "er"(n))
#else
#define lowlat_add(p, n) lowlat_store(p, *(p) + (n))
#endif

#endif
