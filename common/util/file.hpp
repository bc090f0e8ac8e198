// SPDX-License-Identifier: MIT
// Reading a whole file that a person named or may have edited.
#pragma once

#include <string>

namespace lowlat {

// Both throw a Failure with Cause::invalid that names the file, also if it has more than `most`
// bytes. A pipe may take as long as it likes, provided that something has it open to write.
std::string read_file(const std::string &path, size_t most);
std::string read_standard_input(size_t most);

} // namespace lowlat
