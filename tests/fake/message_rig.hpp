// SPDX-License-Identifier: MIT
// A rig whose client is libclient itself, and whose peer may speak rc or ud.
#pragma once

#include "libclient/adopt.h"
#include "tests/fake/rig.hpp"

#include <lowlat/client.hpp>

namespace lowlat::test {

inline std::string text_of(const Message &message) {
    return {reinterpret_cast<const char *>(message.bytes().data()), message.bytes().size()};
}

class MessageRig : public Rig {
public:
    using Rig::Rig;

    Channel open() {
        attach();
        const std::array fds = {memfd.get(), notify.get(), kick_.get(), kick_.get()};
        lowlat_channel *handle = nullptr;
        detail::check(lowlat_adopt("rig", 0, fds.data(), nullptr, nullptr, &handle));
        return Channel(handle);
    }

    // Returns the send's number, or nothing if there was no room.
    static std::optional<uint32_t> send_by(Channel &channel, const std::string &text,
                                           const lowlat_address *to = nullptr) {
        Buffer buffer = channel.claim(Timeout(0));
        if (!buffer)
            return std::nullopt;
        text.copy(reinterpret_cast<char *>(buffer.bytes().data()), buffer.bytes().size());
        if (to != nullptr)
            buffer.address_to(*to);
        buffer.send(text.size());
        return buffer.sequence();
    }

    // Returns false if no receive is posted. On ud the `text` starts with a GRH.
    bool land(std::string_view text, uint32_t qpn = 0, std::optional<uint32_t> immediate = {}) {
        if (verbs.arrived == verbs.receives_posted)
            return false;
        fake_receive &receive = verbs.receives[verbs.arrived % FAKE_RECEIVES];
        const lowlat_receive_request &request = receive.request;
        receive.sender_qpn = qpn;
        arrive({immediate ? 1 : 0, immediate.value_or(0), static_cast<uint32_t>(text.size())});
        for (const auto &[part, size] : {std::pair<uint8_t *, size_t>(request.grh, LOWLAT_GRH_SIZE),
                                         {request.payload, request.size},
                                         {request.spill, LOWLAT_MAX_DATAGRAM}})
            if (part != nullptr)
                text.remove_prefix(text.copy(reinterpret_cast<char *>(part), size));
        fake_require(text.empty());
        return true;
    }

    [[nodiscard]] bool was_kicked() const {
        eventfd_t count = 0;
        return eventfd_read(kick_.get(), &count) == 0;
    }

private:
    Fd kick_{eventfd(0, EFD_NONBLOCK)};
};

} // namespace lowlat::test
