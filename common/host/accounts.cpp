// SPDX-License-Identifier: MIT
#include "common/host/accounts.hpp"

#include "common/util/units.hpp"

#include <algorithm>
#include <grp.h>
#include <pwd.h>
#include <unistd.h>

namespace lowlat {
namespace {

std::optional<uint32_t> as_id(const std::string &name) {
    const auto number = parse_number(name);
    if (!number || *number >= UINT32_MAX)
        return std::nullopt;
    return static_cast<uint32_t>(*number);
}

} // namespace

// NOLINTBEGIN(concurrency-mt-unsafe): the control plane has one thread
std::optional<uid_t> find_user(const std::string &name) {
    const passwd *entry = getpwnam(name.c_str());
    return entry != nullptr ? entry->pw_uid : as_id(name);
}

std::optional<gid_t> find_group(const std::string &name) {
    const group *entry = getgrnam(name.c_str());
    return entry != nullptr ? entry->gr_gid : as_id(name);
}

std::string user_name(uid_t uid) {
    const passwd *entry = getpwuid(uid);
    return entry != nullptr ? printable(entry->pw_name) : std::to_string(uid);
}
// NOLINTEND(concurrency-mt-unsafe)

std::string attach_group(const Settings &settings) {
    return settings.user.empty() && settings.group.empty() ? "lowlat" : settings.group;
}

bool is_administrator(const Caller &caller) { return caller.uid == 0 || caller.uid == geteuid(); }

bool may_attach(const Caller &caller, const Settings &settings) {
    if (is_administrator(caller) ||
        (!settings.user.empty() && find_user(settings.user) == caller.uid))
        return true;
    const std::string group = attach_group(settings);
    const auto gid = group.empty() ? std::nullopt : find_group(group);
    return gid && std::ranges::find(caller.groups, *gid) != caller.groups.end();
}

} // namespace lowlat
