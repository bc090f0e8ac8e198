// SPDX-License-Identifier: MIT
// rc channels that are joined in pairs, behind an attach socket. Nothing moves unless it is asked.
#pragma once

#include "tests/fake/message_rig.hpp"
#include "tests/fake/temporary_directory.hpp"

#include <cstring>
#include <map>
#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>

namespace lowlat::test {

class Links {
public:
    Links() {
        sockaddr_un address{AF_UNIX, {}};
        (folder() / LOWLAT_ATTACH_SOCKET).string().copy(address.sun_path, sizeof(address.sun_path));
        fake_require(bind(listener(), reinterpret_cast<sockaddr *>(&address), sizeof(address)) ==
                     0);
        fake_require(listen(listener(), 1) == 0);
    }

    // For $LOWLAT_RUN_DIR.
    [[nodiscard]] std::filesystem::path folder() const { return folder_.path(); }
    [[nodiscard]] int listener() const { return listener_.get(); }

    void add(const std::string &name, const lowlat_settings &settings) {
        ends_.try_emplace(name, settings);
    }

    void join(const std::string &one, const std::string &other, uint32_t slots, uint32_t size) {
        for (const std::string &name : {one, other}) {
            add(name, settings_for(LOWLAT_WIRE_RC, slots, size));
            ends_.at(name).peer = name == one ? other : one;
        }
    }

    MessageRig &rig(const std::string &name) { return ends_.at(name).rig; }

    // Takes up to `most` of a channel's sends to its peer. Returns how many.
    uint32_t carry(const std::string &name, uint32_t most = UINT32_MAX) {
        MessageRig &from = rig(name);
        MessageRig &to = rig(ends_.at(name).peer);
        uint32_t count = 0;
        for (;; count++) {
            to.drain(); // first, so that what is confirmed can be received
            from.drain();
            if (count == most || from.verbs.transmitted == from.verbs.posted ||
                to.verbs.arrived == to.verbs.receives_posted)
                return count;
            to.land(from.transmit(1).front());
        }
    }

    void carry_all() {
        for (const auto &[name, end] : ends_)
            if (!end.peer.empty())
                carry(name);
    }

    // Each changes both ends of a link. Sends that no turn has posted yet wait for the mend.
    void cut(const std::string &name) { change(name, LOWLAT_STATE_FAILED); }
    void mend(const std::string &name) { change(name, LOWLAT_STATE_UP); }

    // This changes one end, and leaves its connection alone.
    void set_state(const std::string &name, lowlat_state state) {
        lowlat_engine_set_state(&rig(name).engine, state, ends_.at(name).generation);
    }

    // Detaches the clients that have left, and answers one that asks within that time.
    void serve(std::chrono::microseconds patience) {
        const timespec limit{0, patience.count() * 1000};
        pollfd asking{listener(), POLLIN, 0};
        const bool is_asked = ppoll(&asking, 1, &limit, nullptr) == 1;
        for (auto &[name, end] : ends_) {
            pollfd lease{end.lease.get(), 0, 0};
            if (end.lease && poll(&lease, 1, 0) == 1) {
                end.rig.detach();
                end.lease = Fd();
            }
        }
        if (is_asked)
            answer(Fd(accept4(listener(), nullptr, nullptr, SOCK_CLOEXEC)));
    }

private:
    struct End {
        explicit End(const lowlat_settings &settings) : rig(settings) {}

        MessageRig rig;
        std::string peer;
        uint32_t generation = 1;
        Fd lease;
    };

    void change(const std::string &name, lowlat_state state) {
        for (const std::string &each : {name, ends_.at(name).peer}) {
            End &end = ends_.at(each);
            end.rig.reset_nic(state == LOWLAT_STATE_UP);
            end.generation += state == LOWLAT_STATE_UP ? 1 : 0;
            set_state(each, state);
        }
    }

    void answer(const Fd &client) {
        lowlat_attach_request request{};
        fake_require(recv(client.get(), &request, sizeof(request), 0) == sizeof(request));
        lowlat_attach_reply reply{};
        reply.magic = LOWLAT_ATTACH_MAGIC;
        const auto found = ends_.find(request.name);
        if (found == ends_.end() || found->second.lease) {
            reply.error = found == ends_.end() ? ENOENT : EBUSY;
            ("cannot attach to " + std::string(request.name)).copy(reply.message, 100);
            send(client.get(), &reply, sizeof(reply), MSG_NOSIGNAL);
            return;
        }

        End &end = found->second;
        std::array<int, 2> lease{};
        fake_require(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, lease.data()) == 0);
        end.lease = Fd(lease[0]);
        const Fd theirs(lease[1]);
        end.rig.attach();

        const std::array fds = {end.rig.memfd.get(), end.rig.notify.get(), kicks_.get(), lease[1]};
        alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(fds))> control{};
        iovec vector{&reply, sizeof(reply)};
        const msghdr message{nullptr, 0, &vector, 1, control.data(), control.size(), 0};
        cmsghdr *header = CMSG_FIRSTHDR(&message);
        header->cmsg_len = CMSG_LEN(sizeof(fds));
        header->cmsg_level = SOL_SOCKET;
        header->cmsg_type = SCM_RIGHTS;
        std::memcpy(CMSG_DATA(header), fds.data(), sizeof(fds));
        sendmsg(client.get(), &message, MSG_NOSIGNAL);
    }

    TemporaryDirectory folder_;
    Fd listener_{socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0)};
    Fd kicks_{eventfd(0, EFD_NONBLOCK)};
    std::map<std::string, End> ends_;
};

} // namespace lowlat::test
