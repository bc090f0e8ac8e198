// SPDX-License-Identifier: MIT
#include "daemon/descriptors.hpp"

#include "common/util/failure.hpp"

#include <sys/resource.h>

namespace lowlat {

std::vector<Fd> take_descriptors(size_t count) {
    std::vector<Fd> taken;
    while (taken.size() < count) {
        Fd copy(fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0));
        if (!copy)
            break;
        taken.push_back(std::move(copy));
    }
    return taken;
}

void require_descriptors(size_t count) {
    if (take_descriptors(count).size() == count)
        return;
    rlimit limit{};
    getrlimit(RLIMIT_NOFILE, &limit);
    throw Failure(Cause::failed,
                  "lowlatd has too many open files for its limit of {} descriptors; remove a user "
                  "channel, or raise LimitNOFILE= in its unit",
                  limit.rlim_cur);
}

void raise_descriptor_limit() {
    if (rlimit limit{}; getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}

} // namespace lowlat
