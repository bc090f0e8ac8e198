// SPDX-License-Identifier: MIT
// NCCL's and RCCL's topology XML: dumps, and the templates that clouds publish.
#include "common/util/failure.hpp"
#include "common/util/words.hpp"
#include "tools/doctor/hardware.hpp"
#include "tools/doctor/input.hpp"
#include "tools/doctor/text.hpp"

#include <pugixml.hpp>

#include <algorithm>
#include <set>

namespace lowlat::doctor {
namespace {

using Element = pugi::xml_node;

std::string_view attribute(Element element, const char *name) {
    constexpr size_t longest = 256;
    return sys::trim(std::string_view(element.attribute(name).value()).substr(0, longest));
}

std::optional<uint32_t> number(Element element, const char *name) {
    const auto value = sys::leading_number(attribute(element, name));
    if (!value || *value > UINT32_MAX)
        return std::nullopt;
    return static_cast<uint32_t>(*value);
}

std::optional<bool> gpudirect(Element element) {
    const auto value = number(element, "gdr");
    return value ? std::optional(*value != 0) : std::nullopt;
}

// Where a tag starts, outside comments.
size_t find_tag(std::string_view text, std::string_view tag, size_t at) {
    for (; (at = text.find('<', at)) != not_found; at++) {
        const auto rest = text.substr(at);
        if (rest.starts_with("<!--") && (at = text.find("-->", at)) == not_found)
            break;
        if (rest.starts_with(tag) && rest.substr(tag.size(), 1).find_first_of(" \t\n>") == 0)
            return at;
    }
    return not_found;
}

// The socket transport gives port 0, even to an InfiniBand card's ib0.
bool is_rdma(Element net, const Device *card) {
    const auto name = attribute(net, "name");
    if (gpudirect(net).value_or(false) || is_rdma_device_name(name))
        return true;
    // A plug-in may number the port of a plain interface.
    if ((name.starts_with("eth") || name.starts_with("en")) &&
        (card == nullptr || is_rdma_nic(*card) != Sure::yes))
        return false;
    if (const auto port = number(net, "port"))
        return *port != 0;
    return name.empty() || (card != nullptr && card->pci_class == 0x0207);
}

class TopologyReader {
public:
    explicit TopologyReader(Host &host) : host_(host) {}

    void read_cpu(Element cpu) {
        node_ = number(cpu, "numaid");
        machine_ = machines_
                       .try_emplace(std::string(attribute(cpu, "host_hash")),
                                    static_cast<uint32_t>(machines_.size()))
                       .first->second;
        if (attribute(cpu, "host_hash").empty())
            machine_ = 0;

        std::vector<std::pair<Element, std::optional<uint32_t>>> pending;
        const auto push_children = [&](Element parent, std::optional<uint32_t> index) {
            for (Element child = parent.last_child(); !child.empty();
                 child = child.previous_sibling())
                if (std::string_view(child.name()) == "pci")
                    pending.emplace_back(child, index);
        };
        push_children(cpu, std::nullopt);
        while (!pending.empty()) {
            const auto [element, parent] = pending.back();
            pending.pop_back();
            push_children(element, read_pci(element, parent));
        }
        for (const Element nic : cpu.children("nic"))
            for (const Element net : nic.children("net"))
                read_loose_net(net);
    }

    void conclude() {
        // A template says what a device is by its class alone. In a dump, NCCL uses what has tags.
        for (const uint32_t index : untagged_)
            guess_role(host_.devices[index]);
        if (unclassed_ > 0)
            host_.unseen.push_back(
                fmt::format("What {} of its devices are: they have no class.", unclassed_));
        if (!has_gpu_tags_ && !has_nets_)
            host_.unseen.emplace_back("GPUDirect and port speeds: this is a template, with no "
                                      "<gpu> or <net>. NCCL_TOPO_DUMP_FILE gives the whole.");
        const bool has_nics = std::ranges::any_of(
            host_.devices, [](const Device &device) { return device.role == Role::nic; });
        if (unclassed_ > 0 || (!has_gpu_tags_ && !has_nets_ && !has_nics))
            host_.whole = false;
    }

private:
    uint32_t add_device() {
        check_device_count(host_.devices.size() + 1);
        host_.devices.emplace_back().machine = machine_;
        return static_cast<uint32_t>(host_.devices.size() - 1);
    }

    uint32_t read_pci(Element pci, std::optional<uint32_t> parent) {
        const uint32_t index = add_device();
        Device &device = host_.devices[index];
        if (const auto address = parse_address(attribute(pci, "busid")))
            device.address = write_address(*address);
        device.parent = parent;
        device.node = node_;
        device.pci_class = sys::parse_hex(attribute(pci, "class")).value_or(0) >> 8U;
        device.vendor = sys::parse_hex(attribute(pci, "vendor")).value_or(0);
        device.id = sys::parse_hex(attribute(pci, "device")).value_or(0);
        // NCCL folds a VM's cards into their host bridge, whose link is not theirs.
        if (device.pci_class != class_host_bridge) {
            device.name = describe(device);
            device.running = {parse_link_speed(attribute(pci, "link_speed")),
                              parse_link_width(attribute(pci, "link_width"))};
        }
        if (!pci.child("pci").empty())
            device.bridge = Bridge::upstream_port;

        if (const Element gpu = pci.child("gpu"); !gpu.empty()) {
            has_gpu_tags_ = true;
            device.role = Role::gpu;
            device.gpudirect = gpudirect(gpu);
            // RCCL fills `sm` in for AMD's GPUs too.
            if (gpu.attribute("gcn").empty())
                device.compute_capability = number(gpu, "sm").value_or(0);
            host_.gb10 = host_.gb10 || device.compute_capability == 121;
        } else if (!read_nets(pci, index) && device.bridge == Bridge::none) {
            untagged_.push_back(index);
        }
        return index;
    }

