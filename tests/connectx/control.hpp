// SPDX-License-Identifier: MIT
// What a test in the guest can ask of the model. docs/connectx-model.md lists the requests.
#pragma once

#include "tests/connectx/card.hpp"

#include <string>

namespace lowlat::connectx {

std::string answer_request(Card &card, const std::string &request);

} // namespace lowlat::connectx
