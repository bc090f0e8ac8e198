// SPDX-License-Identifier: MIT
// It is all inline, for the user engine, which does not link common/.
#pragma once

#include <infiniband/verbs.h>

#include <fstream>
#include <string>

namespace lowlat {

// Empty if the device has gone or the name cannot be read. ibv_get_device_name() would give the
// name that the device had when this process first saw it, and udev renames a NIC just after it
// appears.
inline std::string current_name(const ibv_device *device) {
    std::string name;
    std::getline(std::ifstream(std::string(std::data(device->dev_path)) + "/ibdev"), name);
    return name;
}

} // namespace lowlat
