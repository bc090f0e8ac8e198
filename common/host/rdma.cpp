// SPDX-License-Identifier: MIT
#include "common/host/rdma.hpp"

#include "common/host/verbs_name.hpp"
#include "common/util/failure.hpp"
#include "common/util/units.hpp"

#include <algorithm>
#include <bit>
#include <net/if.h>

namespace lowlat {
namespace {

class DeviceList {
public:
    DeviceList() : list_(ibv_get_device_list(&count_)) {}

    [[nodiscard]] std::span<ibv_device *> devices() const {
        return {list_.get(), list_ ? static_cast<size_t>(count_) : 0};
    }

private:
    int count_ = 0;
    Handle<ibv_device *, ibv_free_device_list> list_;
};

// If it gives nothing, `error` says why.
VerbsContext open_by_name(const std::string &device, int &error) {
    const DeviceList list;
    error = ENODEV;
    for (ibv_device *each : list.devices()) {
        if (device != current_name(each))
            continue;
        if (VerbsContext context{ibv_open_device(each)})
            return context;
        error = errno;
    }
    return {};
}

RdmaPort ask_verbs(const std::string &device) {
    const VerbsContext context = open_device(device);
    // The most that one request can carry, and more than any device has.
    std::vector<ibv_gid_entry> entries(UINT16_MAX / sizeof(ibv_gid_entry));
    const ssize_t count = ibv_query_gid_table(context.get(), entries.data(), entries.size(), 0);
    if (count < 0)
        throw Failure(Cause::failed, "cannot read the GIDs of {}: {}", quote(device),
                      describe_errno(static_cast<int>(-count)));

    std::vector<Gid> gids;
    for (const auto &entry : std::span(entries).first(static_cast<size_t>(count)))
        if (entry.gid_type == IBV_GID_TYPE_ROCE_V2 && entry.port_num == rdma_port)
            gids.push_back(
                {Address::from_bytes(entry.gid.raw), entry.gid_index, entry.ndev_ifindex});
    ibv_port_attr port{};
    if (const int error = ibv_query_port(context.get(), rdma_port, &port))
        throw Failure(Cause::failed, "cannot read the port of {}: {}", quote(device),
                      describe_errno(error));
    return {gids, 128U << port.active_mtu};
}

RdmaPort read_sysfs(const std::string &device, const std::string &folder) {
    constexpr uint32_t roce_headers = 96;
    const sys::Files files;
    const std::string port = fmt::format("{}/ports/{}/", folder, rdma_port);
    const std::string link = files.text(port + "gid_attrs/ndevs/0");
    const auto link_mtu = files.number("/sys/class/net/" + link + "/mtu");
    if (!link_mtu)
        throw Failure(Cause::failed, "{} has gone, or is not in Ethernet mode; see: rdma link",
                      quote(device));

    RdmaPort found;
    found.mtu = static_cast<uint32_t>(std::bit_floor(
        std::clamp<uint64_t>(*link_mtu, 256 + roce_headers, 4096 + roce_headers) - roce_headers));
    for (const std::string &index : files.list(port + "gids")) {
        const auto read = [&](const char *attribute) {
            return files.text(fmt::format("{}{}{}", port, attribute, index));
        };
        if (read("gid_attrs/types/") != "RoCE v2")
            continue;
        if (const auto address = Address::parse(read("gids/")))
            found.gids.push_back({*address, static_cast<uint32_t>(std::stoul(index)),
                                  if_nametoindex(read("gid_attrs/ndevs/").c_str())});
    }
    return found;
}

} // namespace

std::vector<std::string> rdma_devices() {
    const DeviceList list;
    std::vector<std::string> names;
    for (const ibv_device *device : list.devices())
        names.push_back(current_name(device));
    std::erase(names, "");
    std::ranges::sort(names);
    return names;
}

std::string device_without_port(const std::string &name, const sys::Files &files) {
    const std::string folder = "/sys/class/infiniband";
    const auto devices = files.list(folder);
    const size_t separator = name.find_last_of(":/");
    // A device can be renamed to something with a colon.
    if (separator == std::string::npos || std::ranges::find(devices, name) != devices.end())
        return name;

    std::string device = name.substr(0, separator);
    const auto port = parse_number(name.substr(separator + 1));
    if (device.empty() || !port)
        throw Failure(Cause::invalid,
                      "{} is not a device or a port; use a name such as mlx5_0, mlx5_0:1 or "
                      "mlx5_0/1",
                      quote(name));
    if (*port == rdma_port)
        return device;
    if (std::ranges::find(devices, device) != devices.end()) {
        const auto ports = files.list(fmt::format("{}/{}/ports", folder, device));
        if (std::ranges::find(ports, std::to_string(*port)) == ports.end())
            throw Failure(Cause::invalid, "RDMA device {} has no port {}; `rdma link` shows: {}/{}",
                          quote(device), *port, printable(device), fmt::join(ports, ", "));
    }
    throw Failure(Cause::invalid,
                  "lowlat cannot use port {} of {}, only port {}; a ConnectX shows each of its "
                  "ports as a device of its own",
                  *port, quote(device), rdma_port);
}

std::string choose_device(const std::string &wanted, const std::vector<std::string> &devices) {
    if (wanted.empty() && devices.size() == 1)
        return devices.front();
    if (std::ranges::find(devices, wanted) != devices.end())
        return wanted;

    const auto missing = wanted.empty() ? "no RDMA device" : "no RDMA device " + quote(wanted);
    if (devices.empty())
        throw Failure(Cause::not_found,
                      "{}; for a ConnectX, plug its cable in and run: sudo modprobe mlx5_ib; for "
                      "Soft-RoCE: sudo rdma link add rxe0 type rxe netdev INTERFACE",
                      missing);
    throw Failure(Cause::not_found, "{}; set device to one that `rdma link` shows: {}",
                  wanted.empty() ? "this host has several RDMA devices" : missing,
                  printable(fmt::format("{}", fmt::join(devices, ", "))));
}

VerbsContext open_device(const std::string &device) {
    int error = 0;
    if (VerbsContext context = open_by_name(device, error))
        return context;
    throw Failure(Cause::failed, "cannot open RDMA device {}: {}; see: ibv_devinfo", quote(device),
                  describe_errno(error));
}

int try_device(const std::string &device) {
    int error = 0;
    return open_by_name(device, error) ? 0 : error;
}

// Opening a ConnectX runs firmware commands, and can toggle its port's loopback. Soft-RoCE, which
// has a "parent", opens cheaply and has 1024 GIDs, each a file.
RdmaPort read_rdma_port(const std::string &device) {
    const std::string folder = "/sys/class/infiniband/" + device;
    return sys::Files().exists(folder + "/parent") ? ask_verbs(device) : read_sysfs(device, folder);
}

bool RdmaPort::is_on(uint32_t interface) const {
    return std::ranges::find(gids, interface, &Gid::interface) != gids.end();
}

std::optional<std::string> rdma_device_on(uint32_t interface) {
    for (const std::string &device : rdma_devices()) {
        try {
            if (read_rdma_port(device).is_on(interface))
                return device;
        } catch (const Failure &) {
            continue; // It is not in Ethernet mode, or has just gone.
        }
    }
    return std::nullopt;
}

std::vector<Gid> rank_gids(std::vector<Gid> gids, const std::optional<Address> &peer) {
    std::erase_if(gids, [&](const Gid &gid) {
        return peer && (gid.address.is_ipv4() != peer->is_ipv4() ||
                        gid.address.is_link_local() != peer->is_link_local());
    });
    std::ranges::stable_sort(gids, std::greater(), [&](const Gid &gid) {
        if (peer)
            return gid.address.common_prefix(*peer);
        return static_cast<int>(gid.address.is_ipv4()) -
               static_cast<int>(gid.address.is_link_local());
    });
    return gids;
}

} // namespace lowlat
