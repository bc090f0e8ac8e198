// SPDX-License-Identifier: MIT
#include "common/host/port_counters.hpp"

#include "common/host/rdma.hpp"

#include <filesystem>
#include <fstream>

namespace lowlat {

std::map<std::string, uint64_t> read_port_counters(const std::string &device) {
    namespace fs = std::filesystem;
    const auto port =
        fs::path("/sys/class/infiniband") / device / "ports" / std::to_string(rdma_port);
    std::map<std::string, uint64_t> counters;
    for (const char *folder : {"counters", "hw_counters"}) {
        std::error_code absent;
        for (const auto &entry : fs::directory_iterator(port / folder, absent))
            if (uint64_t value = 0; std::ifstream(entry.path()) >> value)
                counters[entry.path().filename()] = value;
    }
    counters.erase("lifespan"); // a setting that lives among them
    return counters;
}

} // namespace lowlat
