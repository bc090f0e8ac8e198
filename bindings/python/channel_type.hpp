// SPDX-License-Identifier: MIT
// lowlat.Channel. Part of module.cpp, since pybind11 is slow to compile.
#pragma once

#include "bindings/python/arguments.hpp"

#include <deque>
#include <functional>

namespace lowlat::python::channel_type {

using Type = NativeType<Session>;

inline size_t receive_into(py::handle self, std::span<lowlat_message> messages, Timeout timeout) {
    return static_cast<size_t>(Type::in(self).wait(
        timeout, "a message", [&](const Attachment &attachment, int64_t slice_ns) {
            const int count = attachment.receive(messages, slice_ns);
            return count == 0 ? -ETIMEDOUT : count;
        }));
}

inline py::object receive(py::handle self, const Call &call) {
    const auto [timeout] = call.parse(std::array{"timeout"});
    lowlat_message message; // NOLINT(*-member-init): filled by the call
    receive_into(self, {&message, 1}, timeout_of(timeout));
    return NativeType<HeldMessage>::make(self, message);
}

inline py::list receive_many(py::handle self, Py_ssize_t most, py::handle timeout) {
    if (most < 1)
        throw std::invalid_argument("a batch has at least one message");
    const lowlat_info info = Type::checked(self).use().info();
    std::vector<lowlat_message> messages(std::min<size_t>(static_cast<size_t>(most), info.slots));
    messages.resize(receive_into(self, messages, timeout_of(timeout)));
    py::list batch;
    for (const lowlat_message &message : messages)
        batch.append(NativeType<HeldMessage>::make(self, message));
    return batch;
}

inline py::object claim(py::handle self, const Call &call) {
    const auto [timeout] = call.parse(std::array{"timeout"});
    return NativeType<ClaimedBuffer>::make(self, nullptr, timeout_of(timeout));
}

inline py::object reply_to(py::handle self, const Call &call) {
    const auto [request, timeout] = call.parse(std::array{"request", "timeout"});
    return NativeType<ClaimedBuffer>::make(self, &message_of(self, request).raw,
                                           timeout_of(timeout));
}

inline py::object send(py::handle self, const Call &call) {
    const auto [data, request, timeout] = call.parse(std::array{"data", "reply_to", "timeout"});
    Payload payload(data);
    ClaimedBuffer buffer(self, request_of(self, request), timeout_of(timeout));
    payload.write_to(buffer);
    return py::int_(buffer.send());
}

// Buffers that leave with one call, so that their cache misses overlap.
class Batch {
public:
    explicit Batch(py::handle channel) : channel_(channel) {}

    void add(Payload &payload, const lowlat_message *request, Timeout timeout) {
        if (buffers_.size() == LOWLAT_MAX_BATCH || !has_room_at_once(request)) {
            send();
            buffers_.emplace_back(channel_, request, timeout);
        }
        payload.write_to(buffers_.back());
    }

    void send() {
        std::vector<lowlat_buffer> raw;
        raw.reserve(buffers_.size());
        for (const ClaimedBuffer &buffer : buffers_)
            raw.push_back(buffer.raw);
        detail::check(Type::in(channel_).use().send(raw));
        for (ClaimedBuffer &buffer : buffers_)
            buffer.raw.data = nullptr;
        buffers_.clear();
    }

private:
    bool has_room_at_once(const lowlat_message *request) try {
        buffers_.emplace_back(channel_, request, Timeout(0));
        return true;
    } catch (const Error &) {
        return false; // the wait that follows reports a failure that lasts
    }

