// SPDX-License-Identifier: MIT
// The user engine, inside lowlatd.
#pragma once

#include "daemon/engine.hpp"

namespace lowlat {

std::unique_ptr<Engine> make_user_engine();

} // namespace lowlat
