// SPDX-License-Identifier: MIT
// What the programs here share: each checks as it goes, and ends at the first thing that is wrong.
#pragma once

#include "common/util/failure.hpp"
#include "common/util/handle.hpp"
#include "tests/fake/random.hpp"

#include <chrono>
#include <csignal>
#include <span>

namespace lowlat::test {

using Arguments = std::vector<std::string>;

template <typename... Values>
void require(bool holds, fmt::format_string<Values...> otherwise, Values &&...values) {
    if (!holds)
        throw Failure(Cause::failed, otherwise, std::forward<Values>(values)...);
}

template <typename Result> Result check_call(Result result, const char *what) {
    const int number = errno;
    require(result >= 0, "{}: {}", what, describe_errno(number));
    return result;
}

// One of the variables that scripts/vm/guest-nic.sh exports.
inline std::string from_guest(const char *variable) {
    const char *value = secure_getenv(variable);
    require(value != nullptr, "{} is not set; this runs only in a guest", variable);
    return value;
}

inline std::string guest_device() { return from_guest("DEVICE"); }

// Mostly at the edges, where checks go wrong.
inline uint32_t wild(Random &random, uint32_t limit) {
    return random.one_of({0, 1, limit - 1, limit, limit + 1, random.below(limit + 1), 0x7fffffff,
                          0x80000000, 0xffffffff, 1U << random.below(32), random.word()});
}

inline void scramble(Random &random, std::span<std::byte> bytes) {
    for (std::byte &byte : bytes)
        byte = static_cast<std::byte>(random.word());
}

// Between the messages of steady traffic, which must leave the guest time for other things.
inline std::chrono::nanoseconds pace() {
    static const bool on_debug_kernel = access("/sys/kernel/debug/kmemleak", F_OK) == 0;
    return std::chrono::milliseconds(on_debug_kernel ? 300 : 20);
}

// True once SIGTERM has come. From the first call on, it interrupts nothing.
inline bool told_to_stop() {
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGTERM);
    pthread_sigmask(SIG_BLOCK, &signals, nullptr);
    return sigpending(&signals) == 0 && sigismember(&signals, SIGTERM) == 1;
}

} // namespace lowlat::test
