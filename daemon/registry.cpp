// SPDX-License-Identifier: MIT
#include "daemon/registry.hpp"

#include "common/host/accounts.hpp"
#include "common/host/cpus.hpp"
#include "daemon/descriptors.hpp"
#include "daemon/log.hpp"

#include <algorithm>

namespace lowlat {
namespace {

lowlat_settings for_engine(const Settings &settings) {
    return settings.for_engine(settings.cpu ? *settings.cpu : default_poller_cpu(settings.device));
}

Observed with_user_names(Observed channel) {
    if (channel.holder)
        channel.user_names.try_emplace(channel.holder->uid);
    for (const lowlat_worker_report &worker : channel.workers)
        if (worker.state == LOWLAT_WORKER_ATTACHED)
            channel.user_names.try_emplace(worker.holder.uid);
    for (auto &[uid, name] : channel.user_names)
        name = user_name(uid);
    return channel;
}

} // namespace

Registry::Registry(Engines &engines) : engines_(engines) {
    for (const Observed &channel : observe()) {
        try {
            wanted_[channel.name] = Wanted::from_note(channel.note);
        } catch (const std::exception &error) {
            log("channel {}: only root may attach, since its settings are unreadable: {}",
                channel.name, printable(error.what()));
            wanted_[channel.name] = Wanted::from_engine(channel);
        }
    }
}

Wanted &Registry::find(const std::string &name) {
    const auto found = wanted_.find(name);
    if (found == wanted_.end())
        throw Failure(Cause::not_found, "no channel {}; see: lowlatctl channel list", quote(name));
    return found->second;
}

Engine &Registry::engine_of(const std::string &name) {
    return engines_.named(find(name).settings.engine);
}

Observed Registry::observe(const std::string &name) {
    return with_user_names(engine_of(name).observe(name));
}

std::vector<Observed> Registry::observe() {
    std::vector<Observed> channels;
    for (Engine *engine : engines_.all())
        for (Observed &channel : engine->observe())
            channels.push_back(with_user_names(std::move(channel)));
    std::ranges::sort(channels, {}, &Observed::name);
    return channels;
}

void Registry::create(const std::string &name, const Wanted &wanted, const std::string &device) {
    require_descriptors(descriptors_to_grow);
    engines_.named(wanted.settings.engine)
        .create(name, for_engine(wanted.settings), device, wanted.to_note());
    wanted_[name] = wanted;
    follower_(name, &wanted.settings);
}

// The engine takes no fallback without a deadline, so that goes before it and comes after it.
void Registry::retune(const std::string &name, const Settings &settings) {
    Settings &present = find(name).settings;
    Engine &engine = engine_of(name);
    if (settings.cpu && settings.cpu != present.cpu && !CpuList::online().contains(*settings.cpu))
        throw Failure(Cause::failed, "CPU {0} is offline; bring it back with: sudo chcpu -e {0}",
                      *settings.cpu);
    if (present.fallback && !settings.fallback) {
        engine.set_fallback(name, std::nullopt);
        present.fallback.reset();
    }
    engine.retune(name, settings.cpu == present.cpu
                            ? settings.for_engine(engine.observe(name).settings.cpu)
                            : for_engine(settings));
    if (settings.fallback)
        engine.set_fallback(name, settings.fallback->for_engine());
}

void Registry::update(const std::string &name, const Wanted &wanted) {
    const Wanted before = find(name);
    if (before.settings.with_tunables_of(wanted.settings) != before.settings)
        retune(name, wanted.settings);
    if (wanted != before)
        engine_of(name).set_note(name, wanted.to_note());
    find(name) = wanted;
}

void Registry::erase(const std::string &name) {
    engine_of(name).remove(name);
    follower_(name, nullptr);
    wanted_.erase(name);
    baselines_.erase(name);
}

void Registry::start_run(const std::string &name) {
    engine_of(name).start_run(name);
    baselines_.insert_or_assign(name,
                                Baseline{observe(name).stats(), std::chrono::steady_clock::now()});
}

const Registry::Baseline *Registry::baseline_of(const std::string &name) const {
    const auto found = baselines_.find(name);
    return found != baselines_.end() ? &found->second : nullptr;
}

void Registry::follow(Follower follower) {
    follower_ = std::move(follower);
    for (const auto &[name, wanted] : wanted_)
        follower_(name, &wanted.settings);
}

void Registry::check_room_to_replace(const std::map<std::string, Settings> &channels) {
    require_descriptors(descriptors_to_grow);
    std::map<std::string, std::map<std::string, lowlat_settings>> coming;
    std::map<std::string, uint64_t> freed_bytes;
    for (const auto &[name, settings] : channels) {
        coming[settings.engine][name] = for_engine(settings);
        freed_bytes[find(name).settings.engine] += observe(name).memory_size;
    }
    for (const auto &[engine, its_channels] : coming)
        engines_.named(engine).check_room(its_channels, freed_bytes[engine]);
}

} // namespace lowlat
