// SPDX-License-Identifier: MIT
// lowlat.Message and lowlat.Buffer. Part of module.cpp, since pybind11 is slow to compile.
#pragma once

#include "bindings/python/slots.hpp"

#include <arpa/inet.h>

namespace lowlat::python::slot_types {

using MessageType = NativeType<HeldMessage>;
using BufferType = NativeType<ClaimedBuffer>;

template <typename T> py::object release(py::handle self, const Call & /*call*/) {
    NativeType<T>::in(self).release();
    return py::none();
}

// The buffer protocol, and len().
template <typename T> std::vector<PyType_Slot> as_bytes() {
    const getbufferproc view = [](PyObject *self, Py_buffer *result, int flags) {
        result->obj = nullptr;
        return guarded(-1, [&] { return NativeType<T>::in(self).view(self, result, flags); });
    };
    const lenfunc length = [](PyObject *self) {
        return static_cast<Py_ssize_t>(NativeType<T>::in(self).size());
    };
    return {{Py_bf_getbuffer, reinterpret_cast<void *>(view)},
            {Py_mp_length, reinterpret_cast<void *>(length)}};
}

inline py::object overrun(py::handle self, const Call & /*call*/) {
    const HeldMessage &message = MessageType::in(self);
    return py::bool_(message.use().overrun(message.raw));
}

inline py::object metadata(py::handle self) {
    const HeldMessage &message = MessageType::checked(self);
    lowlat_metadata metadata{};
    detail::check(lowlat_get_metadata(message.use().channel("metadata"), &message.raw, &metadata));
    return py::module_::import("lowlat._values")
        .attr("Metadata")(metadata.flags, metadata.psn, metadata.crc, metadata.frame_number,
                          metadata.bytes_written, metadata.frame_seconds, metadata.frame_ns,
                          metadata.metadata_seconds, metadata.metadata_ns);
}

inline bool crc_matches(py::handle self) {
    const HeldMessage &message = MessageType::checked(self);
    const int result = lowlat_check_crc(message.use().channel("crc_matches"), &message.raw);
    return result != -EBADMSG && detail::check(result) == 0;
}

inline py::tuple sender(py::handle self) {
    const HeldMessage &message = MessageType::checked(self);
    lowlat_address address{};
    detail::check(lowlat_sender(message.use().channel("sender"), &message.raw, &address));
    in6_addr ip{};
    std::memcpy(&ip, address.gid, sizeof(ip));
    std::array<char, INET6_ADDRSTRLEN> text{};
    const bool is_ipv4 = IN6_IS_ADDR_V4MAPPED(&ip);
    inet_ntop(is_ipv4 ? AF_INET : AF_INET6, &address.gid[is_ipv4 ? 12 : 0], text.data(),
              text.size());
    return py::make_tuple(std::string(text.data()), address.qpn);
}

template <auto field> auto get(HeldMessage &message) { return message.raw.*field; }

inline py::handle define_message() {
    static std::array methods = {
        fast_method<overrun>("overrun", "Whether the peer may have overwritten it by now."),
        fast_method<release<HeldMessage>>("release", "Gives its slot back."),
        fast_method<enter>("__enter__"),
        fast_method<release<HeldMessage>>("__exit__"),
        PyMethodDef{},
    };
    const py::handle type =
        MessageType::define("lowlat.Message", methods.data(), as_bytes<HeldMessage>());
    MessageType::def("metadata", metadata);
    MessageType::def("crc_matches", crc_matches);
    MessageType::def("sender", sender);
    MessageType::def_property("sequence", get<&lowlat_message::sequence>);
    MessageType::def_property("slot", get<&lowlat_message::slot>);
    MessageType::def_property("lost_before", get<&lowlat_message::lost_before>);
    MessageType::def_property("arrival_ns", get<&lowlat_message::arrival_ns>);
    MessageType::def_property(
        "after_resync",
        +[](HeldMessage &message) { return (message.raw.flags & LOWLAT_RX_RESYNC) != 0; });
    return type;
}

inline py::object send(py::handle self, const Call &call) {
    ClaimedBuffer &buffer = BufferType::in(self);
    const auto [given] = call.parse(std::array{"length"});
    const Py_ssize_t length = given.is_none() ? static_cast<Py_ssize_t>(buffer.size())
                                              : PyNumber_AsSsize_t(given.ptr(), nullptr);
    if (length < 0 && PyErr_Occurred() != nullptr)
        throw Raised();
    if (length < 0)
        throw std::invalid_argument("a length cannot be negative");
    buffer.set_length(static_cast<size_t>(length));
    return py::int_(buffer.send());
}

inline void address_to(py::handle self, const std::string &ip, uint32_t qpn) {
    ClaimedBuffer &buffer = BufferType::checked(self);
    const lowlat_address address = parse_address(ip, qpn);
    detail::check(lowlat_address_to(buffer.use().channel("address_to"), &buffer.raw, &address));
}

inline py::handle define_buffer() {
    static std::array methods = {
        fast_method<send>("send", "send(length=None): sends that many bytes, or all."),
        fast_method<release<ClaimedBuffer>>("discard", "Gives its slot back, unsent."),
        fast_method<enter>("__enter__"),
        fast_method<release<ClaimedBuffer>>("__exit__"),
        PyMethodDef{},
    };
    const py::handle type =
        BufferType::define("lowlat.Buffer", methods.data(), as_bytes<ClaimedBuffer>());
    BufferType::def("address_to", address_to, py::arg("ip"), py::arg("qpn") = 0);
    return type;
}

} // namespace lowlat::python::slot_types
