// SPDX-License-Identifier: MIT
#pragma once

#include "model/handle.hpp"

namespace lowlat {

// Opens /dev/lowlat, loading the module first if need be, and checks that it speaks our ABI.
Fd open_module();

} // namespace lowlat
