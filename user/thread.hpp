// SPDX-License-Identifier: MIT
#pragma once

#include <csignal>
#include <memory>
#include <string>
#include <thread>

namespace lowlat::user {

// A thread that the process's signals never interrupt, though its own faults reach it.
template <typename Body> std::jthread start_thread(const std::string &name, Body body) {
    sigset_t blocked;
    sigset_t before;
    sigfillset(&blocked);
    for (const int fault : {SIGBUS, SIGSEGV, SIGILL, SIGFPE})
        sigdelset(&blocked, fault);
    pthread_sigmask(SIG_SETMASK, &blocked, &before);
    const auto unblock = [](const sigset_t *mask) { pthread_sigmask(SIG_SETMASK, mask, nullptr); };
    const std::unique_ptr<sigset_t, decltype(unblock)> even_if_it_throws(&before);
    std::jthread thread(std::move(body));
    pthread_setname_np(thread.native_handle(), name.c_str());
    return thread;
}

} // namespace lowlat::user
