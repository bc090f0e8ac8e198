// SPDX-License-Identifier: MIT
#include <Python.h> // first, as it asks

#include "bindings/python/session.hpp"

#include <cxxabi.h>
#include <pthread.h>
#include <set>
#include <thread>

namespace lowlat::python {
namespace {

using namespace std::chrono_literals;

// It is never destroyed, since a channel may outlive static objects.
std::set<Session *> &all_sessions() {
    static auto *const sessions = new std::set<Session *>(); // NOLINT(*-non-const-global-variables)
    return *sessions;
}

} // namespace

void without_gil(void (*work)(void *), void *context) {
    PyThreadState *thread = PyEval_SaveThread();
    work(context);
    try {
        PyEval_RestoreThread(thread);
    } catch (abi::__forced_unwind &) {
        // An exiting interpreter ends its daemon threads here. Unwinding would touch Python's
        // objects without the GIL.
        for (;;)
            pause();
    }
}

void check_signals() {
    if (PyErr_CheckSignals() != 0)
        throw Raised();
}

Session::Session(const std::string &name, unsigned flags)
    : name_(name), slice_((flags & LOWLAT_SLEEP) != 0 ? 2ms : 100us) {
    [[maybe_unused]] static const int follows_forks =
        pthread_atfork(nullptr, nullptr, leave_all_to_parent);
    if (name.find('\0') != std::string::npos)
        throw std::invalid_argument("a channel's name cannot have a null character");
    int result = -EINTR;
    while (result == -EINTR) {
        check_signals();
        without_gil([&] { result = attachment_.open(name_, flags); });
    }
    detail::check(result);
    while (const lowlat_channel *channel = attachment_.part(views_.size())) {
        size_t size = 0;
        void *memory = lowlat_memory(channel, &size);
        views_.emplace_back(memory, size);
    }
    all_sessions().insert(this);
    is_open_ = true;
}

Session::~Session() {
    close();
    all_sessions().erase(this);
}

void Session::leave_all_to_parent() {
    for (Session *session : all_sessions()) {
        session->is_open_ = false;
        session->in_slice_ = false;
        for (Views &views : session->views_)
            views.replace_in_child();
    }
}

void Session::close() {
    is_open_ = false;
    await_slice();
    bool is_needed = false;
    for (Views &views : views_) {
        if (viewers_ == 0)
            views.unmap();
        is_needed |= !views.keep_copy();
    }
    if (!is_needed)
        attachment_.close();
}

void *Session::address_to_view(const void *bytes) const {
    for (const Views &views : views_)
        if (void *address = views.address_of(bytes))
            return address;
    throw std::logic_error("a slot is outside its channel's memory");
}

void Session::remove_viewer() {
    if (--viewers_ == 0 && !is_open_)
        close();
}

void Session::await_slice() const {
    while (in_slice_.load(std::memory_order_acquire))
        std::this_thread::sleep_for(slice_ / 20);
}

void Session::await_slice_or_refuse() const {
    if (!is_open_)
        throw std::invalid_argument("channel '" + name_ +
                                    "' is closed, or was opened before a fork");
    await_slice();
}

int64_t Session::next_slice_ns(Timeout timeout, std::optional<Clock::time_point> &started,
                               const char *awaited) const {
    if (timeout != forever) {
        const auto now = Clock::now();
        started = started.value_or(now);
        timeout -= now - *started;
    }
    if (timeout <= 0ns)
        throw Error(ETIMEDOUT, "timed out waiting for " + std::string(awaited) + " on channel '" +
                                   name_ + "'");
    return std::min(timeout, slice_).count();
}

} // namespace lowlat::python
