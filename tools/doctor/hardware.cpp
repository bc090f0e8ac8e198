// SPDX-License-Identifier: MIT
#include "tools/doctor/hardware.hpp"

#include "common/util/words.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

namespace lowlat::doctor {
namespace {

using sys::contains;

struct Named {
    std::string_view name;
    uint32_t id;
};

constexpr uint32_t vendor_alibaba = 0x1ded;
constexpr uint32_t vendor_amazon = 0x1d0f;
constexpr uint32_t vendor_broadcom = 0x14e4;
constexpr uint32_t vendor_chelsio = 0x1425;
constexpr uint32_t vendor_habana = 0x1da3;
constexpr uint32_t vendor_intel = 0x8086;
constexpr uint32_t vendor_mellanox = 0x15b3;
constexpr uint32_t vendor_pensando = 0x1dd8;
constexpr uint32_t vendor_qlogic = 0x1077;
constexpr uint32_t vendor_red_hat = 0x1b36;
constexpr uint32_t vendor_vmware = 0x15ad;

// By how pci.ids starts their names. The first of each is the one written.
constexpr std::array known_vendors = {
    Named{"NVIDIA", vendor_nvidia},
    Named{"nVidia", vendor_nvidia},
    Named{"Mellanox", vendor_mellanox},
    Named{"AMD/ATI", vendor_amd},
    Named{"Advanced Micro Devices, Inc. [AMD/ATI]", vendor_amd},
    Named{"Advanced Micro Devices [AMD] nee ATI", vendor_amd},
    Named{"ATI Technologies", vendor_amd},
    Named{"Intel", vendor_intel},
    Named{"Broadcom", vendor_broadcom},
    Named{"Amazon", vendor_amazon},
    Named{"Habana", vendor_habana},
    Named{"Chelsio", vendor_chelsio},
    Named{"QLogic", vendor_qlogic},
    Named{"Pensando", vendor_pensando},
    Named{"AMD Pensando", vendor_pensando},
    Named{"Alibaba", vendor_alibaba},
    Named{"Red Hat", vendor_red_hat},
    Named{"VMware", vendor_vmware},
};

constexpr std::array classes = {
    Named{"Ethernet controller", 0x0200},
    Named{"Infiniband controller", 0x0207},
    Named{"Fabric controller", 0x0208},
    Named{"Network controller", 0x0280},
    Named{"VGA compatible controller", 0x0300},
    Named{"3D controller", 0x0302},
    Named{"Display controller", 0x0380},
    Named{"Host bridge", class_host_bridge},
    Named{"ISA bridge", class_isa_bridge},
    Named{"PCI bridge", class_pci_bridge},
    Named{"Bridge", 0x0680},
    Named{"InfiniBand", 0x0c06},
    Named{"Processing accelerators", 0x1200},
};

bool mentions(const Device &device, std::initializer_list<std::string_view> parts) {
    return std::ranges::any_of(parts, [&](auto part) { return contains(device.name, part); });
}

bool id_within(const Device &device, uint32_t first, uint32_t last) {
    return first <= device.id && device.id <= last;
}

Sure perhaps_if(bool condition) { return condition ? Sure::perhaps : Sure::no; }

Sure is_amd_gpu(const Device &device) {
    if (device.id == 0x515e || mentions(device, {"ES1000", "Rage"})) // a server's console
        return Sure::no;
    const bool in_processor =
        device.id == 0x164e || device.id == 0x13c0 ||
        mentions(device, {"Raven", "Picasso", "Renoir", "Lucienne", "Cezanne", "Barcelo",
                          "Rembrandt", "Raphael", "Phoenix", "Granite Ridge", "Strix"});
    return in_processor ? Sure::perhaps : Sure::yes;
}

Sure is_broadcom_rdma(const Device &device) {
    if (id_within(device, 0x1750, 0x1752) || device.id == 0x1760 ||
        id_within(device, 0x1800, 0x1809) || mentions(device, {"BCM5750", "BCM5760"}))
        return Sure::yes;
    return perhaps_if(id_within(device, 0x16d0, 0x16dc) ||
                      mentions(device, {"NetXtreme-E", "RDMA"}));
}

} // namespace

std::optional<uint64_t> parse_address(std::string_view text) {
    constexpr size_t shortest = std::string_view("00:00.0").size();
    if (text.size() < shortest)
        return std::nullopt;
    const auto tail = text.substr(text.size() - shortest);
    const auto head = text.substr(0, text.size() - shortest);
    if (tail[2] != ':' || tail[5] != '.' || !(head.empty() || head.ends_with(':')))
        return std::nullopt;
    const auto domain = sys::parse_hex(head.empty() ? "0" : head.substr(0, head.size() - 1));
    const auto bus = sys::parse_hex(tail.substr(0, 2));
    const auto slot = sys::parse_hex(tail.substr(3, 2));
    const auto function = sys::parse_hex(tail.substr(6));
    if (!domain || !bus || !slot || !function)
        return std::nullopt;
    return uint64_t{*domain} << 24U | *bus << 16U | *slot << 8U | *function;
}

std::string write_address(uint64_t address) {
    return fmt::format("{:04x}:{:02x}:{:02x}.{:x}", address >> 24U, address >> 16U & 0xffU,
                       address >> 8U & 0xffU, address & 0xffU);
}

uint32_t parse_link_speed(std::string_view text) {
    const auto whole = sys::leading_number(sys::trim(text));
    if (!whole || *whole > 1024)
        return 0;
    return *whole == 2 ? 2500 : static_cast<uint32_t>(*whole) * 1000;
}

uint32_t parse_link_width(std::string_view text) {
    // A link that is down can read as 63 or 255.
    const uint64_t width = sys::leading_number(sys::trim(text)).value_or(0);
    return width <= 32 ? static_cast<uint32_t>(width) : 0;
}

uint32_t class_named(std::string_view name) {
    const auto *found = std::ranges::find(classes, name, &Named::name);
    return found == classes.end() ? 0 : found->id;
}

uint32_t vendor_named(std::string_view description) {
    const auto *found = std::ranges::find_if(
        known_vendors, [&](const Named &vendor) { return description.starts_with(vendor.name); });
    return found == known_vendors.end() ? 0 : found->id;
}

std::string describe(const Device &device) {
    if (device.vendor == 0 || device.vendor == 0xffff)
        return "";
    const auto *found = std::ranges::find(known_vendors, device.vendor, &Named::id);
    return found == known_vendors.end() ? fmt::format("{:04x}:{:04x}", device.vendor, device.id)
                                        : fmt::format("{} {:04x}", found->name, device.id);
}

Sure is_gpu(const Device &device) {
    const bool display = device.pci_class >> 8U == 0x03;
    if (!display && device.pci_class != 0x1200)
        return Sure::no;
    if (device.vendor == vendor_amd)
        return is_amd_gpu(device);
    if (device.vendor == vendor_nvidia || device.vendor == vendor_habana ||
        device.pci_class == 0x0302)
        return Sure::yes;
    // Intel's own graphics are on bus 0, and its cards are not.
    const bool on_card = (parse_address(device.address).value_or(0) >> 16U & 0xffU) != 0;
    return device.vendor == vendor_intel && display && on_card ? Sure::yes : Sure::no;
}

Sure is_rdma_nic(const Device &device) {
    if (device.pci_class == 0x0207 || device.pci_class == 0x0208 || device.pci_class == 0x0c06)
        return Sure::yes;
    if (!is_network(device))
        return Sure::no;
    if (mentions(device, {"ConnectX", "Elastic Fabric", "Elastic RDMA", "Cassini", "Slingshot"}))
        return Sure::yes;
    switch (device.vendor) {
    case vendor_mellanox:
    case vendor_pensando:
        return Sure::yes;
    case vendor_amazon:
        return id_within(device, 0xefa0, 0xefaf) ? Sure::yes : Sure::no;
    case vendor_alibaba:
        return device.id == 0x107f ? Sure::yes : Sure::no;
    case vendor_broadcom:
        return is_broadcom_rdma(device);
    case vendor_intel:
        return perhaps_if(id_within(device, 0x1591, 0x1593) || id_within(device, 0x1599, 0x159b) ||
                          id_within(device, 0x37ce, 0x37d3) ||
                          mentions(device, {"E810", "E822", "E823", "E830", "X722"}));
    case vendor_qlogic:
        return perhaps_if(device.id == 0x8070 || mentions(device, {"FastLinQ"}));
    default:
        return perhaps_if(device.vendor == vendor_chelsio || mentions(device, {"RDMA"}));
    }
}

void assign_roles(std::vector<Device> &devices, Role role, Sure (*test)(const Device &)) {
    Sure surest = Sure::perhaps;
    for (const Device &device : devices)
        surest = std::max(surest, device.role == role ? Sure::yes : test(device));
    for (Device &device : devices)
        if (test(device) == surest)
            device.role = role;
}

bool is_rdma_device_name(std::string_view name) {
    constexpr std::array<std::string_view, 14> starts = {
        "mlx",  "roce",  "rdmap", "bnxt_re", "efa", "irdma", "ionic",
        "hfi1", "erdma", "qedr",  "cxi",     "rxe", "hns_",  "iwp"};
    return std::ranges::any_of(starts, [&](auto start) { return name.starts_with(start); });
}

std::string address_in_name(std::string_view name) {
    if (!name.starts_with("roce") && !name.starts_with("ib"))
        return "";
    name.remove_prefix(name.starts_with("ib") ? 2 : 4);
    const auto take_part = [&](char letter, uint64_t limit) -> std::optional<uint64_t> {
        const auto number =
            name.starts_with(letter) ? sys::leading_number(name.substr(1)) : std::nullopt;
        if (!number || *number >= limit)
            return std::nullopt;
        name.remove_prefix(std::min(name.find_first_not_of("0123456789", 1), name.size()));
        return number;
    };
    const uint64_t domain = take_part('P', 65536).value_or(0);
    const auto bus = take_part('p', 256);
    const auto slot = take_part('s', 32);
    const uint64_t function = take_part('f', 8).value_or(0);
    if (!bus || !slot || !name.empty())
        return "";
    return write_address(domain << 24U | *bus << 16U | *slot << 8U | function);
}

bool is_part_of_gb10(const Device &device) {
    // A ConnectX-7 on a card has at least eight lanes.
    if (device.vendor == vendor_mellanox)
        return device.capable.mts == gb10_half_link.mts &&
               device.capable.width == gb10_half_link.width &&
               (device.address.starts_with("0000:01:00.") ||
                device.address.starts_with("0002:01:00."));
    if (device.vendor != vendor_nvidia)
        return false;
    // Its GPU and its root ports. A GB100 or a GB102 is something else.
    const auto words = sys::split(device.name, " []");
    return device.id == 0x2e12 || device.id == 0x22ce || device.id == 0x22d0 ||
           std::ranges::find(words, "GB10") != words.end();
}

bool has_gb10_names(const Host &host) {
    const auto is_second_half = [](const RdmaPort &port) {
        return port.name.starts_with("roceP2p1s0f");
    };
    return !host.shows_tree() && (std::ranges::any_of(host.ports, is_second_half) ||
                                  std::ranges::any_of(host.devices, [](const Device &device) {
                                      return device.role == Role::gpu &&
                                             device.address == "000f:01:00.0";
                                  }));
}

bool is_grace_gpu(const Device &device) {
    return device.vendor == vendor_nvidia &&
           (device.id == 0x2342 || device.id == 0x2348 || device.id == 0x2941 ||
            mentions(device, {"GH200", "GB200", "GB300"}));
}

bool is_geforce(const Device &gpu) { return mentions(gpu, {"GeForce"}); }

bool may_be_geforce(const Device &gpu) {
    // A data-centre GPU has no display, and so has another class.
    return is_geforce(gpu) ||
           (gpu.vendor != vendor_amd && gpu.pci_class == 0x0300 &&
            !mentions(gpu, {"Quadro", "Tesla", "RTX A", "RTX PRO", "Ada Generation"}));
}

bool is_before_turing(const Device &gpu) {
    constexpr uint32_t turing = 75;
    constexpr uint32_t first_turing_id = 0x1e00;
    if (gpu.compute_capability != 0)
        return gpu.compute_capability < turing;
    return gpu.vendor == vendor_nvidia && id_within(gpu, 1, first_turing_id - 1);
}

Bridge bridge_by_place(const std::vector<Device> &devices, std::optional<uint32_t> parent) {
    if (!parent)
        return Bridge::root_port;
    return devices[*parent].bridge == Bridge::upstream_port ? Bridge::downstream_port
                                                            : Bridge::upstream_port;
}

bool is_emulated_port(const Device &device) {
    return device.vendor == vendor_red_hat || device.vendor == vendor_vmware ||
           device.capable.width == 32;
}

bool is_aer_fault(std::string_view name) {
    return name != "UnsupReq" && name != "AdvNonFatalErr" && name != "NonFatalErr" &&
           !name.starts_with("TOTAL");
}

} // namespace lowlat::doctor
