// SPDX-License-Identifier: MIT
#pragma once

#include <cstdint>
#include <string>

namespace lowlat {

// How much more memory this process can fill before the kernel would kill something: the least that
// the host and each of its version 2 cgroups have left. `root` stands in for "/" in tests.
uint64_t spare_memory(const std::string &root = "");

} // namespace lowlat
