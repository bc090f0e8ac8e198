// SPDX-License-Identifier: MIT
// Judging a host. Nothing here reads a file.
#pragma once

#include "tools/doctor/host.hpp"

namespace lowlat::doctor {

// Info is what may well be meant, or cannot be told from what is.
enum class Severity { info, warning, error };

struct Finding {
    std::string id;
    Severity severity = Severity::warning;
    std::vector<std::string> devices{}; // PCI addresses
    std::vector<std::string> ports{};   // RDMA ports
    std::vector<uint32_t> cpus{};
    std::string evidence, cost, fix;
};

struct Diagnosis {
    std::vector<Finding> findings; // the gravest first
    std::vector<double> bandwidth_gbps;
    std::vector<std::string> unseen;
};

struct Case {
    std::string source;
    Host host;
    Diagnosis diagnosis;
};

const char *severity_name(Severity severity);

Diagnosis diagnose(const Host &host);

// Where two live hosts, which are to talk to each other, disagree.
std::vector<Finding> compare(const Case &first, const Case &second);

} // namespace lowlat::doctor
