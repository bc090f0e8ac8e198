// SPDX-License-Identifier: MIT
#pragma once

#include "common/config/address.hpp"

namespace lowlat::test {

inline Address address(const char *text) { return Address::parse(text).value(); }

} // namespace lowlat::test