    py::handle channel_;
    std::deque<ClaimedBuffer> buffers_;
};

// Every argument is checked before anything is sent.
inline void send_many(py::handle self, const py::object &items, const py::object &reply_to,
                      py::handle timeout) {
    const lowlat_info info = Type::checked(self).use().info();
    std::deque<Payload> payloads;
    for (const py::handle item : py::tuple(items))
        if (payloads.emplace_back(item).size() > info.largest_send)
            throw Error(EMSGSIZE, std::to_string(payloads.back().size()) +
                                      " bytes do not fit the slots of channel '" +
                                      Type::in(self).name() + "'");
    std::vector<const lowlat_message *> requests;
    const py::tuple messages = reply_to.is_none() ? py::tuple() : py::tuple(reply_to);
    for (const py::handle message : messages)
        requests.push_back(request_of(self, message));
    if (!reply_to.is_none() && requests.size() != payloads.size())
        throw std::invalid_argument("reply_to needs one message for each item");
    requests.resize(payloads.size());

    const Timeout for_each = timeout_of(timeout);
    Batch batch(self);
    for (size_t i = 0; i < payloads.size(); i++)
        batch.add(payloads[i], requests[i], for_each);
    batch.send();
}

inline py::object forward(py::handle self, const Call &call) {
    const auto [object, seconds] = call.parse(std::array{"message", "timeout"});
    const Timeout timeout = timeout_of(seconds);
    HeldMessage &message = message_of(self, object);
    lowlat_channel *channel = message.use().channel("forward");
    Type::in(self).wait(timeout, "room to send", [&](const Attachment &, int64_t slice_ns) {
        return lowlat_forward(channel, &message.raw, slice_ns);
    });
    message.is_held = false;
    return py::none();
}

inline void flush(py::handle self, py::handle timeout) {
    Session &session = Type::checked(self);
    session.wait(timeout_of(timeout), "sends to leave", std::mem_fn(&Attachment::flush));
}

inline py::list unconfirmed(py::handle self) {
    const Session &session = Type::checked(self);
    py::list numbers;
    for (uint32_t number = 0;
         lowlat_unconfirmed(session.use().channel("unconfirmed"), &number, 1) == 1;)
        numbers.append(number);
    return numbers;
}

inline py::object info(py::handle self) {
    const lowlat_info info = Type::checked(self).use().info();
    return py::module_::import("lowlat._values")
        .attr("info_of")(info.state, info.generation, info.wire, info.slots, info.slot_size,
                         info.largest_send, info.metadata != 0, info.worker, info.workers,
                         info.tx_slots);
}

inline py::object stripe_info(py::handle self) {
    lowlat_stripe *stripe = Type::checked(self).use().stripe();
    if (stripe == nullptr)
        return py::none();
    lowlat_stripe_info info{};
    lowlat_stripe_get_info(stripe, &info);
    return py::module_::import("lowlat._values")
        .attr("StripeInfo")(info.members, info.sent, info.confirmed, info.received);
}

inline bool ready_or_arm(py::handle self, bool to_send) {
    return detail::check(
               Type::checked(self).use().arm(to_send ? LOWLAT_WAIT_TX : LOWLAT_WAIT_RX)) != 0;
}

inline py::object close(py::handle self, const Call & /*call*/) {
    Type::in(self).close();
    return py::none();
}

// A method that is written in Python.
inline void def_from_asyncio(const char *name, const char *function) {
    Type::def(name, [function](py::handle self, const py::args &args, const py::kwargs &kwargs) {
        return py::module_::import("lowlat._asyncio").attr(function)(self, *args, **kwargs);
    });
}

inline py::handle define() {
    static std::array methods = {
        fast_method<receive>("receive", "receive(timeout=None): waits for the next message."),
        fast_method<claim>("claim", "claim(timeout=None): a buffer to fill and send."),
        fast_method<reply_to>("reply_to", "reply_to(request, timeout=None): a reply's buffer."),
        fast_method<send>("send", "send(data, reply_to=None, timeout=None): sends a copy."),
        fast_method<forward>("forward", "forward(message, timeout=None): sends it back."),
        fast_method<close>("close", "Detaches. What was sent still leaves."),
        fast_method<enter>("__enter__"),
        fast_method<close>("__exit__"),
        PyMethodDef{},
    };
    const py::handle type = Type::define("lowlat.Channel", methods.data());
    const auto timeout = py::arg("timeout") = py::none();
    Type::def("receive_many", receive_many, py::arg("most"), timeout);
    Type::def("send_many", send_many, py::arg("items"), py::arg("reply_to") = py::none(), timeout);
    Type::def("flush", flush, timeout);
    Type::def("unconfirmed", unconfirmed);
    Type::def("info", info);
    Type::def("stripe_info", stripe_info);
    Type::def("ready_or_arm", ready_or_arm, py::arg("to_send") = false);
    Type::def("fileno", [](py::handle self) { return Type::checked(self).use().fd(); });
    Type::def_property(
        "name", +[](Session &session) { return session.name(); });
    Type::def_property(
        "closed", +[](Session &session) { return !session.is_open(); });
    def_from_asyncio("receive_async", "receive");
    def_from_asyncio("send_async", "send");
    def_from_asyncio("__aiter__", "messages");
    return type;
}

} // namespace lowlat::python::channel_type
