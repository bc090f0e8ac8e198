// SPDX-License-Identifier: MIT
#include "user/local.hpp"

#include "libclient/adopt.h"
#include "user/engine.hpp"
#include "user/virtual_queue.hpp"

#include <sys/prctl.h>

namespace lowlat::user {

Local::Local() : engine_(std::make_shared<Engine>()) {}

void Local::add(const std::string &name, const lowlat_settings &settings) {
    if (settings.wire != LOWLAT_WIRE_LOOP)
        fail(EINVAL, "only the loop wire runs without lowlatd");
    engine_->create(name, settings);
}

VirtualBoard &Local::add_virtual(const std::string &name, const lowlat_settings &settings) {
    VirtualBoard *board = nullptr;
    const auto open = [&](const Queue::Owner &owner) { return open_virtual_queue(owner, board); };
    lowlat_path path{};
    path.mtu = LOWLAT_MAX_DATAGRAM;
    engine_->create(name, settings, open).connect(path);
    return *board;
}

void Local::remove(const std::string &name) { engine_->remove(name); }

lowlat::Channel Local::open(const std::string &name, unsigned flags) {
    lowlat_holder holder{static_cast<uint32_t>(getpid()), getuid(), {}};
    prctl(PR_GET_NAME, holder.command);
    engine_->handle_events();
    const Attachment attachment = engine_->find(name).attach(holder, lowlat_attach_flags(flags));

    std::array<int, LOWLAT_FD_COUNT> fds{};
    std::ranges::transform(attachment, fds.begin(), &Fd::get);
    lowlat_channel *handle = nullptr;
    detail::check(lowlat_adopt(name.c_str(), flags, fds.data(), &handle));
    return lowlat::Channel(handle);
}

Observed Local::observe(const std::string &name) {
    engine_->handle_events();
    return engine_->find(name).observe();
}

} // namespace lowlat::user
