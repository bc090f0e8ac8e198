// SPDX-License-Identifier: MIT
#include "ctl/commands.hpp"

#include <lowlat/client.hpp>

#include <cstdio>
#include <cstring>

namespace lowlat {
namespace {

// Returns nothing at the end of the input. A line is read one byte past `most`, and no further.
std::optional<std::string> read_message(bool raw, size_t most) {
    std::string message;
    int byte = 0;
    if (raw) {
        message.resize(most);
        message.resize(std::fread(message.data(), 1, most, stdin));
    } else {
        while (message.size() <= most && (byte = std::getchar()) != EOF && byte != '\n')
            message += static_cast<char>(byte);
    }
    if (std::ferror(stdin) != 0)
        throw Failure(Cause::invalid, "cannot read standard input: {}", describe_errno(errno));
    if (message.empty() && byte != '\n')
        return std::nullopt;
    return message;
}

Buffer claim(Channel &channel, const std::string &name, uint64_t sent) {
    try {
        return channel.claim();
    } catch (const Error &error) {
        if (error.code() != std::errc::no_buffer_space)
            throw;
        throw Failure(Cause::busy,
                      "channel '{0}' is full after {1} messages, and the rest were not sent; empty "
                      "it with: lowlatctl recv {0}",
                      name, sent);
    }
}

} // namespace

int send(const Arguments &arguments) {
    auto channel = Channel::open(arguments.name, LOWLAT_SLEEP);
    const lowlat_info info = channel.info();
    if (info.state != LOWLAT_STATE_UP)
        throw Failure(Cause::failed,
                      "channel '{0}' is {1}, not up; see: lowlatctl channel show {0}",
                      arguments.name, state_name(info.state));

    uint64_t sent = 0;
    for (; const auto message = read_message(arguments.raw, info.slot_size); sent++) {
        if (message->size() > info.slot_size)
            throw Failure(Cause::failed,
                          "line {} is longer than the {}-byte slots of channel '{}'; the {} before "
                          "it were sent; --raw would cut the input into blocks",
                          sent + 1, info.slot_size, arguments.name, sent);
        Buffer buffer = claim(channel, arguments.name, sent);
        std::memcpy(buffer.bytes().data(), message->data(), message->size());
        buffer.send(message->size());
    }
    channel.flush();
    return 0;
}

} // namespace lowlat
