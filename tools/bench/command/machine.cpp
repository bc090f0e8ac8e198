// SPDX-License-Identifier: MIT
#include "tools/bench/command/machine.hpp"

#include "common/host/files.hpp"
#include "common/host/rdma.hpp"
#include "tools/bench/command/temporary_channels.hpp"
#include "tools/doctor/ceilings.hpp"
#include "tools/doctor/live.hpp"
#include "tools/fpga/queue_pair.hpp"

#include <algorithm>
#include <cmath>
#include <csignal>
#include <future>

namespace lowlat::bench {
namespace {

std::atomic<bool> stop_asked; // NOLINT(*-non-const-global-variables): set by a signal

std::string device_file(const std::string &device, const char *name) {
    return fmt::format("/sys/class/infiniband/{}/{}", device, name);
}

} // namespace

const std::atomic<bool> &stop_on_signals() {
    struct sigaction action {};
    action.sa_handler = [](int) { stop_asked = true; };
    action.sa_flags = SA_RESTART;
    sigaction(SIGTERM, &action, nullptr);
    // Under nohup it stays ignored.
    if (std::signal(SIGHUP, SIG_IGN) != SIG_IGN)
        sigaction(SIGHUP, &action, nullptr);
    action.sa_flags = static_cast<int>(SA_RESTART | SA_RESETHAND);
    sigaction(SIGINT, &action, nullptr);
    std::signal(SIGPIPE, SIG_IGN);
    return stop_asked;
}

std::vector<std::string> working_devices(const std::optional<Address> &peer) {
    std::vector<std::pair<std::pair<bool, int>, std::string>> ranked;
    for (const std::string &device : rdma_devices()) {
        if (!sys::Files().text(device_file(device, "ports/1/state")).ends_with("ACTIVE"))
            continue;
        const auto gids = rank_gids(roce_v2_gids(device), peer);
        if (gids.empty())
            continue;
        const Address &own = gids.front().address;
        const int fit = peer ? own.common_prefix(*peer) : static_cast<int>(!own.is_link_local());
        ranked.push_back({{is_soft_roce(device), -fit}, device});
    }
    std::ranges::sort(ranked);
    std::vector<std::string> devices(ranked.size());
    std::ranges::transform(ranked, devices.begin(), [](const auto &each) { return each.second; });
    return devices;
}

std::string choose_working_device(const std::string &wanted, const std::optional<Address> &peer) {
    const auto all = rdma_devices();
    if (!wanted.empty() || all.empty())
        return choose_device(device_without_port(wanted), all);
    const auto working = working_devices(peer);
    if (working.empty())
        throw Failure(
            Cause::failed,
            "no RDMA device has a link and a RoCEv2 address{}; see: rdma link; ip address",
            peer ? " that can reach " + peer->text() : "");
    return working.front();
}

LaneEnd describe_lane_end(std::vector<std::string> devices, const std::optional<Address> &peer) {
    static const doctor::Host host = doctor::read_devices(sys::Files(), doctor::real_probes());
    const std::string &device = devices.back() = choose_working_device(devices.back(), peer);
    const auto gbps = doctor::ceiling_through(host, devices);
    return {device,
            verbs::choose_gid(device, peer).address,
            read_rdma_port(device).mtu,
            is_soft_roce(device),
            usable_cpus(device, cpus_of_other_channels()),
            gbps ? std::optional<uint64_t>(std::llround(*gbps * 1000)) : std::nullopt};
}

// Only rxe names the network device beneath it there.
bool is_soft_roce(const std::string &device) {
    return sys::Files().exists(device_file(device, "parent"));
}

bool cpus_are_emulated() {
    const std::string text = sys::Files().bytes("/proc/cpuinfo").value_or("");
    return text.find("QEMU TCG") != std::string::npos;
}

std::string boot_id() { return sys::Files().text("/proc/sys/kernel/random/boot_id"); }

Seating seat_threads(const Placement &wanted, const std::string &device) {
    const auto busy = cpus_of_other_channels();
    const auto usable = usable_cpus(device, busy);
    Seating seating{place(wanted, usable), usable.size()};
    for (const auto &cpu : {seating.cpus.poller, seating.cpus.application, seating.cpus.peer}) {
        if (!cpu)
            continue;
        std::async(std::launch::async, pin_this_thread, *cpu).get();
        seating.beside_a_channel |= std::ranges::find(busy, *cpu) != busy.end();
    }
    return seating;
}

} // namespace lowlat::bench
