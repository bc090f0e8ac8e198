// SPDX-License-Identifier: MIT
#pragma once

#include "common/config/address.hpp"

namespace lowlat {

// The subnet that one of this host's addresses is on; for any other address, that address alone.
Subnet subnet_of(const Address &own);

} // namespace lowlat
