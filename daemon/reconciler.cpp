// SPDX-License-Identifier: MIT
#include "daemon/reconciler.hpp"

#include "daemon/log.hpp"

namespace lowlat {

Bound Reconciler::bound(const Observed &channel, PortCache &ports) {
    if (!channel.queue)
        throw Failure(Cause::failed, "channel '{}' has no RDMA device", channel.name);
    return {registry_.engine_of(channel.name), channel, registry_.find(channel.name),
            ports.of(channel.queue->device)};
}

void Reconciler::follow_paths(Observed channel, PortCache &ports) {
    Wanted wanted = registry_.find(channel.name);
    const bool has_peer =
        !wanted.settings.meets_peer() && paths_.follow_peer(bound(channel, ports));
    const bool newly = has_peer && wanted.programmed_generation == 0;
    if (newly || channel.settings.wire == LOWLAT_WIRE_UD)
        channel = registry_.observe(channel.name);
    if (newly) {
        wanted.programmed_generation = channel.generation;
        registry_.update(channel.name, wanted);
    }
    if (channel.settings.wire == LOWLAT_WIRE_UD)
        paths_.follow_datagrams(bound(channel, ports));
}

void Reconciler::note_obstacle(const std::string &name, const Failure &failure) {
    if (std::exchange(obstacles_[name], failure.what()) != failure.what())
        log("channel {}: {}", name, failure.what());
}

void Reconciler::reconcile(Observed channel, PortCache &ports) {
    const std::string name = channel.name;
    if (channel.settings.wire == LOWLAT_WIRE_LOOP || !registry_.contains(name))
        return;
    try {
        if (!channel.queue) {
            Wanted wanted = registry_.find(name);
            wanted.device = choose_device(
                wanted.device.empty() ? wanted.settings.device : wanted.device, rdma_devices());
            registry_.engine_of(name).bind(channel, wanted.device);
            registry_.update(name, wanted);
            channel = registry_.observe(name);
        }
        if (channel.queue)
            follow_paths(channel, ports);
        obstacles_.erase(name);
    } catch (const Failure &failure) {
        note_obstacle(name, failure);
    }
}

void Reconciler::give_wanted_route(const std::string &name) {
    if (!registry_.contains(name))
        return;
    try {
        PortCache ports;
        paths_.give_wanted_route(bound(registry_.observe(name), ports));
    } catch (const Failure &failure) {
        note_obstacle(name, failure);
    }
}

void Reconciler::reconcile(const std::string &name) {
    PortCache ports;
    reconcile(registry_.observe(name), ports);
}

void Reconciler::reconcile() {
    PortCache ports;
    for (Observed &channel : registry_.observe())
        reconcile(std::move(channel), ports);
}

void Reconciler::reconcile_some(std::set<std::string> changed) {
    PortCache ports;
    for (const auto &[name, obstacle] : obstacles_)
        changed.insert(name);
    for (const std::string &name : changed)
        if (registry_.contains(name))
            reconcile(registry_.observe(name), ports);
}

Greeting::End Reconciler::own_end(const std::string &name, const Address &near) {
    return paths_.own_end(registry_.observe(name), settings_of(name), near);
}

void Reconciler::disconnect(const std::string &name) {
    const Observed channel = registry_.observe(name);
    if (channel.fault != LOWLAT_FAULT_NONE && channel.state == LOWLAT_STATE_FAILED)
        log("channel {}: {}", name, describe_fault(channel));
    if (channel.path)
        registry_.engine_of(name).connect(name, std::nullopt);
}

void Reconciler::meet(const std::string &name, const Greeting::End &ours,
                      const Greeting::End &theirs, bool connect) {
    PortCache ports;
    const Observed channel = registry_.observe(name);
    const Bound end = bound(channel, ports);
    if (theirs.qpn == 0)
        throw Failure(Cause::failed, "the other end has no RDMA device");
    const lowlat_path path = paths_.path_between(end, ours, theirs);
    if (connect)
        end.engine.connect(name, path);
}

void Reconciler::report_meeting(const std::string &name, const std::string &problem) {
    if (problem.empty())
        meeting_problems_.erase(name);
    else if (std::exchange(meeting_problems_[name], problem) != problem)
        log("channel {}: {}", name, problem);
}

std::optional<std::string> Reconciler::problem_of(const std::string &name) const {
    for (const auto *problems : {&obstacles_, &meeting_problems_})
        if (const auto found = problems->find(name); found != problems->end())
            return found->second;
    return std::nullopt;
}

void Reconciler::forget(const std::string &name) {
    paths_.forget(name);
    meeting_problems_.erase(name);
    obstacles_.erase(name);
}

} // namespace lowlat
