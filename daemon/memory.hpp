// SPDX-License-Identifier: MIT
// A channel's memfd, mapped for as long as the engine needs to pin or check it.
#pragma once

#include "model/handle.hpp"

#include <lowlat/abi/ioctl.h>

#include <string>

namespace lowlat {

// lowlatd never touches the pages: a client may have made that a SIGBUS.
class ChannelMemory {
public:
    // Sealed, and on huge pages if it is large and there are some.
    static ChannelMemory create(const std::string &name, uint64_t size);
    static ChannelMemory map(Fd file);

    [[nodiscard]] lowlat_ioc_memory for_ioctl() const;
    Fd take_file() && { return std::move(file_); }

private:
    struct Unmap {
        size_t size;
        void operator()(void *address) const;
    };

    ChannelMemory(Fd file, size_t size, int flags);
    static ChannelMemory create_with(const std::string &name, uint64_t size, unsigned flags);

    Fd file_;
    std::unique_ptr<void, Unmap> mapping_;
};

} // namespace lowlat
