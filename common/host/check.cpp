// SPDX-License-Identifier: MIT
#include "common/host/check.hpp"

#include "common/host/accounts.hpp"
#include "common/host/cpus.hpp"

namespace lowlat {

void check_against_host(const Settings &settings) {
    if (settings.cpu && !CpuList::present().contains(*settings.cpu))
        throw SettingFailure("cpu",
                             fmt::format("'{}' is not valid; use one of this host's CPUs: {}",
                                         *settings.cpu, CpuList::present().text));
    if (!settings.user.empty() && !find_user(settings.user))
        throw SettingFailure("user", quote(settings.user) +
                                         " is not valid; use a user that `getent passwd` lists");
    if (!settings.group.empty() && !find_group(settings.group))
        throw SettingFailure("group", quote(settings.group) +
                                          " is not valid; use a group that `getent group` lists");
}

} // namespace lowlat
