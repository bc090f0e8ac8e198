// SPDX-License-Identifier: MIT
// RDMA devices and their GIDs. No device stays open: an open one cannot be removed.
#pragma once

#include "common/config/address.hpp"
#include "common/host/files.hpp"
#include "common/util/handle.hpp"

#include <infiniband/verbs.h>

#include <vector>

namespace lowlat {

// A ConnectX shows each port as a device of its own.
inline constexpr uint8_t rdma_port = 1;

using VerbsContext = Handle<ibv_context, ibv_close_device>;

struct Gid {
    Address address;
    uint32_t index = 0;
    uint32_t interface = 0;
};

std::vector<std::string> rdma_devices();

// The device of "mlx5_0", "mlx5_0:1" or "mlx5_0/1", which need not exist. It throws for a port that
// the device lacks or that lowlat cannot use.
std::string device_without_port(const std::string &name, const sys::Files &files = {});

// `wanted` if it exists or, if that is empty, the only device. Otherwise it throws.
std::string choose_device(const std::string &wanted, const std::vector<std::string> &devices);

VerbsContext open_device(const std::string &device);
// Opens it and closes it again. Returns 0 or an errno value: ENODEV if libibverbs does not list it.
int try_device(const std::string &device);

struct RdmaPort {
    std::vector<Gid> gids; // those of RoCEv2
    uint32_t mtu = 0;      // the largest path MTU that its link allows

    // That of its first GID, or 0. Other GIDs may be on VLANs above it.
    [[nodiscard]] uint32_t interface() const { return gids.empty() ? 0 : gids.front().interface; }
    [[nodiscard]] bool is_on(uint32_t interface) const;
};

RdmaPort read_rdma_port(const std::string &device);
inline std::vector<Gid> roce_v2_gids(const std::string &device) {
    return read_rdma_port(device).gids;
}

std::optional<std::string> rdma_device_on(uint32_t interface);

// Those that could reach `peer`, nearest first. With no peer: all, IPv4 first and link-local last.
std::vector<Gid> rank_gids(std::vector<Gid> gids, const std::optional<Address> &peer);

} // namespace lowlat
