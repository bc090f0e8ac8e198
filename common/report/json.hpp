// SPDX-License-Identifier: MIT
// What is unknown is null in JSON.
#pragma once

#include "common/report/report.hpp"

#include <nlohmann/json.hpp>

namespace lowlat {

template <typename T> Json or_null(const std::optional<T> &value) {
    return value ? Json(*value) : Json();
}

inline Json or_null(const std::string &text) { return text.empty() ? Json() : Json(text); }

inline Json or_null(uint32_t number) { return number == 0 ? Json() : Json(number); }

} // namespace lowlat
