// SPDX-License-Identifier: MIT
// A channel's memory as a poller in user space needs it: resident, and safe whatever a client does.
#pragma once

#include "user/memfd.hpp"

#include <optional>

namespace lowlat::user {

class Memory {
public:
    Memory(const std::string &name, uint64_t size);
    Memory(const Memory &) = delete;
    Memory &operator=(const Memory &) = delete;
    Memory(Memory &&) = delete;
    Memory &operator=(Memory &&) = delete;
    ~Memory();

    [[nodiscard]] const Memfd &file() const { return file_; }

    // Call once a NIC has pinned the pages; from then on a hole would part its view from ours.
    void watch_for_holes();
    [[nodiscard]] bool damaged() const;

private:
    Memfd file_;
    std::optional<Memfd> witness_;
    size_t guard_;
};

} // namespace lowlat::user
