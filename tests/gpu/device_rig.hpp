// SPDX-License-Identifier: MIT
#pragma once

#include "tests/fake/rig.hpp"
#include "tests/gpu/lanes.hpp"

namespace lowlat::test {

// What device::Registration gives a kernel.
class CpuHandle {
public:
    explicit CpuHandle(void *memory) : scratch_(lowlat_ring_scratch_words(memory)) {
        lowlat_ring_init(&state.ring, memory, scratch_.data());
    }

    device::Handle get() { return {&state, &stop}; }

    device::State state{};
    uint64_t stop = 0;

private:
    std::vector<uint32_t> scratch_;
};

// An engine on the fake NIC, attached to as a kernel's host would.
struct DeviceRig : Rig {
    explicit DeviceRig(const lowlat_settings &settings)
        : Rig(settings),
          handle((attach(LOWLAT_ATTACH_TAGGED_WORDS | LOWLAT_ATTACH_KEEP_HOT), memory.data())) {}

    // One turn of the poller and of the NIC.
    void step() {
        poll();
        std::ranges::move(transmit(), std::back_inserter(sent));
    }

    CpuHandle handle;
    std::vector<std::string> sent;
};

} // namespace lowlat::test
