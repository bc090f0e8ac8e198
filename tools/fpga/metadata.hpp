// SPDX-License-Identifier: MIT
// The block that a Sensor Bridge writes after a frame. It shares no code with libclient's reader.
#pragma once

#include <cstdint>
#include <span>

namespace lowlat::fpga {

inline constexpr uint32_t metadata_size = 128;

void write_metadata(std::span<std::byte> block, std::span<const std::byte> frame, uint64_t number,
                    uint64_t psn);

} // namespace lowlat::fpga
