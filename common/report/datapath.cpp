// SPDX-License-Identifier: MIT
#include "common/report/datapath.hpp"

#include "common/util/failure.hpp"

#include <map>

namespace lowlat {

std::optional<std::string> describe_obstacle(int obstacle, int cause) {
    switch (obstacle) {
    case EMEDIUMTYPE:
        return "the device is not a ConnectX's PCI function";
    case ERFKILL:
        return "the module parameter is off; see /sys/module/lowlat/parameters/direct";
    case ENOPKG:
        return "the module lowlat_mlx5 of this release is not available; see: sudo modprobe "
               "lowlat_mlx5";
    case ENOSR:
        return fmt::format("the driver could not make its queues{}; see: sudo dmesg",
                           cause != 0 ? " (" + describe_errno(cause) + ")" : "");
    case ECOMM:
        return "test messages that the NIC sent to itself did not come back whole";
    default:
        return std::nullopt;
    }
}

// By their names in <infiniband/verbs.h>, which is what a search for one needs.
std::string describe(const lowlat_completion_error &error) {
    static const std::map<uint32_t, std::string> names = {
        {1, "LOC_LEN_ERR"},    {2, "LOC_QP_OP_ERR"},   {4, "LOC_PROT_ERR"},
        {8, "LOC_ACCESS_ERR"}, {9, "REM_INV_REQ_ERR"}, {10, "REM_ACCESS_ERR"},
        {11, "REM_OP_ERR"},    {12, "RETRY_EXC_ERR"},  {13, "RNR_RETRY_EXC_ERR"},
        {21, "GENERAL_ERR"}};
    const auto name = names.find(error.status);
    return fmt::format("status {}{}, vendor error {:#x}", error.status,
                       name != names.end() ? " (IBV_WC_" + name->second + ")" : "",
                       error.vendor_error);
}

} // namespace lowlat
