// SPDX-License-Identifier: MIT
#pragma once

#include <cstdint>
#include <string>

namespace lowlat {

// A list in the kernel's form, such as "0-3,8".
struct CpuList {
    std::string text;

    static CpuList present();
    static CpuList online();

    [[nodiscard]] bool contains(uint32_t cpu) const;
    [[nodiscard]] uint32_t last() const;
};

// Where a channel that names no CPU is polled: on a CPU of the applied tuning or, with none, on the
// one that `lowlatctl tune` would choose. The name may be empty. The answer changes only when a
// tuning is applied or reverted, or a CPU or the device comes or goes.
uint32_t default_poller_cpu(const std::string &rdma_device);

} // namespace lowlat
