// SPDX-License-Identifier: MIT
// The output of ibstat, ibstatus and ibv_devinfo. Each names a device, and then gives its ports as
// lines of "key: value".
#include "common/util/failure.hpp"
#include "common/util/words.hpp"
#include "tools/doctor/input.hpp"
#include "tools/doctor/text.hpp"

#include <algorithm>
#include <set>
#include <utility>

namespace lowlat::doctor {
namespace {

using sys::after;
using sys::contains;

constexpr size_t longest_port_line = 256;

// From "100 Gb/sec (4X EDR)" or "2.5".
uint32_t parse_mbps(std::string_view gbps) {
    auto number = sys::take(gbps, ' ');
    const uint32_t whole = small_number(sys::take(number, '.').substr(0, 4));
    return whole * 1000 + small_number(number.substr(0, 1)) * 100;
}

// From "Active", "4: ACTIVE" or "PORT_ACTIVE (4)", as sysfs names it; empty for anything else.
std::string parse_state(std::string_view value) {
    const std::string text = lower_case(value);
    for (const auto &[part, state] : {std::pair("down", "DOWN"), std::pair("init", "INIT"),
                                      std::pair("armed", "ARMED"), std::pair("active", "ACTIVE")})
        if (std::ranges::any_of(sys::split(text, " _"),
                                [start = part](auto word) { return word.starts_with(start); }))
            return state;
    return "";
}

// From "GID[  3]" and "::ffff:192.0.2.1, RoCE v2".
void read_gid(std::string_view key, std::string_view value, RdmaPort &port) {
    const auto address = Address::parse(std::string(sys::take(value, ',')));
    // Old versions do not say which kind each is.
    if (!address || !contains(value, "RoCE v"))
        return;
    check_device_count(port.gids.size() + 1);
    port.gids_shown = true;
    const GidEntry &gid = port.gids.emplace_back(
        make_gid(small_number(after(key, "[")), *address, contains(value, "v2")));
    if (gid.v2 && !gid.link_local)
        port.addresses.push_back(gid.address);
}

// One program's output. When a device is named a second time, another host's output has begun.
class PortListReader {
public:
    explicit PortListReader(Origin origin) : origin_(origin) {}

    // ibstatus names the device once for each port.
    void start_device(std::string_view raw_name, uint32_t number = 0) {
        name_ = printable(raw_name);
        if (hosts_.empty() || !named_.emplace(name_, number).second) {
            start_host();
            named_.emplace(name_, number);
        }
        const auto [place, is_new] = nics_.try_emplace(name_);
        if (is_new) {
            check_device_count(++devices_);
            place->second = add_nic(hosts_.back(), name_);
        }
        nic_ = place->second;
        guid_.clear();
        firmware_.clear();
        is_iwarp_ = false;
        start_port(std::max(number, 1U));
        numbered_ = number != 0;
    }

    // ibv_devinfo could not list any device or, with a fault, could not open this one.
    void note_failure(VerbsFault fault, std::string_view name = "") {
        if (hosts_.empty())
            start_host();
        if (fault == VerbsFault::none) {
            hosts_.back().whole = true;
            return;
        }
        start_device(name.empty() ? fmt::format("device {}", nics_.size() + 1) : name);
        port().verbs_fault = fault;
    }

    void read(const std::string &key, std::string_view value) {
        if (hosts_.empty() || hosts_.back().ports.empty())
            return;
        if (key == "port" || key.starts_with("port "))
            number_port(small_number(key == "port" ? value : after(key, " ")));
        else if (key == "state")
            read_state(parse_state(value));
        else if (key == "system image guid" || key == "sys_image_guid")
            port().guid = guid_ = printable(value);
        else if (key == "firmware version" || key == "fw_ver")
            port().firmware = firmware_ = printable(value);
        else if (key == "transport")
            is_iwarp_ = value.starts_with("iWARP");
        else
            read_link(key, value);
    }

    std::vector<Host> conclude() {
        for (Host &host : hosts_) {
            const auto cut = std::ranges::find_if(host.ports, [](const RdmaPort &each) {
                return each.state.empty() && each.verbs_fault == VerbsFault::none;
            });
            if (cut != host.ports.end())
                host.gaps.push_back(
                    {fmt::format("The list is cut off or filtered: the state of {} is missing.",
                                 cut->name),
                     "ibv_devinfo -v > ports.txt"});
            else if (!host.ports.empty() && !host.ports.back().state.empty() &&
                     host.ports.back().link_layer.empty())
                host.unseen.push_back(fmt::format(
                    "The link layer of {}, and any later port: the list is cut off or filtered.",
                    host.ports.back().label()));
            finish(host);
        }
        return std::move(hosts_);
    }

private:
    RdmaPort &port() { return hosts_.back().ports.back(); }

