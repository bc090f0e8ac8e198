// SPDX-License-Identifier: MIT
// A diagnosis for a terminal.
#pragma once

#include "tools/doctor/diagnosis.hpp"

namespace lowlat::doctor {

// CPUs, switches, GPUs and NICs, with the findings marked.
std::string draw_tree(const Host &host, const std::vector<Finding> &findings);

std::string render_findings(const std::vector<Finding> &findings);
std::string render_case(const Case &one);

} // namespace lowlat::doctor
