// SPDX-License-Identifier: MIT
// Users and groups, and who may attach.
#pragma once

#include "common/config/settings.hpp"

#include <sys/types.h>
#include <vector>

namespace lowlat {

struct Caller {
    uid_t uid = 0;
    std::vector<gid_t> groups;
};

// By name or by number.
std::optional<uid_t> find_user(const std::string &name);
std::optional<gid_t> find_group(const std::string &name);

// The number, if the user has no name.
std::string user_name(uid_t uid);

// Empty if the channel is for one user alone.
std::string attach_group(const Settings &settings);
// Root, or whoever runs this process.
bool is_administrator(const Caller &caller);

bool may_attach(const Caller &caller, const Settings &settings);

} // namespace lowlat
