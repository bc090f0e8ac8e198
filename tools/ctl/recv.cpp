// SPDX-License-Identifier: MIT
#include "common/util/units.hpp"
#include "tools/ctl/commands.hpp"

#include <lowlat/stripe.hpp>

#include <cstdio>
#include <utility>

namespace lowlat {
namespace {

// A message is released only once it is written, so on a lossless wire a failure loses nothing.
void write_out(std::span<const std::byte> bytes, bool raw) {
    if (std::fwrite(bytes.data(), 1, bytes.size(), stdout) == bytes.size() &&
        (raw || std::putchar('\n') != EOF) && std::fflush(stdout) == 0)
        return;
    fmt::print(stderr, "lowlatctl: cannot write the output: {}\n", describe_errno(errno));
    std::_Exit(1); // unwinding would release it
}

// It says so too. NVIDIA's emulator computes no CRC, which is noted once.
bool is_damaged(const Message &message, uint64_t number, bool &noted_no_crc) {
    if (message.metadata().crc == 0) {
        if (!std::exchange(noted_no_crc, true))
            fmt::print(stderr, "lowlatctl: message {} has no CRC, so it is not checked\n", number);
        return false;
    }
    if (message.crc_matches())
        return false;
    fmt::print(stderr, "lowlatctl: message {} is damaged: {}\n", number, lowlat_error());
    return true;
}

// Gives `handle` each message and its number, until --count or --timeout is reached.
template <typename Source, typename Handle>
void receive_each(Source &source, const Arguments &arguments, const Handle &handle) {
    const Timeout timeout = arguments.timeout_ns ? Timeout(*arguments.timeout_ns) : forever;
    for (uint64_t number = 1; number <= arguments.count.value_or(UINT64_MAX); number++) {
        const auto message = source.receive(timeout);
        if (!message && arguments.count)
            throw Failure(Cause::failed, "only {} of {} messages came; then none for {}",
                          number - 1, *arguments.count,
                          write_duration(arguments.timeout_ns.value_or(0)));
        if (!message)
            break;
        handle(message, number);
    }
}

void refuse_sender(const Arguments &arguments, const lowlat_info &info) {
    if (arguments.show_sender && info.wire != LOWLAT_WIRE_UD)
        throw Failure(Cause::invalid, "--sender: {} '{}' has one peer; only ud has senders",
                      arguments.names_stripe() ? "stripe" : "channel", arguments.name);
}

int receive_stripe(const Arguments &arguments) {
    auto stripe = Stripe::open(arguments.name, LOWLAT_SLEEP);
    refuse_sender(arguments, stripe.member_info(0));
    receive_each(stripe, arguments, [&](const Stripe::Message &message, uint64_t /*number*/) {
        write_out(message.bytes(), arguments.raw);
    });
    return 0;
}

int receive_channel(const Arguments &arguments) {
    auto channel = Channel::open(arguments.name, LOWLAT_SLEEP);
    const lowlat_info info = channel.info();
    refuse_sender(arguments, info);
    bool whole = true;
    bool noted_no_crc = false;

    receive_each(channel, arguments, [&](const Message &message, uint64_t number) {
        if (arguments.show_sender) {
            const lowlat_address sender = message.sender();
            fmt::print("{} {} ", Address::from_bytes(sender.gid).text(), sender.qpn);
        }
        write_out(message.bytes(), arguments.raw);
        if (message.lost_before() != 0)
            fmt::print(stderr, "lowlatctl: {} lost or dropped before message {}\n",
                       message.lost_before(), number);
        if (message.after_resync() && info.wire == LOWLAT_WIRE_RC && number > 1)
            fmt::print(stderr,
                       "lowlatctl: the connection was made anew before message {}, and some may be "
                       "missing\n",
                       number);
        if (info.metadata != 0 && is_damaged(message, number, noted_no_crc))
            whole = false;
        if (message.overrun()) {
            fmt::print(stderr, "lowlatctl: message {} was overrun\n", number);
            whole = false;
        }
    });
    return whole ? 0 : 1;
}

} // namespace

int recv(const Arguments &arguments) {
    return arguments.names_stripe() ? receive_stripe(arguments) : receive_channel(arguments);
}

} // namespace lowlat
