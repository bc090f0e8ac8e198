// SPDX-License-Identifier: MIT
// A made-up file of each kind that doctor reads.
#pragma once

#include <fmt/format.h>

#include <string>

namespace lowlat::test {

inline std::string record(const std::string &heading, const char *kind, const std::string &more,
                          const char *driver, int width = 16) {
    return fmt::format("{}\n\tControl: I/O+ Mem+\n\tStatus: Cap+ 66MHz- INTx-\n\tNUMA node: 0\n"
                       "\tCapabilities: [68] Express (v2) {}, MSI 00\n"
                       "\t\tLnkCap:\tPort #0, Speed 16GT/s, Width x16, ASPM L1\n"
                       "\t\tLnkSta:\tSpeed 16GT/s, Width x{}\n\t\t\tTrErr- DLActive+\n"
                       "{}\tKernel driver in use: {}\n\n",
                       heading, kind, width, more, driver);
}

inline std::string bridge(const std::string &address, const char *kind, const char *below,
                          char redirect) {
    return record(
        address + " PCI bridge: PLX Technology, Inc. PEX 8796 (prog-if 00 [Normal decode])", kind,
        fmt::format("\tBus: primary=00, secondary={0}, subordinate={0}, sec-latency=0\n"
                    "\t\tACSCtl:\tSrcValid+ ReqRedir{1} CmpltRedir{1}\n",
                    below, redirect),
        "pcieport");
}

// ACS is on above the GPU, and the NIC has half of its lanes.
inline std::string listing() {
    return "00:00.0 Host bridge: Intel Corporation Device 2020\n\tStatus: Cap- INTx-\n\n" +
           bridge("00:01.0", "Root Port (Slot+)", "01", '+') +
           bridge("01:00.0", "Upstream Port", "02", '-') +
           bridge("02:00.0", "Downstream Port (Slot+)", "03", '+') +
           bridge("02:01.0", "Downstream Port (Slot+)", "04", '-') +
           record("03:00.0 3D controller: NVIDIA Corporation Device 20b0 (rev a1)",
                  "Legacy Endpoint", "", "nvidia") +
           record("04:00.0 Ethernet controller: Mellanox Technologies MT2892 Family", "Endpoint",
                  "\t\tProduct Name: 200GbE card\n", "mlx5_core", 8);
}

inline constexpr const char *gb10_dump = R"(<!-- not this <system> -->
<system version="1">
  <cpu numaid="-1" arch="arm64">
    <pci busid="0000:01:00.0" class="0x020000" link_speed="32.0 GT/s PCIe" link_width="4">
      <nic><net name="rocep1s0f0" speed="200000" port="1" gdr="0"/></nic>
    </pci>
    <pci busid="0002:01:00.0" link_speed="32.0 GT/s PCIe" link_width="4">
      <nic><net name="roceP2p1s0f0" speed="200000" gdr="0"/></nic>
    </pci>
    <pci busid="000F:01:00.0" link_speed="Unknown" link_width="">
      <gpu sm="121" gdr="0"><c2c count="8"/></gpu>
    </pci>
  </cpu>
</system>
)";

// Version 1, as released. Never change it.
inline constexpr const char *snapshot_1 = R"({"format": "lowlat-snapshot", "version": 1, "host": {
  "origin": "live", "gb10": false, "whole": true, "unseen": ["u"],
  "gaps": [{"what": "w", "remedy": "r"}],
  "devices": [
    {"address": "0000:00:01.0", "bridge": "root", "role": "other", "parent": null, "node": 0,
     "capable": {"mts": 16000, "width": 16}, "acs_redirect": true, "corrected": {"RxErr": 2000}},
    {"address": "0000:01:00.0", "name": "n", "driver": "mlx5_core", "class": 512, "vendor": 5555,
     "id": 4129, "role": "nic", "bridge": "none", "parent": 0, "node": 0, "machine": 0,
     "capable": {"mts": 16000, "width": 16}, "running": {"mts": 16000, "width": 8},
     "rated_mbps": 0, "gpudirect": false, "uncorrected": {"CmpltTO": 1}},
    {"address": "0000:81:00.0", "role": "gpu", "node": 1}],
  "ports": [
    {"name": "mlx5_0", "number": 1, "device": 1, "guid": "g", "mbps": 200000, "state": "ACTIVE",
     "link_layer": "Ethernet", "firmware": "f", "netdev": "eth0", "netdev_up": true,
     "link_mtu": 1500, "path_mtu": 1024, "addresses": ["192.0.2.1", "192.0.2.2"],
     "gids": [{"index": 3, "address": "192.0.2.1", "v2": true, "link_local": false}],
     "risen": {"out_of_buffer": 4}}],
  "system": {"hostname": "h", "kernel": "6.1", "gpu_driver": "550", "sample_ms": 300,
    "nodes": [{"number": 0, "cpus": "0", "socket": 0}, {"number": 1, "cpus": "1", "socket": 1}],
    "pollers": [{"cpu": 1, "node": 1, "running": true, "fast": false, "balanced": true,
      "idle_exit_us": {"C6": 170}, "interrupts": {"i": 9}, "rivals_ms": {"t": 40}}],
    "fast_cpus": "0", "memlock_bytes": 65536, "memlock_waived": false, "huge_pages": 0,
    "cma_total_kib": 1, "cma_free_kib": 2, "dma_buf": false, "nccl": {"NCCL_IB_GID_INDEX": "0"},
    "peer_memory": {"module": "nvidia_peermem", "loads_at_boot": false, "kernel_without": ""}}}}
)";

} // namespace lowlat::test