    void start_host() {
        check_host_count(hosts_.size() + 1);
        Host &host = hosts_.emplace_back();
        host.origin = origin_;
        host.whole = false;
        named_.clear();
        nics_.clear();
    }

    void start_port(uint32_t number) {
        check_device_count(++ports_);
        RdmaPort &added = add_port(hosts_.back(), nic_, name_, number);
        added.guid = guid_;
        added.firmware = firmware_;
        lanes_ = 0;
    }

    // A device starts with one port, whose number comes later or, after grep, never.
    void number_port(uint32_t number) {
        if (number == 0)
            return;
        if (std::exchange(numbered_, true))
            start_port(number);
        else
            port().number = number;
    }

    void read_state(const std::string &state) {
        if (state.empty() || (numbered_ && !port().state.empty()))
            return;
        if (!port().state.empty())
            start_port(port().number + 1);
        port().state = state;
    }

    void read_link(const std::string &key, std::string_view value) {
        if (key == "rate") {
            port().mbps = parse_mbps(value);
        } else if (key == "active_width") {
            lanes_ = small_number(value.substr(0, 2));
        } else if (key == "active_speed" && contains(value, "Gbps")) {
            port().mbps = lanes_ * parse_mbps(value.substr(0, 5));
        } else if (key == "active_mtu" && contains(value, "(")) {
            port().path_mtu = small_number(value);
        } else if (key.starts_with("gid[")) {
            read_gid(key, value, port());
        } else if (key == "link layer" || key == "link_layer") {
            if (value == "Ethernet")
                port().link_layer = is_iwarp_ ? "iWARP" : "Ethernet";
            else if (value == "InfiniBand" || value == "IB")
                port().link_layer = "InfiniBand";
        }
    }

    Origin origin_;
    std::vector<Host> hosts_;
    std::set<std::pair<std::string, uint32_t>> named_;
    std::map<std::string, uint32_t> nics_;
    size_t devices_ = 0;
    size_t ports_ = 0;

    // Of the device that is being read.
    std::string name_, guid_, firmware_;
    uint32_t nic_ = 0;
    uint32_t lanes_ = 0;
    bool is_iwarp_ = false;
    bool numbered_ = false;
};

std::string_view quoted_name(std::string_view line) {
    auto rest = after(line, "'");
    return sys::take(rest, '\'');
}

bool found_no_device(std::string_view line) {
    return line.starts_with("No IB devices found") ||
           line.starts_with("Failed to get IB devices list");
}

} // namespace

std::vector<Host> parse_port_lists(std::string_view text) {
    // Other programs print libibverbs' warnings and "Failed to open device" too.
    const bool has_devinfo = contains(text, "hca_id:") || contains(text, "IB devices") ||
                             contains(text, "ibv_devinfo") ||
                             sys::trim(text).starts_with("Failed to open device");
    if (!has_devinfo && !contains(text, "CA '") && !contains(text, "CA: '") &&
        !contains(text, "Infiniband device '"))
        return {};

    PortListReader ibstat(Origin::ibstat);
    PortListReader ibstatus(Origin::ibstatus);
    PortListReader devinfo(Origin::ibv_devinfo);
    PortListReader *reader = &devinfo;
    while (!text.empty()) {
        const auto line = sys::trim(sys::take(text, '\n')).substr(0, longest_port_line);
        auto value = line;
        const std::string key = lower_case(sys::take(value, ':'));
        if (line.starts_with("CA '") || line.starts_with("CA: '")) {
            reader = &ibstat;
            reader->start_device(quoted_name(line));
        } else if (line.starts_with("Infiniband device '")) {
            reader = &ibstatus;
            reader->start_device(quoted_name(line), small_number(after(line, "' port ")));
        } else if (key == "hca_id") {
            reader = &devinfo;
            reader->start_device(sys::trim(value));
        } else if (found_no_device(line)) {
            devinfo.note_failure(VerbsFault::none);
        } else if (has_devinfo && line == "Failed to open device") {
            devinfo.note_failure(VerbsFault::other);
        } else if (has_devinfo && contains(line, "no userspace device-specific driver found for")) {
            devinfo.note_failure(VerbsFault::no_provider, line.substr(line.find_last_of(" /") + 1));
        } else {
            reader->read(key, sys::trim(value));
        }
    }

    std::vector<Host> hosts;
    for (PortListReader *each : {&ibstat, &ibstatus, &devinfo})
        std::ranges::move(each->conclude(), std::back_inserter(hosts));
    return hosts;
}

} // namespace lowlat::doctor
