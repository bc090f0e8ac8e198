// SPDX-License-Identifier: MIT
#include "tools/bench/measure/protocol.hpp"

#include "common/util/units.hpp"

#include <poll.h>
#include <unistd.h>

namespace lowlat::bench {
namespace {

constexpr size_t longest_line = 4096;

// Long, since a wake-up could disturb the measurement; a signal ends the wait anyway.
constexpr int look_again_ms = 60'000;

constexpr std::array inside_parts = {std::pair("both", &Inside::both),
                                     std::pair("application", &Inside::application),
                                     std::pair("turns", &Inside::turns)};
constexpr std::array duration_parts = {std::pair("_count", &Durations::count),
                                       std::pair("_total_ns", &Durations::total_ns),
                                       std::pair("_worst_ns", &Durations::worst_ns)};

} // namespace

std::optional<Fields> Fields::parse(std::string_view line) {
    Fields fields;
    for (size_t start = 0, end = 0; start <= line.size(); start = end + 1) {
        end = std::min(line.find('\t', start), line.size());
        const auto field = line.substr(start, end - start);
        const size_t equals = field.find('=');
        if (equals == std::string_view::npos)
            return std::nullopt;
        fields.set(printable(field.substr(0, equals)), field.substr(equals + 1));
    }
    return fields;
}

std::string Fields::line() const {
    std::string line;
    for (const auto &[key, value] : words_)
        line += fmt::format("{}{}={}", line.empty() ? "" : "\t", key, value);
    return line;
}

Fields &Fields::set(const std::string &key, std::string_view text) {
    words_[key] = printable(text);
    return *this;
}

Fields &Fields::set(const std::string &key, const std::optional<uint64_t> &number) {
    return number ? set(key, std::to_string(*number)) : *this;
}

const std::string &Fields::text(const std::string &key) const {
    if (!has(key))
        throw Failure(Cause::failed, "the other side of the benchmark left out '{}'", key);
    return words_.at(key);
}

uint64_t Fields::number(const std::string &key, uint64_t least, uint64_t most) const {
    const auto value = parse_number(text(key));
    if (!value || *value < least || *value > most)
        throw Failure(Cause::failed, "the other side of the benchmark sent {} for '{}'",
                      quote(text(key)), key);
    return *value;
}

uint32_t Fields::number(const std::string &key) const {
    return static_cast<uint32_t>(number(key, 0, UINT32_MAX));
}

std::optional<uint32_t> Fields::number_if_any(const std::string &key) const {
    return has(key) ? std::optional(number(key)) : std::nullopt;
}

Address Fields::address(const std::string &key) const {
    const auto address = Address::parse(text(key));
    if (!address)
        throw Failure(Cause::failed, "the other side of the benchmark sent {} for an address",
                      quote(text(key)));
    return *address;
}

Fields to_fields(const Setup &setup) {
    return Fields()
        .set("engine", setup.engine)
        .set("size", setup.size)
        .set("batch", setup.batch)
        .set("idle_channels", setup.idle_channels);
}

Setup read_setup(const Fields &fields) {
    return {fields.text("engine"),
            static_cast<uint32_t>(fields.number("size", smallest_message, largest_message)),
            static_cast<uint32_t>(fields.number("batch", 1, LOWLAT_MAX_BATCH)),
            fields.number("idle_channels")};
}

Fields to_fields(const fpga::Target &target) {
    return Fields()
        .set("address", target.address.text())
        .set("qpn", target.qpn)
        .set("rkey", target.rkey)
        .set("base", target.base)
        .set("pages", target.pages)
        .set("stride", target.stride)
        .set("size", target.frame_size);
}

fpga::Target read_target(const Fields &fields) {
    return {fields.address("address"),
            fields.number("qpn"),
            fields.number("rkey"),
            fields.number("base", 0, UINT64_MAX),
            static_cast<uint32_t>(fields.number("pages", 1, LOWLAT_MAX_HSB_SLOTS)),
            fields.number("stride"),
            static_cast<uint32_t>(fields.number("size", smallest_message, largest_message))};
}

void add_fields(Fields &fields, const Datapath &datapath) {
    fields.set("datapath", datapath.name).set("datapath_text", datapath.text);
    if (datapath.blueflame)
        fields.set("blueflame", *datapath.blueflame);
}

// An answering side from before the direct path does not say.
std::optional<Datapath> read_datapath(const Fields &fields) {
    if (!fields.has("datapath"))
        return std::nullopt;
    Datapath datapath{fields.text("datapath"), std::nullopt, fields.text("datapath_text")};
    if (fields.has("blueflame"))
        datapath.blueflame = fields.number("blueflame") != 0;
    return datapath;
}

Fields to_fields(const Inside &inside) {
    Fields fields;
    for (const auto &[name, part] : inside_parts)
        for (const auto &[ending, value] : duration_parts)
            fields.set(std::string(name) + ending, inside.*part.*value);
    return fields;
}

Inside read_inside(const Fields &fields) {
    Inside inside;
    for (const auto &[name, part] : inside_parts)
        for (const auto &[ending, value] : duration_parts)
            inside.*part.*value = fields.number(std::string(name) + ending, 0, UINT64_MAX);
    return inside;
}

Fields to_fields(const Placement &cpus) {
    return Fields()
        .set("poller_cpu", cpus.poller)
        .set("application_cpu", cpus.application)
        .set("peer_cpu", cpus.peer);
}

Placement read_placement(const Fields &fields) {
    return {fields.number("poller_cpu"), fields.number_if_any("application_cpu"),
            fields.number_if_any("peer_cpu")};
}

Fields to_fields(const LaneEnd &end) {
    constexpr size_t most_cpus = 128; // so that the line is not too long
    const auto cpus = std::span(end.cpus).first(std::min(end.cpus.size(), most_cpus));
    return Fields()
        .set("device", end.device)
        .set("address", end.address.text())
        .set("mtu", end.mtu)
        .set("soft_roce", end.soft_roce)
        .set("cpus", fmt::format("{}", fmt::join(cpus, ",")))
        .set("ceiling_mbps", end.ceiling_mbps);
}

LaneEnd read_lane_end(const Fields &fields) {
    const auto cpus = parse_sweep(fields.text("cpus"), 0, UINT32_MAX);
    if (!cpus)
        throw Failure(Cause::failed, "the other side of the benchmark sent {} for its CPUs",
                      quote(fields.text("cpus")));
    return {fields.text("device"),
            fields.address("address"),
            fields.number("mtu"),
            fields.number("soft_roce") != 0,
            *cpus,
            fields.number_if_any("ceiling_mbps")};
}

std::optional<std::string> LineReader::next(const std::function<bool()> &give_up) {
    while (pending_.find('\n') == std::string::npos && pending_.size() < longest_line) {
        pollfd input{.fd = fd_, .events = POLLIN, .revents = 0};
        if (give_up())
            return std::nullopt;
        if (poll(&input, 1, look_again_ms) <= 0)
            continue;
        std::array<char, 512> block{};
        const ssize_t size = read(fd_, block.data(), block.size());
        if (size <= 0)
            return std::nullopt;
        pending_.append(block.data(), static_cast<size_t>(size));
    }
    std::string line = pending_.substr(0, pending_.find('\n'));
    pending_.erase(0, line.size() + 1);
    return line;
}

bool write_line(int fd, const Fields &fields) {
    const std::string line = fields.line() + "\n";
    return write(fd, line.data(), line.size()) == std::ssize(line);
}

} // namespace lowlat::bench
