// SPDX-License-Identifier: MIT
// How the measuring side instructs the answering side: a request, then its reply, each one line of
// KEY=VALUE fields between tabs. A request has the field "do"; a refusal has "error" and "usage".
#pragma once

#include "common/config/settings.hpp"
#include "tools/bench/measure/rounds.hpp"
#include "tools/fpga/plan.hpp"

namespace lowlat::bench {

// Both sides must have the same.
inline constexpr uint64_t protocol_version = 1;

// What one host knows of a device that is to carry a lane.
struct LaneEnd {
    std::string device;
    Address address;
    uint32_t mtu = 0;
    bool soft_roce = false;
    std::vector<uint32_t> cpus;           // for its poller, best first
    std::optional<uint64_t> ceiling_mbps; // through this device and those of the earlier lanes
};

class Fields {
public:
    // Nothing if the line is not made of fields.
    static std::optional<Fields> parse(std::string_view line);
    [[nodiscard]] std::string line() const;

    Fields &set(const std::string &key, std::string_view text);
    Fields &set(const std::string &key, const std::optional<uint64_t> &number);

    [[nodiscard]] bool has(const std::string &key) const { return words_.contains(key); }
    // These throw if it is missing or malformed.
    [[nodiscard]] const std::string &text(const std::string &key) const;
    [[nodiscard]] uint64_t number(const std::string &key, uint64_t least, uint64_t most) const;
    [[nodiscard]] uint32_t number(const std::string &key) const;
    [[nodiscard]] std::optional<uint32_t> number_if_any(const std::string &key) const;
    [[nodiscard]] Address address(const std::string &key) const;

private:
    Words words_;
};

Fields to_fields(const Setup &setup);
Fields to_fields(const fpga::Target &target);
void add_fields(Fields &fields, const Datapath &datapath);
Fields to_fields(const Inside &inside);
Fields to_fields(const Placement &cpus);
Fields to_fields(const LaneEnd &end);
Setup read_setup(const Fields &fields);
fpga::Target read_target(const Fields &fields);
std::optional<Datapath> read_datapath(const Fields &fields);
Inside read_inside(const Fields &fields);
Placement read_placement(const Fields &fields);
LaneEnd read_lane_end(const Fields &fields);

class LineReader {
public:
    explicit LineReader(int fd) : fd_(fd) {}

    // Without its newline. Nothing at the end of the input, or if `give_up` holds during the wait.
    std::optional<std::string> next(const std::function<bool()> &give_up);

private:
    int fd_;
    std::string pending_;
};

// Returns whether anyone was there to take it.
bool write_line(int fd, const Fields &fields);

} // namespace lowlat::bench
