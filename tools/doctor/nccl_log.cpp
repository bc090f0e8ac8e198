// SPDX-License-Identifier: MIT
// What NCCL and RCCL print with NCCL_DEBUG=INFO or WARN. A line looks like this:
//
//   node01:71:90 [0] NCCL INFO NET/IB : Using [0]mlx5_0:1/IB [1]mlx5_1:1/RoCE [RO]; OOB ...
#include "common/util/failure.hpp"
#include "common/util/words.hpp"
#include "tools/doctor/hardware.hpp"
#include "tools/doctor/input.hpp"
#include "tools/doctor/nccl_settings.hpp"
#include "tools/doctor/text.hpp"

#include <algorithm>

namespace lowlat::doctor {
namespace {

using sys::after;
using sys::contains;

constexpr size_t longest_message = 2304;
constexpr size_t longest_name = 64;

std::string_view first_word(std::string_view text) {
    return text.substr(0, std::min(text.find_first_of(" \t'"), longest_name));
}

// Takes such as ":71" off the end.
bool drop_number(std::string_view &word) {
    const size_t colon = word.find_last_not_of("0123456789");
    if (colon == not_found || colon + 1 == word.size() || word[colon] != ':')
        return false;
    word = word.substr(0, colon);
    return true;
}

// From the last HOST:PID:TID. A launcher's prefix or a progress bar may run into it.
std::string_view host_in(std::string_view head) {
    constexpr size_t longest_head = 512;
    auto words = sys::split(head.substr(head.size() - std::min(head.size(), longest_head)));
    for (; !words.empty(); words.pop_back()) {
        auto &word = words.back();
        const bool has_thread = drop_number(word);
        if (has_thread && drop_number(word))
            return {std::find_if_not(word.rbegin(), word.rend(), is_hostname_character).base(),
                    word.end()};
    }
    return "";
}

// NCCL writes 0000:1b:00.0 as 1b000. Before 2.5 it gave an index, such as 0[0], and no address.
std::string address_of_bus_id(std::string_view word) {
    const auto id =
        word.size() <= 9 && !contains(word, "[") ? sys::leading_number(word, 16) : std::nullopt;
    return id ? write_address(*id >> 4U << 8U | (*id & 0xfU)) : "";
}

class HostReader {
public:
    explicit HostReader(std::string_view name) {
        host_.origin = Origin::nccl_log;
        host_.name = printable(name);
        host_.whole = false;
    }

    void read(std::string_view message, bool is_warning) {
        if (contains(message, "Unable to open device ")) {
            port(first_word(after(message, "open device ")), 1).verbs_fault = VerbsFault::other;
        } else if (contains(message, "Failed to open libibverbs")) {
            log_.no_library = true;
        } else if (is_warning) {
            read_warning(message);
        } else if (message.starts_with("NCCL_")) {
            read_variable(message);
        } else if (contains(message, "GPU Direct RDMA ")) {
            read_gpudirect(message);
        } else if (contains(message, " via NET/")) {
            read_connection(message);
        } else if (message.starts_with("NET/IB")) {
            read_ports(message);
        } else if (message.starts_with("NET/Socket") && contains(message, "Using")) {
            sockets_ready_ = true;
        } else if (message.starts_with("Using network ")) {
            use_network(after(message, "network "));
        } else if (message.starts_with("comm ") || message.starts_with("ncclComm")) {
            log_.nodes = std::max(log_.nodes, small_number(after(message, " nNodes ")));
            if (const auto id = first_word(after(message, " busId ")); !id.empty())
                gpu(id);
        }
    }

    [[nodiscard]] size_t size() const { return std::max(host_.devices.size(), host_.ports.size()); }

    Host conclude() {
        if (log_.network.empty() && !log_.ports.empty())
            log_.network = "IB";
        if (log_.network.empty() && sockets_ready_)
            log_.network = socket_network;
        host_.nccl_log = std::move(log_);
        finish(host_);
        return std::move(host_);
    }

private:
    uint32_t nic(const std::string &name) {
        const auto [place, is_new] = nics_.try_emplace(name);
        if (is_new)
            place->second = add_nic(host_, name);
        return place->second;
    }

    RdmaPort &port(std::string_view raw_name, uint32_t number) {
        const std::string name = printable(raw_name.substr(0, longest_name));
        const auto [place, is_new] = ports_.try_emplace({name, number}, host_.ports.size());
        return is_new ? add_port(host_, nic(name), name, number) : host_.ports[place->second];
    }

    Device &gpu(std::string_view id) {
        const auto [place, is_new] = gpus_.try_emplace(std::string(id), host_.devices.size());
        if (!is_new)
            return host_.devices[place->second];
        Device &device = host_.devices.emplace_back();
        device.role = Role::gpu;
        device.address = address_of_bus_id(id);
        if (device.address.empty())
            device.name = "GPU " + printable(id);
        return device;
    }

    // One process on sockets holds the whole job back.
    void use_network(std::string_view name) {
        if (log_.network != socket_network)
            log_.network = printable(name.substr(0, longest_name));
    }

