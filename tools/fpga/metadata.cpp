// SPDX-License-Identifier: MIT
#include "tools/fpga/metadata.hpp"

#include <boost/crc.hpp>

#include <algorithm>
#include <chrono>

namespace lowlat::fpga {

void write_metadata(std::span<std::byte> block, std::span<const std::byte> frame, uint64_t number,
                    uint64_t psn) {
    const auto put = [block](size_t offset, size_t size, uint64_t value) {
        for (; size != 0; value >>= 8U)
            block[offset + --size] = static_cast<std::byte>(value);
    };
    boost::crc_32_type crc;
    crc.process_bytes(frame.data(), frame.size());
    const auto now = static_cast<uint64_t>(
        std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count());

    std::ranges::fill(block, std::byte{0});
    put(4, 4, psn);
    put(8, 4, ~crc.checksum());
    put(24, 8, frame.size());
    put(34, 2, number);
    for (const size_t time : {12U, 36U}) {
        put(time, 8, now / 1'000'000'000);
        put(time + 8, 4, now % 1'000'000'000);
    }
}

} // namespace lowlat::fpga
