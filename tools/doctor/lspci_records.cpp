// SPDX-License-Identifier: MIT
#include "tools/doctor/lspci_records.hpp"

#include "common/util/failure.hpp"
#include "common/util/words.hpp"
#include "tools/doctor/hardware.hpp"

#include <algorithm>

namespace lowlat::doctor {
namespace {

using sys::after;
using sys::contains;
using sys::trim;

constexpr size_t longest_line = 1024;

std::optional<uint32_t> parse_id(std::string_view text) {
    return text.size() == 4 ? sys::parse_hex(text) : std::nullopt;
}

// "3D controller", "3D controller [0302]", "Class 0302" or "0302".
uint32_t parse_class(std::string_view text) {
    const auto words = sys::split(text, " []");
    const auto number = words.empty() ? std::nullopt : parse_id(words.back());
    return number ? *number : class_named(text);
}

// "NVIDIA Corporation Device 2330", with or without "[10de:2330]"; "Device 10de:2330";
// "10de:2330".
void parse_description(std::string_view text, Device &device) {
    text = trim(text.substr(0, std::min(text.find("(rev "), text.find("(prog-if "))));
    device.vendor = vendor_named(text);
    std::string_view before;
    bool named = false;
    for (const auto word : sys::split(text, " []")) {
        const auto vendor =
            word.size() == 9 && word[4] == ':' ? parse_id(word.substr(0, 4)) : std::nullopt;
        if (vendor) {
            device.vendor = *vendor;
            device.id = parse_id(word.substr(5)).value_or(0);
        } else if (before == "Device" && parse_id(word)) {
            device.id = *parse_id(word);
        } else if (word != "Device") {
            named = true;
        }
        before = word;
    }
    device.name = named ? printable(text) : describe(device);
}

std::optional<std::pair<uint64_t, Device>> parse_heading(std::string_view line) {
    const auto path = line.substr(0, line.find_first_of(" \t"));
    // With -PP it is the path from the root, and only the first step has a domain.
    auto address = parse_address(path.substr(path.rfind('/') + 1));
    const size_t colon = line.find(": ", path.size());
    if (!address || colon == std::string_view::npos)
        return std::nullopt;
    *address |= parse_address(path.substr(0, path.find('/'))).value_or(0) >> 24U << 24U;

    Device device;
    device.address = write_address(*address);
    device.pci_class = parse_class(trim(line.substr(path.size(), colon - path.size())));
    parse_description(line.substr(colon + 2), device);
    // A device that does not answer reads as all ones. A few sound ones have revision ff too, so a
    // line of registers below the heading takes this back.
    device.lost = device.pci_class == 0xffff ||
                  (contains(line, "(rev ff)") &&
                   (contains(line, "(prog-if ff") || is_gpu(device) == Sure::yes ||
                    is_rdma_nic(device) == Sure::yes));
    return std::pair(*address, std::move(device));
}

Link parse_link(std::string_view text) {
    return {parse_link_speed(after(text, "Speed")), parse_link_width(after(text, "Width x"))};
}

// The fastest of such as "400GbE", "100Gb/s" or "25G" on a card's label.
uint32_t parse_rating(std::string_view text) {
    uint64_t fastest = 0;
    for (const auto word : sys::split(text, " ,;/()")) {
        const auto unit = word.substr(std::min(word.find_first_not_of("0123456789"), word.size()));
        const uint64_t gbps = sys::leading_number(word).value_or(0);
        if ((unit == "G" || unit == "Gb" || unit == "GbE") && gbps <= 3200)
            fastest = std::max(fastest, gbps);
    }
    return static_cast<uint32_t>(fastest) * 1000;
}

// A status line sets flags, and the mask line after it takes some back.
void parse_aer(std::string_view flags, bool is_mask, Counts &errors) {
    constexpr size_t register_bits = 32;
    for (auto flag : sys::split(flags)) {
        if (!flag.ends_with('+'))
            continue;
        flag.remove_suffix(1);
        if (is_mask)
            errors.erase(printable(flag));
        else if (is_aer_fault(flag) && errors.size() < register_bits)
            errors[printable(flag)] = 0;
    }
}

void parse_capability(std::string_view text, Record &record) {
    record.capabilities_shown = true;
    record.denied = record.denied || contains(text, "access denied");
    if (!contains(text, "] Express"))
        return;
    record.express = !contains(text, "Root Complex");
    if (contains(text, "Root Port"))
        record.device.bridge = Bridge::root_port;
    else if (contains(text, "Upstream Port"))
        record.device.bridge = Bridge::upstream_port;
    else if (contains(text, "Downstream Port"))
        record.device.bridge = Bridge::downstream_port;
}

bool acs_redirects(std::string_view control) {
    return contains(control, "ReqRedir+") || contains(control, "CmpltRedir+");
}

void parse_field(std::string_view key, std::string_view value, Record &record) {
    Device &device = record.device;
    if (key == "Capabilities") {
        parse_capability(value, record);
    } else if (key.starts_with("!!! Unknown header type 7f")) {
        device.lost = true;
    } else if (key == "Flags" || (key == "Status" && value.starts_with("Cap"))) {
        device.lost = false;
        record.has_capabilities = record.has_capabilities && !value.starts_with("Cap-");
    } else if (key == "Bus") {
        record.secondary_bus = sys::parse_hex(after(value, "secondary=").substr(0, 2));
    } else if (key == "LnkCap" && !device.capable.known()) {
        device.capable = parse_link(value);
    } else if (key == "LnkSta" && !record.link_shown) {
        // Only the first: after grep, the rest belong to devices whose headings are gone.
        device.running = parse_link(value);
        record.link_shown = true;
    } else if (key == "ACSCtl") {
        device.acs_redirect = acs_redirects(value);
    } else if (key == "UESta" || key == "UEMsk") {
        parse_aer(value, key == "UEMsk", device.uncorrected);
    } else if (key == "CESta" || key == "CEMsk") {
        parse_aer(value, key == "CEMsk", device.corrected);
    } else if (key == "Product Name") {
        device.rated_mbps = parse_rating(value);
        record.socket_direct = contains(value, "Socket Direct") || contains(value, "Socket-Direct");
    } else if (key == "[SN] Serial number" && record.socket_direct) {
        device.socket_direct_serial = printable(value.substr(0, 64));
    } else if (key == "Kernel driver in use") {
        device.driver = printable(value);
    }
}

bool is_prompt_or_fence(std::string_view raw) {
    const auto line = trim(raw);
    if (line.starts_with("```") || line.starts_with("~~~") || line.starts_with("</"))
        return true;
    if (raw.starts_with('\t') || line.starts_with("Slot #") || line.starts_with("LnkCap"))
        return false;
    return line.ends_with('$') || line.ends_with('#') || line.starts_with("PS ") ||
           contains(line, "$ ") || contains(line, "# ");
}

class RecordReader {
public:
    void read(std::string_view raw, bool has_newline) {
        const auto line = trim(raw.substr(0, longest_line));
        if (is_stray_acs(line)) {
            read_stray_acs(line);
        } else if (auto heading = parse_heading(line)) {
            keep();
            address_ = heading->first;
            record_.emplace().device = std::move(heading->second);
            last_line_ = {};
            listing_.closed = false;
        } else if (line.empty() || is_prompt_or_fence(raw.substr(0, longest_line))) {
            // Not the indentation of a line that was cut.
            listing_.closed = listing_.closed || has_newline || !line.empty();
        } else if (!record_) {
            listing_.starts_late = listing_.starts_late || line.starts_with("Capabilities:") ||
                                   line.starts_with("Kernel driver in use:");
        } else {
            read_detail(line);
        }
    }

