// SPDX-License-Identifier: MIT
// What to tell someone whose module will not load, or does not match.
#pragma once

#include <lowlat/abi/ioctl.h>

#include <filesystem>
#include <optional>
#include <string>

namespace lowlat {

// `error` is an errno value, or ENOPKG if there is no such module. `root` is "/" but for tests.
std::string explain_load_failure(int error, const std::string &kernel,
                                 const std::filesystem::path &root);

// Throws if the two cannot work together. Otherwise returns a remark if their releases differ.
std::optional<std::string> check_module_version(const lowlat_ioc_version &module);

} // namespace lowlat
