// SPDX-License-Identifier: MIT
// Both halves of the application engine in one process, for tests and benchmarks.
#pragma once

#include "libclient/adopt.h"
#include "user/application/engine.hpp"
#include "user/application/supervisor.hpp"
#include "user/virtual_queue.hpp"

#include <lowlat/client.hpp>

namespace lowlat::user::application {

class InProcess {
public:
    explicit InProcess(const lowlat_settings &settings) : supervisor("own", settings, commons) {
        supervisor.bind("virtual", 1);
    }

    // Close the channel before the next call, and before this object ends.
    lowlat::Channel open(const OpenDevice &open_device, unsigned flags = 0) {
        attachment = {};
        commons.control.dispatch(false);
        supervisor.tend();
        attachment = supervisor.attach({});
        std::array<int, LOWLAT_FD_COUNT> fds{};
        std::ranges::transform(attachment, fds.begin(), &Fd::get);
        lowlat_channel *handle = nullptr;
        detail::check(lowlat_adopt("own", flags, nullptr, nullptr,
                                   start_engine("own", fds, open_device), &handle));
        return lowlat::Channel(handle);
    }

    lowlat::Channel open_on_virtual_nic(unsigned flags = 0) {
        supervisor.connect(virtual_path());
        OpenQueue open_queue = [this](const Queue::Owner &owner) {
            auto queue = open_virtual_queue(owner);
            board = queue->virtual_board();
            return queue;
        };
        return open([open_queue](auto &&...) { return OpenQueue(open_queue); }, flags);
    }

    Commons commons;
    Supervisor supervisor;
    Attachment attachment;
    VirtualBoard *board = nullptr;
};

} // namespace lowlat::user::application
