// SPDX-License-Identifier: MIT
// An open channel or stripe, made safe for any Python thread at any time.
//
// libclient allows one thread at a time, and the GIL sees to that. A wait lets go of the GIL for a
// short slice. Whoever then takes the GIL waits for the end of that slice before using the channel,
// and the next slice cannot begin until the GIL is free again.
#pragma once

#include "bindings/python/attachment.hpp"
#include "bindings/python/views.hpp"

#include <atomic>
#include <deque>
#include <optional>

namespace lowlat::python {

// Python's error is set already.
struct Raised : std::exception {};

// Runs `work` without the GIL. It must not throw.
void without_gil(void (*work)(void *), void *context);

template <typename Work> void without_gil(Work work) {
    without_gil([](void *context) { (*static_cast<Work *>(context))(); }, &work);
}

// Runs Python's signal handlers, and throws Raised if one raised, as that of Ctrl-C does.
void check_signals();

// Every function needs the GIL.
class Session {
public:
    Session(const std::string &name, unsigned flags);
    Session(const Session &) = delete;
    Session &operator=(const Session &) = delete;
    Session(Session &&) = delete;
    Session &operator=(Session &&) = delete;
    ~Session();

    [[nodiscard]] const std::string &name() const { return name_; }
    [[nodiscard]] bool is_open() const { return is_open_; }
    void close();

    // Good until Python code next runs. It throws std::invalid_argument if the channel is closed.
    [[nodiscard]] const Attachment &use() const {
        if (!is_open_ || in_slice_.load(std::memory_order_acquire)) [[unlikely]]
            await_slice_or_refuse();
        return attachment_;
    }

    // Repeats attempt(attachment, timeout_ns) while it gives -ETIMEDOUT, and returns what it then
    // gives. It throws Error for a failure, and at the time-out.
    template <typename Attempt> int wait(Timeout timeout, const char *awaited, Attempt attempt) {
        int result = attempt(use(), 0);
        std::optional<Clock::time_point> started;
        while (result == -ETIMEDOUT || result == -EINTR) {
            check_signals();
            const int64_t slice_ns = next_slice_ns(timeout, started, awaited);
            const Attachment &attachment = use();
            in_slice_.store(true, std::memory_order_relaxed);
            without_gil([&] {
                result = attempt(attachment, slice_ns);
                in_slice_.store(false, std::memory_order_release);
            });
        }
        return detail::check(result);
    }

    // A message or a buffer counts as a viewer from its first view until its end: numpy may give a
    // view back at once, and rely on its reference to the object.
    void add_viewer() { viewers_++; }
    void remove_viewer();
    // Where a view finds those bytes of a channel's memory.
    [[nodiscard]] void *address_to_view(const void *bytes) const;

private:
    using Clock = std::chrono::steady_clock;

    static void leave_all_to_parent();
    void await_slice() const;
    void await_slice_or_refuse() const;
    int64_t next_slice_ns(Timeout timeout, std::optional<Clock::time_point> &started,
                          const char *awaited) const;

    std::string name_;
    Timeout slice_;
    Attachment attachment_;
    std::deque<Views> views_; // for each of its channels
    size_t viewers_ = 0;
    bool is_open_ = false;
    std::atomic<bool> in_slice_ = false;
};

} // namespace lowlat::python
