// SPDX-License-Identifier: MIT
// What only a program that holds its own channels asks of the engine.
#include "libclient/adopt.h"
#include "user/channel.hpp"
#include "user/engine.hpp"
#include "user/virtual_queue.hpp"

#include <sys/prctl.h>

namespace lowlat::user {

VirtualBoard &Engine::add_virtual(const std::string &name, const lowlat_settings &settings) {
    Channel &channel = add(name, settings, open_virtual_queue);
    channel.connect(virtual_path());
    return *channel.virtual_board();
}

lowlat::Channel Engine::open(const std::string &name, unsigned flags) {
    lowlat_holder holder{static_cast<uint32_t>(getpid()), getuid(), {}};
    prctl(PR_GET_NAME, holder.command);
    // With none free, the attach says so.
    const lowlat_seat seat = observe(name).free_seat().value_or(lowlat_seat{});
    const Attachment attachment =
        find(name).attach(holder, lowlat_attach_flags(flags), seat.worker);

    std::array<int, LOWLAT_FD_COUNT> fds{};
    std::ranges::transform(attachment, fds.begin(), &Fd::get);
    lowlat_channel *handle = nullptr;
    detail::check(lowlat_adopt(name.c_str(), flags, fds.data(), &seat, nullptr, &handle));
    return lowlat::Channel(handle);
}

} // namespace lowlat::user
