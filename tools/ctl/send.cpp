// SPDX-License-Identifier: MIT
#include "common/util/words.hpp"
#include "tools/ctl/commands.hpp"

#include <lowlat/stripe.hpp>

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

void require_up(const std::string &name, const lowlat_info &info) {
    if (info.state != LOWLAT_STATE_UP)
        throw Failure(Cause::failed,
                      "channel '{0}' is {1}, not up; see: lowlatctl channel show {0}", name,
                      state_name(info.state));
}

void refuse_destination(const Arguments &arguments, const lowlat_info &info) {
    if (Peer::from_words(arguments.words) && info.wire != LOWLAT_WIRE_UD)
        throw SettingFailure("peer", "only on ud can a message go elsewhere; leave it out");
}

class ChannelSender {
public:
    static constexpr const char *kind = "channel";

    explicit ChannelSender(const Arguments &arguments)
        : name_(arguments.name), destination_(Peer::from_words(arguments.words)),
          channel_(Channel::open(name_, LOWLAT_SLEEP)), info_(channel_.info()) {
        refuse_destination(arguments, info_);
        require_up(name_, info_);
    }

    [[nodiscard]] lowlat_info info() const { return info_; }

    void send(const std::string &message) {
        Buffer buffer = claim();
        std::memcpy(buffer.bytes().data(), message.data(), message.size());
        if (destination_)
            buffer.address_to(parse_address(destination_->address.text(), destination_->qpn));
        buffer.send(message.size());
        next_number_ = buffer.sequence() + 1;
        sent_++;
    }

    void finish() {
        try {
            while (!channel_.flush(patience))
                check();
        } catch (const Error &) {
            check();
            throw;
        }
    }

private:
    static constexpr std::chrono::milliseconds patience{250};

    Buffer claim() {
        try {
            for (;;) {
                Buffer buffer = channel_.claim(patience);
                check();
                if (buffer)
                    return buffer;
            }
        } catch (const Error &error) {
            if (error.code() != std::errc::no_buffer_space)
                throw;
            throw Failure(Cause::busy,
                          "channel '{0}' is full after {1} messages, and the rest were not sent; "
                          "empty it with: lowlatctl recv {0}",
                          name_, sent_);
        }
    }

    // Nothing more is sent once there may be a gap.
    void check() {
        const bool reliable = info_.wire == LOWLAT_WIRE_RC;
        if (const auto failed = channel_.unconfirmed(); !failed.empty())
            throw Failure(Cause::failed,
                          "message {0} {1}, and sending stopped after message {2}; see: lowlatctl "
                          "channel show {3}",
                          sent_ + 1 - (next_number_ - failed.front()),
                          reliable ? "is the first that was not confirmed"
                                   : "did not leave (is there a peer, and does it answer?)",
                          sent_, name_);
        if (reliable && channel_.info().state == LOWLAT_STATE_FAILED)
            throw Failure(Cause::failed,
                          "the connection has ended, and not all {1} messages were confirmed; see: "
                          "lowlatctl channel show {0}",
                          name_, sent_);
    }

    std::string name_;
    std::optional<Peer> destination_;
    Channel channel_;
    lowlat_info info_;
    uint64_t sent_ = 0;
    uint32_t next_number_ = 0;
};

// A stripe stops by itself at a failure, and says what was confirmed.
class StripeSender {
public:
    static constexpr const char *kind = "stripe";

    explicit StripeSender(const Arguments &arguments)
        : stripe_(Stripe::open(arguments.name, LOWLAT_SLEEP)) {
        refuse_destination(arguments, info());
        size_t place = 0;
        for (const std::string &name : sys::list_items(arguments.name))
            require_up(name, stripe_.member_info(place++));
    }

    [[nodiscard]] lowlat_info info() const { return stripe_.member_info(0); }

    void send(const std::string &message) {
        Stripe::Buffer buffer = stripe_.claim();
        std::ranges::copy(std::as_bytes(std::span(message)), buffer.bytes().begin());
        buffer.send(message.size());
    }

    void finish() { stripe_.flush(); }

private:
    Stripe stripe_;
};

template <typename Sender> int send_input(const Arguments &arguments) {
    Sender sender(arguments);
    const lowlat_info info = sender.info();
    const size_t largest = info.largest_send;
    for (uint64_t sent = 0; const auto message = read_message(arguments.raw, largest); sent++) {
        if (message->size() > largest) {
            sender.finish();
            throw Failure(Cause::failed,
                          "line {} is longer than the {}-byte {} of {} '{}'; the {} before it were "
                          "sent; --raw would cut the input into blocks",
                          sent + 1, largest, largest < info.slot_size ? "path MTU" : "slots",
                          Sender::kind, arguments.name, sent);
        }
        sender.send(*message);
    }
    sender.finish();
    return 0;
}

} // namespace

int send(const Arguments &arguments) {
    return arguments.names_stripe() ? send_input<StripeSender>(arguments)
                                    : send_input<ChannelSender>(arguments);
}

} // namespace lowlat