    Listing finish() {
        if (record_ && is_cut(*record_))
            listing_.cut_in = address_;
        keep();
        return std::move(listing_);
    }

private:
    // After grep, the heading above an ACSCtl line may be another device's, or there may be none.
    [[nodiscard]] bool is_stray_acs(std::string_view line) const {
        if (!contains(line, "ACSCtl:") || !contains(line, "SrcValid"))
            return false;
        return !record_ || !line.starts_with("ACSCtl:") || record_->device.acs_redirect ||
               (!record_->capabilities_shown && record_->device.pci_class != class_pci_bridge);
    }

    void read_stray_acs(std::string_view line) {
        UnplacedAcs &acs = listing_.stray_acs;
        check_device_count(++acs.shown);
        if (!acs_redirects(line))
            return;
        acs.redirecting++;
        // A shell loop often prints each port's address in front.
        auto first = line.substr(0, line.find_first_of(" \t"));
        first.remove_suffix(first.ends_with(':') ? 1 : 0);
        if (const auto address = parse_address(first))
            acs.addresses.push_back(write_address(*address));
    }

    void read_detail(std::string_view line) {
        auto value = line;
        const auto key = sys::take(value, ':');
        parse_field(key, trim(value), *record_);
        record_->link_up = record_->link_up || contains(line, "DLActive+");
        // With one -v, it is among the flags.
        if (const auto node = sys::leading_number(
                (key == "NUMA node" ? trim(value) : after(line, ", NUMA node")).substr(0, 4)))
            record_->device.node = static_cast<uint32_t>(*node);

        // Talk after the listing is no part of it, but a listing may be double-spaced.
        if (listing_.closed && key != "Control" && key != "Capabilities" && key != "LnkSta")
            return;
        record_->lines++;
        last_line_ = line;
        listing_.closed = false;
        detailed_ = true;
    }

    [[nodiscard]] bool is_cut(const Record &record) const {
        if (last_line_.starts_with("Kernel driver in use: ") ||
            last_line_.starts_with("Kernel modules: ") || !detailed_ || record.device.lost)
            return false;
        if (record.device.capable.known() && !record.link_shown)
            return true;
        if (listing_.closed || record.denied)
            return false;
        return record.has_capabilities || !ends_whole(last_line_);
    }

    // The ways that a record with no capabilities and no driver can end.
    static bool ends_whole(std::string_view line) {
        return line.ends_with("INTx-") || line.ends_with("INTx+") || line.ends_with(']') ||
               line.ends_with("bytes") ||
               (contains(line, ": ") && line.back() >= '0' && line.back() <= '9' &&
                !line.starts_with("Status"));
    }

    // A paste often shows a device twice, first from a plain lspci.
    void keep() {
        if (!record_)
            return;
        const auto [place, is_new] = listing_.records.try_emplace(address_);
        check_device_count(listing_.records.size());
        listing_.repeats = listing_.repeats || (place->second.link_shown && record_->link_shown);
        if (is_new || record_->link_shown ||
            (!place->second.link_shown && record_->lines >= place->second.lines))
            place->second = std::move(*record_);
    }

    Listing listing_;
    std::optional<Record> record_;
    uint64_t address_ = 0;
    std::string_view last_line_;
    bool detailed_ = false;
};

} // namespace

Listing read_records(std::string_view text) {
    RecordReader reader;
    const bool ends_in_newline = text.ends_with('\n');
    while (!text.empty()) {
        const auto line = sys::take(text, '\n');
        reader.read(line, !text.empty() || ends_in_newline);
    }
    return reader.finish();
}

} // namespace lowlat::doctor
