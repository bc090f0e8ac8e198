// SPDX-License-Identifier: MIT
#include "tools/fpga/host.hpp"

#include "common/config/settings.hpp"
#include "common/report/report.hpp"
#include "common/util/process.hpp"

#include <nlohmann/json.hpp>

#include <csignal>

namespace lowlat::fpga {
namespace {

std::atomic<bool> stop_signalled; // NOLINT(*-non-const-global-variables): set by a signal

} // namespace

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

std::pair<Target, std::string> Host::read_target() {
    const ChannelInfo &info = info_ =
        Json::parse(lowlatctl({"channel", "show", channel_, "--json"})).get<ChannelInfo>();
    if (info.board)
        throw Failure(Cause::busy,
                      "channel '{}' belongs to board {}; add another channel to test with",
                      channel_, *info.board);
    has_own_peer_ = info.lent ? info.lent_from.has_value() : info.peer.has_value();
    return {target_of(info), info.device.value_or("")};
}

Loan::Loan(const Host &host, const Link &link) : host_(host) {
    try {
        (void)host.lowlatctl({"channel", "lend", host.channel_, "--peer", link.address().text(),
                              "--qpn", std::to_string(link.qpn()), "--packet-size",
                              std::to_string(link.packet_size())});
    } catch (const Failure &) {
        // Ctrl-C ends lowlatctl too, perhaps after the lending. After a refusal nothing is ours.
        if (stop_signalled)
            give_back();
        throw;
    }
}

void Loan::give_back() const noexcept {
    try {
        if (host_.has_own_peer_)
            (void)host_.lowlatctl({"channel", "reclaim", host_.channel_});
    } catch (const std::exception &error) {
        std::fprintf(stderr, "The channel is still lent, since %s\n", error.what());
    }
}

const std::atomic<bool> &catch_stop_signals() {
    for (const int number : {SIGINT, SIGTERM, SIGHUP})
        // Under nohup, SIGHUP stays ignored.
        if (std::signal(number, [](int) { stop_signalled = true; }) == SIG_IGN && number == SIGHUP)
            std::signal(number, SIG_IGN);
    return stop_signalled;
}

} // namespace lowlat::fpga
