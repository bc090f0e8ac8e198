// SPDX-License-Identifier: MIT
// The checks, a group to a file, and what they share.
#pragma once

#include "tools/doctor/diagnosis.hpp"
#include "tools/doctor/topology.hpp"

#include <fmt/format.h>

#include <set>

namespace lowlat::doctor {

void check_acs(const Topology &topology, Diagnosis &diagnosis);
void check_pcie(const Topology &topology, Diagnosis &diagnosis);
void check_gpus(const Topology &topology, Diagnosis &diagnosis);
void check_rdma(const Topology &topology, Diagnosis &diagnosis);
void check_nccl(const Topology &topology, const System &system, Diagnosis &diagnosis);
void check_cpus(const Topology &topology, const System &system, Diagnosis &diagnosis);

// Whether it counts drops, retries or pauses.
bool is_trouble_counter(std::string_view name);

using Indices = std::set<uint32_t>;

inline Severity warning_if(bool sure) { return sure ? Severity::warning : Severity::info; }

std::vector<std::string> addresses(const Topology &topology, const Indices &devices);

// For a sentence: "a, b and c", cut short if there are many.
std::string listed(const std::vector<std::string> &items);
std::string listed(const Topology &topology, const Indices &devices);
// `form` takes a name and its count.
std::string listed(const Counts &counts,
                   fmt::format_string<const std::string &, const uint64_t &> form);

// Quoted if a shell would read it as anything but one word.
std::string shell_word(const std::string &text);

// A command that adds to the kernel's command line, on Debian and Ubuntu.
std::string boot_parameter_command(const std::string &parameters, const char *purpose);

} // namespace lowlat::doctor
