// SPDX-License-Identifier: MIT
#include "user/spare_memory.hpp"

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <optional>
#include <sstream>

namespace lowlat {
namespace {

namespace fs = std::filesystem;

// Nothing if the file is missing, or says "max".
std::optional<uint64_t> number_in(const fs::path &file) {
    uint64_t number = 0;
    return std::ifstream(file) >> number ? std::optional(number) : std::nullopt;
}

// Of the numbers that follow those keys at the start of a line.
std::optional<uint64_t> sum_in(const fs::path &file, std::initializer_list<std::string_view> keys) {
    std::optional<uint64_t> sum;
    std::ifstream lines(file);
    for (std::string line, key; std::getline(lines, line);)
        if (uint64_t number = 0;
            std::istringstream(line) >> key >> number && std::ranges::count(keys, key) != 0)
            sum = sum.value_or(0) + number;
    return sum;
}

uint64_t spare_in(const fs::path &cgroup) {
    const auto limit = number_in(cgroup / "memory.max");
    if (!limit)
        return UINT64_MAX;
    const uint64_t used = number_in(cgroup / "memory.current").value_or(0);
    const uint64_t reclaimable =
        sum_in(cgroup / "memory.stat", {"active_file", "inactive_file"}).value_or(0);
    return *limit - std::min(*limit, used - std::min(used, reclaimable));
}

} // namespace

uint64_t spare_memory(const std::string &root) {
    const auto host_kib = sum_in(root + "/proc/meminfo", {"MemAvailable:", "SwapFree:"});
    uint64_t spare = host_kib ? *host_kib * 1024 : UINT64_MAX;

    constexpr std::string_view version_2 = "0::/";
    std::ifstream memberships(root + "/proc/self/cgroup");
    for (std::string line; std::getline(memberships, line);) {
        if (!line.starts_with(version_2))
            continue;
        fs::path cgroup = root + "/sys/fs/cgroup";
        spare = std::min(spare, spare_in(cgroup));
        for (const fs::path &part : fs::path(line.substr(version_2.size())))
            spare = std::min(spare, spare_in(cgroup /= part));
    }
    return spare;
}

} // namespace lowlat
