// SPDX-License-Identifier: MIT
// What is known about a host, whichever source it came from. Readers fill it and judge nothing;
// checks judge it and read nothing. Every string in it is safe to print.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace lowlat::doctor {

inline constexpr size_t most_input_bytes = size_t{32} << 20U;
inline constexpr size_t most_devices = 65536;
inline constexpr size_t most_depth = 64;
// Of JSON or XML. Their parsers take about 100 bytes for each, however short it is.
inline constexpr size_t most_items = 2'000'000;

enum class Origin { live, lspci, nccl_xml };
enum class Role { other, gpu, nic };
enum class Bridge { none, root_port, upstream_port, downstream_port };

using Counts = std::map<std::string, uint64_t>;

// 0 is unknown.
struct Link {
    uint32_t mts = 0; // megatransfers a second
    uint32_t width = 0;

    [[nodiscard]] bool known() const { return mts != 0 && width != 0; }
    // After line coding, before the overhead of packets.
    [[nodiscard]] double gbps() const;
    [[nodiscard]] std::string text() const;
};

struct Device {
    std::string address; // empty for one that is not on PCI, or is not listed
    std::string name;
    std::string driver;
    uint32_t pci_class = 0; // class and subclass
    uint32_t vendor = 0;
    uint32_t id = 0;
    Role role = Role::other;
    Bridge bridge = Bridge::none;
    std::optional<uint32_t> parent; // an index before its own
    std::optional<uint32_t> node;
    uint32_t machine = 0; // a dump can cover an NVLink domain of several

    Link capable, running;
    uint32_t rated_mbps = 0; // a NIC's fastest port, by its label
    std::optional<bool> acs_redirect;
    std::optional<bool> gpudirect;
    Counts corrected, uncorrected; // AER; a count of 0 stands for a status bit
};

struct GidEntry {
    uint32_t index = 0;
    std::string address;
    bool v2 = false;
    bool link_local = false;
};

// A dump gives only what comes before `state`.
struct RdmaPort {
    std::string name;
    uint32_t number = 0;
    uint32_t device = 0; // an index
    std::string guid;
    uint32_t mbps = 0;

    std::string state;      // such as ACTIVE
    std::string link_layer; // Ethernet for RoCE alone
    std::string firmware;
    std::string netdev;
    bool netdev_up = false;
    uint32_t link_mtu = 0;
    uint32_t path_mtu = 0;
    std::vector<std::string> addresses; // without the link-local ones
    std::vector<GidEntry> gids;
    Counts risen; // during the sample

    [[nodiscard]] bool active() const { return state.empty() || state == "ACTIVE"; }
    [[nodiscard]] bool is_roce() const { return link_layer == "Ethernet"; }
    [[nodiscard]] std::string label() const;
    // The RoCEv2 GID to use: IPv4 before IPv6, and never link-local.
    [[nodiscard]] const GidEntry *best_gid() const;
};

struct NumaNode {
    uint32_t number = 0;
    std::string cpus;
    std::optional<uint32_t> socket;
};

// A CPU that has a poller or, if none has, the one that would get it.
struct PollerCpu {
    uint32_t cpu = 0;
    std::optional<uint32_t> node;
    bool running = false;
    bool fast = true;
    bool balanced = false; // irqbalance may send interrupts here
    Counts idle_exit_us;   // of the states that it may enter
    Counts interrupts;     // routed here, with how often each came during the sample
    Counts rivals_ms;      // tasks that ran on its physical core during the sample
};

struct PeerMemory {
    std::string module; // the loaded one
    std::optional<bool> loads_at_boot;
    std::string kernel_without; // a newer installed kernel that lacks it
};

// What only a live host shows.
struct System {
    std::string hostname, kernel, gpu_driver;
    uint64_t sample_ms = 0;
    std::vector<NumaNode> nodes;
    std::vector<PollerCpu> pollers;
    std::string fast_cpus;
    std::optional<uint64_t> memlock_bytes; // empty: unlimited
    bool memlock_waived = false;
    std::optional<uint64_t> huge_pages;
    uint64_t cma_total_kib = 0;
    uint64_t cma_free_kib = 0;
    PeerMemory peer_memory;
    bool dma_buf = false;
    std::map<std::string, std::string> nccl;
};

// Something that the source should have shown, and did not.
struct Gap {
    std::string what, remedy;
};

struct Host {
    Origin origin = Origin::live;
    bool gb10 = false;
    bool whole = true; // what is not listed is not there
    std::vector<Device> devices;
    std::vector<RdmaPort> ports;
    std::optional<System> system;
    std::vector<Gap> gaps;
    std::vector<std::string> unseen;
};

const char *origin_name(Origin origin);

// Refuses a host that is past the limits, or whose indices are out of order or range.
void check_shape(const Host &host);
void check_device_count(size_t count);
void check_item_count(size_t count);

// A reader's last step: spreads NUMA nodes, and keeps only GPUs, NICs and what is above them.
void finish(Host &host);

} // namespace lowlat::doctor
