// SPDX-License-Identifier: MIT
#include "tests/faults/module.hpp"

#include <algorithm>
#include <cstring>
#include <linux/genetlink.h>
#include <sys/socket.h>

namespace lowlat::test {
namespace {

constexpr size_t headers_size = sizeof(nlmsghdr) + sizeof(genlmsghdr);

constexpr size_t padded(size_t size) { return (size + 3) / 4 * 4; }

template <typename T> T read_at(std::span<const std::byte> bytes, size_t at) {
    T value{};
    require(at + sizeof(value) <= bytes.size(), "a netlink reply is cut short");
    std::memcpy(&value, &bytes[at], sizeof(value));
    return value;
}

// The value of the first attribute of that type.
std::span<const std::byte> attribute(std::span<const std::byte> bytes, uint16_t type) {
    for (size_t at = 0;;) {
        const auto header = read_at<nlattr>(bytes, at);
        require(header.nla_len >= sizeof(header), "a netlink reply lacks attribute {}", type);
        if ((header.nla_type & ~NLA_F_NESTED) == type)
            return bytes.subspan(at + sizeof(header), header.nla_len - sizeof(header));
        at += padded(header.nla_len);
    }
}

} // namespace

lowlat_settings small_settings(uint32_t wire) {
    lowlat_settings settings{};
    settings.wire = wire;
    settings.slots = 8;
    settings.slot_size = 64;
    settings.batch = 4;
    settings.cpu = 1;
    return settings;
}

lowlat_ioc_memory describe(const Memfd &memory) {
    return {reinterpret_cast<uintptr_t>(memory.base()), memory.fd(), 0};
}

lowlat_ioc_create create_request(const std::string &name, uint32_t wire, const std::string &device,
                                 const Memfd &memory) {
    static constexpr std::string_view note = "a note";
    auto request = request_for<lowlat_ioc_create>(name);
    device.copy(request.device, sizeof(request.device) - 1);
    request.settings = small_settings(wire);
    request.memory = describe(memory);
    request.note = reinterpret_cast<uintptr_t>(note.data());
    request.note_size = note.size();
    request.port = 1;
    return request;
}

lowlat_path some_path() {
    lowlat_path path{};
    for (const auto &[gid, host] : {std::pair(&path.local_gid, 1), std::pair(&path.peer_gid, 9)})
        std::ranges::copy(std::array{0xff, 0xff, 192, 0, 2, host}, &(*gid)[10]);
    path.peer_mac[0] = 2;
    path.hop_limit = 64;
    path.gid_index = static_cast<uint32_t>(std::stoul(from_guest("GID_INDEX")));
    path.mtu = 1024;
    path.peer_qpn = 2;
    return path;
}

lowlat_address some_group() {
    return {{0xff, 0x0e, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 7}, LOWLAT_MULTICAST_QPN, 0};
}

NetlinkRequest::NetlinkRequest(uint16_t family, uint8_t command, uint16_t flags)
    : bytes(headers_size) {
    const nlmsghdr outer{0, family, static_cast<uint16_t>(NLM_F_REQUEST | NLM_F_ACK | flags), 0, 0};
    const genlmsghdr inner{command, LOWLAT_ABI_VERSION, 0};
    std::memcpy(bytes.data(), &outer, sizeof(outer));
    std::memcpy(&bytes[sizeof(outer)], &inner, sizeof(inner));
}

NetlinkRequest &NetlinkRequest::add(uint16_t type, std::span<const std::byte> value) {
    const nlattr header{static_cast<uint16_t>(sizeof(nlattr) + value.size()), type};
    for (const auto part : {std::as_bytes(std::span(&header, 1)), value})
        bytes.insert(bytes.end(), part.begin(), part.end());
    bytes.resize(padded(bytes.size()));
    return *this;
}

NetlinkRequest &NetlinkRequest::add_text(uint16_t type, const std::string &text) {
    return add(type, std::as_bytes(std::span(text.c_str(), text.size() + 1)));
}

Module::Module()
    : device_(check_call(open(LOWLAT_DEVICE_PATH, O_RDWR), LOWLAT_DEVICE_PATH)),
      socket_(check_call(socket(AF_NETLINK, SOCK_RAW, NETLINK_GENERIC), "socket")),
      received_(1U << 16U), reply_(received_.size()) {
    const auto query = NetlinkRequest(GENL_ID_CTRL, CTRL_CMD_GETFAMILY)
                           .add_text(CTRL_ATTR_FAMILY_NAME, LOWLAT_GENL_NAME);
    require(ask(query) == 0, "there is no netlink family");
    const auto family = std::span(reply_).subspan(headers_size);
    const auto first_group = attribute(attribute(family, CTRL_ATTR_MCAST_GROUPS), 1);
    family_ = read_at<uint16_t>(attribute(family, CTRL_ATTR_FAMILY_ID), 0);
    events_ = read_at<uint32_t>(attribute(first_group, CTRL_ATTR_MCAST_GRP_ID), 0);
}

int Module::listen() const {
    const int result =
        setsockopt(socket_.get(), SOL_NETLINK, NETLINK_ADD_MEMBERSHIP, &events_, sizeof(events_));
    return result < 0 ? -errno : result;
}

// The kernel answers within the calls, so nothing need be waited for.
int Module::ask(const NetlinkRequest &request) {
    std::vector<std::byte> bytes = request.bytes;
    const auto size = static_cast<uint32_t>(bytes.size());
    std::memcpy(bytes.data(), &size, sizeof(size));
    if (send(socket_.get(), bytes.data(), bytes.size(), 0) < 0)
        return -errno;

    int result = -ENOMSG;
    for (auto &part = received_;;) {
        const ssize_t length = recv(socket_.get(), part.data(), part.size(), MSG_DONTWAIT);
        if (length < 0 && errno == EAGAIN)
            return result;
        for (size_t at = 0; std::cmp_less(at, length);) {
            const auto header = read_at<nlmsghdr>(part, at);
            if (header.nlmsg_type == NLMSG_ERROR || header.nlmsg_type == NLMSG_DONE)
                result = read_at<int>(part, at + sizeof(header));
            else
                std::copy_n(&part[at], header.nlmsg_len, reply_.begin());
            at += padded(header.nlmsg_len);
        }
    }
}

} // namespace lowlat::test
