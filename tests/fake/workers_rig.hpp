// SPDX-License-Identifier: MIT
// A rig whose channel has several workers.
#pragma once

#include "tests/fake/rig.hpp"

namespace lowlat::test {

constexpr lowlat_settings shared_by(uint32_t workers, lowlat_settings settings) {
    settings.workers = workers;
    return settings;
}

constexpr lowlat_settings steered(uint32_t offset, uint32_t length, lowlat_settings settings) {
    settings.steer_offset = offset;
    settings.steer_length = length;
    return settings;
}

inline lowlat_worker_report report_of(const Rig &rig, uint32_t worker) {
    return lowlat_engine_read_worker(&rig.engine, worker);
}

} // namespace lowlat::test
