// SPDX-License-Identifier: MIT
// Any bytes are diagnosed or refused, and a snapshot of them says the same.
#include "tests/fuzz/target.hpp"
#include "tests/tools/host/samples.hpp"
#include "tools/doctor/input.hpp"
#include "tools/doctor/render.hpp"

#include <cmath>

namespace lowlat::fuzz {
namespace {

std::string report(const doctor::Host &host) {
    const doctor::Case one{"input", host, doctor::diagnose(host)};
    const auto &ceilings = one.diagnosis.bandwidth_gbps;
    require(std::ranges::all_of(ceilings, [](double gbps) { return std::isfinite(gbps); }) &&
                std::ranges::is_sorted(ceilings),
            "one more NIC never lowers the bandwidth");
    require(doctor::compare(one, one).empty(), "a host agrees with itself");
    return doctor::render_case(one);
}

} // namespace

void check(std::string_view input) {
    const auto host = unless_refused([&] { return doctor::parse_input(input); });
    if (!host)
        return;
    std::string text = report(*host);
    require(report(doctor::parse_input(doctor::write_snapshot(*host))) == text,
            "a snapshot says the same");
    std::erase(text, '\n');
    require(is_printable(text), "the report is safe to print");
}

std::vector<std::string> seeds() {
    const char *several_ports = R"({"format": "lowlat-snapshot", "version": 1, "host": {
      "gb10": true, "devices": [{"role": "nic", "address": "0000:01:00.0"}],
      "ports": [{"name": "a", "number": 1}, {"name": "b", "state": "DOWN", "netdev": "e"},
                {"name": "c", "state": "INIT"}, {"name": "d", "link_layer": "Ethernet"}],
      "system": {"nccl": {"NCCL_IB_HCA": "^=a:1,b"}}}})";
    return {test::listing(), test::gb10_dump, test::snapshot_1, several_ports};
}

} // namespace lowlat::fuzz
