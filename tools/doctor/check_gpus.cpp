// SPDX-License-Identifier: MIT
#include "tools/doctor/checks.hpp"
#include "tools/doctor/hardware.hpp"

#include <algorithm>

namespace lowlat::doctor {
namespace {

// Where the NICs are that can carry traffic: those that are up or, if none is, all.
struct NicPlaces {
    std::set<std::pair<uint32_t, uint32_t>> nodes; // with their machines
    std::set<uint32_t> sockets;
    bool all_known = true;
};

std::map<uint32_t, uint32_t> sockets_of_nodes(const Host &host) {
    std::map<uint32_t, uint32_t> sockets;
    if (host.system)
        for (const NumaNode &node : host.system->nodes)
            if (node.socket)
                sockets[node.number] = *node.socket;
    return sockets;
}

NicPlaces find_nics(const Topology &topology, const std::map<uint32_t, uint32_t> &sockets) {
    NicPlaces places;
    const bool any_up = std::ranges::any_of(topology.host().ports, &RdmaPort::active);
    for (const uint32_t nic : topology.nics()) {
        const auto &ports = topology.ports_of(nic);
        if (any_up && !ports.empty() && std::ranges::none_of(ports, &RdmaPort::active))
            continue;
        const Device &device = topology[nic];
        places.all_known = places.all_known && device.node;
        if (!device.node)
            continue;
        places.nodes.emplace(device.machine, *device.node);
        if (const auto socket = sockets.find(*device.node); socket != sockets.end())
            places.sockets.insert(socket->second);
    }
    return places;
}

void check_distance(const Topology &topology, Diagnosis &diagnosis) {
    const auto sockets = sockets_of_nodes(topology.host());
    const NicPlaces nics = find_nics(topology, sockets);
    Indices far;
    Indices on_same_socket;
    Indices unplaced;
    for (const uint32_t gpu : topology.gpus()) {
        const Device &device = topology[gpu];
        if (topology.meeting_point(gpu) ||
            (device.node && nics.nodes.contains({device.machine, *device.node})))
            continue;
        if (!device.node || !nics.all_known) {
            unplaced.insert(gpu);
            continue;
        }
        const auto socket = sockets.find(*device.node);
        const bool same_socket = socket != sockets.end() && nics.sockets.contains(socket->second);
        (same_socket ? on_same_socket : far).insert(gpu);
    }

    const auto report = [&](const Indices &gpus, bool sure, const char *crossing) {
        if (!gpus.empty())
            diagnosis.findings.push_back(
                {.id = "gpu-far-from-nic",
                 .severity = warning_if(sure),
                 .devices = addresses(topology, gpus),
                 .evidence = fmt::format("No RDMA NIC{} is on the NUMA node of {}.",
                                         topology.host().whole ? "" : " that is listed",
                                         listed(topology, gpus)),
                 .cost = fmt::format("Their traffic crosses {}, where NCCL leaves GPUDirect off "
                                     "or relays through another GPU.",
                                     crossing),
                 .fix = "Fit a NIC beside them, or give the network's work to the other GPUs with "
                        "CUDA_VISIBLE_DEVICES or ROCR_VISIBLE_DEVICES."});
    };
    // What is cut off may hold the very NIC.
    if (topology.host().whole || topology.host().gaps.empty())
        report(far, topology.host().whole, "the link between processors or their dies");
    report(on_same_socket, false, "from one die of the processor to another");

    const auto &system = topology.host().system;
    if (!unplaced.empty() && (!system || system->nodes.size() > 1))
        diagnosis.unseen.push_back(fmt::format("How far a NIC is from {}: no NUMA node is given.",
                                               listed(topology, unplaced)));
}

Indices without_gpudirect(const Topology &topology, const std::vector<uint32_t> &devices) {
    Indices found;
    for (const uint32_t index : devices)
        if (!topology[index].gpudirect.value_or(true))
            found.insert(index);
    return found;
}

void check_gpudirect(const Topology &topology, Diagnosis &diagnosis) {
    constexpr const char *cost = "Every byte is copied through the host's memory, which adds "
                                 "latency, and several NICs then share that memory's bandwidth.";
    const Indices nics = without_gpudirect(topology, topology.nics());
    const Indices gpus = without_gpudirect(topology, topology.gpus());
    const bool is_amd = topology[topology.gpus().front()].vendor == vendor_amd;
    if (!nics.empty())
        diagnosis.findings.push_back(
            {.id = "gdr-off",
             .devices = addresses(topology, nics),
             .evidence = fmt::format(
                 "{} cannot reach GPU memory: {}.{}", listed(topology, nics),
                 topology.host().system ? "no peer-memory module is loaded, and the drivers or the "
                                          "kernel have no dma-buf"
                                        : "NCCL found neither peer memory nor dma-buf (gdr=0)",
                 gpus.size() == topology.gpus().size()
                     ? " The GPUs lack GPUDirect too; a GeForce never has it."
                     : ""),
             .cost = cost,
             .fix = is_amd ? "Install ROCm's amdgpu-dkms, or use Linux 5.12 or later with "
                             "NCCL_DMABUF_ENABLE=1."
                           : "Use NVIDIA's open kernel modules on Linux 5.12 or later, which have "
                             "dma-buf. Or, with DOCA-OFED installed:\n"
                             "sudo modprobe nvidia-peermem && echo nvidia-peermem | sudo tee "
                             "/etc/modules-load.d/nvidia-peermem.conf"});
    else if (!gpus.empty())
        diagnosis.findings.push_back(
            {.id = "gpu-without-gdr",
             .severity = Severity::info,
             .devices = addresses(topology, gpus),
             .evidence =
                 fmt::format("GPUDirect RDMA is not offered by {}.", listed(topology, gpus)),
             .cost = cost,
             .fix = "A GeForce never offers it. For another GPU, update its driver, and turn Above "
                    "4G Decoding on in the firmware."});
}

void check_shared_switches(const Topology &topology, Diagnosis &diagnosis) {
    const auto &system = topology.host().system;
    if ((system && system->nccl.contains("NCCL_NET_GDR_READ")) ||
        without_gpudirect(topology, topology.nics()).size() == topology.nics().size())
        return;
    Indices sharing;
    for (const uint32_t gpu : topology.gpus())
        if (topology.meeting_point(gpu) && topology[gpu].gpudirect.value_or(true))
            sharing.insert(gpu);
    if (!sharing.empty())
        diagnosis.findings.push_back(
            {.id = "gpu-shares-switch",
             .severity = Severity::info,
             .devices = addresses(topology, sharing),
             .evidence =
                 fmt::format("A NIC is on the same PCIe switch as {}.", listed(topology, sharing)),
             .cost = "That is the best place for it. But on some switches, a NIC reads GPU memory "
                     "about a tenth more slowly than it reads the host's.",
             .fix = "Measure your job with and without NCCL_NET_GDR_READ=0. If that is faster:\n"
                    "echo NCCL_NET_GDR_READ=0 | sudo tee -a /etc/nccl.conf"});
}

void check_peer_memory(const System &system, Diagnosis &diagnosis) {
    const PeerMemory &memory = system.peer_memory;
    const bool forgotten = !memory.loads_at_boot.value_or(true);
    if (memory.module.empty() || (!forgotten && memory.kernel_without.empty()))
        return;
    diagnosis.findings.push_back(
        {.id = "peermem-not-persistent",
         .severity = warning_if(!system.dma_buf),
         .evidence = forgotten
                         ? fmt::format("{} is loaded, but no modules-load.d file, modprobe or udev "
                                       "rule, or service names it.",
                                       memory.module)
                         : fmt::format("{} is loaded, but is not built for Linux {}, the newest "
                                       "that is installed.",
                                       memory.module, memory.kernel_without),
         .cost = system.dma_buf ? "After a reboot, GPUDirect is left only to programs that use "
                                  "dma-buf."
                                : "After a reboot, GPUDirect is off, and nothing says so.",
         .fix = forgotten ? fmt::format("echo {} | sudo tee /etc/modules-load.d/peer-memory.conf",
                                        shell_word(memory.module))
                          : fmt::format("sudo dkms autoinstall -k {}",
                                        shell_word(memory.kernel_without))});
}

} // namespace

void check_gpus(const Topology &topology, Diagnosis &diagnosis) {
    // A GB10's GPU shares the host's memory, so it has no GPUDirect and needs none.
    if (topology.gpus().empty() || topology.nics().empty() || topology.host().gb10)
        return;
    check_distance(topology, diagnosis);
    check_gpudirect(topology, diagnosis);
    check_shared_switches(topology, diagnosis);
    if (const auto &system = topology.host().system)
        check_peer_memory(*system, diagnosis);
}

} // namespace lowlat::doctor
