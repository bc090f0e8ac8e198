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

} // namespace lowlat
