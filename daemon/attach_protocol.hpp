// SPDX-License-Identifier: MIT
// lowlatd's end of <lowlat/abi/attach.h>.
#pragma once

#include "common/host/accounts.hpp"
#include "user/lease.hpp"

namespace lowlat {

// Who asks for which channel.
struct Applicant {
    std::string name;
    Caller caller;
    lowlat_holder holder{};
    uint32_t flags = 0;
    uint32_t features = 0;
    uint32_t snap_length = 0; // for a tap

    [[nodiscard]] bool stands_by() const { return (flags & LOWLAT_ATTACH_STANDBY) != 0; }
};

Applicant read_applicant(int socket);

// If the client has gone, this fails, and closing our copy of the lease detaches it.
void send_attachment(int socket, const Attachment &attachment, uint32_t features,
                     const lowlat_seat &seat = {});
void send_refusal(int socket, int error, std::string_view text);
void send_refusal(int socket, const std::exception &why);

} // namespace lowlat
