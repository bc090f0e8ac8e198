// SPDX-License-Identifier: MIT
#include "tools/fpga/plan.hpp"

#include "common/util/failure.hpp"

namespace lowlat::fpga {

Target target_of(const ChannelInfo &info) {
    if (info.wire != "hsb")
        throw Failure(Cause::invalid, "channel '{}' is on the {} wire; an FPGA needs hsb",
                      info.name, info.wire);
    const auto address = Address::parse(info.gid.value_or(""));
    if (!info.qpn || !address)
        throw Failure(Cause::failed, "channel '{}' is {}: {}", info.name, info.state,
                      info.detail.value_or("its device has no address"));
    if (!info.rkey)
        throw Failure(Cause::denied,
                      "permission denied: the rkey of channel '{}' is hidden from "
                      "you; run the command again with sudo",
                      info.name);
    const uint32_t padded_size = (info.slot_size + 127) / 128 * 128;
    return {.address = *address,
            .qpn = *info.qpn,
            .rkey = *info.rkey,
            .base = info.base.value_or(0),
            .pages = info.slots,
            .stride = info.stride,
            .frame_size = info.slot_size,
            .metadata_offset = info.metadata ? padded_size : 0,
            .page_only = info.numbering == "page"};
}

} // namespace lowlat::fpga
