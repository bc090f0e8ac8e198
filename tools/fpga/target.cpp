// SPDX-License-Identifier: MIT
#include "tools/fpga/plan.hpp"

#include "common/config/settings.hpp"
#include "tools/fpga/metadata.hpp"

namespace lowlat::fpga {

uint32_t Target::body_size(uint32_t length) const {
    if (joins_metadata)
        return metadata_offset + metadata_size;
    return metadata_offset != 0 ? frame_size : length;
}

uint32_t Target::packets_in(uint32_t length, uint32_t packet_size) const {
    return (body_size(length) + packet_size - 1) / packet_size + (has_metadata_packet() ? 1 : 0);
}

Target target_of(const ChannelInfo &info) {
    if (info.wire != "hsb")
        throw Failure(Cause::invalid, "channel '{}' is on the {} wire; an FPGA needs hsb",
                      info.name, info.wire);
    const bool is_virtual = info.device == virtual_device;
    const auto address = is_virtual ? Address{} : Address::parse(info.gid.value_or(""));
    if (!info.qpn || !address)
        throw Failure(Cause::failed, "channel '{}' is {}: {}", info.name, info.state,
                      info.detail.value_or("its device has no address"));
    if (!info.rkey && !is_virtual)
        throw Failure(Cause::denied,
                      "permission denied: the rkey of channel '{}' is hidden from "
                      "you; run the command again with sudo",
                      info.name);
    const uint32_t padded_size = (info.slot_size + 127) / 128 * 128;
    return {.address = *address,
            .qpn = *info.qpn,
            .rkey = info.rkey.value_or(0),
            .base = info.base.value_or(0),
            .pages = info.slots,
            .stride = info.stride,
            .frame_size = info.slot_size,
            .metadata_offset = info.metadata ? padded_size : 0,
            .page_only = info.numbering == "page",
            .has_nameless_fallbacks = info.workers > 1 && !info.fallback_copy};
}

} // namespace lowlat::fpga
