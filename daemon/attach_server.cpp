// SPDX-License-Identifier: MIT
#include "daemon/attach_server.hpp"

#include <lowlat/abi/attach.h>

#include <cstring>
#include <fstream>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

namespace lowlat {
namespace {

// Anyone may connect. Past this many that say nothing, the oldest is dropped.
constexpr size_t most_silent = 128;

Fd listen_on(const std::filesystem::path &path) {
    sockaddr_un address{.sun_family = AF_UNIX, .sun_path = {}};
    if (path.native().size() >= sizeof(address.sun_path))
        throw Failure(Cause::invalid, "{} is too long for a socket", quote(path.native()));
    path.native().copy(address.sun_path, sizeof(address.sun_path) - 1);

    if (mkdir(path.parent_path().c_str(), 0) == 0)
        chmod(path.parent_path().c_str(), 0755);
    unlink(path.c_str());
    Fd socket(::socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
    if (!socket ||
        bind(socket.get(), reinterpret_cast<sockaddr *>(&address), sizeof(address)) != 0 ||
        chmod(path.c_str(), 0666) != 0 || listen(socket.get(), SOMAXCONN) != 0) {
        const int number = errno;
        throw Failure(Cause::failed, "cannot listen on {}: {}", path.native(),
                      describe_errno(number));
    }
    return socket;
}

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

lowlat_attach_request read_request(int socket) {
    lowlat_attach_request request{};
    const ssize_t size = recv(socket, &request, sizeof(request), MSG_DONTWAIT);
    if (size != sizeof(request) || request.magic != LOWLAT_ATTACH_MAGIC ||
        strnlen(request.name, sizeof(request.name)) == sizeof(request.name))
        throw Failure(Cause::invalid, "that is not an attach request");
    if (request.abi_version != LOWLAT_ABI_VERSION || (request.flags & ~LOWLAT_ATTACH_FLAGS) != 0)
        throw Failure(Cause::invalid,
                      "lowlatd " LOWLAT_RELEASE " (ABI {}) cannot serve this libclient (ABI {}, "
                      "flags {:#x}); upgrade the older of the two",
                      LOWLAT_ABI_VERSION, request.abi_version, request.flags);
    return request;
}

// If the client has gone, this fails, and closing our copy of the lease detaches it.
void send_reply(int socket, int error, std::string_view text, std::span<const int> fds = {}) {
    lowlat_attach_reply reply{
        LOWLAT_ATTACH_MAGIC, LOWLAT_ABI_VERSION, static_cast<uint32_t>(error), 0, {}};
    text.copy(reply.message, sizeof(reply.message) - 1);
    iovec vector{&reply, sizeof(reply)};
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

AttachServer::AttachServer(asio::io_context &io, Channels &channels,
                           const std::filesystem::path &directory)
    : io_(io), channels_(channels), path_(directory / LOWLAT_ATTACH_SOCKET),
      listener_(listen_on(path_)), watch_(io, listener_.get()), pause_(io) {
    await_client();
}

AttachServer::~AttachServer() { unlink(path_.c_str()); }

void AttachServer::await_client() {
    watch_.once(Watch::Direction::wait_read, [this] { accept(); });
}

Fd AttachServer::take_client() const {
    return Fd(accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
}

// A client that is left in the queue keeps the socket readable, so lowlatd would spin.
void AttachServer::turn_away(const Failure &why) {
    pause_.expires_after(std::chrono::milliseconds(50));
    pause_.async_wait([this](const auto &error) {
        if (!error)
            await_client();
    });
    reserve_.clear();
    if (Fd socket = take_client())
        send_reply(Stranger(io_, std::move(socket)).fd(), EMFILE, why.what());
    reserve_ = take_descriptors(reserved_descriptors);
}

void AttachServer::accept() {
    try {
        require_descriptors(descriptors_to_work);
    } catch (const Failure &failure) {
        turn_away(failure);
        return;
    }
    await_client();
    Fd socket = take_client();
    if (!socket)
        return;
    if (silent_.size() == most_silent) {
        send_reply(silent_.front()->fd(), EAGAIN,
                   fmt::format("{} connections to lowlatd have yet to ask, which is the most, and "
                               "this was the oldest; try again",
                               most_silent));
        silent_.pop_front();
    }
    const auto &newest = silent_.emplace_back(std::make_shared<Stranger>(io_, std::move(socket)));
    newest->once_readable([this, waiting = std::weak_ptr(newest)] {
        if (const auto stranger = waiting.lock()) {
            std::erase(silent_, stranger);
            serve(*stranger);
        }
    });
}

void AttachServer::serve(const Stranger &stranger) {
    const int socket = stranger.fd();
    try {
        if (!stranger.stop_listening())
            throw Failure(Cause::invalid, "an attach request carries no descriptors");
        const auto request = read_request(socket);
        const auto [caller, holder] = identify(socket);
        const Attachment attachment = channels_.attach(request.name, caller, holder, request.flags);

        std::array<int, LOWLAT_FD_COUNT> fds{};
        std::ranges::transform(attachment, fds.begin(), &Fd::get);
        send_reply(socket, 0, "", fds);
    } catch (const Failure &failure) {
        send_reply(socket, failure.error_number(), failure.what());
    } catch (const std::exception &error) {
        send_reply(socket, EIO, error.what());
    }
}

} // namespace lowlat
