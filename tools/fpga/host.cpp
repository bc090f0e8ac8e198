// SPDX-License-Identifier: MIT
#include "tools/fpga/host.hpp"

#include "common/config/settings.hpp"
#include "common/report/report.hpp"
#include "common/util/process.hpp"

#include <nlohmann/json.hpp>

namespace lowlat::fpga {

Host::Host(std::string channel, std::string via)
    : channel_(std::move(channel)), via_(std::move(via)) {
    // This also keeps it a plain word for a remote shell.
    check_channel_name(channel_);
}

std::string Host::lowlatctl(const std::vector<std::string> &arguments) const {
    Lowlatctl child(via_, arguments);
    std::string output;
    std::array<char, 4096> block{};
    for (ssize_t size = 0; (size = read(child.output(), block.data(), block.size())) > 0;)
        output.append(block.data(), static_cast<size_t>(size));
    if (!child.finish())
        throw Failure(Cause::failed, "this failed: {}", child.command());
    return output;
}

std::pair<Target, std::string> Host::read_target() const {
    const auto info =
        Json::parse(lowlatctl({"channel", "show", channel_, "--json"})).get<ChannelInfo>();
    return {target_of(info), info.device.value_or("")};
}

void Host::connect(const Address &address, uint32_t qpn) const {
    (void)lowlatctl(
        {"channel", "connect", channel_, "--peer", address.text(), "--qpn", std::to_string(qpn)});
}

} // namespace lowlat::fpga
