// SPDX-License-Identifier: MIT
// What a Python Message and a Python Buffer hold. Each keeps its Channel alive.
#pragma once

#include "bindings/python/native_type.hpp"

namespace lowlat::python {

class Slot {
public:
    explicit Slot(py::handle channel) : channel_(py::reinterpret_borrow<py::object>(channel)) {}
    Slot(const Slot &) = delete;
    Slot &operator=(const Slot &) = delete;
    Slot(Slot &&) = delete;
    Slot &operator=(Slot &&) = delete;
    ~Slot() {
        if (was_viewed_)
            session().remove_viewer();
    }

    [[nodiscard]] Session &session() const { return NativeType<Session>::in(channel_); }

protected:
    int fill_view(PyObject *self, Py_buffer *view, int flags, const void *bytes, size_t size,
                  bool read_only) {
        if (!std::exchange(was_viewed_, true))
            session().add_viewer();
        return PyBuffer_FillInfo(view, self, session().address_to_view(bytes),
                                 static_cast<Py_ssize_t>(size), read_only ? 1 : 0, flags);
    }

private:
    py::object channel_;
    bool was_viewed_ = false;
};

class HeldMessage : public Slot { // NOLINT(*-special-member-functions): Slot forbids them
public:
    HeldMessage(py::handle channel, const lowlat_message &message) : Slot(channel), raw(message) {}
    // NOLINTNEXTLINE(bugprone-exception-escape): release() uses the session only while it is open
    ~HeldMessage() { release(); }

    // These two throw if the message was released or its channel closed.
    [[nodiscard]] const Attachment &use() const {
        if (!is_held)
            throw std::invalid_argument("the message was released");
        return session().use();
    }
    int view(PyObject *self, Py_buffer *view, int flags) {
        (void)use();
        return fill_view(self, view, flags, raw.data, raw.length, true);
    }
    [[nodiscard]] size_t size() const { return raw.length; }

    void release() {
        if (std::exchange(is_held, false) && session().is_open())
            session().use().release(raw);
    }

    lowlat_message raw;
    bool is_held = true;
};

class ClaimedBuffer : public Slot { // NOLINT(*-special-member-functions): Slot forbids them
public:
    // Waits for a slot, for a reply to `request` or, if that is null, for a message of its own.
    ClaimedBuffer(py::handle channel, const lowlat_message *request, Timeout timeout)
        : Slot(channel) {
        // A stripe sends in the order of its claims. After a wait, another thread may run first and
        // send, so a claim that was made without the GIL is made again with it.
        const auto claim = [&](const Attachment &attachment, int64_t slice_ns) {
            const int result = attachment.claim(request, raw, slice_ns);
            if (slice_ns != 0 && attachment.stripe() != nullptr)
                attachment.discard(raw);
            return result;
        };
        while (raw.data == nullptr)
            session().wait(timeout, "room to send", claim);
    }
    // NOLINTNEXTLINE(bugprone-exception-escape): release() uses the session only while it is open
    ~ClaimedBuffer() { release(); }

    // These two throw if the buffer was sent or discarded, or its channel closed.
    [[nodiscard]] const Attachment &use() const {
        if (raw.data == nullptr)
            throw std::invalid_argument("the buffer was sent or discarded");
        return session().use();
    }
    int view(PyObject *self, Py_buffer *view, int flags) {
        (void)use();
        return fill_view(self, view, flags, raw.data, raw.capacity, false);
    }
    [[nodiscard]] size_t size() const { return raw.capacity; }

    // libclient refuses a length that does not fit.
    void set_length(size_t length) {
        raw.length = static_cast<uint32_t>(std::min<size_t>(length, UINT32_MAX));
    }

    // Returns the send's number.
    uint32_t send() {
        detail::check(use().send({&raw, 1}));
        return raw.sequence;
    }

    void release() {
        if (raw.data != nullptr && session().is_open())
            session().use().discard(raw);
    }

    lowlat_buffer raw{};
};

} // namespace lowlat::python
