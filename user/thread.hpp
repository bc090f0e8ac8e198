// SPDX-License-Identifier: MIT
#pragma once

#include <csignal>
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
    std::jthread thread(std::move(body));
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
    pthread_setname_np(thread.native_handle(), name.c_str());
    return thread;
}

} // namespace lowlat::user
