// SPDX-License-Identifier: MIT
// Carries a plan out. Whatever is to be compared takes turns, since a machine's speed drifts.
#pragma once

#include "tools/bench/measure/exchange.hpp"
#include "tools/bench/measure/result.hpp"

#include <functional>

namespace lowlat::bench {

struct Setup {
    std::string engine;
    uint32_t size = 0;
    uint32_t batch = 0;
    uint32_t idle_channels = 0;
    uint32_t nics = 1;
};

// Brings up one contender at a time, so that no other spins meanwhile.
class Stage {
public:
    Stage() = default;
    Stage(const Stage &) = delete;
    Stage &operator=(const Stage &) = delete;
    Stage(Stage &&) = delete;
    Stage &operator=(Stage &&) = delete;
    virtual ~Stage() = default;

    [[nodiscard]] virtual Scene scene() const = 0;
    // Ends the contender before, if that is still there. The path is valid until close().
    virtual Path &open(const Setup &setup) = 0;
    // Of the contender that was opened last.
    [[nodiscard]] virtual std::optional<Datapath> datapath() const { return std::nullopt; }
    // What the answering side saw since the last call.
    virtual Inside look() = 0;
    virtual void close() = 0;
};

// Called only while no message is out, with how much is done, from 0 to 1. If it is empty, a
// round has no pauses.
using Progress = std::function<void(const Setup &, double)>;

// Throws only if it has nothing to report; otherwise the result says what cut it short.
Result run_rounds(const Plan &plan, Stage &stage, const Progress &progress,
                  const std::atomic<bool> &stop);

} // namespace lowlat::bench
