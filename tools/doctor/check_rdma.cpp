// SPDX-License-Identifier: MIT
#include "common/util/units.hpp"
#include "common/util/words.hpp"
#include "tools/doctor/checks.hpp"

#include <algorithm>
#include <array>

namespace lowlat::doctor {
namespace {

Finding about(const Topology &topology, const RdmaPort &port, Finding finding) {
    finding.devices = addresses(topology, {port.device});
    finding.ports = {port.label()};
    return finding;
}

void check_presence(const Topology &topology, Diagnosis &diagnosis) {
    constexpr const char *needs_cable =
        " A GB10's ConnectX-7 leaves the PCI bus while no cable is in.";
    const Host &host = topology.host();
    const bool live = host.origin == Origin::live;
    if (live ? !host.ports.empty() : !topology.nics().empty())
        return;
    if (!host.whole) {
        diagnosis.unseen.push_back(fmt::format(
            "Whether the host has an RDMA NIC: none is listed.{}", host.gb10 ? needs_cable : ""));
        return;
    }

    Finding finding{.id = "no-rdma-nic",
                    .evidence =
                        host.origin == Origin::nccl_xml
                            ? "NCCL found no RDMA NIC: any network that it lists is sockets."
                            : "The host has no RDMA NIC.",
                    .cost = "NCCL falls back to TCP between hosts, and lowlat has only its loop "
                            "wire.",
                    .fix = "Fit one or, in a container, pass /dev/infiniband in and install "
                           "ibverbs-providers. This shows what the kernel has:\nrdma link"};
    if (!topology.nics().empty()) {
        finding.evidence =
            fmt::format("There is no RDMA device, though {} can be one.",
                        listed(topology, Indices(topology.nics().begin(), topology.nics().end())));
        finding.fix = "Load its RDMA driver, which rdma-core then does at each boot:\n"
                      "sudo apt install rdma-core && sudo udevadm trigger";
    } else if (host.gb10) {
        finding.evidence += needs_cable;
        finding.fix = "Plug a QSFP cable in at both ends. Then see:\nrdma link";
    }
    diagnosis.findings.push_back(std::move(finding));
}

// A spare port with no cable is no fault, unless it was set up for use.
Finding port_down(const RdmaPort &port, bool any_up) {
    Finding finding{.id = "port-down",
                    .severity = any_up ? warning_if(!port.addresses.empty()) : Severity::error,
                    .evidence = fmt::format("{} is {}.", port.label(), port.state),
                    .cost = "It carries nothing.",
                    .fix = "Check the cable and the far end."};
    if (port.state == "INIT" || port.state == "ARMED") {
        finding.severity = std::max(finding.severity, Severity::warning);
        finding.evidence += " It has a link, but no subnet manager has set it up.";
        finding.fix = "On one host of the fabric, unless a switch runs one:\n"
                      "sudo apt install opensm && sudo systemctl enable --now opensm";
    } else if (!port.netdev.empty() && !port.netdev_up) {
        finding.evidence += fmt::format(" Its interface, {}, is switched off.", port.netdev);
        finding.fix = fmt::format("sudo ip link set {} up\nand bring it up in the host's network "
                                  "configuration.",
                                  shell_word(port.netdev));
    } else if (!port.netdev.empty()) {
        finding.fix += fmt::format(" This says why:\nsudo ethtool {}", shell_word(port.netdev));
    }
    return finding;
}

Finding small_mtu(const RdmaPort &port, bool in_use) {
    const std::string netdev = shell_word(port.netdev);
    return {
        .id = "small-mtu",
        .severity = warning_if(in_use),
        .evidence = fmt::format(
            "{} has path MTU {}{}.", port.label(), port.path_mtu,
            port.is_roce() ? fmt::format(", since {} has MTU {}", port.netdev, port.link_mtu) : ""),
        .cost = "Messages take more packets, and a packet above the path MTU, such as a "
                "Sensor Bridge's 1408 bytes against 1024, is lost without an error.",
        .fix = port.is_roce()
                   ? fmt::format("On both ends and each switch between them:\n"
                                 "sudo ip link set {0} mtu 4200\nand for later boots, with "
                                 "netplan:\nsudo netplan set {1}",
                                 netdev, shell_word("ethernets." + port.netdev + ".mtu=4200"))
                   : "Allow MTU 4096 on the switch, and in the subnet manager's "
                     "partitions.conf (mtu=5)."};
}

std::optional<Finding> missing_gid(const RdmaPort &port, bool any_usable) {
    std::set<std::string> have;
    for (const GidEntry &gid : port.gids)
        if (gid.v2)
            have.insert(gid.address);
    std::vector<std::string> lacking = port.addresses;
    std::erase_if(lacking, [&](const std::string &address) { return have.contains(address); });

    constexpr const char *cost = "A RoCEv2 peer cannot reach it, and connections time out.";
    if (!lacking.empty())
        return Finding{.id = "no-roce-gid",
                       .evidence = fmt::format("{} has no RoCEv2 GID for {}, on {}.", port.label(),
                                               listed(lacking), port.netdev),
                       .cost = cost,
                       .fix = fmt::format("Remove spare addresses if its GID table is full, and "
                                          "check that RoCE is on. Then have the table rebuilt:\n"
                                          "sudo ip link set {0} down && sudo ip link set {0} up",
                                          shell_word(port.netdev))};
    if (port.best_gid() != nullptr)
        return std::nullopt;
    return Finding{.id = "no-roce-gid",
                   .severity = warning_if(!any_usable),
                   .evidence = fmt::format("{} has no RoCEv2 GID that can be routed, since {} has "
                                           "no IP address.",
                                           port.label(),
                                           port.netdev.empty() ? "its interface" : port.netdev),
                   .cost = cost,
                   .fix = fmt::format("sudo ip address add ADDRESS/PREFIX dev {}\nand put the "
                                      "address in the host's network configuration.",
                                      port.netdev.empty() ? "INTERFACE" : shell_word(port.netdev))};
}

struct CounterKind {
    const char *id;
    std::string_view marks; // parts of its counters' names
    const char *cost;
    const char *fix;
};

// The first kind that matches has the counter.
constexpr std::array counter_kinds = {
    CounterKind{"pauses-rising", "pause",
                "While a port is paused, every message on that priority waits.",
                "tx means that this host drains too slowly: see its PCIe link. rx means that the "
                "switch or the peer does: turn ECN on, so that senders slow down first."},
    CounterKind{"retries-rising", "retr rnr seq_err out_of_seq duplicate_request ack_timeout",
                "Each retry stalls its connection, by milliseconds if it waited for a time-out.",
                "Packets are being lost, or the receiver has no buffer posted. Give both ends and "
                "each switch the same MTU, PFC and ECN settings."},
    CounterKind{"drops-rising",
                "discard out_of_buffer missed_errors crc rcv_errors symbol_error overrun",
                "On an unreliable wire, each drop is a lost or holed message.",
                "For out_of_buffer, give the receiver more slots. For CRC and symbol errors, clean "
                "or replace the cable. For discards, turn flow control on."},
};

const CounterKind *kind_of(std::string_view counter) {
    for (const CounterKind &kind : counter_kinds)
        for (const auto mark : sys::split(kind.marks))
            if (sys::contains(counter, mark))
                return &kind;
    return nullptr;
}

void check_counters(const Topology &topology, const RdmaPort &port, const System &system,
                    Diagnosis &diagnosis) {
    std::map<const CounterKind *, Counts> risen;
    for (const auto &[name, rise] : port.risen)
        if (const CounterKind *kind = kind_of(name))
            risen[kind][name] = rise;
    for (const auto &[kind, counts] : risen)
        diagnosis.findings.push_back(about(
            topology, port,
            {.id = kind->id,
             .evidence = fmt::format("On {}, within {} ms: {}.", port.label(), system.sample_ms,
                                     listed(counts, "{} rose by {}")),
             .cost = kind->cost,
             .fix = fmt::format("{} To watch them:\nrdma statistic show link {}; ethtool -S {}",
                                kind->fix, shell_word(fmt::format("{}/{}", port.name, port.number)),
                                shell_word(port.netdev))}));
}

void check_ports(const Topology &topology, const System &system, Diagnosis &diagnosis) {
    const auto &ports = topology.host().ports;
    const auto is_usable = [](const RdmaPort &port) {
        return port.active() && (!port.is_roce() || port.best_gid() != nullptr);
    };
    const bool any_up = std::ranges::any_of(ports, &RdmaPort::active);
    const bool any_usable = std::ranges::any_of(ports, is_usable);
    for (const RdmaPort &port : ports) {
        if (!port.active()) {
            diagnosis.findings.push_back(about(topology, port, port_down(port, any_up)));
            continue;
        }
        const bool in_use = (is_usable(port) || !any_usable) && !topology.is_side_port(port);
        if (port.path_mtu != 0 && port.path_mtu < 4096)
            diagnosis.findings.push_back(about(topology, port, small_mtu(port, in_use)));
        if (auto finding = port.is_roce() ? missing_gid(port, any_usable) : std::nullopt)
            diagnosis.findings.push_back(about(topology, port, std::move(*finding)));
        check_counters(topology, port, system, diagnosis);
    }
}

void check_memlock(const System &system, Diagnosis &diagnosis) {
    constexpr uint64_t ample = uint64_t{1} << 30U;
    constexpr uint64_t kernel_default = uint64_t{8} << 20U;
    const uint64_t limit = system.memlock_bytes.value_or(ample);
    if (limit >= ample)
        return;
    // Root's own default says little about the users', but a lowered one was inherited.
    diagnosis.findings.push_back(
        {.id = "memlock-low",
         .severity = warning_if(!system.memlock_waived || limit < kernel_default),
         .evidence = fmt::format("Locked memory is limited to {}{}.", show_size(limit),
                                 system.memlock_waived ? ", which binds everyone but root" : ""),
         .cost = "A verbs program such as NCCL fails to register memory beyond that. lowlat's "
                 "channels are not charged to it.",
         .fix = "echo '* - memlock unlimited' | sudo tee /etc/security/limits.d/rdma.conf\n"
                "and log in again. A service needs LimitMEMLOCK=infinity, and a container "
                "--ulimit memlock=-1."});
}

void check_pinning(const System &system, Diagnosis &diagnosis) {
    if (system.cma_free_kib > system.cma_total_kib)
        diagnosis.findings.push_back(
            {.id = "pinning-broken",
             .severity = Severity::error,
             .evidence = fmt::format("CmaFree ({} kB) is above CmaTotal ({} kB), the sign of "
                                     "memory that kexec handover keeps movable.",
                                     system.cma_free_kib, system.cma_total_kib),
             .cost = "Long-term pins fail, and with them the registration of RDMA memory.",
             .fix = boot_parameter_command("kho=off", "kho") + "\nand reboot."});
}

void check_gb10_halves(const Topology &topology, Diagnosis &diagnosis) {
    Indices halves;
    for (const RdmaPort &port : topology.host().ports)
        if (port.active() && (port.state.empty() || port.best_gid() != nullptr) &&
            !topology[port.device].address.empty() && !sys::contains(port.name, "+"))
            halves.insert(topology.first_function(port.device));
    if (topology.host().gb10 && topology.host().whole && halves.size() == 1)
        diagnosis.findings.push_back(
            {.id = "gb10-half-nic",
             .severity = Severity::info,
             .devices = addresses(topology, halves),
             .evidence = fmt::format("Of the ConnectX-7's two halves, only {} is in use.",
                                     listed(topology, halves)),
             .cost = "Each half carries about 100 Gb/s of the cable's 200.",
             .fix = "Give the same port's interface on the other half an address, and name both "
                    "in NCCL_IB_HCA."});
}

} // namespace

bool is_trouble_counter(std::string_view name) { return kind_of(name) != nullptr; }

void check_rdma(const Topology &topology, Diagnosis &diagnosis) {
    check_presence(topology, diagnosis);
    check_gb10_halves(topology, diagnosis);
    const auto &system = topology.host().system;
    if (!system)
        return;
    check_ports(topology, *system, diagnosis);
    check_pinning(*system, diagnosis);
    if (!topology.host().ports.empty())
        check_memlock(*system, diagnosis);
}

} // namespace lowlat::doctor
