// SPDX-License-Identifier: MIT
#include "daemon/engine.hpp"

#include "common/host/cpus.hpp"
#include "common/report/datapath.hpp"
#include "common/util/failure.hpp"
#include "common/util/units.hpp"
#include "user/memfd.hpp"
#include "user/spare_memory.hpp"

namespace lowlat {

void Engine::Listener::hear(const user::News &news) const {
    for (const std::string &name : news.vacancies)
        on_vacancy(name);
    for (const auto &change : news.changes)
        on_state(change.name, change.state, change.generation);
    for (const std::string &name : news.wanting_routes)
        on_wanted_route(name);
}

Attachment Engine::plug_cable(const std::string &name) {
    throw Failure(Cause::invalid, "channel '{}' is not on the virtual NIC", name);
}

void Engine::refuse_second(const char *what, const std::string &name) {
    throw Failure(Cause::busy, "channel '{}' has a {} already; one at a time", name, what);
}

void Engine::check_room(const std::map<std::string, lowlat_settings> &channels,
                        uint64_t freed_bytes) const {
    uint64_t needed = 0;
    for (const auto &[name, settings] : channels) {
        const Needs needs = measure(settings);
        needed += needs.memory_size;
        try {
            if (!CpuList::online().contains(settings.cpu))
                throw std::system_error(ERANGE, std::generic_category());
            if (needed > needs.memory_left + freed_bytes)
                throw std::system_error(EDQUOT, std::generic_category());
            // A file that is never filled costs nothing.
            if (needed > freed_bytes)
                Memfd::create(name, needed - freed_bytes);
        } catch (const std::system_error &error) {
            explain(error, name, settings, "");
        }
    }
}

void Engine::explain(const std::system_error &error, const std::string &name,
                     const lowlat_settings &settings, const std::string &device) const {
    const int number = error.code().value();
    const std::string size = show_size(measure(settings).memory_size);
    if (const auto obstacle = describe_obstacle(number, 0);
        obstacle && (settings.flags & LOWLAT_SETTING_DIRECT_ON) != 0)
        throw Failure(Cause::failed,
                      "channel '{}' cannot take the direct path on {}: {}. With direct = \"auto\" "
                      "it would use verbs",
                      name, quote(device), *obstacle);
    switch (number) {
    case ENETDOWN:
        throw AwaitsLink(device);
    case ENOSPC:
        throw Failure(Cause::failed, "there are already {} channels, which is the most",
                      LOWLAT_MAX_CHANNELS);
    case EDQUOT:
        throw Failure(Cause::failed,
                      "channel '{}' needs {}, which passes the limit on pinned memory; use fewer "
                      "or smaller slots{}",
                      name, size, memory_advice());
    case no_spare_memory:
        throw Failure(
            Cause::failed,
            "channel '{}' needs {}, and the host or lowlatd's cgroup has only {} of memory "
            "left; use fewer or smaller slots, or raise MemoryMax=",
            name, size, show_size(spare_memory()));
    case EUCLEAN:
        throw Failure(Cause::busy,
                      "channel '{}' is busy: a client has damaged its memory, which is replaced "
                      "once every client has closed it",
                      name);
    case ERANGE:
        if (CpuList::online().contains(settings.cpu))
            throw Failure(Cause::failed, "lowlatd's cpuset leaves out CPU {}; set cpu to another",
                          settings.cpu);
        throw Failure(Cause::failed, "CPU {0} is offline; bring it back with: sudo chcpu -e {0}",
                      settings.cpu);
    case EOPNOTSUPP:
    case EPROTONOSUPPORT:
        throw Failure(Cause::failed,
                      "{} is not a ConnectX (mlx5) or Soft-RoCE (rxe) device in Ethernet mode; "
                      "see: rdma link",
                      quote(device));
    default:
        throw Failure(Cause::failed, "cannot set up channel '{}' ({}): {}{}", name, size,
                      error.what(), number == ENOMEM && geteuid() != 0 ? "; see: ulimit -l" : "");
    }
}

} // namespace lowlat