    bool read_nets(Element pci, uint32_t index) {
        bool any = false;
        for (const Element nic : pci.children("nic")) {
            for (const Element net : nic.children("net")) {
                any = has_nets_ = true;
                if (is_rdma(net, &host_.devices[index]))
                    read_net(net, index);
            }
        }
        const Device &device = host_.devices[index];
        if (any && device.role != Role::nic && is_rdma_nic(device) == Sure::yes)
            host_.unseen.push_back(fmt::format(
                "{} as an RDMA NIC: NCCL used it through sockets. Look for NCCL_IB_DISABLE, "
                "NCCL_IB_HCA, or a container without libibverbs or /dev/infiniband.",
                device.address));
        return any;
    }

    // NCCL hangs a net with no PCI path under any CPU, and may repeat it under each.
    void read_loose_net(Element net) {
        has_nets_ = true;
        if (is_rdma(net, nullptr) &&
            loose_nets_
                .insert(fmt::format("{} {} {}", machine_, attribute(net, "name"),
                                    attribute(net, "dev")))
                .second)
            read_net(net, add_device());
    }

    void read_net(Element net, uint32_t index) {
        Device &device = host_.devices[index];
        device.role = Role::nic;
        if (const auto on = gpudirect(net))
            device.gpudirect = *on || device.gpudirect.value_or(false);

        RdmaPort &port = add_port(host_, index, printable(attribute(net, "name")),
                                  number(net, "port").value_or(0));
        port.guid = printable(attribute(net, "guid"));
        // NCCL joins the names of ports that it merges, and adds their speeds up.
        const auto merged = static_cast<uint32_t>(std::ranges::count(port.name, '+')) + 1;
        port.mbps = number(net, "speed").value_or(0) / merged;
    }

    void guess_role(Device &device) {
        const bool anonymous = device.vendor == 0 || device.vendor == 0xffff;
        const bool gpu_class = device.pci_class >> 8U == 0x03 || device.pci_class == 0x1200;
        if (anonymous ? gpu_class : is_gpu(device) != Sure::no)
            device.role = Role::gpu;
        else if ((anonymous && is_network(device)) || is_rdma_nic(device) != Sure::no)
            device.role = Role::nic;
        else if (device.pci_class == 0)
            unclassed_++;
    }

    Host &host_;
    std::map<std::string, uint32_t> machines_;
    std::set<std::string> loose_nets_;
    std::vector<uint32_t> untagged_;
    std::optional<uint32_t> node_;
    uint32_t machine_ = 0;
    size_t unclassed_ = 0;
    bool has_gpu_tags_ = false;
    bool has_nets_ = false;
};

size_t line_at(std::string_view text, size_t offset) {
    return static_cast<size_t>(std::ranges::count(text.substr(0, offset), '\n')) + 1;
}

} // namespace

std::optional<Host> parse_nccl_xml(std::string_view text) {
    const size_t start = find_tag(text, "<system", 0);
    if (start == not_found)
        return std::nullopt;
    if (const size_t second = find_tag(text, "<system", start + 1); second != not_found)
        throw Failure(Cause::invalid, "a second <system> starts on line {}; give each its own file",
                      line_at(text, second));

    // A document that fails keeps what came before the fault.
    const size_t end = find_tag(text, "</system", start);
    const auto xml = text.substr(start, end == not_found ? not_found : end - start);
    check_item_count(sys::count_any(xml, "<="));
    const std::string closed = std::string(xml) + (end == not_found ? "" : "</system>");
    pugi::xml_document document;
    const auto result = document.load_buffer(closed.data(), closed.size(), pugi::parse_default,
                                             pugi::encoding_utf8);
    if (!result && end != not_found)
        throw Failure(Cause::invalid,
                      "line {} is not well-formed XML ({}); dump it again with NCCL_TOPO_DUMP_FILE",
                      line_at(text, start + static_cast<size_t>(result.offset)),
                      result.description());

    Host host;
    host.origin = Origin::nccl_xml;
    TopologyReader reader(host);
    for (const Element cpu : document.first_child().children("cpu"))
        reader.read_cpu(cpu);
    if (end == not_found) {
        host.whole = false;
        host.gaps.push_back({fmt::format("The file is cut off at line {}: </system> is missing, "
                                         "and with it any later GPU or NIC.",
                                         line_at(text, text.size() - 1)),
                             "Copy the whole file, or run the job again with "
                             "NCCL_TOPO_DUMP_FILE=topology.xml"});
    } else if (document.first_child().child("cpu").empty()) {
        throw Failure(Cause::invalid, "its <system> has no <cpu>, so it is not an NCCL topology; "
                                      "dump one with NCCL_TOPO_DUMP_FILE");
    }
    reader.conclude();
    finish(host);
    return host;
}

} // namespace lowlat::doctor