    void read_warning(std::string_view message) {
        constexpr size_t most_warnings = 4;
        constexpr size_t longest_warning = 240;
        const std::string text = printable(message.substr(0, longest_warning));
        auto &warnings = log_.warnings;
        if (std::ranges::find(warnings, text) != warnings.end())
            return;
        // The latest about the network takes the last place, so that others cannot crowd it out.
        if (warnings.size() < most_warnings)
            warnings.push_back(text);
        else if (is_about_network(text))
            warnings.back() = text;
    }

    void read_variable(std::string_view message) {
        const auto name = first_word(message);
        auto value = after(message, " to ");
        // A number ends as a sentence does.
        value.remove_suffix(value.ends_with('.') ? 1 : 0);
        if (contains(message, " set "))
            offer_variable(log_.variables, name, value);
    }

    // NCCL tries each GPU with each NIC, so a GPU is too far only if no NIC was near enough.
    void read_gpudirect(std::string_view message) {
        const bool enabled = contains(message, "RDMA Enabled");
        if (message.starts_with("NET/Socket") || (!enabled && !contains(message, "RDMA Disabled")))
            return;
        if (contains(message, "(distance") && contains(message, " for GPU ")) {
            auto &distance = gpu(first_word(after(message, " for GPU "))).nic_distance;
            distance = enabled ? Distance::near : distance.value_or(Distance::through_cpu);
        } else if (const auto name = first_word(after(message, "'")); !name.empty()) {
            // Ports that NCCL has merged are named such as mlx5_0+mlx5_1.
            for (const auto part : sys::split(name, "+"))
                if (const auto found = nics_.find(printable(part)); found != nics_.end())
                    host_.devices[found->second].gpudirect = enabled;
        }
    }

    // On GPUs before Ampere, NCCL may send without GPUDirect by choice, so only receiving counts.
    void read_connection(std::string_view message) {
        auto route = after(message, " via NET/");
        use_network(sys::take(route, '/'));
        if (contains(route, "GDRDMA"))
            log_.used_gpudirect = true;
        else if (log_.network != socket_network && contains(message, "[receive]"))
            log_.used_gpudirect = log_.used_gpudirect.value_or(false);
    }

    void read_ports(std::string_view message) {
        log_.no_device = log_.no_device || contains(message, "No device found");
        for (auto word : sys::split(message, " ,;{}[]")) {
            // mlx5_0:1/IB, or mlx5_0:uverbs0:1/IB on a line that also has its speed and place.
            const auto fields = sys::split(sys::take(word, '/'), ":");
            const auto layer = sys::take(word, '/');
            if (fields.size() < 2 || (layer != "IB" && layer != "RoCE"))
                continue;
            RdmaPort &used =
                port(fields[0],
                     small_number(fields[1].starts_with("uverbs") ? fields.back() : fields[1]));
            const bool is_new = used.state.empty();
            used.state = "ACTIVE";
            used.link_layer = layer == "IB" ? "InfiniBand" : "Ethernet";
            if (is_new)
                log_.ports.push_back(used.label());
            if (fields[1].starts_with("uverbs"))
                return read_port_details(message, used);
        }
    }

    void read_port_details(std::string_view message, RdmaPort &used) {
        used.mbps = small_number(after(message, "speed="));
        auto rest = after(message, "pciPath=");
        const auto path = sys::take(rest, ' ');
        if (const auto address = parse_address(path.substr(path.rfind('/') + 1)))
            host_.devices[used.device].address = write_address(*address);
    }

    Host host_;
    NcclLog log_;
    bool sockets_ready_ = false;
    std::map<std::string, uint32_t> nics_;
    std::map<std::string, size_t> gpus_;
    std::map<std::pair<std::string, uint32_t>, size_t> ports_;
};

} // namespace

std::vector<Host> parse_nccl_log(std::string_view text) {
    if (!contains(text, "NCCL "))
        return {};
    constexpr std::string_view info_mark = "NCCL INFO ";
    constexpr std::string_view warning_mark = "NCCL WARN ";
    std::vector<HostReader> readers;
    std::map<std::string_view, size_t> places;
    std::string_view name;
    size_t devices = 0;
    while (!text.empty()) {
        const auto line = sys::take(text, '\n');
        const size_t warning = line.find(warning_mark);
        const size_t mark = std::min(warning, line.find(info_mark));
        if (mark == not_found)
            continue;
        if (const auto own = host_in(line.substr(0, mark)); !own.empty())
            name = own;
        const auto [place, is_new] = places.try_emplace(name, readers.size());
        check_host_count(places.size());
        HostReader &reader = is_new ? readers.emplace_back(name) : readers[place->second];
        devices -= reader.size();
        reader.read(sys::trim(line.substr(mark + info_mark.size(), longest_message)),
                    mark == warning);
        check_device_count(devices += reader.size());
    }

    std::vector<Host> hosts;
    hosts.reserve(readers.size());
    for (HostReader &reader : readers)
        hosts.push_back(reader.conclude());
    return hosts;
}

} // namespace lowlat::doctor
