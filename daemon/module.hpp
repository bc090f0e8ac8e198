// SPDX-License-Identifier: MIT
#pragma once

#include "common/util/handle.hpp"

namespace lowlat {

// Does nothing if it is already there.
void load_module();
bool module_is_loaded();
void unload_module();

// Opens /dev/lowlat, loading the module first if need be, and checks that it speaks our ABI.
Fd open_module();

} // namespace lowlat
