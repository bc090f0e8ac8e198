// SPDX-License-Identifier: MIT
#include "common/util/units.hpp"
#include "tools/ctl/commands.hpp"

#include <lowlat/client.hpp>

#include <cstdio>
#include <utility>

namespace lowlat {
namespace {

// A message is released only once it is written, so on a lossless wire a failure loses nothing.
void write_out(const Message &message, bool raw) {
    const auto bytes = message.bytes();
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

} // namespace

int recv(const Arguments &arguments) {
    const Timeout timeout = arguments.timeout_ns ? Timeout(*arguments.timeout_ns) : forever;
    auto channel = Channel::open(arguments.name, LOWLAT_SLEEP);
    const lowlat_info info = channel.info();
    if (arguments.show_sender && info.wire != LOWLAT_WIRE_UD)
        throw Failure(Cause::invalid, "--sender: channel '{}' has one peer; only ud has senders",
                      arguments.name);
    bool whole = true;
    bool noted_no_crc = false;

    for (uint64_t number = 1; number <= arguments.count.value_or(UINT64_MAX); number++) {
        const Message message = channel.receive(timeout);
        if (!message && arguments.count)
            throw Failure(Cause::failed, "only {} of {} messages came; then none for {}",
                          number - 1, *arguments.count,
                          write_duration(arguments.timeout_ns.value_or(0)));
        if (!message)
            break;

        if (arguments.show_sender) {
            const lowlat_address sender = message.sender();
            fmt::print("{} {} ", Address::from_bytes(sender.gid).text(), sender.qpn);
        }
        write_out(message, arguments.raw);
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
    }
    return whole ? 0 : 1;
}

} // namespace lowlat
