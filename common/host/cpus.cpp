// SPDX-License-Identifier: MIT
#include "common/host/cpus.hpp"

#include "common/host/cores.hpp"
#include "common/util/failure.hpp"
#include "common/util/units.hpp"

#include <fstream>
#include <sstream>

namespace lowlat {
namespace {

CpuList read_list(const std::string &name) {
    const std::string path = "/sys/devices/system/cpu/" + name;
    CpuList list;
    if (!std::getline(std::ifstream(path), list.text)) {
        const int number = errno;
        throw Failure(Cause::failed, "cannot read {}: {}{}", path, describe_errno(number),
                      number == ENOENT ? "; is /sys mounted?" : "");
    }
    return list;
}

// After the last of `separators`; npos + 1 is the start.
uint64_t last_number(const std::string &text, const char *separators) {
    return parse_number(text.substr(text.find_last_of(separators) + 1)).value_or(0);
}

} // namespace

CpuList CpuList::present() { return read_list("present"); }

CpuList CpuList::online() { return read_list("online"); }

bool CpuList::contains(uint32_t cpu) const {
    std::istringstream ranges(text);
    for (std::string range; std::getline(ranges, range, ',');) {
        const auto first = parse_number(range.substr(0, range.find('-')));
        if (first && *first <= cpu && cpu <= last_number(range, "-"))
            return true;
    }
    return false;
}

uint32_t CpuList::last() const { return static_cast<uint32_t>(last_number(text, ",-")); }

uint32_t default_poller_cpu(const std::string &rdma_device) {
    return sys::choose_poller_cpu({}, rdma_device);
}

} // namespace lowlat
