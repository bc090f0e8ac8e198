// SPDX-License-Identifier: MIT
#pragma once

#include <functional>

namespace CLI { // NOLINT(readability-identifier-naming): CLI11's
class App;
} // namespace CLI

namespace lowlat {

// Set by a command's parser callback, and run once the whole line is known to be valid.
using Chosen = std::function<int()>;

} // namespace lowlat
