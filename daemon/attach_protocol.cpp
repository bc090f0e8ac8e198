// SPDX-License-Identifier: MIT
#include "daemon/attach_protocol.hpp"

#include "common/util/failure.hpp"

#include <algorithm>
#include <cstring>
#include <fstream>
#include <span>
#include <sys/socket.h>

namespace lowlat {
namespace {

// The kernel recorded these when the client connected, so they cannot be forged or raced.
std::pair<Caller, lowlat_holder> identify(int socket) {
    ucred credentials{};
    socklen_t size = sizeof(credentials);
    if (getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &credentials, &size) != 0)
        throw Failure(Cause::denied, "cannot tell who is asking");

    size = 0;
    getsockopt(socket, SOL_SOCKET, SO_PEERGROUPS, nullptr, &size);
    Caller caller{credentials.uid, std::vector<gid_t>(size / sizeof(gid_t))};
    if (getsockopt(socket, SOL_SOCKET, SO_PEERGROUPS, caller.groups.data(), &size) != 0)
        caller.groups.clear();
    caller.groups.push_back(credentials.gid);

    lowlat_holder holder{static_cast<uint32_t>(credentials.pid), credentials.uid, {}};
    std::string command = "?";
    std::getline(std::ifstream(fmt::format("/proc/{}/comm", credentials.pid)), command);
    command.copy(holder.command, sizeof(holder.command) - 1);
    return {caller, holder};
}

lowlat_tap_request read_request(int socket) {
    constexpr uint32_t known_flags =
        LOWLAT_ATTACH_FLAGS | LOWLAT_ATTACH_STANDBY | LOWLAT_ATTACH_TAP | LOWLAT_ATTACH_CABLE;
    lowlat_tap_request whole{};
    const lowlat_attach_request &request = whole.attach;
    const ssize_t size = recv(socket, &whole, sizeof(whole), MSG_DONTWAIT);
    if (size < ssize_t{sizeof(request)} || request.magic != LOWLAT_ATTACH_MAGIC ||
        strnlen(request.name, sizeof(request.name)) == sizeof(request.name))
        throw Failure(Cause::invalid, "that is not an attach request");
    if (request.abi_version != LOWLAT_ABI_VERSION || (request.flags & ~known_flags) != 0)
        throw Failure(Cause::invalid,
                      "lowlatd " LOWLAT_RELEASE " (ABI {}) cannot serve this libclient (ABI {}, "
                      "flags {:#x}); upgrade the older of the two",
                      LOWLAT_ABI_VERSION, request.abi_version, request.flags);
    return whole;
}

void send_reply(int socket, lowlat_worker_reply whole, std::span<const int> fds) {
    lowlat_attach_reply &reply = whole.attach;
    reply.magic = LOWLAT_ATTACH_MAGIC;
    reply.abi_version = LOWLAT_ABI_VERSION;
    iovec vector{&whole,
                 (reply.features & LOWLAT_FEATURE_WORKERS) != 0 ? sizeof(whole) : sizeof(reply)};
    alignas(cmsghdr) std::array<char, CMSG_SPACE(LOWLAT_FD_COUNT * sizeof(int))> control{};
    msghdr message{};
    message.msg_iov = &vector;
    message.msg_iovlen = 1;
    if (!fds.empty()) {
        message.msg_control = control.data();
        message.msg_controllen = control.size();
        cmsghdr *rights = CMSG_FIRSTHDR(&message);
        rights->cmsg_level = SOL_SOCKET;
        rights->cmsg_type = SCM_RIGHTS;
        rights->cmsg_len = CMSG_LEN(fds.size_bytes());
        std::memcpy(CMSG_DATA(rights), fds.data(), fds.size_bytes());
    }
    sendmsg(socket, &message, MSG_DONTWAIT | MSG_NOSIGNAL);
}

} // namespace

Applicant read_applicant(int socket) {
    const auto [request, snap_length] = read_request(socket);
    const auto [caller, holder] = identify(socket);
    return {request.name, caller, holder, request.flags, request.features, snap_length};
}

void send_attachment(int socket, const Attachment &attachment, uint32_t features,
                     const lowlat_seat &seat) {
    lowlat_attach_reply reply{};
    reply.features = features;
    std::array<int, LOWLAT_FD_COUNT> fds{};
    std::ranges::transform(attachment, fds.begin(), &Fd::get);
    send_reply(socket, {reply, seat}, fds);
}

void send_refusal(int socket, int error, std::string_view text) {
    lowlat_attach_reply reply{};
    reply.error = static_cast<uint32_t>(error);
    text.copy(reply.message, sizeof(reply.message) - 1);
    send_reply(socket, {reply, {}}, {});
}

void send_refusal(int socket, const std::exception &why) {
    const auto *failure = dynamic_cast<const Failure *>(&why);
    send_refusal(socket, failure != nullptr ? failure->error_number() : EIO, why.what());
}

} // namespace lowlat
